// A pull request's reviewers and checks, with a forge that is a file. These need only git, and are too slow for `npm test`.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { BRANCH, comment, QUESTION, withReviewers } from "../test/support/team.ts";
import { finishing, WRONG, write } from "../test/support/world.ts";

async function underReview(records?: string) {
  const forge = await withReviewers(records);
  await forge.world.exits(3, "run", forge.world.contract("one"));
  return forge;
}

test("four rounds, each in a fresh clone, make five commits", async () => {
  const { origin, says, draft, body } = await underReview("remote");
  const comments = [];
  for (const round of [1, 2, 3, 4]) {
    comments.push(comment(round, `Round ${round}.`));
    says({ comments });
    await origin.clone().exits(3, "run");
  }
  expect([origin.git("rev-list", "--count", `main..${BRANCH}`), draft()]).toEqual(["5", "draft 5"]);
  expect(body()).toContain(origin.git("rev-parse", BRANCH));
});

test.each([
  ["the base has moved", "main"],
  ["a reviewer has pushed", BRANCH],
])("a rebase keeps a round that was made after %s", async (_name, branch) => {
  const { world, origin, says, merge } = await underReview();
  origin.push({ "src/theirs.txt": "x\n" }, branch);
  says({ comments: [comment(1, "Again.")] });
  await world.exits(3, "run");
  expect(origin.git("show", "--format=", "--name-only", `${BRANCH}^2`)).toBe("src/one.txt");
  merge(`switch ${BRANCH}`, "rebase --force-rebase main", "switch main", `merge --ff-only ${BRANCH}`);
  await world.exits(0, "run");
  expect([world.read("src/one.txt"), world.has("src/theirs.txt")]).toEqual(["draft 2\n", true]);
  await world.exits(0, "verify", "--rerun");
});

test("an undo takes back every round", async () => {
  const { world, origin, says, merge } = await underReview();
  world.scripts.one = () => finishing(write("src/second.txt", "x\n"));
  says({ comments: [comment(1, "Add more.")] });
  await world.exits(3, "run");
  merge(`merge --no-ff --no-edit origin/${BRANCH}`);
  await world.exits(0, "run");
  await world.exits(3, "unit", "undo", "one");
  expect(origin.git("ls-tree", "--name-only", "regulator/undo-one:src")).toBe("double.sh");
});

test("a failed check is repaired twice, then waits; a pass or a person's word starts afresh", async () => {
  const { world, checks, draft } = await underReview();
  const failing = async (times: number) => {
    for (let time = 0; time < times; time++) {
      checks({ lint: "passed", e2e: "failed" });
      await world.exits(3, "run");
    }
    return draft();
  };
  expect(await failing(4)).toBe("draft 3");
  expect(world.asked("one", 2)[0].opening).toContain("Log of e2e.");
  expect(world.lines("outbox").at(-1)).toMatchObject({
    concern: "landing",
    command: expect.stringContaining("unit steer one"),
  });
  checks({ e2e: "passed" });
  await world.exits(3, "run");
  expect(await world.open()).toMatchObject([{ obstacle: "pull-request" }]);
  expect(await failing(3)).toBe("draft 5");
  await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "fixed");
  expect(await failing(3)).toBe("draft 7");
});

test("repairs that change nothing are counted too", async () => {
  const { world, checks } = await underReview();
  world.scripts.one = () => finishing();
  checks({ e2e: "failed" });
  await world.exits(3, "run");
  expect([(await world.show("one")).unit.attempts, await world.open()]).toMatchObject([3, [{ obstacle: "red-check" }]]);
});

