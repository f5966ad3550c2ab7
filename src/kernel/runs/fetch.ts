// Runs `setup.fetch` or `setup.lock`, with the most rights that are safe for what the command would run.

import { basename, dirname } from "node:path";
import { matchesAny } from "../../gates/judge.ts";
import { type Config, providedBy, setupOf } from "../../protocol/config.ts";
import type { Run } from "../../protocol/runs.ts";
import { listed } from "../../protocol/text.ts";
import { gitIn, pathInside } from "../../system/checkout.ts";
import { readIfThere } from "../../system/files.ts";
import { Repo } from "../../system/repo.ts";
import type { Checkout, Runner } from "../../system/runner.ts";
import { commonDirOf } from "../../system/sandbox/git-view.ts";
import { KILLED } from "../../system/supervise.ts";
import { type CommandPlace, runOnce } from "./command.ts";
import { builtByPoetry, kindOf, MANIFESTS, NO_BUILDS, noScriptsIn } from "./fetch-kinds.ts";
import { withBaseFetchSettings } from "./fetch-settings.ts";
import { withNewCheckout } from "./new-checkout.ts";

/** Nothing if a step worked, and otherwise the run that stands for every command that setup was to prepare. */
export type Failure = Run | undefined;

const WITHOUT_LOGINS =
  "This fetch may run code that has not landed, so it has no registry's login. For what needs one, a person must first fetch it into their own cache, or name the file with the login in sandbox.read.";

/** How long a fetch for the base is taken as done. It may have missed something, as when its registry was down. */
const FETCH_LASTS_MS = 10 * 60_000;
const fetchedAt = new Map<string, number>();

export async function runStep(config: Config, runner: Runner, script: string, place: CommandPlace): Promise<Failure> {
  const run = await runOnce(config, runner, { check: "setup", name: "setup", script }, place);
  if (run.result === "pass") return undefined;
  const output = `$ ${script}\n${run.output}`;
  return { ...run, result: "inconclusive", inconclusive: "setup", counts: undefined, failing: [], output };
}

const withRemark = (failure: Failure, remark: string): Failure =>
  failure && { ...failure, output: `${failure.output}\n${remark}` };

/** One part of a fetch, and where it runs. `fork` is the landed commit from which the checkout's change starts. */
interface Fetch {
  config: Config;
  runner: Runner;
  script: string;
  place: CommandPlace;
  fork: string;
}

/** With the logins, and the right to write the person's caches. */
function download({ config, runner, script, place, fork }: Fetch, env = place.env): Promise<Failure> {
  return withBaseFetchSettings(place.checkout, config, runner.root, fork, async (hidden) => {
    const failure = await runStep(config, runner, script, { ...place, env, step: "fetch" });
    if (hidden.length === 0) return failure;
    return withRemark(
      failure,
      `Until they have landed, changes to these files do not count for fetching: ${listed(hidden)}`,
    );
  });
}

/** On a worker, `root` is the path of the person's checkout on another machine, and the repository is the worker's copy. */
async function repoOf(checkout: Checkout, root: string): Promise<Repo> {
  const commonDir = commonDirOf(checkout);
  const persons = await Repo.find(root).catch(() => undefined);
  return persons?.commonDir === commonDir ? persons : Repo.find(dirname(commonDir));
}

/** Fills the person's caches, with their logins, from a checkout that holds only what has landed. */
async function fetchForBase({ config, runner, script, place, fork }: Fetch): Promise<Failure> {
  const key = JSON.stringify([runner.root, config.sandbox, config.carry, script, fork]);
  if (Date.now() - (fetchedAt.get(key) ?? 0) < FETCH_LASTS_MS) return undefined;
  const failure = await withNewCheckout(await repoOf(place.checkout, runner.root), config, fork, (checkout) =>
    runStep(config, runner, script, { ...place, checkout, step: "fetch" }),
  );
  if (!failure) fetchedAt.set(key, Date.now());
  return failure;
}

