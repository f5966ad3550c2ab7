// Where units' worktrees are. Inside the repository, the person's test runner would find a unit's files, and a unit's
// tools the person's configuration and packages.

import { existsSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { badInput, codeOf, messageOf } from "../protocol/errors.ts";
import { freshId } from "../protocol/ids.ts";
import { listed, sha256 } from "../protocol/text.ts";
import { diskFull, namesIn, readIfThere, removeTree, statOf, writeDurably } from "./files.ts";
import { branchOf, type Repo } from "./repo.ts";
import { stateFolder } from "./state-folder.ts";

const places = new WeakMap<Repo, string>();

/** The folder for this repository's worktrees. Its name hashes the path and a random id, so no copy or new clone shares it. */
export function placeOf(repo: Repo): string {
  return places.getOrInsertComputed(repo, ({ root, gitDir }) => {
    const id = join(gitDir, "regulator-id");
    if (!existsSync(id)) writeDurably(id, freshId("repository"));
    return join(stateFolder(root), `repository-${sha256(root + readIfThere(id)).slice(0, 12)}`);
  });
}

const ownerOf = (place: string): string | undefined => readIfThere(join(place, "repository"));

const inodeOf = (path: string): string => `${statSync(path, { bigint: true }).ino}`;

/** Whether the folder was made for this very repository, wherever it then was. A copy of the repository has other inodes. */
export function wasMadeFor(place: string, { root, gitDir }: Repo): boolean {
  const owner = ownerOf(place);
  if (owner === undefined) return false;
  if (owner === root) return true;
  return !existsSync(owner) && readIfThere(join(place, "inode")) === inodeOf(gitDir);
}

/** Records which repository owns the folder, and removes those of repositories that are gone, except for their worktrees. */
export function occupy(place: string, { root, gitDir }: Repo): void {
  if (ownerOf(place)) return;
  mkdirSync(place, { recursive: true, mode: 0o700 });
  for (const other of namesIn(dirname(place)).map((name) => join(dirname(place), name))) {
    const owner = ownerOf(other);
    if (other === place || !owner) continue;
    // Another folder for this same path was an earlier repository's.
    const isGone = owner === root || !existsSync(owner);
    if (!isGone) continue;
    const holdsWork = ["worktrees", "staging"].some((name) => namesIn(join(other, name)).length > 0);
    removeTree(holdsWork ? join(other, "spares") : other);
  }
  writeDurably(join(place, "inode"), inodeOf(gitDir), "emptied");
  writeDurably(join(place, "repository"), root);
}

/** Marks a git directory as a unit's, from the moment that it exists. It names the base's commit that the unit last took in. */
export const MARK = "regulator-base";

/** Earlier releases could leave the mark out. They wrote `commondir` with no line feed, which git never does. */
function isUnitsGitDir(gitDir: string): boolean {
  return existsSync(join(gitDir, MARK)) || readIfThere(join(gitDir, "commondir")) === "../..";
}

/** The git directories of all linked worktrees, whoever made them. */
export function linkedGitDirs({ commonDir }: Repo): string[] {
  return namesIn(join(commonDir, "worktrees")).map((name) => join(commonDir, "worktrees", name));
}

/** Where a git directory says that its worktree is. */
function recordedWorktree(gitDir: string): string | undefined {
  const link = readIfThere(join(gitDir, "gitdir"))?.trim();
  return link ? dirname(resolve(gitDir, link)) : undefined;
}

/** Asks the git directories, since a worktree's own `.git` is its unit's to rewrite. */
export function isUnitsWorktree(repo: Repo, dir: string): boolean {
  return linkedGitDirs(repo).some((gitDir) => isUnitsGitDir(gitDir) && recordedWorktree(gitDir) === dir);
}

/** Git names a worktree's git directory after its folder, so the usual name may belong to a worktree of a person's. */
export function gitDirOf({ commonDir }: Repo, unitId: string): string {
  const names = ["-", "+", "++"].map((sign) => join(commonDir, "worktrees", `regulator${sign}${unitId}`));
  const gitDir = names.find(isUnitsGitDir) ?? names.find((name) => !existsSync(name));
  if (!gitDir) throw badInput(`Other worktrees have taken ${listed(names)}.`, "Give the unit another id.");
  return gitDir;
}

/** Where a unit's worktree is while a person works on it. */
export const insideOf = (root: string, unitId: string): string => join(root, ".regulator", "worktrees", unitId);

/**
 * Whether the folder at that place is the unit's, since a person may have put one of their own there. The unit's git
 * directory records the folder, or the folder links to that directory. Either names an old root after a move or a copy.
 */
function isInsideOurs(repo: Repo, unitId: string): boolean {
  const gitDir = gitDirOf(repo, unitId);
  if (recordedWorktree(gitDir)?.endsWith(insideOf("/", unitId))) return true;
  const link = join(insideOf(repo.root, unitId), ".git");
  if (!statOf(link)?.isFile()) return false;
  return readFileSync(link, "utf8").endsWith(`/worktrees/${basename(gitDir)}\n`);
}

function ownWorktrees(repo: Repo, unitId: string): string[] {
  const outside = join(placeOf(repo), "worktrees", unitId);
  return isInsideOurs(repo, unitId) ? [insideOf(repo.root, unitId), outside] : [outside];
}

/** Whether a person has the unit's branch checked out, or another checkout of this repository works on it. */
export async function isBranchInUse(repo: Repo, unitId: string): Promise<boolean> {
  const dir = await checkoutOf(repo, branchOf(unitId));
  return dir !== undefined && existsSync(dir) && !ownWorktrees(repo, unitId).includes(dir);
}

/** A unit's worktree, if it has one. In a repository that was moved or copied, it is still where git last saw it. */
export function worktreeOf(repo: Repo, unitId: string): string | undefined {
  const dirs = [...ownWorktrees(repo, unitId), recordedWorktree(gitDirOf(repo, unitId))];
  // The sandbox may put a link to a neighbouring project beside the worktrees.
  return dirs.find((dir) => dir !== undefined && statOf(dir)?.isDirectory());
}

/** A write that finds a disk full often names no path. This gives it one of those that the harness writes to. */
export function withFullDiskNamed(error: unknown, root: string): unknown {
  if (codeOf(error) !== "ENOSPC") return error;
  return diskFull(messageOf(error), [stateFolder(root), root, tmpdir(), "/var/tmp"]);
}

/** Whether the `HEAD` of that git directory names the branch. In a reftable repository the file does not say. */
export const headFileNames = (gitDir: string, ref: string): boolean =>
  readIfThere(join(gitDir, "HEAD")) === `ref: ${ref}\n`;

/** The working tree that has the branch checked out. */
export async function checkoutOf(repo: Repo, branch: string): Promise<string | undefined> {
  const ref = `refs/heads/${branch}`;
  if (headFileNames(repo.gitDir, ref)) return repo.root;
  const dir = await repo.git.run(["for-each-ref", "--format=%(worktreepath)", ref]);
  if (dir === "") return undefined;
  // Git guesses the main working tree from its git directory, which is wrong after `--separate-git-dir`.
  return dir === repo.gitDir.replace(/\/\.git$/, "") ? repo.root : dir;
}
