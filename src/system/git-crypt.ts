// git-crypt is a filter that `.gitattributes` names, and that `git-crypt unlock` defines.

import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { foldersOf } from "../gates/left-out.ts";
import type { Change } from "../protocol/change.ts";
import { pathsOf } from "../protocol/text.ts";
import { startOf } from "./contents.ts";
import { removeTree, statOf } from "./files.ts";
import type { Git, GitResult } from "./git.ts";
import type { Repo } from "./repo.ts";

/** How git-crypt starts each file that it encrypts. */
const HEADER = "\0GITCRYPT\0";

/** A tree that was checked out before a lock or an unlock has the wrong text, so such a repository keeps no spares. */
export const usesCrypt = ({ commonDir }: Repo): boolean => statOf(join(commonDir, "git-crypt")) !== undefined;

function namesCrypt(attributes: string): boolean {
  return statOf(attributes)?.isFile() === true && startOf(attributes, 1 << 20).includes("git-crypt");
}

/** The filter of each path that is to be encrypted. Git is asked only if a file of attributes above one names git-crypt. */
export async function cryptFilters(git: Git, paths: string[]): Promise<Map<string, string>> {
  const folders = new Set(["", ...paths.flatMap(foldersOf)]);
  const files = [...folders].map((folder) => join(git.place.dir, folder, ".gitattributes"));
  const filters = new Map<string, string>();
  if (paths.length === 0 || !files.some(namesCrypt)) return filters;
  const answer = await git.run(["check-attr", "-z", "--stdin", "filter"], { input: paths.join("\0") });
  for (const [, path = "", filter = ""] of answer.matchAll(/([^\0]+)\0filter\0([^\0]*)\0/g))
    if (filter.startsWith("git-crypt")) filters.set(path, filter);
  return filters;
}

/** The added files that are stored as plain text, and have the name of an encrypted file that was deleted. */
export async function movedOutOfEncryption(repo: Repo, changes: Change[]): Promise<string[]> {
  if (!usesCrypt(repo)) return [];
  const isEncrypted = async (entry: string): Promise<boolean> => {
    const [blob] = await repo.blobs([entry.split(" ")[1] ?? ""]);
    return (await blob?.slice(0, HEADER.length).text()) === HEADER;
  };
  const { added = [], deleted = [] } = Object.groupBy(changes, ({ status }) => status);
  const wasEncrypted = new Set<string>();
  for (const path of (await cryptFilters(repo.git, pathsOf(deleted))).keys()) wasEncrypted.add(basename(path));
  const moved: string[] = [];
  for (const { path, after } of added)
    if (wasEncrypted.has(basename(path)) && !(await isEncrypted(after))) moved.push(path);
  return moved;
}

/** Git can only keep its own side of an encrypted file that both sides changed. This merges their plain texts instead. */
export async function mergeDecrypted(git: Git, conflicted: string[]): Promise<void> {
  const { dir, gitDir = "" } = git.place;
  for (const path of (await cryptFilters(git, conflicted)).keys()) {
    const read = (stage: number): Promise<GitResult> => git.attempt(["cat-file", "--filters", `:${stage}:${path}`]);
    const [ours, base, theirs] = await Promise.all([read(2), read(1), read(3)]);
    if (ours.code !== 0 || theirs.code !== 0 || !statOf(join(dir, path))?.isFile()) continue;
    const sides = [ours, base, theirs].map(({ stdout }, index) => ({ stdout, file: join(gitDir, `side-${index}`) }));
    for (const { file, stdout } of sides) writeFileSync(file, stdout);
    const labels = ["-L", "unit", "-L", "before", "-L", "base"];
    const { code, stdout } = await git.attempt(["merge-file", "--stdout", ...labels, ...sides.map(({ file }) => file)]);
    // Up to 127, the exit code counts conflicts.
    if (code <= 127) writeFileSync(join(dir, path), stdout);
    for (const { file } of sides) removeTree(file);
  }
}
