import type { Action, Cause, Failure, Observation } from "../protocol/execution.ts";
import type { RecoveryPolicy } from "../protocol/policies.ts";
import { joined } from "../protocol/text.ts";

export interface Ending {
  observations: Observation[];
  exhausted?: string;
  oscillation?: string;
}

/** The failures that nothing since has put right. A tool error is put right by any call that works. */
export const outstanding = (observations: Observation[]): Observation[] =>
  observations.filter(({ source, failure }, index) => {
    const mends = (later: Observation): boolean =>
      !later.failure && (later.source === source || failure?.cause === "tool-error");
    return failure && !observations.slice(index + 1).some(mends);
  });

/** Why an attempt ended with no report: the harness's own records first, then S2's signal, then what the session saw. */
export function classify({ observations, exhausted, oscillation }: Ending): Failure {
  const fatal = observations.find((observation) => observation.fatal)?.failure;
  if (fatal) return fatal;
  if (oscillation) return { cause: "oscillation", detail: oscillation };
  const [before, last] = [-2, -1].map((index) => outstanding(observations).at(index)?.failure);
  if (exhausted) return { cause: "budget-exhausted", detail: joined("\n", exhausted, last?.detail) };
  // A report is mostly refused for a run that failed, and the hint needs that run's output.
  if (last?.cause === "invalid-report")
    return { ...last, detail: joined("\n\n", last.detail, before?.cause !== last.cause && before?.detail) };
  return last ?? { cause: "no-report", detail: "The session stopped without calling report_result." };
}

export const spendsAttempt = (action: Action): action is "retry" | "repair" =>
  action === "retry" || action === "repair";

/** The Nth occurrence takes the Nth action, and the last repeats. Only a conflict may be repaired past the ceiling. */
export function chooseAction(policy: RecoveryPolicy, cause: Cause, occurrence: number, attemptsLeft: number): Action {
  const actions = policy.rules.find((rule) => rule.cause === cause)?.actions ?? policy.fallback;
  const action = actions[Math.min(occurrence, actions.length) - 1] ?? "pause";
  return spendsAttempt(action) && attemptsLeft <= 0 && cause !== "conflict" ? "escalate" : action;
}

const ADVICE: Record<Cause, string> = {
  "check-failure": "The last attempt failed a check. Fix the cause shown below, not the check.",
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
