// Reads what an attempt recorded, has the host check it, and moves the unit on. No transcript is read.
import { closeout } from "../checks/closeout.ts";
import type { Project } from "../definition/project.ts";
import { classify } from "../gates/recovery.ts";
import { checkReport } from "../gates/report.ts";
import { isFailing } from "../gates/verdict.ts";
import type { Verdict } from "../protocol/audit.ts";
import type { Unit } from "../protocol/execution.ts";
import { freshId, joined, listed, oneLine, stableId } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { branchOf } from "../system/repo.ts";
import { block, endAttempt, questionOf } from "./attempt.ts";
import type { Loop } from "./context.ts";
import { sendFinding } from "./signals.ts";

function concludeUnreported({ project, progress }: Loop, records: LeasedUnit, unit: Unit): void {
  const question = questionOf(project, unit);
  if (question) {
    const reason = `paused: ${oneLine(question.question ?? question.subject)}`;
    endAttempt(records, "paused", question.question);
    records.update({ status: "blocked", next: { step: "wait", obligation: question.id, briefing: {} }, reason });
    progress.note(reason, unit.id);
    return;
  }
  const observations = records
    .observations()
    .filter(({ attempt, at }) => attempt === unit.attempts && at >= (unit.worker?.startedAt ?? ""));
  const { exhausted } = records.ledger(unit.attempts);
  block(records, classify({ observations, exhausted, oscillation: records.churn().signalled }));
}

function awaitAcceptance({ stores }: Project, records: LeasedUnit, verdict: Verdict): string {
  const { unit, attempt, revision } = verdict;
  const pending = verdict.checks.filter(({ result }) => result === "pending");
  const criteria = pending.map(({ name }) => name);
  const subject = `Waits for a person to accept ${listed(criteria)}`;
  const detail = pending.map((finding) => `${finding.name}: ${finding.detail}`).join("\n");
  // Only one that is still open will do: an old decision must not answer a new audit.
  const asking = stores.regulatory
    .open()
    .find((o) => o.unit === unit && o.revision === revision && o.subject === subject);
  const id = asking?.id ?? freshId("ob");
  stores.regulatory.clear(
    (o) => o.unit === unit && o.criteria !== undefined && o.id !== id,
    "The unit was audited again.",
  );
  stores.regulatory.raise({ id, concern: "acceptance", unit, attempt, subject, detail, criteria, revision });
  records.update({ status: "blocked", next: { step: "wait", obligation: id, briefing: {} }, reason: subject });
  return subject;
}

function noteChangedTests({ stores }: Project, { id: unit, version }: Unit, { checks }: Verdict): void {
  const changed = checks.find(({ name, result }) => name === "inherited-tests" && result === "advisory");
  if (!changed) return;
  const [id, subject] = [stableId("ob", "changed-tests", unit, version), "Lands with changed tests"];
  stores.regulatory.raise({ id, concern: "acceptance", severity: "advisory", unit, subject, detail: changed.detail });
}

/** A unit that is no longer `dispatched` is audited again as its branch now stands, which spends no attempt. */
export async function verify(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<void> {
  const { project, verifier, progress } = loop;
  const { regulatory, audit } = project.stores;
  const unit = records.unit();
  const contract = records.contract();
  const again = unit.status !== "dispatched";
  const report = again ? records.lastReport() : records.report(unit.version, unit.attempts);
  if (!report) return concludeUnreported(loop, records, unit);

  const honoured = checkReport(report, contract, project.termsOf(contract).runnable);
  if (!honoured.allowed && report.author === "agent" && project.enforces("report-gate")) {
    return block(records, { cause: "invalid-report", detail: honoured.reason });
  }

  progress.step(unit, "verifying");
  const revision = again
    ? await project.repo.git.run(["rev-parse", `refs/heads/${branchOf(unit.id)}`])
    : report.revision;
  const accepted = revision === unit.revision ? unit.accepted : [];
  const { verdict, failure } = await closeout(verifier, { contract, report, revision, accepted, signal });
  records.fenced(() => audit.append(verdict));
  records.update({ revision, accepted });

  if (failure) {
    const failed = verdict.checks.filter(isFailing).map(({ name }) => name);
    const detail = joined("\n", failure.detail, ...verdict.contradicted.map((claim) => `Contradicted: ${claim}`));
    const subject = `The closeout refused it: ${listed(failed)}`;
    sendFinding(project, unit, { kind: "audit-finding", from: "S3*", subject, detail });
    return block(records, failure);
  }
  regulatory.clear((o) => o.unit === unit.id && o.clearedBy === "recovery", "A later audit passed.", "verified");
  endAttempt(records, "reported");
  if (verdict.result === "pending") return progress.note(awaitAcceptance(project, records, verdict), unit.id);
  noteChangedTests(project, unit, verdict);
  records.update({ status: "reported", next: { step: "land" }, reason: undefined });
}
