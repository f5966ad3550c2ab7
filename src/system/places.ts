// Where units' worktrees are. Inside the repository, the person's test runner would find a unit's files, and a unit's
// tools the person's configuration and packages.
import { accessSync, constants, existsSync, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { freshId, sha256 } from "../protocol/text.ts";
import { namesIn, readIfThere, removeTree, writeDurably } from "./files.ts";
import { branchOf, type Repo } from "./repo.ts";
import { isWithin, real, type Variables } from "./sandbox/access.ts";
import { scratchFolder } from "./sandbox/temp.ts";

/** This user's folder for all worktrees. /var/tmp serves when the home is read-only, or is inside the repository. */
export function stateFolder(root: string, { XDG_STATE_HOME, HOME }: Variables = process.env): string {
  const state = XDG_STATE_HOME?.startsWith("/") ? XDG_STATE_HOME : join(HOME || homedir(), ".local", "state");
  try {
    const folder = real(join(state, "regulator"));
    if (isWithin(folder, root)) return scratchFolder("/var/tmp");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    return scratchFolder("/var/tmp");
  }
}

/** The folder for this repository's worktrees. Its name hashes the path and a random id, so no copy or new clone shares it. */
export function placeOf({ root, gitDir }: Repo): string {
  const id = join(gitDir, "regulator-id");
  if (!existsSync(id)) writeDurably(id, freshId("repository"));
  return join(stateFolder(root), `repository-${sha256(root + readIfThere(id)).slice(0, 12)}`);
}

export const ownerOf = (place: string): string | undefined => readIfThere(join(place, "repository"));

/** Records which repository owns the folder, and removes those of repositories that are gone, except for their worktrees. */
export function occupy(place: string, { root, gitDir }: Repo): void {
  if (ownerOf(place)) return;
  for (const other of namesIn(dirname(place)).map((name) => join(dirname(place), name))) {
    const owner = other !== place && ownerOf(other);
    if (!owner || (owner !== root && existsSync(owner))) continue;
    const holdsWork = ["worktrees", "staging"].some((name) => namesIn(join(other, name)).length > 0);
    removeTree(holdsWork ? join(other, "spares") : other);
  }
  // An earlier release kept its spares here.
  removeTree(join(gitDir, "regulator-spares"));
  writeDurably(join(place, "repository"), root);
}

export const gitDirOf = ({ commonDir }: Repo, unitId: string): string =>
  join(commonDir, "worktrees", `regulator-${unitId}`);

const ownWorktrees = (repo: Repo, unitId: string): string[] =>
  [join(repo.root, ".regulator"), placeOf(repo)].map((place) => join(place, "worktrees", unitId));

/** Whether a person has the unit's branch checked out, or another checkout of this repository works on it. */
export async function isBranchInUse(repo: Repo, unitId: string): Promise<boolean> {
  const dir = await repo.checkoutOf(branchOf(unitId));
  return dir !== undefined && existsSync(dir) && !ownWorktrees(repo, unitId).includes(dir);
}

/** A unit's worktree, if it has one. In a repository that was moved or copied, it is still where git last saw it. */
export function worktreeOf(repo: Repo, unitId: string): string | undefined {
  const gitDir = gitDirOf(repo, unitId);
  const recorded = readIfThere(join(gitDir, "gitdir"))?.trim();
  return [...ownWorktrees(repo, unitId), ...(recorded ? [dirname(resolve(gitDir, recorded))] : [])].find((dir) =>
    existsSync(dir),
  );
}
