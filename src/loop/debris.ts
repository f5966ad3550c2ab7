// What a git that died leaves behind. Only what is newer than the journal, or the dead process, can be its doing.
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Project } from "../definition/project.ts";
import { namesIn, statOf } from "../system/files.ts";
import type { Git } from "../system/git.ts";
import type { Repo } from "../system/repo.ts";

/** File times are coarser than the clock. */
const SLACK_MS = 20;
/** A suspect lock that is still there after this long is the dead git's. Git itself gives up after a second. */
const STALE_MS = 1500;

const writtenAt = (path: string): number => statOf(path)?.mtimeMs ?? 0;

export async function clearDeadLocks(paths: string[], since: number, until = Infinity): Promise<void> {
  const suspects = paths
    .map((path) => ({ path, made: writtenAt(path) }))
    .filter(({ made }) => made > since - SLACK_MS && made < until);
  if (suspects.length > 0) await Bun.sleep(STALE_MS);
  for (const { path, made } of suspects) if (writtenAt(path) === made) rmSync(path);
}

/** The locks on all of a repository's refs. Any checkout may take one, and a living git holds it for an instant. */
export function sharedLocks({ commonDir }: Repo): string[] {
  const tables = namesIn(join(commonDir, "reftable")).filter((name) => name.endsWith(".lock"));
  const names = ["packed-refs.lock", "packed-refs.new", ...tables.map((name) => `reftable/${name}`)];
  return names.map((name) => join(commonDir, name));
}

/** The files in a checkout that are not as `commit` has them. */
async function unlike({ stores }: Project, checkout: Git, commit: string): Promise<Set<string>> {
  const env = { GIT_INDEX_FILE: stores.home.path("landing.index") };
  rmSync(`${env.GIT_INDEX_FILE}.lock`, { force: true });
  await checkout.run(["read-tree", commit], { env });
  const paths = await checkout.fields(["ls-files", "-z", "--modified", "--others"], { env });
  rmSync(env.GIT_INDEX_FILE);
  return new Set(paths);
}

/**
 * Clears the paths that a landing was writing, and no others, so that it can be made again. A file that is neither
 * the old one nor the new is half written, or a person's edit, and is set aside.
 */
export async function undoHalfWritten(
  project: Project,
  checkout: Git,
  move: { from: string; to: string },
  since: number,
): Promise<void> {
  const { home } = project.stores;
  const changes = await project.repo.changes(move.from, move.to);
  const [notOld, notNew] = [await unlike(project, checkout, move.from), await unlike(project, checkout, move.to)];
  for (const { path } of changes.filter((change) => notOld.has(change.path))) {
    const file = join(checkout.place.dir, path);
    if (writtenAt(file) <= since - SLACK_MS || statOf(file)?.isDirectory()) continue;
    if (notNew.has(path)) {
      const aside = home.path("set-aside", move.to.slice(0, 8), path);
      mkdirSync(dirname(aside), { recursive: true });
      renameSync(file, aside);
      home.warn(`${path} was being written when a landing was cut off. What it held is kept at ${aside}.`);
    } else rmSync(file);
  }
  const input = changes.map(({ path, before }) => `${before}\t${path}\0`).join("");
  await checkout.run(["update-index", "--add", "--replace", "-z", "--index-info"], { input });
  await checkout.attempt(["update-index", "-q", "--refresh"]);
}
