// Puts a unit's commit to the kernel: at its closeout, for the hint, and at its trial, for the receipt.
import { commandOf } from "../checks/hidden.ts";
import type { Occasion, Verifier } from "../checks/verifier.ts";
import { refusedWords } from "../gates/glossary.ts";
import { isTestPath } from "../gates/judge.ts";
import { isReadOnly } from "../gates/profile.ts";
import { contradictedClaims } from "../gates/report.ts";
import { isFailing } from "../gates/verdict.ts";
import { admit } from "../kernel/admit.ts";
import { readDiff } from "../kernel/diff.ts";
import { type Examined, examine, type RunJobs } from "../kernel/examine.ts";
import { type Facts, type Given, type Incomplete, unlessIncomplete } from "../kernel/facts.ts";
import { inheritedTests } from "../kernel/inherited.ts";
import { type Finding, type JobRun, jobsOf, type Verdict } from "../protocol/audit.ts";
import { objectiveHash } from "../protocol/contract.ts";
import { step } from "../protocol/events.ts";
import type { Failure } from "../protocol/execution.ts";
import type { Report } from "../protocol/report.ts";
import { now } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import type { Loop, Using } from "./context.ts";

export interface Inquiry {
  stage: Verdict["stage"];
  commit: string;
  parent: string;
  report: Pick<Report, "attempt" | "evidence" | "changedTests" | "unproved">;
  signal: AbortSignal;
}

const RESULTS = { admitted: "pass", refused: "fail", pending: "pending" } as const;
const OVERLAID = { commit: "inherited", parent: "proof" } as const;

function givenFor({ settings, stores }: Using<"settings" | "stores">, records: LeasedUnit, inquiry: Inquiry): Given {
  const { stage, commit, parent, report } = inquiry;
  const { config, definition, gates } = settings;
  const { accepted, acceptedTests = {}, revision } = records.unit();
  const review = records.review(report.attempt);
  const contract = records.contract();
  const { type, profile } = settings.termsOf(contract);
  const checks = gates[stage](type, contract, !isReadOnly(profile));
  const { unitId: unit, id, version, expectedEvidence: criteria } = contract;
  const { carry, testPaths, testFiles, changedTests } = config;
  const words = checks.includes("glossary-lint") ? refusedWords(definition.identity["GLOSSARY.md"]) : [];
  const grant = settings.grantOf(contract, stores.regulatory);
  const needsProof = config.proof === "require" && contract.proof !== "waived" && !isReadOnly(profile);
  const citedFiles = report.evidence.filter((citation) => citation.class === "file").map(({ ref }) => ref);
  return {
    commit,
    parent,
    rules: {
      checks,
      jobs: jobsOf(config),
      grant,
      carry,
      testPaths,
      testFiles,
      changedTests,
      refusedWords: words,
      needsProof,
      // There is nothing to review in a unit that only reads, and an undo asks no model.
      review: { ...config.review, ...((isReadOnly(profile) || contract.reverts) && { models: [] }) },
    },
    contract: { unit, id, version, objective: objectiveHash(contract), criteria },
    claims: { changedTests: report.changedTests, citedFiles, unproved: report.unproved?.trim() || undefined },
    accepted: { checks: accepted, tests: acceptedTests },
    review: review?.revision === revision ? review : undefined,
    models: records.models(),
  };
}

/** A pass on the base from before `since` is not reused. */
function runsFor(verifier: Verifier, occasion: Omit<Occasion, "revision">, since?: string): RunJobs {
  return (jobs, revision, { of, overlay }) =>
    of === "parent" && !overlay
      ? verifier.baseline(jobs, revision, occasion.signal, since)
      : verifier.run(jobs, { ...occasion, revision, ...(overlay && { stage: OVERLAID[of] }) });
}

/** Gives the kernel's answer, having recorded it as the verdict. `silence` is why a review that it needed is missing. */
export async function ask(
  loop: Using<"repo" | "settings" | "stores" | "verifier" | "dispatcher" | "sessions" | "outOfMoney" | "emit">,
  records: LeasedUnit,
  inquiry: Inquiry,
): Promise<Examined & { silence?: Failure }> {
  const { repo, stores, verifier } = loop;
  const { stage, commit, parent, report, signal } = inquiry;
  const about = { unit: records.id, attempt: report.attempt };
  const given = givenFor(loop, records, inquiry);
  const decide = (facts: Facts, since?: string): Promise<Examined> =>
    examine(repo, facts, admit, runsFor(verifier, { ...about, stage, signal }, since));
  const began = now();
  let answer = await decide({
    ...given,
    diff: await readDiff(repo, stores.home.secrets, given, (script) => commandOf(stores.home, script)),
    runs: [],
  });
  // A refusal that compares the unit with the base must not rest on a remembered pass.
  if (answer.is === "refused" && !answer.byReview)
    answer = await decide({ ...answer.facts, runs: answer.facts.runs.filter(({ on }) => on !== "parent") }, began);
  let silence: Failure | undefined;
  if (answer.byReview && !given.review) {
    const { lease, id } = records;
    const request = { contract: records.contract(), attempt: report.attempt, lease, emit: loop.emit };
    const work = { parent, commit, findings: answer.findings, signal: AbortSignal.any([signal, loop.outOfMoney]) };
    loop.emit(step(id, report.attempt, "under review"));
    silence = await loop.sessions.use(() => loop.dispatcher.review({ ...request, ...work }), work.signal);
    if (!silence) answer = await decide({ ...answer.facts, review: records.review(report.attempt) });
  }

  const { is, findings: checks } = answer;
  const contradicted = contradictedClaims(report.evidence, checks);
  const verdict = { ...about, stage, revision: commit, base: parent, result: RESULTS[is], checks, contradicted };
  records.fenced(() => stores.audit.append({ type: "verdict", at: now(), ...verdict }));
  return { ...answer, silence };
}

/** Asks in mid-session about the inherited tests alone. The closeout reuses the runs that pass. */
export async function inheritedFault(
  loop: Loop,
  records: LeasedUnit,
  commit: string,
  signal: AbortSignal,
): Promise<string> {
  const { repo, stores, verifier } = loop;
  const parent = await loop.workspaceOf(records.contract()).forkOf(await loop.base.tip(), commit);
  const report = { attempt: records.unit().attempts, evidence: [], changedTests: [] };
  const given = givenFor(loop, records, { stage: "closeout", commit, parent, report, signal });
  const { checks, testPaths } = given.rules;
  const old = (await repo.changes(parent, commit)).filter(({ status }) => status !== "added");
  if (!checks.includes("inherited-tests") || !old.some(({ path }) => isTestPath(testPaths, path))) return "";
  // Acceptance commands are left out, since a hidden one must tell the session nothing.
  given.contract.criteria = given.contract.criteria.filter(({ check }) => check?.kind === "inherited-tests");
  const diff = await readDiff(repo, stores.home.secrets, given, (script) => script);
  const question = (facts: Facts): Finding | Incomplete => unlessIncomplete(() => inheritedTests(facts, false));
  const runs = runsFor(verifier, { unit: records.id, attempt: report.attempt, stage: "session", signal });
  return describeFindings([await examine(repo, { ...given, diff, runs: [] }, question, runs)].filter(isFailing));
}

export const describeFindings = (findings: Finding[]): string =>
  findings.map(({ name, detail }) => `${name}: ${detail}`).join("\n\n");

/** The runs on the commit itself that did not pass. */
export const failedRuns = ({ runs }: Facts): JobRun[] =>
  runs.filter(({ on, run }) => on === "commit" && run.result !== "pass").map(({ run }) => run);
