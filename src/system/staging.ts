// Writes files to git's index, and makes trees of them.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { freshId } from "../protocol/ids.ts";
import { pathsOf } from "../protocol/text.ts";
import { removeTree } from "./files.ts";
import type { Git } from "./git.ts";
import type { StatusEntry } from "./status.ts";

/** Runs a git command on exactly those paths. */
export async function onPaths(git: Git, args: string[], paths: string[], env?: Record<string, string>): Promise<void> {
  const options = { input: paths.join("\0"), env: { ...env, GIT_LITERAL_PATHSPECS: "1" } };
  if (paths.length > 0) await git.run([...args, "--pathspec-from-file=-", "--pathspec-file-nul"], options);
}

export async function updateIndex(
  git: Git,
  flags: string[],
  paths: string[],
  env?: Record<string, string>,
): Promise<void> {
  if (paths.length > 0) await git.run(["update-index", ...flags, "-z", "--stdin"], { input: paths.join("\0"), env });
}

/** The files that a person has told git to overlook, by marking them assume-unchanged or skip-worktree. */
export async function overlookedIn(git: Git): Promise<string[]> {
  const entries = await git.fields(["ls-files", "-v", "-z"]);
  return entries.filter((entry) => !entry.startsWith("H ")).map((entry) => entry.slice(2));
}

/** The tree of the index with those paths as they are on disk. `git add` would run git inside nested repositories. */
export async function stage(git: Git, files: StatusEntry[], env?: Record<string, string>): Promise<string> {
  const deleted = pathsOf(files.filter(({ state }) => state === "deleted"));
  const present = pathsOf(files.filter(({ state }) => state !== "deleted"));
  await updateIndex(git, ["--force-remove"], deleted, env);
  await updateIndex(git, ["--add", "--remove", "--replace"], present, env);
  return git.run(["write-tree"], { env });
}

/** The tree of `head` with those files, made in an index of its own. */
export async function treeWith(git: Git, head: string, files: StatusEntry[]): Promise<string> {
  const env = { GIT_INDEX_FILE: join(git.place.gitDir ?? "", freshId("index")) };
  try {
    await git.run(["read-tree", head], { env });
    return await stage(git, files, env);
  } finally {
    removeTree(env.GIT_INDEX_FILE);
  }
}

/** Git refuses to replace a file that it calls modified, so these are deleted before `write` and put back after. */
export async function withoutFiles<T>(
  git: Git,
  paths: string[],
  write: () => Promise<T>,
  env?: Record<string, string>,
): Promise<T> {
  for (const path of paths) rmSync(join(git.place.dir, path));
  try {
    return await write();
  } finally {
    // This writes only those that are still in the index, and still missing.
    const input = paths.join("\0");
    if (paths.length > 0) await git.attempt(["checkout-index", "--quiet", "-z", "--stdin"], { input, env });
  }
}
