// The commits of a pull request. Its branch only ever moves forward, and reads the same whether the forge then merges,
// squashes or rebases it. A rebase drops merge commits, so no change is made in one, except to resolve a conflict.

import { logOf } from "../../../kernel/log.ts";
import { mergeTrees } from "../../../landing/commits.ts";
import { contains, makeCommit } from "../../../system/commits.ts";
import type { Repo } from "../../../system/repo.ts";

/** As the remote has them. */
export interface Branches {
  /** The tip of the base. */
  tip: string;
  /** The head of the pull request's branch, if there is such a branch. */
  head: string | undefined;
}

interface Wanted extends Branches {
  unit: string;
  /** The files of the next head: the base, the branch and the unit's work together. */
  tree: string;
  message: string;
  /** The last of a person's own commits, which are kept as they are. */
  kept?: string;
  /** The person's earlier commit, which the head holds and `kept` replaces. */
  earlier?: string;
}

/** Whether nothing but the unit's own commits lead from the base's tip to the head. */
async function standsOnTip(repo: Repo, unit: string, tip: string, head: string): Promise<boolean> {
  const commits = await logOf(repo, ["--first-parent", head, `^${tip}`]);
  return commits.every((commit) => commit.unit === unit) && commits.at(-1)?.parents[0] === tip;
}

/** The files of `head`, with the change from the tree `before` to the tree `after` applied to them. */
async function withChangeApplied(repo: Repo, head: string, before: string, after: string): Promise<string> {
  const applied = await mergeTrees(repo, before, await repo.treeOf(head), after);
  // A change to lines that came from the base cannot be applied without those lines.
  return applied.conflicts ? after : applied.tree;
}

/**
 * Takes back, in an ordinary commit, what a person has since rewritten. A rebase would otherwise land both versions.
 * What the base has come by in the meantime stays, so each side is compared with the base merged into it.
 */
async function withRewrittenTakenBack(repo: Repo, wanted: Wanted, head: string, kept: string): Promise<string> {
  const { tip, earlier } = wanted;
  const shared = earlier && (await repo.git.attempt(["merge-base", kept, earlier])).stdout.toString().trim();
  if (!earlier || !shared || shared === earlier) return head;
  const withRewritten = await repo.merge(tip, earlier);
  const withoutRewritten = await repo.merge(tip, shared);
  const now = await repo.merge(tip, head);
  const takenBack = await mergeTrees(repo, withRewritten.tree, now.tree, withoutRewritten.tree);
  // Where the base or a reviewer has changed the same lines, the rebase is left to conflict.
  if ([withRewritten, withoutRewritten, now, takenBack].some(({ conflicts }) => conflicts)) return head;
  if (takenBack.tree === now.tree) return head;
  const isUpToDate = await contains(repo, head, tip);
  const parent = isUpToDate ? head : await makeCommit(repo, now.tree, [head, tip], "Take in the base");
  return makeCommit(repo, takenBack.tree, [parent], "Take back the commits that their author has rewritten");
}

/** An ordinary commit on `head` with what the next head has beyond it and the base. There is none if that is nothing. */
async function newChangeOn(repo: Repo, { tip, tree, message }: Wanted, head: string): Promise<string | undefined> {
  const merged = await repo.merge(tip, head);
  if (merged.conflicts || merged.tree === tree) return undefined;
  return makeCommit(repo, await withChangeApplied(repo, head, merged.tree, tree), [head], message);
}

/** What the next head takes in besides the base, when a person's branch and its pull request have gone apart. */
async function parentsForBoth(repo: Repo, wanted: Wanted, head: string, kept: string): Promise<string[]> {
  const parents = [await withRewrittenTakenBack(repo, wanted, head, kept), kept] as const;
  const both = await repo.merge(...parents);
  if (both.conflicts) return [...parents];
  // A commit that was taken back and that the person has restored is in neither's new commits.
  const joined = await makeCommit(repo, both.tree, [...parents], "Take in the author's new commits");
  const change = await newChangeOn(repo, wanted, joined);
  return change ? [change] : [...parents];
}

/** The commit to try and then push. That is the present head, if it needs no change. */
export async function nextHead(repo: Repo, wanted: Wanted): Promise<string> {
  const { unit, tip, head, tree, message, kept } = wanted;
  const commitOn = (...parents: string[]): Promise<string> => makeCommit(repo, tree, parents, message);
  if (!head) return kept ? commitOn(tip, kept) : commitOn(tip);
  if (kept && !(await contains(repo, head, kept))) {
    if (await contains(repo, kept, head)) return commitOn(tip, kept);
    return commitOn(tip, ...(await parentsForBoth(repo, wanted, head, kept)));
  }
  if (await standsOnTip(repo, unit, tip, head)) return tree === (await repo.treeOf(head)) ? head : commitOn(head);
  // The unit's new change gets an ordinary commit, and the merge that follows only takes in the base.
  return commitOn(tip, (await newChangeOn(repo, wanted, head)) ?? head);
}
