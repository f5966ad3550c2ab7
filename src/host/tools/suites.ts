// run_tests, run_checks and commit. Each first commits, so that a run is evidence about one revision.

import type { Committed } from "../../checks/workspace.ts";
import { narrowJobs } from "../../gates/judge.ts";
import { isUnder } from "../../gates/paths.ts";
import { describeRuns } from "../../gates/runs.ts";
import { type Job, type JobRun, jobsOf } from "../../protocol/audit.ts";
import { RepoPath, type Suite } from "../../protocol/config.ts";
import { titleOf } from "../../protocol/contract.ts";
import * as s from "../../protocol/schema.ts";
import { joined, listed } from "../../protocol/text.ts";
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

/** Runs in a clean checkout, as the closeout does: the model sees what its judge will, and the closeout reuses the run. */
function runJobs(attempt: Attempt, jobs: Job[], committed: Committed): Promise<JobRun[]> {
  const { workshop, workspace, contract, number, signal } = attempt;
  return attempt.offTheClock(async () => {
    // This keeps the shell's packages up to date. If setup fails, the run says so.
    await workspace.setUp(workshop.runner, signal, false, committed);
    return workshop.verifier.run(jobs, {
      stage: "session",
      unit: contract.unitId,
      attempt: number,
      revision: committed.head,
      signal,
    });
  });
}

async function runSuite(attempt: Attempt, suite: Suite): Promise<string> {
  const { workshop, workspace, signal } = attempt;
  const committed = await commitPending(attempt);
  const jobs = jobsOf(attempt.config, [suite]);
  if (jobs.length === 0)
    return joined("\n", `This project has no command for ${suite}, so it passes.`, describeLeftOut(committed));
  const runs = await runJobs(attempt, jobs, committed);
  const passed = runs.every(({ result }) => result === "pass");
  const detail = describeRuns(runs);
  attempt.runs.set(suite, { revision: committed.head, passed });
  if (passed) attempt.observe(suite);
  else {
    attempt.watch.afterFailedTests();
    const fork = await workspace.forkOf(await workshop.base.tip(), committed.head);
    attempt.observe(suite, {
      cause: await attempt.offTheClock(() => workshop.verifier.causeOf(runs, fork, signal)),
      detail,
    });
  }
  return joined("\n\n", detail, describeLeftOut(committed));
}

async function runFiles(attempt: Attempt, paths: string[]): Promise<string> {
  const { testFiles } = attempt.config;
  const { jobs, unmatched } = narrowJobs(
    testFiles,
    paths.map((path) => path.replace(/^\.\//, "")),
  );
  if (unmatched.length > 0) {
    const able = listed(testFiles.flatMap(({ match }) => match));
    throw new Error(`${listed(unmatched)} cannot be run alone. Name files that match ${able}, or leave paths out.`);
  }
  const committed = await commitPending(attempt);
  const runs = await runJobs(attempt, jobs, committed);
  if (runs.some(({ result }) => result !== "pass")) attempt.watch.afterFailedTests();
  const reminder = "That was only part of the suite. Before you report, call run_tests with no paths.";
  return joined("\n\n", describeRuns(runs), reminder, describeLeftOut(committed));
}

const Paths = s.object({ paths: s.described(s.list(RepoPath), "Only these test files. Quicker, but no evidence.") });

export const runTests = tool(
  "run_tests",
  "Commit your changes and run the project's tests in a clean checkout.",
  { ...Paths, read: (args, ...rest) => Paths.read({ paths: Object(args).paths }, ...rest) },
  (attempt, { paths }) =>
    paths.length > 0 && attempt.config.testFiles.length > 0 ? runFiles(attempt, paths) : runSuite(attempt, "run_tests"),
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
