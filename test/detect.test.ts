import { afterAll, describe, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { detect } from "../src/extras/detection/index.ts";
import { jobsForFiles } from "../src/gates/judge.ts";

const scratch = mkdtempSync(join(tmpdir(), "detect-"));
afterAll(() => rmSync(scratch, { recursive: true }));

async function detectIn(files) {
  const root = mkdtempSync(join(scratch, "repo-"));
  for (const [path, content] of Object.entries(files)) {
    await Bun.write(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  const readAll = (paths) => Promise.all(paths.map((path) => Bun.file(join(root, path)).text()));
  return { root, ...(await detect(Object.keys(files), readAll)) };
}

const app = { scripts: { test: "jest" }, devDependencies: { jest: "29" } };
const PYTEST = "def test_a(): pass\n";
const RUN_PYTEST = "-m pytest --verbosity=1 --maxfail=0 --continue-on-collection-errors";
const UNITTEST = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n";

describe("one project", () => {
  test.each([
    ["npm", { "package.json": app, "package-lock.json": "" }, "npm test -- --verbose", /^npm ci/],
    ["npm", { "package.json": `\uFEFF${JSON.stringify(app)}` }, "npm test -- --verbose", /--no-package-lock/],
    ["npm", { "package.json": { scripts: { test: "node --test" }, dependencies: {} } }, "npm test", /^$/],
    ["pnpm", { "package.json": app, "pnpm-lock.yaml": "" }, "pnpm test --verbose", /--frozen-lockfile/],
    ["pnpm", { "package.json": { ...app, packageManager: "pnpm@9.0.0" } }, "pnpm test --verbose", /--no-lockfile/],
    ["yarn", { "package.json": app, "yarn.lock": "" }, "yarn test --verbose", /--frozen-lockfile/],
    ["yarn", { "package.json": app, "yarn.lock": "", ".yarnrc.yml": "" }, "yarn test --verbose", /--immutable/],
    ["bun", { "package.json": app, "bun.lock": "" }, "bun run test --verbose", /^bun install .*--frozen/],
    ["bun", { "package.json": {}, "bun.lock": "", "a.test.ts": "" }, "bun test", /^bun install/],
    ["pytest", { "pyproject.toml": "", "tests/test_a.py": PYTEST }, `python3 ${RUN_PYTEST}`, /^$/],
    ["pytest", { "test_a.py": PYTEST }, `python3 ${RUN_PYTEST}`, /^$/],
    ["unittest", { "tests/test_a.py": UNITTEST }, "python3 -m unittest discover -v -s tests", /^$/],
    ["unittest", { "tests/test_a.py": UNITTEST, "tests/__init__.py": "" }, "python3 -m unittest discover -v", /^$/],
    [
      "uv",
      { "pyproject.toml": '[dependency-groups]\nci = ["pytest"]', "uv.lock": "", "test_a.py": PYTEST },
      `uv run --no-sync python ${RUN_PYTEST}`,
      /^uv sync .*--group ci .*--no-build$/,
    ],
    [
      "cargo",
      { "Cargo.toml": '[dependencies]\na = "1"', "sub/Cargo.toml": "" },
      "cargo test --workspace --no-fail-fast --offline",
      /cargo fetch/,
    ],
    ["cargo", { "Cargo.toml": "[dependencies]\n" }, "cargo test --workspace --no-fail-fast --offline", /cargo fetch/],
    ["go", { "go.mod": "require a v1.0.0" }, "go test -v -count=1 ./...", /^go mod download/],
    ["go", { "go.mod": "require a v1.0.0", "vendor/modules.txt": "" }, "go test -v -count=1 ./...", /^$/],
    ["make", { Makefile: "test := 1\nall check: a\n\t./a" }, "make check", /^$/],
    ["maven", { "pom.xml": "", mvnw: "", "core/pom.xml": "" }, "./mvnw --batch-mode --offline test", /^\.\/mvnw/],
    [
      "gradle",
      { "build.gradle.kts": "" },
      "gradle --no-daemon --console=plain --offline --continue cleanTest test",
      /gradle/,
    ],
  ])("%s (case %#) gets its test command and only the setup it needs", async (toolchain, files, command, setup) => {
    const found = await detectIn(files);
    expect([found.toolchains, found.test]).toEqual([[toolchain], command]);
    expect(found.setup?.fetch ?? "").toMatch(setup);
  });

  test("npm's placeholder, a broken manifest and an empty repository have no test", async () => {
    const placeholder = { scripts: { test: 'echo "Error: no test specified" && exit 1' } };
    for (const files of [{ "package.json": placeholder }, { "package.json": "{" }, { "package.json": "null" }, {}]) {
      expect((await detectIn(files)).test).toBeUndefined();
    }
  });

  test("a script that rewrites files, even through another, is not a check", async () => {
    const scripts = { lint: "npm run style", style: "eslint --fix .", typecheck: "tsc --noEmit" };
    const found = await detectIn({ "package.json": { scripts } });
    expect(found.checks).toEqual({ typecheck: "npm run typecheck" });
    expect(found.notes).toEqual([expect.stringContaining("lint")]);
  });

  test("an install that builds the project's own code is never reused", async () => {
    const found = await detectIn({ "package.json": { ...app, scripts: { test: "jest", prepare: "tsc" } } });
    expect(found.setup.keep).toEqual([]);
    const hooks = await detectIn({ "package.json": { ...app, scripts: { test: "jest", prepare: "husky" } } });
    expect(hooks.setup.keep).toEqual(["node_modules/"]);
  });

  test.skipIf(!Bun.which("python3"))("a src layout imports the checkout's code, not an installed copy", async () => {
    const found = await detectIn({
      "pyproject.toml": "",
      "src/sums/__init__.py": "print('from the checkout')",
      "tests/test_a.py": `import sums\n${UNITTEST}`,
    });
    const installed = await detectIn({ "sums/__init__.py": "print('from elsewhere')" });
    const env = { PATH: process.env.PATH, HOME: scratch, PYTHONPATH: installed.root };
    const run = Bun.spawnSync(["sh", "-c", found.test], { cwd: found.root, env });
    expect([run.exitCode, `${run.stdout}`]).toEqual([0, "from the checkout\n"]);
  });
});

describe("several projects", () => {
  test("workspaces are one project, whose install depends on every manifest", async () => {
    const found = await detectIn({
      "package.json": { workspaces: ["packages/*"] },
      "package-lock.json": "",
      "packages/a/package.json": app,
    });
    expect(found.test).toBe("npm --workspaces --if-present run test -- --verbose");
    expect(found.setup).toMatchObject({
      inputs: ["package.json", "packages/a/package.json", "package-lock.json", "**/package.json"],
      keep: ["node_modules/", "packages/a/node_modules/"],
    });
  });

  test("a monorepo gets a named command for each project, and none for fixtures, examples or docs", async () => {
    const found = await detectIn({
      "services/api/pyproject.toml": "",
      "services/api/tests/test_a.py": PYTEST,
      "web/package.json": { ...app, scripts: { test: "jest", lint: "eslint ." } },
      "web/test/fixtures/a/package.json": app,
      "examples/a/go.mod": "",
      "docs/package.json": app,
    });
    expect(found.test).toEqual({
      api: `cd services/api && python3 ${RUN_PYTEST}`,
      web: "cd web && npm test -- --verbose",
    });
    expect(found.checks).toEqual({ "web-lint": "cd web && npm run lint" });
    expect(found.setup).toMatchObject({ inputs: ["web/package.json"], keep: ["web/node_modules/"] });
  });

  test("Python tests in another project's fixtures do not make a project", async () => {
    expect((await detectIn({ "package.json": app, "test/fixtures/a/test_a.py": PYTEST })).test).toBe(
      "npm test -- --verbose",
    );
  });

  test("folders with the same name get different names", async () => {
    expect(Object.keys((await detectIn({ "a/api/go.mod": "", "b/api/go.mod": "" })).test)).toEqual(["a-api", "b-api"]);
  });

  test("a folder's name stays text in a command", async () => {
    const found = await detectIn({ "-it's $HOME/go.mod": "" });
    const run = Bun.spawnSync(["sh", "-c", `go() { ls; }; ${found.test}`], { cwd: found.root });
    expect(`${run.stdout}`).toBe("go.mod\n");
  });

  test("a root script that runs a subfolder's tests gets its install, and does not double them", async () => {
    const found = await detectIn({
      "package.json": { scripts: { test: "npm --prefix web test" } },
      "web/package.json": app,
    });
    expect([found.test, found.setup.keep]).toEqual(["npm test", ["web/node_modules/"]]);
  });

  test("a Makefile adds a command only when it does not wrap a toolchain", async () => {
    expect((await detectIn({ "go.mod": "", Makefile: "test:\n\t$(GO) test ./..." })).test).toBe(
      "go test -v -count=1 ./...",
    );
    expect((await detectIn({ "go.mod": "", Makefile: "test:\n\t./e2e.sh" })).test).toEqual({
      go: "go test -v -count=1 ./...",
      make: "make test",
    });
  });
});

const CMAKE = "cmake_minimum_required(VERSION 3.10)\nproject(sums NONE)\nenable_testing()\n";
const scripted = (scripts, more = {}) => ({ "package.json": { ...app, scripts, ...more } });

describe("two builds of one project", () => {
  test("CMake is preferred to a Makefile, and Maven to Gradle, and the other is named", async () => {
    const c = await detectIn({ "CMakeLists.txt": CMAKE, "lib/CMakeLists.txt": "", Makefile: "test:\n\t./demo" });
    expect([c.toolchains, c.notes]).toEqual([["cmake"], [expect.stringContaining("make test")]]);
    const java = await detectIn({ "pom.xml": "", "build.gradle": "" });
    expect([java.toolchains, java.notes]).toEqual([["maven"], [expect.stringContaining("gradle")]]);
  });

  test("a CMake project with no CTest leaves the tests to its Makefile", async () => {
    expect((await detectIn({ "CMakeLists.txt": "project(a)", Makefile: "test:\n\t./a" })).test).toBe("make test");
  });

  test.skipIf(!Bun.which("ctest"))("CMake's tests are switched on, and a failing one fails the command", async () => {
    const lists = `${CMAKE}option(SUMS_BUILD_TESTS "Tests" OFF)\nif(SUMS_BUILD_TESTS)\nadd_test(NAME a COMMAND false)\nendif()\n`;
    const found = await detectIn({ "CMakeLists.txt": lists, "build/notes.txt": "" });
    const run = Bun.spawnSync(["sh", "-c", found.test], { cwd: found.root });
    expect([run.success, `${run.stdout}`]).toEqual([false, expect.stringContaining("1 tests failed out of 1")]);
    expect(found.test).toContain("-B cmake-build");
  });
});

describe("a test script", () => {
  test.each([
    [{ test: "jest --watchAll" }, "npm run test -- --watchAll=false --verbose"],
    [{ test: "npm run unit", unit: "jest --watch --coverage" }, "npm run unit -- --watch=false --verbose"],
    [{ test: "react-scripts test" }, "CI=true npm test -- --verbose"],
    [{ test: "vitest watch" }, '(PATH="$PWD/node_modules/.bin:$PATH"; vitest --reporter=verbose)'],
    [{ test: "tsc && node --test --watch" }, '(PATH="$PWD/node_modules/.bin:$PATH"; tsc && node --test)'],
    [{ test: "jest --watchAll=false --watchman" }, "npm test -- --verbose"],
  ])("%j runs once", async (scripts, command) => {
    expect((await detectIn(scripted(scripts))).test).toBe(command);
  });

  const compiled = { build: "tsc", test: "ava" };
  test.each([
    ["imports dist/", { ...scripted(compiled), "test/a.js": 'import a from "../dist/a.js"' }, true],
    ["runs from dist/", scripted({ build: "tsc", test: "node --test dist/" }), true],
    ["imports its entry point", { ...scripted(compiled, { main: "lib/a.js" }), "test.js": "require('.')" }, true],
    [
      "imports its name",
      { ...scripted(compiled, { name: "a", exports: "./dist/a.js" }), "a.test.ts": "import 'a'" },
      true,
    ],
    [
      "only checks types",
      { ...scripted({ ...compiled, pretest: "tsc --noEmit" }), "test.js": "import './dist/a'" },
      true,
    ],
    [
      "builds already",
      { ...scripted({ ...compiled, pretest: "npm run build" }), "test.js": "import './dist/a'" },
      false,
    ],
    ["imports source", { ...scripted(compiled, { main: "dist/a.js" }), "test/a.js": "import '../src/a'" }, false],
    ["imports a committed lib/", { ...scripted(compiled), "lib/a.js": "", "test/a.js": "import '../lib/a'" }, false],
    ["imports another's dist/", { ...scripted(compiled), "test/a.js": "import 'other/dist/a'" }, false],
  ])("that %s", async (_, files, builds) => {
    expect((await detectIn(files)).test).toBe(builds ? "npm run build && npm test" : "npm test");
  });

  test("workspaces that load each other's output are built first", async () => {
    const found = await detectIn({
      "package.json": { workspaces: ["a", "b"] },
      "a/package.json": { name: "a", main: "dist/a.js", scripts: { build: "tsc" } },
      "b/package.json": { ...app, dependencies: { a: "*" } },
    });
    expect(found.test).toMatch(/run build && .* run test -- --verbose$/);
  });
});

describe("what else is written", () => {
  test.each([
    [{ "package.json": app, "package-lock.json": "" }, /^npm install --package-lock-only/, "package-lock.json"],
    [{ "package.json": app, "pnpm-lock.yaml": "" }, /^pnpm install --lockfile-only/, "pnpm-lock.yaml"],
    [{ "package.json": app, "yarn.lock": "" }, /^yarn install --ignore-scripts$/, "yarn.lock"],
    [{ "package.json": app }, /^$/, "package.json"],
    [{ "pyproject.toml": "", "uv.lock": "", "test_a.py": PYTEST }, /uv lock/, "uv.lock"],
    [{ "Cargo.toml": "", "Cargo.lock": "" }, /cargo fetch/, "Cargo.lock"],
    [{ "a/go.mod": "", "b/go.mod": "" }, /^\(cd a && go mod tidy\) && \(cd b /, "b/go.sum"],
    [
      { "settings.gradle": "", "a/gradle.lockfile": "" },
      /allprojects.* fetchAll .*--write-locks$/,
      "a/gradle.lockfile",
    ],
    [{ "pom.xml": "", "core/pom.xml": "" }, /^$/, "core/pom.xml"],
  ])("setup.lock updates a lockfile that is among the inputs (case %#)", async (files, command, input) => {
    const { lock = "", inputs } = (await detectIn(files)).setup;
    expect(lock).toMatch(command);
    expect(inputs).toContain(input);
  });

  test.each([
    [{ "package.json": app }, "npm run test -- --verbose --runTestsByPath {files}"],
    [{ ...scripted({ test: "vitest run" }), "pnpm-lock.yaml": "" }, "pnpm run test --reporter=verbose {files}"],
    [scripted({ test: "node --test" }), "node --test {files}"],
    [{ "tests/test_a.py": PYTEST }, `python3 ${RUN_PYTEST} {files}`],
    [scripted({ test: "jest" }, { jest: { coverageThreshold: {} } }), undefined],
    [scripted({ test: "jest && tsc" }), undefined],
    [scripted({ test: "jest", pretest: "node generate.js" }), undefined],
    [scripted({ test: "yarn jest" }), "npm run test -- --verbose --runTestsByPath {files}"],
    [{ ...scripted({ test: "mocha -R dot --exit" }), "test/a.js": "it()" }, "npm run test -- --reporter=spec {files}"],
    [
      { ...scripted({ test: "mocha --reporter spec --bail" }), "test/a.js": "it()" },
      "npm run test -- --no-bail {files}",
    ],
    [scripted({ test: "mocha test/" }), undefined],
    [{ ...scripted({ test: "mocha" }), ".mocharc.yml": "spec: test/*.js" }, undefined],
    [{ ...scripted({ test: "mocha" }), "test/setup.js": "global.expect = 1" }, undefined],
    [{ ...scripted({ test: "mocha" }), "test/a.js": "it()", "test/b.js": "it(require('./a'))" }, undefined],
    [{ "tests/test_a.py": PYTEST, "tests/test_b.py": "from .test_a import cases" }, undefined],
    [{ "Cargo.toml": "", "tests/a.rs": "mod common;", "tests/common.rs": "" }, undefined],
    [{ "Cargo.toml": '[[test]]\nname = "other"\npath = "tests/a.rs"' }, undefined],
    [{ "pom.xml": "<plugin>maven-surefire-plugin<excludes></excludes></plugin>" }, undefined],
    [{ "pom.xml": "", "src/test/java/TestA.java": "TestUtil.a()", "src/test/java/TestUtil.java": "" }, undefined],
    [{ "CMakeLists.txt": CMAKE }, undefined],
    [{ "tests/test_a.py": PYTEST, "tests/conftest.py": "collect_ignore = []" }, undefined],
    [{ "tests/test_a.py": PYTEST, ".coveragerc": "fail_under = 90" }, undefined],
  ])(
    "testFiles is only for a runner that judges a file alone as it does in the suite (case %#)",
    async (files, run) => {
      expect((await detectIn(files)).testFiles[0]?.run).toBe(run);
    },
  );

  const CLASSES = ["a/src/test/java/p/OneTest.java", "a/src/test/java/TwoTest.java", "src/test/java/SixTest.java"];
  test.each([
    ["pom.xml", [/ -Dtest=OneTest\*,TwoTest\*,SixTest\*,\n/]],
    ["build.gradle", [/ test --tests OneTest\* --tests TwoTest\* -p a\/\n/, / test --tests SixTest\*\n/]],
  ])("%s names classes, and none of a kind that another test extends", async (manifest, commands) => {
    const { testFiles } = await detectIn({
      [manifest]: "",
      ...Object.fromEntries(CLASSES.map((path) => [path, "extends BaseTests"])),
      "src/test/java/BaseTests.java": "",
    });
    const { jobs, unmatched } = jobsForFiles(testFiles, [...CLASSES, "src/test/java/BaseTests.java"]);
    const tools = 'mvn() { echo "$@"; }; gradle() { echo "$@"; }';
    expect(jobs.map(({ script }) => `${Bun.spawnSync(["sh", "-c", `${tools}; ${script}`]).stdout}`)).toEqual(
      commands.map((command) => expect.stringMatching(command)),
    );
    expect(unmatched).toEqual(["src/test/java/BaseTests.java"]);
  });

  test.each([
    [{ "web/package.json": app, "api/go.mod": "" }, ["web/", "api/"]],
    [{ "package.json": app, "web/package.json": app }, ["web/"]],
    [{ "js/package.json": { workspaces: ["*"] }, "js/a/package.json": app, "js/b/package.json": {} }, ["js/a/"]],
    [{ ...scripted({ test: "pnpm -r test" }, { workspaces: ["a"] }), "a/package.json": app }, ["a/"]],
    [{ ...scripted({ test: "A=1 npm --prefix web test" }), "web/package.json": app }, []],
  ])("each project's rule takes only its own files (case %#)", async (files, folders) => {
    expect((await detectIn(files)).testFiles.map((rule) => rule.in)).toEqual(folders);
  });

  test("Go runs the packages of the files", async () => {
    const [{ run }] = (await detectIn({ "go.mod": "" })).testFiles;
    const script = `go() { echo "$@"; }; ${run.replace("{files}", "a_test.go b/c_test.go")}`;
    expect(`${Bun.spawnSync(["sh", "-c", script]).stdout}`).toBe("test -v -count=1 . ./b\n");
  });

  test("a build is cached only where its tool knows all that it depends on", async () => {
    expect((await detectIn({ "core/Cargo.toml": "" })).cache).toEqual(["core/target/"]);
    expect((await detectIn({ "CMakeLists.txt": CMAKE })).cache).toEqual(["build/"]);
    for (const files of [{ "CMakeLists.txt": `${CMAKE}add_custom_command(OUTPUT a COMMAND b)` }, { "pom.xml": "" }]) {
      expect((await detectIn(files)).cache).toEqual([]);
    }
  });

  test("Gradle's counts come from its reports", async () => {
    const [glob] = (await detectIn({ "build.gradle": "" })).junit;
    expect(new Bun.Glob(glob).match("build/test-results/test/TEST-a.xml")).toBe(true);
  });
});

test("instructions are listed in any folder of the project's own, unless they are empty or only repeat another", async () => {
  const files = {
    ...{ "AGENTS.md": "Be brief.", "CLAUDE.md": "@AGENTS.md\n", "GEMINI.md": "\n" },
    ...{ "a/AGENTS.md": "Be bold.", "a/CLAUDE.md": "Be bold.", "docs/b/CLAUDE.md": "Be bold." },
    ...{ "vendor/c/AGENTS.md": "Theirs.", "test/fixtures/AGENTS.md": "A sample." },
  };
  expect((await detectIn(files)).context).toEqual(["AGENTS.md", "a/AGENTS.md", "docs/b/CLAUDE.md"]);
});

test.each([
  [{ test: "tsc && cross-env A='b c' node --expose-gc node_modules/jest/bin/jest.js" }, "npm test -- --verbose"],
  [{ test: "npm run lint && npm run unit", unit: "vitest run" }, "npm test -- -- --reporter=verbose"],
  [{ test: "c8 mocha --bail" }, "npm test -- --no-bail"],
  [{ test: "cd web && jest && tsd" }, "npm test"],
  [{ test: "sh -c 'jest && tsd'" }, "npm test"],
  [{ test: "jest | tee log" }, "npm test"],
  [{ test: "run-s lint jest", jest: "jest" }, "npm test"],
  [{ test: "sh -c 'jest'" }, "npm test"],
  [{ test: "vitest run --reporter=dot" }, "npm test"],
  [{ test: "npm test" }, "npm test"],
])("%j gets only the flags that will reach its runner", async (scripts, command) => {
  expect((await detectIn({ "package.json": { scripts } })).test).toBe(command);
});

test("what follows a runner in the test script is a command of its own, so that an old failure does not hide it", async () => {
  const scripts = {
    pretest: "tsc",
    test: "eslint . && jest && npm run e2e && tsd",
    e2e: "vitest run",
    posttest: "size",
  };
  const inScript = (command) => `(PATH="$PWD/node_modules/.bin:$PATH"; ${command})`;
  expect((await detectIn({ "package.json": { scripts } })).test).toEqual({
    npm: inScript("npm run pretest && eslint . && jest --verbose"),
    "npm-2": inScript("npm run e2e -- --reporter=verbose"),
    "npm-3": inScript("tsd && npm run posttest"),
  });
});

describe("a Python package that has no wheel", () => {
  const uv = (rest) => ({ "uv.lock": `[[package]]\nname = "old"\n${rest}` });
  const poetry = (file) => ({ "poetry.lock": `[[package]]\nname = "old"\nfiles = [{file = "${file}"}]` });
  test.each([
    [uv('wheels = [{url = "a.whl"}]'), uv(""), "--no-binary-package old"],
    [poetry("a.whl"), poetry("a.tar.gz"), "NO_BINARY=old"],
  ])(
    "is built while fetching only where the project has one already, and is named (case %#)",
    async (wheels, sources, exception) => {
      const project = { "pyproject.toml": "", "test_a.py": PYTEST };
      const [closed, open] = [await detectIn({ ...project, ...wheels }), await detectIn({ ...project, ...sources })];
      expect([closed.setup.fetch.includes(exception), closed.notes]).toEqual([false, []]);
      expect([open.setup.fetch.includes(exception), open.notes]).toEqual([true, [expect.stringContaining("old")]]);
    },
  );
});