/** With neither the logins nor that right, so it may run a unit's code. */
async function fetchPrivately({ config, runner, script, place }: Fetch): Promise<Failure> {
  return withRemark(await runStep(config, runner, script, { ...place, step: "private-fetch" }), WITHOUT_LOGINS);
}

async function fetchPrivatelyAfterBase(fetch: Fetch): Promise<Failure> {
  const { config, runner, place, fork } = fetch;
  // What the base needs a login for is then in the cache. If this fetch fails, the next says what it lacks.
  await fetchForBase(fetch);
  // The unit's own settings for the package manager count only once they have landed, here too.
  return withBaseFetchSettings(place.checkout, config, runner.root, fork, () => fetchPrivately(fetch));
}

/** The files that are not as the base has them. A package manager also obeys one that is ignored, or not yet committed. */
async function changedFiles({ config, place, fork }: Fetch): Promise<string[]> {
  const git = gitIn(place.checkout);
  const installed = ["node_modules/", ...providedBy(config).map((path) => `/${path}`)];
  const [edited, untracked] = await Promise.all([
    git.fields(["diff", "--name-only", "--no-renames", "-z", fork, "--"]),
    git.fields(["ls-files", "-z", "--others", ...installed.map((path) => `--exclude=${path}`)]),
  ]);
  return [...edited, ...untracked];
}

/** Whether the checkout may need packages that the base does not. */
async function needsMoreThanBase(fetch: Fetch): Promise<boolean> {
  const { config, place, fork } = fetch;
  const changed = await changedFiles(fetch);
  const manifests = [...MANIFESTS, ...(setupOf(config)?.inputs ?? [])];
  if (changed.some((path) => matchesAny(manifests, path))) return true;
  // Maven fetches what runs a module's tests only once it has some.
  const testFolders = new Set(changed.flatMap((path) => /^(.*\/)?src\/test(?=\/)/.exec(path)?.[0] ?? []));
  for (const folder of testFolders)
    if (!(await gitIn(place.checkout).succeeds(["cat-file", "-e", `${fork}:${folder}`]))) return true;
  return false;
}

/** Whether Poetry would build a package that it does not build for the base. */
async function addsPoetryBuild(fetch: Fetch): Promise<boolean> {
  const { script, place, fork } = fetch;
  for (const path of (await changedFiles(fetch)).filter((changed) => basename(changed) === "poetry.lock")) {
    const lockfile = readIfThere(pathInside(place.checkout, path));
    // With no lockfile, Poetry locks as it installs.
    if (lockfile === undefined) return true;
    const { stdout } = await gitIn(place.checkout).attempt(["cat-file", "blob", `${fork}:${path}`]);
    const landed = builtByPoetry(stdout.toString(), script);
    if (builtByPoetry(lockfile, script).some((entry) => !landed.includes(entry))) return true;
  }
  return false;
}

/** Code that a unit wrote or added never runs with the logins, or with the right to write the person's caches. */
export async function fetchPart(fetch: Fetch): Promise<Failure> {
  switch (kindOf(fetch.script)) {
    case "download":
      return download(fetch);
    case "download-or-build": {
      const failure = await download(fetch, (await needsMoreThanBase(fetch)) ? NO_BUILDS : noScriptsIn(fetch.script));
      if (!failure || failure.exitCode === KILLED) return failure;
      const again = await fetchPrivatelyAfterBase(fetch);
      if (!again) return undefined;
      return withRemark(failure, `It was tried again, free to clone dependencies and run scripts.\n${again.output}`);
    }
    case "yarn-install":
      return (await needsMoreThanBase(fetch)) ? fetchPrivatelyAfterBase(fetch) : download(fetch);
    case "poetry-install":
      return (await addsPoetryBuild(fetch)) ? fetchPrivately(fetch) : download(fetch);
    case "build":
      return fetchPrivately(fetch);
    case "build-into-caches": {
      const failure = await fetchForBase(fetch);
      return (await needsMoreThanBase(fetch)) ? fetchPrivately(fetch) : failure;
    }
  }
}
