// Gives a worktree what its commits do not hold: carried files, build folders, and what setup installs.

import { join } from "node:path";
import { buildsOf, lendBuilds } from "../checks/builds.ts";
import { setupKey } from "../checks/installed.ts";
import { reachable } from "../checks/stamps.ts";
import type { Verifier } from "../checks/verifier.ts";
import { matchesAny } from "../gates/judge.ts";
import { isUnderAny } from "../gates/paths.ts";
import { runLock, runSetup } from "../kernel/runs/setup.ts";
import { setupOf } from "../protocol/config.ts";
import { jobsOf, type Run } from "../protocol/runs.ts";
import { pathsOf } from "../protocol/text.ts";
import { copyCarried } from "../system/checkout.ts";
import { removeTree } from "../system/files.ts";
import type { Runner } from "../system/runner.ts";
import { homeOf } from "../system/sandbox/home.ts";
import { BUILD_CACHES } from "../system/sandbox/packages.ts";
import { isInUse } from "../system/sandbox/sharing.ts";
import { isNew } from "../system/status.ts";
import { filesAt, installedFolders, restore, setAside } from "./aside.ts";
import { forkOf } from "./fork.ts";
import { isAsSetupLeftIt, mergingIn, note, notesOf } from "./notes.ts";
import { snapshot } from "./snapshot.ts";
import { editsInSubmodules } from "./submodules.ts";
import { survey, type Wishes } from "./survey.ts";
import type { Workspace } from "./workspace.ts";
import { noteAsSetups, recordingWrites, type Written } from "./written.ts";

/** Runs setup, unless it has run on the inputs that `head` has. Gives nothing if it did not run. */
export async function setUp(
  workspace: Workspace,
  runner: Runner,
  signal: AbortSignal,
  head: string,
): Promise<{ failure?: Run } | undefined> {
  const { config } = workspace.settings;
  const setup = setupOf(config);
  if (!setup) return undefined;
  // What setup makes may hold the worktree's path, as a Python environment does.
  const key = workspace.dir + (await setupKey(workspace.repo, config, setup, head));
  const { setupKey: lastKey, setupWrote = {}, hasBeenSetUp } = notesOf(workspace);
  // While an agent program runs here, setup cannot fill the worktree's home. So the next attempt runs it again.
  const keyOfThisRun = isInUse(workspace.gitDir) ? `${key} without its home` : key;
  if (lastKey === key || lastKey === keyOfThisRun) return undefined;
  const inSubmodules = pathsOf(hasBeenSetUp ? [] : await editsInSubmodules(workspace));
  const unitsEdits = inSubmodules.filter((path) => !isAsSetupLeftIt(workspace.dir, setupWrote, path));
  const run = (): Promise<Run | undefined> => runSetup(config, runner, setup, { checkout: workspace, signal });
  const failure = await recordingWrites(workspace, run, async (written, ended) => {
    const hasWorked = ended !== undefined && ended.result === undefined;
    // A file that setup left alone at first, and writes now, was generated from the unit's change. That is work.
    const isWork = ({ path, reason }: Written): boolean =>
      hasBeenSetUp && reason === undefined && !Object.hasOwn(setupWrote, path);
    const edits = hasBeenSetUp ? [] : await editsInSubmodules(workspace);
    const patched = edits.filter(({ path }) => !unitsEdits.includes(path));
    noteAsSetups(workspace, [...written.filter((file) => !isWork(file)), ...patched]);
    // During a merge, git has no one version to put back.
    if (!hasWorked && !mergingIn(workspace)) await restore(workspace, written.filter(isWork));
    note(workspace, { setupKey: hasWorked ? keyOfThisRun : undefined, hasBeenSetUp: hasBeenSetUp || hasWorked });
  });
  return { failure };
}

/** Carrying replaces what is there, so what the unit has put in a carried folder is set aside first. */
async function carryIn(workspace: Workspace, tip: string): Promise<void> {
  const { repo, ref } = workspace;
  const paths = workspace.settings.config.carry;
  const isCarried = ({ path }: { path: string }): boolean => isUnderAny(path, paths);
  const entries = (await survey(workspace)).leftOut.filter((entry) => isNew(entry) && entry.reason !== "tool");
  const files = entries.flatMap((entry) => filesAt(workspace, entry.path).map((path) => ({ path })));
  setAside(workspace, files.filter(isCarried));
  const copy = (): Promise<void> => copyCarried(workspace, repo, paths, [ref, tip]);
  await recordingWrites(workspace, copy, (written) => noteAsSetups(workspace, written.filter(isCarried)));
}

