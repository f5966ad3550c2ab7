// Recovery: the policy decides what follows a failure, and a person's decision releases a unit that waits.
import { Workspace } from "../checks/workspace.ts";
import type { Project } from "../definition/project.ts";
import { chooseAction, hintFor, spendsAttempt } from "../gates/recovery.ts";
import type { Action, Failure, RecoveryDecision, Unit } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { joined, now, oneLine, sha256, stableId } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { dropWorktree } from "./abort.ts";

type Waiting = Exclude<Action, "retry" | "repair" | "abort">;

const ASKS: Record<Waiting, string> = {
  remediate: "Needs its environment mended",
  replan: "Needs a new contract version, or advice",
  clarify: "Needs to be told which behaviour is wanted",
  pause: "Paused",
  escalate: "Recovery has nothing left to try",
};

/** Decisions are immutable: one that was recorded before a crash is applied as it stands. */
function decide(project: Project, records: LeasedUnit, { cause, detail }: Failure): RecoveryDecision {
  const { attempts: attempt, version, decided, spent } = records.unit();
  const earlier = records.decisions();
  const last = earlier.at(-1);
  if (earlier.length > decided && last?.attempt === attempt && last.cause === cause) return last;

  const { recovery } = project.definition;
  const occurrence = earlier.filter((decision) => decision.version === version && decision.cause === cause).length + 1;
  const attemptsLeft = project.termsOf(records.contract()).ceiling.attempts - spent;
  const action = chooseAction(recovery, cause, occurrence, attemptsLeft);
  const policy = { name: recovery.name, version: recovery.version, hash: sha256(JSON.stringify(recovery)) };
  const decision = { at: now(), attempt, version, cause, occurrence, action, policy, detail };
  records.addDecision(decision);
  return decision;
}

/** Opens the obligation that the unit will wait on. Units that meet one shared failure wait on one obligation. */
function owe(
  { stores: { regulatory }, definition }: Project,
  unit: Unit,
  failure: Failure,
  action: Waiting,
  number: number,
): string {
  const standing =
    failure.shared && regulatory.open().find((o) => o.concern === "recovery-decision" && o.holds === "all");
  if (standing) return standing.id;
  const subject = `${ASKS[action]} (${unit.reason})`;
  const { shared, detail } = failure;
  const id = stableId("ob", "decision", unit.id, number);
  const about = { id, unit: unit.id, attempt: unit.attempts, severity: "blocking" as const, subject, detail };
  const consumer = definition.routing.waitsOn[action];
  const clearedBy = shared && action === "remediate" ? "next-run" : undefined;
  regulatory.raise(
    { ...about, concern: "recovery-decision", consumer, holds: shared ? "all" : "unit", clearedBy },
    action === "escalate" ? { ...about, id: stableId("msg", id), kind: "algedonic-signal", from: "S3" } : undefined,
  );
  return id;
}

/** Returns what was decided, in words. */
export async function route(project: Project, records: LeasedUnit, failure: Failure): Promise<string> {
  const unit = records.unit();
  const { action, cause } = decide(project, records, failure);
  const decisions = records.decisions();
  const decided = decisions.length;
  const briefing = { hint: hintFor(failure), mergeBase: cause === "conflict" };
  const isAnswered = (o: Obligation): boolean => o.unit === unit.id && o.clearedBy === "recovery";
  // An attempt is given back once, however often its work is audited and fails in the same way.
  const isFirst = decisions.filter((d) => d.attempt === unit.attempts && d.cause === cause).length === 1;
  const isFree = spendsAttempt(action) ? cause === "conflict" : failure.shared;
  const spent = Math.max(0, unit.spent - (isFree && isFirst ? 1 : 0));
  if (cause === "oscillation") records.saveChurn({ files: {} });

  if (action === "abort") {
    records.update({ decided, next: { step: "abort", reason: `by the recovery policy, after ${unit.reason}` } });
  } else if (spendsAttempt(action)) {
    project.stores.regulatory.clear(isAnswered, `The policy chose to ${action}.`, "rework");
    records.update({ decided, next: { step: "dispatch", briefing }, spent });
  } else {
    const obligation = owe(project, unit, failure, action, decided);
    project.stores.regulatory.clear(isAnswered, `The unit now waits on ${obligation}.`);
    if (failure.shared) await dropIfUntouched(project, records);
    records.update({ decided, next: { step: "wait", obligation, briefing }, spent });
  }
  return `${unit.reason} → ${action}`;
}

/** A unit that never got to start leaves nothing half made. */
async function dropIfUntouched(project: Project, records: LeasedUnit): Promise<void> {
  const workspace = new Workspace(project, records.contract());
  if (!workspace.exists) return;
  await workspace.open(project.baseRef);
  const { head, pending } = await workspace.status();
  const untouched = pending.every((entry) => workspace.isFurniture(entry) || workspace.isLeftover(entry));
  if (untouched && (await project.repo.contains(project.baseRef, head))) await dropWorktree(project, workspace);
}

/** The obligation that a unit's next step waits on, after any escalations. */
export const awaitedBy = ({ stores }: Project, { next }: Unit): Obligation | undefined =>
  "obligation" in next && next.obligation ? stores.regulatory.latest(next.obligation) : undefined;

/** Applies the decision on the obligation that a unit waits on, if there is one yet. */
export function release(project: Project, records: LeasedUnit): boolean {
  const { regulatory, audit } = project.stores;
  const before = records.unit();
  const { id: unit, next, accepted, revision } = before;
  if ((next.step !== "wait" && next.step !== "land") || !next.obligation) return false;
  const obligation = awaitedBy(project, before);
  if (obligation && !obligation.closing) return false;
  const { disposition = "no-action", by = "regulator", rationale } = obligation?.closing ?? {};
  const accepts = ["accepted", "accepted-risk", "verified"].includes(disposition) && obligation?.revision === revision;

  if (disposition === "rejected") {
    const reason = joined(": ", `rejected by ${by}`, rationale && oneLine(rationale));
    records.update({ next: { step: "abort", reason } });
  } else if (disposition === "replan") {
    const id = stableId("ob", "replan", unit, obligation?.id);
    const subject = "Waits for the next version of its contract";
    regulatory.raise({ id, concern: "recovery-decision", consumer: "S3", unit, subject, detail: rationale });
    records.update({ next: { ...next, obligation: id }, reason: subject });
  } else if (next.step === "land") {
    records.update({ next: { step: "land" }, reason: undefined });
  } else if (obligation?.concern === "landing") {
    records.update({ next: { step: "verify" }, reason: "released" });
  } else if (accepts && revision && obligation?.criteria) {
    for (const criterion of obligation.criteria)
      audit.append({ type: "acceptance", at: now(), unit, criterion, revision, accepted: true, by, rationale });
    const criteria = [...new Set([...accepted, ...obligation.criteria])];
    records.update({ next: { step: "verify" }, accepted: criteria, reason: "accepted" });
  } else {
    // While it waited, the base may have been mended.
    records.update({ next: { step: "dispatch", briefing: { ...next.briefing, mergeBase: true } }, reason: "released" });
  }
  return true;
}
