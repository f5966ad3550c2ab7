// Makes the next head of a pull request, tries it on the base, and pushes it with its receipt.

import { isUnmet } from "../../../gates/verdict.ts";
import type { Merge, Outcome, Submission } from "../../../landing/queue.ts";
import { describeFindings } from "../../../loop/ask-kernel.ts";
import type { Installation } from "../../../loop/context.ts";
import { earlierCommitOf, isForNoModel, isLeftToItsAuthor } from "../../../loop/persons-branch.ts";
import { listed } from "../../../protocol/text.ts";
import type { LeasedUnit } from "../../../stores/units.ts";
import { contains } from "../../../system/commits.ts";
import { replaceBranch } from "../../../worktree/discard.ts";
import type { RemoteInstallation } from "../base.ts";
import { type Origin, pullBranchOf } from "../origin.ts";
import { isOutdated, mergedAs } from "./merged.ts";
import { type Branches, nextHead } from "./next-head.ts";
import { delayedBy } from "./waiting.ts";

/** Whether the unit's latest work has been pushed. The branch may have changed since. */
export function isWorkPushed(records: LeasedUnit): boolean {
  const { revision, pullRequest } = records.unit();
  return pullRequest !== undefined && pullRequest.revision === revision;
}

/** The last of a person's own commits, which the pull request keeps as they are. */
async function personsCommit(
  { repo }: Installation,
  records: LeasedUnit,
  { head }: Branches,
  merge: string,
): Promise<string | undefined> {
  if (records.lastReport()?.author === "person" && !head) return repo.resolve(`${merge}^2`);
  // A person's branch that is landed again has only their commits.
  return isForNoModel(records) ? records.unit().revision : undefined;
}

async function buildHead(
  parts: Installation,
  submission: Submission,
  records: LeasedUnit,
  branches: Branches,
): Promise<Merge> {
  const { repo } = parts;
  const { tip, head } = branches;
  const wanted = { ...branches, unit: records.id, message: submission.message };
  // Once the unit's work is on the branch, the branch is all that counts, as reviewers have left it.
  if (head && isWorkPushed(records)) {
    const { tree, conflicts } = await repo.merge(tip, head);
    if (conflicts) return { is: "conflicted", paths: conflicts };
    return { is: "merged", commit: await nextHead(repo, { ...wanted, tree }) };
  }
  const merge = await submission.mergeOnto(tip, head);
  if (merge.is !== "merged") return merge;
  const kept = await personsCommit(parts, records, branches, merge.commit);
  const tree = await repo.treeOf(merge.commit);
  return { is: "merged", commit: await nextHead(repo, { ...wanted, tree, kept, earlier: earlierCommitOf(records) }) };
}

/** Whether someone has pushed to the branch what the unit's own work does not have. */
async function hasOthersWork({ repo }: Installation, records: LeasedUnit, { head }: Branches): Promise<boolean> {
  const { revision = "", pullRequest } = records.unit();
  if (!pullRequest || !head || head === pullRequest.head) return false;
  return !(await contains(repo, revision, head));
}

/** Makes `commit` the unit's work, and sends the unit back to be verified and accepted anew. */
async function verifyAnew(
  { stores, workspaceOf }: Installation,
  records: LeasedUnit,
  commit: string,
): Promise<Outcome> {
  await replaceBranch(workspaceOf(records.contract()), records.unit().revision, commit);
  stores.regulatory.clear(
    ({ unit, clearedBy }) => unit === records.id && clearedBy === "landing",
    "Its pull request has changed.",
  );
  records.apply({ is: "left-queue" });
  return { is: "recalled" };
}

/** `moved`: the remote's branch changed meanwhile, or was merged. An `Outcome` is what else kept the head from being pushed. */
type Push = { is: "pushed" } | { is: "moved" } | Outcome;

export async function pushNextHead(
  parts: RemoteInstallation,
  origin: Origin,
  submission: Submission,
  records: LeasedUnit,
  branches: Branches,
): Promise<Push> {
  const { base } = parts;
  const { revision = "", accepted, version, pullRequest: before } = records.unit();
  const branch = pullBranchOf(records.id);
  const name = before?.url ?? branch;
  const wasPushed = isWorkPushed(records);

  const built = await buildHead(parts, submission, records, branches);
  if (built.is === "conflicted" && wasPushed && isLeftToItsAuthor(records))
    return delayedBy(
      "unverified-head",
      `Its pull request conflicts with ${base.name}: ${name}`,
      listed(built.paths, 50),
    );
  if (built.is !== "merged") return built;

  const tried = await submission.examine(built.commit, branches.tip, submission.signal);
  const isChangedByOthers = await hasOthersWork(parts, records, branches);
  // What a person has accepted did not include the others' work, and what they are asked to accept must include it.
  const restsOnAcceptance = tried.is === "pending" || (tried.is === "admitted" && accepted.length > 0);
  if (isChangedByOthers && restsOnAcceptance) return verifyAnew(parts, records, built.commit);
  // An agent that was sent to mend this would undo what a person meant to do.
  if (tried.is === "refused" && wasPushed && (isChangedByOthers || isLeftToItsAuthor(records))) {
    const subject = `What was pushed to its pull request is not verified: ${name}`;
    return delayedBy("unverified-head", subject, describeFindings(tried.findings.filter(isUnmet)));
  }
  if (tried.is !== "admitted") return tried;
  if (!submission.mayLand(tried.facts)) return { is: "held-back", facts: tried.facts };

  const after = { ...before, head: built.commit, revision, version, stage: before?.stage ?? "pushed" };
  if (before) {
    // The pull request may have been merged during the trial, and a later push to its branch would go unseen.
    await origin.fetch();
    const awaitsAnother = isOutdated(records.unit()) && before.stage === "pushed";
    if (!awaitsAnother && (await mergedAs(parts, origin, records.unit()))) return { is: "moved" };
  } else {
    // After a crash, this tells `reconcile` to look whether the push arrived.
    records.apply({ is: "pull-request-changed", pullRequest: { ...after, stage: "pushing" } });
  }
  const published = await base.publish(tried.receipt, branch, branches.head);
  if (published.is !== "landed") return published;
  records.apply({ is: "judged", ...tried.showing });
  records.apply({ is: "pull-request-changed", pullRequest: after });
  return { is: "pushed" };
}
