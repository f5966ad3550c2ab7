import { join } from "node:path";
import { isUnderAny } from "../gates/paths.ts";
import { changedFetchSettings } from "../kernel/runs/fetch-settings.ts";
import { runSetup, type SetupPlace } from "../kernel/runs/setup.ts";
import type { Order } from "../protocol/checker.ts";
import type { Setup } from "../protocol/config.ts";
import { setupOf } from "../protocol/config.ts";
import type { Run } from "../protocol/runs.ts";
import { pathsOf } from "../protocol/text.ts";
import { copyCarried, gitIn, linkCheckout, populateSubmodules, resetTo } from "../system/checkout.ts";
import { namesIn, removeTree, statOf } from "../system/files.ts";
import type { Repo } from "../system/repo.ts";
import type { Runner } from "../system/runner.ts";
import { statusIn } from "../system/status.ts";
import { type Builds, restoreBuilds } from "./builds.ts";
import { keptFor, recordKept, restoreHome, restoreKept, setupKey, toolchainKey } from "./installed.ts";
import { foldersHolding, watchingReads } from "./reads.ts";
import type { Slot } from "./slot.ts";
import { stampsOf } from "./stamps.ts";

/** One order, in the slot that it has claimed. */
export interface Visit {
  repo: Repo;
  runner: Runner;
  slot: Slot;
  order: Order;
  builds: Builds;
  signal?: AbortSignal;
}

async function checkOut({ repo, slot, order }: Visit, spared: string[]): Promise<void> {
  const { config, commit, landed } = order;
  const reset = (): Promise<void> => {
    linkCheckout(slot, repo.commonDir, commit);
    // A checkout that a power cut spoils is made again.
    return resetTo(gitIn(slot, slot.lock.fd, ["core.fsync=none"]), commit, spared);
  };
  await reset().catch(() => {
    // Whatever a test or a crash left that git cannot clear goes with the tree.
    const sparedAtTop = spared.map((path) => path.split("/")[0] ?? "");
    for (const name of namesIn(slot.dir)) if (!isUnderAny(name, sparedAtTop)) removeTree(join(slot.dir, name));
    removeTree(slot.gitDir);
    return reset();
  });
  await populateSubmodules(slot, repo.root, slot.lock.fd);
  await copyCarried(slot, repo, config.carry, [commit, landed]);
}

async function hasChangedOnly(slot: Slot, allowed: string[]): Promise<boolean> {
  const edited = pathsOf((await statusIn(gitIn(slot), ["-uno"])).pending);
  const untracked = await gitIn(slot).fields(["ls-files", "-z", "--others"]);
  return [...edited, ...untracked].every((path) => isUnderAny(path, allowed));
}

/** A fetch does not use a unit's own package-manager settings, so it is not what they will make once they land. */
async function changesFetchSettings({ slot, runner, order: { config } }: Visit): Promise<boolean> {
  const changed = await changedFetchSettings(slot, config, runner.root);
  return changed.keys().some((path) => statOf(join(slot.dir, path)) !== undefined && !isUnderAny(path, config.carry));
}

function placeOf({ slot, order, signal }: Visit, logFile: string): SetupPlace {
  return { checkout: slot, signal, logFile, sees: order.jobs[0]?.sees };
}

/** Runs setup, and records what it made and read, unless it made more than the kept folders hold. */
async function setUpAndKeep(visit: Visit, setup: Setup, key: string, logFile: string): Promise<Run | undefined> {
  const { repo, runner, slot, order } = visit;
  const { config, commit } = order;
  const buildFolders = visit.builds.inCheckout.folders;
  const folders = foldersHolding(await repo.filesAt(commit));
  // An install script may look for a file that is not there yet, and nothing shows that. Most such are at the root.
  const opened = setup.run === undefined ? [] : ["."];
  let areReadsKnown = true;
  const run: Runner["run"] = async (command) => {
    const watched = await watchingReads(slot.dir, folders, () => runner.run(command));
    // A part that failed, and was let pass, has not read all that it would in another tree.
    if (watched.opened === undefined || (watched.result.exitCode !== 0 && order.jobs[0]?.sees)) areReadsKnown = false;
    for (const path of watched.opened ?? []) opened.push(path);
    return watched.result;
  };
  const builtBefore = stampsOf(slot.dir, buildFolders);
  const failure = await runSetup(config, { ...runner, run }, setup, placeOf(visit, logFile));
  if (failure) return failure;
  if (setup.fetch && (await changesFetchSettings(visit))) return undefined;
  if (!Bun.deepEquals(builtBefore, stampsOf(slot.dir, buildFolders))) return undefined;
  if (!(await hasChangedOnly(slot, [...setup.keep, ...config.carry, ...buildFolders]))) return undefined;
  const reads = areReadsKnown ? { opened, folders } : undefined;
  recordKept(slot.kept, slot, setup.keep, { key, tree: await repo.treeOf(commit), reads });
  return undefined;
}

/** Gives setup's run if it failed. With `mayKeep`, what setup makes is recorded for later orders. */
export async function prepare(visit: Visit, logFile: string, mayKeep: boolean): Promise<Run | undefined> {
  const { repo, runner, slot, order, builds } = visit;
  const { commit, config } = order;
  const setup = setupOf(config);
  const keep = setup?.keep ?? [];
  const key =
    setup && keep.length > 0 ? (await setupKey(repo, config, setup, commit)) + toolchainKey(config) : undefined;
  const recorded = key === undefined ? undefined : await keptFor(slot.kept, repo, key, commit);
  const kept = recorded && restoreKept(slot, keep, recorded) ? recorded : undefined;
  if (!kept) {
    removeTree(slot.kept);
    restoreHome(slot);
  }
  await checkOut(visit, [...(kept ? keep : []), ...builds.inCheckout.folders]);
  await restoreBuilds(builds, slot);
  if (!setup || kept) return undefined;
  if (key !== undefined && mayKeep) return setUpAndKeep(visit, setup, key, logFile);
  return runSetup(config, runner, setup, placeOf(visit, logFile));
}
