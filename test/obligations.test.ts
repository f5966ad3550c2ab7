import { describe, expect, test } from "bun:test";
import { call, installed, ownFile, report, runTests, write } from "./support/world.ts";

const signal = (world, kind, severity, subject = "Look at this", ...flags) =>
  world.json("signal", kind, "--severity", severity, "--subject", subject, ...flags);
const resolve = (world, id, disposition, ...flags) =>
  world.exits(0, "obligation", "resolve", id, "--disposition", disposition, ...flags);
const claiming =
  (claims) =>
  ({ unit }) => [write(`src/${unit}.txt`, unit), runTests, report(claims)];

describe("the router", () => {
  test("gives each kind its consumer, and delivers whatever opens, whoever is owed it", async () => {
    const world = await installed();
    const consumers = {
      ...{ "operational-signal": "S3", "uncertainty-signal": "S3", "coordination-signal": "S3", "audit-finding": "S3" },
      ...{ "intelligence-signal": "S3", "policy-proposal": "S5", "algedonic-signal": "human", constraint: "S3" },
    };
    for (const kind of Object.keys(consumers)) await signal(world, kind, "blocking");
    const open = await world.open();
    expect(Object.fromEntries(open.map(({ concern, consumer }) => [concern, consumer]))).toEqual(consumers);
    expect(world.lines("outbox").map(({ obligation }) => obligation)).toEqual(open.map(({ id }) => id));
  });

  test("only notes an advisory, unless it names an invariant or the policy says otherwise", async () => {
    const world = await installed();
    expect((await signal(world, "audit-finding", "advisory")).obligation).toBeUndefined();
    const floored = await signal(world, "audit-finding", "info", "This breaks INV-003");
    expect(floored.obligation).toMatchObject({ severity: "blocking", blocks: true });
    world.policy("routing", { routes: { "audit-finding": { consumer: "human", opensAt: "advisory" } } });
    const opened = await signal(world, "audit-finding", "advisory");
    expect(opened.obligation).toMatchObject({ consumer: "human", blocks: false });
  });

  test("refuses a kind or a severity that does not exist, and records nothing", async () => {
    const world = await installed();
    expect((await world.exits(2, "signal", "rumour", "--severity", "info", "--subject", "x")).stderr).toContain(
      "audit-finding",
    );
    await world.exits(2, "signal", "constraint", "--severity", "dire", "--subject", "x");
    expect(world.lines("signals.ndjson")).toEqual([]);
  });
});

describe("the veto", () => {
  test("of a message with no unit holds every dispatch, through an acknowledgement and an escalation", async () => {
    const world = await installed();
    world.scripts["*"] = ownFile;
    const { id } = (await signal(world, "audit-finding", "blocking")).obligation;
    await world.exits(0, "obligation", "ack", id);
    await world.exits(0, "obligation", "escalate", id, "--to", "S5");
    await world.exits(3, "run", world.contract("a"), world.contract("b"));
    expect(world.requests).toEqual([]);

    const [successor] = await world.open();
    expect(successor).toMatchObject({ consumer: "S5", blocks: true, status: "open" });
    const late = await world.exits(1, "obligation", "resolve", id, "--disposition", "fixed");
    expect(late.stderr).toContain(successor.id);
    await resolve(world, successor.id, "fixed");
    await world.exits(1, "obligation", "ack", successor.id);
    await world.exits(0, "run");
  });

  test("of a message about one unit holds only that unit, which then hears what was decided", async () => {
    const world = await installed();
    world.scripts["*"] = ownFile;
    const { id } = (await signal(world, "constraint", "blocking", "The API is frozen", "--unit", "a")).obligation;
    await world.exits(3, "run", world.contract("a"), world.contract("b"));
    expect([world.landed(), world.asked("a")]).toEqual([["b"], []]);
    await resolve(world, id, "rework", "--rationale", "Use version 2.");
    await world.exits(0, "run");
    expect(world.asked("a")[0].opening).toMatch(/The API is frozen.*Use version 2\./);
  });

  test("that arrives during an attempt holds the landing, which then needs no new attempt", async () => {
    const world = await installed();
    world.scripts.u = ownFile;
    world.intercept = ({ turn }) =>
      turn === 0 && signal(world, "audit-finding", "critical", "A scanner objects", "--unit", "u");
    await world.exits(3, "run", world.contract("u"));
    await world.exits(3, "unit", "close", "u");
    expect(world.landed()).toEqual([]);
    await resolve(world, (await world.open())[0].id, "accepted-risk");
    await world.exits(0, "run");
    expect([world.landed(), world.asked("u", 2)]).toEqual([["u"], []]);
  });
});

