// The records, kept on the remote as the files of one ref. Each exchange is a three-way merge from the last commit that
// this clone and the remote agreed on. A command exchanges when it starts, now and then while it lasts, and as it ends.
import { hostname } from "node:os";
import type { Installation } from "../../../loop/context.ts";
import { underLease } from "../../../loop/lease.ts";
import { Problem } from "../../../protocol/errors.ts";
import { stableId } from "../../../protocol/ids.ts";
import { listed } from "../../../protocol/text.ts";
import { clearDeadLocks } from "../../../system/dead-locks.ts";
import { readIfThere, statOf } from "../../../system/files.ts";
import { Git } from "../../../system/git.ts";
import { isLocked, type Lock, tryLock } from "../../../system/lock.ts";
import { acquireLock } from "../../../system/lock-queue.ts";
import { open } from "../../../worktree/open.ts";
import { snapshot } from "../../../worktree/snapshot.ts";
import type { Origin, Reply } from "../origin.ts";
import { type Batch, batchesOf, type Fetched } from "./batches.ts";
import { SharedBranches } from "./branches.ts";
import { type Claimant, mergeRunClaim, mergeUnitClaims } from "./claims.ts";
import { disputedUnits, yieldToRemote } from "./disputes.ts";
import { type Files, filesAt, filesIn, mergeFiles, type Versions } from "./files.ts";
import { Pusher } from "./pusher.ts";

const LONGEST_PAUSE_MS = 15_000;
/** In these steps a unit's worktree may hold work that is not committed. */
const STEPS_WITH_LOOSE_WORK = ["dispatch", "wait", "route"];

/** `open` is a command's first exchange, before it has read any record. `leave` is its last. */
type Moment = "open" | "during" | "leave";

export class SharedRecords {
  /** Stops a run whose records another run has taken over. */
  readonly lost = new AbortController();
  /** Whether this command works on units, and may therefore hold leases. */
  isWorkingOnUnits = false;
  private readonly pusher: Pusher;
  private readonly branches: SharedBranches;
  private stateAtOpen?: unknown;
  /** Held while this process is the one run of this clone. */
  private runLock?: Lock;
  private nextExchange?: Timer;

  constructor(
    private readonly parts: Installation,
    private readonly origin: Origin,
  ) {
    this.pusher = new Pusher(parts, origin);
    this.branches = new SharedBranches(parts);
  }

  private get claimant(): Claimant {
    const { repo, stores, settings } = this.parts;
    // The id includes instance.json, so once `.regulator/` is deleted this is a new clone, and pushes no deletions.
    const clone = stableId("clone", hostname(), repo.root, readIfThere(stores.home.path("instance.json")));
    const holder = `${repo.userName} on ${hostname()}`;
    return { clone, holder, ttlMs: settings.definition.budget.coordination.leaseTtlMs };
  }

  /** The commit that this clone last took from the remote, or last tried to push. */
  private get agreedRef(): string {
    return `refs/regulator/agreed/${this.claimant.clone}`;
  }

  get isHeld(): boolean {
    return this.runLock !== undefined;
  }

  private localState(): unknown {
    const { home, leases } = this.parts.stores;
    return [filesIn(home), leases.all()];
  }

  async open(): Promise<void> {
    if (this.origin.lastFetch.is === "done") await this.exchange("open");
    this.stateAtOpen = this.localState();
  }

  /** Takes the claim that lets one run go at a time, or throws. */
  async hold(): Promise<void> {
    if (this.runLock) return;
    const lock = tryLock(this.parts.stores.home.path("locks", "run"));
    if (!lock) throw new Problem("Another run in this clone holds the records.", "Wait for it, or stop it.");
    this.runLock = lock;
    try {
      await this.exchangeOrThrow("during");
    } catch (error) {
      lock.release();
      this.runLock = undefined;
      throw error;
    }
  }

  /** Pushes what the command changed, and gives back the run's claim. */
  async leave(): Promise<void> {
    const isUninstalled = !statOf(this.parts.stores.home.dir);
    if (isUninstalled) return;
    const hasOnlyRead = !this.isHeld && !this.isWorkingOnUnits && Bun.deepEquals(this.stateAtOpen, this.localState());
    if (hasOnlyRead) return;
    if (this.isWorkingOnUnits && !this.lost.signal.aborted) await this.commitLooseWork();
    await this.exchangeOrThrow("leave");
    this.runLock = undefined;
  }

