import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { readIfThere } from "../src/system/files.ts";
import { published } from "./support/team.ts";
import { bash, finishing, report, runTests, write } from "./support/world.ts";

const BRANCH = "regulator/one";

/** Its command notes each call, after running the file `forge.sh` if there is one. */
async function withForge(landing = {}, records = "local") {
  const { world, origin } = await published(({ root }) => ({
    protected: ["ci/"],
    records,
    landing: {
      ...landing,
      pullRequest: `cd '${root}'; [ ! -e forge.sh ] || . ./forge.sh
        echo "$REGULATOR_BRANCH $REGULATOR_BASE $REGULATOR_TITLE" >> opened; cp "$REGULATOR_BODY_FILE" body
        echo Opening; echo https://forge.example/pull/7; echo done >&2`,
    },
  }));
  const merge = (...commands: string[]) => {
    const forge = origin.clone();
    for (const command of [...commands, `push origin main :${BRANCH}`]) forge.git(...command.split(" "));
  };
  return {
    world,
    origin,
    merge,
    squash: () => merge(`merge --squash origin/${BRANCH}`, "commit --message=Squashed"),
    opened: () => readIfThere(join(world.root, "opened"))?.trim().split("\n") ?? [],
    forgeDoes: (script: string) => world.put({ "forge.sh": script }, world.root),
  };
}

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

test.each([
  ["a merge", [`merge --no-ff --no-edit origin/${BRANCH}`]],
  ["a rebase", [`switch ${BRANCH}`, "rebase main", "switch main", `merge --ff-only ${BRANCH}`]],
  ["a squash", [`merge --squash origin/${BRANCH}`, "commit --message=Squashed"]],
])("%s closes the unit, even once the base has changed the same lines again", async (name, commands) => {
  const { world, origin, opened, merge } = await withForge();
  world.scripts.one = () => finishing(write("src/a.txt", "a\n"), runTests, write("src/b.txt", "b\n"));
  await world.exits(3, "run", world.contract("one"));
  origin.push({ "before.txt": "x\n" });
  merge(...commands);
  origin.push({ "src/a.txt": "changed since\n" });
  await world.exits(0, "run");
  expect([opened().length, await world.open(), world.read("src/b.txt")]).toEqual([1, [], "b\n"]);
  expect((await world.show("one")).unit.kept).toBeUndefined();
  const refusal = name === "a rebase" ? "may not be all of unit one" : "cannot be undone";
  expect((await world.exits(1, "unit", "undo", "one")).stderr).toContain(refusal);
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

test("a base that moves is tried again and pushes nothing, unless the two fail together", async () => {
  const { world, origin } = await withForge();
  world.scripts.one = ({ attempt }) => finishing(write("src/one.txt", attempt === 1 ? "old\n" : "new\n"));
  await world.exits(3, "run", world.contract("one"));
  const head = origin.git("rev-parse", BRANCH);
  origin.push({ "other.txt": "x\n" });
  await world.exits(3, "run");
  expect(origin.git("rev-parse", BRANCH)).toBe(head);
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
  expect([command.includes("obligation resolve"), opened().length]).toEqual([true, 1]);
  await world.exits(0, "obligation", "resolve", id, "--disposition", disposition);
  await world.run("run");
  expect([(await world.show("one")).unit.status, opened().length]).toEqual([status, count]);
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

test("a run that is killed as its branch arrives opens the one pull request when it goes on", async () => {
  const { world, origin, opened } = await withForge();
  const run = world.start("run", world.contract("one"));
  origin.hook("post-receive", `rm hooks/post-receive; kill -9 ${run.child.pid}`);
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

test("a fresh clone sees a squash, though the branch is gone and it never had the head", async () => {
  const { world, origin, squash } = await withForge({}, "remote");
  await world.exits(3, "run", world.contract("one"));
  squash();
  await origin.clone().exits(0, "run");
});

test("init writes the forge's command, and a pull request needs a remote", async () => {
  const { world } = await published(() => ({ remote: undefined }));
  expect((await world.exits(2, "init", "--pull-requests", "hub")).stderr).toContain("glab");
  await world.exits(0, "init", "--pull-requests", "gh");
  const { remote, landing } = JSON.parse(world.read("regulator/config.json"));
  expect([remote, landing.pullRequest]).toEqual(["origin", expect.stringMatching(/^gh pr create /)]);
  world.configure({ remote: undefined });
  expect((await world.exits(2, "status")).stderr).toContain("needs a remote");
});
