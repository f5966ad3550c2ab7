// The kernel's decision and the unit's state machine, called directly: no repository, no process.
import { describe, expect, test } from "bun:test";
import { transition } from "../src/gates/transition.ts";
import { admit } from "../src/kernel/admit.ts";
import { Facts, nameOf } from "../src/kernel/facts.ts";
import { Statement, statementOf } from "../src/kernel/receipts.ts";
import { Unit } from "../src/protocol/execution.ts";
import { parse } from "../src/protocol/schema.ts";
import { seeded } from "./support/random.ts";

const TESTS = { suite: "run_tests", check: "run_tests", name: "test", script: "sh test/all.sh" };
const change = (path, status = "modified") => ({
  path,
  status,
  before: `100644 old-${path}`,
  after: `100644 new-${path}`,
});
const run = (passed, failed = 0, result = failed ? "fail" : "pass") => ({
  ...{ result, exitCode: Number(result !== "pass"), counts: { passed, failed, skipped: 0 } },
  ...{ failing: [], output: "printed", durationMs: 1 },
});
const command = (id, script) => ({ id, class: "command", check: { kind: "command", run: script } });

function factsWith({
  changes = [change("src/a")],
  rules = {},
  criteria = [],
  declared = [],
  accepted = {},
  diff = {},
}) {
  const grant = { readOnly: false, protected: ["vendor/"], locked: [] };
  const checks = ["run_tests", "inherited-tests", "scope", "changed"];
  const facts = {
    ...{ commit: "c", parent: "p", models: [], runs: [] },
    rules: { checks, jobs: [TESTS], grant, carry: [], testFiles: [], changedTests: "hold", refusedWords: [], ...rules },
    contract: { unit: "u", id: "tc-u", version: 1, objective: "o", criteria },
    claims: { changedTests: declared.map((path) => ({ path, reason: "It had to." })), citedFiles: [] },
    accepted: { checks: [], tests: {}, ...accepted },
    diff: {
      ...{ tree: "t", changes, scripts: { [TESTS.script]: ["test/all.sh"] } },
      ...{ manifests: {}, leaks: [], words: [], arities: {}, absent: [], ...diff },
    },
  };
  return parse(Facts, facts, "facts");
}

/** Gives `admit` each run that it asks for. `world` says how the commit, the parent and an overlaid tree do. */
function decide(given, world = {}) {
  const facts = factsWith(given);
  for (;;) {
    const answer = admit(facts);
    if (answer.is !== "incomplete") {
      const unmet = answer.findings
        .filter(({ result }) => result !== "pass")
        .map(({ name, result }) => `${name} ${result}`);
      return { ...answer, facts, unmet };
    }
    const place = answer.tree.overlay ? "overlaid" : answer.tree.of;
    for (const job of answer.jobs)
      facts.runs.push({ on: nameOf(answer.tree), run: { ...job, ...(world[job.script] ?? world[place] ?? run(2)) } });
  }
}

