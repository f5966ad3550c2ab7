// A unit's change so far, read without disturbing whoever works in its worktree.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { freshId } from "../protocol/text.ts";
import type { Workspace } from "./workspace.ts";

/** Git's own format, whatever the operator has configured. */
export const PATCH = [
  "--patch",
  "--stat=80",
  "--stat-count=30",
  "--no-ext-diff",
  "--no-textconv",
  "--src-prefix=a/",
  "--dst-prefix=b/",
];

/** The two ends of the change: where the unit left the base, and a tree of its files, committed or not. */
export async function changeSoFar(workspace: Workspace, tip: string): Promise<string[]> {
  const env = { GIT_INDEX_FILE: join(workspace.gitDir, freshId("index")) };
  const { head, pending } = await workspace.status();
  const files = pending.filter((entry) => !workspace.isFurniture(entry) && !entry.path.endsWith("/"));
  try {
    await workspace.git.run(["read-tree", head], { env });
    return [workspace.merging ?? (await workspace.forkOf(tip, head)), await workspace.stage(files, env)];
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
}
