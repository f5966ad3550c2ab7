// The locks that a git leaves when it is killed. A living git holds a ref's lock for an instant.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { namesIn, statOf } from "./files.ts";

/** File times are coarser than the clock. */
const SLACK_MS = 20;
/** Git itself gives up on a lock after a second. */
const STALE_MS = 1500;

const writtenAt = (path: string): number => statOf(path)?.mtimeMs ?? 0;

/** Removes those of the locks that were made after `since`, when the dead process was at work, and that nobody frees. */
export async function clearDeadLocks(paths: string[], since: number, until = Infinity): Promise<void> {
  const suspects = paths
    .map((path) => ({ path, made: writtenAt(path) }))
    .filter(({ made }) => made > Math.max(0, since - SLACK_MS) && made < until);
  if (suspects.length > 0) await Bun.sleep(STALE_MS);
  for (const { path, made } of suspects) if (writtenAt(path) === made) rmSync(path, { force: true });
}

/** The locks on all of a repository's refs, which any checkout may take. */
export function sharedLocks(commonDir: string): string[] {
  const tables = namesIn(join(commonDir, "reftable")).filter((name) => name.endsWith(".lock"));
  const names = ["packed-refs.lock", "packed-refs.new", ...tables.map((name) => `reftable/${name}`)];
  return names.map((name) => join(commonDir, name));
}