test("a closed pull request gets no work, no push and no successor until a person says so", async () => {
  const { world, origin, says, opened } = await underReview();
  const head = origin.git("rev-parse", BRANCH);
  origin.push({ "theirs.txt": "x\n" });
  says({ state: "closed", comments: [comment(1, "Not wanted.")] });
  for (const _ of [1, 2]) await world.exits(3, "run");
  expect([origin.git("rev-parse", BRANCH), opened().length, world.asked("one", 2)]).toEqual([head, 1, []]);
  expect(await world.open()).toMatchObject([{ obstacle: "pull-request-closed", command: "regulator unit abort one" }]);
  says();
  await world.exits(3, "run");
  expect(await world.open()).toMatchObject([{ obstacle: "pull-request" }]);
  says({ state: "closed" });
  await world.exits(3, "run");
  await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "fixed");
  await world.exits(3, "run");
  expect(opened()).toHaveLength(2);
});

test("the forge's word closes a unit that was squashed in a changed form, and not one that the base lacks", async () => {
  const { world, origin, says, squash } = await underReview();
  says({ state: "merged" });
  expect((await world.exits(3, "run")).stdout).toContain("does not have its change");
  origin.push({ "src/one.txt": "polished\n" }, BRANCH);
  squash();
  await world.exits(0, "run");
});

test("a repair that arrived, though its push failed, is found on the base after a squash", async () => {
  const { world, origin, says, squash, draft } = await underReview();
  says({ comments: [comment(1, "Again.")] });
  origin.hook("post-receive", `grep -q ${BRANCH} || exit 0; mv '${origin.path}' '${origin.path}.away'; kill -9 $PPID`);
  expect((await world.exits(3, "run")).stdout).toContain("cannot be fetched");
  origin.comeBack();
  origin.unhook("post-receive");
  expect(draft()).toBe("draft 2");
  squash();
  await world.exits(0, "run");
});

test.each([
  ["no JSON", "<html>"],
  ["nothing", ""],
  ["an unknown state", { state: "CLOSED", comments: [comment(1, "Again.")] }],
  ["one bad entry", { state: "open", comments: [comment(1, "Again."), { author: "lead" }] }],
])("feedback that is %s changes nothing, and is reported", async (_name, printed) => {
  const { world } = await underReview();
  const before = [await world.open(), world.read(".regulator/units/one/unit.json")];
  world.put({ "feedback.json": printed }, world.root);
  for (const _ of [1, 2]) expect((await world.exits(3, "run")).stderr).toContain("landing.feedback failed");
  expect([await world.open(), world.read(".regulator/units/one/unit.json")]).toEqual(before);
  expect(world.lines("outbox").at(-1).text).toContain("reviewers are not heard");
});

test("a body that could not be refreshed is refreshed by the next run, once", async () => {
  const { world, says, forgeDoes, body } = await underReview();
  says({ comments: [comment(1, "Again.")] });
  forgeDoes("echo rate limited >&2; exit 1");
  expect((await world.exits(3, "run")).stderr).toContain("rate limited");
  forgeDoes("");
  for (const _ of [1, 2]) await world.exits(3, "run");
  expect([body().split("\n")[0], world.read(join(world.root, "updated"))]).toEqual([
    "Draft 2.",
    "https://forge.example/pull/7\n",
  ]);
});

test("a comment answers a unit that has paused on a question", async () => {
  const { world, says, draft } = await underReview();
  world.scripts.one = ({ attempt }) => (attempt === 2 ? [QUESTION] : finishing(write("src/one.txt", "answered\n")));
  says({ comments: [comment(1, "Round it.")] });
  for (const _ of [1, 2]) await world.exits(3, "run");
  expect(await world.open()).toMatchObject([{ concern: "interaction" }]);
  says({ comments: [comment(1, "Round it."), comment(2, "Downwards.")] });
  await world.exits(3, "run");
  expect([draft(), world.asked("one", 3)[0].opening]).toEqual(["answered", expect.stringContaining("Downwards.")]);
});

test("a reviewer's push gets a receipt if it passes, and is neither called verified nor undone if it fails", async () => {
  const { world, origin } = await underReview();
  const broken = origin.push({ "src/double.sh": WRONG }, BRANCH);
  const { all } = await world.exits(3, "run");
  expect([origin.git("rev-parse", BRANCH), world.asked("one", 2)]).toEqual([broken, []]);
  expect(all).toContain("is not verified");
  expect(all).not.toMatch(/(?<!not )verified/);
  origin.push({ "src/double.sh": "echo $(($1 + $1))\n" }, BRANCH);
  await world.exits(3, "run");
  await world.exits(0, "verify", "--rerun", `origin/main..origin/${BRANCH}`);
  expect(origin.git("notes", "--ref=regulator", "show", BRANCH)).toContain("src/double.sh");
});

