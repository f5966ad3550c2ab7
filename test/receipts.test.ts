// What the kernel says from git alone: `verify`, `land --check` and signed receipts.
import { describe, expect, test } from "bun:test";
import { generateKeyPairSync } from "node:crypto";
import { join } from "node:path";
import { lands, stopped } from "./support/verdicts.ts";
import { doubler, finishing, installed, report, runTests, WRONG, write } from "./support/world.ts";

const noteOf = (world, commit = "HEAD") => JSON.parse(world.git("notes", "--ref=regulator", "show", commit));
const setNote = (world, note) => world.git("notes", "--ref=regulator", "add", "-f", "-m", JSON.stringify(note));
const newest = async (world, ...flags) => (await world.json("verify", ...flags, "HEAD^..HEAD")).commits[0];
const WEAKENED = { "src/double.sh": WRONG, "test/doubles.case": "true\n" };

/** Commits `files` as a unit's landing, with a copy of the last receipt that `edit` may change. */
function forge(world, files, edit = (_predicate) => {}) {
  const [note, parent] = [noteOf(world), world.head()];
  world.commit(files);
  world.git("commit", "--amend", "--quiet", "--message=Forged\n\nRegulator-Unit: forged");
  const changes = world
    .git("diff-tree", "-r", "HEAD^", "HEAD")
    .split("\n")
    .map((line) => {
      const [oldMode, newMode, before, after, , path] = line.slice(1).split(/\s/);
      return { status: "modified", path, before: `${oldMode} ${before}`, after: `${newMode} ${after}` };
    });
  const { facts } = note.predicate;
  Object.assign(facts, { commit: world.head(), parent, diff: { tree: world.head("HEAD^{tree}"), changes } });
  [note.subject[0].digest.gitCommit, facts.contract.unit] = [world.head(), "forged"];
  edit(note.predicate);
  setNote(world, note);
}

async function landedOnce() {
  const world = await installed();
  await lands(world, "first", finishing(write("src/a.txt", "a\n")));
  return world;
}

function keyFor(world, name) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519");
  world.put({ [name]: privateKey.export({ type: "pkcs8", format: "pem" }) }, world.root);
  return { file: join(world.root, name), pem: publicKey.export({ type: "spki", format: "pem" }) };
}

