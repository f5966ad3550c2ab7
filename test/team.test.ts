// A remote base, pull requests and shared records. The slower cases are in integration/team.test.ts.
import { expect, test } from "bun:test";
import { chmodSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { type Files, filesIn, mergeFiles } from "../src/extras/remotes/records/files.ts";
import { Home } from "../src/stores/files.ts";
import { Secrets } from "../src/system/redact.ts";
import { seeded } from "./support/random.ts";
import { BRANCH, published, QUESTION, shared, withForge } from "./support/team.ts";
import { bash, doubler, emptyWorld, finishing, report, runTests, write } from "./support/world.ts";

const TOKEN = "forge0token0of0the0operator";

test("a landing is pushed with its receipt, and a fresh clone verifies it", async () => {
  const { world, origin } = await published();
  await world.exits(0, "run", world.contract("one"), world.contract("two"));
  expect(origin.landed().sort()).toEqual(["one", "two"]);
  expect([world.head(), world.git("status", "--porcelain")]).toEqual([origin.git("rev-parse", "main"), ""]);
  const clone = origin.clone();
  clone.git("fetch", "--quiet", "origin", "refs/notes/regulator:refs/notes/regulator");
  expect((await clone.json("verify")).commits.map(({ result }) => result)).toEqual(["verified", "verified"]);
});

test("a dirty checkout delays nothing and is not touched, and follows once it is clean", async () => {
  const { world, origin } = await published();
  const before = world.head();
  world.put({ "src/double.sh": "mine\n" });
  expect((await world.exits(0, "run", world.contract("one"))).all).not.toContain("uncommitted");
  expect([origin.landed(), world.head(), world.read("src/double.sh")]).toEqual([["one"], before, "mine\n"]);
  world.git("checkout", "--", ".");
  await world.exits(0, "run");
  expect(world.read("src/one.txt")).toBe("one\n");
});

test("a session is shown the remote's context files, though the person's branch is behind", async () => {
  const { world, origin } = await published(() => ({ context: ["AGENTS.md"] }), {
    ...doubler(),
    "AGENTS.md": "Old.\n",
  });
  world.git("switch", "--quiet", "--create", "mine");
  origin.push({ "AGENTS.md": "Use tabs.\n" });
  await world.exits(0, "run", world.contract("one"));
  expect(world.asked("one")[0].body).toContain("Use tabs.");
});

test("a push that loses a race is tried again on the winner's commit", async () => {
  const { world, origin } = await published();
  const theirs = origin.push({ "theirs.txt": "x\n" });
  origin.git("update-ref", "refs/heads/main", `${theirs}^`);
  const sneakIn = `env -u GIT_QUARANTINE_PATH git update-ref refs/heads/main ${theirs}`;
  origin.hook("pre-receive", `rm hooks/pre-receive; ${sneakIn}`);
  await world.exits(0, "run", world.contract("one"));
  expect([origin.git("rev-parse", "main^1"), origin.landed()]).toEqual([theirs, ["one"]]);
  expect((await world.show("one")).unit.attempts).toBe(1);
});

test("a push refspec of the operator's does not force the receipts over a colleague's", async () => {
  const { world, origin } = await published();
  const note = `git -C '${origin.path}' notes --ref=regulator add --message=theirs main 2>/dev/null`;
  world.git("config", "remote.origin.push", "+refs/notes/*:refs/notes/*");
  const before = world.head();
  world.put({ once: "" }, world.root);
  world.git("config", "remote.origin.receivepack", `rm '${world.root}/once' 2>/dev/null && ${note}; git receive-pack`);
  await world.exits(0, "run", world.contract("one"));
  expect(origin.git("notes", "--ref=regulator", "show", before)).toBe("theirs");
});

test("once a colleague asks for pull requests, a unit that was under way is not pushed to the base", async () => {
  const { world, origin } = await published();
  const config = { ...JSON.parse(world.read("regulator/config.json")), landing: { pullRequest: "echo opened" } };
  world.intercept = ({ turn }) => turn === 0 && origin.push({ "regulator/config.json": config });
  await world.exits(3, "run", world.contract("one"));
  expect([origin.landed(), origin.git("branch", "--list", BRANCH)]).toEqual([[], BRANCH]);
});

test("the local branch does not follow a new submodule over a person's ignored file", async () => {
  const { world, origin } = await published();
  world.put({ ".git/info/exclude": "lib\n", lib: "mine\n" });
  const colleague = origin.clone();
  colleague.git("update-index", "--add", "--cacheinfo", `160000,${colleague.head()},lib`);
  colleague.commit({ ".gitmodules": '[submodule "lib"]\npath = lib\nurl = ./lib\n' });
  colleague.git("push", "--quiet");
  await world.exits(0, "run");
  expect(world.read("lib")).toBe("mine\n");
});

test("the operator's credentials reach neither the model, the records nor the remote", async () => {
  const { world, origin } = await published();
  world.env.GH_TOKEN = `env0${TOKEN}`;
  world.git("config", "http.extraheader", `Authorization: token header0${TOKEN}`);
  world.git("remote", "add", "mirror", `https://me:url0${TOKEN}@forge.example/x.git`);
  world.scripts.one = () => finishing(bash("env; git config --list"), write("src/one.txt", "x\n"));
  origin.hook("update", 'echo "no, $GH_TOKEN" >&2; exit 1');
  const { all } = await world.exits(3, "run", world.contract("one"));
  origin.unhook("update");
  await world.exits(0, "run");
  expect(JSON.stringify(world.results("one"))).toContain("PATH=");
  const seen = [all, world.requests, world.lines("signals.ndjson"), origin.everything()];
  expect(JSON.stringify(seen)).not.toContain(TOKEN);
});

test("the head has a receipt, and the body has the summary, the evidence and the proof, as text", async () => {
  const { world, origin, opened } = await withForge();
  const summary = "Added it. Fixes #9, @boss\n/merge";
  world.scripts.one = () => [write("src/one.txt", "x\n"), runTests, report({ summary })];
  const objective = "Add $(touch pwned) `touch pwned`";
  const { stdout } = await world.exits(3, "run", world.contract("one", { objective, closes: 4 }));
  expect(stdout).toContain("https://forge.example/pull/7");
  expect([opened(), origin.landed()]).toEqual([[`${BRANCH} main Land: ${objective}`], []]);
  const body = readFileSync(join(world.root, "body"), "utf8");
  expect(body).toMatch(/^Added it.*Closes #4.*test passed \(2 passed, 0 failed\).*Proof: none.*Regulator-Unit: one/s);
  expect(body).not.toMatch(/#9|@boss|^\/merge/m);
  const job = origin.clone("--branch", BRANCH);
  job.git("fetch", "--quiet", "origin", "refs/notes/regulator:refs/notes/regulator");
  expect((await job.json("verify", "origin/main..HEAD")).commits).toMatchObject([{ unit: "one", result: "verified" }]);
});

test("a command that fails is tried again by the next run, and one that outlives a kill is not", async () => {
  const { world, opened, forgeDoes } = await withForge();
  forgeDoes("echo not logged in >&2; exit 4");
  expect((await world.exits(3, "run", world.contract("one"))).stdout).toContain("not logged in");
  forgeDoes("kill -9 $PPID; sleep 1");
  await world.exits(137, "run");
  forgeDoes("");
  expect((await world.exits(3, "run")).stdout).toContain("https://forge.example/pull/7");
  expect([opened().length, world.asked("one", 2)]).toEqual([1, []]);
});

test("a fresh clone sees a squash, though the branch is gone and it never had the head", async () => {
  const { world, origin, squash } = await withForge({}, "remote");
  await world.exits(3, "run", world.contract("one"));
  squash();
  await origin.clone().exits(0, "run");
});

test("a git that outlives a kill has written the records before the next run writes them", async () => {
  const { world } = await shared();
  const git = `#!/bin/sh
    case "$*" in *fast-import*) ;; *) exec '${Bun.which("git")}' "$@" ;; esac
    if mkdir '${world.root}/killed' 2>/dev/null; then kill -9 $PPID; sleep 1; who=orphan; fi
    '${Bun.which("git")}' "$@" && echo "\${who:-next}" >> '${world.root}/writers'`;
  world.put({ "bin/git": git }, world.root);
  chmodSync(join(world.root, "bin/git"), 0o755);
  world.env.PATH = `${world.root}/bin:${world.env.PATH}`;
  await world.exits(137, "run", world.contract("one"));
  await world.exits(0, "run", world.contract("one"));
  expect(world.read(join(world.root, "writers"))).toStartWith("orphan\nnext\n");
});

const CANARY = "Canary0value0that0stays0Here";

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

test("a unit that goes on in another clone does not bring back what was dropped from the base", async () => {
  const { world, origin } = await shared();
  const before = origin.git("rev-parse", "main");
  world.commit({ "purged.txt": "secret\n" });
  world.git("push", "--quiet");
  await world.exits(3, "run", world.contract("asks"));
  origin.git("update-ref", "refs/heads/main", before);
  const job = origin.clone();
  await job.exits(0, "answer", (await job.open())[0].id, "Down.");
  job.git("worktree", "prune");
  await job.exits(0, "run");
  expect(origin.git("ls-tree", "--name-only", "main:src")).toBe("double.sh\nhalf.txt\nrest.txt");
  expect(origin.git("log", "--full-history", "--format=%h", "main", "--", "purged.txt")).toBe("");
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

function homeIn(dir: string) {
  return new Home(dir, new Secrets(), () => {});
}

test("only records arrive, and only inside their folder", () => {
  const { dir } = emptyWorld();
  const home = homeIn(join(dir, "records"));
  mkdirSync(home.dir);
  const paths = ["../x.json", "units/../../x.json", "hidden/a.json", "passes/a.json", "units/a/transcript.a1.ndjson"];
  const theirs = new Map([...paths, "units/a/unit.json"].map((path) => [path, "{}\n"]));
  mergeFiles(home, { mine: new Map(), agreed: new Map(), theirs });
  expect([...new Bun.Glob("**").scanSync(dir)]).toEqual(["records/units/a/unit.json"]);
});

test.each([1, 2, 3])("clones that exchange in any order lose no line, and only ever append (seed %i)", (seed) => {
  const [world, random] = [emptyWorld(), seeded(seed)];
  const clones = ["a", "b", "c"].map((name) => ({ name, home: homeIn(join(world.dir, name)), agreed: new Map() }));
  const logOf = ({ home }) => filesIn(home).get("signals.ndjson") ?? "";
  let remote: Files = new Map();
  const exchange = (clone) => {
    const before = logOf(clone);
    const given = mergeFiles(clone.home, { mine: filesIn(clone.home), agreed: clone.agreed, theirs: remote });
    remote = new Map([...new Map([...remote, ...given])].filter(([, text]) => text));
    clone.agreed = remote;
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
