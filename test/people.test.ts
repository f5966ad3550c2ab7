import { describe, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { decisionText } from "../src/gates/told.ts";
import { call, finishing, installed, ownFile, report, waitFor, write } from "./support/world.ts";

const ask = (kind, more = {}) => call("ask_human", { kind, subject: "Rounding", question: "Up or down?", ...more });
const firstOpen = async (world) => (await world.open())[0].id;
const alarm = async (world, severity = "blocking", kind = "algedonic-signal", subject = "Alarm") =>
  (await world.json("signal", kind, "--severity", severity, "--subject", subject)).obligation.id;

describe("a question", () => {
  test("hands over each page that was read, and no text of a file that has changed since", async () => {
    const world = await installed();
    world.commit({ "src/base": "BASE-OLD\n", "src/own": "OWN-OLD\n", "src/long": "PAGE-1\nPAGE-2\n" });
    const read = (path, more = {}) => call("read", { path, ...more });
    const pages = [1, 2].map((offset) => read("src/long", { offset, limit: 1 }));
    const looks = [read("src/base"), call("bash", { command: "cat src/base" }), call("grep", { pattern: "BASE-O" })];
    const first = [...pages, ...looks, read("src/own"), write("src/own", "new\n"), ask("clarification")];
    world.scripts.u = ({ attempt }) => [attempt === 1 ? first : ask("clarification")];
    await world.exits(3, "run", world.contract("u"));
    world.commit({ "src/base": "new\n" });
    await world.exits(0, "answer", await firstOpen(world), "Down.");
    await world.exits(3, "run");
    expect(world.asked("u", 2)[0].opening).toMatch(/need not again.*PAGE-1.*PAGE-2/s);
    expect(world.asked("u", 2)[0].opening).not.toContain("-OLD");

    world.put({ ".regulator/units/u/reading.a2.txt": "## read src/base\nPLAIN-TEXT" });
    await world.exits(0, "answer", await firstOpen(world), "Down.");
    await world.exits(3, "run");
    expect(world.asked("u", 3)[0].opening).toMatch(/may be out of date.*PLAIN-TEXT/s);
  });

  test("for consent is retold with its action", () => {
    const interaction = { kind: "consent", options: [], action: "delete legacy/", version: 1 };
    const closing = { status: "resolved", by: "ann", answer: "yes" };
    const told = decisionText({ concern: "interaction", question: "May I?", interaction, closing }, 1);
    expect(told).toBe("You asked: May I?\nAction: delete legacy/\nann answered: yes\nThat is consent.");
  });

  test("pauses the unit at once, even in mid-batch, and the answer is the next attempt's hint", async () => {
    const world = await installed();
    const batch = [
      ask("choice", { options: ["up", "down"] }),
      write("src/late.txt", "late"),
      ask("clarification", { question: "Signed?" }),
    ];
    world.scripts.u = (asked) => (asked.attempt === 1 ? [batch] : ownFile(asked));
    await world.exits(3, "run", world.contract("u"));
    await world.exits(3, "run");
    expect(world.requests).toHaveLength(1);
    expect(await world.show("u")).toMatchObject({ attempts: [{ outcome: "paused" }], decisions: [] });
    const id = await firstOpen(world);
    expect(world.lines("outbox")[0].text).toMatch(new RegExp(`Up or down\\?\n.*up \\| down\n.*regulator answer ${id}`));

    await world.exits(2, "answer", id, " ");
    await world.exits(0, "answer", id.slice(0, 7), "Down,", "always.");
    await world.exits(1, "answer", id, "Up.");
    await world.exits(0, "run");
    expect(world.asked("u", 2)[0].opening).toMatch(/Up or down\?\nOptions: up \| down\n.*Down, always\./);
    expect(world.asked("u", 2)[0].opening).toMatch(/did not run.*late\.txt.*Signed\?/);
    expect(world.has("src/late.txt")).toBe(false);
  });

  test("that is answered while the run goes on is picked up by that run", async () => {
    const world = await installed();
    world.scripts = { u: (asked) => (asked.attempt === 1 ? [ask("uat")] : ownFile(asked)), slow: ownFile };
    world.intercept = ({ unit }) => unit === "slow" && waitFor("the second attempt", () => world.asked("u", 2).length);
    const running = world.exits(0, "run", world.contract("u"), world.contract("slow"));
    await waitFor("the question", () => world.lines("outbox").length);
    await world.exits(0, "answer", await firstOpen(world), "It works.");
    await running;
  });

  test("past the attention budget is refused, while a recap is delivered and pauses nothing", async () => {
    const world = await installed();
    world.policy("interaction", { attention: { blockingPerAttempt: 0 } });
    world.scripts.u = (asked) => [ask("clarification"), ask("recap"), ...ownFile(asked)];
    await world.exits(0, "run", world.contract("u"));
    expect(world.results("u")[0]).toContain("no more questions");
    expect(await world.open()).toMatchObject([{ interaction: { kind: "recap" }, blocks: false }]);
  });
});

test("a consent prefix opens after a plain yes, and after nothing else", async () => {
  const world = await installed(undefined, ["--test", "true", "--writable", "src/"]);
  world.commit({ "regulator/profiles/implement.json": { consent: ["pay/"] } });
  const pay = write("pay/order.txt", "100\n");
  world.scripts.u = ({ attempt }) => (attempt < 4 ? [pay, ask("consent", { action: "Pay 100" })] : finishing(pay));
  await world.exits(3, "run", world.contract("u"));
  expect(world.lines("outbox")[0].text).toMatch(/Pay 100\n.*pay\//);

  for (const [attempt, command, ...words] of [
    [2, ["answer"], "yes, if it is under 50"],
    [3, ["obligation", "resolve"], "--disposition", "accepted"],
  ]) {
    expect((await world.exits(0, ...command, await firstOpen(world), ...words)).all).toContain("That is a no");
    await world.exits(3, "run");
    expect(world.asked("u", attempt)[0].opening).toContain("not consent");
    expect(world.results("u", attempt)[0]).toContain("needs a person's consent");
  }
  await world.exits(0, "answer", await firstOpen(world), "Yes");
  await world.exits(0, "run");
  expect(world.read("pay/order.txt")).toBe("100\n");
});

test("each decision needs its grant, and someone who is not listed decides nothing", async () => {
  const world = await installed();
  const people = [
    { name: "junior", resolveUpTo: "advisory" },
    { name: "senior", resolveUpTo: "blocking" },
  ];
  world.policy("interaction", { people });
  const [blocking, proposal] = [await alarm(world), await alarm(world, "info", "policy-proposal")];
  await world.exits(3, "run", world.contract("u"));
  const before = world.read(".regulator/signals.ndjson");
  for (const [by, why, ...command] of [
    ["operator", "not among the people", "answer", blocking, "yes"],
    ["operator", "not among the people", "obligation", "ack", blocking],
    ["operator", "not among the people", "obligation", "escalate", blocking],
    ["junior", "up to advisory", "answer", blocking, "yes"],
    ["junior", "up to advisory", "unit", "abort", "u"],
    ["junior", "up to advisory", "unit", "accept", "u", "changed"],
    ["senior", "acceptRisk", "obligation", "resolve", blocking, "--disposition", "accepted-risk"],
    ["senior", "actAsS5", "answer", proposal, "yes"],
    ["senior", "actAsS5", "obligation", "escalate", proposal, "--to", "human"],
  ]) {
    expect((await world.exits(1, ...command, "--by", by)).stderr).toContain(why);
  }
  expect(world.read(".regulator/signals.ndjson")).toBe(before);
  await world.exits(0, "obligation", "resolve", blocking, "--disposition", "fixed", "--by", "senior");
});

describe("a criterion that only a person can judge", () => {
  async function waiting() {
    const world = await installed();
    world.policy("budget", { budgets: { default: { attempts: 1 } } });
    const evidence = [{ class: "semantic", ref: "It reads well." }];
    world.scripts.u = ({ attempt }) => [write("src/u.txt", `draft ${attempt}`), report({ evidence })];
    await world.exits(3, "run", world.contract("u", { expectedEvidence: [{ id: "reads", class: "semantic" }] }));
    return world;
  }

  test("when rejected is worked on again, even at the ceiling, and when accepted lands with no new attempt", async () => {
    const world = await waiting();
    await world.exits(1, "unit", "accept", "u", "run_tests");
    await world.exits(0, "unit", "accept", "u", "reads", "--reject", "--rationale", "Too terse.");
    await world.exits(3, "run");
    expect(world.asked("u", 2)[0].opening).toContain("Too terse.");
    await world.exits(0, "unit", "accept", "u", "reads");
    await world.exits(0, "run");
    expect(world.read("src/u.txt")).toBe("draft 2");
  });

  test("is asked about again after an acceptance is taken back", async () => {
    const world = await waiting();
    await world.exits(0, "answer", await firstOpen(world), "yes");
    await world.exits(0, "unit", "accept", "u", "reads", "--reject");
    await world.exits(3, "unit", "close", "u");
    expect(world.landed()).toEqual([]);
    expect((await world.json("unit", "evidence", "u")).acceptances).toMatchObject([
      { accepted: true },
      { accepted: false },
    ]);
  });
});

describe("watch", () => {
  test("pipes each line once, as text, and sends again a line that the command did not take", async () => {
    const world = await installed();
    const sink = join(world.root, "sink");
    const pipe = (code, script = `cat >> ${sink}`) => world.exits(code, "watch", "--once", "--exec", script);
    await alarm(world, "blocking", "constraint", "$(touch planted) `touch planted`");
    await pipe(1, "exit 7");
    await pipe(0);
    await pipe(0);
    const first = world.lines("outbox");
    world.put({ ".regulator/outbox": "" });
    await alarm(world);
    await pipe(0);
    expect(Bun.JSONL.parse(readFileSync(sink, "utf8"))).toEqual([...first, ...world.lines("outbox")]);
    expect(world.has("planted")).toBe(false);
  });

  test("keeps going, and reminds only of what blocks and is not acknowledged", async () => {
    const world = await installed();
    world.policy("interaction", { reminderAfterMs: 1 });
    const [acknowledged] = [await alarm(world), await alarm(world, "advisory")];
    await world.exits(0, "obligation", "ack", acknowledged);
    const { output } = world.start("watch");
    await waitFor("the first lines", () => output.stdout.includes(acknowledged));
    const ignored = await alarm(world);
    await waitFor("a reminder", () => output.stdout.includes("Reminder"));
    const reminders = world.lines("outbox").filter(({ text }) => text.startsWith("Reminder"));
    expect([...new Set(reminders.map(({ obligation }) => obligation))]).toEqual([ignored]);
  });
});
