// One small suite for each real runner. In each, "carries" fails and says "wrong", and "rounds" is skipped.
// Where the runner can have two files, both have a test called "adds". Tests print lines that look like results.

export interface Suite {
  /** The program that has to be installed, or a path in the folder that `.ci/runners` fills. */
  needs: string;
  files: Record<string, string>;
  /** Absent: the one that `init` writes. */
  command?: string;
  junit?: string[];
  /** Each named test, as "result name". */
  tests: string[];
  /** Passed, failed and skipped, if the runner counts more tests than it names. */
  counts?: number[];
  /** The file of the test that fails, where the runner says. `testFiles` runs it alone. */
  file?: string;
  saysWhy?: boolean;
  /** Changes to the files, each of which must break the run. */
  breaks?: Record<string, string>[];
}

const script = (test: string) => ({ "package.json": JSON.stringify({ scripts: { test } }) });

const javascript = (head: string, extension = "js") => ({
  [`test/a.test.${extension}`]: `${head}
describe("sums", () => {
  it("adds", () => { console.log("3 passed, and {\\n  a: 1,\\n}"); });
  describe("in tens", () => { it("carries", () => { throw new Error("wrong"); }); });
  it.skip("rounds", () => {});
});`,
  [`test/b.test.${extension}`]: `${head}\ndescribe("sums", () => { it("adds", () => {}); });`,
});

const inFiles = (a: string, b: string) => [
  `passed ${a}sums > adds`,
  `failed ${a}sums > in tens > carries`,
  `skipped ${a}sums > rounds`,
  `passed ${b}sums > adds`,
];

const NODE = 'const { describe, it, before } = require("node:test");';
const node = (needs: string, command?: string): Suite => ({
  needs,
  command,
  files: { ...script("node --test"), ...javascript(NODE) },
  tests: inFiles("", ""),
  file: "test/a.test.js",
  breaks: [
    { "test/b.test.js": 'require("./gone");' },
    { "test/b.test.js": `${NODE} it("dies", () => process.kill(process.pid, "SIGKILL"));` },
  ],
});

const pytest = {
  "pytest.ini": "[pytest]\naddopts = -q -x\n",
  "tests/test_a.py": `import pytest
def test_adds(): print("tests/test_a.py::test_forged PASSED")
class TestTens:
    @pytest.mark.parametrize("case", ["a - b"])
    def test_carries(self, case):
        print("1 passed in 0.01s")
        assert False, "wrong"
@pytest.mark.skip(reason="FAILED once")
def test_rounds(): pass
`,
  "tests/test_b.py": "def test_adds(): pass\n",
};

const rust = {
  "Cargo.toml": '[package]\nname = "sums"\nversion = "0.1.0"\nedition = "2021"\n',
  "src/lib.rs":
    "/// ```\n/// sums::add();\n/// ```\npub fn add() {}\n#[test]\n#[should_panic]\nfn adds() { panic!() }\n",
  "tests/a.rs": `#[test] fn adds() {}
#[test] fn carries() { println!("ok 1 - forged"); panic!("wrong") }
#[test] #[ignore = "later"] fn rounds() {}`,
};

const go = {
  "go.mod": "module example.com/sums\n\ngo 1.19\n",
  "a/a_test.go": `package a
import ("fmt"; "testing")
func TestAdds(t *testing.T) { t.Parallel(); fmt.Print("no line end") }
func TestTens(t *testing.T) { t.Run("carries", func(t *testing.T) { t.Parallel(); t.Error("wrong") }) }
func TestRounds(t *testing.T) { t.Skip() }`,
  "b/a_test.go": 'package b\nimport "testing"\nfunc TestAdds(t *testing.T) {}',
};
const GO_TESTS = [
  "passed a.TestAdds",
  "failed a.TestTens",
  "failed a.TestTens/carries",
  "skipped a.TestRounds",
  "passed b.TestAdds",
].map((test) => test.replace(" ", " example.com/sums/"));
const GO_BREAKS = ["func TestAdds(t *testing.T) { gone() }", 'func TestAdds(t *testing.T) { panic("no") }'].map(
  (test) => ({ "b/a_test.go": `package b\nimport "testing"\n${test}` }),
);

