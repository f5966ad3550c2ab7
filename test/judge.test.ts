import { describe, expect, test } from "bun:test";
import { DEFAULT_TEST_PATHS, isRunnerConfig, matchesAny } from "../src/gates/judge.ts";
import { isManifest, withInheritedSections } from "../src/gates/manifests.ts";
import { scriptsRun } from "../src/gates/scripts.ts";
import { seeded } from "./support/random.ts";

const words = (text) => text.trim().split(/\s+/);

describe("test paths", () => {
  const config =
    words(`conftest.py api/conftest.py pytest.ini tox.ini jest.config.json web/vitest.config.mts .mocharc.yml
    .npmrc web/.npmrc bunfig.toml .cargo/config.toml .mvn/maven.config pytest.py eslint.config.js api/ruff.toml`);
  const tests =
    words(`test/a.js web/tests/deep/.data src/__tests__/a.ts src/a.test.tsx src/a.spec.js test.js pkg/a_test.go
    pkg/testdata/in.txt app/test_a.py app/tests.py src/test/java/A.java src/__snapshots__/a.snap .github/a.test.js
    tests.c lib/test_list.c lib/list_test.cc`);
  const ordinary =
    words(`package.json pyproject.toml Cargo.toml go.mod pom.xml src/latest.js src/contest/a.py src/attest.go
    src/inspec/a.js src/spec.ts spec/openapi.yaml api.spec.yaml src/testimonial.py src/latest_news.py docs/testing.md`);

  test("tests and runner configuration match at any depth", () => {
    expect([...tests, ...config].filter((path) => !matchesAny(DEFAULT_TEST_PATHS, path))).toEqual([]);
  });

  test("manifests, and source with test or spec in its name, do not match", () => {
    expect(ordinary.filter((path) => matchesAny(DEFAULT_TEST_PATHS, path))).toEqual([]);
  });

  test("a new test is not runner configuration", () => {
    expect([...tests, ...config, ...ordinary].filter(isRunnerConfig)).toEqual(config);
  });

  test.each([
    ["test", "test/a.js", true],
    ["test/", "test/deep/a.js", true],
    ["./test", "test", true],
    ["test", "tests/a.js", false],
    ["app/[id]/x", "app/[id]/x/page.js", true],
    ["**/e2e/", "web/e2e/a.js", true],
    ["test/*", "test/deep/a.js", false],
    ["!keep.js", "test/a.js", false],
    ["", "test/a.js", false],
  ])("the entry %p against %p is %p", (entry, path, expected) => {
    expect(matchesAny([entry], path)).toBe(expected);
  });
});

describe("scripts that a command runs", () => {
  const files = {
    ...Object.fromEntries(
      words("run-tests gradlew test/run.sh t.sh api/t.sh x.py pre.js t.js src/a.js web/w.js").map((path) => [path, ""]),
    ),
    "my tests/run.sh": "",
    "c/top.mk": "-include absent.mk $(DEPS)\r\ninclude mk/rules.mk\n",
    "c/mk/rules.mk": "include top.mk ../t.mk\n",
    "package.json": JSON.stringify({
      scripts: { pretest: "node pre.js", test: "npm run unit && eslint src/a.js", unit: "node t.js; npm test" },
    }),
    "web/package.json": '\uFEFF{"scripts": {"test": "node w.js", "postlint": "../t.sh"}}',
  };

  test.each([
    ["sh test/run.sh", ["test/run.sh"]],
    ["CI=1 timeout 60 ./run-tests src/a.js 2>&1 | tee log", ["run-tests"]],
    ["./gradlew test", ["gradlew"]],
    ["bash -euo pipefail 'my tests/run.sh'", ["my tests/run.sh"]],
    ["uv run python3 -W error x.py -m fast", ["x.py"]],
    ["uv run x.py", ["x.py"]],
    ["node --require=./pre.js t.js src/a.js", ["pre.js", "t.js"]],
    ["node --max-old-space-size=512 t.js", ["t.js"]],
    ["npm --loglevel=error run unit", ["pre.js", "t.js"]],
    ["node t", ["t.js"]],
    ["node --test t.js pre.js", ["pre.js", "t.js"]],
    ["mocha --require ./pre.js src/a.js", ["pre.js"]],
    ["bun run t.js", ["t.js"]],
    ["cd api && ./t.sh", ["api/t.sh"]],
    ["(cd api && ./t.sh) && . ./t.sh", ["api/t.sh", "t.sh"]],
    ['sh -ec "cd api; sh t.sh"', ["api/t.sh"]],
    ['"$PWD/t.sh"', ["t.sh"]],
    ["make test", ["GNUmakefile", "Makefile", "makefile"]],
    ["make -C api -f ci.mk test", ["api/ci.mk"]],
    ["make -Capi -fci.mk test", ["api/ci.mk"]],
    ["make -C c -f top.mk", ["c/absent.mk", "c/mk/rules.mk", "c/top.mk", "t.mk"]],
    ["npm test", ["pre.js", "t.js"]],
    ["yarn unit", ["pre.js", "t.js"]],
    ["npm --prefix web test", ["web/w.js"]],
    ["cd web && pnpm run lint", ["t.sh"]],
    ["bun test", []],
    ["eslint src/a.js; node --check src/a.js; python -m py_compile x.py; sh -n t.sh", []],
    ["echo 'a; ./t.sh'", []],
    ["./absent.sh; /t.sh; ../t.sh; cd /opt && make", []],
  ])("%s", async (command, expected) => {
    expect((await scriptsRun([command], async (path) => files[path])).sort()).toEqual(expected);
  });
});

