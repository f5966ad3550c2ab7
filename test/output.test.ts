import { afterAll, describe, expect, test } from "bun:test";
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { openResults } from "../src/kernel/results/index.ts";
import { seeded } from "./support/random.ts";

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "results-")));
afterAll(() => rmSync(scratch, { recursive: true }));

// test/captured/ holds what real runners printed in /project, less stack frames, for one small suite: three tests pass
// and two are skipped or expected to fail. In "-fail", the test called "carries" fails. In "-empty" there are no tests.
const captured = (...names) =>
  names.map((name) => readFileSync(`${import.meta.dir}/captured/${name}.txt`, "utf8")).join("");
const counts = (passed, failed, skipped) => ({ passed, failed, skipped });
const named = ({ tests }, wanted) => tests.filter(({ result }) => result === wanted).map(({ name }) => name);

/** The results of a command that prints `text` and writes `files`. */
function read(text, files = {}, globs = Object.keys(files).filter((path) => path.endsWith(".xml"))) {
  const isBare = Object.keys(files).length === 0;
  const dir = isBare ? join(scratch, "bare") : mkdtempSync(join(scratch, "checkout-"));
  mkdirSync(dir, { recursive: true });
  const reader = openResults(dir, globs);
  for (const line of text.replaceAll("/project", dir).split("\n")) reader.line(line);
  for (const [path, content] of Object.entries<string | ((file: string) => void)>(files)) {
    const file = join(dir, path);
    mkdirSync(dirname(file), { recursive: true });
    if (typeof content === "function") content(file);
    else writeFileSync(file, content.replaceAll("/project", dir));
  }
  return reader.end();
}

const NODE = ["node20-tap", "node20-spec", "node26-tap", "node26-spec"];
const RUNNERS = [...NODE, "bun", "jest", "vitest", "mocha", "pytest", "unittest", "cargo", "go", "maven", "ctest"];
const FORMATS = [...RUNNERS, "tape", "pytest-q", "pytest-v"];
const NAMING = [...NODE, "bun", "jest", "mocha", "pytest-v", "cargo", "go", "ctest", "tape"];

