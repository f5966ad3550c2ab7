// The loop: contract, dispatch, verify, route, close. A unit's next step is stored with it, and every step can be
// run twice, so going on after a crash is the same as going on.
import { Interrupted } from "../checks/command.ts";
import { explanationOf } from "../protocol/errors.ts";
import type { Next, Unit } from "../protocol/execution.ts";
import { LeaseLost } from "../stores/leases.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { StoreProblem } from "../system/files.ts";
import { EnvironmentProblem } from "../system/repo.ts";
import { abort, askAboutOrphan } from "./abort.ts";
import { block, dispatch, pickUp } from "./attempt.ts";
import { land } from "./close.ts";
import type { Loop } from "./context.ts";
import { withLandingLock } from "./landing.ts";
import { release, route } from "./route.ts";
import { standingOf } from "./standing.ts";
import { verify } from "./verify.ts";

/** Takes one step, and says whether the unit may take another now. */
async function step(loop: Loop, records: LeasedUnit, next: Next, signal: AbortSignal): Promise<boolean> {
  const { project, progress } = loop;
  if (release(project, records)) return true;
  switch (next.step) {
    case "dispatch":
      if (askAboutOrphan(project, records)) return true;
      if (loop.outOfMoney.aborted) return false;
      await loop.sessions.use(() => dispatch(loop, records, signal));
      return true;
    case "session":
      pickUp(project, records);
      return true;
    case "verify":
      await verify(loop, records, signal);
      return true;
    case "route":
      progress.note(await route(project, records, next.failure), records.id);
      return true;
    case "land":
      return land(loop, records, signal);
    case "abort":
      progress.note((await abort(project, records, next.reason)).reason ?? "aborted", records.id);
      return false;
    case "wait":
    case "none":
      return false;
  }
}

/** An error inside one unit's step blocks that unit. One in the harness's own records stops the run. */
function absorb(records: LeasedUnit, next: Next, error: unknown): void {
  const detail = explanationOf(error);
  const ours = error instanceof StoreProblem || /No space left on device|ENOSPC/i.test(detail);
  if (ours || !["dispatch", "verify", "land"].includes(next.step)) throw error;
  if (error instanceof EnvironmentProblem) block(records, { cause: "environment", detail, shared: true });
  else block(records, { cause: next.step === "dispatch" ? "dispatch-error" : "unknown", detail });
}

/** Takes a leased unit as far as it can go, or until `stopAt` says so. */
export async function advance(
  loop: Loop,
  records: LeasedUnit,
  lost: AbortSignal,
  stopAt?: (unit: Unit) => boolean,
): Promise<void> {
  const signal = AbortSignal.any([loop.signal, lost]);
  let unit = records.unit();
  try {
    // A dead process's last git may have outlived this run's start, and the locks it left are cleared only now.
    if (loop.project.stores.leases.deadSince() < Infinity) await withLandingLock(loop.project, async () => {});
    while (!signal.aborted && standingOf(loop.project, unit, loop.alone).is === "ready" && !stopAt?.(unit)) {
      const { next } = unit;
      const more = await step(loop, records, next, signal).catch((error) => {
        if (error instanceof LeaseLost || error instanceof Interrupted) return false;
        absorb(records, next, error);
        return true;
      });
      unit = records.unit();
      if (!more) break;
    }
    if (lost.aborted && !(lost.reason instanceof LeaseLost)) throw lost.reason;
  } finally {
    loop.progress.step(unit);
  }
}
