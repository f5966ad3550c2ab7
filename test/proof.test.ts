import { describe, expect, test } from "bun:test";
import { decide, factsOf } from "./support/facts.ts";
import { evidenceOf, lands, stopped } from "./support/verdicts.ts";
import { doubler, finishing, installed, RIGHT, report, runTests, SUITE, WRONG, write } from "./support/world.ts";

const NARROW = { testFiles: [{ match: ["test/*.t"], run: "one {files}" }] };
const FIX = { "src/a": "modified", "test/a.t": "added" };
const failsOn = (wanted) => (tree) => (tree === wanted ? "fail" : "pass");

describe("the decision", () => {
  test.each([
    ["a test that fails on the base's code", FIX, failsOn("parent+"), "fail-to-pass"],
    ["a test that passes anywhere", FIX, () => "pass", "none"],
    ["a test that hangs on the base's code", FIX, (tree) => (tree === "parent+" ? "inconclusive" : "pass"), "none"],
    ["a red test that is mended", { "src/a": "modified" }, failsOn("parent"), "fail-to-pass"],
    ["a changed fixture", { "src/a": "modified", "fixtures/a": "modified" }, failsOn("parent+"), "fail-to-pass"],
    ["code alone", { "src/a": "modified" }, failsOn("parent+"), "none"],
    ["tests alone", { "test/a.t": "added" }, failsOn("parent+"), "none"],
  ])("%s", (_name, changes, result, proof) => {
    expect(decide(factsOf(changes), result)).toMatchObject({ is: "admitted", proof, receipt: { proof } });
  });

  test("a red test that is only weakened proves nothing, though the contract exempts it", () => {
    const criteria = [{ id: "x", class: "test", required: true, check: { kind: "inherited-tests", exempt: ["test"] } }];
    const facts = factsOf({ "src/a": "modified", "test/a.t": "modified" }, { criteria });
    const answer = decide(facts, (tree) => (["parent", "commit+"].includes(tree) ? "fail" : "pass"));
    expect(answer).toMatchObject({ is: "admitted", proof: "none" });
  });

  test("a test that does not compile on the base is red, so code must mend it and a new test may not", () => {
    const broken = { result: "fail", counts: { passed: 1, failed: 0, skipped: 0 }, failing: ["b [build failed]"] };
    const result = (tree) => (tree === "commit" ? "pass" : broken);
    expect(decide(factsOf({ "src/a": "modified" }), result)).toMatchObject({ is: "admitted", proof: "fail-to-pass" });
    expect(decide(factsOf({ "test/stub.t": "added" }), result).is).toBe("refused");
  });

  test("a failure that a suite counts and exits 0 with, before and after, proves nothing", () => {
    const known = { result: "pass", counts: { passed: 1, failed: 1, skipped: 0 } };
    expect(decide(factsOf({ "src/a": "modified" }), () => known)).toMatchObject({ is: "admitted", proof: "none" });
  });

  test("an acceptance command whose filter matches no test is not met", () => {
    const criteria = [{ id: "x", class: "command", required: true, check: { kind: "command", run: "accept" } }];
    const none = { result: "pass", counts: { passed: 0, failed: 0, skipped: 0 } };
    const facts = factsOf({ "src/a": "modified" }, { criteria });
    expect(decide(facts, (_, script) => (script === "accept" ? none : "pass")).is).toBe("refused");
    const checksMore = (tree, script) => (script !== "accept" ? "pass" : tree === "parent" ? "fail" : none);
    expect(decide(facts, checksMore).is).toBe("admitted");
  });

  test("an acceptance command counts only if it fails on the base", () => {
    const criteria = [{ id: "x", class: "command", required: true, check: { kind: "command", run: "accept" } }];
    const facts = factsOf({ "src/a": "modified" }, { criteria });
    expect(decide(facts, (tree, script) => (script === "accept" ? failsOn("parent")(tree) : "pass")).proof).toBe(
      "fail-to-pass",
    );
    expect(decide(facts, () => "pass").proof).toBe("none");
  });

  test.each([failsOn("parent+"), () => "pass"])("with testFiles, no whole suite runs on the base's code", (result) => {
    const { asked } = decide(factsOf(FIX, { rules: NARROW }), result);
    expect(asked.filter((run) => run.startsWith("parent+"))).toEqual(["parent+ one test/a.t"]);
  });

  test("a changed test that passes alone does not stand for a red one that it may have patched", () => {
    const facts = factsOf({ "test/a.t": "modified" }, { rules: NARROW });
    expect(decide(facts, (tree, script) => (script === "suite" && tree !== "commit" ? "fail" : "pass")).is).toBe(
      "refused",
    );
  });

  test("a file that cannot be run alone on either side proves nothing", () => {
    const answer = decide(factsOf(FIX, { rules: NARROW }), (_tree, script) => (script === "suite" ? "pass" : "fail"));
    expect(answer.proof).toBe("none");
  });

  test.each([
    [{}, "refused"],
    [{ claims: { unproved: "Only prose." } }, "pending"],
    [{ claims: { unproved: "Only prose." }, accepted: ["proof"] }, "admitted"],
  ])("where it is required and there is none, %j is %s", (more, is) => {
    const facts = factsOf(FIX, { rules: { needsProof: true }, ...more });
    expect(decide(facts, () => "pass")).toMatchObject({ is, proof: "none" });
  });
});

