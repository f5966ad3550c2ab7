// Asks `admit`, or one of its rules, runs what it wants, and asks again, until it decides.
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Job, Run } from "../protocol/audit.ts";
import type { Repo } from "../system/repo.ts";
import { scratchFolder, withTempFolder } from "../system/sandbox/temp.ts";
import type { Admission } from "./admit.ts";
import { type Facts, Incomplete, nameOf, type Tree } from "./facts.ts";

/** Runs the jobs in a clean checkout of `commit`, which holds `tree`. One run for each job, in order. */
export type RunJobs = (jobs: Job[], commit: string, tree: Tree) => Promise<Run[]>;

async function commitOf(repo: Repo, facts: Facts, { of, overlay = [] }: Tree): Promise<string> {
  if (overlay.length === 0) return facts[of];
  const tree = await withTempFolder(scratchFolder(tmpdir()), async (folder) => {
    const env = { GIT_INDEX_FILE: join(folder, "index") };
    const input = overlay.map(([path, entry]) => `${entry}\t${path}\0`).join("");
    await repo.git.run(["read-tree", facts[of]], { env });
    await repo.git.run(["update-index", "--add", "--replace", "-z", "--index-info"], { env, input });
    return repo.git.run(["write-tree"], { env });
  });
  return repo.commit(tree, [facts[of]], "Lay other tests over this commit", false);
}

/** A decision, with the facts that it was made on. */
export type Examined = Admission & { facts: Facts };

export async function examine<Answer extends object>(
  repo: Repo,
  facts: Facts,
  question: (facts: Facts) => Answer | Incomplete,
  runJobs: RunJobs,
): Promise<Answer & { facts: Facts }> {
  const wanted = question(facts);
  if (!(wanted instanceof Incomplete)) return { ...wanted, facts };
  const { tree } = wanted;
  const jobs = wanted.jobs.map(({ suite, check, name, script }) => ({ suite, check, name, script }));
  const results = await runJobs(jobs, await commitOf(repo, facts, tree), tree);
  const runs = jobs.map((job, index) => {
    const { result, inconclusive, exitCode, counts, failing, output, durationMs, flaky } = results[index] as Run;
    return {
      on: nameOf(tree),
      run: { ...job, result, inconclusive, exitCode, counts, failing, output, durationMs, flaky },
    };
  });
  return examine(repo, { ...facts, runs: [...facts.runs, ...runs] }, question, runJobs);
}