test("what a person accepted does not cover a reviewer's later push, and does cover a moved base", async () => {
  const { world, origin } = await withReviewers();
  world.configure({ review: { person: true } });
  world.git("push", "--quiet");
  const accept = async () => {
    await world.exits(0, "unit", "accept", "one", "review");
    await world.exits(3, "run");
  };
  await world.exits(3, "run", world.contract("one"));
  await accept();
  origin.push({ "theirs.txt": "x\n" });
  await world.exits(3, "run");
  expect(origin.git("rev-list", "--count", `${BRANCH}..main`)).toBe("0");
  const pushed = origin.push({ "src/unread.txt": "x\n" }, BRANCH);
  await world.exits(3, "run");
  expect([origin.git("rev-parse", BRANCH), await world.open()]).toMatchObject([pushed, [{ concern: "acceptance" }]]);
  await accept();
  expect([origin.git("rev-parse", `${BRANCH}^2`), world.asked("one", 2)]).toEqual([pushed, []]);
});

test("land opens a pull request with the person's commits, pushes their later ones, and leaves it to them", async () => {
  const { world, origin, opened, says, checks } = await withReviewers();
  world.git("switch", "--quiet", "--create", "one");
  for (const name of ["a", "b"]) {
    world.commit({ [`src/${name}.txt`]: "x\n" });
    await world.exits(3, "land", "one");
    expect(origin.git("rev-list", BRANCH)).toContain(world.head());
  }
  const waitsOn = async () => {
    await world.exits(3, "run");
    return (await world.open()).map(({ obstacle }) => obstacle);
  };
  checks({ e2e: "failed" });
  expect(await waitsOn()).toEqual(["red-check"]);
  says({ comments: [comment(1, "Reword it.")] });
  origin.push({ "src/a.txt": "theirs\n" });
  expect(await waitsOn()).toEqual(["unverified-head"]);
  expect([opened().length, world.requests, world.approvals]).toEqual([1, [], []]);
});

/** A person's branch `one`, with these files, whose pull request is open. */
async function branchUnderReview(files: Record<string, string> = { "src/a.txt": "a\n" }, records?: string) {
  const forge = await withReviewers(records);
  const { world, origin } = forge;
  world.git("switch", "--quiet", "--create", "one");
  world.commit(files);
  await world.exits(3, "land", "one");
  return { ...forge, changed: (branch = BRANCH) => origin.git("diff", "--name-only", `main...${branch}`).split("\n") };
}

test.each([
  ["is deleted", ["push origin main :regulator/one"]],
  ["stays", ["push origin main"]],
])("newer work gets a new pull request once the old one is merged and its branch %s", async (_name, pushes) => {
  const { world, origin, says, opened } = await branchUnderReview();
  const forge = origin.clone();
  for (const command of [`merge --squash origin/${BRANCH}`, "commit --message=Squashed", ...pushes])
    forge.git(...command.split(" "));
  says({ state: "merged" });
  world.commit({ "src/b.txt": "b\n" });
  await world.exits(3, "land", "one");
  expect([origin.git("diff", "--name-only", "main", BRANCH), opened().length]).toEqual(["src/b.txt", 2]);
});

test("newer work that waits for a person is not closed by the trailer of its older pull request", async () => {
  const { world, merge } = await branchUnderReview();
  world.commit({ ".github/workflows/ci.yml": "name: ci\n" });
  await world.exits(3, "land", "one");
  merge(`merge --no-ff --no-edit origin/${BRANCH}`);
  await world.exits(3, "run");
  expect((await world.show("one")).unit.status).toBe("blocked");
});

