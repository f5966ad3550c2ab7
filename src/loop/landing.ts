// The only code that moves the base. It moves it to a commit that was tried, from the commit it was tried on.
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Project } from "../definition/project.ts";
import * as s from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import { namesIn, readIfThere, StoreProblem, statOf } from "../system/files.ts";
import { Git, type GitResult } from "../system/git.ts";
import { acquireLock } from "../system/lock.ts";
import { clearDeadLocks, sharedLocks, undoHalfWritten } from "./debris.ts";

const JOURNAL = "landing.json";
/** How long an editor's hold on git's index is waited for. */
const PATIENCE_MS = 5000;
const CHECKOUT_LOCKS = ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"];
/** A checkout's lock that was made later than this after the journal is a person's. */
const LONGEST_LANDING_MS = 60_000;

const Journal = s.object({
  startedAt: s.number,
  ref: s.text,
  move: s.optional(s.object({ from: s.text, to: s.text })),
});
type Journal = s.Infer<typeof Journal>;

export interface Delay {
  is: "delayed";
  subject: string;
  detail: string;
}

type Advance = { is: "landed"; commit: string } | { is: "withdrawn" } | Delay;

/** Holds the landing lock, having first finished whatever a dead holder had journaled. */
export async function withLandingLock<T>(project: Project, work: (lockFd: number) => Promise<T>): Promise<T> {
  const { home, leases } = project.stores;
  leases.enlist();
  const lock = await acquireLock(home.path("locks", "landing"));
  try {
    const unfinished = home.read(Journal, JOURNAL);
    await clearDeadLocks(sharedLocks(project.repo), Math.min(leases.deadSince(), unfinished?.startedAt ?? Infinity));
    if (unfinished) await rollForward(project, unfinished, lock.fd);
    rmSync(home.path(JOURNAL), { force: true });
    return await work(lock.fd);
  } finally {
    lock.release();
  }
}

/** A git that was killed may have written half. Then the journal stays for the next holder. */
function assertWhole({ code }: GitResult): void {
  if (code > 128) throw new StoreProblem("git was killed in the middle of a landing.", "Finish it: regulator run");
}

async function journaled(
  project: Project,
  intent: Omit<Journal, "startedAt">,
  run: () => Promise<GitResult>,
): Promise<GitResult> {
  const { home } = project.stores;
  home.write(Journal, JOURNAL, { ...intent, startedAt: Date.now() });
  const result = await run();
  assertWhole(result);
  rmSync(home.path(JOURNAL));
  return result;
}

