// What was done in a worktree's submodules. No commit of the unit's can hold it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { gitIn, submodulesOf } from "../system/checkout.ts";
import type { Checkout } from "../system/runner.ts";
import { isNew, type StatusEntry, statusIn } from "../system/status.ts";

/** A submodule that is not at its recorded commit, or is no repository, is given whole, as one untracked folder. */
export async function changesInSubmodules(worktree: Checkout): Promise<StatusEntry[]> {
  const changes: StatusEntry[] = [];
  for (const { path, commit, module } of await submodulesOf(worktree)) {
    const isRepository = existsSync(join(module.dir, ".git")) && existsSync(module.gitDir);
    const status = isRepository ? await statusIn(gitIn(module), ["--branch", "--ignored"]) : undefined;
    if (status?.headers[0] === commit) {
      const inside = [...status.pending, ...(await changesInSubmodules(module))];
      changes.push(...inside.map((entry) => ({ ...entry, path: `${path}/${entry.path}` })));
    } else changes.push({ path, state: "untracked", staged: false, dirty: true });
  }
  return changes;
}

/** The changes to files that a submodule tracks. A new file there may be only a build's. */
export async function editsInSubmodules(worktree: Checkout): Promise<StatusEntry[]> {
  return (await changesInSubmodules(worktree)).filter((entry) => !isNew(entry));
}
