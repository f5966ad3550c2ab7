// The route step: the recovery policy decides what follows a failure.

import type { Settings } from "../definition/settings.ts";
import { chooseAction, hasRunOut, hintFor, spendsAttempt } from "../gates/recovery.ts";
import type { Action, Failure, RecoveryDecision, Unit } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { now, sha256 } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { discardIfUntouched } from "../worktree/discard.ts";
import type { Using } from "./context.ts";

/** The actions that the loop cannot take itself, so that the unit waits on an obligation. */
type WaitingAction = Exclude<Action, "retry" | "repair" | "abort">;

const SUBJECTS: Record<WaitingAction, string> = {
  remediate: "Needs its environment mended",
  replan: "Keeps failing, and needs your advice or a new contract version",
  clarify: "Needs to be told which behaviour is wanted",
  pause: "Paused",
  escalate: "Has used up its tries, and needs your advice",
};
const ENVIRONMENT_FAILED_AGAIN = "Its environment has failed again. Mend that, then answer this";

/** Returns what was decided, in words. */
export async function route(
  parts: Using<"settings" | "stores" | "base" | "workspaceOf"> & Partial<Using<"isService">>,
  records: LeasedUnit,
  failure: Failure,
): Promise<string> {
  const { regulatory } = parts.stores;
  const unit = records.unit();
  const { action, cause, stronger } =
    unappliedDecision(records, failure) ?? decide(parts.settings, records, failure, parts.isService);
  const decisions = records.decisions();
  const routed = {
    is: "routed",
    decided: decisions.length,
    refund: isRefunded(failure, action, unit, decisions),
  } as const;
  const isStrongerOwed = cause === "environment" && isStrongerAttemptOwed(records);
  const briefing = {
    hint: hintFor(failure),
    mergeBase: cause === "conflict",
    contended: failure.contended,
    unreviewed: failure.unreviewed,
    stronger: stronger || isStrongerOwed || undefined,
  };
  const awaitsThisDecision = (o: Obligation): boolean => o.unit === unit.id && o.clearedBy === "recovery";
  if (cause === "oscillation") records.saveChurn({ files: {} });

  if (action === "abort") {
    records.apply({ ...routed, next: { step: "abort", reason: `by the recovery policy, after ${unit.reason}` } });
  } else if (spendsAttempt(action)) {
    regulatory.clear(awaitsThisDecision, `The policy chose to ${action}.`, "rework");
    records.apply({ ...routed, next: { step: "dispatch", briefing } });
  } else {
    // Other units do not use the stronger models. If the fault lies elsewhere, the next unit to meet it holds them all.
    const holds = failure.shared && (failure.redBase || !isStrongerOwed) ? "all" : "unit";
    const obligation = obligationToWaitOn(parts, unit, failure, { action, holds }, decisions.length);
    regulatory.clear(awaitsThisDecision, `The unit now waits on ${obligation}.`);
    if (failure.shared) await discardIfUntouched(parts.workspaceOf(records.contract()));
    records.apply({ ...routed, next: { step: "wait", obligation, briefing } });
  }
  return `${unit.reason} → ${action}`;
}

/** A decision never changes, so one that was recorded just before a crash is applied as it stands. */
function unappliedDecision(records: LeasedUnit, { cause }: Failure): RecoveryDecision | undefined {
  const { attempts, decided } = records.unit();
  const last = records.decisions().slice(decided).at(-1);
  return last?.attempt === attempts && last.cause === cause ? last : undefined;
}

/** Makes a decision by the policy, and records it. */
function decide(settings: Settings, records: LeasedUnit, failure: Failure, isService = false): RecoveryDecision {
  const { cause, detail, shared, unreviewed, redBase } = failure;
  const { attempts: attempt, version, spent, worker } = records.unit();
  const { recovery } = settings.definition;
  const contract = records.contract();
  const earlier = records.decisions().filter((decision) => decision.version === version);
  const occurrence = earlier.filter((decision) => decision.cause === cause).length + 1;
  const attemptsLeft = settings.termsOf(contract).ceiling.attempts - spent;

  // A service waits out an outage, however long it lasts.
  const isOutage = cause === "environment" && (shared || unreviewed) && !redBase;
  const action = isService && isOutage ? "remediate" : chooseAction(recovery, cause, occurrence, attemptsLeft);
  const policy = { name: recovery.name, version: recovery.version, hash: sha256(JSON.stringify(recovery)) };
  const decision: RecoveryDecision = { at: now(), attempt, version, cause, occurrence, action, policy, detail };

  // Before a person is asked, the stronger models get one attempt.
  const isWorkedByModel = !contract.reverts && worker?.host === "pi";
  const hasStrongerLeft = settings.config.stronger.length > 0 && !earlier.some(({ stronger }) => stronger);
  if (isWorkedByModel && hasStrongerLeft && hasRunOut(cause, action)) {
    decision.action = "repair";
    decision.stronger = true;
  }
  records.addDecision(decision);
  return decision;
}

/** Whether the stronger models were given their attempt, and only the environment has failed since. */
function isStrongerAttemptOwed(records: LeasedUnit): boolean {
  const { version } = records.unit();
  const decisions = records.decisions().filter((decision) => decision.version === version);
  const given = decisions.findLast(({ cause }) => cause !== "environment");
  if (!given?.stronger) return false;
  const lastReported = records.lastReport()?.attempt ?? 0;
  return lastReported <= given.attempt;
}

/** Whether the failed attempt does not count against the ceiling, since the failure was not the unit's fault. */
function isRefunded({ cause, shared }: Failure, action: Action, unit: Unit, decisions: RecoveryDecision[]): boolean {
  // An attempt is given back once, however often its work is verified and fails in the same way.
  const alike = decisions.filter((decision) => decision.attempt === unit.attempts && decision.cause === cause);
  if (alike.length !== 1) return false;
  if (spendsAttempt(action)) return cause === "conflict";
  return shared === true;
}

/** Opens an obligation, and returns its id. Units that meet one shared failure all wait on the first one's. */
function obligationToWaitOn(
  { stores: { regulatory }, settings: { definition } }: Using<"settings" | "stores">,
  unit: Unit,
  { cause, shared, unreviewed, detail }: Failure,
  { action, holds }: { action: WaitingAction; holds: "all" | "unit" },
  decisionNumber: number,
): string {
  if (holds === "all") {
    const existing = regulatory.open().find((o) => o.concern === "recovery-decision" && o.holds === "all");
    if (existing) return existing.id;
  }
  const need = cause === "environment" && action === "escalate" ? ENVIRONMENT_FAILED_AGAIN : SUBJECTS[action];
  const subject = `${need} (${unit.reason})`;
  const id = stableId("ob", "decision", unit.id, decisionNumber);
  const about = { id, unit: unit.id, attempt: unit.attempts, severity: "blocking" as const, subject, detail };
  const consumer = definition.routing.waitsOn[action];
  const clearedBy = (shared || unreviewed) && action === "remediate" ? "next-run" : undefined;
  const alarm = { ...about, id: stableId("msg", id), kind: "algedonic-signal", from: "S3" } as const;
  regulatory.raise(
    { ...about, concern: "recovery-decision", consumer, holds, clearedBy },
    action === "escalate" ? alarm : undefined,
  );
  return id;
}
