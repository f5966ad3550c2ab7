// Recalls a unit from its step, for a steer (a person's words) or a halt (their request to stop or abort it).
// Both are written without the unit's lease, and whoever holds the lease applies them, so they work the same whether a
// run is going, was killed, or has not begun.
import type { Halt } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import { joined, oneLine } from "../protocol/text.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { questionThatPaused } from "./release.ts";

const POLL_MS = 100;

/** Whether a steer came after the work was handed in. One that comes earlier is heard by the session. */
function hasLateSteer(records: LeasedUnit): boolean {
  if (records.unheard().length === 0) return false;
  const { next, status, version, attempts } = records.unit();
  if (next.step === "land") return true;
  if (next.step !== "verify") return false;
  // A session that ended with no report has handed in nothing.
  return status !== "dispatched" || records.report(version, attempts) !== undefined;
}

export const isRecalled = (records: LeasedUnit): boolean => records.halt() !== undefined || hasLateSteer(records);

/** Runs one step, with a signal that aborts as soon as a person recalls the unit. */
export async function watchForRecall<T>(records: LeasedUnit, step: (recalled: AbortSignal) => Promise<T>): Promise<T> {
  const recalled = new AbortController();
  const timer = setInterval(() => {
    try {
      if (isRecalled(records)) recalled.abort();
    } catch {
      // A damaged record ends the step, and `applyHaltOrSteer` then meets the error where it can be reported.
      recalled.abort();
    }
  }, POLL_MS);
  return step(recalled.signal).finally(() => clearInterval(timer));
}

/** Returns whether there was a halt or a late steer to apply. */
export function applyHaltOrSteer(regulatory: Regulatory, records: LeasedUnit): boolean {
  const halt = records.halt();
  if (halt) {
    applyHalt(regulatory, records, halt);
    records.dropHalt();
    return true;
  }
  if (!hasLateSteer(records)) return false;
  recall(regulatory, records, `steered by ${records.unheard()[0]?.by}`);
  return true;
}

function applyHalt(regulatory: Regulatory, records: LeasedUnit, halt: Halt): void {
  endCutOffSession(regulatory, records);
  const { id: unit, next, attempts: attempt } = records.unit();
  if (next.step === "none" || next.step === "abort") return;
  const reason = joined(": ", `by ${halt.by}`, halt.rationale && oneLine(halt.rationale));
  if (halt.is === "abort") {
    records.apply({ is: "abort-decided", reason });
    return;
  }
  const isHeldAlready = next.step === "wait" && !regulatory.latest(next.obligation)?.closing;
  if (isHeldAlready) return;
  const id = stableId("ob", "stop", unit, halt.at);
  leaveStep(regulatory, records, `stopped ${reason}`);
  regulatory.raise({ id, concern: "recovery-decision", unit, attempt, subject: `Stopped ${reason}. Its work is kept` });
  records.apply({ is: "stopped", obligation: id, reason: `stopped ${reason}` });
}

/** Takes work that was handed in back for another attempt. */
export function recall(regulatory: Regulatory, records: LeasedUnit, reason: string, hint?: string): void {
  leaveStep(regulatory, records, reason);
  records.apply({ is: "sent-back", reason, hint });
}

/** Ends the attempt, and any wait for a landing. */
function leaveStep(regulatory: Regulatory, records: LeasedUnit, reason: string): void {
  const { id, version, attempts } = records.unit();
  records.endAttempt(records.report(version, attempts) ? "reported" : "interrupted");
  regulatory.clear((o) => o.unit === id && o.concern === "landing", `It was ${reason}.`);
}

/** After a halt, an interrupt or a crash in a session. Work that was over goes to be verified, and other work resumes. */
export function endCutOffSession(regulatory: Regulatory, records: LeasedUnit): void {
  const unit = records.unit();
  const { next, version, attempts } = unit;
  if (next.step !== "session") return;
  const wasOver =
    questionThatPaused(regulatory, unit) !== undefined ||
    records.report(version, attempts) !== undefined ||
    records.ledger(attempts).exhausted !== undefined;
  if (wasOver) {
    records.apply({ is: "handed-in" });
  } else {
    records.endAttempt("interrupted");
    records.apply({ is: "interrupted" });
  }
}
