// A remote's branch as the base. A landing pushes the receipt and then the commit, and the local branch follows.

import { join } from "node:path";
import type { Receipt } from "../../kernel/admit.ts";
import { NOTES } from "../../kernel/receipts.ts";
import type { Advance, Base, Delay } from "../../landing/base.ts";
import { LocalBase } from "../../landing/local.ts";
import { storeReceipt } from "../../landing/receipt.ts";
import type { Installation } from "../../loop/context.ts";
import { badInput, explanationOf } from "../../protocol/errors.ts";
import type { Home } from "../../stores/files.ts";
import { contains } from "../../system/commits.ts";
import { clearDeadLocks } from "../../system/dead-locks.ts";
import type { Repo } from "../../system/repo.ts";
import { FETCHED, type Origin, type Reply } from "./origin.ts";

export type RemoteInstallation = Installation & { base: RemoteBase };

function delayedByRemote(why: string, detail: string): Delay {
  return { is: "delayed", obstacle: "remote", subject: `${why}. Mend that, then run again`, detail };
}

/** The local branch of the same name. One that has commits of its own, or edits in its checkout, stays where it is. */
class LocalBranch extends LocalBase {
  async fastForwardTo(commit: string): Promise<void> {
    const parent = await this.repo.tipOf(this.name);
    if (!parent || parent === commit || !(await contains(this.repo, commit, parent))) return;
    await this.move({ parent, commit, diff: { changes: await this.repo.changes(parent, commit) } });
  }
}

export class RemoteBase implements Base {
  readonly name: string;
  private readonly local: LocalBranch;

  constructor(
    private readonly repo: Repo,
    private readonly origin: Origin,
    private readonly home: Home,
  ) {
    this.name = `${origin.name}/${origin.base}`;
    this.local = new LocalBranch(repo, origin.base, home);
  }

  /** As of the last fetch. */
  async tip(): Promise<string> {
    const { name, base } = this.origin;
    const tip = await this.origin.tipOf(base);
    if (!tip) throw badInput(`${this.name} has never been fetched.`, `If it is new: git push ${name} ${base}`);
    return tip;
  }

  async contains(commit: string): Promise<boolean> {
    return contains(this.repo, await this.tip(), commit);
  }

  exclusively<T>(work: () => Promise<T>): Promise<T> {
    return this.local.exclusively(work);
  }

  unreachable = (words: string): Delay => delayedByRemote(`${this.name} cannot be fetched`, words);

  async advance(receipt: Receipt): Promise<Advance> {
    const outcome = await this.publish(receipt, this.origin.base, receipt.facts.parent);
    if (outcome.is === "landed") await this.updateLocalBranch();
    return outcome;
  }

  /** Brings the local branch and receipts up to date. Nothing depends on that, so a failure is only told. */
  async updateLocalBranch(): Promise<void> {
    try {
      await this.exclusively(() => this.mergeFetchedReceipts());
      await this.local.fastForwardTo(await this.tip());
    } catch (error) {
      this.home.warn(`${this.local.name} could not follow ${this.name}: ${explanationOf(error)}`);
    }
  }

  /** Merges the fetched receipts into ours, and gives the remote's notes commit. */
  private async mergeFetchedReceipts(): Promise<string | undefined> {
    await clearDeadLocks([join(this.repo.commonDir, `${NOTES}.lock`)], 0);
    const theirs = await this.origin.commitAt(FETCHED.notes);
    if (theirs) await this.repo.git.run(["notes", `--ref=${NOTES}`, "merge", "--strategy=theirs", FETCHED.notes]);
    return theirs;
  }

  /** A receipt that the remote refuses is taken back, or it would be refused again with every later unit's. */
  private async pushReceipt(receipt: Receipt): Promise<Reply> {
    const { repo, origin } = this;
    const before = await origin.commitAt(NOTES);
    await storeReceipt(repo, this.home.secrets, receipt);
    const after = await origin.commitAt(NOTES);
    if (!after) throw new Error(`${NOTES} does not exist, though a receipt was just stored.`);
    const pushed = await origin.push(after, NOTES);
    if (pushed.is === "failed")
      await repo.git.run(before ? ["update-ref", NOTES, before] : ["update-ref", "-d", NOTES]);
    return pushed;
  }

  /**
   * Moves a branch of the remote from `expected` (undefined for a new branch) to the receipt's commit. A push that fails
   * is judged by fetching again: it arrived all the same, it lost a race, or, if nothing has moved, it was refused.
   */
  publish(receipt: Receipt, branch: string, expected: string | undefined): Promise<Advance> {
    const { repo, origin } = this;
    const { commit } = receipt.facts;
    return this.exclusively(async () => {
      let failure: { of: "receipt" | "commit"; words: string; theirNotes?: string } | undefined;
      while (true) {
        const fetched = await origin.fetch();
        if (fetched.is === "failed") return this.unreachable(fetched.words);
        const found = await origin.tipOf(branch);
        // A commit that was the branch's head to begin with may still lack its receipt.
        if (found && commit !== expected && (await contains(repo, found, commit))) return { is: "landed" };
        if (found !== expected) return { is: "moved" };
        const theirNotes = await this.mergeFetchedReceipts();
        const lostRaceForNotes = failure?.of === "receipt" && failure.theirNotes !== theirNotes;
        if (failure && !lostRaceForNotes)
          return delayedByRemote(`${origin.name} did not take the push to ${branch}`, failure.words);

        // Not every remote takes two refs as one change. A receipt with no landing does no harm, so it goes first.
        const noted = await this.pushReceipt(receipt);
        if (noted.is === "failed") {
          failure = { of: "receipt", words: noted.words, theirNotes };
          continue;
        }
        const pushed = await origin.push(commit, `refs/heads/${branch}`);
        if (pushed.is === "failed") {
          failure = { of: "commit", words: pushed.words };
          continue;
        }
        // In a single-branch clone, a push does not update this tracking ref.
        await repo.git.attempt(["update-ref", origin.trackingRefOf(branch), commit, expected ?? ""]);
        return { is: "landed" };
      }
    });
  }
}