test("a red head is brought up to date, and is repaired if it stays red while the base keeps moving", async () => {
  const { world, origin, checks, draft } = await underReview();
  for (const round of [1, 2]) {
    checks({ e2e: "failed" });
    origin.push({ [`theirs-${round}.txt`]: "x\n" });
    await world.exits(3, "run");
    expect([origin.git("rev-list", "--count", `${BRANCH}..main`), draft()]).toEqual(["0", `draft ${round}`]);
  }
});

test("a reviewer's head gets its receipt though a check fails on it", async () => {
  const { world, origin, checks } = await branchUnderReview();
  origin.push({ "src/theirs.txt": "x\n" }, BRANCH);
  checks({ required: "failed" });
  await world.exits(3, "run");
  expect(origin.git("notes", "--ref=regulator", "show", BRANCH)).toContain("src/theirs.txt");
});

const REBASE = [`switch ${BRANCH}`, "rebase --force-rebase main", "switch main", `merge --ff-only ${BRANCH}`];

test("an amended branch replaces its earlier self and keeps a reviewer's commit, even through a rebase", async () => {
  const { world, origin, changed, merge } = await branchUnderReview({ "src/a.txt": "tpyo\n", "src/dump.txt": "x\n" });
  origin.push({ "src/theirs.txt": "x\n" }, BRANCH);
  await world.exits(3, "run");
  world.git("rm", "--quiet", "src/dump.txt");
  for (const text of ["typo", "no typo"]) {
    world.put({ "src/a.txt": `${text}\n` });
    world.git("commit", "--quiet", "--all", "--amend", "--no-edit");
    await world.exits(3, "land", "one");
    expect([changed(), origin.git("show", `${BRANCH}:src/a.txt`)]).toEqual([["src/a.txt", "src/theirs.txt"], text]);
  }
  const tree = origin.git("rev-parse", `${BRANCH}^{tree}`);
  merge(...REBASE);
  expect(origin.git("rev-parse", "main^{tree}")).toBe(tree);
});

test("a commit that was dropped from the base holds the pull request, and the next one is without it", async () => {
  const { world, origin } = await withReviewers();
  origin.push({ "customers.csv": "private\n" });
  await world.exits(3, "run", world.contract("one"));
  const head = origin.git("rev-parse", BRANCH);
  origin.git("update-ref", "refs/heads/main", "main^");
  origin.push({ "other.txt": "x\n" });
  expect((await world.exits(3, "run")).all).toContain("would bring back");
  expect(origin.git("rev-parse", BRANCH)).toBe(head);
  origin.git("branch", "--delete", "--force", BRANCH);
  await world.exits(3, "run");
  await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "fixed");
  await world.exits(3, "run");
  expect(origin.git("log", "--format=", "--name-only", `main..${BRANCH}`)).toBe("src/one.txt");
});

test("a branch that was refused goes on in the same pull request once it is mended", async () => {
  const { world, opened, changed } = await branchUnderReview();
  world.commit({ "src/double.sh": WRONG });
  await world.exits(1, "land", "one");
  world.git("reset", "--quiet", "--hard", "HEAD^");
  world.commit({ "src/b.txt": "b\n" });
  await world.exits(3, "land", "one");
  expect([changed(), opened().length]).toEqual([["src/a.txt", "src/b.txt"], 1]);
});

test("a comment that leads to no change leaves an acceptance standing", async () => {
  const { world, says } = await withReviewers();
  world.scripts.one = () => finishing(write(".github/workflows/ci.yml", "name: ci\n"));
  await world.exits(3, "run", world.contract("one"));
  await world.exits(0, "unit", "accept", "one", "guarded");
  await world.exits(3, "run");
  says({ comments: [comment(1, "LGTM")] });
  await world.exits(3, "run");
  expect(world.asked("one", 2)).not.toEqual([]);
  expect(await world.open()).toMatchObject([{ obstacle: "pull-request" }]);
});

