// The budget guard: one ledger for an attempt, across failovers and restarts.

import { checkBudget } from "../../gates/budget.ts";
import type { Decision } from "../../gates/decision.ts";
import { addUsage, type Ledger, NO_LEDGER, type Usage } from "../../protocol/execution.ts";
import type { Ceiling } from "../../protocol/policies.ts";
import { awakeMs } from "../../system/clock.ts";
import type { Turn } from "../session.ts";

/** How much wall-clock time a crash can lose. */
const SAVE_EVERY_MS = 5000;
const SOONEST_CHECK_MS = 50;
/** A server that only keeps the connection alive is never found stalled, so a longer silence is charged as it passes. */
const LONGEST_SILENCE_MS = 1_800_000;
/** The calls that hand in finished work. They need no further request, so one may run though the tokens are spent. */
const HANDING_IN = ["report_result", "propose_contracts", "report_review"];
/** A reply is not cut off for its tokens or its cost before it is this long, since it may be such a call. */
const TOKENS_TO_HAND_IN = 4000;

export class Meter {
  private countedUntil = awakeMs();
  /** The clock runs only while this is zero. */
  private pauses = 0;
  private timer?: Timer;
  /**
   * Set during a request: the time since the model last sent anything. That time is charged if the reply goes on, and
   * forgiven if the request fails.
   */
  private silenceMs?: number;
  /** Set from a reply that begins by handing in, until that call has failed. Meanwhile only time can end the attempt. */
  private isHandingIn = false;

  constructor(
    public ledger: Ledger,
    private readonly ceiling: Ceiling,
    private readonly save: (ledger: Ledger) => void,
    private readonly onSpent: () => void,
  ) {
    this.scheduleCheck();
  }

  /** Charges a turn, or calls `onSpent` if the budget has no room for one. */
  beginTurn(): void {
    this.countTime();
    const decision = checkBudget(this.ledger, this.ceiling);
    if (decision.allowed) this.ledger.turns++;
    this.applyDecision(decision);
    if (!this.ledger.exhausted) this.silenceMs = 0;
  }

  /** Called with each piece of a reply. `usage` is what the reply has used so far. */
  mayReplyGoOn(usage: Usage): boolean {
    this.countTime();
    this.chargeSilence();
    if (usage.output < TOKENS_TO_HAND_IN) return this.checkTime().allowed;
    return this.checkAllButTurns({ ...this.ledger, ...addUsage(this.ledger, usage) }).allowed;
  }

  /** A request that failed is charged for its tokens, but not for its turn or its silence. */
  endTurn({ model, usage, error, firstCall = "" }: Turn): void {
    this.countTime();
    this.isHandingIn = HANDING_IN.includes(firstCall);
    this.ledger = { ...this.ledger, ...addUsage(this.ledger, usage) };
    if (error) {
      this.ledger.turns = Math.max(0, this.ledger.turns - 1);
    } else {
      this.ledger.models = [...new Set([...this.ledger.models, model])];
      this.chargeSilence();
    }
    this.silenceMs = undefined;
    this.checkNow();
  }

  /** Called after each tool call that has not ended the attempt. */
  afterCall(): void {
    if (!this.isHandingIn) return;
    this.isHandingIn = false;
    this.checkNow();
  }

  async offTheClock<T>(wait: () => Promise<T>): Promise<T> {
    this.stopClock();
    try {
      return await wait();
    } finally {
      this.startClock();
    }
  }

  close(): void {
    this.stopClock();
    this.save(this.ledger);
  }

  private stopClock(): void {
    this.countTime();
    this.pauses++;
    clearTimeout(this.timer);
  }

  private startClock(): void {
    this.countTime();
    this.pauses--;
    this.scheduleCheck();
  }

  private countTime(): void {
    const time = awakeMs();
    const passedMs = this.pauses === 0 ? Math.round(time) - Math.round(this.countedUntil) : 0;
    this.countedUntil = time;
    if (this.silenceMs !== undefined && this.silenceMs < LONGEST_SILENCE_MS) this.silenceMs += passedMs;
    else this.ledger.wallClockMs += passedMs;
  }

  private chargeSilence(): void {
    if (this.silenceMs === undefined) return;
    this.ledger.wallClockMs += this.silenceMs;
    this.silenceMs = 0;
  }

  private scheduleCheck(): void {
    clearTimeout(this.timer);
    if (this.pauses > 0) return;
    const leftMs = this.ceiling.wallClockMs - this.ledger.wallClockMs;
    this.timer = setTimeout(() => this.checkNow(), Math.max(SOONEST_CHECK_MS, Math.min(leftMs, SAVE_EVERY_MS)));
  }

  private checkNow(): void {
    this.countTime();
    this.applyDecision(this.isHandingIn ? this.checkTime() : this.checkAllButTurns(this.ledger));
  }

  private checkTime(): Decision {
    return checkBudget({ ...NO_LEDGER, wallClockMs: this.ledger.wallClockMs }, this.ceiling);
  }

  /** Turns are checked only before a new one, so that the last turn may finish. */
  private checkAllButTurns(ledger: Ledger): Decision {
    return checkBudget({ ...ledger, turns: 0 }, this.ceiling);
  }

  /** Saves the ledger, and ends the attempt if the budget is spent. */
  private applyDecision(decision: Decision): void {
    if (!decision.allowed) this.ledger.exhausted ??= decision.reason;
    this.save(this.ledger);
    if (this.ledger.exhausted) this.onSpent();
    else this.scheduleCheck();
  }
}
