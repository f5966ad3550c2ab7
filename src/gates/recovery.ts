// Names the cause of a failure, chooses what follows it, and words the hint for the next attempt.
import type { Action, Cause, Failure, Observation } from "../protocol/execution.ts";
import type { RecoveryPolicy } from "../protocol/policies.ts";
import { joined } from "../protocol/text.ts";

interface Ending {
  observations: Observation[];
  /** The ceiling that stopped the attempt, in words. */
  exhausted?: string;
  /** What the thrash detector said, if it said anything. */
  oscillation?: string;
}

/** The failures that nothing since has put right. A tool error is put right by any call that works. */
export const outstanding = (observations: Observation[]): Observation[] =>
  observations.filter(({ source, failure }, index) => {
    if (!failure) return false;
    const mends = (later: Observation): boolean =>
      !later.failure && (later.source === source || failure.cause === "tool-error");
    return !observations.slice(index + 1).some(mends);
  });

/** `lead`, then the last failed run and the last failure of any kind. A refused call mostly follows from a failed run. */
export function withOutstandingFailures(lead: string, observations: Observation[]): string {
  const failures = outstanding(observations).flatMap(({ failure }) => failure ?? []);
  const lastRun = failures.findLast(({ cause }) => cause !== "invalid-report" && cause !== "tool-error");
  const details = new Set([lastRun?.detail, failures.at(-1)?.detail]);
  return joined(" ", lead, joined("\n\n", ...details));
}

/** Why an attempt ended with no report. The causes are tried from the most certain to the least. */
export function classify({ observations, exhausted, oscillation }: Ending): Failure {
  const fatal = observations.find((observation) => observation.fatal)?.failure;
  if (fatal) return fatal;
  if (oscillation) return { cause: "oscillation", detail: oscillation };
  if (exhausted) return { cause: "budget-exhausted", detail: withOutstandingFailures(exhausted, observations) };
  const last = outstanding(observations).at(-1)?.failure;
  if (last) return { ...last, detail: withOutstandingFailures("", observations) };
  return { cause: "no-report", detail: "The session stopped without calling report_result." };
}

export const spendsAttempt = (action: Action): action is "retry" | "repair" =>
  action === "retry" || action === "repair";

/** The Nth occurrence takes the Nth action, and the last repeats. Only a conflict may be repaired past the ceiling. */
export function chooseAction(policy: RecoveryPolicy, cause: Cause, occurrence: number, attemptsLeft: number): Action {
  const actions = policy.rules.find((rule) => rule.cause === cause)?.actions ?? policy.fallback;
  const action = actions[Math.min(occurrence, actions.length) - 1] ?? "pause";
  const isPastCeiling = spendsAttempt(action) && attemptsLeft <= 0 && cause !== "conflict";
  return isPastCeiling ? "escalate" : action;
}

/** The other causes lie with the machine or the model's server, and say nothing of the unit's work. */
export const isDueToWork = (cause: Cause): boolean => !["environment", "dispatch-error", "unknown"].includes(cause);

/** Whether the unit has had its last attempt, for a cause that a better model might overcome. */
export const hasRunOut = (cause: Cause, action: Action): boolean =>
  (action === "escalate" || action === "replan") && isDueToWork(cause);

const ADVICE: Record<Cause, string> = {
  "check-failure": "The last attempt failed a check. Mend what is shown below.",
  "invalid-report": "The last attempt's report was refused. Correct what is listed below, then report again.",
  conflict:
    "Your work passed alone but clashes with work that landed first. The base is now merged into your worktree. " +
    "Keep what both sides meant, and remove any conflict markers.",
  review: "The last attempt passed its checks, and a reviewer refused it. Mend what the reviewer found.",
  "no-report": "The last attempt stopped without a report. Finish what is left, then call report_result.",
  timeout: "A command ran past its time limit. Look for a hang, such as an endless loop or a wait for input.",
  "budget-exhausted": "The last attempt ran out of budget. Do not explore again: finish what is left and report.",
  "tool-error": "The last attempt ended on a failed tool call. Check its arguments, or take another way.",
  "dispatch-error": "The last session broke off through no fault of the work.",
  environment: "The last attempt met a problem with the machine or the model, which may now be mended.",
  oscillation: "The last attempt kept rewriting the same file. Settle on one approach, or call ask_human.",
  unknown: "The last attempt ended for a reason that is not known.",
};

export const hintFor = ({ cause, detail }: Failure): string =>
  `${ADVICE[cause]} The files are as that attempt left them.\n\n${detail}`;
