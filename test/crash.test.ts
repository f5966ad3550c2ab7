import { describe, expect, onTestFinished, test } from "bun:test";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isLocked } from "../src/system/lock.ts";
import { BINARY } from "./support/binary.ts";
import { buildShim, shimVariables } from "./support/crash-shim.ts";
import { bash, call, finishing, installed, ownFile, RIGHT, type World, waitFor, write } from "./support/world.ts";

const unless = (available: unknown) => !available && !process.env.CI;
const canPreload = process.platform === "linux" && Bun.which("cc");
const canMount =
  Bun.which("unshare") && Bun.spawnSync(["unshare", "-Urm", "mount", "-t", "tmpfs", "-", "/tmp"]).success;

const recordOf = (world: World, path: string) => JSON.parse(world.read(`.regulator/${path}.json`));
const outcomes = (world: World) => world.lines("units/a/attempts.ndjson").map((a) => `${a.attempt} ${a.outcome}`);

describe.skipIf(unless(canPreload))("git dying with the harness", () => {
  async function cutAt(world: World, pattern: string, ...args: string[]) {
    const variables = shimVariables(buildShim(world.root), join(world.root, "steps"), { pattern, nth: 1 });
    Object.assign(world.env, variables);
    await world.exits(137, ...args);
    for (const name of Object.keys(variables)) delete world.env[name];
  }

  test("in a merge into a worktree does not make half a file the unit's work", async () => {
    const world = await installed();
    const question = call("ask_human", { kind: "clarification", subject: "which", question: "Which?" });
    world.scripts.a = (asked) => (asked.attempt === 1 ? [question] : ownFile(asked));
    await world.exits(3, "run", world.contract("a"));
    world.commit({ "src/added.txt": "added\n", "src/double.sh": `# Doubles.\n${RIGHT}` });
    await world.exits(0, "answer", (await world.open())[0].id, "This.");
    await cutAt(world, "cut merge in */worktrees/a: */src/double.sh", "run");
    expect(world.read(world.inWorktree("a", "src/double.sh"))).toBe("");

    await world.exits(0, "run");
    expect(world.git("diff", "--name-only", "HEAD^", "HEAD")).toBe("src/a.txt");
    expect(await world.decisions("a")).toEqual([]);
  });

  test("while it holds the lock on all refs does not leave that lock in the way", async () => {
    const world = await installed();
    world.scripts.a = ownFile;
    await cutAt(world, "cut checkout in */staging/a/*", "run", world.contract("a"));
    // Newer gits take it in every checkout.
    world.put({ ".git/packed-refs.lock": "" });
    await world.exits(0, "run");
    expect(world.has(".git/packed-refs.lock")).toBe(false);
    expect(world.git("branch", "--list", "unit/*")).toBe("");
  });

  test("in a landing loses none of the edits that a person makes before the next run", async () => {
    const world = await installed();
    world.scripts.a = () => finishing(write("src/a.txt", "a\n"), write("src/b.txt", "b\n"));
    await cutAt(world, "cut read-tree in */repo: */src/b.txt", "run", world.contract("a"));
    expect([world.read("src/a.txt"), world.read("src/b.txt"), world.has(".git/index.lock")]).toEqual(["a\n", "", true]);
    world.put({ "src/b.txt": "mine\n", "src/double.sh": `# Mine.\n${RIGHT}`, "notes.txt": "mine\n" });

    await world.exits(3, "run");
    expect(world.git("status", "--porcelain")).toBe("M src/double.sh\n?? notes.txt\n?? src/b.txt");
    expect([world.read("src/b.txt"), world.has(".git/index.lock")]).toEqual(["mine\n", false]);
    world.git("stash", "--include-untracked");
    await world.exits(0, "run");
    expect(world.landed()).toEqual(["a"]);
  });

  test.each([
    ["before the branch has moved aborts it, and takes its files back", "rename */.git/index", 0, "aborted"],
    ["after the branch has moved closes it", "unlink */.git/index.lock", 1, "closed"],
  ])("an abort that follows a crash %s", async (_, pattern, code, status) => {
    const world = await installed();
    world.scripts.a = ownFile;
    await cutAt(world, pattern, "run", world.contract("a"));
    await world.exits(code, "unit", "abort", "a");
    expect([(await world.show("a")).unit.status, world.has("src/a.txt")]).toEqual([status, status === "closed"]);
    expect([world.git("status", "--porcelain"), world.has(".git/index.lock")]).toEqual(["", false]);
  });
});

