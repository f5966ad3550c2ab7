// run_tests, run_checks and commit. Each first commits, so that a run is evidence about one revision.
import { describeRuns, type Job, jobsOf, runJob } from "../../checks/command.ts";
import type { Committed } from "../../checks/workspace.ts";
import { isUnder } from "../../gates/paths.ts";
import type { Run } from "../../protocol/audit.ts";
import { RepoPath, type Suite } from "../../protocol/config.ts";
import * as s from "../../protocol/schema.ts";
import { joined, listed } from "../../protocol/text.ts";
import { titleOf } from "../../stores/units.ts";
import type { Attempt } from "../attempt.ts";
import { describeLeftOut, tool } from "./tool.ts";

/** Small models invent arguments for a tool that takes none, and that is no reason to refuse. */
export const NoArguments: s.Schema<unknown> = { json: s.object({}).json, read: () => ({}) };

export async function commitPending(attempt: Attempt, message = titleOf(attempt.contract)): Promise<Committed> {
  const committed = await attempt.workspace.commit(message);
  // An agent program writes with its own tools, so this is the first that the harness sees of its changes.
  attempt.watch.afterWrites(committed.paths);
  const unseen = [...attempt.uncommitted.difference(new Set(committed.paths))];
  attempt.uncommitted.clear();
  if (unseen.length === 0) return committed;
  const { stdout } = await attempt.workspace.git.attempt(["check-ignore", "-z", "--stdin"], {
    input: unseen.join("\0"),
  });
  const ignored = stdout.toString().split("\0").filter(Boolean);
  return { ...committed, leftOut: [...committed.leftOut, ...ignored.map((path) => ({ path, why: "ignored by git" }))] };
}

async function runJobs(
  { project, verifier, workspace, signal }: Attempt,
  jobs: Job[],
  committed: Committed,
): Promise<(Job & Run)[]> {
  const broken = await workspace.setUp(verifier.runner, signal, false, committed);
  return workspace.noting(committed, async () => {
    const runs: (Job & Run)[] = [];
    for (const job of jobs) {
      runs.push({
        ...job,
        ...(broken ?? (await runJob(project, verifier.runner, job, { checkout: workspace, signal }))),
      });
    }
    return runs;
  });
}

async function runSuite(attempt: Attempt, suite: Suite): Promise<string> {
  const { project, verifier } = attempt;
  const committed = await commitPending(attempt);
  const jobs = jobsOf(project.config, [suite]);
  if (jobs.length === 0)
    return joined("\n", `This project has no command for ${suite}, so it passes.`, describeLeftOut(committed));
  const runs = await attempt.offTheClock(() => runJobs(attempt, jobs, committed));
  const passed = runs.every(({ result }) => result === "pass");
  const detail = describeRuns(runs);
  attempt.runs.set(suite, { revision: committed.head, passed });
  if (passed) attempt.observe(suite);
  else {
    attempt.watch.afterFailedTests();
    const base = await project.mergeBaseOf(committed.head);
    attempt.observe(suite, { cause: await attempt.offTheClock(() => verifier.causeOf(runs, base)), detail });
  }
  return joined("\n\n", detail, describeLeftOut(committed));
}

export const runTests = tool("run_tests", "Commit your changes and run the project's tests.", NoArguments, (attempt) =>
  runSuite(attempt, "run_tests"),
);

export const runChecks = tool(
  "run_checks",
  "Commit your changes and run the project's linters and other checks.",
  NoArguments,
  (attempt) => runSuite(attempt, "run_checks"),
);

export const commit = tool(
  "commit",
  "Commit your changes with a message. Optional: the other tools commit for you.",
  s.object({ message: s.text, paths: s.described(s.list(RepoPath), "Generated files to include.") }),
  async (attempt, { message, paths }) => {
    attempt.workspace.claim(paths);
    const committed = await commitPending(attempt, message);
    const seen = [...committed.paths, ...committed.leftOut.map(({ path }) => path)];
    const missed = paths.filter((wanted) => !seen.some((path) => isUnder(path, wanted)));
    return joined(
      "\n",
      committed.paths.length > 0
        ? `Committed ${committed.head.slice(0, 8)}: ${listed(committed.paths)}`
        : "No file to commit.",
      describeLeftOut(committed),
      missed.length > 0 && `Not committed (unchanged, missing or ignored by git): ${listed(missed)}`,
    );
  },
);