describe("verify --rerun", () => {
  test.each([
    ["drops the check", (predicate) => Object.assign(predicate.facts.rules, { checks: [], jobs: [] })],
    ["says that it is of the first edition", (predicate) => delete predicate.edition],
    [
      "names a type of unit that there is not",
      (predicate) => Object.assign(predicate.facts.contract, { unitType: "x" }),
    ],
  ])("fails a weakened test whose receipt %s", async (_, edit) => {
    const world = await landedOnce();
    forge(world, WEAKENED, edit);
    expect(await newest(world, "--rerun")).toMatchObject({
      result: "failed",
      detail: expect.stringContaining("inherited-tests"),
    });
  });

  test("lists what it takes on the receipt's word", async () => {
    const world = await landedOnce();
    forge(world, WEAKENED, ({ facts }) => facts.accepted.checks.push("inherited-tests"));
    expect(await newest(world, "--rerun")).toMatchObject({
      result: "verified",
      trusted: ["accepted: inherited-tests", "review by local/scripted: approve"],
    });
  });

  test("lists every exemption, each acceptance command and the carried files", async () => {
    const world = await landedOnce();
    world.configure({ carry: ["local.txt"] });
    await lands(world, "second", finishing(write("src/b.txt", "b\n")));
    const exempt = [...Array.from({ length: 60 }, (_, index) => `docs/page-${index}`), "**"];
    forge(world, WEAKENED, ({ facts }) =>
      facts.contract.criteria.push(
        { id: "a", class: "test", check: { kind: "inherited-tests", exempt } },
        { id: "b", class: "command", required: false, check: { kind: "command", run: "test -d src" } },
      ),
    );
    world.put({ "local.txt": "" });
    const { stdout } = await world.exits(0, "verify", "--rerun", "HEAD^..HEAD");
    for (const text of ["docs/page-59, **", "acceptance commands: test -d src", "carried from this clone: local.txt"])
      expect(stdout).toContain(text);
  });

  test("is not misled by a shallow clone, or by git's settings", async () => {
    const world = await landedOnce();
    const landed = world.head();
    world.commit({ "src/double.sh": WRONG });
    world.git("replace", "HEAD", landed);
    for (const setting of ["core.useReplaceRefs=true", "i18n.logOutputEncoding=UTF-16", "trailer.separators=#"])
      world.git("config", ...setting.split("="));
    const { commits } = await world.json("verify", "--rerun", "HEAD~2..HEAD");
    expect(commits.map(({ result }) => result)).toEqual(["failed", "verified"]);
    world.put({ ".git/shallow": `${world.head()}\n` });
    await world.exits(1, "verify", "--rerun", "HEAD");
  });

  test("holds no newer rule against a receipt of the first edition", async () => {
    const world = await installed({ ...doubler(), ".envrc": "" });
    await lands(world, "first", finishing(write("src/a.txt", "a\n")));
    forge(world, { ".envrc": "true\n" }, (predicate) => delete predicate.facts.review);
    expect((await newest(world, "--rerun")).result).toBe("failed");
    setNote(world, { ...noteOf(world), predicate: { ...noteOf(world).predicate, edition: undefined } });
    expect((await newest(world, "--rerun")).result).toBe("verified");
  });

  test("tests the newest commit of a range even if it was made by hand", async () => {
    const world = await landedOnce();
    world.commit({ "src/double.sh": WRONG });
    world.commit({ README: "Later.\n" });
    await world.exits(1, "verify", "--rerun", "HEAD~2..HEAD");
    world.git("reset", "--quiet", "--hard", "HEAD^");
    expect([(await newest(world)).result, (await newest(world, "--rerun")).result]).toEqual(["by-hand", "failed"]);
    await world.exits(0, "verify", "--rerun");
  });
});

test("a commit that a forge made is verified by the receipt with its tree and its parent, and no other commit is", async () => {
  const world = await landedOnce();
  const [tree, parent] = [world.head("HEAD^{tree}"), world.head("HEAD^")];
  world.git("reset", "--quiet", "--hard", world.git("commit-tree", tree, "-p", parent, "-m", "Squashed"));
  expect((await world.json("verify", "--rerun")).commits).toMatchObject([{ unit: "first", result: "verified" }]);
  world.put({ "src/a.txt": "b\n" });
  world.git("commit", "--quiet", "--all", "--amend", "--no-edit");
  expect((await newest(world)).result).toBe("by-hand");
});

test("a commit below a verified round, with the same trailer, is superseded and not verified", async () => {
  const world = await landedOnce();
  const [tree, parent] = [world.head("HEAD^{tree}"), world.head("HEAD^")];
  const round = (of, on) => world.git("commit-tree", of, "-p", on, "-m", "Round\n\nRegulator-Unit: first");
  world.commit({ "src/double.sh": WRONG });
  world.git("reset", "--quiet", "--hard", round(tree, round(world.head("HEAD^{tree}"), parent)));
  expect(await world.json("verify")).toMatchObject({
    ok: true,
    commits: [{ result: "verified" }, { result: "superseded" }],
  });
});

test("a reviewer's commit may lie between rounds, and a receipt does not reach past one below them all", async () => {
  const world = await landedOnce();
  const [tree, parent] = [world.head("HEAD^{tree}"), world.head("HEAD^")];
  const round = (of, on) => world.git("commit-tree", of, "-p", on, "-m", "Round\n\nRegulator-Unit: first");
  world.commit({ "src/double.sh": WRONG });
  const other = world.head("HEAD^{tree}");
  const byReviewer = (on) => world.git("commit-tree", other, "-p", on, "-m", "Suggestion");
  world.git("reset", "--quiet", "--hard", round(tree, byReviewer(round(other, parent))));
  expect((await world.exits(0, "verify")).stdout).toContain("1 verified");
  world.git("reset", "--quiet", "--hard", round(tree, byReviewer(parent)));
  expect((await newest(world)).result).toBe("no-receipt");
});