describe("a report's signals", () => {
  test("take their severity from the impact table, and hold its dependents but not its own landing", async () => {
    const world = await installed();
    const doubts = ["low", "medium", "high"].map((impact) => ({
      subject: `A ${impact} doubt`,
      reason: "Untested",
      impact,
    }));
    world.scripts["*"] = ownFile;
    world.scripts.a = claiming({
      residualUncertainty: doubts,
      deviations: [{ description: "Added a parameter." }],
      emergentDecisions: [{ subject: "Rounding", choiceOrQuestion: "Down", consequenceIfWrong: "medium" }],
    });
    await world.exits(3, "run", world.contract("a"), world.contract("b", { dependsOn: ["a"] }), world.contract("c"));
    expect(world.landed().toSorted()).toEqual(["a", "c"]);
    const severities = world.lines("signals.ndjson").map(({ message }) => `${message.kind} ${message.severity}`);
    expect(severities).toEqual([
      ...["operational-signal blocking", "operational-signal advisory"],
      ...["uncertainty-signal info", "uncertainty-signal advisory", "uncertainty-signal blocking"],
    ]);
    await world.exits(0, "run", world.contract("a"));
    for (const { id } of await world.open()) await resolve(world, id, "no-action");
    await world.exits(0, "run");
  });

  test("cannot stop the run with a subject that has nothing printable in it", async () => {
    const world = await installed();
    const subject = "\u001b[0m\u0007";
    const doubting = claiming({ residualUncertainty: [{ subject, reason: "Untested", impact: "high" }] });
    const asides = [
      call("remember", { subject, note: "A note." }),
      call("ask_human", { kind: "recap", subject, question: "So far." }),
    ];
    world.scripts.u = (asked) => [asides, ...doubting(asked)];
    await world.exits(0, "run", world.contract("u"));
    expect(await world.open()).toMatchObject([{ concern: "interaction" }, { detail: "Untested" }]);
  });
});

test("notify_owner writes one outbox line however often it is said, and the journal shows it", async () => {
  const world = await installed();
  const notify = call("notify_owner", { message: "The key expires soon." });
  world.scripts.u = (asked) => (asked.attempt === 1 ? [notify, notify] : [notify, ...ownFile(asked)]);
  await world.exits(0, "run", world.contract("u"));
  expect(world.lines("outbox")).toMatchObject([{ unit: "u", text: "The key expires soon." }]);
  expect(await world.json("effects")).toMatchObject([{ state: "committed" }]);
});

test("the routing policy's floors, veto line and consumers are the project's to set, and an ack keeps its reason", async () => {
  const world = await installed();
  const floors = [{ matches: "billing", severity: "critical" }];
  world.policy("routing", { floors, vetoAt: "critical", waitsOn: { pause: "S5" } });
  world.policy("recovery", { rules: [] });
  await world.exits(0, "signal", "audit-finding", "--subject", "The logo", "--severity", "blocking");
  await world.exits(3, "run", world.contract("silent"));
  await world.exits(0, "signal", "audit-finding", "--subject", "In billing", "--severity", "info");
  const open = await world.open();
  expect(open).toMatchObject([{ blocks: false }, { consumer: "S5" }, { severity: "critical", blocks: true }]);
  await world.exits(0, "obligation", "ack", open[0].id, "--rationale", "After the release.");
  expect(world.lines("signals.ndjson").at(-1)).toMatchObject({ type: "acknowledged", rationale: "After the release." });
});

test.each([
  ["rework", 0, ["u"]],
  ["replan", 3, []],
])("verified work that a finding holds does not land as it is after %s", async (disposition, code, landed) => {
  const world = await installed();
  world.scripts.u = ownFile;
  world.intercept = ({ attempt, turn }) =>
    attempt === 1 && turn === 1 && signal(world, "audit-finding", "blocking", "SQL injection", "--unit", "u");
  await world.exits(3, "run", world.contract("u"));
  await resolve(world, (await world.open())[0].id, disposition, "--rationale", "Bind the parameters.");
  await world.exits(code, "run");
  const told = world.asked("u", 2)[0]?.opening.match(/Bind the parameters/g) ?? [];
  expect([world.landed(), told.length]).toEqual([landed, landed.length]);
});
