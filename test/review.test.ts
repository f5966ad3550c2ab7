import { expect, test } from "bun:test";
import { decide, factsOf } from "./support/facts.ts";
import { bash, call, finishing, installed, ownFile, report, runTests, write } from "./support/world.ts";

const MODELS = { models: ["local/reviewer"] };
const said = (verdict) => ({
  revision: "c",
  models: MODELS.models,
  verdict,
  findings: [{ path: "a", line: 3, problem: "No." }],
});
const verdict = (verdict, ...problems) =>
  call("report_review", { verdict, findings: problems.map((problem) => ({ problem })) });

async function reviewed(review = MODELS) {
  const world = await installed();
  world.configure({ review });
  world.scripts.note = ownFile;
  return world;
}

test.each([
  [MODELS, undefined, [], "pass", "refused"],
  [MODELS, "refuse", [], "pass", "refused"],
  [MODELS, "approve", [], "pass", "admitted"],
  [MODELS, "refuse", ["review"], "pass", "admitted"],
  [MODELS, "approve", ["review"], "fail", "refused"],
  [{ ...MODELS, person: true }, "approve", [], "pass", "pending"],
  [{ person: true }, undefined, ["review"], "pass", "admitted"],
])(
  "under %j, with the verdict %p, %j accepted and tests that %s, a unit is %s",
  async (review, given, accepted, result, is) => {
    const rules = { review: { when: "always", models: [], ...review } };
    const facts = factsOf(
      { "src/a": "added" },
      { rules, review: given && said(given), accepted: { checks: accepted } },
    );
    expect((await decide(facts, { own: result === "pass" ? "+a +b" : "+a -b" })).is).toBe(is);
  },
);

test("a reviewer reads the work and not the author's talk, changes nothing, and its findings are the hint", async () => {
  const world = await reviewed();
  world.scripts.note = ({ attempt }) => [
    ...[bash("echo AUTHOR-TALK"), write("src/note", `draft-${attempt}\n`), runTests],
    report({ summary: "AUTHOR-TALK" }),
  ];
  world.scripts["review:note"] = ({ attempt }) =>
    attempt === 1
      ? [
          write("src/other", "x"),
          call("read", { path: "src/note" }),
          verdict("refuse"),
          verdict("refuse", "Too short."),
        ]
      : [verdict("approve")];
  const { usage, units } = await world.json("run", world.contract("note"));

  const [{ body, model, tools, opening }] = world.asked("review:note");
  expect([model, tools.toSorted()]).toEqual(["reviewer", ["find", "grep", "ls", "read", "report_review"]]);
  for (const part of ["Work on note.", "INV-001", "run_tests: pass", "+draft-1"]) expect(opening).toContain(part);
  expect(body).not.toContain("AUTHOR-TALK");
  expect(world.results("review:note").slice(1)).toEqual([
    expect.stringContaining("draft-1"),
    expect.stringContaining("needs a finding"),
  ]);
  expect(world.asked("note", 2)[0].opening).toContain("Too short.");
  expect(await world.decisions("note")).toEqual(["review → repair"]);
  expect(world.git("diff", "--name-only", "HEAD^", "HEAD")).toBe("src/note");
  expect(world.asked("review:note", 2)).toHaveLength(1);
  expect(units[0].usage).toEqual(usage);
  const { facts } = JSON.parse(world.git("notes", "--ref=regulator", "show")).predicate;
  expect(facts).toMatchObject({ models: ["local/scripted"], review: { verdict: "approve", ...MODELS } });
  await world.exits(0, "verify");

  const asked = world.requests.length;
  await world.exits(0, "unit", "undo", "note");
  expect(world.requests).toHaveLength(asked);
});

test("with no verdict nothing lands, and the next run repeats the review and not the attempt", async () => {
  const world = await reviewed();
  world.scripts["review:note"] = () => [call("ls"), { say: "Looks good." }];
  await world.exits(3, "run", world.contract("note"));
  expect([await world.decisions("note"), world.landed()]).toEqual([["environment → remediate"], []]);

  world.scripts["review:note"] = () => [verdict("approve")];
  await world.exits(0, "run");
  expect([world.landed(), world.asked("note", 2)]).toEqual([["note"], []]);
});

test("a person overrules a reviewer that keeps refusing", async () => {
  const world = await reviewed();
  world.scripts["review:note"] = () => [verdict("refuse", "Never.")];
  await world.exits(3, "run", world.contract("note"));
  expect(await world.decisions("note")).toEqual(["review → repair", "review → repair", "review → escalate"]);
  const requests = world.requests.length;
  await world.exits(0, "unit", "accept", "note", "review");
  await world.exits(0, "run");
  expect([world.landed(), world.requests.length]).toEqual([["note"], requests]);
});

test("a refusal stands for the same files, and a person's words earn them another review", async () => {
  const world = await reviewed();
  world.scripts.note = () => [write("src/note", "same\n"), runTests, report()];
  world.scripts["review:note"] = ({ attempt }) => [
    attempt === 1 ? verdict("refuse", "Too short.") : verdict("approve"),
  ];
  await world.exits(3, "run", world.contract("note"));
  expect([world.landed(), world.asked("review:note", 2)]).toEqual([[], []]);
  expect(world.asked("note", 2)[0].opening).toContain("Too short.");

  await world.exits(0, "unit", "steer", "note", "One line is all that I want.");
  await world.exits(0, "run");
  expect(world.landed()).toEqual(["note"]);
});

test("no reviewer is asked about a unit that fails a check", async () => {
  const world = await reviewed();
  world.scripts.note = () => finishing(bash("rm test/zero.case"));
  await world.run("unit", "dispatch", world.contract("note"));
  expect([(await world.show("note")).attempts[0].outcome, world.asked("review:note")]).toEqual(["check-failure", []]);
});

test("a reviewer whose context cannot hold the diff is given less of it", async () => {
  const world = await reviewed();
  world.scripts.note = () => finishing(bash("seq -f 'const value%g = 1;' 3000 > src/big.js"));
  world.scripts["review:note"] = () => [verdict("approve")];
  const overflow = () => Response.json({ error: { message: "maximum context length is 8192" } }, { status: 400 });
  world.intercept = ({ unit, body }) => unit === "review:note" && body.length > 32_000 && overflow();
  await world.exits(0, "run", world.contract("note"));
  expect(world.asked("review:note").map(({ body }) => body.length > 32_000)).toEqual([true, false]);
});

test("findings reach every attempt until one reports, past a silence and a question", async () => {
  const world = await reviewed();
  const ask = call("ask_human", { kind: "clarification", subject: "Length", question: "How long?" });
  world.scripts.note = (asked) =>
    ({ 2: [], 3: [ask] })[asked.attempt] ?? finishing(write("src/note", `${asked.attempt}`));
  world.scripts["review:note"] = ({ attempt }) => [
    attempt === 1 ? verdict("refuse", "Too short.") : verdict("approve"),
  ];
  await world.exits(3, "run", world.contract("note"));
  await world.exits(0, "answer", (await world.open())[0].id, "Two lines.");
  await world.exits(0, "run");
  const timesTold = (attempt) => world.asked("note", attempt)[0].opening.split("Too short.").length - 1;
  expect([2, 3, 4].map(timesTold)).toEqual([1, 1, 1]);
  expect(world.asked("review:note", 4)[0].opening).not.toContain("Too short.");
});