describe("signers", () => {
  test("nothing starts without a signer's key, and only a signer's receipt verifies", async () => {
    const world = await installed();
    const [ours, other] = [keyFor(world, "ours.pem"), keyFor(world, "other.pem")];
    world.configure({ signers: { ci: ours.pem } });
    expect((await world.exits(2, "run", world.contract("u"))).stderr).toContain("REGULATOR_SIGNING_KEY");
    world.env.REGULATOR_SIGNING_KEY = other.file;
    expect((await world.exits(2, "run", world.contract("u"))).stderr).toContain("not among");
    expect(world.requests).toEqual([]);

    world.env.REGULATOR_SIGNING_KEY = ours.file;
    await lands(world, "u", finishing(write("src/a.txt", "a\n")));
    expect(await newest(world)).toMatchObject({ result: "verified", signer: "ci" });
    const envelope = noteOf(world);
    setNote(world, { ...envelope, payload: btoa(atob(envelope.payload).replace('"proof":"none"', '"proof": "none"')) });
    expect((await newest(world)).result).toBe("unsigned");
  });

  test("a signed receipt's criterion does not stand in for an --accept with the same id", async () => {
    const world = await installed();
    const key = keyFor(world, "key.pem");
    world.env.REGULATOR_SIGNING_KEY = key.file;
    world.configure({ signers: { ci: key.pem } });
    world.git("switch", "--quiet", "--create", "mine");
    world.commit({ "src/a.txt": "a\n" });
    world.git("switch", "--quiet", "main");
    await world.exits(0, "land", "mine", "--accept", "true");
    await world.exits(1, "land", "HEAD", "--check", "--onto", "HEAD^", "--accept", "false");
  });

  test("land --check counts an acceptance only from a signed receipt", async () => {
    const world = await installed();
    const key = keyFor(world, "key.pem");
    world.env.REGULATOR_SIGNING_KEY = key.file;
    world.configure({ signers: { ci: key.pem } });
    const older = world.head();
    world.commit({ README: "Newer.\n" });
    const steps = Object.entries(WEAKENED).map(([path, text]) => write(path, text));
    const declared = report({ changedTests: [{ path: "test/doubles.case", reason: "It triples." }] });
    await stopped(world, "u", { "inherited-tests": "pending" }, [...steps, runTests, declared]);
    await world.exits(0, "unit", "accept", "u", "inherited-tests");
    await world.exits(0, "run");
    await world.exits(0, "land", "HEAD", "--check", "--onto", "HEAD^");
    // An older branch would get more than was accepted.
    await world.exits(3, "land", "HEAD", "--check", "--onto", older);
    setNote(world, JSON.parse(atob(noteOf(world).payload)));
    await world.exits(3, "land", "HEAD", "--check", "--onto", "HEAD^");
  });
});

test("land --check needs no git identity, and refuses a failing test, a conflict and an unmet --accept", async () => {
  const world = await installed();
  const branch = (name, files) => {
    world.git("switch", "--quiet", "--create", name, "main");
    world.commit(files);
  };
  branch("red", { "src/double.sh": WRONG });
  branch("one", { "src/a.txt": "1\n" });
  branch("two", { "src/a.txt": "2\n" });
  world.git("switch", "--quiet", "--create", "own");
  world.configure({ base: "own", test: "true" });
  expect((await world.exits(2, "land", "HEAD", "--check")).stderr).toContain("is the base itself");
  world.git("switch", "--quiet", "two");
  world.put({ ".gitconfig": "[user]\nuseConfigOnly = true\n" }, world.home);
  await world.exits(0, "land", "one", "--check");
  expect((await world.exits(1, "land", "red", "--check")).stdout).toContain("test/doubles.case");
  expect((await world.exits(1, "land", "one", "--check", "--onto", "two")).stdout).toContain("conflicts in: src/a.txt");
  await world.exits(1, "land", "one", "--check", "--accept", "grep 2 src/a.txt");
  await world.exits(2, "land", "absent", "--check");
});

