import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { call, emptyWorld, installed, ownFile, report, runTests, write } from "./support/world.ts";

const INVARIANTS = "regulator/identity/INVARIANTS.md";
const promptOf = (world, unit) => JSON.parse(world.asked(unit)[0].body).messages[0].content;
const doing =
  (...steps) =>
  (asked) => [...steps, ...ownFile(asked)];

describe("a proposal", () => {
  async function proposed() {
    const world = await installed();
    const proposal = { subject: "Reword INV-003", rationale: "It is vague.", requestedChange: "Name the tests." };
    world.scripts = { u: doing(call("propose_policy_change", proposal)), "*": ownFile };
    await world.exits(0, "run", world.contract("u"));
    const [{ id }] = await world.open();
    const accept = (code, content, ...flags) => {
      world.put({ "draft.md": content }, world.root);
      const change = ["--file", "INVARIANTS.md", "--from", join(world.root, "draft.md"), "--rationale", "Clearer."];
      return world.exits(code, "identity", "accept", id, ...change, ...flags);
    };
    return { world, id, accept, original: world.read(INVARIANTS) };
  }

  test("changes nothing and holds only dependents, until S5 accepts it in a commit of that file alone", async () => {
    const { world, id, accept, original } = await proposed();
    expect(await world.open()).toMatchObject([{ concern: "policy-proposal", consumer: "S5", blocks: true }]);
    await world.exits(3, "run", world.contract("next", { dependsOn: ["u"] }));
    world.put({ "staged.txt": "Mine.\n" });
    world.git("add", "staged.txt");
    await accept(0, `${original}\n## INV-006 Numbers are whole\n`);
    expect(world.git("show", "--name-only", "--format=%B")).toMatch(
      new RegExp(`Clearer[^]*${id}[^]*\n\n${INVARIANTS}$`),
    );
    world.git("commit", "--quiet", "--message=Mine");
    await accept(1, original);
    await world.exits(0, "run");
    expect(promptOf(world, "next")).toContain("Numbers are whole");
  });

  test("is not accepted without S5, with a change that breaks the definition, or over an unsaved edit", async () => {
    const { world, id, accept, original } = await proposed();
    const people = [
      { name: "operator", resolveUpTo: "critical", actAsS5: true },
      { name: "senior", resolveUpTo: "critical" },
    ];
    world.policy("interaction", { people });
    const head = world.head();
    expect((await accept(1, "# Mine\n", "--by", "senior")).stderr).toContain("actAsS5");
    expect((await accept(2, original + original)).stderr).toContain("INV-001");
    world.put({ [INVARIANTS]: "Half written.\n" });
    await accept(2, "# Mine\n");
    await world.exits(0, "identity", "reject", id);
    expect([world.head(), world.read(INVARIANTS), await world.open()]).toEqual([head, "Half written.\n", []]);
  });
});

test("an identity file is promoted to an exported definition, by S5 only, and new projects start from it", async () => {
  const [world, other] = [await installed(), emptyWorld()];
  const dir = join(world.root, "definition");
  world.commit({ "regulator/identity/BOUNDARIES.md": "Never pay anyone.\n" });
  await world.exits(2, "identity", "promote", "BOUNDARIES.md");
  await world.exits(0, "definition", "export", dir);
  await world.exits(1, "identity", "promote", "BOUNDARIES.md", "--definition", dir, "--by", "stranger");
  await world.exits(0, "identity", "promote", "BOUNDARIES.md", "--definition", dir);
  expect((await world.run("definition", "export", dir)).code).not.toBe(0);
  other.commit({ "README.md": "Another project.\n" });
  await other.init("--test", "true", "--definition", dir);
  expect(other.read("regulator/identity/BOUNDARIES.md")).toBe("Never pay anyone.\n");
});

