// What a run leaves in a clean checkout, by which the same files are known for litter in a unit's worktree.
import { join } from "node:path";
import { toolFolderOf } from "../gates/litter.ts";
import { isUnderAny } from "../gates/paths.ts";
import type { Order } from "../protocol/checker.ts";
import { providedBy } from "../protocol/config.ts";
import { gitIn } from "../system/checkout.ts";
import { statOf } from "../system/files.ts";
import type { Repo } from "../system/repo.ts";
import type { Checkout } from "../system/runner.ts";

const MOST_LEFT = 200;

/** Call it before the run, and what it gives after. A file that the commit added counts if the run wrote it again. */
export async function watchLeft(repo: Repo, checkout: Checkout, order: Order): Promise<() => Promise<string[]>> {
  const { landed, commit, config } = order;
  const writtenAt = (path: string): number | undefined => statOf(join(checkout.dir, path))?.mtimeMs;
  const changes = landed === commit ? [] : await repo.changes(landed, commit);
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
