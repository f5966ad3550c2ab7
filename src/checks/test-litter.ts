// What a run leaves in a clean checkout, by which the same files are known for litter in a unit's worktree.
import { join } from "node:path";
import { toolFolderOf } from "../gates/litter.ts";
import { isUnderAny } from "../gates/paths.ts";
import type { Change } from "../protocol/audit.ts";
import { type Config, providedBy } from "../protocol/config.ts";
import { gitIn } from "../system/checkout.ts";
import { statOf } from "../system/files.ts";
import type { Checkout } from "../system/runner.ts";

const MOST_LEFT = 200;

/** Call it before the run, and what it gives after. A file that the commit added counts if the run wrote it again. */
export function watchLeft(checkout: Checkout, config: Config, changes: Change[]): () => Promise<string[]> {
  const writtenAt = (path: string): number | undefined => statOf(join(checkout.dir, path))?.mtimeMs;
  const added = changes.filter(({ status }) => status === "added").map(({ path }) => ({ path, at: writtenAt(path) }));
  return async () => {
    // A test may have done anything to the checkout, and its result stands all the same.
    const others = await gitIn(checkout)
      .fields(["ls-files", "-z", "--others", "--exclude-standard"])
      .catch(() => []);
    const rewritten = added.filter(({ path, at }) => writtenAt(path) !== at).map(({ path }) => path);
    const isKnown = (path: string): boolean =>
      isUnderAny(path, providedBy(config)) || !!toolFolderOf(path, () => false);
    return [...rewritten, ...others].filter((path) => !isKnown(path)).slice(0, MOST_LEFT);
  };
}
