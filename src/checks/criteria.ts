// The contract's own expectations.
import type { Evidence, Finding } from "../protocol/audit.ts";
import type { Contract, Expectation } from "../protocol/contract.ts";
import { describeRuns, headline, type Job } from "./command.ts";
import { exportSignature } from "./signature.ts";
import { findingOf, type Subject } from "./subject.ts";

export const acceptanceJobs = (expectations: Expectation[]): Job[] =>
  expectations.flatMap(({ id, check }) =>
    check?.kind === "command" ? [{ check: id, name: id, script: check.run }] : [],
  );

export const exemptPaths = ({ expectedEvidence }: Contract): string[] =>
  expectedEvidence.flatMap(({ check }) => (check?.kind === "inherited-tests" ? check.exempt : []));

/** One finding for all the runs of a check. */
export function findingOfRuns(name: string, evidence: Evidence[]): Finding {
  const runs = evidence.filter(({ check }) => check === name);
  const worst = runs.find(({ result }) => result === "fail") ?? runs.find(({ result }) => result === "inconclusive");
  return { name, result: worst?.result ?? "pass", detail: describeRuns(runs) || "nothing is configured" };
}

async function citedFiles({ verifier, occasion, report }: Subject, id: string): Promise<Finding> {
  const paths = report.evidence.filter((citation) => citation.class === "file").map(({ ref }) => ref);
  const { git } = verifier.project.repo;
  const faults: string[] = [];
  for (const path of paths) {
    const name = `${occasion.revision}:${path.replace(/^\.\/|:\d+(-\d+)?$/g, "")}`;
    if (!(await git.succeeds(["cat-file", "-e", name])))
      faults.push(`The report cites ${path}, which is not in the commit.`);
  }
  return findingOf(id, faults, paths.join(", "));
}

async function judge(subject: Subject, expectation: Expectation, evidence: Evidence[]): Promise<Finding | undefined> {
  const { verifier, occasion, report } = subject;
  const { id, check, class: kind, description, required } = expectation;
  if (check?.kind === "export-signature") {
    return verifier.project.enforces("export-signature") ? exportSignature(subject, id, check) : undefined;
  }
  if (check?.kind === "command") {
    const finding = findingOfRuns(id, evidence);
    if (finding.result !== "pass" || !check.failsBefore) return finding;
    const [before] = await verifier.baseline(acceptanceJobs([expectation]), occasion.base);
    if (before?.result === "fail" || before?.inconclusive === "missing-command") return finding;
    return findingOf(id, [
      `${check.run} must fail on the base to show anything. There, ${before && headline(before)}.`,
    ]);
  }
  // The suites and inherited-tests have findings of their own.
  if (check || kind === "test" || kind === "command" || !required) return undefined;
  if (kind === "file" && report.evidence.some((citation) => citation.class === "file")) return citedFiles(subject, id);
  return { name: id, result: "pending", detail: description, acceptable: true };
}

export async function criteria(subject: Subject, evidence: Evidence[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const expectation of subject.contract.expectedEvidence) {
    const finding = await judge(subject, expectation, evidence);
    if (finding)
      findings.push(expectation.required || finding.result === "pass" ? finding : { ...finding, result: "advisory" });
  }
  return findings;
}