describe("real runners", () => {
  test.each(FORMATS)("%s: skipped tests do not count as passed", (name) => {
    const results = read(captured(`${name}-pass`));
    expect([results.counts, results.broken, named(results, "failed")]).toEqual([counts(3, 0, 2), undefined, []]);
  });

  test.each([...FORMATS, "mocha-tap", "jest-colour"])("%s: a failure is counted and named once", (name) => {
    const results = read(captured(`${name}-fail`));
    expect([results.counts, results.broken]).toEqual([counts(2, 1, 2), undefined]);
    expect(named(results, "failed")).toEqual([expect.stringMatching(/carries/i)]);
    expect(read(captured(`${name}-fail`).replaceAll("\n", "\r\n"))).toEqual(results);
  });

  test.each(NAMING)("%s: a test has the same name whether it passes or fails", (name) => {
    const names = (kind) =>
      read(captured(`${name}-${kind}`))
        .tests.map(({ name }) => name)
        .sort();
    expect(names("pass")).toHaveLength(5);
    expect(names("fail")).toEqual(names("pass"));
  });

  test("gotestsum: go's lines, in which two packages are mixed, change no result", () => {
    const results = read(captured("gotestsum-mixed"));
    expect([results.counts, results.broken]).toEqual([counts(2, 2, 1), undefined]);
    expect(results.tests.map(({ name }) => name)).toEqual(["a TestTens/carries", "a TestTens"]);
  });

  test("gotestsum: a failure of a go test beside it is not lost", () => {
    const failed = named(read(captured("go-fail", "gotestsum-mixed")), "failed");
    expect(failed).toContainEqual(expect.stringMatching(/TestCarries/));
    expect(read(captured("go-broken", "gotestsum-mixed")).broken).toBe(true);
  });

  test("jest 23: a test's time is not part of its name", () => {
    const list = "FAIL ./a.test.js\n  sums\n    ✓ adds (5ms)\n    ✕ carries (17ms)\n    ○ skipped 2 tests\n\n";
    const results = read(`${list}  ● sums › carries\n\nTests:       1 failed, 2 skipped, 1 passed, 4 total\n`);
    expect(results.counts).toEqual(counts(1, 1, 2));
    expect(results.tests.map(({ name }) => name)).toEqual([
      "./a.test.js > sums > adds",
      "./a.test.js > sums > carries",
    ]);
  });

  test.each(RUNNERS)("%s: running nothing gives zeros", (name) => {
    expect(read(captured(`${name}-empty`))).toEqual({ counts: counts(0, 0, 0), tests: [] });
  });

  test.each(NODE)("%s: a file that reports no test stands for itself, and not for its tests", (name) => {
    expect(read(captured(`${name}-exit`)).tests).toEqual([{ name: "test/a.test.js", result: "passed" }]);
  });

  test.each([
    ["jest", "test/a.test.js"],
    ["vitest", "test/a.test.js"],
    ["pytest", "test_a.py"],
    ["go", "sums"],
  ])("%s: tests that do not load break the run, and are named", (name, failing) => {
    const results = read(captured(`${name}-broken`));
    expect([results.broken, results.counts, named(results, "failed")]).toEqual([true, counts(0, 1, 0), [failing]]);
  });

  test.each(["node20-tap", "bun", "jest", "vitest", "pytest-v", "cargo", "go", "ctest", "tape"])(
    "%s: a run that stops after its failure is broken",
    (name) => {
      const text = captured(`${name}-fail`);
      const end = text.indexOf("\n", text.search(/(?<!Subtest: |Start 2: |RUN {3}Test|it\(")carries/i));
      expect(read(text.slice(0, end)).broken).toBe(true);
    },
  );

  test("go without -v gives no count, even beside a package with no tests", () => {
    expect(read(captured("go-quiet-pass"))).toEqual({ tests: [] });
    const results = read(captured("go-quiet-fail"));
    expect([results.counts, named(results, "failed")]).toEqual([undefined, ["sums.TestCarries"]]);
  });

  test("a failure that a Go test only prints is none", () => {
    const printed = captured("go-pass").replace("--- PASS", "--- FAIL: TestInner (0.00s)\n$&");
    expect(read(printed)).toEqual(read(captured("go-pass")));
  });

  test("cargo that stops at the first target to fail has left tests out", () => {
    const [first] = captured("cargo-fail").split("     Running tests/a.rs");
    expect(read(first).broken).toBe(true);
  });

  test("a Maven module that does not compile, after one with no tests, is no run of zero tests", () => {
    expect(read("[INFO] No tests to run.\n[ERROR] COMPILATION ERROR : \n")).toEqual({ tests: [], broken: true });
  });
});

describe("a test's file", () => {
  const fileIn = (files) => read(captured("jest-fail"), files).tests[0].file;

  test("is named from the root, wherever the runner was started", () => {
    expect(fileIn({ "test/a.test.js": "" })).toBe("test/a.test.js");
    expect(fileIn({ "web/test/a.test.js": "", "node_modules/x/test/a.test.js": "" })).toBe("web/test/a.test.js");
    const go = read(captured("go-fail"), { "a_test.go": "", "util/a_test.go": "" });
    expect(go.tests.find(({ result }) => result === "failed").file).toBe("a_test.go");
  });

  test("is not guessed between two", () => {
    expect(fileIn({ "web/test/a.test.js": "", "api/test/a.test.js": "" })).toBeUndefined();
  });
});

describe("several suites in one command", () => {
  test("any two runs add up, in either order, and keep their names", () => {
    const alone = Object.fromEntries(
      FORMATS.flatMap((name) => [`${name}-fail`, `${name}-pass`]).map((name) => [name, read(captured(name))]),
    );
    const namesOf = (...all) => all.flatMap(({ tests }) => tests.map(({ name, result }) => `${result} ${name}`)).sort();
    for (const first of FORMATS.map((name) => `${name}-fail`)) {
      for (const second of FORMATS.map((name) => `${name}-pass`)) {
        const both = read(captured(first, second));
        const expected = [first, second, counts(5, 1, 4), undefined, namesOf(alone[first], alone[second])];
        expect([first, second, both.counts, both.broken, namesOf(both)]).toEqual(expected);
      }
    }
  });

  test.each(["npm", "pnpm", "bun"])("%s workspaces add up, though their lines are mixed", (name) => {
    const results = read(captured(`workspaces-${name}`));
    expect([results.counts, results.broken, named(results, "passed")]).toEqual([
      counts(2, 0, 0),
      undefined,
      ["adds", "adds"],
    ]);
  });

  test("a runner's output that a failing test prints is not counted", () => {
    for (const inner of ["tape", "pytest-v", "cargo", "jest"]) {
      const within = (outer, line) => read(captured(`${outer}-fail`).replace(line, `$&${captured(`${inner}-fail`)}`));
      expect(within("ctest", /\*\*\*Failed.*\n/).counts).toEqual(counts(2, 1, 2));
      expect(within("pytest-v", /^test_a.py:4.*\n/m).counts).toEqual(counts(2, 1, 2));
    }
  });
});

describe("TAP", () => {
  test("with no version line survives a later run of node", () => {
    expect(read(`1..2\nok 1 a\nok 2 b\n${captured("node20-tap-pass")}`).counts).toEqual(counts(5, 0, 2));
  });

  test("a point that closes subtests is their group, and not one more test", () => {
    const results = read("1..1\n    ok 1 - a\n    ok 2 - b\n    1..2\nok 1 - both");
    expect([results.counts, named(results, "passed")]).toEqual([counts(2, 0, 0), ["both > a", "both > b"]]);
  });

  test("points need no numbers and no names", () => {
    const results = read("1..3\nok\nok adds\nnot ok carries");
    expect([results.counts, results.tests.map(({ name }) => name)]).toEqual([counts(2, 1, 0), ["adds", "carries"]]);
  });

  test.each([
    "1..3\nok 1\nnot ok 2",
    "TAP version 13\nok 1\n1..2",
    "TAP version 13\nok 1\nBail out!\n1..1",
    "TAP version 13\n    ok 1 - a\n    1..1\nnot ok 1 - its group\n1..1",
  ])("%j is broken", (text) => {
    expect(read(text).broken).toBe(true);
  });

  test("any tree of tests is read back as it was written", () => {
    for (let seed = 0; seed < 200; seed++) {
      const random = seeded("tap", seed);
      const expected = [];
      const write = (titles) => {
        const lines = [];
        const size = 1 + random.below(4);
        for (let number = 1; number <= size; number++) {
          const title = `${random.pick(["a", "ok 1", "x # y", "1..2", "ü → 😀", "skip"])} ${number}`;
          const first = expected.length;
          const result = random.pick(["passed", "failed", "skipped"]);
          const isGroup = titles.length < 3 && random.chance(30);
          if (isGroup) lines.push(...write([...titles, title]).map((line) => `    ${line}`));
          else expected.push({ name: [...titles, title].join(" > "), result });
          const not = expected.slice(first).some((test) => test.result === "failed") ? "not " : "";
          const skip = !isGroup && result === "skipped" ? " # SKIP why" : "";
          lines.push(`${not}ok ${number} - ${title.replaceAll("#", "\\#")}${skip}`);
          if (random.chance(20)) lines.push(random.pick(["# a comment", "okay", "", "not okay"]));
        }
        return random.chance(50) ? [...lines, `1..${size}`] : [`1..${size}`, ...lines];
      };
      const { tests, broken } = read(["TAP version 14", ...write([])].join("\n"));
      expect([seed, broken, tests.map(({ name, result }) => ({ name, result }))]).toEqual([seed, undefined, expected]);
    }
  });
});

describe("other output", () => {
  test("stray lines in a log are not results", () => {
    const log =
      "ok\nok 200\nOK\n3 passed\n3 files in 0.52s\n 3 pass\n# pass 3\n  2 pending\nTests: fine\nPASS\nPASS a.js\n  1) Usage:\n  ✔ built\n1..9\n";
    expect(read(log)).toEqual({ tests: [] });
    expect(read(log + captured("cargo-pass"))).toEqual(read(captured("cargo-pass")));
  });

  test("a redrawn line is read as a terminal leaves it", () => {
    expect(read("collecting\r\x1b[2K\x1b[32m4 passed\x1b[0m in 0.01s").counts).toEqual(counts(4, 0, 0));
  });

  test("every failure is named, and the first have their messages", () => {
    const points = Array.from({ length: 900 }, (_, at) => `not ok ${at + 1} - case ${at}\n  because ${at}`);
    const { tests } = read(`TAP version 13\n${points.join("\n")}\n1..900`);
    expect([tests.length, tests[0].message, tests.at(-1).message]).toEqual([900, "because 0", undefined]);
  });

  test("a very long name is shortened, and its directive still holds", () => {
    const name = "a ".repeat(32_000);
    const results = read(`1..2\nok 1 - ${name}# SKIP\nnot ok 2 - ${name}`);
    expect(results.counts).toEqual(counts(0, 1, 1));
    expect(results.tests[0].name).toBe(results.tests[1].name);
    expect(results.tests[0].name.length).toBeLessThan(600);
  });

  test("a number too long to be a count is not one", () => {
    expect(read(`Tests passed: ${"9".repeat(400)}\nTests failed: 1`).counts).toEqual(counts(0, 1, 0));
  });

  test("however lines are mixed, no more tests are named than counted, and every name is printable", () => {
    const lines = captured(...FORMATS.map((name) => `${name}-fail`), "jest-colour-fail").split("\n");
    for (let seed = 0; seed < 300; seed++) {
      const random = seeded("lines", seed);
      const pieces = random.several(8, () => lines.slice(random.below(lines.length)).slice(0, random.below(30)));
      const results = read(pieces.flat().join("\n"));
      for (const [result, count] of Object.entries(results.counts ?? {}))
        expect(named(results, result).length).toBeLessThanOrEqual(count);
      for (const { name } of results.tests) expect(name).toMatch(/^[^\p{Cc}\s]([^\p{Cc}]|\t)*$/u);
    }
  });
});

describe("JUnit reports", () => {
  const REPORT = `\uFEFF<?xml version="1.0"?><testsuite tests="99">
    <testcase classname="a.B" name="x &gt; y é&#233;"><failure message="no&#10;way">trace</failure></testcase>
    <testcase name='plain' file="/project/t/a.c"/><testcase name="later"><skipped/></testcase>
    <testcase name="a > b"><error><![CDATA[it broke]]></error></testcase>
    <!-- <testcase name="comment"/> -->
    <testcase name="talks"><flakyFailure/><system-out><![CDATA[<testcase name="forged"/><failure/>]]></system-out></testcase>
    <testcase name="DISABLED_a" status="notrun"/>
    <testcase name="gone" status="notrun"><skipped message="Unable to find executable"/></testcase>
  </testsuite>`;
  const suite = (...names) => `<testsuite>${names.map((name) => `<testcase name="${name}"/>`).join("")}</testsuite>`;

  test("are read by their cases, and a test's output is not one", () => {
    expect(read("", { "r.xml": REPORT, "t/a.c": "", "src/test/java/a/B.java": "" }).tests).toEqual([
      { name: "a.B > x > y éé", result: "failed", message: "no\nway", file: "src/test/java/a/B.java" },
      { name: "plain", result: "passed", file: "t/a.c" },
      { name: "later", result: "skipped" },
      { name: "a > b", result: "failed", message: "it broke" },
      { name: "talks", result: "passed" },
      { name: "DISABLED_a", result: "skipped" },
      { name: "gone", result: "failed", message: "Unable to find executable" },
    ]);
  });

  test("that are cut off anywhere cannot be relied on, whatever was printed", () => {
    for (let length = 0; length < REPORT.length; length += 3) {
      const { unreadable } = read(captured("tape-pass"), { "r.xml": REPORT.slice(0, length) });
      expect(unreadable).toMatch(/^The report r\.xml is (cut off|not XML)\.$/);
    }
  });

  test("that are huge, not XML, missing or behind a link cannot be relied on", () => {
    const huge = (file) => {
      writeFileSync(file, suite("a"));
      truncateSync(file, 65 << 20);
    };
    expect(read("", { "r.xml": huge }).unreadable).toBe("The report r.xml is larger than 64 MB.");
    expect(read("", { "r.xml": '{"tests": 1}' }).unreadable).toBe("The report r.xml is not XML.");
    expect(read("", { "r.xml": "<a><b></a></b>" }).unreadable).toBe("The report r.xml is not XML.");
    expect(read("", { "r.xml": "<html></html>" }).unreadable).toBe("No report was written to r.xml.");
    const linked = { "real.txt": suite("a"), "r.xml": (file) => symlinkSync("real.txt", file) };
    expect(read("", linked).unreadable).toBe("No report was written to r.xml.");
  });

  test("are not missed when the output has the results, or the build failed", () => {
    expect(read(captured("tape-pass"), {}, ["*.xml"]).unreadable).toBeUndefined();
    expect(read("[ERROR] COMPILATION ERROR :", {}, ["*.xml"])).toEqual({ tests: [], broken: true });
  });

  test("are added to another runner's lines, and not to their own runner's", () => {
    const own = suite("sums adds", "sums carries", "sums rounds", "sums divides", "stands alone");
    expect(read(captured("jest-pass"), { "r.xml": own }).counts).toEqual(counts(5, 0, 0));
    expect(read(captured("maven-pass"), { "r.xml": own }).counts).toEqual(counts(5, 0, 0));
    expect(read(captured("jest-pass"), { "r.xml": suite(..."abcde") }).counts).toEqual(counts(8, 0, 2));
    expect(read(captured("pytest-pass"), { "r.xml": suite(..."abcdef") }).counts).toEqual(counts(9, 0, 2));
  });

  test("hide no failure that was printed", () => {
    expect(read(captured("maven-fail"), { "r.xml": suite(..."abcde") }).counts.failed).toBe(1);
  });
});

test("what the product prints is no title of mocha's", () => {
  const printed = "\n  tool\nUsage:\n  tool FILE\n    ✔ helps\n\n  other\n    ✔ adds\n\n  2 passing (1ms)\n";
  expect(named(read(printed), "passed")).toEqual(["tool > helps", "other > adds"]);
});

test("a pytest id may hold a bracket and a space", () => {
  const id = "t.py::test_slug[[WIP] fix-a]";
  const lines = ["= test session starts =", `${id} FAILED [100%]`, "= short test summary info =", `FAILED ${id} - no`];
  expect(named(read([...lines, "= 1 failed in 0.01s ="].join("\n")), "failed")).toEqual([id]);
});

test("of two projects' files with one name, a test's is that of the folder where its command starts", () => {
  const dir = mkdtempSync(join(scratch, "checkout-"));
  for (const project of ["api", "web"]) {
    mkdirSync(join(dir, project));
    writeFileSync(join(dir, project, "t.py"), "");
  }
  const reader = openResults(dir, [], true, "web");
  for (const line of ["= test session starts =", "t.py::test_a PASSED", "= 1 passed in 0.01s ="]) reader.line(line);
  expect(reader.end().tests[0].file).toBe("web/t.py");
});