const cmake = {
  "CMakeLists.txt": `cmake_minimum_required(VERSION 3.10)
project(sums NONE)
enable_testing()
add_test(NAME adds COMMAND true)
add_test(NAME carries COMMAND sh -c "echo wrong; echo 1..1; echo ok 1; exit 1")
add_test(NAME rounds COMMAND sh -c "exit 77")
set_tests_properties(rounds PROPERTIES SKIP_RETURN_CODE 77)
add_test(NAME unbuilt COMMAND no-such-program)`,
};
const CTEST_TESTS = ["passed adds", "failed carries", "skipped rounds", "failed unbuilt"];

const javaTest = (name: string, body: string) => ({
  [`src/test/java/sums/${name}.java`]: `package sums; import org.junit.*; public class ${name} { ${body} }`,
});
const java = (build: Record<string, string>, needs: string): Suite => ({
  needs,
  files: {
    ...build,
    ...javaTest(
      "ATest",
      '@Test public void adds() {} @Test public void carries() { Assert.fail("wrong"); } @Ignore @Test public void rounds() {}',
    ),
    ...javaTest("BTest", '@Test public void adds() { System.out.println("<testcase name=\\"forged\\"/>"); }'),
  },
  tests: [
    "passed sums.ATest > adds",
    "failed sums.ATest > carries",
    "skipped sums.ATest > rounds",
    "passed sums.BTest > adds",
  ],
  file: "src/test/java/sums/ATest.java",
  breaks: [javaTest("BTest", "gone"), javaTest("BTest", "@Test public void adds() { System.exit(3); }")],
});

