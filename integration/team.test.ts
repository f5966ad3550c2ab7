// Races, kills and outages between clones of a bare remote. They need only git, and are too slow for `npm test`.
import { expect, test } from "bun:test";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { BRANCH, published, shared, withForge } from "../test/support/team.ts";
import { bash, call, finishing, installed, ownFile, runTests, waitFor, write } from "../test/support/world.ts";

test("the local branch does not follow over an ignored file, and its own commits are never pushed", async () => {
  const { world, origin } = await published();
  origin.push({ "local.cfg": "theirs\n" });
  world.put({ ".git/info/exclude": "local.cfg\n", "local.cfg": "mine\n" });
  await world.exits(0, "run");
  expect(world.read("local.cfg")).toBe("mine\n");
  world.commit({ "private.txt": "not for the remote\n" });
  const own = world.head();
  await world.exits(0, "run", world.contract("one"));
  expect([world.head(), origin.landed()]).toEqual([own, ["one"]]);
  expect(origin.everything()).not.toContain("not for the remote");
});

test("two clones that race keep each other's receipts, and a unit that both took lands once", async () => {
  const { world, origin } = await published();
  const other = origin.clone();
  let started = 0;
  world.scripts.both = () => finishing(bash("echo x > src/both-$$-$(date +%N).txt"));
  world.intercept = ({ turn }) => turn === 0 && ++started && waitFor("both clones", () => started === 4);
  await Promise.all([
    world.exits(0, "run", world.contract("both"), world.contract("mine")),
    other.exits(0, "run", world.contract("both"), world.contract("theirs")),
  ]);
  expect(origin.landed().sort()).toEqual(["both", "mine", "theirs"]);
  for (const commit of origin.git("rev-list", "--first-parent", "-3", "main").split("\n"))
    expect(origin.git("notes", "--ref=regulator", "show", commit)).toContain(commit);
});

test.each(["refs/notes", "refs/heads"])(
  "a run that is killed as its push to %s arrives lands the unit once",
  async (refs) => {
    const { world, origin } = await published();
    const run = world.start("run", world.contract("one"));
    origin.hook("post-receive", `grep -q ${refs} || exit 0; rm hooks/post-receive; kill -9 ${run.child.pid}`);
    expect((await run.done).code).toBe(137);
    await world.exits(0, "run");
    expect([origin.landed(), world.read("src/one.txt")]).toEqual([["one"], "one\n"]);
  },
);

test("a remote that is out of reach is told once, and costs no attempt", async () => {
  const { world, origin } = await published();
  origin.goAway();
  const { all } = await world.exits(3, "run", world.contract("one"));
  expect([all.match(/does not appear to be a git repository/g)?.length, world.requests.length]).toEqual([1, 0]);
  expect((await world.exits(0, "status")).stderr).toContain("may be out of date");
  expect((await world.exits(1, "doctor")).stdout).toContain("origin/main cannot be fetched");
  origin.comeBack();
  world.intercept = ({ turn }) => void (turn === 1 && origin.goAway());
  await world.exits(3, "run");
  expect(await world.open()).toMatchObject([{ concern: "landing", unit: "one" }]);
  origin.comeBack();
  await world.exits(0, "run");
  expect([origin.landed(), world.asked("one", 2), await world.open()]).toEqual([["one"], [], []]);
});

test("the settings are the remote's, and a run waits until they are there", async () => {
  const { world, origin } = await published();
  const config = JSON.parse(world.read("regulator/config.json"));
  world.configure({ checks: { never: "false" } });
  origin.push({ "regulator/config.json": { ...config, checks: { theirs: "true" } } });
  expect((await world.exits(0, "run", world.contract("one"))).stderr).toContain("do not count until");
  expect(origin.git("notes", "--ref=regulator", "show", "main")).toContain('"theirs"');
  origin.push({ "regulator/config.json": { ...config, remote: undefined } });
  expect((await world.exits(2, "run", world.contract("two"))).stderr).toContain("git push origin");
});

