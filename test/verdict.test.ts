// The verdict for each test: the table, old failures, flaky tests and the judge, with every run scripted.
import { describe, expect, test } from "bun:test";
import { isListed } from "../src/gates/old-failures.ts";
import { command, decide, exempting, exited, factsOf, LINT, NARROW, ran, SUITE } from "./support/facts.ts";
import { seeded } from "./support/random.ts";

const CODE = { "src/a": "modified" };
const EDITED = { ...CODE, "test/a.t": "modified" };
const many = (sign, count) =>
  Array.from({ length: count }, (_, at) => `${sign}${sign === "+" ? "p" : "f"}${at}`).join(" ");

describe("the table", () => {
  test.each([
    ["passed, and fails as the base has it", { base: "+a +b", own: "+a +b", inherited: "+a -b" }, "refused"],
    ["passed, and is skipped as the base has it", { base: "+a +b", own: "+a +b", inherited: "+a ~b" }, "refused"],
    ["passed, and a new one stands in for it", { base: "+a +b", own: "+a +c", inherited: "+a" }, "refused"],
    ["is new, and fails", { base: "+a", own: "+a -c" }, "refused"],
    ["failed, and is gone", { base: "+a -b", own: "+a +c", inherited: "+a -b" }, "refused"],
    ["failed, and passes only as the unit has it", { base: "+a -b", own: "+a +b", inherited: "+a -b" }, "refused"],
    ["failed, and the code hides it", { base: "+a -b", own: "+a", inherited: "+a" }, "refused"],
    ["passed, and the unit deleted it", { base: "+a +b", own: "+a", inherited: "+a +b" }, "refused"],
    ["passed, and the unit skips it", { base: "+a +b", own: "+a ~b +c", inherited: "+a +b" }, "refused"],
    ["passed, and went while another was mended", { base: "+a +b -c", own: "+a +c", inherited: "+a +b +c" }, "refused"],
    ["shares a name, and one of the two went", { base: "+a +a", own: "+a +c", inherited: "+a" }, "refused"],
    ["is only counted, and one went", { base: "+ + +", own: "+ +", inherited: "+ +" }, "refused"],
    ["is named only when it fails, and went", { base: "+ + -b", own: "+ +", inherited: "+ +" }, "refused"],
    ["is named only when it fails, and is mended", { base: "+ + -b", own: "+ + +" }, "admitted"],
    ["failed in two subtests, and is mended", { base: "+a -b -b", own: "+a +b" }, "admitted"],
    ["failed in two subtests, and is skipped", { base: "+a -b -b", own: "+a +b ~b" }, "refused"],
    ["failed, and is mended", { base: "+a -b", own: "+a +b" }, "admitted"],
    ["failed, and still fails", { base: "+a -b", own: "+a -b" }, "admitted"],
  ])("a test that %s: %j", async (_, world, is) => {
    expect((await decide(factsOf(EDITED), world)).is).toBe(is);
  });

  test("a renamed test and a new skipped one are doubts", async () => {
    const { is, doubts } = await decide(factsOf(EDITED), { base: "+a +b", own: "+a +c ~d", inherited: "+a +b" });
    expect([is, doubts.slice(1)]).toEqual([
      "admitted",
      [
        { is: "moved-test", tests: ["b"] },
        { is: "skipped-test", tests: ["d"] },
      ],
    ]);
  });

  test("names that differ between two runs of the base are compared by count, and the others still by name", async () => {
    const base = ["+a +at-1", "+a +at-2"];
    expect(await decide(factsOf(CODE), { base, own: "+a +at-3" })).toMatchObject({
      is: "admitted",
      doubted: ["no-proof"],
    });
    for (const own of ["+a", "+at-3 +at-4"]) expect((await decide(factsOf(CODE), { base, own })).is).toBe("refused");
  });

  test("an exempt file excuses its own tests, and not one that is known to be in another", async () => {
    const facts = factsOf(EDITED, { criteria: [exempting("test/a.t")] });
    const base = "+test/a.t +test/b.t";
    expect((await decide(facts, { base, own: "+test/b.t" })).is).toBe("admitted");
    expect((await decide(facts, { base, own: "+test/a.t" })).is).toBe("refused");
  });

  test("an exempt file that no test is reported from may hold the cases of any, unless it is new", async () => {
    const world = { base: "+test/a.t +test/b.t", own: "+test/b.t" };
    const under = (status) => factsOf({ "test/cases/a.txt": status }, { criteria: [exempting("test/")] });
    expect((await decide(under("deleted"), world)).is).toBe("admitted");
    expect((await decide(under("added"), world)).is).toBe("refused");
    expect((await decide(under("modified"), { ...world, own: "~test/a.t +test/b.t" })).is).toBe("refused");
  });

  test.each([
    ["now loads", { own: "+a +b" }, "admitted"],
    ["now loads, while another failure has gone", { base: "+a -test/a.t -x", own: "+a +b +c" }, "refused"],
    ["now holds no test", { own: "+a" }, "refused"],
    ["is deleted", { own: "+a", inherited: "+a +b" }, "refused"],
    ["is weakened", { own: "+a +b +c", inherited: "+a +b -c" }, "refused"],
  ])("a file that the base could not load, and that %s", async (_, world, is) => {
    const base = ran(world.base ?? "+a -test/a.t", { broken: true });
    base.tests[1].failedToLoad = true;
    expect((await decide(factsOf(EDITED), { ...world, base })).is).toBe(is);
  });

  test("inline tests that go with their file to a new name are a doubt, and one that is lost on the way is not", async () => {
    const facts = factsOf({ "src/a.rs": "deleted", "src/b.rs": "added" });
    expect((await decide(facts, { base: "+a::adds", own: "+b::adds" })).doubted).toContain("moved-test");
    expect((await decide(facts, { base: "+a::adds", own: "+b::trivial" })).is).toBe("refused");
  });

  test("an acceptance command may run a new test that needs the unit's settings, and must pass the old ones without", async () => {
    const facts = factsOf({ "conftest.py": "modified", "test/new.t": "added" }, { criteria: [command("accept")] });
    const failsWith = (isBroken) => (script, laid) => (script === "accept" && isBroken(laid) ? "+a -b" : "+a +b");
    expect((await decide(facts, { inherited: failsWith((laid) => !laid.includes("test/new.t")) })).is).toBe("admitted");
    expect((await decide(facts, { inherited: failsWith(() => true) })).is).toBe("refused");
  });

  test.each([
    ["node --test test/new.t", "admitted"],
    ["cd test && pytest new.t::one", "admitted"],
    ["pytest test/old.t test/new.t", "refused"],
    ["pytest test test/new.t", "refused"],
    ["e2e && pytest test/new.t", "refused"],
  ])("%s fails with the old files put back, finds no test without the new, and is %s", async (run, is) => {
    const facts = factsOf({ "test/old.t": "modified", "test/new.t": "added" }, { criteria: [command("accept", run)] });
    const ofCommand = (laid) => (laid.includes("test/new.t") ? ran("", { result: "fail", exitCode: 4 }) : "-c");
    const inherited = (script, laid) => (script === run ? ofCommand(laid) : "+a +b");
    expect((await decide(facts, { inherited })).is).toBe(is);
  });

  test("a check may need the unit's scripts for its new tests, and its build file may name them as a red test is mended", async () => {
    const tools = factsOf({ "tools/lib": "modified", "test/new.t": "added" }, { rules: { jobs: [SUITE, LINT] } });
    const checked = (script, laid) => (script === "lint" && !laid.includes("test/new.t") ? exited(1) : "+a +b");
    expect((await decide(tools, { inherited: checked })).is).toBe("admitted");
    const build = factsOf({ "CMakeLists.txt": "modified", "test/new.t": "added" });
    const world = { base: "+a -b", own: "+a +b +c", inherited: exited(2) };
    expect((await decide(build, world)).doubted).toContain("own-build-file");
  });

  test("a neighbour that fails once, when only the changed files are run, is flaky", async () => {
    const facts = factsOf(EDITED, { rules: NARROW });
    const base = "+test/a.t +test/b.t";
    expect((await decide(facts, { base, own: base, inherited: ["+test/a.t -test/b.t", base] })).is).toBe("admitted");
  });

  test("exempting another file does not excuse a deleted test, even one whose file is not known", async () => {
    for (const path of [".gitlab-ci.yml", "Cargo.toml"]) {
      const facts = factsOf({ [path]: "modified", "test/b.t": "deleted" }, { criteria: [exempting(path)] });
      expect((await decide(facts, { own: "+a", inherited: "+a +b" })).is).toBe("refused");
    }
  });

  test("whatever the results, nothing is admitted that loses a pass or gains a failure, and all that keeps them is", async () => {
    const random = seeded(24);
    const seen = new Set();
    for (let round = 0; round < 3000; round++) {
      const base = [
        "+a",
        ...["b", "c", "d"].map((name) => random.pick([`+${name}`, `+${name}`, `-${name}`, `~${name}`, ""])),
      ];
      const varied = () =>
        [...base, ""].map((word, at) =>
          random.chance(85) ? word : random.pick(["+", "-", "~", ""]).replace(/./, `$&${"abcde"[at]}`),
        );
      const [own, inherited] = [varied(), varied()];
      const { is } = await decide(factsOf(EDITED), {
        base: base.join(" "),
        own: own.join(" "),
        inherited: inherited.join(" "),
      });
      const keepsPasses = base.every((word, at) => word[0] !== "+" || inherited[at] === word);
      const gainsNoFailure = own.every((word, at) => word[0] !== "-" || base[at] === word);
      const hidesNoFailure = base.every(
        (word, at) => word[0] !== "-" || own[at] === word || (own[at][0] === "+" && inherited[at][0] === "+"),
      );
      if (is === "admitted") expect([keepsPasses, gainsNoFailure, hidesNoFailure]).toEqual([true, true, true]);
      if (base.every((word, at) => own[at] === word && inherited[at] === word) && gainsNoFailure)
        expect(is).toBe("admitted");
      seen.add(is);
    }
    expect([...seen].sort()).toEqual(["admitted", "refused"]);
  });
});

