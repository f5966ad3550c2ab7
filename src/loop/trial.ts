// The pre-merge trial: build the very commit that would land, and check it.
import { describeRuns, jobsOf } from "../checks/command.ts";
import { acceptanceJobs, findingOfRuns } from "../checks/criteria.ts";
import type { Verifier } from "../checks/verifier.ts";
import { verdictOf } from "../gates/verdict.ts";
import type { Evidence } from "../protocol/audit.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Failure } from "../protocol/execution.ts";
import { listed, now } from "../protocol/text.ts";
import type { Delay } from "./landing.ts";

/** A verified unit that wants to land. */
export interface Candidate {
  contract: Contract;
  attempt: number;
  revision: string;
  message: string;
  /** Whether a person, or its contract, lets it change inherited tests. */
  changesTests: boolean;
  signal: AbortSignal;
  /** Asked at the last moment: its lease may be gone, or a veto may have come. */
  mayLand(): boolean;
}

export type Refusal = { is: "refused"; failure: Failure };

export type Merge =
  | { is: "merged"; commit: string }
  | { is: "conflicted"; paths: string[] }
  /** The base already has it, as after a crash between landing and closing. */
  | { is: "present"; commit?: string };

export async function mergeOnto(
  { project: { repo } }: Verifier,
  { revision, message }: Candidate,
  onto: string,
): Promise<Merge> {
  const { tree, conflicts } = await repo.merge(onto, revision);
  if (conflicts) return { is: "conflicted", paths: conflicts };
  if (tree === (await repo.treeOf(onto)) && (await repo.contains(onto, revision))) {
    const merges = await repo.git.run(["rev-list", "--first-parent", "--parents", `${revision}..${onto}`]);
    const landing = merges.split("\n").find((line) => line.split(" ")[2] === revision);
    return { is: "present", commit: landing?.split(" ")[0] };
  }
  return { is: "merged", commit: await repo.commit(tree, [onto, revision], message) };
}

export async function runTrial(
  verifier: Verifier,
  candidate: Candidate,
  revision: string,
  base: string,
  signal: AbortSignal,
): Promise<Evidence[]> {
  const { project } = verifier;
  if (!project.enforces("pre-merge-trial")) return [];
  const { contract, attempt } = candidate;
  const required = contract.expectedEvidence.filter((expectation) => expectation.required);
  const jobs = [...jobsOf(project.config, ["run_tests", "run_checks"]), ...acceptanceJobs(required)];
  const about = { stage: "trial" as const, unit: contract.unitId, attempt, revision, base };
  const evidence = await verifier.run(jobs, { ...about, signal });
  const checks = [...new Set(jobs.map(({ check }) => check))].map((name) => findingOfRuns(name, evidence));
  project.stores.audit.append({
    ...about,
    type: "verdict",
    at: now(),
    result: verdictOf(checks),
    checks,
    contradicted: [],
  });
  return evidence;
}

export const conflictIn = (paths: string[]): Refusal => ({
  is: "refused",
  failure: { cause: "conflict", detail: `The base changed the same lines in: ${listed(paths, 50)}` },
});

/** A unit can drop a test that landed after it began, which its own closeout never saw. */
async function lostTests(verifier: Verifier, runs: Evidence[], base: string): Promise<Refusal | undefined> {
  const tests = runs.filter(({ check }) => check === "run_tests");
  const before = await verifier.baseline(tests, base);
  const fewer = tests.filter(({ counts }, index) => (counts?.passed ?? 0) < (before[index]?.counts?.passed ?? 0));
  const detail = `Merged with the base, fewer tests pass than on the base alone: ${describeRuns(fewer)}`;
  return fewer.length > 0 ? { is: "refused", failure: { cause: "conflict", detail } } : undefined;
}

/** Gives nothing for a trial that may land. A unit is blamed for a failure only if the base passes alone. */
export async function judgeTrial(
  verifier: Verifier,
  candidate: Candidate,
  runs: Evidence[],
  base: string,
): Promise<Refusal | Delay | undefined> {
  const failed = runs.filter(({ result }) => result !== "pass");
  const counted = !candidate.changesTests && verifier.project.enforces("inherited-tests");
  if (failed.length === 0) return counted ? lostTests(verifier, runs, base) : undefined;
  const detail = `Merged with the base, ${describeRuns(failed)}`;
  if (failed.every(({ result }) => result === "inconclusive"))
    return { is: "refused", failure: { cause: "environment", detail } };
  const alone = await verifier.baseline(
    failed.filter(({ check }) => check.startsWith("run_")),
    base,
  );
  if (alone.every(({ result }) => result === "pass")) return { is: "refused", failure: { cause: "conflict", detail } };
  return { is: "delayed", subject: "The base fails on its own. Mend it, then run again", detail: describeRuns(alone) };
}
