// Puts a unit's commit to the kernel, with what git cannot say: the contract, the report, acceptances and the review.
// The answer at the closeout tells the author what to mend. The answer at the trial is what lets the unit land.

import { commandOf } from "../checks/hidden.ts";
import { mutantsIn, tryMutants } from "../checks/mutants.ts";
import { consentedPrefixes } from "../gates/authority.ts";
import { roleOf } from "../gates/judge.ts";
import { contradictedClaims } from "../gates/report.ts";
import { isFailing } from "../gates/verdict.ts";
import { type Admission, admit } from "../kernel/admit.ts";
import { readFacts } from "../kernel/diff.ts";
import type { Acceptance, Given, Rules } from "../kernel/facts.ts";
import { judgeInherited } from "../kernel/inherited/index.ts";
import { rulesOf } from "../kernel/rules.ts";
import { judgeSuite } from "../kernel/suites.ts";
import type { Verdict } from "../protocol/audit.ts";
import type { Suite } from "../protocol/config.ts";
import { objectiveHash } from "../protocol/contract.ts";
import type { SuiteAnswer } from "../protocol/dispatch.ts";
import { describeDoubt } from "../protocol/doubts.ts";
import { note, step } from "../protocol/events.ts";
import type { Failure } from "../protocol/execution.ts";
import type { Finding } from "../protocol/findings.ts";
import type { Report } from "../protocol/report.ts";
import { now, oneLine } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { LeasedUnit } from "../stores/units.ts";
import type { Reservation } from "../system/slots.ts";
import { forkOf } from "../worktree/fork.ts";
import { wordsFor } from "./briefing.ts";
import type { Loop, Using } from "./context.ts";

interface Inquiry {
  stage: Verdict["stage"];
  commit: string;
  parent: string;
  /** The unit's own commit, if a closeout judges its merge. A person's acceptance is of this one. */
  revision?: string;
  report: Pick<Report, "attempt" | "author" | "evidence" | "changedTests" | "deviations" | "unproved">;
  signal: AbortSignal;
  /** A session slot that is kept for the review. */
  reservation?: Reservation;
}

/** `reviewerFailure` says why there is no review, if the kernel needed one. */
export type Answer = Admission & { reviewerFailure?: Failure };

const RESULTS = { admitted: "pass", refused: "fail", pending: "pending" } as const;

/** Who accepted each of the findings that are still accepted, when, and why. */
function acceptancesOf({ audit }: Stores, records: LeasedUnit): Acceptance[] {
  const { id, accepted, acceptedTests } = records.unit();
  const stillAccepted = acceptedTests ? [...accepted, "inherited-tests"] : accepted;
  if (stillAccepted.length === 0) return [];
  const latest = new Map<string, Acceptance>();
  for (const entry of audit.all(`"unit":"${id}"`)) {
    if (entry.type !== "acceptance" || entry.unit !== id || !entry.accepted) continue;
    const { criterion, by, at, rationale } = entry;
    if (stillAccepted.includes(criterion)) latest.set(criterion, { criterion, by, at, rationale });
  }
  return [...latest.values()];
}

function givenFor(stores: Stores, records: LeasedUnit, { commit, parent, report }: Inquiry): Given {
  const { accepted, acceptedTests = {}, revision, mutants, toldOfMutants, conflictedFrom } = records.unit();
  const review = records.review(report.attempt);
  const contract = records.contract();
  const { unitId: unit, id, version, workload, unitType, proof, expectedEvidence: criteria, reverts } = contract;
  return {
    commit,
    parent,
    contract: {
      unit,
      id,
      version,
      objective: objectiveHash(contract),
      criteria,
      workload,
      unitType,
      proof,
      isUndo: reverts ? true : undefined,
    },
    claims: {
      author: report.author,
      changedTests: report.changedTests,
      citedFiles: report.evidence.filter((citation) => citation.class === "file").map(({ ref }) => ref),
      deviations: report.deviations.map(({ description }) => description),
      unproved: report.unproved?.trim() || undefined,
    },
    accepted: { checks: accepted, tests: acceptedTests, decisions: acceptancesOf(stores, records) },
    review: review?.revision === revision ? review : undefined,
    mutants,
    toldOfMutants,
    conflictedFrom,
    models: records.models(),
  };
}

/**
 * What reviewers have changed on a pull request. They write no report, so their changes count as declared, as those of a
 * person's branch do, and a changed test is a person's to accept.
 */
async function changedByReviewers(
  { repo }: Using<"repo">,
  records: LeasedUnit,
  { commit, parent }: Inquiry,
): Promise<Report["changedTests"]> {
  const reported = records.unit().pullRequest && records.lastReport()?.revision;
  if (!reported || reported === commit || !(await repo.git.succeeds(["merge-base", parent, reported]))) return [];
  const { tree } = await repo.merge(parent, reported);
  const changes = (await repo.changes(tree, commit)).filter(({ status }) => status !== "added");
  return changes.map(({ path }) => ({ path, reason: "Changed on the pull request." }));
}