test("land --check takes committed credentials from what it merges onto, whatever is checked out", async () => {
  const world = await installed();
  const value = "test-secret-only-for-ci-0123456789";
  world.git("switch", "--quiet", "--create", "settings");
  world.commit({ ".env.test": `JWT_SECRET=${value}\n` });
  await world.exits(0, "land", "settings", "--check");
  world.git("switch", "--quiet", "--create", "copies");
  world.commit({ "src/copy.txt": value });
  world.git("switch", "--quiet", "main");
  await world.exits(1, "land", "copies", "--check", "--onto", "settings");
});

test("land --check refuses a key that is an uncommitted edit to a tracked env file", async () => {
  const world = await installed({ ...doubler(), ".env": "API_KEY=changeme\n" });
  const key = "madeUpKey1234567890abcdefXYZ";
  world.git("switch", "--quiet", "--create", "leaks");
  world.commit({ "src/copy.txt": key });
  world.git("switch", "--quiet", "main");
  await world.exits(0, "land", "leaks", "--check");
  world.put({ ".env": `API_KEY=${key}\n` });
  expect((await world.exits(1, "land", "leaks", "--check")).all).toContain("credential");
});

describe("land --check judges the commits that were meant, by the base's rules", () => {
  async function onBranch(name, files) {
    const world = await installed({ ...doubler(), "src/list.txt": "first\n" });
    world.git("switch", "--quiet", "--create", name);
    world.commit(files);
    return world;
  }

  test("a branch cannot take the base's place by its name", async () => {
    const world = await onBranch("origin/main", { "src/double.sh": WRONG });
    world.configure({ test: "true" });
    world.git("update-ref", "refs/remotes/origin/main", "main");
    expect((await world.exits(2, "land", "HEAD", "--check", "--onto", "origin/main")).stderr).toContain(
      "more than one ref",
    );
    await world.exits(1, "land", "HEAD", "--check", "--onto", "refs/remotes/origin/main");
  });

  test("in a unit's worktree, HEAD is that worktree's", async () => {
    const world = await onBranch("red", { "src/double.sh": WRONG });
    world.git("switch", "--quiet", "main");
    world.git("worktree", "add", "--quiet", ".regulator/worktrees/u", "red");
    await world.exits(1, "-C", ".regulator/worktrees/u", "land", "HEAD", "--check", "--onto", "main");
    await world.exits(1, "-C", ".regulator/worktrees/u", "verify", "--rerun", "main..HEAD");
  });

  test("a graft cannot make the branch part of the base", async () => {
    const world = await onBranch("red", { "src/double.sh": WRONG });
    world.put({ ".git/info/grafts": `${world.head("main")} ${world.head("red")}\n${world.head("red")}\n` });
    await world.exits(1, "land", "red", "--check", "--onto", "main");
  });

  test("only the base's attributes can settle a conflict", async () => {
    const union = { ".gitattributes": "*.txt merge=union\n" };
    const world = await onBranch("mine", { "src/list.txt": "mine\n", ...union });
    const checkAfter = (files) => {
      world.git("switch", "--quiet", "main");
      world.commit(files);
      world.git("switch", "--quiet", "mine");
      return world.run("land", "HEAD", "--check", "--onto", "main");
    };
    expect((await checkAfter({ "src/list.txt": "theirs\n" })).stdout).toContain("conflicts in: src/list.txt");
    expect((await checkAfter(union)).code).toBe(0);
  });

  test("a branch with no proof, where proof is required, waits for a person", async () => {
    const world = await installed();
    world.configure({ proof: "require" });
    world.git("switch", "--quiet", "--create", "words");
    world.commit({ README: "Words.\n" });
    await world.exits(3, "land", "HEAD", "--check");
  });
});
