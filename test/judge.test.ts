import { describe, expect, test } from "bun:test";
import { DEFAULT_GUARDED, isGuarded, matchesAny, roleOf } from "../src/gates/judge.ts";
import { hasRestorableSections, withInheritedSections } from "../src/gates/manifests.ts";
import { isNamedBy } from "../src/gates/named-files.ts";

const words = (text) => text.trim().split(/\s+/);

describe("the list", () => {
  test.each([
    [
      "settings",
      `conftest.py api/conftest.py pytest.ini tox.ini jest.config.json web/vitest.config.mts .mocharc.yml .npmrc
      bunfig.toml .cargo/config.toml .mvn/maven.config pytest.py eslint.config.js api/ruff.toml tsconfig.build.json`,
    ],
    [
      "test",
      `test/a.js web/tests/deep/.data src/__tests__/a.ts src/a.test.tsx src/a.spec.js test.js pkg/a_test.go
      pkg/testdata/go.mod app/test_a.py src/test/java/A.java src/__snapshots__/a.snap lib/test_list.c Tests/A.swift
      Calc.Tests/A.cs spec/aSpec.js t/a.t test/fixtures/tsconfig.json`,
    ],
    [
      "build",
      "Makefile mk/rules.mk CMakeLists.txt tests/CMakeLists.txt pom.xml app/build.gradle.kts Cargo.toml go.mod setup.cfg",
    ],
    ["tooling", "scripts/x.sh tools/data.csv ci/env"],
    [
      undefined,
      `package.json pyproject.toml src/latest.js src/contest/a.py src/spec.ts src/t/de.json src/tools/a.ts
      app/tools/a.py api.spec.yaml docs/testing.md`,
    ],
  ])("the role %p", (role, paths) => {
    expect(words(paths).filter((path) => roleOf(undefined, path) !== role)).toEqual([]);
  });

  test("testPaths replaces the usual tests, and no setting or expected value", () => {
    const roles = words("Checks/a test/a spec/a conftest.py golden/a").map((path) => roleOf(["checks/"], path));
    expect(roles).toEqual(["test", undefined, undefined, "settings", "test"]);
  });

  test("what others obey is guarded at any depth, and what merely sits near it is not", () => {
    const guarded =
      words(`.github/workflows/ci.yml .gitlab-ci.yml .forgejo/workflows/a.yml Jenkinsfile .husky/pre-commit
      web/.vscode/tasks.json .envrc .mcp.json .claude/settings.json api/AGENTS.md .claude .github .clinerules/a.md .github/copilot-instructions.md
      web/.npmrc .cargo .yarn/releases/a.cjs mise.toml`);
    const open = words(
      ".github/ISSUE_TEMPLATE/a.md src/hooks/use.ts docs/gemini.md README.md .yarn/cache/a.zip .kiro/specs/a/tasks.md",
    );
    expect([...guarded, ...open].filter((path) => isGuarded(DEFAULT_GUARDED, path))).toEqual(guarded);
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

describe("the files that a command names", () => {
  test.each([
    ["run_tests", "CI=1 timeout 60 ./run-tests 2>&1 | tee log", "run-tests", true],
    ["run_tests", "bash -euo pipefail 'my tests/run.sh'", "my tests/run.sh", true],
    ["run_tests", "node --require=./pre.js t.js", "pre.js", true],
    ["run_tests", 'sh -ec "cd api; sh t.sh"', "api/t.sh", true],
    ["run_tests", '"$PWD/t.sh"', "t.sh", true],
    ["run_tests", "sh t.sh", "api/t.sh", false],
    ["run_tests", "pytest src", "src/a.py", false],
    ["run_tests", "cc -o t t/a.c lib.c && ./t", "lib.c", false],
    ["run_tests", "pytest check_all.py", "check_all.py", true],
    ["run_tests", "cd web && npm test", "web/scripts/a.js", true],
    ["run_checks", "sh fmt.sh", "fmt.sh", true],
    ["run_checks", "! grep -rf rules.txt src", "rules.txt", true],
    ["run_checks", "eslint src/a.js", "src/a.js", false],
    [undefined, "sh check.sh", "check.sh", true],
    [undefined, "./check", "check", true],
    [undefined, '[ "$(sh src/mul.sh 2 3)" = 6 ]', "src/mul.sh", false],
    [undefined, "grep -q tax README.md", "README.md", false],
  ])("%p: %s names %s: %p", (suite, script, path, expected) => {
    expect(isNamedBy({ suite, script }, path)).toBe(expected);
  });
});

describe("inherited sections", () => {
  test("only manifests that hold runner configuration have any", () => {
    expect(
      words("web/package.json pyproject.toml setup.cfg Cargo.toml my-package.json").map(hasRestorableSections),
    ).toEqual([true, true, false, false, false]);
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

  test("package.json keeps a new script, unless npm would run it beside an old one", () => {
    const scripts = (more) => JSON.stringify({ scripts: { test: "jest", ...more } });
    expect(withInheritedSections("package.json", scripts(), scripts({ docs: "x", preview: "x" }))).toBeUndefined();
    for (const hook of ["pretest", "posttest", "postinstall", "prepare"])
      expect(JSON.parse(withInheritedSections("package.json", scripts(), scripts({ [hook]: "x" })))).toEqual(
        JSON.parse(scripts()),
      );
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

  test("a Rust file keeps the unit's code and gets the base's test modules", () => {
    const module = (sum) => `#[cfg(test)]\nmod tests {\n    const J: &str = r#"{\n}"#;\n    fn t() { ${sum} }\n}`;
    const base = `fn old() {\n}\n${module(4)}\n`;
    expect(withInheritedSections("src/lib.rs", base, `fn new() {\n}\n${module(4)}\n`)).toBeUndefined();
    for (const own of [`fn new() {\n}\n${module(5)}\nfn last() {\n}\n`, "fn new() {\n}\nfn last() {\n}\n"]) {
      const laid = withInheritedSections("src/lib.rs", base, own);
      expect(laid.replaceAll(/\n+/g, "\n")).toBe(`fn new() {\n}\nfn last() {\n}\n${module(4)}\n`);
    }
  });

  test.each([
    (sum) => `#[cfg(all(test, unix))]\nmod more {\n    fn t() { ${sum} }\n}`,
    (sum) => `#[should_panic(expected = "]")]\n#[tokio::test]\nasync fn t() { ${sum} }`,
    (sum) => `#[cfg(test)]\nmod tests {\n    const J: (&str, char) = ("{\n}", '}'); // }\n    fn t() { ${sum} }\n}`,
  ])("each form of Rust test is put back, with no blank line to spare: %#", (tests) => {
    const file = (code, sum) => `#[inline]\nfn ${code}<'a>() {}\n\n${tests(sum)}\n`;
    expect(withInheritedSections("src/lib.rs", file("old", 4), file("new", 5))).toBe(file("new", 4));
  });

  test("a manifest that no longer parses is replaced by the base's", () => {
    expect(withInheritedSections("package.json", "{}", "{")).toBe("{}");
    expect(withInheritedSections("pyproject.toml", project("a"), "[project")).toBe(project("a"));
  });
});
