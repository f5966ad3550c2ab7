// Merges the base, or a pull request's head, into a unit's worktree.

import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { matchesAny } from "../gates/judge.ts";
import { foldersOf } from "../gates/left-out.ts";
import type { Change } from "../protocol/change.ts";
import { setupOf } from "../protocol/config.ts";
import { pathsOf } from "../protocol/text.ts";
import { populateSubmodules } from "../system/checkout.ts";
import { contains } from "../system/commits.ts";
import { readIfThere, removeTree, writeDurably } from "../system/files.ts";
import { type Git, gitFailed } from "../system/git.ts";
import { mergeDecrypted } from "../system/git-crypt.ts";
import { MARK } from "../system/places.ts";
import { onPaths, withoutFiles } from "../system/staging.ts";
import { isNew, statusIn } from "../system/status.ts";
import { filesAt, putBack, setAside } from "./aside.ts";
import { forkOf, graft } from "./fork.ts";
import { mergingIn, note, notesOf } from "./notes.ts";
import { keep, snapshot } from "./snapshot.ts";
import { changesInSubmodules } from "./submodules.ts";
import { type LeftOut, survey } from "./survey.ts";
import type { Workspace } from "./workspace.ts";

/** Names what is being merged in, until git has written all of it. */
const JOURNAL = "regulator-merge";
/** Which of setup's inputs a tool writes, such as `package-lock.json`, `uv.lock` or `go.sum`. */
const LOCKFILE = /[.-](lock|lockb|lockfile|sum|shrinkwrap)(\.\w+)?$/;

const unmergedIn = (git: Git): Promise<string[]> => git.fields(["diff-files", "-z", "--name-only", "--diff-filter=U"]);

/** Merges without committing. No tracked file may be changed, since a merge that is cut off is undone. */
async function startMerge(workspace: Workspace, commit: string, isBase: boolean): Promise<void> {
  const { git, gitDir } = workspace;
  writeDurably(join(gitDir, JOURNAL), commit);
  const args = ["merge", "--quiet", "--no-commit", "--no-ff", "--no-autostash", "--no-verify-signatures", commit];
  const { lineEndings } = await statusIn(git, ["-uno"]);
  const { stderr } = await withoutFiles(git, lineEndings, () => git.attempt(args));
  if (!mergingIn(workspace)) {
    await undoHalfMerge(workspace);
    throw gitFailed(args, stderr);
  }
  await mergeDecrypted(git, await unmergedIn(git));
  if (isBase) writeFileSync(join(gitDir, MARK), commit);
  rmSync(join(gitDir, JOURNAL));
}

/** After a crash, what the merge had written cannot be told from a person's later edits. So all of it is set aside. */
export async function undoHalfMerge(workspace: Workspace): Promise<void> {
  const { repo, git, gitDir, ref } = workspace;
  const commit = readIfThere(join(gitDir, JOURNAL));
  if (!commit) return;
  await git.run(["reset", "--quiet"]);
  const incoming = new Set(pathsOf(await repo.changes(ref, commit)));
  const { taken, leftOut } = await survey(workspace);
  const written = [...taken, ...leftOut].filter((entry) => !isNew(entry) || incoming.has(entry.path));
  await putBack(workspace, written);
  rmSync(join(gitDir, JOURNAL));
}

/** Makes those paths as `commit` has them. */
async function takeFrom({ git, dir }: Workspace, commit: string, paths: string[]): Promise<void> {
  if (paths.length === 0) return;
  await onPaths(git, ["reset", "--quiet", commit], paths);
  const tracked = new Set(await git.fields(["ls-files", "-z"]));
  for (const path of paths) if (!tracked.has(path)) removeTree(join(dir, path));
  const present = paths.filter((path) => tracked.has(path));
  await onPaths(git, ["restore", "--worktree"], present);
}

/** Of the new files that were left out, those that `changes` would replace, or that are where they need a folder. */
function inTheWayOf(workspace: Workspace, changes: Change[], leftOut: LeftOut[]): { path: string }[] {
  const added = new Set(pathsOf(changes.filter(({ status }) => status === "added")));
  const folders = new Set([...added].flatMap(foldersOf));
  const clashes = (file: string): boolean =>
    folders.has(`${file}/`) || foldersOf(`${file}/`).some((folder) => added.has(folder.slice(0, -1)));
  const near = pathsOf(leftOut.filter(isNew)).filter((path) => folders.has(path) || clashes(path));
  const files = near.flatMap((path) => filesAt(workspace, path));
  return files.filter(clashes).map((path) => ({ path }));
}

/**
 * A lockfile with a conflict is taken from the base, and is locked again at the next commit. That brings the unit's part
 * back only if the unit has changed a manifest too.
 */
async function lockfilesToMakeAgain(workspace: Workspace, head: string, conflicted: string[]): Promise<string[]> {
  const setup = setupOf(workspace.settings.config);
  if (!setup?.lock) return [];
  const isInput = (path: string): boolean => matchesAny(setup.inputs, path);
  const own = pathsOf(await workspace.repo.changes(await forkOf(workspace, head), head));
  const changesManifest = own.some((path) => isInput(path) && !LOCKFILE.test(path));
  return changesManifest ? conflicted.filter((path) => isInput(path) && LOCKFILE.test(path)) : [];
}

/** Merges `other`, or else the base. Gives the paths left with conflicts, and those put back as the base has them. */
export async function mergeIn(
  workspace: Workspace,
  other?: string,
): Promise<{ conflicted: string[]; putBack: string[] }> {
  const { repo, git, grant, settings } = workspace;
  if (mergingIn(workspace)) return { conflicted: notesOf(workspace).conflicted, putBack: [] };
  const { head, leftOut } = await snapshot(workspace);
  const commit = other ?? (await graft(workspace, await workspace.tip(), head));
  if (await contains(repo, head, commit)) return { conflicted: [], putBack: [] };

  const edited = leftOut.filter((entry) => !isNew(entry));
  // Submodules are filled afresh after the merge.
  const inTheWay = [
    ...inTheWayOf(workspace, await repo.changes(head, commit), leftOut),
    ...(await changesInSubmodules(workspace)),
  ];
  await putBack(workspace, edited);
  setAside(workspace, inTheWay);
  if (edited.length + inTheWay.length > 0) note(workspace, { setupKey: undefined });
  await startMerge(workspace, commit, !other);

  // A rename on the base, or a change of settings, can put the unit's earlier work where it may no longer write.
  const own = other ? [] : await git.fields(["diff-index", "--cached", "--name-only", "--no-renames", "-z", commit]);
  const forbidden = own.filter((path) => !settings.gates.commit(path, grant).allowed);
  if (forbidden.length > 0) await keep(workspace, head, []);
  await takeFrom(workspace, commit, forbidden);
  const unmerged = await unmergedIn(git);
  const locks = await lockfilesToMakeAgain(workspace, head, unmerged);
  await takeFrom(workspace, commit, locks);
  const conflicted = unmerged.filter((path) => !locks.includes(path));
  note(workspace, { conflicted });
  if (conflicted.length === 0) await snapshot(workspace, `Merge ${other ?? settings.config.base}`);
  await populateSubmodules(workspace, repo.root);
  return { conflicted, putBack: forbidden };
}