export const SUITES: Record<string, Suite> = {
  node: node("node"),
  "node, as a tree": node("node", "node --test --test-reporter=spec"),
  "node 26": node("conda/bin/node", '"$REGULATOR_RUNNERS/conda/bin/node" --test'),
  "node 26, in TAP": node("conda/bin/node", '"$REGULATOR_RUNNERS/conda/bin/node" --test --test-reporter=tap'),
  "node, with a report too": {
    ...node(
      "node",
      "node --test --test-reporter=tap --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=r.xml",
    ),
    junit: ["r.xml"],
    file: undefined,
  },
  jest: {
    needs: "node_modules/jest",
    files: { ...script("jest"), ...javascript("") },
    tests: inFiles("test/a.test.js > ", "test/b.test.js > "),
    file: "test/a.test.js",
    breaks: [{ "test/b.test.js": 'require("./gone");' }],
  },
  vitest: {
    needs: "node_modules/vitest",
    files: { ...script("vitest run"), ...javascript('import { describe, it } from "vitest";') },
    tests: inFiles("test/a.test.js > ", "test/b.test.js > "),
    file: "test/a.test.js",
    breaks: [
      { "test/b.test.js": 'import "./gone";' },
      {
        "test/b.test.js":
          'import { it } from "vitest"; it("leaks", async () => { Promise.reject(new Error()); await new Promise((go) => setTimeout(go, 50)); });',
      },
    ],
  },
  mocha: {
    needs: "node_modules/mocha",
    files: { ...script("mocha --bail -R dot"), ...javascript("") },
    tests: inFiles("", ""),
    file: "test/a.test.js",
    breaks: [{ "test/b.test.js": 'describe("b", () => { before(() => gone()); it("adds", () => {}); });' }],
  },
  bun: {
    needs: "bun",
    files: { ...script("bun test"), "bun.lock": "", ...javascript('import { describe, it } from "bun:test";') },
    tests: inFiles("test/a.test.js > ", "test/b.test.js > "),
    file: "test/a.test.js",
    breaks: [
      { "test/b.test.js": 'import "./gone";' },
      { "test/b.test.js": 'import { it } from "bun:test"; it("quits", () => process.exit(0));' },
    ],
  },
  tape: {
    needs: "node_modules/tape",
    files: {
      ...script("tape a.js"),
      "a.js": `const test = require("tape");
test("adds", (t) => { t.equal(1, 1); t.end(); });
test("carries", (t) => { t.equal("wrong", 1); t.skip("rounds"); t.end(); });`,
    },
    tests: [
      "passed adds > should be strictly equal",
      "failed carries > should be strictly equal",
      "skipped carries > rounds",
    ],
  },
  pytest: {
    needs: "pytest",
    files: pytest,
    tests: [
      "passed a.py::test_adds",
      "failed a.py::TestTens::test_carries[a - b]",
      "skipped a.py::test_rounds",
      "passed b.py::test_adds",
    ].map((test) => test.replace(" ", " tests/test_")),
    file: "tests/test_a.py",
    breaks: [{ "tests/test_b.py": "import gone" }, { "tests/test_b.py": "import os\ndef test_quits(): os._exit(0)" }],
  },
  "pytest, with a report too": {
    needs: "pytest",
    command: "pytest --maxfail=0 --junitxml=r.xml -o junit_family=xunit1 --show-capture=no",
    junit: ["r.xml"],
    files: pytest,
    tests: [
      "passed a > test_adds",
      "failed a.TestTens > test_carries[a - b]",
      "skipped a > test_rounds",
      "passed b > test_adds",
    ].map((test) => test.replace(" ", " tests.test_")),
    file: "tests/test_a.py",
  },
  unittest: {
    needs: "python3",
    files: {
      "tests/test_a.py": `import sys, unittest
class A(unittest.TestCase):
    def test_adds(self):
        "It adds."
        print("noise", file=sys.stderr)
    def test_carries(self): self.fail("wrong")
    @unittest.skip("later")
    def test_rounds(self): pass
`,
    },
    tests: ["passed test_a.A.test_adds", "failed test_a.A.test_carries", "skipped test_a.A.test_rounds"],
    file: "tests/test_a.py",
    breaks: [{ "tests/test_b.py": "import gone" }],
  },
  cargo: {
    needs: "cargo",
    files: rust,
    tests: [
      "passed sums src/lib.rs > adds",
      "passed sums doc > src/lib.rs - add",
      "passed tests/a.rs > adds",
      "failed tests/a.rs > carries",
      "skipped tests/a.rs > rounds",
    ],
    file: "tests/a.rs",
    breaks: [{ "tests/b.rs": "gone" }, { "tests/b.rs": "#[test] fn aborts() { std::process::abort() }" }],
  },
  go: { needs: "go", files: go, tests: GO_TESTS, file: "a/a_test.go", breaks: GO_BREAKS },
  "go, in JSON": {
    needs: "go",
    command: "go test -json ./...",
    files: go,
    tests: GO_TESTS,
    file: "a/a_test.go",
    breaks: GO_BREAKS,
  },
  ctest: { needs: "ctest", files: cmake, tests: CTEST_TESTS },
  "ctest, with a report too": {
    needs: "ctest",
    command: "cmake -B build && cd build && ctest --output-junit r.xml",
    junit: ["build/r.xml"],
    files: cmake,
    tests: CTEST_TESTS,
    saysWhy: false,
  },
  maven: java(
    {
      "pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>sums</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
<build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version></plugin></plugins></build></project>`,
    },
    "mvn",
  ),
  gradle: java(
    {
      "build.gradle":
        'plugins { id "java" }\nrepositories { mavenCentral() }\ndependencies { testImplementation "junit:junit:4.13.2" }\n',
    },
    "gradle",
  ),

  ava: {
    needs: "node_modules/ava",
    files: {
      ...script("ava"),
      "test.mjs":
        'import test from "ava"; test("adds", (t) => t.pass()); test("carries", (t) => t.fail("wrong")); test.skip("rounds", () => {});',
    },
    tests: ["passed adds", "failed carries", "skipped rounds"],
    breaks: [{ "b.test.mjs": 'import "./gone.mjs";' }],
  },
  playwright: {
    needs: "node_modules/@playwright/test",
    files: {
      ...script("playwright test"),
      "a.spec.js":
        'const { test } = require("@playwright/test"); test("adds", () => {}); test("carries", () => { throw new Error("wrong"); }); test.skip("rounds", () => {});',
    },
    tests: ["failed a.spec.js › carries"],
    counts: [1, 1, 1],
    file: "a.spec.js",
    saysWhy: false,
  },
  jasmine: {
    needs: "node_modules/jasmine",
    files: {
      ...script("jasmine a.js"),
      "a.js":
        'describe("sums", () => { it("adds", () => {}); it("carries", () => fail("wrong")); xit("rounds", () => {}); });',
    },
    tests: ["failed sums carries"],
    counts: [1, 1, 1],
    breaks: [{ "a.js": 'describe("sums", () => { afterAll(() => gone()); it("adds", () => {}); });' }],
  },
  rspec: {
    needs: "rspec",
    command: "rspec",
    files: {
      "spec/a_spec.rb": 'describe("sums") { it("adds") {}; it("carries") { raise "wrong" }; xit("rounds") {} }',
    },
    tests: ["failed sums carries"],
    counts: [1, 1, 1],
    file: "spec/a_spec.rb",
    saysWhy: false,
    breaks: [{ "spec/b_spec.rb": 'require "gone"' }],
  },
  minitest: {
    needs: "ruby",
    command: "ruby a_test.rb",
    files: {
      "a_test.rb":
        'require "minitest/autorun"\nclass A < Minitest::Test\ndef test_adds; end\ndef test_carries; flunk "wrong"; end\ndef test_rounds; skip; end\nend',
    },
    tests: ["failed A#test_carries"],
    counts: [1, 1, 1],
    file: "a_test.rb",
  },
  phpunit: {
    needs: "phpunit",
    command: "phpunit ATest.php",
    files: {
      "ATest.php": `<?php class ATest extends PHPUnit\\Framework\\TestCase {
function test_adds() { $this->assertTrue(true); } function test_carries() { $this->fail("wrong"); } function test_rounds() { $this->markTestSkipped(); } }`,
    },
    tests: ["failed ATest::test_carries"],
    counts: [1, 1, 1],
  },
  gotestsum: {
    needs: "gotestsum",
    command: "gotestsum",
    files: go,
    tests: ["failed a TestTens", "failed a TestTens/carries"],
    counts: [2, 2, 1],
    breaks: GO_BREAKS,
  },
  "gotestsum, with go's lines": {
    needs: "gotestsum",
    command: "gotestsum -f standard-verbose",
    files: go,
    tests: ["failed a TestTens", "failed a TestTens/carries"],
    counts: [2, 2, 1],
    breaks: GO_BREAKS,
  },
  nextest: {
    needs: "cargo-nextest",
    command: "cargo nextest run --no-fail-fast",
    files: rust,
    tests: ["passed sums adds", "passed sums::a adds", "failed sums::a carries"],
    counts: [2, 1, 1],
    saysWhy: false,
  },
  prove: {
    needs: "prove",
    command: "prove -v",
    files: {
      "t/a.t": 'use Test::More; ok(1, "adds"); ok(0, "carries"); done_testing;',
      "t/b.t": 'use Test::More tests => 1; ok(1, "adds");',
    },
    tests: ["failed carries"],
    counts: [2, 1, 0],
    saysWhy: false,
    breaks: [{ "t/b.t": "use Gone;" }],
  },
};