test("a shallow, detached clone knows what has landed", async () => {
  const { world, origin } = await published();
  await world.exits(0, "run", world.contract("one"));
  origin.push({ "later.txt": "x\n" });
  const job = origin.clone("--depth=1");
  job.git("switch", "--quiet", "--detach");
  job.git("branch", "--delete", "--force", "main");
  job.put({ ".git/refs/remotes/origin/main.lock": "" });
  origin.push({ "latest.txt": "x\n" });
  await job.exits(0, "run", world.contract("one"), world.contract("two"));
  expect(origin.landed()).toEqual(["one", "two"]);
});

test.skipIf(!Bun.which("git-lfs"))("a large file goes to the remote with its landing (needs git-lfs)", async () => {
  const { world, origin } = await published();
  world.git("lfs", "install", "--skip-repo");
  origin.push({ ".gitattributes": "*.big filter=lfs -text\n" });
  world.scripts.one = () => finishing(write("src/one.big", "large\n"));
  await world.exits(0, "run", world.contract("one"));
  const id = Bun.SHA256.hash("large\n", "hex");
  expect(existsSync(join(origin.path, "lfs/objects", id.slice(0, 2), id.slice(2, 4), id))).toBe(true);
});

test("init names a remote that exists; with none set, a base that is behind its upstream draws a warning", async () => {
  const lone = await installed();
  expect((await lone.exits(2, "init", "--remote", "origin")).stderr).toContain("git remote add origin");
  const { world, origin } = await published(() => ({ remote: undefined }));
  origin.push({ "theirs.txt": "x\n" });
  world.git("fetch", "--quiet");
  expect((await world.exits(0, "run")).stderr).toContain("main is behind origin/main");
  expect((await world.exits(0, "init", "--remote", "origin")).stdout).toContain("git push origin");
  expect(JSON.parse(world.read("regulator/config.json")).remote).toBe("origin");
});

test.each([
  ["a merge", [`merge --no-ff --no-edit origin/${BRANCH}`]],
  ["a rebase", [`switch ${BRANCH}`, "rebase main", "switch main", `merge --ff-only ${BRANCH}`]],
  ["a squash", [`merge --squash origin/${BRANCH}`, "commit --message=Squashed"]],
])("%s closes the unit, even once the base has changed the same lines again", async (_name, commands) => {
  const { world, origin, opened, merge } = await withForge();
  world.scripts.one = () => finishing(write("src/a.txt", "a\n"), runTests, write("src/b.txt", "b\n"));
  await world.exits(3, "run", world.contract("one"));
  origin.push({ "before.txt": "x\n" });
  merge(...commands);
  origin.push({ "src/a.txt": "changed since\n" });
  await world.exits(0, "run");
  expect([opened().length, await world.open(), world.read("src/b.txt")]).toEqual([1, [], "b\n"]);
  expect((await world.show("one")).unit.kept).toBeUndefined();
  expect((await world.exits(1, "unit", "undo", "one")).stderr).toContain("cannot be undone");
});

test.each(["merge", "squash"])("a conflict is repaired on top of a reviewer's commit (%s style)", async (style) => {
  const { world, origin, opened } = await withForge({ style });
  const repair = bash("cat src/reviewed.txt; echo both > src/shared.txt");
  const first = [write("src/shared.txt", "ours\n"), write("src/reviewed.txt", "draft\n")];
  world.scripts.one = ({ attempt }) => finishing(...(attempt === 1 ? first : [repair]));
  await world.exits(3, "run", world.contract("one"));
  const review = origin.push({ "src/reviewed.txt": "polished\n" }, BRANCH);
  origin.push({ "src/shared.txt": "theirs\n" });
  // A second reviewer's commit arrives during the repair.
  world.intercept = ({ turn }) => void (turn === 1 && origin.push({ "src/late.txt": "late\n" }, BRANCH));
  await world.exits(3, "run");
  expect(world.asked("one", 2)[0].opening).toContain("src/shared.txt");
  const files = ["shared", "reviewed", "late"].map((name) => origin.git("show", `${BRANCH}:src/${name}.txt`));
  expect([files, opened().length]).toEqual([["both", "polished", "late"], 1]);
  expect(origin.git("rev-list", BRANCH)).toContain(review);
  await world.exits(0, "verify", `origin/main..origin/${BRANCH}`);
});