describe("an interrupted attempt", () => {
  test("stops at Ctrl-C in mid-command, keeps its files and ledger, and resumes under its own number", async () => {
    const world = await installed();
    world.policy("budget", { budgets: { default: { attempts: 1 } } });
    world.scripts.a = () => [write("src/draft.txt", "draft\n"), bash("touch src/began; sleep 3600")];
    const { child, done } = world.start("run", world.contract("a"));
    await waitFor("the command", () => world.has(world.inWorktree("a", "src/began")));
    process.kill(-child.pid, "SIGINT");
    expect(await done).toMatchObject({ code: 1, stderr: expect.stringContaining("Interrupted") });
    expect(recordOf(world, "units/a/budget.a1").turns).toBe(2);
    expect(readdirSync(join(world.dir, ".regulator/leases"))).toEqual([]);

    world.scripts.a = ownFile;
    await world.exits(0, "run");
    expect(world.requests.at(-1)?.opening).toMatch(/^Unit a, attempt 1\n.*was interrupted/);
    expect(world.read("src/draft.txt")).toBe("draft\n");
    expect(outcomes(world)).toEqual(["1 interrupted", "1 reported"]);
    expect(recordOf(world, "units/a/budget.a1").turns).toBe(5);
    expect(recordOf(world, "units/a/unit").spent).toBe(1);
  });

  test("meets its ceilings in a crash loop, though each dead holder's lease had ten minutes left", async () => {
    const world = await installed();
    world.policy("budget", { budgets: { default: { turns: 2, attempts: 2 } } });
    const contract = world.contract("a");
    const codes = [];
    while (codes.length < 8 && codes.at(-1) !== 3) {
      const { child, done } = world.start("run", contract);
      world.intercept = () => child.kill("SIGKILL") ?? done;
      codes.push((await done).code);
    }
    expect(codes).toEqual([137, 137, 137, 137, 3]);
    expect(world.requests.map(({ attempt }) => attempt)).toEqual([1, 1, 2, 2]);
    expect(await world.decisions("a")).toEqual(["budget-exhausted → retry", "budget-exhausted → replan"]);
  });
});

describe("a lease", () => {
  const snapshot = (world: World) =>
    [...new Bun.Glob("**").scanSync({ cwd: world.dir, dot: true })]
      .sort()
      .map((path) => [path, Bun.hash(world.read(path))]);

  test("that a stopped holder has lost lets it write nothing when it wakes", async () => {
    const world = await installed();
    world.policy("budget", { coordination: { leaseTtlMs: 1000 } });
    const wake = Promise.withResolvers<void>();
    world.intercept = () => wake.promise;
    const sleeper = world.start("run", world.contract("a"));
    await waitFor("its request", () => world.requests.length > 0);
    await waitFor("it to stop between two store writes", async () => {
      sleeper.child.kill("SIGSTOP");
      await waitFor("it to stop", () => readFileSync(`/proc/${sleeper.child.pid}/stat`, "utf8").includes(") T "));
      return !isLocked(join(world.dir, ".regulator/locks/stores")) || sleeper.child.kill("SIGCONT");
    });

    world.intercept = () => {};
    world.scripts.a = ownFile;
    await world.exits(0, "run");
    // The trace says that the sleeper put the unit down. No decision reads it.
    const isRecord = ([path]: unknown[]) => !/^\.regulator\/(locks\/|trace)/.test(`${path}`);
    const before = snapshot(world).filter(isRecord);
    world.scripts.a = () => [[call("notify_owner", { message: "Late." }), write("src/late.txt", "late\n")]];
    wake.resolve();
    sleeper.child.kill("SIGCONT");
    expect((await sleeper.done).code).toBe(0);
    expect(snapshot(world).filter(isRecord)).toEqual(before);
    expect(world.landed()).toEqual(["a"]);
  });

  test("outlasts a tool call that is longer than it", async () => {
    const world = await installed();
    world.policy("budget", { coordination: { leaseTtlMs: 2000 } });
    world.scripts.a = () => finishing(bash("touch src/began; until test -e src/go; do sleep 0.1; done"));
    const { done } = world.start("run", world.contract("a"));
    await waitFor("the command", () => world.has(world.inWorktree("a", "src/began")));
    const first = recordOf(world, "leases/a");
    await waitFor("the first term to pass", () => Date.now() > Date.parse(first.expiresAt));
    await waitFor("a renewal", () => Date.parse(recordOf(world, "leases/a").expiresAt) > Date.now());
    expect(recordOf(world, "leases/a").token).toBe(first.token);
    world.put({ "src/go": "" }, world.inWorktree("a"));
    expect((await done).code).toBe(0);
    expect(outcomes(world)).toEqual(["1 reported"]);
  });
});