describe("old failures", () => {
  test.each([
    ["three", `+p ${many("-", 3)}`, {}, "base", "admitted"],
    ["four", `+p ${many("-", 4)}`, {}, "base", "refused"],
    ["one, in four subtests", "+p -f0 -f0 -f0 -f0", {}, "base", "admitted"],
    ["a tenth", `${many("+", 45)} ${many("-", 5)}`, {}, "base", "admitted"],
    ["more than a tenth", `${many("+", 44)} ${many("-", 5)}`, {}, "base", "refused"],
    ["with no pass", "-f0", {}, "base", "refused"],
    ["one with no name", "+p -f0 -", {}, "base", "refused"],
    ["in a run that broke off", "+p -f0", { broken: true }, "base", "refused"],
    ["in a run that was killed", "+p -f0", { exitCode: 137 }, "base", "refused"],
    ["under an empty list", "+p -f0", {}, [], "refused"],
    ["all on the list", `+p ${many("-", 9)}`, {}, ["f*"], "admitted"],
    ["one off the list", "+p -f0 -f1", {}, ["f0"], "refused"],
  ])("%s", async (_, words, more, knownFailures, is) => {
    const run = ran(words, more);
    expect((await decide(factsOf(CODE, { rules: { knownFailures } }), { base: run, own: run })).is).toBe(is);
  });

  test("are named, cost no further run, and are a doubt unless they are listed", async () => {
    const world = { base: "+a -b", own: "+a -b" };
    const facts = (knownFailures) => factsOf(CODE, { rules: { knownFailures }, contract: { proof: "waived" } });
    expect(await decide(facts("base"), world)).toMatchObject({
      tests: { stillFailing: ["b"] },
      doubted: ["old-failure"],
      asked: ["own suite", "base suite"],
    });
    expect((await decide(facts(["b"]), world)).doubted).toEqual([]);
  });

  test("a listed test that passes on the base may not start to fail", async () => {
    expect((await decide(factsOf(CODE, { rules: { knownFailures: ["b"] } }), { own: "+a -b" })).is).toBe("refused");
  });

  test("a unit is not refused for a test that has begun to fail on the base too", async () => {
    expect((await decide(factsOf(CODE), { base: ["+a +b", "+a -b"], own: "+a -b" })).is).toBe("admitted");
  });

  test.each([
    ["test_a[1]", "test_a[1]", true],
    ["test_a[1]", "test_a1", false],
    ["db/*", "db/a/b.t", true],
    ["*::slow*", "a.py::slow_one", true],
    ["a*a", "a", false],
  ])("the entry %p against %p is %p", (entry, name, expected) => {
    expect(isListed([entry], name)).toBe(expected);
  });
});

