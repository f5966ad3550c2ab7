import { describe, expect, test } from "bun:test";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import {
  bash,
  call,
  doubler,
  finishing,
  installed,
  RIGHT,
  report,
  runTests,
  SUITE,
  WRONG,
  write,
} from "./support/world.ts";

const own = write("src/own.txt", "own\n");
const vendored = { ...doubler(), "vendor/lib.sh": "theirs\n" };
const oneAttempt = (limits = {}) => ({ budgets: { default: { attempts: 1, ...limits } } });
const messagesOf = (world) => world.lines("signals.ndjson").flatMap(({ message }) => message ?? []);

/** Runs the unit `u` through `steps` in every attempt, and returns what the model was told in the first. */
async function told(world, code, steps, contract = {}) {
  world.scripts.u = () => steps;
  await world.exits(code, "run", world.contract("u", contract));
  return world.results("u");
}

describe("the profile grant", () => {
  test("offers only the profile's tools, and refuses another that is called anyway", async () => {
    const world = await installed();
    world.commit({ "regulator/profiles/implement.json": { tools: ["write", "run_tests", "report_result"] } });
    const [refusal] = await told(world, 0, finishing(bash("echo ran > src/ran.txt"), own));
    expect(world.asked("u")[0].tools.toSorted()).toEqual(["report_result", "run_tests", "write"]);
    expect(refusal).toContain("does not grant bash");
    expect(world.has("src/ran.txt")).toBe(false);
  });

  test("holds writes to whole segments, and sets aside what the shell wrote elsewhere", async () => {
    const world = await installed(doubler(), ["--test", SUITE, "--writable", "src"]);
    const results = await told(world, 0, finishing(write("src2/a.txt", "a"), bash("echo stray > stray.txt"), own));
    expect(results[0]).toContain("outside the write grant");
    expect(results[3]).toContain("Not committed (outside the write grant): stray.txt");
    expect([world.has("src/own.txt"), world.has("stray.txt")]).toEqual([true, false]);
    expect(world.setAside()).toEqual({ "stray.txt": "stray\n" });
  });
});

test("the write gate refuses a protected path by name, through a symlink and in another case", async () => {
  const world = await installed(vendored);
  const paths = ["regulator/identity/INVARIANTS.md", "src/link/lib.sh", "src/file", "VENDOR/lib.sh", ".git"];
  const links = bash("ln -s ../vendor src/link; ln -s ../vendor/lib.sh src/file");
  const writes = paths.map((path) => write(path, "mine\n"));
  const results = await told(world, 0, finishing(links, writes, write("vendored.txt", "mine\n")));
  for (const result of results.slice(1, 6)) expect(result).toContain("is protected");
  expect([world.read("vendor/lib.sh"), world.read("vendored.txt")]).toEqual(["theirs\n", "mine\n"]);
});

describe("the bash watch", () => {
  test("puts protected paths back, even after a command that fails, and files a finding", async () => {
    const world = await installed(vendored);
    const trespass = bash("echo mine > vendor/lib.sh; echo new > vendor/new.sh; rm regulator/config.json; exit 1");
    const results = await told(world, 0, finishing(trespass, bash("cat vendor/* && ls regulator"), own));
    expect(results[0]).toContain("they were put back");
    expect(results[1]).toStartWith("theirs\nconfig.json");
    expect(messagesOf(world)).toMatchObject([{ kind: "audit-finding", subject: expect.stringContaining("new.sh") }]);
  });

  test("does not blame the shell for what setup left in a protected folder", async () => {
    const world = await installed(vendored, ["--test", SUITE, "--setup", "echo built > vendor/built.h"]);
    const results = await told(world, 0, finishing(bash("true"), bash("cat vendor/built.h"), own));
    expect(results[1].trim()).toBe("built");
    expect([messagesOf(world), world.has("vendor/built.h")]).toEqual([[], false]);
  });
});

test("the lease gate runs nothing once another holder has the unit", async () => {
  const world = await installed();
  world.intercept = ({ turn }) => {
    if (turn !== 1) return;
    const taken = { unit: "u", owner: "hand:someone", token: "another", expiresAt: "2999-01-01T00:00:00Z" };
    world.put({ ".regulator/leases/u.json": taken });
  };
  await told(world, 3, finishing(own, write("src/late.txt", "late\n")));
  const written = ["own", "late"].map((name) => world.has(world.inWorktree("u", `src/${name}.txt`)));
  expect(written).toEqual([true, false]);
  expect(world.asked("u")).toHaveLength(2);
});

