// Where a unit's work left the base, even if a person has since rewritten the base.

import { join } from "node:path";
import { contains, makeCommit } from "../system/commits.ts";
import { readIfThere } from "../system/files.ts";
import { MARK } from "../system/places.ts";
import type { Workspace } from "./workspace.ts";

/** The base's commit that `revision` is built on, if `tip` no longer has it. */
async function droppedFrom({ repo, gitDir }: Workspace, tip: string, revision: string): Promise<string | undefined> {
  const builtOn = readIfThere(join(gitDir, MARK));
  if (!builtOn || (await contains(repo, tip, builtOn))) return undefined;
  return (await contains(repo, revision, builtOn)) ? builtOn : undefined;
}

/** The unit's own change is all that comes after this commit. */
export async function forkOf(workspace: Workspace, revision: string): Promise<string> {
  const { repo } = workspace;
  const tip = await workspace.tip();
  // Looking up a name starts no process, and most often it is enough.
  const nearest = [await repo.resolve(revision), await repo.resolve(`${revision}^`)];
  const fork = nearest.includes(tip) ? tip : await repo.git.run(["merge-base", tip, revision]);
  return (await droppedFrom(workspace, fork, revision)) ?? fork;
}

/**
 * What to merge `revision` with. That is `tip`, unless a person has rewritten the base: then it is a commit with the
 * tip's files on top of the dropped commit, so that the merge brings back nothing that they took out.
 */
export async function graft(workspace: Workspace, tip: string, revision: string): Promise<string> {
  const { repo } = workspace;
  const fork = await droppedFrom(workspace, tip, revision);
  return fork ? makeCommit(repo, await repo.treeOf(tip), [fork], "The base, as it was rewritten", false) : tip;
}