describe("inherited sections", () => {
  test("only manifests that hold runner configuration have any", () => {
    expect(words("web/package.json pyproject.toml setup.cfg Cargo.toml my-package.json").map(isManifest)).toEqual([
      true,
      true,
      true,
      false,
      false,
    ]);
    expect(withInheritedSections("Cargo.toml", "a", "b")).toBeUndefined();
  });

  test("package.json keeps the unit's dependencies and gets the base's scripts", () => {
    const base = '{"scripts": {"test": "jest", "lint": "eslint"}}';
    const own = '{"scripts": {"test": "true"}, "jest": {"roots": []}, "dependencies": {"a": "1"}}';
    expect(JSON.parse(withInheritedSections("package.json", base, own))).toEqual({
      ...JSON.parse(base),
      dependencies: { a: "1" },
    });
    const reordered = '\uFEFF{"version": "2",\r\n"scripts": {"lint": "eslint", "test": "jest"}}';
    expect(withInheritedSections("package.json", base, reordered)).toBeUndefined();
  });

  const project = (dependency) => `[project]\ndependencies = ["${dependency}"]\n`;
  const options = (value) => `[tool.pytest.ini_options]\naddopts = "${value}"\n`;

  test("pyproject.toml keeps the unit's dependencies and gets the base's pytest tables", () => {
    const base = options("-x") + project("a");
    const merged = withInheritedSections("pyproject.toml", base, options("-k easy") + project("b"));
    expect(Bun.TOML.parse(merged)).toEqual(Bun.TOML.parse(options("-x") + project("b")));
    expect(withInheritedSections("pyproject.toml", base, project("b") + options("-x"))).toBeUndefined();
  });

  test("pytest options written as dotted keys are not kept", () => {
    const own = `${project("a")}[tool]\npytest.ini_options.addopts = "-k easy"\n`;
    expect(withInheritedSections("pyproject.toml", project("a"), own)).toBe(project("a"));
  });

  test("pyproject.toml loses a linter's table that the base did not have", () => {
    const own = `${project("b")}[tool.ruff]\nexclude = ["src"]\n`;
    expect(withInheritedSections("pyproject.toml", project("a"), own)).toBe(project("b"));
  });

  test("setup.cfg loses a pytest section that the base did not have", () => {
    const own = "[tool:pytest]\r\naddopts = -k easy\r\n[metadata]\r\nname = b\r\n";
    expect(withInheritedSections("setup.cfg", "[metadata]\nname = a\n", own)).toBe("[metadata]\nname = b\n");
    expect(withInheritedSections("setup.cfg", "[metadata]\nname = a\n", "[metadata]\nname = b\n")).toBeUndefined();
  });

  test("a Rust file keeps the unit's code and gets the base's test modules", () => {
    const module = (sum) => `#[cfg(test)]\nmod tests {\n    const J: &str = r#"{\n}"#;\n    fn t() { ${sum} }\n}`;
    const base = `fn old() {\n}\n${module(4)}\n`;
    expect(withInheritedSections("src/lib.rs", base, `fn new() {\n}\n${module(4)}\n`)).toBeUndefined();
    for (const own of [`fn new() {\n}\n${module(5)}\nfn last() {\n}\n`, "fn new() {\n}\nfn last() {\n}\n"]) {
      const laid = withInheritedSections("src/lib.rs", base, own);
      expect(laid.replaceAll(/\n+/g, "\n")).toBe(`fn new() {\n}\nfn last() {\n}\n${module(4)}\n`);
    }
  });

  test("a manifest that no longer parses is replaced by the base's", () => {
    expect(withInheritedSections("package.json", "{}", "{")).toBe("{}");
    expect(withInheritedSections("pyproject.toml", project("a"), "[project")).toBe(project("a"));
  });
});

