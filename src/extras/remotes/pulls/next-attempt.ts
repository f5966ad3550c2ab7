// What another attempt at a pull request starts from.

import type { Installation } from "../../../loop/context.ts";
import type { PullRequest } from "../../../protocol/execution.ts";
import { freshId } from "../../../protocol/ids.ts";
import { listed } from "../../../protocol/text.ts";
import type { LeasedUnit } from "../../../stores/units.ts";
import { contains, makeCommit } from "../../../system/commits.ts";
import { replaceBranch } from "../../../worktree/discard.ts";
import type { Origin } from "../origin.ts";
import { bringsBack, droppedBaseOf } from "./dropped.ts";

/** The paths that the pull request changes, and the unit may not. */
async function forbiddenPathsIn(parts: Installation, records: LeasedUnit, head: string): Promise<string[]> {
  const { repo, base, settings, stores } = parts;
  const grant = settings.grantOf(records.contract(), stores.regulatory);
  const paths = await repo.git.fields(["diff", "--name-only", "--no-renames", "-z", `${await base.tip()}...${head}`]);
  return paths.filter((path) => !settings.gates.commit(path, grant).allowed);
}

function holdForForbiddenPaths({ stores }: Installation, records: LeasedUnit, paths: string[]): void {
  const id = freshId("ob");
  const subject = `Its pull request changes what it may not: ${listed(paths)}`;
  const detail = "Finish the pull request by hand, or move those changes to another.";
  stores.regulatory.raise({
    id,
    concern: "recovery-decision",
    clearedBy: "next-run",
    unit: records.id,
    subject,
    detail,
  });
  records.apply({ is: "held", obligation: id, reason: subject });
}

/**
 * What we pushed has the unit's files and not its commits. Unless the unit's branch has taken it in already, this
 * makes a commit that tells git that the one came of the other.
 */
async function linkToPushedWork(
  { repo }: Installation,
  origin: Origin,
  localHead: string | undefined,
  { head, revision }: PullRequest,
): Promise<string[]> {
  if (!localHead || (await contains(repo, localHead, head)) || !(await origin.commitAt(revision))) return [];
  return [await makeCommit(repo, await repo.treeOf(head), [head, revision], "The work, as it was pushed", false)];
}

/** The commits to merge into the unit's branch before a new attempt. */
export async function commitsToBuildOn(parts: Installation, origin: Origin, records: LeasedUnit): Promise<string[]> {
  const { repo, stores, workspaceOf } = parts;
  const { id, pullRequest } = records.unit();
  if (!pullRequest || pullRequest.stage === "abandoned") return [];
  const head = await origin.headOf(id);
  if (!head) return [];
  const dropped = await droppedBaseOf(parts, records);
  if (dropped && (await bringsBack(parts, dropped, head))) return [];
  // An attempt would have to undo such changes, which a reviewer meant to make.
  const forbidden = await forbiddenPathsIn(parts, records, head);
  if (forbidden.length > 0) {
    holdForForbiddenPaths(parts, records, forbidden);
    return [];
  }

  const workspace = workspaceOf(records.contract());
  const localHead = await origin.commitAt(workspace.ref);
  const hasOurPush = (await origin.commitAt(pullRequest.head)) && (await contains(repo, head, pullRequest.head));
  if (hasOurPush) return [...(await linkToPushedWork(parts, origin, localHead, pullRequest)), head];
  // If our push never arrived, the branch is someone else's work and no rewrite of ours.
  const wasRewritten = pullRequest.stage !== "pushing";
  const hasNewerWork = localHead !== pullRequest.revision;
  if (wasRewritten && !hasNewerWork) {
    // After a reviewer's rebase or amend, the unit starts from their branch, so that what they took out stays out.
    await replaceBranch(workspace, undefined, head);
    stores.home.warn(`${id} goes on from its rewritten pull request. What it had is kept at ${workspace.keptRef}.`);
  }
  return [head];
}
