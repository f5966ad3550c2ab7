// A local branch as the base. A landing is a transaction: it locks the index, stores the receipt, locks HEAD and the
// branch, writes the files and the index, moves the branch, and only then lets go. All three locks are git's own.

import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Receipt } from "../kernel/admit.ts";
import { NOTES } from "../kernel/receipts.ts";
import type { Change } from "../protocol/change.ts";
import { badInput, messageOf } from "../protocol/errors.ts";
import * as s from "../protocol/schema.ts";
import { pathsOf } from "../protocol/text.ts";
import type { Home } from "../stores/files.ts";
import { contains } from "../system/commits.ts";
import { clearDeadLocks, sharedLocks } from "../system/dead-locks.ts";
import { StoreProblem, statOf } from "../system/files.ts";
import { GitProblem } from "../system/git.ts";
import { acquireLock } from "../system/lock-queue.ts";
import { checkoutOf, isUnitsWorktree } from "../system/places.ts";
import { Repo } from "../system/repo.ts";
import type { Advance, Base } from "./base.ts";
import { PersonsCheckout } from "./checkout.ts";
import { gitRefuses, obstacleIn } from "./obstacles.ts";
import { storeReceipt } from "./receipt.ts";
import { lockRefs } from "./ref-locks.ts";
import { mayBeSwitching, waitForRunningSwitches } from "./switching.ts";

const JOURNAL = "landing.json";
/** No landing takes longer, so a lock that was made this long after the journal is a person's. */
const LONGEST_LANDING_MS = 60_000;
/** A git that finds HEAD locked keeps trying for 100 ms. */
const HEAD_RETRY_MS = 150;

const Journal = s.object({
  startedAt: s.number,
  ref: s.text,
  /** The checkout whose index is locked. A journal with none is from a release that ran `git merge` there. */
  checkout: s.optional(s.object({ dir: s.text, gitDir: s.text })),
  /** Present from just before the first file is written. */
  move: s.optional(s.object({ from: s.text, to: s.text })),
});
type Journal = s.Infer<typeof Journal>;

/** What a `git merge` that was killed may have left locked, besides `HEAD`. */
const MERGE_LOCKS = ["index.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"];

/** From one commit to another, with the paths that differ. */
interface Move {
  parent: string;
  commit: string;
  diff: { changes: Change[] };
}

/** Takes back the files of a landing, unless the checkout's `HEAD` has that landing. */
async function takeBack(checkout: PersonsCheckout, from: string, to: string): Promise<void> {
  if (await checkout.git.succeeds(["merge-base", "--is-ancestor", to, "HEAD"])) return;
  await checkout.takeBack(to, pathsOf(await checkout.repo.changes(from, to)));
}

/** `git switch -c` takes no lock but `HEAD`'s, so one that began during the landing can end just after it. */
async function followSwitchAway(checkout: PersonsCheckout, { parent, commit }: Move): Promise<void> {
  const { repo } = checkout;
  const leftBehind = await repo.git.run(["for-each-ref", "--format=%(refname)", `--points-at=${parent}`, "refs/heads"]);
  const hasPersonsBranch = /^refs\/heads\/(?!unit\/)/m.test(leftBehind);
  if (hasPersonsBranch) await Bun.sleep(HEAD_RETRY_MS);
  if ((await repo.idOf("HEAD")) !== commit) await takeBack(checkout, parent, commit);
}

/** A switch to the base that wrote the index before the landing, and `HEAD` after it, lacks the landing's files. */
async function followSwitchToBase(checkout: PersonsCheckout, { parent, commit, diff }: Move): Promise<void> {
  while (mayBeSwitching(checkout)) await Bun.sleep(HEAD_RETRY_MS / 10);
  if ((await checkout.repo.idOf("HEAD")) !== commit) return;
  await checkout.edits(diff.changes);
  if (checkout.inTheWay(diff.changes).length === 0) await checkout.write(parent, commit);
}

export class LocalBase implements Base {
  private readonly ref: string;
  /** A landing that is tried again does not store its receipt again. */
  private stored?: Receipt;

  constructor(
    protected readonly repo: Repo,
    readonly name: string,
    private readonly home: Home,
  ) {
    this.ref = `refs/heads/${name}`;
  }

  /** A unit's worktree is no person's checkout, whatever its shell has checked out. */
  private async checkedOutAt(): Promise<string | undefined> {
    const dir = await checkoutOf(this.repo, this.name);
    if (dir === undefined || !statOf(dir)) return undefined;
    return isUnitsWorktree(this.repo, dir) ? undefined : dir;
  }

  async tip(): Promise<string> {
    const tip = await this.repo.tipOf(this.name);
    if (!tip) throw badInput(`The base branch ${this.name} does not exist here.`, "Create it: regulator init");
    return tip;
  }

  contains(commit: string): Promise<boolean> {
    return contains(this.repo, this.ref, commit);
  }

  /**
   * Keeps other regulators out, in every checkout of the repository. Our gits inherit the lock, so whoever takes it
   * after a crash waits for them too.
   */
  async exclusively<T>(work: (lockFd: number) => Promise<T>): Promise<T> {
    const lock = await acquireLock(join(this.repo.commonDir, "regulator-landing"));
    try {
      const unfinished = this.home.read(Journal, JOURNAL);
      if (unfinished) await this.recover(unfinished, lock.fd);
      return await work(lock.fd);
    } finally {
      lock.release();
    }
  }