  /** Only what is committed can go to another clone. */
  private async commitLooseWork(): Promise<void> {
    const { stores, workspaceOf } = this.parts;
    for (const { id, next } of stores.units.unfinished()) {
      if (!STEPS_WITH_LOOSE_WORK.includes(next.step)) continue;
      const workspace = workspaceOf(stores.units.of(id).contract());
      const commit = (): Promise<unknown> => open(workspace).then(() => snapshot(workspace));
      // A conflict that is half resolved cannot be committed, and is met again by whoever goes on.
      if (workspace.exists) await underLease(this.parts, id, commit)?.catch(() => {});
    }
  }

  private async exchangeOrThrow(moment: Moment): Promise<void> {
    const reply = await this.exchange(moment);
    if (reply.is === "done") return;
    const remedy = "Mend that. Nothing is lost: the next command in this clone pushes what has changed.";
    throw new Problem(`The records cannot be shared with ${this.origin.name}: ${reply.words}`, remedy);
  }

  /** Each exchange but the last sets a timer for the next, so a long command rides out a remote that is out of reach. */
  async exchange(moment: Moment): Promise<Reply> {
    const lock = await acquireLock(this.parts.stores.home.path("locks", "records"));
    try {
      const git = new Git({ ...this.parts.repo.git.place, lockFd: lock.fd });
      const merge = (remote: Fetched): Promise<Batch[]> => this.merge(git, remote, moment);
      return await this.pusher.mergeAndPush({ merge, ref: this.agreedRef, git, isRun: this.isHeld });
    } finally {
      const again = (): unknown => this.exchange("during").catch((error) => this.lost.abort(error));
      clearTimeout(this.nextExchange);
      if (moment !== "leave")
        this.nextExchange = setTimeout(again, Math.min(this.claimant.ttlMs / 3, LONGEST_PAUSE_MS));
      lock.release();
    }
  }

  /** The records as this clone and the remote last both had them. */
  private async agreedFiles(remote: Fetched): Promise<Files> {
    const { repo } = this.parts;
    if (!remote.commit) return new Map();
    const { stdout } = await repo.git.attempt(["merge-base", this.agreedRef, remote.commit]);
    const commit = stdout.toString().trim();
    if (commit === remote.commit) return remote.files;
    return commit === "" ? new Map() : filesAt(repo, commit);
  }

  private runClaimToPush(theirs: Files, moment: Moment): Files {
    const { leases } = this.parts.stores;
    if (!this.isHeld) return mergeRunClaim(leases, this.claimant, theirs, "look");
    return mergeRunClaim(leases, this.claimant, theirs, moment === "leave" ? "release" : "hold");
  }

  /** Whether some process of this clone is at work, and so has read the logs. */
  private areLogsInUse(moment: Moment): boolean {
    const { home, leases } = this.parts.stores;
    return this.isWorkingOnUnits || isLocked(home.path("locks", "run")) || (moment === "open" && leases.isBusy());
  }

  /** Gives the versions as they are once no unit is disputed. */
  private withoutDisputes(versions: Versions, moment: Moment, areLogsInUse: boolean): Versions {
    const { stores } = this.parts;
    const disputed = disputedUnits(stores, versions);
    if (disputed.length === 0) return versions;
    // The change is this very command's, so its person has to know that it did not count.
    if (moment !== "open" && !areLogsInUse)
      throw new Problem(
        `Another clone changed unit ${listed(disputed)} first, so this is not shared.`,
        "Run the command again.",
      );
    for (const unit of disputed) yieldToRemote(stores, unit, versions, areLogsInUse);
    return { ...versions, mine: filesIn(stores.home) };
  }

  /** Takes the remote's changes, and gives this clone's. */
  private async merge(git: Git, remote: Fetched, moment: Moment): Promise<Batch[]> {
    const { repo, stores } = this.parts;
    const { home, leases } = stores;
    const theirs = remote.files;
    const agreed = await this.agreedFiles(remote);
    await clearDeadLocks([`${repo.commonDir}/${this.agreedRef}.lock`], 0);
    const runClaim = this.runClaimToPush(theirs, moment);
    const areLogsInUse = this.areLogsInUse(moment);
    const toPush = home.locked(() => {
      const unitClaims = mergeUnitClaims(leases, this.claimant, agreed, theirs);
      const versions = this.withoutDisputes({ mine: filesIn(home), theirs, agreed }, moment, areLogsInUse);
      return new Map([...runClaim, ...unitClaims, ...mergeFiles(home, versions)]);
    });
    const work = await this.branches.merge(agreed, theirs);
    if (remote.commit) await git.run(["update-ref", this.agreedRef, remote.commit]);
    return [...batchesOf(toPush, theirs), ...work];
  }
}
