// The budget guard: one ledger for an attempt, across failovers and restarts.
import { checkBudget } from "../gates/budget.ts";
import { addUsage, type Ledger } from "../protocol/execution.ts";
import type { Ceiling } from "../protocol/policies.ts";
import type { Turn } from "./session.ts";

/** How much wall-clock time a crash can lose. */
const SAVE_EVERY_MS = 5000;

export class Meter {
  private since = performance.now();
  private pauses = 0;
  private timer?: Timer;

  constructor(
    public ledger: Ledger,
    private readonly ceiling: Ceiling,
    private readonly save: (ledger: Ledger) => void,
    private readonly onSpent: () => void,
  ) {
    this.schedule();
  }

  private schedule(): void {
    clearTimeout(this.timer);
    const left = this.ceiling.wallClockMs - this.ledger.wallClockMs;
    if (this.pauses === 0) this.timer = setTimeout(() => this.settle(), Math.max(1, Math.min(left, SAVE_EVERY_MS)));
  }

  private tick(): void {
    const time = performance.now();
    if (this.pauses === 0) this.ledger.wallClockMs += Math.round(time - this.since);
    this.since = time;
  }

  /** Saves the ledger, and ends the attempt at a ceiling. Turns are checked only before a new one, so the last may finish. */
  private settle(turnsAhead = 0): boolean {
    this.tick();
    const turns = turnsAhead > 0 ? this.ledger.turns : 0;
    const decision = checkBudget({ ...this.ledger, turns }, this.ceiling);
    if (!decision.allowed) this.ledger.exhausted ??= decision.reason;
    else this.ledger.turns += turnsAhead;
    this.save(this.ledger);
    if (this.ledger.exhausted) this.onSpent();
    else this.schedule();
    return !this.ledger.exhausted;
  }

  beginTurn(): boolean {
    return this.settle(1);
  }

  affords(usage: Turn["usage"]): boolean {
    const ledger = { ...this.ledger, ...addUsage(this.ledger, usage), turns: 0 };
    return checkBudget(ledger, this.ceiling).allowed;
  }

  endTurn({ model, usage, error }: Turn): void {
    const { turns, models } = this.ledger;
    const used = error || models.includes(model) ? models : [...models, model];
    this.ledger = {
      ...this.ledger,
      ...addUsage(this.ledger, usage),
      models: used,
      turns: error ? Math.max(0, turns - 1) : turns,
    };
    this.settle();
  }

  async paused<T>(wait: () => Promise<T>): Promise<T> {
    this.tick();
    this.pauses++;
    this.schedule();
    try {
      return await wait();
    } finally {
      this.tick();
      this.pauses--;
      this.schedule();
    }
  }

  close(): void {
    this.tick();
    this.pauses++;
    this.schedule();
    this.save(this.ledger);
  }
}
