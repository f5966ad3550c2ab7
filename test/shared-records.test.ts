import { expect, test } from "bun:test";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Files, filesIn, mergeFiles } from "../src/loop/remote/files.ts";
import { Home } from "../src/stores/files.ts";
import { Secrets } from "../src/system/redact.ts";
import { seeded } from "./support/random.ts";
import { published } from "./support/team.ts";
import { bash, call, doubler, emptyWorld, finishing, ownFile, runTests, waitFor, write } from "./support/world.ts";

const QUESTION = call("ask_human", { kind: "clarification", subject: "Rounding", question: "Up or down?" });
const CANARY = "Canary0value0that0stays0Here";

async function shared(files?: Record<string, unknown>) {
  const { world, origin } = await published(() => ({ records: "remote" }), files);
  world.scripts.asks = ({ attempt }) =>
    attempt === 1 ? [write("src/half.txt", "x\n"), QUESTION] : finishing(write("src/rest.txt", "x\n"));
  return { world, origin, record: (path: string) => origin.git("show", `refs/regulator/records:${path}`) };
}

test("a unit goes from clone to clone with its work, and the first clone catches up", async () => {
  const { world, origin } = await shared();
  await world.exits(3, "run", world.contract("asks"));
  const [person, job] = [origin.clone(), origin.clone("--depth=1")];
  await person.exits(0, "answer", (await person.open())[0].id, "Down.");
  await job.exits(0, "run");
  expect(origin.git("ls-tree", "--name-only", "main:src")).toBe("double.sh\nhalf.txt\nrest.txt");
  expect(await world.json("status")).toMatchObject({ units: [{ status: "closed", attempts: 2 }], obligations: [] });
  expect([world.git("branch", "--list", "unit/*"), job.lines("outbox").length]).toEqual(["", 1]);
  rmSync(join(world.dir, ".regulator"), { recursive: true });
  expect((await world.json("status")).units).toMatchObject([{ status: "closed" }]);
  const before = origin.git("rev-parse", "refs/regulator/records");
  await world.exits(0, "uninstall");
  expect([world.has(".regulator"), origin.git("rev-parse", "refs/regulator/records")]).toEqual([false, before]);
});

test("uninstall in one clone leaves the shared records as they are", async () => {
  const { world, origin } = await shared();
  await world.exits(3, "run", world.contract("asks"));
  const before = origin.git("for-each-ref");
  await world.exits(0, "uninstall", "--discard");
  expect([origin.git("for-each-ref"), world.has(".regulator"), world.git("for-each-ref", "refs/regulator")]).toEqual([
    before,
    false,
    "",
  ]);
});

test("a second run is refused and told who holds the records, and an answer reaches the first", async () => {
  const { world, origin, record } = await shared();
  world.policy("budget", { coordination: { leaseTtlMs: 15_000 } });
  world.git("push", "--quiet");
  world.intercept = ({ unit }) => unit === "slow" && waitFor("the answer", () => world.asked("asks", 2).length > 0);
  const run = world.start("run", world.contract("asks"), world.contract("slow"));
  await waitFor("the question", () => world.lines("outbox").length > 0 && origin.everything().includes("Up or down"));
  const person = origin.clone();
  expect((await person.exits(1, "run")).stderr).toContain("held by a run of operator on");
  await person.exits(0, "answer", (await person.open())[0].id, "Down.");
  expect((await run.done).code).toBe(0);
  expect(world.asked("asks", 2)[0].opening).toContain("Down.");
  expect(() => record("lease.json")).toThrow();
});

test("a killed run's lease is free at once in its own clone, and elsewhere once it expires", async () => {
  const { world, origin, record } = await shared();
  world.policy("budget", { coordination: { leaseTtlMs: 6000 } });
  world.git("push", "--quiet");
  world.scripts.one = () => [write("src/first.txt", "x\n"), call("commit", { message: "First" })];
  world.intercept = ({ turn }) => turn === 2 && new Promise(() => {});
  for (const turns of [3, 6]) {
    const run = world.start("run", world.contract("one"));
    await waitFor("the work", () => world.requests.length >= turns && origin.everything().includes("\nFirst\n"));
    run.child.kill("SIGKILL");
    await run.done;
  }
  await waitFor("the lease to expire", () => Date.parse(JSON.parse(record("lease.json")).expiresAt) < Date.now());
  world.intercept = () => {};
  world.scripts.one = ownFile;
  await origin.clone().exits(0, "run");
  expect(origin.git("ls-tree", "--name-only", "main:src")).toBe("double.sh\nfirst.txt\none.txt");
  await world.exits(0, "run");
  expect(origin.landed()).toEqual(["one"]);
});