describe("intelligence", () => {
  const finding = (more) =>
    call("report_intelligence", {
      subject: "A library is retired",
      claim: "It ends.",
      observation: "Its notes say so.",
      severity: "blocking",
      evidence: [],
      ...more,
    });

  test("holds the units that it names, even before they are contracted, unless it has expired", async () => {
    const world = await installed();
    world.policy("interaction", { reminderAfterMs: 1 });
    const findings = [
      finding({ affectedUnits: ["held"] }),
      finding({ affectedUnits: ["free"], expiresAt: "2020-01-01" }),
    ];
    world.scripts = { survey: () => [findings, report({ evidence: [] })], "*": ownFile };
    await world.exits(0, "run", world.contract("survey", { unitType: "research" }));
    await world.exits(3, "run", world.contract("held"), world.contract("free"));
    expect([world.landed(), world.asked("held")]).toEqual([["free"], []]);
    expect((await world.exits(0, "watch", "--once")).stdout.match(/Reminder/g)).toHaveLength(1);
    await world.exits(0, "answer", (await world.open())[0].id, "Use its successor.");
    await world.exits(0, "run");
    expect(world.asked("held")[0].opening).toContain("Use its successor.");
  });

  test("is raised, as advice, when a third unit is unsure of the same thing", async () => {
    const world = await installed();
    const subjects = { a: "Time zones", b: "time  zones?", c: "Time zones." };
    world.scripts["*"] = ({ unit }) => {
      const doubts = ["One", "Two"].map((reason) => ({ subject: subjects[unit], reason, impact: "low" }));
      return [write(`src/${unit}.txt`, unit), runTests, report({ residualUncertainty: doubts })];
    };
    await world.exits(0, "run", world.contract("a"), world.contract("b"));
    expect(await world.open()).toEqual([]);
    await world.exits(0, "run", world.contract("c"));
    expect(await world.open()).toMatchObject([{ concern: "intelligence-signal", severity: "advisory", blocks: false }]);
  });
});

test("a note reaches later units until it expires or is retracted, and lasts 90 days at most", async () => {
  const world = await installed();
  const remember = (note, more = {}) => call("remember", { subject: "Tests", note, ...more });
  const inDays = (days) => new Date(Date.now() + days * 86_400_000).toISOString();
  const notes = [
    remember("FOREVER", { reviewBy: inDays(91) }),
    remember("KEPT"),
    remember("WRONG"),
    remember("STALE"),
    remember("ELSEWHERE", { scope: "research" }),
  ];
  world.scripts = { first: doing(notes), later: doing(remember("WRONG")) };
  await world.exits(0, "run", world.contract("first"));
  const [kept, wrong, stale] = world.lines("memory.ndjson");
  expect([kept.note, Math.round((Date.parse(kept.reviewBy) - Date.parse(kept.at)) / 86_400_000)]).toEqual(["KEPT", 30]);

  world.put({
    ".regulator/memory.ndjson": world
      .read(".regulator/memory.ndjson")
      .replace(JSON.stringify(stale), JSON.stringify({ ...stale, reviewBy: inDays(-1) })),
  });
  await world.exits(1, "memory", "retract", wrong.id, "--by", "stranger");
  await world.exits(0, "memory", "retract", wrong.id);
  await world.exits(0, "run", world.contract("later"));
  expect(promptOf(world, "later").match(/FOREVER|KEPT|WRONG|STALE|ELSEWHERE/g)).toEqual(["KEPT"]);
  expect(world.results("later")[0]).toContain("retracted");
  expect((await world.json("memory")).map(({ note }) => note)).toEqual(["KEPT", "ELSEWHERE"]);
});

describe("check", () => {
  const EARLY = ["--today", "2020-01-01"];

  test("names each fault of the project's overrides, and such a definition runs nothing", async () => {
    const world = await installed();
    await world.exits(0, "check", ...EARLY);
    world.commit({
      "regulator/profiles/auditor.json": { tools: ["read", "run_tests", "teleport"], consent: ["pay/"] },
      "regulator/workloads/software-development.json": {
        unitTypes: { close: { tools: ["bash"] }, lost: { profile: "absent" } },
      },
      "regulator/policies/budget.json": { budgets: { byUnitType: { implment: { cost: 1 } } } },
    });
    const { stdout } = await world.exits(1, "check", ...EARLY);
    for (const name of ["run_tests", "teleport", "ask_human", "bash", "absent", "implment"])
      expect(stdout).toContain(name);
    await world.exits(2, "run", world.contract("u"));
    expect(world.requests).toEqual([]);
  });

  test("fails on a passed review date, which review lists first and a run ignores", async () => {
    const world = await installed();
    const dir = join(world.root, "definition");
    await world.exits(0, "definition", "export", dir);
    const file = "registry/authority.vendor-write-gate.json";
    const record = { ...JSON.parse(readFileSync(join(dir, file), "utf8")), reviewBy: "2019-12-31" };
    world.put({ [file]: record }, dir);
    await world.exits(0, "check", "--today", "2019-12-31", "--definition", dir);
    expect((await world.exits(1, "check", ...EARLY, "--definition", dir)).stdout).toContain(record.id);
    const [first, second] = await world.json("review", ...EARLY, "--definition", dir);
    expect([first, second]).toMatchObject([{ id: record.id, overdue: true }, { overdue: false }]);
    world.scripts.u = ownFile;
    await world.exits(0, "run", world.contract("u"), "--definition", dir);
  });
});