test("a unit whose worktree is being made as the base moves does not undo what landed", async () => {
  const world = await installed();
  world.commit({ ".gitattributes": "src/double.sh filter=land\n" });
  world.git("switch", "--quiet", "--create", "later");
  world.commit({ "src/landed.txt": "landed\n" });
  // The filter runs while git is writing the worktree's files.
  const land = "case $PWD in */staging/*) git update-ref refs/heads/main later ;; esac; cat";
  world.git("config", "filter.land.smudge", land);
  world.scripts.a = ownFile;
  await world.exits(0, "run", world.contract("a"));
  expect(world.head("main^")).toBe(world.head("later"));
  expect(world.git("diff", "--name-only", "later", "main")).toBe("src/a.txt");
});

test("an editor's index.lock is never deleted: a long hold delays the landing, and a short one is waited for", async () => {
  const world = await installed();
  world.scripts.a = ownFile;
  world.put({ ".git/index.lock": "editor" });
  expect((await world.exits(3, "run", world.contract("a"))).stdout).toContain("index.lock");

  const { done } = world.start("run");
  await waitFor(
    "a try",
    () => world.lines("audit.ndjson").filter(({ type, stage }) => type === "verdict" && stage === "trial").length > 1,
  );
  await Bun.sleep(300);
  expect(world.read(".git/index.lock")).toBe("editor");
  rmSync(join(world.dir, ".git/index.lock"));
  expect((await done).code).toBe(0);
  expect(world.landed()).toEqual(["a"]);
  expect(outcomes(world)).toEqual(["1 reported"]);
});

test.skipIf(unless(canMount))(
  "a full disk stops the run with a clear error, and the next run loses nothing",
  async () => {
    const world = await installed();
    world.scripts.a = () => finishing(write("src/before.txt", "before\n"), write("src/after.txt", "after\n"));
    const script = `set -e
    cp -a . ../copy; mount -t tmpfs -o size=4m - .; cd "$PWD"; cp -a ../copy/. .
    "$0" run "$1" || echo "exit $?" >&2
    rm .git/filler
    "$0" run >/dev/null 2>&1
    cp -a . ../after`;
    const argv = ["unshare", "-Urm", "sh", "-c", script, BINARY, world.contract("a")];
    const child = Bun.spawn(argv, { cwd: world.dir, env: world.env, stderr: "pipe" });
    onTestFinished(() => child.kill());
    world.intercept = () => {
      if (world.requests.length !== 2) return;
      // The resumed attempt does not write the first file again.
      world.scripts.a = () => finishing(write("src/after.txt", "after\n"));
      const filler = `/proc/${child.pid}/root${world.dir}/.git/filler`;
      expect(() => writeFileSync(filler, Buffer.alloc(4 << 20))).toThrow("ENOSPC");
    };
    expect(await child.stderr.text()).toMatch(/Cannot write \S+: ENOSPC.*\nFree some disk space.*\nexit 1\n$/);
    expect(await child.exited).toBe(0);
    expect(world.git("-C", "../after", "diff", "--name-only", "HEAD^", "HEAD")).toBe("src/after.txt\nsrc/before.txt");
    const attempts = world.lines("../../after/.regulator/units/a/attempts.ndjson");
    expect(attempts.map(({ outcome }) => outcome)).toEqual(["interrupted", "reported"]);
  },
);