test("no log, transcript or canary is pushed, nor work that holds one", async () => {
  const { world, origin, record } = await shared({ ...doubler(), "test/loud.case": "echo printed by' 'a test\n" });
  world.put({ ".git/info/exclude": ".env\n", ".env": `API_TOKEN=${CANARY}\n` });
  const leak = bash(`printf %s%s ${CANARY.slice(0, 9)} ${CANARY.slice(9)} > src/leak.txt # said in the transcript`);
  world.scripts.leaks = () => [runTests, leak, QUESTION];
  const { stderr } = await world.exits(3, "run", world.contract("leaks"));
  expect(stderr).toMatch(/is not pushed, because \w{7,} adds/);
  expect(world.read(".regulator/audit.ndjson")).toContain("printed by a test");
  expect(record("audit.ndjson")).toContain('"passed":3');
  expect(origin.everything()).not.toMatch(new RegExp(`${CANARY}|printed by a test|said in the transcript`));
});

test("a hidden check is not pushed, and another clone lands nothing without it", async () => {
  const { world, origin } = await shared();
  world.put({ "work/probe.sh": "echo secret' 'output # secret file\n" }, world.root);
  const check = {
    kind: "command",
    run: "sh probe.sh # secret command",
    hidden: true,
    files: { "probe.sh": "probe.sh" },
  };
  const expectedEvidence = [{ id: "probe", class: "command", description: "It works.", check }];
  const contract = world.contract("one", { expectedEvidence });
  origin.hook("update", '[ "$1" != refs/heads/main ]');
  await world.exits(3, "run", contract);
  origin.unhook("update");
  const job = origin.clone();
  expect((await job.run("run")).all).toContain("not on this machine");
  expect(origin.landed()).toEqual([]);
  await job.exits(0, "run", contract);
  expect(origin.everything()).not.toMatch(/secret (command|file|output)/);
});

test("an answer given out of reach is pushed later, unless another got there first", async () => {
  const { world, origin, record } = await shared();
  await world.exits(3, "run", world.contract("asks"));
  const [{ id }] = await world.open();
  const other = origin.clone();
  await other.exits(0, "status");
  origin.goAway();
  expect((await world.exits(1, "run")).stderr).toContain("cannot be shared");
  await world.exits(0, "status");
  await world.exits(1, "answer", id, "Upwards.");
  await other.exits(1, "answer", id, "Downwards.");
  origin.comeBack();
  await world.exits(0, "status");
  expect((await other.exits(0, "status")).stderr).toContain("Another clone changed the same unit first");
  const [aside] = readdirSync(join(other.dir, ".regulator/set-aside"));
  expect(other.read(`.regulator/set-aside/${aside}/signals.ndjson`)).toContain("Downwards.");
  for (const log of [record("signals.ndjson"), other.read(".regulator/signals.ndjson")])
    expect(log.match(/\w+wards/g)).toEqual(["Upwards"]);
});

function homeIn(dir: string) {
  return new Home(dir, new Secrets(), () => {});
}

test("only records arrive, and only inside their folder", () => {
  const { dir } = emptyWorld();
  const home = homeIn(join(dir, "records"));
  mkdirSync(home.dir);
  const paths = ["../x.json", "units/../../x.json", "hidden/a.json", "passes/a.json", "units/a/transcript.a1.ndjson"];
  mergeFiles(home, new Map(), new Map([...paths, "units/a/unit.json"].map((path) => [path, "{}\n"])), false);
  expect([...new Bun.Glob("**").scanSync(dir)]).toEqual(["records/units/a/unit.json"]);
});

test.each([1, 2, 3])("clones that exchange in any order lose no line, and only ever append (seed %i)", (seed) => {
  const [world, random] = [emptyWorld(), seeded(seed)];
  const clones = ["a", "b", "c"].map((name) => ({ name, home: homeIn(join(world.dir, name)), was: new Map() }));
  const logOf = ({ home }) => filesIn(home).get("signals.ndjson") ?? "";
  let remote: Files = new Map();
  const exchange = (clone) => {
    const before = logOf(clone);
    const given = mergeFiles(clone.home, clone.was, remote, false) as Files;
    remote = new Map([...new Map([...remote, ...given])].filter(([, text]) => text));
    clone.was = remote;
    expect(logOf(clone)).toStartWith(before);
  };
  const lines = Array.from({ length: 30 }, (_, n) => `{"n":${n}}`);
  for (const { name } of clones) world.put({ [`${name}/units/${name}/halt.json`]: "{}\n" });
  for (const line of lines) {
    const clone = clones[random.below(3)];
    world.put({ [`${clone.name}/signals.ndjson`]: `${logOf(clone)}${line}\n` });
    if (random.chance(50)) exchange(clone);
  }
  rmSync(join(world.dir, "a/units/a/halt.json"));
  for (const clone of [...clones, ...clones]) exchange(clone);
  for (const clone of clones) {
    expect(logOf(clone).trim().split("\n").sort()).toEqual(lines.toSorted());
    expect([...filesIn(clone.home).keys()].sort()).toEqual([
      "signals.ndjson",
      "units/b/halt.json",
      "units/c/halt.json",
    ]);
  }
});
