// Keeps the session slots full, in dependency order. A unit holds a slot only while its session runs.
import { stillBlocks } from "../gates/routing.ts";
import type { Contract } from "../protocol/contract.ts";
import { Interrupted } from "../protocol/errors.ts";
import type { Unit } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { isByHand, LeaseLost } from "../stores/leases.ts";
import { Slots } from "../system/slots.ts";
import type { Condition } from "./base-health.ts";
import type { Loop } from "./context.ts";
import { underLease } from "./lease.ts";
import { standingOf } from "./standing.ts";
import { advance } from "./unit.ts";

/** How soon an answer, or another process's progress, is noticed. */
const POLL_MS = 200;
const IDLE_POLL_MS = 1000;
/** How many pull requests are asked about at once. */
const ASKED_AT_ONCE = 4;
/** Active units for each session slot. When landing is the bottleneck, more would only pile up conflicts. */
const ACTIVE_PER_SLOT = 3;

/** The first sessions start this far apart. Started together they stay in step, and compete for the CPU at every turn. */
const STAGGER_MS = 50;

/** What the scheduler keeps about a unit that is not finished. */
interface Entry {
  dependsOn: string[];
  /** Whether it runs the project's tests or checks, and so can fail because the base does. */
  needsBase: boolean;
  /** The unit is not looked at again until this closes or expires. */
  heldBy?: Obligation;
}

type Choice =
  | "start"
  | "examine-base-first"
  | "finished"
  /** Another process is working on the unit, or on one that it depends on. */
  | "busy-elsewhere"
  | "skip";

const isHeld = ({ heldBy }: Entry): boolean =>
  heldBy !== undefined && !heldBy.closing && stillBlocks(heldBy, Date.now());

export class Scheduler {
  /** Every unit of this run that is not finished, in the order in which they start. */
  private readonly unfinished = new Map<string, Entry>();
  /** Those that this process is advancing now. */
  private readonly active = new Map<string, Promise<void>>();
  private readonly mostActive: number;
  private startsToStagger: number;
  /** Resolving it makes the scheduler look at the units again at once. */
  private wakeUp = Promise.withResolvers<void>();
  /** The first error that stopped the run. */
  private failure?: { error: unknown };
  private isPaused = false;

  /** `stop` interrupts the loop's signal, when one unit meets an error that no unit can go on past. */
  constructor(
    private readonly loop: Loop,
    ids: string[],
    private readonly stop: () => void,
  ) {
    const { stores, sessions } = loop;
    this.mostActive = sessions.free * ACTIVE_PER_SLOT;
    this.startsToStagger = Math.min(sessions.free, ids.length) - 1;
    sessions.onFree = () => this.wakeUp.resolve();
    for (const id of ids) this.unfinished.set(id, this.entryFor(stores.units.of(id).contract()));
  }

  /** Ends when no unit can go on. A service goes on until it is interrupted. */
  async run(): Promise<void> {
    const { team, signal, isService } = this.loop;
    try {
      // A landing hears the reviewers by itself. A unit at any other step may be waiting for their word.
      if (team) await this.hearReviewers([...this.unfinished.keys()].filter((id) => !this.isLanding(id)));
      while (!signal.aborted) {
        this.wakeUp = Promise.withResolvers();
        const wasActive = this.active.size > 0;
        const mayFindMore = await this.startReadyUnits();
        const isIdle = !mayFindMore && !wasActive && this.active.size === 0;
        if (isIdle && !isService) break;
        await this.sleep(isIdle ? IDLE_POLL_MS : POLL_MS);
      }
    } catch (error) {
      this.stopOn(error);
    }
    await Promise.all(this.active.values());
    if (this.failure) throw this.failure.error;
  }

  /** Starts nothing while `work` lasts. */
  async whilePaused(work: () => Promise<void>): Promise<void> {
    this.isPaused = true;
    try {
      await work();
    } finally {
      this.isPaused = false;
    }
  }

