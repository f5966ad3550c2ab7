// The closeout: every host check on a unit's commit, and the verdict. The report can fail it and never pass it.
import { isReadOnly, isUnder } from "../gates/paths.ts";
import { SUITE_OF } from "../gates/report.ts";
import { contradictedClaims, isFailing, verdictOf, withAcceptance } from "../gates/verdict.ts";
import type { CheckName, Evidence, Finding, Verdict } from "../protocol/audit.ts";
import type { Suite } from "../protocol/config.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Failure } from "../protocol/execution.ts";
import type { Report } from "../protocol/report.ts";
import { now } from "../protocol/text.ts";
import { canaries, glossaryLint } from "./added-text.ts";
import { type Job, jobsOf } from "./command.ts";
import { acceptanceJobs, criteria, exemptPaths, findingOfRuns } from "./criteria.ts";
import { inheritedTests } from "./inherited.ts";
import { changed, identityUntouched, scope } from "./paths.ts";
import type { Subject } from "./subject.ts";
import type { Verifier } from "./verifier.ts";

export interface Audit {
  contract: Contract;
  report: Report;
  revision: string;
  /** The criteria that a person accepted at this revision. */
  accepted: string[];
  signal?: AbortSignal;
}

/** The workload's checks, with those that always apply and those that the contract expects. */
function checksFor({ project }: Verifier, contract: Contract): Set<CheckName> {
  const { type, profile } = project.termsOf(contract);
  const checks = new Set<CheckName>([...type.checks, "scope"]);
  if (!isReadOnly(profile)) checks.add("changed");
  for (const { class: kind, check, required } of contract.expectedEvidence) {
    if (check?.kind === "inherited-tests") checks.add("inherited-tests");
    if (!check && required && SUITE_OF[kind]) checks.add(SUITE_OF[kind]);
  }
  if (checks.has("inherited-tests")) checks.add("run_tests");
  const isOn = (name: CheckName): boolean =>
    project.enforces(name === "run_tests" || name === "run_checks" ? "host-tests" : name);
  return new Set([...checks].filter(isOn));
}

/** Honest work changes tests too. When that is all that fails, and the report said so, a person or the config decides. */
async function withDeclaredChanges(subject: Subject, failed: Finding, jobs: Job[], own: Evidence[]): Promise<Finding> {
  const { report, changes, contract, verifier } = subject;
  const declared = changes.filter(({ path }) => report.changedTests.some((test) => isUnder(path, test.path)));
  if (declared.length === 0) return failed;
  const exempt = [...exemptPaths(contract), ...declared.map(({ path }) => path)];
  if ((await inheritedTests(subject, jobs, own, exempt)).result !== "pass") return failed;
  // Whoever decides sees what the check found beside what the unit says.
  const reasons = report.changedTests.map(({ path, reason }) => `${path}: ${reason}`);
  const detail = [...reasons, failed.detail.split("\n")[0]].join("\n");
  return { ...failed, detail, result: verifier.project.config.changedTests === "land" ? "advisory" : "pending" };
}

const describeFailures = (findings: Finding[]): string =>
  findings
    .filter(isFailing)
    .map(({ name, detail }) => `${name}: ${detail}`)
    .join("\n\n");

export async function closeout(verifier: Verifier, audit: Audit): Promise<{ verdict: Verdict; failure?: Failure }> {
  const { project } = verifier;
  const { contract, report, revision, accepted, signal } = audit;
  const { unitId: unit, attempt } = report;
  const base = await project.mergeBaseOf(revision);
  const occasion = { stage: "closeout" as const, unit, attempt, revision, base, signal };
  const subject = { verifier, occasion, contract, report, changes: await project.repo.changes(base, revision) };
  const checks = checksFor(verifier, contract);

  const suites = (["run_tests", "run_checks"] satisfies Suite[]).filter((suite) => checks.has(suite));
  const jobs = jobsOf(project.config, suites);
  const evidence = await verifier.run([...jobs, ...acceptanceJobs(contract.expectedEvidence)], occasion);
  const own = [
    ...suites.map((suite) => findingOfRuns(suite, evidence)),
    ...(await criteria(subject, evidence)),
    checks.has("identity-untouched") && identityUntouched(subject),
    checks.has("scope") && scope(subject),
    checks.has("changed") && changed(subject),
    checks.has("glossary-lint") && (await glossaryLint(subject)),
    await canaries(subject),
  ];
  const findings = own.filter((finding) => finding !== false).map((finding) => withAcceptance(finding, accepted));

  // With the unit's own suites red, there is nothing to compare and the verdict has already failed.
  if (checks.has("inherited-tests") && !findings.slice(0, suites.length).some(isFailing)) {
    const judge = jobsOf(project.config, [...new Set<Suite>(["run_tests", ...suites])]);
    const runs = suites.length > 0 ? evidence : await verifier.run(judge, occasion);
    let inherited = withAcceptance(await inheritedTests(subject, judge, runs, exemptPaths(contract)), accepted);
    if (isFailing(inherited) && !findings.some(isFailing))
      inherited = await withDeclaredChanges(subject, inherited, judge, runs);
    findings.push(inherited);
  }

  const result = verdictOf(findings);
  const contradicted = contradictedClaims(report.evidence, findings);
  const verdict: Verdict = {
    type: "verdict",
    at: now(),
    stage: "closeout",
    unit,
    attempt,
    revision,
    base,
    result,
    checks: findings,
    contradicted,
  };
  if (result !== "fail") return { verdict };
  const conclusive = findings.some((finding) => finding.result === "fail");
  const cause = conclusive ? "check-failure" : await verifier.causeOf(evidence, base);
  return { verdict, failure: { cause, detail: describeFailures(findings) } };
}
