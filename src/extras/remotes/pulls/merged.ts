// Whether a pull request was merged. Git says so where it can, and otherwise the forge or a person.
import type { Installation } from "../../../loop/context.ts";
import { isFromLand } from "../../../loop/persons-branch.ts";
import type { Unit } from "../../../protocol/execution.ts";
import type { Obstacle } from "../../../protocol/obstacles.ts";
import type { Repo } from "../../../system/repo.ts";
import type { Origin } from "../origin.ts";
import { hearReviewers } from "./reviewers.ts";
import { resolutionOf } from "./waiting.ts";

/** A person says that a pull request was merged by resolving one of these as verified. */
const DOUBTS_ABOUT_MERGE: Obstacle[] = ["branch-gone", "pull-request-closed"];

/** `same-files-changed`: the base has changed files that the head changes, but never had the head's own change. */
type Search = { is: "found"; commit: string } | { is: "same-files-changed" | "absent" };

async function findMergeCommit(repo: Repo, tip: string, head: string): Promise<Search> {
  const merges = await repo.git.run(["rev-list", "--first-parent", "--merges", "--parents", tip, `^${head}`]);
  const commitAndParents = merges.split("\n").find((line) => line.endsWith(head));
  const commit = commitAndParents?.split(" ")[0];
  return commit ? { is: "found", commit } : { is: "absent" };
}

/**
 * Looks for the first commit of the base to which merging `head` would add nothing. That holds after a merge, a rebase
 * and a squash alike, whatever the base has done since.
 */
async function findChangeOnBase(repo: Repo, tip: string, head: string): Promise<Search> {
  const paths = await repo.git.run(["diff", "--name-only", "--no-renames", `${tip}...${head}`]);
  // The head adds nothing: either it was merged as a reviewer rewrote it, or a reviewer took the change back.
  if (paths === "") return findMergeCommit(repo, tip, head);
  const log = ["rev-list", "--first-parent", "--reverse", tip, `^${head}`, "--stdin"];
  const commits = await repo.git.run(log, { input: `--\n${paths}`, env: { GIT_LITERAL_PATHSPECS: "1" } });
  if (commits === "") return { is: "absent" };
  for (const commit of commits.split("\n")) {
    const { tree, conflicts } = await repo.merge(commit, head);
    if (!conflicts && tree === (await repo.treeOf(commit))) return { is: "found", commit };
  }
  return { is: "same-files-changed" };
}

/** Whether the pull request holds only work for an earlier contract, so that merging it does not finish the unit. */
export function isOutdated({ pullRequest, version }: Unit): boolean {
  return pullRequest?.version !== undefined && pullRequest.version !== version;
}

/** The commit that the pull request landed as, or its own head if that commit is not known. Undefined if it was not merged. */
export async function mergedAs(parts: Installation, origin: Origin, unit: Unit): Promise<string | undefined> {
  const { repo, base, stores } = parts;
  const { id, pullRequest } = unit;
  if (!pullRequest || pullRequest.stage === "abandoned") return undefined;
  const tip = await base.tip();
  // Until our first push has arrived, a branch of that name is someone else's.
  const remoteHead = pullRequest.stage === "pushing" ? undefined : await origin.headOf(id);
  // Once the branch is deleted, a fresh clone has only the unit's own commit, which came with the records.
  const heads = [remoteHead, await origin.commitAt(pullRequest.head), await origin.commitAt(pullRequest.revision)];
  // Its latest work may have arrived without our learning of it, in a crash or an outage.
  if (!remoteHead && unit.revision) heads.push(await origin.commitAt(unit.revision));
  let areSameFilesChanged = false;
  for (const head of new Set(heads.filter((each) => each !== undefined))) {
    if (head === pullRequest.head && (await base.contains(head))) return head;
    // A rebase drops our merge, and may keep the person's own commits as they are. The last of those may be
    // only a part of the change, so the head stands for the landing.
    const isPersonsCommit = head === pullRequest.revision && isFromLand(stores.units.of(id));
    if (isPersonsCommit && (await base.contains(head))) return pullRequest.head;
    const search = await findChangeOnBase(repo, tip, head);
    if (search.is === "found") return search.commit;
    if (search.is === "same-files-changed") areSameFilesChanged = true;
  }
  const isVouchedFor = DOUBTS_ABOUT_MERGE.some((doubt) => resolutionOf(stores.regulatory, id, doubt) === "verified");
  if (isVouchedFor) return pullRequest.head;
  if (!areSameFilesChanged) return undefined;
  // A reviewer may have changed the unit's lines before a squash that deleted the branch. Only the forge can tell.
  const feedback = remoteHead ? undefined : await hearReviewers(parts, stores.units.of(id));
  return (feedback?.state ?? pullRequest.state) === "merged" ? pullRequest.head : undefined;
}
