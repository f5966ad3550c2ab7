// `setup.lock`: a unit edits the manifest, and the harness brings the lockfile up to date.
import { expect, test } from "bun:test";
import { bash, doubler, finishing, installed, ownFile, runTests, write } from "./support/world.ts";

const LOCK = "! grep missing deps.txt && sort deps.txt | cksum > deps.lock && echo > lock.tmp";
const SETUP = "sort deps.txt | cksum | cmp - deps.lock && cp deps.txt installed";
const MANIFEST = "a\nb\nc\nd\ne\n";

async function project(lock = LOCK) {
  const lockfile = Bun.spawnSync(["cksum"], { stdin: Buffer.from(MANIFEST) }).stdout;
  const world = await installed({
    ...doubler(),
    "deps.txt": MANIFEST,
    "deps.lock": lockfile,
    ".gitignore": "installed\n",
  });
  world.configure({ setup: { run: SETUP, lock, inputs: ["deps.txt", "deps.lock"], keep: ["installed"] } });
  return world;
}

const changed = (world) => world.git("diff", "--name-only", "HEAD^", "HEAD").split("\n");

test("a failure is told, the mended manifest is locked and installed, and only the inputs are committed", async () => {
  const world = await project();
  const tries = [write("deps.txt", "missing\n"), runTests, write("deps.txt", "found\n"), runTests];
  world.scripts.u = () => finishing(...tries, bash("cat installed"));
  await world.exits(0, "run", world.contract("u"));
  expect(world.results("u")[1]).toMatch(/lockfile could not be brought up to date.*^missing$/ms);
  expect([world.results("u")[4].trim(), changed(world)]).toEqual(["found", ["deps.lock", "deps.txt"]]);
});

test("it does not run for a unit that left the inputs alone", async () => {
  const world = await project("echo spoiled > deps.lock");
  world.scripts.u = ownFile;
  await world.exits(0, "run", world.contract("u"));
  expect(changed(world)).toEqual(["src/u.txt"]);
});

test("two units that each add a dependency both land, and no agent resolves the lockfile", async () => {
  const world = await project();
  const edits = { u: write("deps.txt", `first\n${MANIFEST}`), v: write("deps.txt", `${MANIFEST}last\n`) };
  world.scripts["*"] = ({ unit, attempt }) => (attempt === 1 ? finishing(edits[unit]) : finishing());
  world.startTogether("u", "v");
  await world.exits(0, "run", world.contract("u"), world.contract("v"));
  expect(world.read("deps.txt")).toBe(`first\n${MANIFEST}last\n`);
  expect(await world.decisions(world.landed()[1])).toEqual(["conflict → repair"]);
});

test("work by hand is locked, and after a conflict only the manifest is left to resolve", async () => {
  const world = await project();
  const worktree = (await world.exits(0, "unit", "start", "mine")).stdout.trim();
  world.put({ "deps.txt": "mine\n" }, worktree);
  world.scripts.u = () => finishing(write("deps.txt", "theirs\n"));
  await world.exits(0, "run", world.contract("u"));
  expect((await world.exits(1, "unit", "finish", "mine")).all).toMatch(/conflicts to resolve in: deps\.txt$/m);
  world.put({ "deps.txt": "mine\ntheirs\n" }, worktree);
  await world.exits(0, "unit", "finish", "mine");
  expect(changed(world)).toEqual(["deps.lock", "deps.txt"]);
});

test("a new manifest that a glob among the inputs matches is locked too", async () => {
  const world = await installed({ ...doubler(), "all.lock": "" });
  const lock = "cat packages/*/deps.txt > all.lock";
  world.configure({ setup: { run: "true", lock, inputs: ["all.lock", "**/deps.txt"] } });
  world.scripts.u = () => finishing(write("packages/new/deps.txt", "left-pad\n"));
  await world.exits(0, "run", world.contract("u"));
  expect(world.read("all.lock")).toBe("left-pad\n");
});

test("a change to the lockfile alone is left to resolve, since locking again would lose it", async () => {
  const world = await project();
  const worktree = (await world.exits(0, "unit", "start", "mine")).stdout.trim();
  world.put({ "deps.lock": "mine\n" }, worktree);
  world.commit({ "deps.lock": "theirs\n" });
  world.configure({ setup: { run: "true", lock: "true", inputs: ["deps.txt", "deps.lock"] } });
  expect((await world.exits(1, "unit", "finish", "mine")).all).toMatch(/conflicts to resolve in: deps\.lock$/m);
});
