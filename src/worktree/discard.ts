// The end of a worktree. Commits that did not land are kept under a ref, and other files are set aside.

import { existsSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { gitIn } from "../system/checkout.ts";
import { contains } from "../system/commits.ts";
import { namesIn, removeTree, tryRename } from "../system/files.ts";
import { Git } from "../system/git.ts";
import { usesCrypt } from "../system/git-crypt.ts";
import { overlookedIn, updateIndex } from "../system/staging.ts";
import { isNew } from "../system/status.ts";
import { setAside } from "./aside.ts";
import { note } from "./notes.ts";
import { open, removeGitDir, sparesOf, stagingOf, unlockRefs } from "./open.ts";
import { keep, surveyOnBranch } from "./snapshot.ts";
import { changesInSubmodules } from "./submodules.ts";
import { type LeftOut, mayHoldWork } from "./survey.ts";
import type { Workspace, Worktree } from "./workspace.ts";

const MOST_SPARES = 16;

/** A tree in the repository may be open in an editor, and submodules' git directories do not move with a spare. */
function mayBecomeSpare(worktree: Worktree): boolean {
  const { repo, dir, gitDir, place } = worktree;
  if (!dir.startsWith(place) || existsSync(join(gitDir, "modules")) || usesCrypt(repo)) return false;
  return namesIn(sparesOf(worktree)).length < MOST_SPARES;
}

/** Deletes the worktree and its branch, whatever they hold. The tree becomes a spare, if more are wanted. */
export async function remove(worktree: Worktree, hasNewFiles = true): Promise<void> {
  const { repo, dir, gitDir, lockFd } = worktree;
  const staging = stagingOf(worktree);
  removeTree(staging);
  if (existsSync(dir)) {
    const tree = { dir: join(staging, "tree"), gitDir };
    mkdirSync(staging, { recursive: true });
    renameSync(dir, tree.dir);
    let isSpare = mayBecomeSpare(worktree);
    if (isSpare && hasNewFiles) isSpare = await gitIn(tree, lockFd).succeeds(["clean", "-ffdxq"]);
    if (isSpare && tryRename(join(gitDir, "index"), join(staging, "index")))
      tryRename(staging, join(sparesOf(worktree), crypto.randomUUID()));
  }
  removeGitDir(worktree);
  removeTree(staging);
  unlockRefs(worktree);
  await new Git({ ...repo.git.place, lockFd }).run(["update-ref", "-d", worktree.ref]);
}

/** Gives the files that git was told to overlook, and unmarks them, since in a spare that would hide a unit's edits. */
async function unmarkOverlooked({ git }: Workspace): Promise<{ path: string }[]> {
  const paths = await overlookedIn(git);
  for (const flag of ["--no-skip-worktree", "--no-assume-unchanged"]) await updateIndex(git, [flag], paths);
  return paths.map((path) => ({ path }));
}

/** Takes out the new files that no commit would hold, and leaves the unit's work. It writes nothing until it has made room. */
export function clearLeftOut(workspace: Workspace, leftOut: LeftOut[]): void {
  const entries = leftOut.filter((entry) => isNew(entry) && entry.reason !== "nested");
  for (const entry of entries) if (!mayHoldWork(entry)) removeTree(join(workspace.dir, entry.path));
  setAside(workspace, entries.filter(mayHoldWork));
  note(workspace, { setupKey: undefined });
}

/** Removes the worktree and its branch, and loses nothing. Says whether it had work beyond the commit `safe`. */
export async function discard(workspace: Workspace, safe?: string): Promise<boolean> {
  unlockRefs(workspace);
  if (!workspace.exists && !(await workspace.repo.resolve(workspace.ref))) return false;
  await open(workspace);
  const { head, merged, taken, leftOut } = await surveyOnBranch(workspace);
  const files = [...merged, ...taken];
  const isHeadSafe = head === safe || (await contains(workspace.repo, await workspace.tip(), head));
  const hasMore = files.length > 0 || !isHeadSafe;
  if (hasMore) await keep(workspace, head, files);
  const unseen = [...(await unmarkOverlooked(workspace)), ...(await changesInSubmodules(workspace))];
  setAside(workspace, [...leftOut.filter(mayHoldWork), ...unseen]);
  await remove(workspace, files.length + leftOut.length > 0);
  return hasMore;
}

/** Removes the worktree of a unit that has done no work, so that it starts from the base as it then is. */
export async function discardIfUntouched(workspace: Workspace): Promise<void> {
  if (!workspace.exists) return;
  await open(workspace);
  const { head, taken, leftOut } = await surveyOnBranch(workspace);
  const isUntouched = taken.length === 0 && leftOut.every(({ isDisposable }) => isDisposable);
  if (isUntouched && (await contains(workspace.repo, await workspace.tip(), head))) await discard(workspace, head);
}

/** Drops the worktree and points the branch at `commit`, if any. Says whether work beyond `shared` had to be kept. */
export async function replaceBranch(
  workspace: Workspace,
  shared: string | undefined,
  commit?: string,
): Promise<boolean> {
  const isKept = await discard(workspace, shared);
  if (commit) await workspace.repo.git.run(["update-ref", workspace.ref, commit]);
  return isKept;
}
