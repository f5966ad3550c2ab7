// The state of the base, which decides whether a backlog may run wide, one unit at a time, or not at all.

import type { Verifier } from "../checks/verifier.ts";
import type { Settings } from "../definition/settings.ts";
import { passesAsBase } from "../gates/old-failures.ts";
import { describeRuns, headline } from "../gates/runs.ts";
import { failuresOf } from "../gates/verdict.ts";
import type { Base } from "../landing/base.ts";
import { explanationOf } from "../protocol/errors.ts";
import { type Emit, note } from "../protocol/events.ts";
import type { Failure, Unit } from "../protocol/execution.ts";
import { freshId, stableId } from "../protocol/ids.ts";
import { type Job, type JobRun, jobsOf } from "../protocol/runs.ts";
import { listed, oneLine } from "../protocol/text.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import { CheckerDown } from "../system/repo.ts";

export type Condition = { is: "unknown" | "green" } | { is: "red"; revision: string; failing: string };

/** After this long, a person wonders why nothing has started. */
const NOTICE_AFTER_MS = 3000;
const HOLD = { concern: "recovery-decision", consumer: "S3" } as const;

export class Health {
  condition: Condition = { is: "unknown" };
  /** Until this run has seen the base pass, a unit is expected to mend it, so a shared failure is still the unit's. */
  private wasGreen = false;

  constructor(
    private readonly base: Base,
    private readonly verifier: Verifier,
    private readonly settings: Settings,
    private readonly regulatory: Regulatory,
    private readonly emit: Emit,
  ) {}

  /** Tests the base. If no unit could pass there, it opens the one obligation that stops them all. */
  async examine(alone: boolean, signal: AbortSignal): Promise<void> {
    const { name } = this.base;
    const revision = await this.base.tip();
    const runs = await this.runBaseline(revision, signal);
    if (runs instanceof CheckerDown)
      return this.holdAll(`No check can run: ${oneLine(runs.message)}`, explanationOf(runs));

    const oldFailures = runs.filter((run) => this.passes(run)).flatMap(failuresOf);
    if (oldFailures.length > 0 && !this.wasGreen)
      this.emit(note(`These fail on ${name} already, and stop nothing: ${listed(oldFailures)}`));
    const failedRuns = runs.filter((run) => !this.passes(run));
    if (failedRuns.length === 0) {
      this.condition = { is: "green" };
      this.wasGreen = true;
      return;
    }
    const failing = failedRuns.map(headline).join("; ");
    this.condition = { is: "red", revision, failing };
    // A unit that is run on its own may be the one that adds the missing program.
    const stopsEveryUnit = ({ inconclusive }: JobRun): boolean =>
      inconclusive === "setup" || (inconclusive === "missing-command" && !alone);
    if (failedRuns.some(stopsEveryUnit))
      this.holdAll(`No unit can pass: on ${name}, ${failing}`, describeRuns(failedRuns));
    else this.emit(note(`${name} is red: ${failing}`));
  }

  private async runBaseline(revision: string, signal: AbortSignal): Promise<JobRun[] | CheckerDown> {
    const notice = setTimeout(
      () => this.emit(note(`Testing ${this.base.name} before a unit starts.`)),
      NOTICE_AFTER_MS,
    );
    try {
      return await this.verifier.baseline(jobsOf(this.settings.config), revision, signal);
    } catch (error) {
      if (error instanceof CheckerDown) return error;
      throw error;
    } finally {
      clearTimeout(notice);
    }
  }

  /** Failures that the config tolerates on the base do not count. */
  private passes(run: JobRun): boolean {
    return passesAsBase(run, this.settings.config.knownFailures);
  }

  private holdAll(subject: string, detail: string): void {
    const areHeldAlready = this.regulatory
      .open()
      .some(({ holds, clearedBy }) => holds === "all" && clearedBy === "next-run");
    if (areHeldAlready) return;
    this.regulatory.raise({ ...HOLD, subject, detail, id: freshId("ob"), holds: "all", clearedBy: "next-run" });
  }

  /**
   * Runs the jobs that a unit failed on `fork`, its commit of the base. If they fail there too, returns the base's failure in
   * place of the unit's. No pass from before `since` is reused: a base can turn red with no commit, as when a certificate expires.
   */
  async blameBaseIfRed(
    failure: Failure,
    jobs: Job[],
    fork: string,
    since: string,
    signal: AbortSignal,
  ): Promise<Failure> {
    if (!this.wasGreen) return failure;
    const runs = await this.verifier.suitesOn(fork, jobs, signal, since);
    const failedRuns = runs.filter((run) => !this.passes(run));
    if (failedRuns.length === 0) return failure;
    const detail = `${this.base.name} has turned red on its own: ${describeRuns(failedRuns)}`;
    return { cause: "environment", shared: true, redBase: true, detail };
  }

  /** A unit ended without mending a red base, and every other would fail the same way. */
  holdBacklog({ revision, failing }: Extract<Condition, { is: "red" }>, unit: Unit): void {
    this.regulatory.raise({
      ...HOLD,
      id: stableId("ob", "red", revision, unit.id, unit.attempts),
      unit: unit.id,
      revision,
      holds: "backlog",
      clearedBy: "moved-base",
      subject: `${this.base.name} is red, and this unit did not mend it: ${failing}`,
      detail:
        'The other units wait until the base moves. Commit a fix, or run one: regulator run --task "Fix the tests"',
    });
  }

  /** Ends that hold if the base has moved since. */
  async releaseBacklog(): Promise<void> {
    if (!this.regulatory.open().some(({ clearedBy }) => clearedBy === "moved-base")) return;
    const tip = await this.base.tip();
    this.regulatory.clear(
      (o) => o.concern === "recovery-decision" && o.clearedBy === "moved-base" && o.revision !== tip,
      "The base has moved.",
    );
  }
}