test("a base that moves is taken in with a new receipt, and repaired for if the two fail together", async () => {
  const { world, origin } = await withForge();
  world.scripts.one = ({ attempt }) => finishing(write("src/one.txt", attempt === 1 ? "old\n" : "new\n"));
  await world.exits(3, "run", world.contract("one"));
  const head = origin.git("rev-parse", BRANCH);
  const tip = origin.push({ "other.txt": "x\n" });
  for (const _ of [1, 2]) await world.exits(3, "run");
  expect([origin.git("rev-parse", `${BRANCH}^@`), world.asked("one", 2)]).toEqual([`${tip}\n${head}`, []]);
  expect((await world.exits(0, "verify", `origin/main..origin/${BRANCH}`)).stdout).toContain("1 verified");
  origin.push({ "test/no-old.case": "! grep -rq old src\n" });
  await world.exits(3, "run");
  expect([origin.git("show", `${BRANCH}:src/one.txt`), await world.decisions("one")]).toEqual([
    "new",
    ["conflict → repair"],
  ]);
});

test("a reviewer's change to a protected path holds the next attempt, and is not undone", async () => {
  const { world, origin, squash } = await withForge();
  await world.exits(3, "run", world.contract("one"));
  const review = origin.push({ "ci/job.yml": "x\n" }, BRANCH);
  await world.exits(0, "unit", "steer", "one", "Reword it.");
  expect((await world.exits(3, "run")).stdout).toContain("ci/job.yml");
  expect([origin.git("rev-parse", BRANCH), world.asked("one", 2)]).toEqual([review, []]);
  squash();
  await world.exits(0, "run");
});

test("work that a merge overtakes is kept, and gets no second pull request", async () => {
  const { world, opened, squash } = await withForge();
  world.scripts.one = ({ attempt }) => finishing(write("src/one.txt", `draft ${attempt}\n`));
  await world.exits(3, "run", world.contract("one"));
  await world.exits(0, "unit", "steer", "one", "Again.");
  world.intercept = ({ turn }) => void (turn === 1 && squash());
  await world.exits(0, "run");
  expect([world.git("show", "refs/regulator/kept/one:src/one.txt"), opened().length]).toEqual(["draft 2", 1]);
});

test.each([
  ["rejected", "aborted", 1],
  ["verified", "closed", 1],
  ["fixed", "reported", 2],
])("a branch that is gone waits for a person, and %s leaves the unit %s", async (disposition, status, count) => {
  const { world, origin, opened } = await withForge();
  await world.exits(3, "run", world.contract("one"));
  origin.git("branch", "--delete", "--force", BRANCH);
  await world.exits(3, "run");
  const [{ id, command }] = await world.open();
  expect([command, opened().length]).toEqual(["regulator unit abort one", 1]);
  await world.exits(0, "obligation", "resolve", id, "--disposition", disposition);
  await world.run("run");
  expect([(await world.show("one")).unit.status, opened().length]).toEqual([status, count]);
});

test("a run that is killed as its branch arrives opens the one pull request when it goes on", async () => {
  const { world, origin, opened } = await withForge();
  const run = world.start("run", world.contract("one"));
  origin.hook("post-receive", `grep -q refs/heads || exit 0; rm hooks/post-receive; kill -9 ${run.child.pid}`);
  expect((await run.done).code).toBe(137);
  const head = origin.git("rev-parse", BRANCH);
  await world.exits(3, "run");
  expect([opened().length, origin.git("rev-parse", BRANCH)]).toEqual([1, head]);
});

test("a command whose answer is lost runs again only when a person says so", async () => {
  const { world, opened, forgeDoes } = await withForge();
  forgeDoes("rm forge.sh; kill -9 0");
  await world.exits(3, "run", world.contract("one"));
  expect((await world.exits(3, "run")).stdout).toContain("may or may not");
  expect(opened()).toEqual([]);
  await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "fixed");
  await world.exits(3, "run");
  expect(opened()).toHaveLength(1);
});

test("another clone that takes the same unit neither pushes nor opens, and sees the merge", async () => {
  const { world, origin, opened, squash } = await withForge();
  await world.exits(3, "run", world.contract("one"));
  const [head, other] = [origin.git("rev-parse", BRANCH), origin.clone()];
  await other.exits(3, "run", world.contract("one"));
  expect([origin.git("rev-parse", BRANCH), opened().length]).toEqual([head, 1]);
  squash();
  await other.exits(0, "run");
});

