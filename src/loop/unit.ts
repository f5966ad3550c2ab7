// The loop, for one unit: contract, dispatch, verify, route, close. Each has a section below, in that order.
// A unit's next step is stored with it, and every step is safe to repeat, so a run after a crash simply takes that step.
import { hasRewrites } from "../gates/thrash.ts";
import { note, step } from "../protocol/events.ts";
import type { Briefing, Failure, Next, Unit } from "../protocol/execution.ts";
import { LeaseLost } from "../stores/leases.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { abort, close, closeIfLanded, holdIfDependencyAborted } from "./close.ts";
import type { Loop } from "./context.ts";
import { runAttempt } from "./dispatch.ts";
import { land } from "./land.ts";
import { isForNoModel } from "./persons-branch.ts";
import { applyHaltOrSteer, endCutOffSession, watchForRecall } from "./recall.ts";
import { release } from "./release.ts";
import { clearUpAfterCrash } from "./restart.ts";
import { route } from "./route.ts";
import { standingOf } from "./standing.ts";
import { type Progress, StepErrors } from "./step-errors.ts";
import { closeout, concludeWithoutReport, holdForAcceptance, reportToVerify } from "./verify.ts";

/** Takes a leased unit as far as it can go, or until `stopAt` says so. `lost` aborts if the lease cannot be renewed. */
export async function advance(
  loop: Loop,
  records: LeasedUnit,
  lost: AbortSignal,
  stopAt?: (unit: Unit) => boolean,
): Promise<void> {
  const { stores, emit } = loop;
  const signal = AbortSignal.any([loop.signal, lost]);
  const errors = new StepErrors(records);
  let unit = records.unit();
  try {
    // A killed run's git may still have been running when this run started, so its locks are cleared again here.
    if (stores.leases.deadSince() < Infinity) await clearUpAfterCrash(loop);
    // A new unit is checked in `dispatch` instead: if it waited here, the scheduler would give its slot to another.
    if (unit.attempts > 0) await closeIfLanded(loop, records);

    let progress: Progress = "go-on";
    while (true) {
      if (heedPeople(loop, records)) progress = "go-on";
      unit = records.unit();
      if (progress === "rest" || signal.aborted) break;
      if (standingOf(stores, unit, loop.alone).is !== "ready" || stopAt?.(unit)) break;
      const { next } = unit;
      progress = await watchForRecall(records, (recalled) =>
        takeStep(loop, records, next, AbortSignal.any([signal, recalled])),
      ).catch((error) => errors.handle(next, error));
    }
    if (lost.aborted && !(lost.reason instanceof LeaseLost)) throw lost.reason;
  } finally {
    loop.turns.leave(unit.id);
    emit({ kind: "rest", at: Date.now(), unit: unit.id, closed: unit.status === "closed" });
  }
}

/** Between steps, applies a person's stop, abort or steer. Returns whether there was one. */
function heedPeople({ stores, emit }: Loop, records: LeasedUnit): boolean {
  if (!stores.leases.holds(records.lease)) return false;
  if (!applyHaltOrSteer(stores.regulatory, records)) return false;
  const { id, next, reason } = records.unit();
  // An abort gives its reason when it is carried out.
  if (reason && next.step !== "abort") emit(note(reason, id));
  return true;
}

async function takeStep(loop: Loop, records: LeasedUnit, next: Next, signal: AbortSignal): Promise<Progress> {
  const wasReleased = release(loop.stores, records);
  if (wasReleased) return "go-on";
  switch (next.step) {
    case "dispatch":
      if (divertFromSession(loop, records, next.briefing)) return "go-on";
      if (!next.resume) dropOscillationSignal(records);
      return dispatch(loop, records, next.briefing, signal);
    case "session":
      // A session runs inside `dispatch`, so only one that was cut off is found here.
      endCutOffSession(loop.stores.regulatory, records);
      return "go-on";
    case "verify":
      return verify(loop, records, signal);
    case "route":
      return routeFailure(loop, records, next.failure);
    case "land":
      return landAndClose(loop, records, signal);
    case "abort":
      await abort(loop, records, next.reason);
      return "rest";
    case "wait":
    case "none":
      return "rest";
  }
}

// 1. Contract. `contract.ts` has recorded the unit. Before each attempt, is the contract still one to hand out?

/** Gives the unit another next step if no session should work on it now. Returns whether it did. */
function divertFromSession({ stores }: Loop, records: LeasedUnit, briefing: Briefing): boolean {
  if (holdIfDependencyAborted(stores, records)) return true;
  if (briefing.unreviewed) {
    // The work is done, and lacks only a verdict.
    records.apply({ is: "handed-in" });
    return true;
  }
  if (isForNoModel(records)) {
    records.apply({ is: "abort-decided", reason: "because the branch did not land, and is its author's to mend" });
    return true;
  }
  return false;
}

// 2. Dispatch. One attempt is made in the unit's worktree. It ends with a report, or without one.

async function dispatch(loop: Loop, records: LeasedUnit, briefing: Briefing, signal: AbortSignal): Promise<Progress> {
  const { turns, sessions, outOfMoney, emit } = loop;
  if (briefing.contended) {
    emit(step(records.id, records.unit().attempts, "waiting its turn"));
    await turns.take(records.id, briefing.contended, signal);
  }
  if (signal.aborted || outOfMoney.aborted) return "rest";
  if (sessions.free === 0) emit(step(records.id, records.unit().attempts, "waiting for a session"));
  await sessions.use(async () => {
    const hasLanded = await closeIfLanded(loop, records);
    if (!hasLanded) await runAttempt(loop, records, signal);
  }, signal);
  return "go-on";
}

/** The counts of rewrites are kept between attempts, but only an attempt that adds to them is blamed for them. */
function dropOscillationSignal(records: LeasedUnit): void {
  const { files, signalled } = records.churn();
  if (signalled) records.saveChurn({ files });
}

// 3. Verify. The kernel judges the commit that was reported.

async function verify(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<Progress> {
  const report = reportToVerify(records);
  if (!report) {
    await concludeWithoutReport(loop, records, signal);
    return "go-on";
  }
  const result = await closeout(loop, records, report, signal);
  // Rewrites that ended in passing checks have settled.
  const hasPassedChecks = result.is !== "failed" || result.failure.cause === "review";
  if (hasPassedChecks && hasRewrites(records.churn())) records.saveChurn({ files: {} });
  switch (result.is) {
    case "failed":
      records.fail(result.failure);
      return "go-on";
    case "pending":
      holdForAcceptance(loop, records, result.findings);
      return "go-on";
    case "passed":
      records.apply({ is: "verified" });
      return "go-on";
  }
}

// 4. Route. After a failure at any step, the recovery policy chooses another attempt, a wait, or an abort.

async function routeFailure(loop: Loop, records: LeasedUnit, failure: Failure): Promise<Progress> {
  const decision = await route(loop, records, failure);
  loop.emit(note(decision, records.id));
  return "go-on";
}

// 5. Close. The kernel judges the work again, merged with the base. If that passes it lands, and the unit closes.

async function landAndClose(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<Progress> {
  const result = await land(loop, records, signal);
  switch (result.is) {
    case "landed":
      await close(loop, records, result.commit);
      return "rest";
    case "nothing-to-merge":
      await close(loop, records);
      return "rest";
    case "already-on-base": {
      const hasLanded = await closeIfLanded(loop, records);
      if (!hasLanded) await close(loop, records);
      return "rest";
    }
    case "failed":
      records.fail(result.failure);
      return "go-on";
    case "undecided":
      return "go-on";
    case "held":
    case "lease-lost":
      return "rest";
  }
}
