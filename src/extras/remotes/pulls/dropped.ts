// Commits that a person has force-pushed off the base must not return through a pull request that was built on them.
import { NOTES, noteIn } from "../../../kernel/receipts.ts";
import type { Delay } from "../../../landing/base.ts";
import type { Installation } from "../../../loop/context.ts";
import type { UnitRecords } from "../../../stores/units.ts";
import { graft } from "../../../worktree/fork.ts";
import { type Origin, pullBranchOf } from "../origin.ts";
import type { Branches } from "./next-head.ts";
import { delayedBy } from "./waiting.ts";

/** The commit of the base that the pull request was last tried on, if the base no longer has it. */
export async function droppedBaseOf({ repo, base }: Installation, records: UnitRecords): Promise<string | undefined> {
  const { pullRequest } = records.unit();
  if (!pullRequest) return undefined;
  const { stdout } = await repo.git.attempt(["notes", `--ref=${NOTES}`, "show", pullRequest.head]);
  const triedOn = noteIn(stdout.toString())?.statement.predicate.facts.parent;
  if (!triedOn || !(await repo.resolve(`${triedOn}^{commit}`))) return undefined;
  return (await base.contains(triedOn)) ? undefined : triedOn;
}

/** Whether `commit` has `dropped`, or any commit before it that the base has lost too. */
export async function bringsBack({ repo, base }: Installation, dropped: string, commit: string): Promise<boolean> {
  const shared = (await repo.git.attempt(["merge-base", dropped, commit])).stdout.toString().trim();
  return shared !== "" && !(await base.contains(shared));
}

/** No push is forced, so only a person can take dropped commits out of a branch. */
export async function delayForDroppedCommits(
  parts: Installation,
  origin: Origin,
  records: UnitRecords,
  { tip, head }: Branches,
): Promise<Delay | undefined> {
  const dropped = await droppedBaseOf(parts, records);
  if (!dropped) return undefined;
  const { id, revision = "" } = records.unit();
  const { name } = parts.base;
  const subject = `${name} was rewritten, and its pull request would bring back what was dropped`;
  const rebase = `git rebase --onto ${name} ${dropped.slice(0, 12)}`;
  if (head && (await bringsBack(parts, dropped, head))) {
    const branch = pullBranchOf(id);
    const remedy = `Do not merge it. Rebase ${branch} (${rebase}) and force-push it, or delete it: git push ${origin.name} :${branch}`;
    return delayedBy("unverified-head", subject, remedy);
  }
  const isWorkPushed = head !== undefined && revision === records.unit().pullRequest?.revision;
  if (isWorkPushed || !(await bringsBack(parts, dropped, revision))) return undefined;
  // A worktree knows where the unit's own change begins, and then only that change is pushed.
  const isOwnChangeKnown = (await graft(parts.workspaceOf(records.contract()), tip, revision)) !== tip;
  if (isOwnChangeKnown) return undefined;
  return delayedBy("unverified-head", subject, `Rebase the work (${rebase}) and land it again, or abort the unit.`);
}