test("init writes the forge's commands, and a pull request needs a remote", async () => {
  const { world } = await published(() => ({ remote: undefined }));
  expect((await world.exits(2, "init", "--pull-requests", "hub")).stderr).toContain("glab");
  await world.exits(0, "init", "--pull-requests", "gh");
  const { remote, landing } = JSON.parse(world.read("regulator/config.json"));
  expect([remote, landing.pullRequest]).toEqual(["origin", expect.stringMatching(/^gh pr create /)]);
  expect([landing.feedback, landing.update]).toEqual([
    expect.stringContaining("feedback gh"),
    expect.stringMatching(/^gh pr edit /),
  ]);
  world.configure({ remote: undefined });
  expect((await world.exits(2, "status")).stderr).toContain("needs a remote");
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
  expect((await other.exits(0, "status")).stderr).toContain("Another clone changed unit asks first");
  const [aside] = readdirSync(join(other.dir, ".regulator/set-aside"));
  expect(other.read(`.regulator/set-aside/${aside}/signals.ndjson`)).toContain("Downwards.");
  for (const log of [record("signals.ndjson"), other.read(".regulator/signals.ndjson")])
    expect(log.match(/\w+wards/g)).toEqual(["Upwards"]);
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

/** A reviewer replaces the pull request's commits with one of their own, which has no trailer. */
function rewrite(origin) {
  origin.git("config", "receive.denyNonFastForwards", "false");
  const reviewer = origin.clone();
  reviewer.commit({ "src/one.txt": "better\n" });
  reviewer.git("push", "--force", "origin", `HEAD:refs/heads/${BRANCH}`);
}

test("a pull request that a reviewer rewrote and then merged closes its unit", async () => {
  const { world, origin } = await withForge();
  await world.exits(3, "run", world.contract("one"));
  rewrite(origin);
  const forge = origin.clone();
  forge.git("merge", "--no-ff", "--message=Merge 7", `origin/${BRANCH}`);
  forge.git("push");
  await world.exits(0, "run");
  expect((await world.show("one")).unit.landed).toBe(forge.head());
});

test("an attempt after a reviewer's rewrite starts from it, and what it replaces is kept", async () => {
  const { world, origin } = await withForge();
  world.scripts.one = ({ attempt }) => finishing(write(`src/a${attempt}.txt`, "x\n"));
  await world.exits(3, "run", world.contract("one"));
  rewrite(origin);
  await world.exits(0, "unit", "steer", "one", "Go on");
  expect((await world.exits(3, "run")).all).toContain("refs/regulator/kept/one");
  expect(origin.git("diff", "--name-only", "main", BRANCH)).toBe("src/a2.txt\nsrc/one.txt");
  expect(world.git("show", "refs/regulator/kept/one:src/a1.txt")).toBe("x");
});

test("someone else's branch of the same name is no rewrite of work that was never pushed", async () => {
  const { world, origin } = await withForge();
  rewrite(origin);
  origin.hook("pre-receive", "exit 1");
  world.scripts.one = ({ attempt }) => finishing(write(`src/a${attempt}.txt`, "x\n"));
  await world.run("run", world.contract("one"));
  origin.unhook("pre-receive");
  await world.exits(0, "unit", "steer", "one", "Go on");
  await world.exits(3, "run");
  expect(origin.git("diff", "--name-only", "main", BRANCH)).toBe("src/a1.txt\nsrc/a2.txt\nsrc/one.txt");
});

test.each([
  [
    'a pull request for branch "b" into branch "main" already exists:\nhttps://forge.example/pull/9',
    "merged: https://forge.example/pull/9",
  ],
  ["pull request already exists for these targets [id: 9]", "may or may not have a pull request"],
])("a pull request that was opened despite an error is found by the next run: %j", async (refusal, words) => {
  const { world, forgeDoes } = await withForge();
  forgeDoes("echo HTTP 502 >&2; exit 1");
  await world.exits(3, "run", world.contract("one"));
  forgeDoes(`echo '${refusal}' >&2; exit 1`);
  expect((await world.exits(3, "run")).all).toContain(words);
});