  /** With no `dir`, the checkout that regulator runs in. */
  private async checkoutAt(dir: string | undefined, lockFd: number): Promise<PersonsCheckout> {
    const isOwn = dir === undefined || dir === this.repo.root;
    return new PersonsCheckout(isOwn ? this.repo : await Repo.find(dir), lockFd);
  }

  advance(receipt: Receipt): Promise<Advance> {
    return this.move(receipt.facts, receipt);
  }

  /** `receipt` is absent only when the base is a remote's, and the local branch fast-forwards to it. */
  protected move(move: Move, receipt?: Receipt): Promise<Advance> {
    return this.exclusively(async (lockFd) => {
      if ((await this.tip()) !== move.parent) return { is: "moved" };
      const checkedOutAt = await this.checkedOutAt();
      // Where nobody has the base checked out, the main checkout is locked all the same, so that nobody switches to it.
      const checkout = await this.checkoutAt(checkedOutAt, lockFd);
      const journal = {
        startedAt: Date.now(),
        ref: this.ref,
        checkout: { dir: checkout.dir, gitDir: checkout.gitDir },
      };
      this.home.write(Journal, JOURNAL, journal, "undone");
      try {
        const outcome = await this.transact(move, checkout, checkedOutAt !== undefined, journal, receipt);
        this.letGo(checkout);
        return outcome;
      } catch (error) {
        await this.recover(this.home.read(Journal, JOURNAL) ?? journal, lockFd);
        // Waiting would not bring back a commit that has been pruned.
        const mayPass = error instanceof GitProblem && (await this.repo.git.succeeds(["cat-file", "-e", move.commit]));
        if (!mayPass) throw error;
        return gitRefuses(this.name, messageOf(error));
      }
    });
  }

  private letGo(checkout: PersonsCheckout): void {
    checkout.unlock();
    rmSync(this.home.path(JOURNAL), { force: true });
  }

  private async transact(
    move: Move,
    checkout: PersonsCheckout,
    isOnBase: boolean,
    journal: Journal,
    receipt?: Receipt,
  ): Promise<Advance> {
    const { parent: from, commit: to } = move;
    checkout.lock();
    const obstacle = await obstacleIn(checkout, this.name, isOnBase, move.diff.changes);
    if (obstacle) return obstacle;
    if (receipt && this.stored !== receipt) await storeReceipt(this.repo, this.home.secrets, receipt);
    this.stored = receipt;
    // Updating HEAD locks both HEAD and its branch. Which branch it names is checked only once the lock is held.
    const refs = await lockRefs(
      checkout.git,
      [`update ${isOnBase ? "HEAD" : this.ref} ${to} ${from}`],
      "regulator: land",
    );
    if (refs.is === "refused") throw new GitProblem(refs.why, "Run the command again.");
    let ending: "commit" | "abort" = "abort";
    try {
      const hasSwitched = (await checkout.isOn(this.ref)) !== isOnBase;
      if (hasSwitched) return gitRefuses(this.name, "The checkout keeps switching branches.");
      if (isOnBase) {
        this.home.write(Journal, JOURNAL, { ...journal, move: { from, to } });
        await checkout.write(from, to);
      }
      ending = "commit";
    } finally {
      await refs.end(ending);
    }
    // The files are made to agree with HEAD while the index is still locked, before the person can commit.
    await waitForRunningSwitches(checkout);
    if (isOnBase) await followSwitchAway(checkout, move);
    else if (checkout.isLocked) await followSwitchToBase(checkout, move);
    return { is: "landed" };
  }

  private async checkoutIn({ checkout }: Journal, lockFd: number): Promise<PersonsCheckout> {
    if (!checkout) return this.checkoutAt(await this.checkedOutAt(), lockFd);
    const hasMoved = !statOf(checkout.gitDir);
    return this.checkoutAt(hasMoved ? undefined : checkout.dir, lockFd);
  }

  /** A landing is complete once the branch has moved and the index is unlocked. */
  private async isComplete(checkout: PersonsCheckout, ref: string, commit: string): Promise<boolean> {
    return !checkout.isLocked && (await this.repo.git.succeeds(["merge-base", "--is-ancestor", commit, ref]));
  }

  /**
   * Makes the checkout whole after a landing failed or was cut off. The branch moves last, so either the landing is
   * complete or its files are taken back and it is made again. Until then the journal and the index's lock stay.
   */
  private async recover(journal: Journal, lockFd: number): Promise<void> {
    const { startedAt, ref, move } = journal;
    const { commonDir } = this.repo;
    const checkout = await this.checkoutIn(journal, lockFd);
    const inCheckout = ["HEAD.lock", ...(journal.checkout ? [] : MERGE_LOCKS)];
    const locks = [
      ...inCheckout.map((name) => join(checkout.gitDir, name)),
      ...[ref, NOTES].map((name) => join(commonDir, `${name}.lock`)),
      ...sharedLocks(commonDir),
    ];
    await clearDeadLocks(locks, startedAt, startedAt + LONGEST_LANDING_MS);
    if (move && !(await this.isComplete(checkout, ref, move.to))) {
      if (!checkout.lock())
        throw new StoreProblem(`Another git holds ${checkout.lockFile}.`, "Let it end, then: regulator run");
      await takeBack(checkout, move.from, move.to).catch((error) => {
        throw new StoreProblem(
          `A landing in ${checkout.dir} was cut off, and cannot be taken back: ${messageOf(error)}`,
          "Mend that, then: regulator run. Until then the index stays locked, so that no commit takes in half a landing.",
        );
      });
    }
    this.letGo(checkout);
  }
}
