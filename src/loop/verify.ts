// The verify step, or closeout: reads what an attempt recorded, and asks the kernel. No transcript is read.

import { classify, outstanding } from "../gates/recovery.ts";
import { contradictedClaims } from "../gates/report.ts";
import { isFailing } from "../gates/verdict.ts";
import { SUITES } from "../protocol/config.ts";
import { note, step } from "../protocol/events.ts";
import type { Failure, Unit } from "../protocol/execution.ts";
import type { Finding } from "../protocol/findings.ts";
import { freshId, stableId } from "../protocol/ids.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import type { Report } from "../protocol/report.ts";
import { jobsOf } from "../protocol/runs.ts";
import { joined, listed, now, oneLine } from "../protocol/text.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { makeCommit } from "../system/commits.ts";
import type { Reservation } from "../system/slots.ts";
import { leftOutOf } from "../worktree/change.ts";
import { forkOf } from "../worktree/fork.ts";
import { type Answer, askKernel, describeFindings } from "./ask-kernel.ts";
import type { Loop, Using } from "./context.ts";
import { sendFinding } from "./messages.ts";
import { isForNoModel } from "./persons-branch.ts";
import { upholdEarlierRefusal } from "./refusal.ts";
import { questionThatPaused } from "./release.ts";

type CloseoutResult =
  | { is: "passed" }
  /** Nothing fails, and a person must accept some of the findings. */
  | { is: "pending"; findings: Finding[] }
  | { is: "failed"; failure: Failure };

/**
 * A closeout that can reuse the session's runs takes moments. For that long the session's slot is kept for the review,
 * which would otherwise wait for the whole of the next unit's session.
 */
const SLOT_KEPT_MS = 250;

/** Otherwise the unit's branch is verified again as it now stands, which spends no attempt. */
const followsSession = ({ status }: Unit): boolean => status === "dispatched";

export function reportToVerify(records: LeasedUnit): Report | undefined {
  const unit = records.unit();
  return followsSession(unit) ? records.report(unit.version, unit.attempts) : records.lastReport();
}

export async function closeout(
  loop: Loop,
  records: LeasedUnit,
  report: Report,
  signal: AbortSignal,
): Promise<CloseoutResult> {
  const reservation = loop.sessions.reserve(SLOT_KEPT_MS);
  return judgeReport(loop, records, report, signal, reservation).finally(reservation.end);
}

async function judgeReport(
  loop: Loop,
  records: LeasedUnit,
  report: Report,
  signal: AbortSignal,
  reservation: Reservation,
): Promise<CloseoutResult> {
  const { repo, settings, emit } = loop;
  const { regulatory } = loop.stores;
  const unit = records.unit();
  const contract = records.contract();
  const reportCheck = settings.gates.report(report, contract, settings.termsOf(contract).runnable);
  if (!reportCheck.allowed && report.author === "agent")
    return { is: "failed", failure: { cause: "invalid-report", detail: reportCheck.reason } };

  emit(step(unit.id, unit.attempts, "verifying"));
  const began = now();
  const workspace = loop.workspaceOf(contract);
  const commit = followsSession(unit) ? report.revision : await repo.idOf(workspace.ref);
  const parent = await forkOf(workspace, commit);
  const { stranded, refusal } = await leftOutOf(workspace, parent, commit);
  const isSameChange = await isAcceptedChange(loop, unit, parent, commit);
  records.apply({ is: "closeout-began", revision: commit, stranded, isSameChange });
  if (refusal) return { is: "failed", failure: { cause: "check-failure", detail: refusal } };

  await upholdEarlierRefusal(loop, records, report, commit);
  const merge = isForNoModel(records) ? await mergeWithBase(loop, commit, parent) : undefined;
  const judged = merge ?? { commit, parent };
  const answer = await askKernel(loop, records, {
    stage: "closeout",
    ...judged,
    revision: commit,
    report,
    signal,
    reservation,
  });
  const toldOfMutants = answer.findings.some(isSurvivingMutants) ? true : undefined;
  records.apply({ is: "judged", ...answer.showing, toldOfMutants });
  if (answer.reviewerFailure) return { is: "failed", failure: answer.reviewerFailure };
  if (answer.is === "refused") {
    const failure = await failureOfRefusal(loop, answer, began, signal);
    sendRefusal(regulatory, unit, report, answer, failure);
    return { is: "failed", failure };
  }

  regulatory.clear((o) => o.unit === unit.id && o.clearedBy === "recovery", "A later audit passed.", "verified");
  records.endAttempt("reported");
  if (answer.is === "pending") return { is: "pending", findings: answer.findings };
  tellOfChangedTests(regulatory, unit, answer.findings);
  return { is: "passed" };
}

/** Whether `commit` has just the files that the commit which a person accepted would have on `parent`. */
async function isAcceptedChange(
  { repo }: Using<"repo">,
  { accepted, revision }: Unit,
  parent: string,
  commit: string,
): Promise<boolean> {
  if (accepted.length === 0 || !revision) return false;
  const canBeMerged = await repo.git.succeeds(["merge-base", parent, revision]);
  if (!canBeMerged) return false;
  const { tree, conflicts } = await repo.merge(parent, revision);
  return !conflicts && tree === (await repo.treeOf(commit));
}