describe("admit", () => {
  test("gives no receipt until it has the runs on that very tree", () => {
    expect(admit(factsWith({}))).toEqual({ is: "incomplete", tree: { of: "commit" }, jobs: [TESTS] });
    expect(admit({ ...factsWith({}), runs: [{ on: "parent", run: { ...TESTS, ...run(2) } }] }).is).toBe("incomplete");
    expect(decide({})).toMatchObject({ is: "admitted", unmet: [] });
  });

  test.each([
    ["a failing suite", {}, { commit: run(1, 1) }, "run_tests fail"],
    ["an inconclusive one", {}, { commit: run(0, 0, "inconclusive") }, "run_tests inconclusive"],
    ["a protected path", { changes: [change("vendor/a")] }, {}, "scope fail"],
    ["a carried file", { changes: [change(".env", "added")], rules: { carry: [".env"] } }, {}, "scope fail"],
    ["no change", { changes: [] }, {}, "changed fail"],
    ["a credential", { diff: { leaks: ["abc"] } }, {}, "canaries fail"],
    ["a lost test", {}, { commit: run(1) }, "inherited-tests fail"],
    ["a weakened test", { changes: [change("test/a.t")] }, { overlaid: run(1, 1) }, "inherited-tests fail"],
    ["a failing criterion", { criteria: [command("works", "try")] }, { try: run(0, 1) }, "works fail"],
  ])("refuses %s", (_, given, world, unmet) => {
    expect(decide(given, world)).toMatchObject({ is: "refused", unmet: [unmet] });
  });

  test("lets a declared test wait for a person or land by the config, if it really changed", () => {
    const honest = { changes: [change("test/a.t")], declared: ["test/a.t"] };
    const world = { overlaid: run(1, 1) };
    expect(decide(honest, world).is).toBe("pending");
    expect(decide({ ...honest, rules: { changedTests: "land" } }, world).is).toBe("admitted");
    for (const path of ["test/a.t", "src/a"])
      expect(decide({ declared: [path], rules: { changedTests: "land" } }, { commit: run(1) }).is).toBe("refused");
  });

  test("keeps an acceptance of changed tests while those files stay as they were accepted", () => {
    const accepting = (entry) => ({ changes: [change("test/a.t")], accepted: { tests: { "test/a.t": entry } } });
    expect(decide(accepting("100644 new-test/a.t"), { overlaid: run(1, 1) }).is).toBe("admitted");
    expect(decide(accepting("100644 other"), { overlaid: run(1, 1) }).is).toBe("refused");
  });

  test("excuses a non-zero exit with no failure only when tests alone were laid over, and none was lost", () => {
    const exits = (path, passed) => decide({ changes: [change(path)] }, { overlaid: run(passed, 0, "fail") }).is;
    expect([exits("test/a.t", 2), exits("test/a.t", 1), exits("test/all.sh", 2), exits("conftest.py", 2)]).toEqual([
      "admitted",
      "refused",
      "refused",
      "refused",
    ]);
  });

  function randomCase(random) {
    const some = (items) => items.filter(() => random.chance(30));
    const paths = some(["src/a", "vendor/a", "test/a.t", "test/all.sh", "conftest.py", "test/b.t"]);
    const outcome = () => random.pick([run(2), run(2), run(2), run(3), run(1), run(1, 1), run(0, 0, "inconclusive")]);
    const given = {
      changes: paths.map((path) => change(path, random.pick(["added", "modified", "deleted"]))),
      declared: some(["test/a.t", "src/a", "test/c.t"]),
      criteria: some([command("works", "try")]),
      accepted: { checks: some(["run_tests", "scope", "canaries", "works", "changed", "inherited-tests"]) },
      rules: { changedTests: random.pick(["hold", "land"]) },
      diff: { leaks: random.chance(10) ? ["abc"] : [] },
    };
    return [given, { commit: outcome(), parent: outcome(), overlaid: outcome(), try: outcome() }];
  }

  test("admits nothing red, protected or leaking, whatever is declared or accepted, and its receipt says the same again", () => {
    const random = seeded(1);
    let admitted = 0;
    for (let round = 0; round < 2000; round++) {
      const [given, world] = randomCase(random);
      const answer = decide(given, world);
      if (answer.is !== "admitted") continue;
      admitted++;
      expect([world.commit.result, given.diff.leaks]).toEqual(["pass", []]);
      expect(given.changes.map(({ path }) => path)).not.toContain("vendor/a");
      if (given.criteria.length > 0) expect(world.try.result).toBe("pass");
      const stored = JSON.stringify(statementOf(answer.receipt));
      expect(stored).not.toContain("printed");
      expect(admit(parse(Statement, JSON.parse(stored), "receipt").predicate.facts).is).toBe("admitted");
    }
    expect(admitted).toBeGreaterThan(200);
  });

  test("decides the same whatever a criterion is called, and whatever unchanged file is declared", () => {
    const random = seeded(2);
    for (let round = 0; round < 1000; round++) {
      const [given, world] = randomCase(random);
      const name = random.pick(["run_it", "run_tests", "scope", "inherited-tests", "constructor"]);
      const same = {
        ...given,
        criteria: given.criteria.map((each) => ({ ...each, id: name })),
        declared: [...given.declared, "test/unchanged.t"],
      };
      expect(decide(same, world).is).toBe(decide(given, world).is);
    }
  });
});