test("a reviewer's edit to an existing test waits for an acceptance, and then gets its receipt", async () => {
  const { world, origin } = await underReview();
  origin.push({ "src/double.sh": WRONG, "test/doubles.case": 'test "$(sh src/double.sh 1)" -eq 3\n' }, BRANCH);
  await world.exits(3, "run");
  await world.exits(0, "unit", "accept", "one", "inherited-tests");
  await world.exits(3, "run");
  expect(origin.git("notes", "--ref=regulator", "show", BRANCH)).toContain("test/doubles.case");
  expect(world.asked("one", 2)).toEqual([]);
});

test("work by hand goes to no model for a comment, a check or a conflict, until its unit is steered", async () => {
  const { world, origin, says, checks, draft } = await withReviewers();
  await world.exits(0, "unit", "start", "one", "--task", "My own work");
  const [, worktree] = /^worktree (.*)\nHEAD \w+\nbranch refs.heads.unit.one$/m.exec(
    world.git("worktree", "list", "--porcelain"),
  );
  world.put({ "src/one.txt": "mine\n" }, worktree);
  await world.exits(3, "unit", "finish", "one");
  const events = [
    () => says({ comments: [comment(1, "I will look tomorrow.")] }),
    () => checks({ e2e: "failed" }),
    () => origin.push({ "src/one.txt": "theirs\n" }),
  ];
  for (const happen of events) {
    happen();
    await world.exits(3, "run");
    expect([world.requests, draft()]).toEqual([[], "mine"]);
  }
  await world.exits(0, "unit", "steer", "one", "Finish it.");
  await world.exits(3, "run");
  expect(draft()).toBe("draft 2");
});

test("a rebase that keeps the ids of a person's commits closes their unit, and an undo takes back all", async () => {
  const { world, merge, changed } = await branchUnderReview();
  world.commit({ "src/b.txt": "b\n" });
  await world.exits(3, "land", "one");
  merge(`merge --ff-only ${world.head()}`);
  await world.exits(0, "run");
  await world.exits(3, "unit", "undo", "one");
  expect(changed("regulator/undo-one")).toEqual(["src/a.txt", "src/b.txt"]);
});

test.each([
  ["remote", "so this one is unit one-2"],
  ["local", "holds other work of the same name"],
])("two people's branches of one name are kept apart, with %s records", async (records, words) => {
  const { origin, changed } = await branchUnderReview(undefined, records);
  const other = origin.clone();
  other.git("switch", "--quiet", "--create", "one");
  other.commit({ "src/bob.txt": "x\n" });
  other.git("commit", "--quiet", "--amend", "--no-edit", "--author=Bob <bob@example.com>");
  expect((await other.exits(3, "land", "one")).all).toContain(words);
  expect(changed()).toEqual(["src/a.txt"]);
});

test("a rebase keeps what reached the base under another id before its branch was rewritten", async () => {
  const { world, origin, merge } = await branchUnderReview();
  const first = world.head();
  world.commit({ "src/b.txt": "b\n" });
  await world.exits(3, "land", "one");
  origin.push({ "src/other.txt": "x\n" });
  const colleague = origin.clone();
  colleague.git("cherry-pick", first);
  colleague.git("push", "--quiet");
  world.git("fetch", "--quiet");
  world.git("rebase", "--quiet", "origin/main");
  await world.exits(3, "land", "one");
  merge(...REBASE);
  expect(["a", "b"].map((name) => origin.git("show", `main:src/${name}.txt`))).toEqual(["a", "b"]);
});

test("a rebase lands a commit that was dropped from its pull request and then restored", async () => {
  const { world, origin, merge } = await branchUnderReview();
  world.commit({ "src/b.txt": "b\n" });
  const second = world.head();
  await world.exits(3, "land", "one");
  world.git("reset", "--quiet", "--hard", "HEAD^");
  await world.exits(3, "land", "one");
  world.git("reset", "--quiet", "--hard", second);
  world.commit({ "src/c.txt": "c\n" });
  await world.exits(3, "land", "one");
  merge(...REBASE);
  expect(["a", "b", "c"].map((name) => origin.git("show", `main:src/${name}.txt`))).toEqual(["a", "b", "c"]);
});