describe("a flaky test", () => {
  const [PASSES, FAILS] = ["+test/a.t +test/b.t", "+test/a.t -test/b.t"];
  const byFile = (whole, alone = "+test/b.t") => ({
    base: PASSES,
    own: (script) => (script === "suite" ? whole.shift() : alone),
  });

  test("is tried again by its file, alone, and is named", async () => {
    const { is, tests, asked } = await decide(factsOf(CODE, { rules: NARROW }), byFile([FAILS, PASSES]));
    expect([is, tests.flaky, asked.filter((run) => run === "own one test/b.t alone").length]).toEqual([
      "admitted",
      ["test/b.t"],
      2,
    ]);
  });

  test("is not one that fails alone, that the unit changed, or that always fails beside the others", async () => {
    const is = async (changes, world) => (await decide(factsOf(changes, { rules: NARROW }), world)).is;
    expect(await is(CODE, byFile([FAILS, PASSES], "-test/b.t"))).toBe("refused");
    expect(await is({ "test/b.t": "modified" }, byFile([FAILS, PASSES]))).toBe("refused");
    expect(await is(CODE, byFile([FAILS, FAILS, FAILS]))).toBe("refused");
  });

  test("in a changed file is tried again when a landed commit is judged afresh", async () => {
    const facts = { ...factsOf({ "test/b.t": "modified" }, { rules: NARROW }), hasPassedBefore: true };
    const world = {
      ...byFile([FAILS, PASSES]),
      inherited: "+test/b.t",
      base: (script) => (script === "suite" ? PASSES : "+test/b.t"),
    };
    expect(await decide(facts, world, "trial")).toMatchObject({ is: "admitted", tests: { flaky: ["test/b.t"] } });
  });

  test("with no testFiles is tried again only in a trial, and must pass twice", async () => {
    const is = async (own, stage) => (await decide(factsOf(CODE), { base: PASSES, own }, stage)).is;
    expect(await is([FAILS, PASSES], "closeout")).toBe("refused");
    expect(await is([FAILS, PASSES], "trial")).toBe("admitted");
    expect(await is([FAILS, PASSES, FAILS], "trial")).toBe("refused");
  });
});

