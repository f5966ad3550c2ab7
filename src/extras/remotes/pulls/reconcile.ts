// Sets a unit's record of its pull request right. A crash, a person or another clone may have changed the branch.

import { logOf } from "../../../kernel/log.ts";
import type { Installation } from "../../../loop/context.ts";
import { isForNoModel } from "../../../loop/persons-branch.ts";
import type { PullRequest } from "../../../protocol/execution.ts";
import type { LeasedUnit } from "../../../stores/units.ts";
import { contains } from "../../../system/commits.ts";
import type { Origin } from "../origin.ts";
import { isOutdated, mergedAs } from "./merged.ts";
import { forgetOpening } from "./open-command.ts";
import { resolutionOf } from "./waiting.ts";

/** The record of a branch that is on the remote, and needs a new pull request. */
function awaitingAnother({ head, revision, version }: PullRequest): PullRequest {
  return { head, revision, version, stage: "pushed" };
}

/** What still holds of the record. Undefined if the unit has to start again with no pull request. */
async function stillTrue(
  parts: Installation,
  origin: Origin,
  records: LeasedUnit,
  head: string | undefined,
): Promise<PullRequest | undefined> {
  const { repo } = parts;
  const { regulatory } = parts.stores;
  const unit = records.unit();
  const { id, pullRequest: recorded } = unit;
  if (!recorded) return undefined;
  let pullRequest = recorded;
  if (recorded.revision === unit.revision) {
    // What was pushed has been verified under the present contract too.
    pullRequest = { ...recorded, version: unit.version };
  } else if (isOutdated(unit) && (await mergedAs(parts, origin, unit))) {
    return head ? awaitingAnother(recorded) : undefined;
  }
  if (recorded.stage === "pushing") {
    const hasArrived = head && (await origin.commitAt(recorded.head)) && (await contains(repo, head, recorded.head));
    if (!hasArrived) return undefined;
    pullRequest = { ...pullRequest, stage: "pushed" };
  }
  // A person's branch is the whole change, so when it is landed again nothing that was aborted comes back with it.
  if (recorded.stage === "abandoned" && head && isForNoModel(records)) {
    if (recorded.url) return { ...pullRequest, stage: "open" };
    if (head === recorded.head) return { ...pullRequest, stage: "asked" };
  }
  const wantsAnother = pullRequest.state !== "open" && resolutionOf(regulatory, id, "pull-request-closed") === "fixed";
  if (head) return wantsAnother ? awaitingAnother(pullRequest) : pullRequest;
  const isLossAccepted = pullRequest.stage === "abandoned" || resolutionOf(regulatory, id, "branch-gone") !== undefined;
  return isLossAccepted || wantsAnother ? undefined : pullRequest;
}

async function hasCommitOf({ repo, base }: Installation, unit: string, head: string): Promise<boolean> {
  const commits = await logOf(repo, [head, `^${await base.tip()}`]);
  return commits.some((commit) => commit.unit === unit);
}

/** The record for a head that another clone pushed. Undefined if that is of another branch with the same name. */
async function pushedElsewhere(
  { repo, base }: Installation,
  records: LeasedUnit,
  head: string,
): Promise<PullRequest | undefined> {
  const { revision = "" } = records.unit();
  if (!isForNoModel(records) || (await contains(repo, head, revision))) return { head, revision, stage: "asked" };
  const shared = await repo.git.run(["merge-base", head, revision]);
  return (await base.contains(shared)) ? undefined : { head, revision: shared, stage: "asked" };
}

/** `head` is the remote's branch, as just fetched. */
export async function reconcile(
  parts: Installation,
  origin: Origin,
  records: LeasedUnit,
  head: string | undefined,
): Promise<PullRequest | undefined> {
  const unit = records.unit();
  let pullRequest = await stillTrue(parts, origin, records, head);
  if (!pullRequest) {
    forgetOpening(parts.stores.home, unit.id);
    // Another clone has pushed this unit, and may or may not have opened its pull request.
    if (head && (await hasCommitOf(parts, unit.id, head))) pullRequest = await pushedElsewhere(parts, records, head);
  }
  return records.apply({ is: "pull-request-changed", pullRequest }).pullRequest;
}