  /** Adds units to a run that is going, and looks afresh at those that it has. */
  async takeUp(ids: string[]): Promise<void> {
    const { units } = this.loop.stores;
    const wanted = ids.filter((id) => units.of(id).unit().next.step !== "none");
    // A landing that is new here is tried anyway, and hears its reviewers by itself.
    const withNews = await this.hearReviewers(wanted.filter((id) => this.unfinished.has(id) || !this.isLanding(id)));
    for (const id of wanted) {
      // The entry is updated in place, since the unit may be active, and its contract may be new.
      const current = this.entryFor(units.of(id).contract());
      const entry = this.unfinished.getOrInsert(id, current);
      Object.assign(entry, current);
      const isStillDelayed = entry.heldBy?.concern === "landing" && !withNews.has(id);
      if (!isStillDelayed) entry.heldBy = undefined;
    }
    this.wakeUp.resolve();
  }

  private entryFor(contract: Contract): Entry {
    const { checks } = this.loop.settings.termsOf(contract).type;
    return { dependsOn: contract.dependsOn, needsBase: checks.includes("run_tests") || checks.includes("run_checks") };
  }

  private isLanding(id: string): boolean {
    return this.loop.stores.units.of(id).unit().next.step === "land";
  }

  /** Reads what reviewers wrote on these units' pull requests. Returns those whose landing is worth trying again. */
  private async hearReviewers(ids: string[]): Promise<Set<string>> {
    const { stores, team, signal } = this.loop;
    if (!team) return new Set(ids);
    const withNews = new Set<string>();
    const requests = new Slots(ASKED_AT_ONCE);
    const ask = async (id: string): Promise<void> => {
      if (!signal.aborted && (await team.pulls.hasNews(stores.units.of(id)))) withNews.add(id);
    };
    await Promise.all(ids.map((id) => requests.use(() => ask(id))));
    return withNews;
  }

  private async sleep(mostMs: number): Promise<void> {
    const timer = setTimeout(this.wakeUp.resolve, mostMs);
    await this.wakeUp.promise;
    clearTimeout(timer);
    // A unit that has just left its slot records its failure first, in case that stops the others.
    await new Promise(setImmediate);
  }

  private stopOn(error: unknown): void {
    // Another process or clone goes on with that unit, and this run with the others.
    if (error instanceof LeaseLost) return;
    if (!(error instanceof Interrupted)) this.failure ??= { error };
    this.stop();
  }

  /** Returns whether another look could find more to start, even if no unit is active here. */
  private async startReadyUnits(): Promise<boolean> {
    const { stores, health, alone, signal } = this.loop;
    let mayFindMore = false;
    stores.regulatory.catchUp();
    for (const [id, entry] of this.unfinished) {
      if (signal.aborted || this.isPaused || !this.hasRoom()) break;
      switch (this.choose(id, entry)) {
        case "skip":
          break;
        case "busy-elsewhere":
          mayFindMore = true;
          break;
        case "finished":
          this.unfinished.delete(id);
          this.wakeUp.resolve();
          mayFindMore = true;
          break;
        case "examine-base-first":
          await health.examine(alone, signal);
          this.wakeUp.resolve();
          return true;
        case "start": {
          const hasStarted = this.start(id, entry);
          // Someone else was first to the lease. A process will let go of it, but a person may not for days.
          if (!hasStarted && this.holderOf(id) !== "person") mayFindMore = true;
          if (hasStarted && this.startsToStagger > 0) {
            this.startsToStagger--;
            await Bun.sleep(STAGGER_MS);
          }
        }
      }
    }
    return mayFindMore;
  }

  /** On a red base units go one at a time, since each is expected to mend it. */
  private hasRoom(): boolean {
    const { sessions, health } = this.loop;
    const most = health.condition.is === "red" ? 1 : this.mostActive;
    return sessions.free > 0 && this.active.size < most;
  }