function rulesFor(
  { settings, stores }: Using<"settings" | "stores">,
  { contract }: Given,
  stage: Verdict["stage"],
): Rules {
  return rulesOf(
    settings,
    contract,
    stage,
    consentedPrefixes(stores.regulatory.of(contract.unit), contract.version),
    settings.termsOf(contract).route,
  );
}

/** Has a model review the commit, and record its verdict. Returns the failure that left it with none, if any. */
function runReviewer(
  loop: Loop,
  records: LeasedUnit,
  { commit, parent, report, signal: stop, reservation }: Inquiry,
  { facts, findings, showing: { doubts } }: Admission,
): Promise<Failure | undefined> {
  const { stores, sessions, dispatcher, emit } = loop;
  const signal = AbortSignal.any([stop, loop.outOfMoney]);
  const request = {
    contract: records.contract(),
    attempt: report.attempt,
    lease: records.lease,
    parent,
    commit,
    findings,
    doubts,
    answers: wordsFor(stores.regulatory, records),
    models: facts.rules.review.models,
    signal,
    emit,
  };
  emit(step(records.id, report.attempt, "under review"));
  if (doubts.length > 0) emit(note(`to a reviewer: ${oneLine(doubts.map(describeDoubt).join(" "))}`, records.id));
  reservation?.end();
  return sessions.use(() => dispatcher.review(request), signal);
}

/** Gives the kernel's answer, having recorded it as the verdict. Mutants and a review are supplied if it asks for them. */
export async function askKernel(loop: Loop, records: LeasedUnit, inquiry: Inquiry): Promise<Answer> {
  const { repo, stores, verifier } = loop;
  const { stage, commit, parent, revision = commit, report, signal } = inquiry;
  const about = { unit: records.id, attempt: report.attempt };
  const given = {
    ...givenFor(stores, records, inquiry),
    neighbours: await loop.neighbours.jobsToKeepPassing(records.id, parent, commit),
  };
  given.claims.changedTests = [...report.changedTests, ...(await changedByReviewers(loop, records, inquiry))];
  const rules = rulesFor(loop, given, stage);
  const facts = await readFacts(repo, stores.home.secrets, given, rules, (script) => commandOf(stores.home, script));
  const runs = verifier.runsFor(given, { ...about, stage, signal });

  let answer = await admit(facts, runs, stage);
  if (answer.proofAwaitingMutants) {
    loop.emit(step(records.id, report.attempt, "trying mutants"));
    facts.mutants = await tryMutants(facts, runs, answer.proofAwaitingMutants, await mutantsIn(repo, facts));
    answer = await admit(facts, runs, stage);
  }
  let reviewerFailure: Failure | undefined;
  const lacksReview = answer.onlyReviewFails && given.review?.verdict !== "refuse";
  if (lacksReview) {
    reviewerFailure = await runReviewer(loop, records, inquiry, answer);
    if (!reviewerFailure) answer = await admit({ ...facts, review: records.review(report.attempt) }, runs, stage);
  }

  const checks = answer.findings;
  const contradicted = contradictedClaims(report.evidence, checks);
  const verdict = { ...about, stage, revision, base: parent, result: RESULTS[answer.is], checks, contradicted };
  records.fenced(() => stores.audit.append({ type: "verdict", at: now(), ...verdict }));
  return { ...answer, reviewerFailure };
}

/** Judges one suite in mid-session, as the closeout will. The closeout reuses the runs that pass. */
export async function askInSession(
  loop: Loop,
  records: LeasedUnit,
  suite: Suite,
  commit: string,
  signal: AbortSignal,
): Promise<SuiteAnswer> {
  const { repo, stores, verifier } = loop;
  const parent = await forkOf(loop.workspaceOf(records.contract()), commit);
  const attempt = records.unit().attempts;
  const report = { attempt, author: "agent" as const, evidence: [], changedTests: [], deviations: [] };
  const given = givenFor(stores, records, { stage: "closeout", commit, parent, report, signal });
  const rules = rulesFor(loop, given, "closeout");
  const runs = verifier.runsFor(given, { unit: records.id, attempt, stage: "session", signal });
  const changes = await repo.changes(parent, commit);
  const { finding, own, failed } = await judgeSuite({ rules, diff: { changes } }, runs, suite, "session");
  if (isFailing(finding)) return { detail: finding.detail, cause: await verifier.causeOf(failed, parent, signal) };

  const changesTests = changes.some(({ path, status }) => status !== "added" && roleOf(rules.testPaths, path));
  const needsInheritedTests = suite === "run_tests" && changesTests && rules.checks.includes("inherited-tests");
  if (!needsInheritedTests) return { detail: finding.detail };
  // Only the tests are run. In particular no acceptance command is, since a hidden one must tell the session nothing.
  given.contract.criteria = given.contract.criteria.filter(({ check }) => check?.kind === "inherited-tests");
  const testsOnly: Rules = { ...rules, checks: ["run_tests"] };
  const facts = await readFacts(repo, stores.home.secrets, given, testsOnly);
  const inherited = await judgeInherited(facts, runs, own, false);
  return { detail: finding.detail, inherited: describeFindings([inherited.finding].filter(isFailing)) };
}

export const describeFindings = (findings: Finding[]): string =>
  findings.map(({ name, detail }) => `${name}: ${detail}`).join("\n\n");
