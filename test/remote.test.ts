import { expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { published } from "./support/team.ts";
import { bash, finishing, installed, waitFor, write } from "./support/world.ts";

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

test("a run that is killed as its push arrives does not land the unit again", async () => {
  const { world, origin } = await published();
  const run = world.start("run", world.contract("one"));
  origin.hook("post-receive", `rm hooks/post-receive; kill -9 ${run.child.pid}`);
  expect((await run.done).code).toBe(137);
  await world.exits(0, "run");
  expect([origin.landed(), world.read("src/one.txt")]).toEqual([["one"], "one\n"]);
});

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

test("the operator's credentials reach neither the model, the records nor the remote", async () => {
  const { world, origin } = await published();
  world.env.GH_TOKEN = `env0${TOKEN}`;
  world.git("config", "http.extraheader", `Authorization: token header0${TOKEN}`);
  world.git("remote", "add", "mirror", `https://me:url0${TOKEN}@forge.example/x.git`);
  world.scripts.one = () => finishing(bash("env; git config --list"), write("src/one.txt", "x\n"));
  origin.hook("update", 'echo "no, $GH_TOKEN" >&2; exit 1');
  const { all } = await world.exits(3, "run", world.contract("one"));
  expect(all).toContain("Use a credential helper");
  origin.unhook("update");
  await world.exits(0, "run");
  expect(JSON.stringify(world.results("one"))).toContain("http.extraheader");
  const seen = [all, world.requests, world.lines("signals.ndjson"), origin.everything()];
  expect(JSON.stringify(seen)).not.toContain(TOKEN);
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