test("the report gate names every omission at once, and accepts the corrected report", async () => {
  const world = await installed();
  const contract = {
    delegated: [{ id: "d-name", subject: "The name", bounds: "Any" }],
    unresolved: [{ id: "u-signs", subject: "Negative numbers", reason: "Undecided" }],
  };
  const whole = {
    delegatedResults: [{ decisionId: "d-name", choice: "own" }],
    unresolvedOutcomes: [{ decisionId: "u-signs", outcome: "preserved" }],
  };
  const settled = { ...whole, unresolvedOutcomes: [{ decisionId: "u-signs", outcome: "settled" }] };
  const lacking = { evidence: [], delegatedResults: [{ decisionId: "d-other", choice: "mine" }] };
  const results = await told(world, 0, [own, runTests, report(lacking), report(settled), report(whole)], contract);
  for (const fault of ['"class": "test"', "d-name", "u-signs", "d-other"]) expect(results[2]).toContain(fault);
  expect(results[3]).toContain("unresolvedOutcomes[0].outcome");
  expect((await world.show("u")).reports).toMatchObject([whole]);
});

test("the evidence preflight refuses a run that never happened, failed, or was of other files", async () => {
  const world = await installed();
  const [breaks, mends] = [write("src/double.sh", WRONG), write("src/double.sh", RIGHT)];
  const steps = [own, bash(SUITE), report(), breaks, runTests, report(), mends, report(), runTests, report()];
  const results = await told(world, 0, steps);
  expect(results[2]).toContain("has not called");
  expect(results[5]).toContain("did not pass");
  expect(results[7]).toContain("Files changed since");
  expect((await world.show("u")).attempts).toMatchObject([{ attempt: 1, outcome: "reported" }]);
});

test("a model that reports when reminded loses no attempt", async () => {
  const world = await installed();
  await told(world, 0, [own, runTests, { say: "All done." }, report()]);
  expect((await world.show("u")).attempts).toMatchObject([{ attempt: 1, outcome: "reported" }]);
});

test("the system prompt carries identity, profile and contract, and a new note does not change it", async () => {
  const world = await installed();
  world.commit({
    "regulator/identity/IDENTITY.md": "We double numbers.\n",
    "regulator/profiles/implement.json": { advice: "Write plain sh." },
  });
  await told(world, 0, finishing(call("remember", { subject: "Shell", note: "Use dash." }), own));
  const prompts = [...new Set(world.asked("u").map(({ body }) => JSON.parse(body).messages[0].content))];
  expect(prompts).toHaveLength(1);
  for (const part of ["We double numbers.", "INV-004", "Write plain sh.", "Work on u."])
    expect(prompts[0]).toContain(part);
});

describe("the thrash detector", () => {
  const version = (number) => write("src/double.sh", `${WRONG}# ${number}\n`);

  test("counts restored content, through the shell too and across attempts, and a person is asked", async () => {
    const world = await installed();
    world.scripts.u = () => [
      write("src/a.txt", "one\n"),
      bash("echo two > src/a.txt"),
      write("src/a.txt", "one\n"),
      bash("echo two > src/a.txt"),
    ];
    await world.exits(3, "run", world.contract("u"));
    expect(await world.decisions("u")).toEqual(["no-report → retry", "oscillation → clarify"]);
    expect(await world.open()).toMatchObject([{ consumer: "human", subject: expect.stringContaining("src/a.txt") }]);
  });

  test("counts rewrites after failed tests, and never stops a unit that passes", async () => {
    const world = await installed();
    const tries = [1, 2, 3, 4].flatMap((number) => [version(number), runTests]);
    await told(world, 0, finishing(tries, write("src/double.sh", RIGHT), own));
    expect(messagesOf(world)).toMatchObject([{ kind: "coordination-signal", unit: "u" }]);
    expect(await world.open()).toEqual([]);
  });

  test.each([
    [
      "passed its checks, even one that rewrites the file again",
      "true",
      [version(1), write("src/double.sh", RIGHT)],
      "review",
    ],
    ["failed them, if it changes nothing", "false", [bash("true")], "check-failure"],
  ])("does not blame the attempt after one that %s", async (_, run, second, cause) => {
    const world = await installed();
    world.policy("budget", { budgets: { default: { attempts: 2 } } });
    const tries = [1, 2, 3, 4].flatMap((number) => [version(number), runTests]);
    const first = finishing(tries, write("src/double.sh", RIGHT), own);
    world.scripts.u = ({ attempt }) => (attempt === 1 ? first : [second]);
    world.scripts["review:u"] = () => [call("report_review", { verdict: "refuse", findings: [{ problem: "No." }] })];
    const check = { kind: "command", run };
    await world.exits(3, "run", world.contract("u", { expectedEvidence: [{ id: "e", class: "runtime", check }] }));
    expect(await world.decisions("u")).toEqual([`${cause} → repair`, "no-report → escalate"]);
  });

  test("does not count ordinary successive edits", async () => {
    const world = await installed();
    world.policy("budget", oneAttempt());
    await told(world, 3, [[1, 2, 3, 4, 5, 6, 7].map(version)]);
    expect(await world.decisions("u")).toEqual(["no-report → escalate"]);
  });
});

