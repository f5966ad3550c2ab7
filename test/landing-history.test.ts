// What a landing adds to the base's history.

import { expect, test } from "bun:test";
import { History } from "../src/landing/history.ts";
import { Repo } from "../src/system/repo.ts";
import { bash, call, doubler, finishing, installed, ownFile, report, runTests, write } from "./support/world.ts";

const subjects = (world, range) => world.git("log", "--topo-order", "--format=%s", range).split("\n");

test("an agent's checkpoints, and the merge that repaired its conflict, land as one commit under its title", async () => {
  const world = await installed();
  world.scripts.u = ({ attempt }) => [
    write("src/list.txt", "SCRATCH\n"),
    call("commit", { message: "Try" }),
    write("src/list.txt", `ours ${attempt}\n`),
    runTests,
    report({ title: "Add a list" }),
  ];
  world.intercept = ({ attempt, turn }) => attempt === 1 && turn === 0 && world.commit({ "src/list.txt": "theirs\n" });
  await world.exits(0, "run", world.contract("u"));
  expect([subjects(world, "HEAD^.."), world.head("HEAD^2^"), world.read("src/list.txt")]).toEqual([
    ["Add a list", "Add a list"],
    world.head("HEAD^"),
    "ours 2\n",
  ]);
  expect(world.git("log", "-p")).not.toContain("SCRATCH");
});

test("a rebase of the base keeps the record of an agent's unit and of a person's, and each can still be undone", async () => {
  const world = await installed();
  world.git("branch", "upstream");
  world.scripts.u = ownFile;
  await world.exits(0, "run", world.contract("u"));
  const dir = (await world.exits(0, "unit", "start", "mine")).stdout.trim();
  world.put({ "src/mine.txt": "" }, dir);
  world.git("-C", dir, "add", ".");
  world.git("-C", dir, "commit", "--message=All of it");
  await world.exits(0, "unit", "finish", "mine");
  world.git("switch", "upstream");
  world.commit({ "theirs.txt": "" });
  world.git("rebase", "upstream", "main");
  expect([world.landed(), subjects(world, "upstream..")]).toEqual([
    ["u", "mine"],
    ["All of it", "Land: Work on u."],
  ]);
  await world.exits(0, "unit", "undo", "u");
  expect(["src/u.txt", "src/mine.txt"].map(world.has)).toEqual([false, true]);
});

test("a person's own commits land with their authors and words, and none of the harness's between them", async () => {
  const world = await installed();
  world.scripts.u = () => [
    bash("touch src/agent.txt"),
    call("ask_human", { kind: "choice", subject: "A", question: "A?" }),
  ];
  await world.exits(3, "run", world.contract("u"));
  world.commit({ "later.txt": "" });
  await world.exits(0, "answer", (await world.open())[0].id, "Leave it to me.");
  const dir = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  for (const name of ["one", "two"]) {
    world.put({ [`src/${name}.txt`]: "" }, dir);
    world.git("-C", dir, "add", ".");
    world.git("-C", dir, "commit", `--message=Add ${name}\n\nFixes #1`, "--author=pair <pair@example.com>");
  }
  world.put({ "src/rest.txt": "" }, dir);
  await world.exits(0, "unit", "finish", "u", "--title", "Add the rest");
  expect(world.git("log", "--format=%an: %s", "--name-only", "HEAD^..HEAD^2").split(/\n+/)).toEqual([
    ...["operator: Add the rest", "src/rest.txt"],
    ...["pair: Add two", "src/two.txt"],
    ...["pair: Add one", "src/agent.txt", "src/one.txt"],
  ]);
  expect(world.git("log", "-1", "--format=%B", "HEAD^2^")).toBe("Add two\n\nFixes #1\n\nRegulator-Part-Of: u");
});

test("undo takes back each commit of a landing that came in rounds", async () => {
  const world = await installed();
  world.scripts.u = () => finishing(write("src/first.txt", ""));
  await world.exits(0, "run", world.contract("u"));
  world.git("reset", "--hard", "HEAD^2");
  world.commit({ "src/second.txt": "" });
  world.git("commit", "--amend", "--reuse-message=HEAD^");
  await world.exits(0, "unit", "undo", "u");
  expect(["src/first.txt", "src/second.txt"].map(world.has)).toEqual([false, false]);
});