/** Starts the build folders from a landed commit's. They are large, so this waits until a command is to run there. */
export async function seedBuilds(workspace: Workspace): Promise<void> {
  const { repo, settings, ref } = workspace;
  await lendBuilds(await buildsOf(repo, settings.config, workspace, { commit: ref, landed: await workspace.tip() }));
}

/** Makes the worktree ready for any command. Gives setup's run if it failed. */
export async function install(
  workspace: Workspace,
  runner: Runner,
  signal: AbortSignal,
  wishes?: Wishes,
): Promise<Run | undefined> {
  await seedBuilds(workspace);
  return installPackages(workspace, runner, signal, wishes);
}

/** The same, for a caller that seeds the builds before its own first command. */
export async function installPackages(
  workspace: Workspace,
  runner: Runner,
  signal: AbortSignal,
  wishes?: Wishes,
): Promise<Run | undefined> {
  const { config } = workspace.settings;
  const setup = setupOf(config);
  if (config.carry.length > 0) await carryIn(workspace, await workspace.tip());
  // These two may build. A fetch runs none of the project's code.
  if (config.fix || setup?.run) await seedBuilds(workspace);
  if (!setup) return undefined;
  if (mergingIn(workspace)) {
    // Nothing can be committed yet, and setup can read no input that has conflict markers.
    const isReadable =
      setup.inputs.length > 0 && !notesOf(workspace).conflicted.some((path) => matchesAny(setup.inputs, path));
    if (isReadable) await setUp(workspace, runner, signal, await workspace.repo.idOf(workspace.ref));
    return undefined;
  }
  // With no inputs to go by, setup runs for each attempt.
  if (setup.inputs.length === 0) note(workspace, { setupKey: undefined });
  const { head } = await snapshot(workspace, undefined, wishes);
  await updateLockfile(workspace, runner, signal, head);
  return (await setUp(workspace, runner, signal, await workspace.repo.idOf(workspace.ref)))?.failure;
}

/** If the unit has changed setup's inputs, brings the lockfile up to date and commits it. Gives what to tell of a failure. */
export async function updateLockfile(
  workspace: Workspace,
  runner: Runner,
  signal: AbortSignal,
  head: string,
): Promise<string | undefined> {
  const { config } = workspace.settings;
  const setup = setupOf(config);
  if (!setup?.lock) return undefined;
  const keyAt = (commit: string): Promise<string> => setupKey(workspace.repo, config, setup, commit);
  const key = await keyAt(head);
  if (key === notesOf(workspace).lockKey) return undefined;
  if (key === (await keyAt(await forkOf(workspace, head)))) return undefined;
  // Locking starts without a Python environment, so setup must follow it.
  note(workspace, { setupKey: undefined });
  const run = (): Promise<Run | undefined> => runLock(config, runner, setup, { checkout: workspace, signal });
  const failure = await recordingWrites(workspace, run, (written) => noteAsSetups(workspace, written));
  if (failure) return `The lockfile could not be brought up to date.\n${failure.output}`;
  const made = (await survey(workspace)).leftOut.filter(
    ({ reason, state }) => reason === "setup" && state !== "ignored",
  );
  const paths = pathsOf(made).filter((path) => matchesAny(setup.inputs, path) && !isUnderAny(path, setup.keep));
  const locked = await snapshot(workspace, "Bring the lockfile up to date", { paths });
  note(workspace, { lockKey: await keyAt(locked.head) });
  return undefined;
}

/** Notes what a clean run of the base leaves. That run has nearly always been made already. */
export async function noteOutput(workspace: Workspace, verifier: Verifier, signal: AbortSignal): Promise<void> {
  const fork = await forkOf(workspace, workspace.ref);
  const runs = await verifier.baseline(jobsOf(workspace.settings.config), fork, signal);
  note(workspace, { output: [...new Set(runs.flatMap(({ left = [] }) => left))] });
}

/** Frees what setup installed and the build folders, which a worktree needs only while someone works in it. */
export async function dropInstalled(workspace: Workspace): Promise<void> {
  const { config } = workspace.settings;
  for (const folder of reachable(homeOf(workspace), BUILD_CACHES)) removeTree(join(homeOf(workspace), folder));
  const folders = installedFolders(config);
  if (folders.length === 0 || !workspace.exists) return;
  note(workspace, { setupKey: undefined });
  for (const entry of (await survey(workspace)).leftOut)
    if (isNew(entry) && entry.isDisposable && isUnderAny(entry.path, folders))
      removeTree(join(workspace.dir, entry.path));
}