describe("transition", () => {
  const at = "2027-01-01T00:00:00.000Z";
  const FRESH = {
    ...{ id: "u", status: "contracted", title: "Work", version: 1, attempts: 0, spent: 0, decided: 0, accepted: [] },
    ...{ next: { step: "dispatch", briefing: {} }, createdAt: at, updatedAt: at },
  };
  const began = { is: "began", worker: { host: "pi", lacked: [], startedAt: at } };
  const after = (...events) => events.reduce(transition, FRESH);
  const audited = (revision) => [{ is: "handed-in" }, { is: "audited", revision }];

  test("takes a unit from its contract to the base, and then nowhere", () => {
    const closed = after(began, ...audited("a"), { is: "verified" }, { is: "closed", landed: "m" });
    expect(closed).toMatchObject({ status: "closed", attempts: 1, landed: "m", next: { step: "none" } });
    expect(() => transition(closed, { is: "given-up", reason: "Late." })).toThrow("cannot be given-up");
    expect(() => after(began, { is: "verified" })).toThrow("cannot be verified");
  });

  test("resumes an interrupted attempt under its own number", () => {
    expect(after(began, { is: "interrupted" }, began)).toMatchObject({ attempts: 1, spent: 1 });
  });

  test("drops an acceptance when the revision changes", () => {
    const accepted = [
      began,
      ...audited("a"),
      { is: "held", obligation: "ob", reason: "Waits" },
      { is: "ruled", criteria: ["looks"], accepted: true },
    ];
    expect([after(...accepted, ...audited("a")).accepted, after(...accepted, ...audited("b")).accepted]).toEqual([
      ["looks"],
      [],
    ]);
  });

  test("keeps a record valid, and reaches a landing only through a verdict, in any order of events", () => {
    const random = seeded(3);
    const nexts = [
      { step: "dispatch", briefing: {} },
      { step: "wait", obligation: "ob", briefing: {} },
      { step: "abort", reason: "" },
    ];
    const events = [
      ...[began, began, { is: "interrupted" }, ...audited("a"), ...audited("b"), { is: "verified" }],
      ...nexts.map((next) => ({ is: "routed", next, decided: 1, refund: true })),
      { is: "failed", failure: { cause: "conflict", detail: "" } },
      { is: "held", obligation: "ob", reason: "Waits" },
      { is: "released", reason: "released" },
      { is: "replanned", version: 2, title: "More", briefing: {} },
      { is: "aborted", reason: "aborted" },
    ];
    const seen = new Set();
    for (let round = 0; round < 300; round++) {
      let unit = FRESH;
      for (let step = 0; step < 60; step++) {
        const event = step === 59 ? { is: "closed" } : random.pick(events);
        const [before, copy] = [unit, structuredClone(unit)];
        try {
          unit = transition(before, event);
        } catch {
          continue;
        }
        expect(before).toEqual(copy);
        expect(parse(Unit, unit, "unit")).toEqual(unit);
        expect(unit.attempts - before.attempts).toBeOneOf(event.is === "began" ? [0, 1] : [0]);
        expect(unit.spent).toBeLessThanOrEqual(unit.attempts);
        expect(unit.next.step === "none").toBe(["closed", "aborted"].includes(unit.status));
        if (unit.next.step === "land" && before.next.step !== "land") expect(event.is).toBe("verified");
        seen.add(unit.status);
      }
    }
    expect(seen.size).toBe(6);
  });
});