describe("a canary", () => {
  const CANARY = "canary-0123456789-abcdef";
  const files = {
    ...doubler(),
    ".env": `API_TOKEN="${CANARY}"\n`,
    ".env.example": "API_TOKEN=put-your-own-token-here\n",
  };

  test("reaches no model, record or outbox, and its sighting is an advisory finding", async () => {
    const world = await installed(files, ["--test", `cat .env; ${SUITE}`]);
    const results = await told(world, 0, finishing(bash("cat .env .env.example"), call("read", { path: ".env" }), own));
    expect(results[0]).toContain('API_TOKEN="[redacted by regulator]"\nAPI_TOKEN=put-your-own-token-here');
    const home = join(world.dir, ".regulator");
    const records = readdirSync(home, { recursive: true })
      .map((name) => join(home, name))
      .filter((path) => statSync(path).isFile());
    expect(records.filter((path) => readFileSync(path, "utf8").includes(CANARY))).toEqual([]);
    expect(world.requests.at(-1).body).not.toContain(CANARY);
    expect(messagesOf(world)[0]).toMatchObject({ kind: "audit-finding", severity: "advisory" });
  });

  test("in any commit of a branch keeps it from landing", async () => {
    const world = await installed(files);
    world.policy("budget", oneAttempt());
    await told(
      world,
      3,
      finishing(bash("cp .env src/copy"), call("commit", { message: "Copy" }), bash("rm src/copy"), own),
    );
    expect(world.landed()).toEqual([]);
    expect((await world.show("u")).decisions[0].detail).toContain("canaries");
  });
});

describe("the budget guard", () => {
  const endless = Array.from({ length: 8 }, (_, index) => write(`src/${index}.txt`, "x"));

  test("allows exactly the turns of the unit type's ceiling, in each attempt", async () => {
    const world = await installed();
    world.policy("budget", { budgets: { byUnitType: { implement: { turns: 3 } } } });
    await told(world, 3, endless);
    expect([world.asked("u", 1).length, world.asked("u", 2).length]).toEqual([3, 3]);
    expect(await world.decisions("u")).toEqual(["budget-exhausted → retry", "budget-exhausted → replan"]);
    expect(world.asked("u", 2)[0].opening).toContain("3 turns");
  });

  test("runs nothing from the reply that spent the tokens", async () => {
    const world = await installed();
    world.policy("budget", oneAttempt({ tokens: 10 }));
    await told(world, 3, endless);
    expect([world.asked("u").length, world.has(world.inWorktree("u", "src/0.txt"))]).toEqual([1, false]);
  });

  test.each([
    ["takes a report", [], ["reported"]],
    ["runs nothing after a refused report", "no list", ["budget-exhausted"]],
  ])("%s from the reply that spent the tokens", async (_, evidence, outcomes) => {
    const world = await installed();
    world.policy("budget", oneAttempt({ tokens: 10 }));
    world.scripts.u = () => [[report({ evidence }), report({ evidence: [] })]];
    await world.run("run", world.contract("u", { unitType: "research" }));
    expect((await world.show("u")).attempts.map(({ outcome }) => outcome)).toEqual(outcomes);
  });

  test("interrupts a command that hangs", async () => {
    const world = await installed();
    world.policy("budget", oneAttempt({ wallClockMs: 1500 }));
    await told(world, 3, [bash("sleep 600")]);
    expect(await world.decisions("u")).toEqual(["budget-exhausted → escalate"]);
  });
});