/**
 * A person's branch may be older than the commands that judge it, so its merge is judged, as `land --check` does.
 * Undefined if the branch is up to date, or has a conflict, which its landing tells of.
 */
async function mergeWithBase(
  { repo, base }: Using<"repo" | "base">,
  commit: string,
  fork: string,
): Promise<{ commit: string; parent: string } | undefined> {
  const tip = await base.tip();
  if (fork === tip) return undefined;
  const { tree, conflicts } = await repo.merge(tip, commit);
  if (conflicts) return undefined;
  return {
    commit: await makeCommit(repo, tree, [tip, commit], "The branch, merged with the base", false),
    parent: tip,
  };
}

/** A contract's criterion may also be named `mutants`. */
const isSurvivingMutants = ({ name, result, criterion }: Finding): boolean =>
  name === "mutants" && !criterion && result === "fail";

async function failureOfRefusal(
  { verifier, health }: Using<"verifier" | "health">,
  { facts, findings, failedRuns, onlyReviewFails }: Answer,
  began: string,
  signal: AbortSignal,
): Promise<Failure> {
  const failing = findings.filter(isFailing);
  const isOnlyInconclusive = failing.every(({ result }) => result !== "fail");
  let cause: Failure["cause"] = onlyReviewFails ? "review" : "check-failure";
  if (isOnlyInconclusive) cause = await verifier.causeOf(failedRuns, facts.parent, signal);
  const failure = { cause, detail: describeFindings(failing) };
  return health.blameBaseIfRed(failure, failedRuns, facts.parent, began, signal);
}

function sendRefusal(regulatory: Regulatory, unit: Unit, report: Report, answer: Answer, failure: Failure): void {
  const failing = answer.findings.filter(isFailing);
  const contradicted = contradictedClaims(report.evidence, failing).map((claim) => `Contradicted: ${claim}`);
  const subject = `The closeout refused it: ${listed(failing.map(({ name }) => name))}`;
  const detail = joined("\n", failure.detail, ...contradicted);
  sendFinding(regulatory, unit, { kind: "audit-finding", from: "S3*", subject, detail });
}

function tellOfChangedTests(regulatory: Regulatory, { id: unit, version }: Unit, findings: Finding[]): void {
  const changed = findings.find(({ files, result }) => files && result === "advisory");
  if (!changed) return;
  regulatory.raise({
    id: stableId("ob", "changed-tests", unit, version),
    concern: "acceptance",
    severity: "advisory",
    unit,
    subject: "Lands with changed tests",
    detail: changed.detail,
  });
}

/** Holds the unit until a person accepts, or rejects, the findings that are pending. */
export function holdForAcceptance(
  { stores: { regulatory }, emit }: Using<"stores" | "emit">,
  records: LeasedUnit,
  findings: Finding[],
): void {
  const { id: unit, attempts: attempt, revision } = records.unit();
  const pending = findings.filter(({ result }) => result === "pending");
  const criteria = pending.map(({ name }) => name);
  const subject = `Waits for a person to accept ${listed(criteria)}`;
  const detail = pending.map((finding) => `${finding.name}: ${finding.detail}`).join("\n");
  const asksForAcceptance = (o: Obligation): o is Obligation & { concern: "acceptance" } =>
    o.unit === unit && o.concern === "acceptance" && o.criteria !== undefined;
  // An obligation is reused only while it is open: an old decision must not answer a new closeout.
  const sameRequest = regulatory
    .open()
    .filter(asksForAcceptance)
    .find((o) => o.revision === revision && Bun.deepEquals(o.criteria, criteria));
  const id = sameRequest?.id ?? freshId("ob");
  regulatory.clear((o) => asksForAcceptance(o) && o.id !== id, "The unit was audited again.");
  regulatory.raise({ id, concern: "acceptance", unit, attempt, subject, detail, criteria, revision });
  records.apply({ is: "held", obligation: id, reason: subject });
  emit(note(subject, unit));
}

/** An attempt that asked a person a question is paused. Any other that has no report has failed. */
export async function concludeWithoutReport(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<void> {
  const unit = records.unit();
  const question = questionThatPaused(loop.stores.regulatory, unit);
  if (!question) return records.fail(await failureOfUnreported(loop, records, signal));
  const reason = `paused: ${oneLine(question.question)}`;
  records.endAttempt("paused", question.question);
  records.apply({ is: "paused", obligation: question.id, reason });
  loop.emit(note(reason, unit.id));
}

async function failureOfUnreported(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<Failure> {
  const { attempts, worker } = records.unit();
  // An attempt that resumes keeps its number, and only its latest session counts.
  const sessionStart = worker?.startedAt ?? "";
  const observations = records.observations().filter(({ attempt, at }) => attempt === attempts && at >= sessionStart);
  const { exhausted } = records.ledger(attempts);
  const failure = classify({ observations, exhausted, oscillation: records.churn().signalled });
  const unmended = outstanding(observations);
  const failedSuites = SUITES.filter((suite) => unmended.some(({ source }) => source === suite));
  if (failedSuites.length === 0 || failure.cause === "environment") return failure;

  const workspace = loop.workspaceOf(records.contract());
  const fork = await forkOf(workspace, workspace.ref);
  const jobs = jobsOf(loop.settings.config, failedSuites);
  return loop.health.blameBaseIfRed(failure, jobs, fork, unmended[0]?.at ?? now(), signal);
}
