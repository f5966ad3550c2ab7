// The kernel's own way to run commands: a new checkout each time, set up from nothing, with nothing remembered.

import { keyVariables } from "../../definition/secrets.ts";
import { type Config, setupOf } from "../../protocol/config.ts";
import type { Job, Run } from "../../protocol/runs.ts";
import type { Secrets } from "../../system/redact.ts";
import type { Repo } from "../../system/repo.ts";
import { createRunner, type Runner } from "../../system/runner.ts";
import type { Given } from "../facts.ts";
import { runJob } from "./command.ts";
import { withNewCheckout } from "./new-checkout.ts";
import { Runs } from "./runs.ts";
import { runSetup } from "./setup.ts";
import { byCheckout, commitLimitedTo, commitOf } from "./trees.ts";

export const runnerFor = (
  { root, commonDir }: Repo,
  config: Config,
  { redact }: Secrets,
  closed?: string[],
): Promise<Runner> =>
  createRunner({ settings: config.sandbox, root, commonDir, secrets: keyVariables(config), redact, closed });

function runCold(
  repo: Repo,
  config: Config,
  runner: Runner,
  { commit, parent }: Pick<Given, "commit" | "parent">,
  jobs: Job[],
): Promise<Run[]> {
  return withNewCheckout(repo, config, commit, async (checkout) => {
    const setup = setupOf(config);
    const failedSetup =
      setup && (await runSetup(config, runner, setup, { checkout, onto: parent, sees: jobs[0]?.sees }));
    const runs: Run[] = [];
    for (const job of jobs) runs.push(failedSetup ?? (await runJob(config, runner, job, { checkout })));
    return runs;
  });
}

export async function coldRuns(
  repo: Repo,
  config: Config,
  secrets: Secrets,
  given: Pick<Given, "commit" | "parent">,
): Promise<Runs> {
  const runner = await runnerFor(repo, config, secrets);
  return new Runs(async (tree, jobs) => {
    const commit = await commitOf(repo, given, tree);
    return byCheckout(jobs, async (group) => {
      const seen = await commitLimitedTo(repo, config, commit, group[0]?.sees);
      return runCold(repo, config, runner, { commit: seen, parent: given.parent }, group);
    });
  });
}