  private holderOf(id: string): "nobody" | "person" | "process" {
    const lease = this.loop.stores.leases.live(id);
    if (!lease) return "nobody";
    return isByHand(lease) ? "person" : "process";
  }

  /** Whether this run is still taking that unit forward. It is known without reading any record. */
  private isInProgress(id: string): boolean {
    const entry = this.unfinished.get(id);
    return entry !== undefined && entry.heldBy === undefined;
  }

  /** Decides what to do about one unit now, and notes in its entry what holds it. */
  private choose(id: string, entry: Entry): Choice {
    const { stores, health, alone, outOfMoney } = this.loop;
    if (this.active.has(id) || isHeld(entry)) return "skip";
    if (entry.dependsOn.some((dependency) => this.isInProgress(dependency))) return "skip";

    const records = stores.units.of(id);
    const unit = records.unit();
    const standing = standingOf(stores, unit, alone);
    entry.heldBy = standing.is === "held" ? standing.by : undefined;
    if (standing.is === "finished") return "finished";

    // A halt is carried out whatever holds the unit. It may have come from another clone.
    const isHalted = records.halt() !== undefined;
    if (!isHalted) {
      if (standing.is === "held") return "skip";
      if (standing.is === "behind")
        return standing.units.some((other) => this.holderOf(other) === "process") ? "busy-elsewhere" : "skip";
      if (outOfMoney.aborted && unit.next.step === "dispatch") return "skip";
    }
    const holder = this.holderOf(id);
    if (holder === "process") return "busy-elsewhere";
    if (holder === "person") return "skip";

    const isVerified = unit.status === "reported";
    const needsBaseExamined = entry.needsBase && health.condition.is === "unknown" && !isVerified && !isHalted;
    return needsBaseExamined ? "examine-base-first" : "start";
  }

  /** Returns false if someone else holds the unit's lease. */
  private start(id: string, entry: Entry): boolean {
    const baseAtStart = this.loop.health.condition;
    const advancing = underLease(this.loop, id, (records, lost) => advance(this.loop, records, lost));
    if (!advancing) return false;
    const ended = advancing
      .then(() => this.afterAdvance(id, entry, baseAtStart))
      .catch((error) => this.stopOn(error))
      .finally(() => {
        this.active.delete(id);
        this.wakeUp.resolve();
      });
    this.active.set(id, ended);
    return true;
  }

  private async afterAdvance(id: string, entry: Entry, baseAtStart: Condition): Promise<void> {
    const { units, regulatory } = this.loop.stores;
    const unit = units.of(id).unit();
    const { next } = unit;
    if (next.step === "none") this.unfinished.delete(id);
    if (unit.landed) this.retryDelayedLandings();
    if (next.step === "land" && next.obligation) entry.heldBy = regulatory.latest(next.obligation);
    await this.updateHealth(unit, entry, baseAtStart);
  }

  /** What delayed them may have gone, now that another unit has landed. */
  private retryDelayedLandings(): void {
    for (const entry of this.unfinished.values()) {
      if (entry.heldBy?.clearedBy === "landing") entry.heldBy = undefined;
    }
  }

  private async updateHealth(unit: Unit, entry: Entry, baseAtStart: Condition): Promise<void> {
    const { stores, health } = this.loop;
    const hasFailed = unit.next.step === "wait" || unit.status === "aborted";
    if (hasFailed && baseAtStart.is === "red" && entry.needsBase) {
      const othersNeedBase = [...this.unfinished].some(([other, { needsBase }]) => other !== unit.id && needsBase);
      const areAllHeld = stores.regulatory.open().some(({ holds, blocks }) => holds === "all" && blocks);
      if (othersNeedBase && !areAllHeld) health.holdBacklog(baseAtStart, unit);
    }
    // A red base may have turned green, and a unit that failed may have met a base that turned red.
    if (hasFailed || baseAtStart.is === "red") health.condition = { is: "unknown" };
    await health.releaseBacklog();
  }
}