describe("a run", () => {
  const triple = write("src/triple.sh", WRONG);

  test("init --proof require sends back a test that cannot fail, and the receipt holds the proof", async () => {
    const world = await installed(doubler(), ["--test", SUITE, "--proof", "require"]);
    await stopped(world, "triple", { proof: "fail" }, finishing(triple, write("test/triples.case", "true\n")));
    await lands(world, "triple", finishing(write("test/triples.case", 'test "$(sh src/triple.sh 2)" -eq 6\n')));

    expect(world.asked("triple", 2)[0].opening).toContain("Add a test that fails without your change");
    expect(
      evidenceOf(world, "triple").filter(({ stage, result }) => stage === "proof" && result === "fail"),
    ).toHaveLength(1);
    expect((await world.exits(0, "status")).stdout).toContain("proof: fail-to-pass");
    expect(JSON.parse(world.git("notes", "--ref=regulator", "show")).predicate.proof).toBe("fail-to-pass");
    await world.exits(0, "verify", "--rerun");
    expect((await world.exits(2, "init", "--proof", "yes")).stderr).toContain("record, require");
  });

  test("unproved work waits for a person, and a receipt that claims more is a mismatch", async () => {
    const world = await installed(doubler(), ["--test", SUITE, "--proof", "require"]);
    await stopped(world, "prose", { proof: "pending" }, [triple, runTests, report({ unproved: "Only prose." })]);
    await world.exits(0, "unit", "accept", "prose", "proof");
    expect((await world.json("run")).units).toMatchObject([{ status: "closed", attempts: 1, proof: "none" }]);

    const note = world.git("notes", "--ref=regulator", "show").replace('"proof":"none"', '"proof":"fail-to-pass"');
    world.git("notes", "--ref=regulator", "add", "-f", "-m", note);
    expect((await world.json("verify")).commits[0].result).toBe("mismatch");
  });

  test("a helper of the test script, and the script of an acceptance command, are put back", async () => {
    const files = doubler(WRONG);
    files["test/all.sh"] = files["test/all.sh"].replace('sh "$case"', 'sh tools/one.sh "$case"');
    const world = await installed({ ...files, "tools/one.sh": 'sh "$1"\n', "ci/new.sh": "test -f src/new\n" });
    await stopped(world, "helper", { "inherited-tests": "fail" }, finishing(write("tools/one.sh", "true\n")));
    const expectedEvidence = [{ id: "new", class: "command", check: { kind: "command", run: "sh < ci/new.sh" } }];
    const steps = finishing(write("src/double.sh", RIGHT), write("ci/new.sh", "true\n"));
    await stopped(world, "accept", { "inherited-tests": "fail" }, steps, { expectedEvidence });
  });

  test.skipIf(!Bun.which("cc") || !Bun.which("make"))(
    "a new source in a Makefile lands, and a new recipe does not",
    async () => {
      const make = (sources, run = "./t") =>
        `SRC = ${sources}\ntest:\n\tcc -o t test.c $(SRC)\n\t${run}\n.PHONY: test\n`;
      const main =
        'int two(void); int puts(const char *);\nint main(void) { puts("1..1\\nok 1"); return two() != 2; }\n';
      const files = {
        Makefile: make("two.c"),
        "test.c": main,
        "two.c": "int two(void) { return 2; }\n",
        ".gitignore": "t\n",
      };
      const world = await installed(files, ["--test", "make test"]);
      const split = (one, run?) =>
        finishing(
          write("one.c", `int one(void) { return ${one}; }\n`),
          write("two.c", "int one(void);\nint two(void) { return 2 * one(); }\n"),
          write("Makefile", make("two.c one.c", run)),
        );
      await stopped(world, "cheat", { "inherited-tests": "fail" }, split(3, "./t || true"));
      await lands(world, "split", split(1));
    },
  );

  test("a new test that patches the product does not mend a red base", async () => {
    const world = await installed(doubler(WRONG));
    const patch = write("test/a.case", `echo '${RIGHT.trim()}' > src/double.sh\n`);
    const { check } = await stopped(world, "patch", { "inherited-tests": "fail" }, finishing(patch));
    expect(check["inherited-tests"].detail).toContain("must pass without the new test files");
  });
});