test("a new clone finds the landings above and behind a person's merge, and none that a landing only brought along", async () => {
  const world = await installed();
  const land = (id) => world.git("commit", "--allow-empty", `--message=Land\n\nRegulator-Unit: ${id}`);
  const merge = (id, message) => {
    world.git("switch", "--create", id);
    land(id);
    world.git("switch", "main");
    world.git("merge", "--no-ff", `--message=${message}`, id);
  };
  land("first");
  merge("pulled", "Pull");
  merge("brought", "Land\n\nRegulator-Unit: last");
  const home = { read: () => undefined };
  const history = new History(await Repo.find(world.dir), { tip: async () => world.head() }, home);
  await history.catchUp();
  expect([...history.units()]).toEqual(["last", "pulled", "first"]);
});

/** Starts a unit by hand. Gives its worktree, and the call that commits there. */
async function byHand(world, id) {
  const dir = (await world.exits(0, "unit", "start", id)).stdout.trim();
  const commit = (files, ...flags) => {
    world.put(files, dir);
    world.git("-C", dir, "add", ".");
    world.git("-C", dir, "commit", ...flags);
  };
  return { dir, commit };
}

test("a person's commits that conflict with the base land as one, with their words and authors", async () => {
  const world = await installed();
  const { commit } = await byHand(world, "u");
  commit({ "list.txt": "mine\n" }, "--message=Start a list");
  commit({ "more.txt": "" }, "--message=Add more", "--author=pair <pair@example.com>");
  world.commit({ "list.txt": "theirs\n" });
  await world.exits(1, "unit", "finish", "u");
  commit({ "list.txt": "both\n" }, "--no-edit");
  await world.exits(0, "unit", "finish", "u");
  expect(world.git("log", "--format=%an: %B", "HEAD^..HEAD^2")).toStartWith(
    "operator: Start a list\n\nAdd more\n\nCo-authored-by: pair <pair@example.com>\nRegulator-Unit: u\n",
  );
});

test("work by hand is not taken in the middle of a rebase, and after one of the base all of it is undone", async () => {
  const world = await installed();
  world.git("branch", "upstream");
  const { dir, commit } = await byHand(world, "u");
  for (const name of ["one", "two"]) commit({ [name]: "" }, `--message=Add ${name}`);
  expect(() => world.git("-C", dir, "rebase", "--exec=false", "main")).toThrow();
  expect((await world.exits(1, "unit", "finish", "u")).stderr).toContain("A rebase or a cherry-pick is under way");
  world.git("-C", dir, "rebase", "--abort");
  await world.exits(0, "unit", "finish", "u");
  world.git("switch", "upstream");
  world.commit({ theirs: "" });
  world.git("rebase", "upstream", "main");
  await world.exits(0, "unit", "undo", "u");
  expect(["one", "two", "theirs"].map(world.has)).toEqual([false, false, true]);
});

test("undo brings back the very bytes, though git would now convert their line endings", async () => {
  const world = await installed({ ...doubler(), "list.txt": "a\r\nb\r\n" });
  world.commit({ ".gitattributes": "*.txt text\n" });
  const before = world.head("HEAD^{tree}");
  world.scripts.u = () => finishing(bash("echo c >> list.txt"));
  await world.exits(0, "run", world.contract("u"));
  await world.exits(0, "unit", "undo", "u");
  expect(world.head("HEAD^{tree}")).toBe(before);
});

test("a submodule that is added by hand is refused with the way out, and its unit can be aborted", async () => {
  const world = await installed();
  const { dir } = await byHand(world, "u");
  world.git("-C", dir, "-c", "protocol.file.allow=always", "submodule", "add", world.dir, "lib");
  expect((await world.exits(1, "unit", "finish", "u")).all).toContain("a person's to add, on the base");
  await world.exits(0, "unit", "abort", "u");
});

test("a branch that was landed is not called dropped after a rebase of the base, and can be undone", async () => {
  const world = await installed();
  world.git("branch", "upstream");
  world.git("switch", "--create", "feature");
  world.commit({ mine: "" });
  world.git("switch", "main");
  await world.exits(0, "land", "feature");
  world.git("switch", "upstream");
  world.commit({ theirs: "" });
  world.git("rebase", "upstream", "main");
  expect((await world.exits(0, "status")).stdout).not.toContain("dropped");
  await world.exits(0, "unit", "undo", "feature");
  expect(["mine", "theirs"].map(world.has)).toEqual([false, true]);
});