/** Tries again while another git holds a lock. Each try looks afresh, since that git may be switching branches. */
async function patiently<T>(attempt: () => Promise<T>, complaint: (result: T) => string): Promise<T> {
  for (const deadline = Date.now() + PATIENCE_MS; ; await Bun.sleep(100)) {
    const result = await attempt();
    if (!/\.lock'?: File exists/.test(complaint(result)) || Date.now() > deadline) return result;
  }
}

/** During a rebase the branch is checked out nowhere, and yet `git rebase --abort` would undo a landing. */
function isBeingRebased({ repo: { commonDir }, baseRef }: Project): boolean {
  const gitDirs = [
    commonDir,
    ...namesIn(join(commonDir, "worktrees")).map((name) => join(commonDir, "worktrees", name)),
  ];
  const files = gitDirs.flatMap((dir) => [join(dir, "rebase-merge/head-name"), join(dir, "rebase-apply/head-name")]);
  return files.some((file) => readIfThere(file)?.trim() === baseRef);
}

/** A person's checkout of the base. A unit's worktree is not one, whatever its shell checked out. */
function checkoutAt({ repo, config, stores }: Project, dir: string | undefined, lockFd: number): Git | undefined {
  if (!dir || dir.startsWith(`${stores.home.dir}/`) || !statOf(dir)) return undefined;
  return new Git({
    dir,
    gitDir: dir === repo.root ? repo.gitDir : undefined,
    lockFd,
    settings: [`branch.${config.base}.mergeOptions=`],
  });
}

const fastForward = (git: Git, to: string): Promise<GitResult> =>
  git.attempt([
    "merge",
    "--quiet",
    "--ff-only",
    "--no-overwrite-ignore",
    "--no-autostash",
    "--no-verify-signatures",
    to,
  ]);

/** The tracked files that a person has changed. */
export async function editsIn(checkout: Git): Promise<string[]> {
  const entries = await checkout.fields(["status", "--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules"]);
  return entries.map((entry) => entry.slice(3));
}

const refsOf = ({ repo }: Project, lockFd: number): Git => new Git({ ...repo.git.place, lockFd });

const delayed = (why: string, detail: string): Delay => ({ is: "delayed", subject: `${why}, then run again`, detail });

/** Gives nothing if the base is no longer at `from`. */
export function advanceBase(
  project: Project,
  from: string,
  to: string,
  mayLand: () => boolean,
): Promise<Advance | undefined> {
  const { baseRef: ref, config } = project;
  async function attempt(lockFd: number): Promise<Advance | undefined> {
    const tip = await project.base();
    if (tip.commit !== from) return undefined;
    const checkout = checkoutAt(project, tip.checkedOutAt, lockFd);
    if (!checkout && isBeingRebased(project))
      return delayed(`${config.base} is being rebased. Finish or abort that`, "");
    const edits = checkout ? await editsIn(checkout) : [];
    if (edits.length > 0) {
      return delayed(
        `${config.base} has uncommitted changes. Commit or stash them`,
        `In ${tip.checkedOutAt}: ${listed(edits)}`,
      );
    }
    if (!mayLand()) return { is: "withdrawn" };
    const swap = ["update-ref", "-m", "regulator: land", ref, to, from];
    const { code, stderr } = await journaled(project, { ref, move: { from, to } }, () =>
      checkout ? fastForward(checkout, to) : refsOf(project, lockFd).attempt(swap),
    );
    // The person may have switched branches in the last moment, so the ref is asked, and not only the exit code.
    const { commit } = await project.base();
    if (commit === to) return { is: "landed", commit };
    return commit === from && code !== 0
      ? delayed(`git cannot move ${config.base}. Clear what it names`, stderr.trim())
      : undefined;
  }
  return patiently(
    () => withLandingLock(project, attempt),
    (result) => (result?.is === "delayed" ? result.detail : ""),
  );
}

/** Deleting a ref takes a lock that the whole repository shares, so it is journaled too. */
export function deleteRef(project: Project, ref: string): Promise<unknown> {
  const attempt = (lockFd: number): Promise<GitResult> =>
    journaled(project, { ref }, () => refsOf(project, lockFd).attempt(["update-ref", "-d", ref]));
  return patiently(
    () => withLandingLock(project, attempt),
    ({ stderr }) => stderr,
  );
}

async function rollForward(project: Project, journal: Journal, lockFd: number): Promise<void> {
  const { repo } = project;
  const tip = await project.base();
  const checkout = checkoutAt(project, tip.checkedOutAt, lockFd);
  const gitDir = (await checkout?.run(["rev-parse", "--absolute-git-dir"])) ?? repo.gitDir;
  const own = journal.move ? CHECKOUT_LOCKS.map((name) => join(gitDir, name)) : [];
  const locks = [...own, join(repo.commonDir, `${journal.ref}.lock`)];
  await clearDeadLocks(locks, journal.startedAt, journal.startedAt + LONGEST_LANDING_MS);
  if (!checkout || journal.ref !== project.baseRef || tip.commit !== journal.move?.from) return;

  await undoHalfWritten(project, checkout, journal.move, journal.startedAt);
  // If git refuses now, the unit's own landing meets that refusal and reports it.
  assertWhole(await fastForward(checkout, journal.move.to));
}
