// `land REF`: a branch that was made elsewhere, in a repository with no model.
import { expect, test } from "bun:test";
import { doubler, emptyWorld, installed, RIGHT, SUITE, type World, WRONG } from "./support/world.ts";

async function withoutModel() {
  const world = emptyWorld();
  world.commit(doubler());
  await world.exits(0, "init", "--test", SUITE);
  return world;
}

function commitOn(world: World, branch: string, files: Record<string, string>) {
  world.git("switch", "--quiet", ...(world.git("branch", "--list", branch) ? [] : ["--create"]), branch);
  world.commit(files);
  world.git("switch", "--quiet", "main");
  return world.head(branch);
}

test("a refused branch leaves nothing to run, lands once it is mended, and can land again later", async () => {
  const world = await withoutModel();
  expect((await world.exits(0, "doctor")).stdout).toContain("No model is configured");
  commitOn(world, "fix/it", { "src/double.sh": WRONG, "src/new.txt": "x\n" });
  expect((await world.exits(1, "land", "fix/it")).stderr).toContain("doubles");
  await world.exits(0, "run");
  const mended = commitOn(world, "fix/it", { "src/double.sh": RIGHT });
  await world.exits(1, "land", "fix/it", "--accept", "test -e src/other.txt");
  await world.exits(0, "land", "fix/it", "--title", "Add it");
  expect([world.head("main^2"), world.head("fix/it"), world.git("log", "-1", "--format=%s")]).toEqual([
    mended,
    mended,
    "Add it",
  ]);
  await world.exits(0, "land", "fix/it");
  commitOn(world, "fix/it", { "src/more.txt": "x\n" });
  await world.exits(0, "land", "fix/it");
  expect([world.landed(), world.git("for-each-ref", "refs/regulator/kept", "refs/heads/unit")]).toEqual([
    ["fix-it", "fix-it-2"],
    "",
  ]);
  expect((await world.exits(0, "verify")).stdout).toContain("2 verified");
  expect((await world.exits(2, "land", "nothing")).stderr).toContain("names no commit");
});

test("a branch that is checked out is held to the base's settings, not its own older ones", async () => {
  const world = await withoutModel();
  commitOn(world, "old", { "src/banned.txt": "x\n" });
  world.configure({ checks: { banned: "test ! -e src/banned.txt" } });
  world.git("switch", "--quiet", "old");
  expect((await world.exits(1, "land", "HEAD")).stderr).toContain("banned");
});

test("a run that goes on with a branch hands it to no model", async () => {
  const world = await installed();
  commitOn(world, "late", { "src/a.txt": "mine\n" });
  world.put({ "src/double.sh": "edited\n" });
  await world.exits(3, "land", "late");
  world.commit({ "src/double.sh": RIGHT, "src/a.txt": "theirs\n" });
  await world.exits(1, "run");
  expect([(await world.show("late")).unit.status, world.requests]).toEqual(["aborted", []]);
});

test("a changed test waits for a person, whose acceptance is for that commit alone", async () => {
  const world = await withoutModel();
  commitOn(world, "triple", { "src/double.sh": WRONG, "test/doubles.case": 'test "$(sh src/double.sh 1)" -eq 3\n' });
  await world.exits(3, "land", "triple");
  await world.exits(0, "unit", "accept", "triple", "inherited-tests");
  commitOn(world, "triple", { "test/doubles.case": "true\n" });
  await world.exits(3, "land", "triple");
  await world.exits(0, "unit", "accept", "triple", "inherited-tests");
  await world.exits(0, "land", "triple");
  expect(world.landed()).toEqual(["triple"]);
});

test("a branch that is older than a check is judged as merged, and can be accepted", async () => {
  const world = await withoutModel();
  commitOn(world, "old", { ".github/workflows/ci.yml": "name: ci\n" });
  world.commit({ "scripts/lint.sh": "true\n" });
  world.configure({ checks: { lint: "sh scripts/lint.sh" } });
  await world.exits(3, "land", "old");
  await world.exits(0, "unit", "accept", "old", "guarded");
  await world.exits(0, "land", "old");
  expect(world.landed()).toEqual(["old"]);
});