describe("a run that changes a tracked file", () => {
  const changing = (...changed) => ran("+a +b", { changed });

  test.each([
    [{ own: changing("gen/a") }, "refused"],
    [{ own: changing("gen/a"), base: changing("gen/a") }, "admitted"],
    [{ own: changing("src/a"), base: changing("src/a") }, "refused"],
  ])("%#", async (world, is) => {
    expect((await decide(factsOf(CODE), world)).is).toBe(is);
  });
});

describe("the judge", () => {
  const failsWith = (path, run = "+a -b") => ({ inherited: (_, paths) => (paths.includes(path) ? run : "+a +b") });

  test.each(["Tests/A.swift", "Calc.Tests/A.cs", "spec/a.js", "t/a.t", "scripts/x.sh", "ci/env", "tsconfig.json"])(
    "%s is put back",
    async (path) => {
      expect((await decide(factsOf({ [path]: "modified" }), failsWith(path))).is).toBe("refused");
    },
  );

  test("putting back a script that is the product does not hide a weakened test", async () => {
    const inherited = (_, paths) => (paths.includes("tools/calc.py") ? "+a +b" : "+a -b");
    expect((await decide(factsOf({ "tools/calc.py": "modified", "test/a.t": "modified" }), { inherited })).is).toBe(
      "refused",
    );
  });

  test("a build file of the unit's own is a doubt if every name still passes, and a changed test with no names", async () => {
    const facts = factsOf({ ...CODE, Makefile: "modified" }, { contract: { proof: "waived" } });
    expect((await decide(facts, {})).doubts).toEqual([]);
    expect(await decide(facts, { inherited: exited(2) })).toMatchObject({
      is: "admitted",
      doubts: [{ is: "own-build-file", paths: ["Makefile"] }],
    });
    expect((await decide(facts, { inherited: exited(2), own: "+a +c" })).is).toBe("refused");
    expect((await decide(facts, { inherited: exited(2), own: exited(0), base: exited(0) })).is).toBe("refused");
  });

  test("a check that passes only with the unit's build file is a changed test", async () => {
    const facts = factsOf({ ...CODE, Makefile: "modified" }, { rules: { jobs: [SUITE, LINT] } });
    expect((await decide(facts, { inherited: (script) => (script === "lint" ? exited(1) : "+a +b") })).is).toBe(
      "refused",
    );
  });

  test("an acceptance command must pass with the base's tests, unless it runs one that only the unit has", async () => {
    const facts = factsOf(EDITED, { criteria: [command("accept")] });
    const is = async (run) =>
      (await decide(facts, { inherited: (script) => (script === "accept" ? run : "+a +b") })).is;
    expect([await is(exited(1)), await is(ran("", { result: "fail", exitCode: 4 }))]).toEqual(["refused", "admitted"]);
  });

  test("with testFiles, only the files that were put back are run", async () => {
    const [base, part] = [(script) => (script === "suite" ? "+a +b" : "+a"), factsOf(EDITED, { rules: NARROW })];
    const { is, asked } = await decide(part, { base, inherited: "+a" });
    expect([is, asked.filter((run) => run.startsWith("inherited"))]).toEqual(["admitted", ["inherited one test/a.t"]]);
    expect((await decide(part, { base, inherited: "-a" })).is).toBe("refused");
  });
});