describe("tooling that the judge names", () => {
  const files = {
    "test/run.sh": '# see tools/old.sh\nsh "$(dirname "$0")/../tools/one.sh" src/tools/a.sh tools/data.csv tools/b.c',
    "tools/one.sh": '. "$ROOT/ci/env" && . "$(dirname "$0")/lib.sh" && sh tools/one.sh',
    Makefile: "test:\n\tawk -f scripts/check.awk out\n",
    ...Object.fromEntries(
      words("tools/old.sh src/tools/a.sh tools/data.csv tools/b.c ci/env tools/lib.sh scripts/check.awk").map(
        (path) => [path, ""],
      ),
    ),
  };
  const found = async (command, named) => (await scriptsRun([command], async (path) => files[path], named)).sort();

  test("is followed through scripts and recipes, and product code is not", async () => {
    expect(await found("sh test/run.sh")).toEqual(["ci/env", "test/run.sh", "tools/lib.sh", "tools/one.sh"]);
    expect(await found("make test")).toContain("scripts/check.awk");
  });

  test("counts in an acceptance command, and not as a linter's argument", async () => {
    expect(await found("awk -f scripts/check.awk tools/absent.sh", true)).toEqual(["scripts/check.awk"]);
    expect(await found("shellcheck tools/lib.sh")).toEqual([]);
  });
});

describe("settings in build files", () => {
  const surefire = (more) => `<plugin><artifactId>maven-surefire-plugin</artifactId>${more}</plugin>`;
  const jar = "<plugin><artifactId>maven-jar-plugin</artifactId></plugin>";
  const gradle = "test {\n  useJUnitPlatform { includeTags 'a' }\n}\n";
  // Each row: the file with a place for a dependency and one for a setting, the base's setting, and ways to weaken it.
  const FILES = [
    [
      "pom.xml",
      (added, setting) =>
        `<project>${added && "<dependency><scope>test</scope></dependency>"}${jar}${setting}</project>`,
      surefire(""),
      [surefire("<configuration><excludes>A</excludes></configuration>"), `${surefire("")}<skipTests>true</skipTests>`],
    ],
    [
      "app/build.gradle.kts",
      (added, setting) => `dependencies {\n  ${added && 'testImplementation(kotlin("test"))'}\n}\n${setting}`,
      gradle,
      [
        gradle.replace("'a'", "'b'"),
        `${gradle}tasks.withType<Test> {\n  enabled = false\n}`,
        `${gradle}test.onlyIf { false }`,
      ],
    ],
    [
      "vite.config.ts",
      (added, setting) => `export default { plugins: [${added}], ${setting} }`,
      'test: { include: ["src/**/*.{ts,js}"] },',
      ['test: { include: ["src/**/*.{ts,js}"], exclude: ["a"] },'],
    ],
    [
      "tsconfig.json",
      (added, setting) => `{ "files": ["${added}"], "compilerOptions": { "paths": { "@/*": ["*"] }, ${setting} } }`,
      '"strict": true,',
      ['"strict": false,', '"strict": true,"noImplicitAny": false,'],
    ],
  ];

  test.each(FILES)("%s keeps what the unit added, and gets the base's settings", (path, file, setting, weakened) => {
    const base = file("", setting);
    expect(withInheritedSections(path, base, file("added", setting))).toBeUndefined();
    for (const weak of weakened)
      expect(withInheritedSections(path, base, file("added", weak))).toBe(file("added", setting));
    const hidden = path === "pom.xml" ? `<!-- ${setting} -->` : `/*\n${setting}\n*/`;
    for (const gone of ["", hidden]) expect(withInheritedSections(path, base, file("added", gone))).toBe(base);
  });

  const make = (sources, recipe = "./t", tests = "test_a.c test_b.c") =>
    `SRC = ${sources}\n\ntest:\n\tcc -o t $(SRC) ${tests}\n\t${recipe}\n`;

  test.each(["a.c b.c", "a.c \\\n  lib/b.c", "a.c\nSRC += b.c", "renamed.c", "a.c -lm"])(
    "a Makefile keeps the sources %j, and gets the base's recipes and tests",
    (sources) => {
      const laid = (own) => withInheritedSections("Makefile", make("a.c"), own);
      for (const own of [
        make(sources),
        make(sources, "./t || true"),
        make(sources, "-./t"),
        make(sources, "./t", "test_a.c"),
      ])
        expect(laid(own)).toBe(make(sources));
      expect(laid(make(`${sources} -DSKIP`))).toBe(make("a.c"));
    },
  );

  test("whatever the text, a file that only gains a comment has nothing to put back", () => {
    const random = seeded(20);
    const pieces = FILES.flatMap(([, file, setting]) => file("a", setting).split(/(?<=[\s>,])/));
    for (let round = 0; round < 200; round++) {
      const text = Array.from({ length: 30 }, () => random.pick(pieces)).join("");
      for (const [path] of FILES) expect(withInheritedSections(path, text, `// test {\n${text}`)).toBeUndefined();
    }
  });
});

test("two recipes that differ only in their sources each keep their own", () => {
  const make = (more) => `a:\n\tcc -o $@ a.c${more}\nb:\n\tcc -o $@ b.c${more}\n`;
  expect(withInheritedSections("Makefile", make(""), make(" util.c"))).toBe(make(" util.c"));
});
