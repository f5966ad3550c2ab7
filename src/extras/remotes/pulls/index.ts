// One pull request for each unit. Its head is the very commit that was tried, and git says whether it was merged.
// The stages that a unit records are `pushing`, `pushed`, `asked` (the command to open it may have run) and `open`.

import type { Delay } from "../../../landing/base.ts";
import type { Outcome, Submission } from "../../../landing/queue.ts";
import { isForNoModel } from "../../../loop/persons-branch.ts";
import { isRecalled } from "../../../loop/recall.ts";
import { awaitedBy } from "../../../loop/release.ts";
import type { Unit } from "../../../protocol/execution.ts";
import { stableId } from "../../../protocol/ids.ts";
import { PULL_REQUEST_OBSTACLES } from "../../../protocol/obstacles.ts";
import type { LeasedUnit, UnitRecords } from "../../../stores/units.ts";
import { contains } from "../../../system/commits.ts";
import type { RemoteInstallation } from "../base.ts";
import type { Feedback } from "../feedback.ts";
import { type Origin, pullBranchOf } from "../origin.ts";
import { delayForDroppedCommits } from "./dropped.ts";
import { actOnChecks } from "./failed-checks.ts";
import { isOutdated, mergedAs } from "./merged.ts";
import { commitsToBuildOn } from "./next-attempt.ts";
import type { Branches } from "./next-head.ts";
import { openOnce, prepareOpening } from "./open-command.ts";
import { isWorkPushed, pushNextHead } from "./push.ts";
import { reconcile } from "./reconcile.ts";
import { hearReviewers, isBodyStale, refreshBody } from "./reviewers.ts";
import { decisionNeeded, delayedBy, resolutionOf } from "./waiting.ts";

/** Changes whenever the base, the branch, the pull request's state or one of its checks does. */
function fingerprintOf({ tip, head }: Branches, feedback: Feedback | undefined): string {
  const checks = feedback?.checks.map(({ name, state, commit }) => [name, state, commit]);
  return stableId("seen", tip, head, feedback?.state, checks);
}

export class Pulls {
  /** By unit, the fingerprint of its pull request when its landing was last tried. */
  private readonly lastSeen = new Map<string, string>();

  constructor(
    private readonly parts: RemoteInstallation,
    private readonly origin: Origin,
    /** Fetches, and exchanges the records if they are kept on the remote. */
    private readonly sync: () => Promise<unknown>,
  ) {}

  private async branchesOf(unit: string): Promise<Branches> {
    return { tip: await this.parts.base.tip(), head: await this.origin.headOf(unit) };
  }

  /** Empty if the work for the unit's present contract was not merged. */
  async mergedAs(unit: Unit): Promise<string> {
    if (isOutdated(unit)) return "";
    return (await mergedAs(this.parts, this.origin, unit)) ?? "";
  }

  async beforeAttempt(records: LeasedUnit): Promise<string[]> {
    // No attempt begins before other clones know of this lease, and the first to claim the unit keeps it.
    await this.sync();
    return commitsToBuildOn(this.parts, this.origin, records);
  }

  async hasNews(records: UnitRecords): Promise<boolean> {
    if (this.origin.lastFetch.is === "failed") return false;
    const feedback = await hearReviewers(this.parts, records);
    const unit = records.unit();
    const awaited = awaitedBy(this.parts.stores.regulatory, unit);
    const waitsOnPullRequest =
      awaited?.concern === "landing" && PULL_REQUEST_OBSTACLES.some((obstacle) => obstacle === awaited.obstacle);
    if (!waitsOnPullRequest || records.halt() || records.unheard().length > 0) return true;
    if (unit.pullRequest && isBodyStale(this.parts, unit.pullRequest)) return true;
    return this.lastSeen.get(unit.id) !== fingerprintOf(await this.branchesOf(unit.id), feedback);
  }

  /** Takes the merge queue's place. Each unit is tried on the base alone, because people choose the order of merging. */
  async submit(submission: Submission, records: LeasedUnit, script: string): Promise<Outcome> {
    const { parts, origin } = this;
    const { id, pullRequest: recorded } = records.unit();
    // The forge is asked before git, so that a merge which the forge tells of has been fetched.
    const feedback = await hearReviewers(parts, records);
    if (recorded && feedback)
      records.apply({ is: "pull-request-changed", pullRequest: { ...recorded, state: feedback.state } });
    const fetched = await origin.fetch();
    if (fetched.is === "failed") return parts.base.unreachable(fetched.words);
    const branches = await this.branchesOf(id);
    const { tip, head } = branches;
    this.lastSeen.set(id, fingerprintOf(branches, feedback));
    await parts.settings.follow(parts.repo, tip);

    const pullRequest = await reconcile(parts, origin, records, head);
    // The forge has yet to be asked about a pull request that is taken up again.
    if (recorded?.stage === "abandoned" && pullRequest?.stage === "open")
      return this.submit(submission, records, script);
    if (await this.mergedAs(records.unit())) return { is: "present" };
    const forDropped = await delayForDroppedCommits(parts, origin, records, branches);
    if (forDropped) return forDropped;
    const decision = pullRequest && decisionNeeded(parts, origin, id, pullRequest, head);
    if (decision) return decision;
    if (!pullRequest && head && isForNoModel(records)) {
      const remedy = `Abort this unit, and land the branch with another --id. Or, if that work is over, delete ${pullBranchOf(id)}.`;
      return delayedBy("remote", `${pullBranchOf(id)} holds other work of the same name`, remedy);
    }
    if (isRecalled(records)) return { is: "recalled" };

    // The checks count only once the latest work is pushed, since that work may be the repair of what fails.
    // Nor do they count on someone else's head, which may fail only for want of a receipt.
    if (isWorkPushed(records) && head && head === pullRequest?.head) {
      const isUpToDate = await contains(parts.repo, head, tip);
      const reaction = feedback && actOnChecks(parts, records, pullRequest, feedback.checks, isUpToDate);
      if (reaction) return reaction;
      if (isUpToDate) return this.ensureOpen(records, script);
    }
    const push = await pushNextHead(parts, origin, submission, records, branches);
    if (push.is === "moved") return this.submit(submission, records, script);
    if (push.is !== "pushed") return push;
    // A repair that changed nothing leaves the head as it was, and its checks have yet to be looked at.
    const changedNothing = records.unit().pullRequest?.head === head;
    return changedNothing ? this.submit(submission, records, script) : this.ensureOpen(records, script);
  }

  /** The command runs again only if it is known to have failed, or a person says that there is no pull request. */
  private async ensureOpen(records: LeasedUnit, script: string): Promise<Delay> {
    const { repo, stores } = this.parts;
    const { id, pullRequest } = records.unit();
    if (!pullRequest) throw new Error(`Unit ${id} has no branch to open a pull request for.`);
    if (pullRequest.stage === "open") {
      await refreshBody(this.parts, records, pullRequest);
      return delayedBy("pull-request", `Its pull request waits to be merged: ${pullRequest.url}`);
    }
    let { described } = pullRequest;
    if (pullRequest.stage === "pushed" || resolutionOf(stores.regulatory, id, "pull-request-unknown") !== undefined) {
      described = pullRequest.head;
      await prepareOpening(repo, stores.home, id, pullRequest.head);
      records.apply({ is: "pull-request-changed", pullRequest: { ...pullRequest, stage: "asked", described } });
      await this.sync();
    }
    const answer = await openOnce(repo, stores.home, id, script, this.origin.base);
    switch (answer.is) {
      case "opened":
        records.apply({
          is: "pull-request-changed",
          pullRequest: { ...pullRequest, stage: "open", url: answer.url, described },
        });
        return this.ensureOpen(records, script);
      case "failed":
        records.apply({ is: "pull-request-changed", pullRequest: { ...pullRequest, stage: "pushed" } });
        return delayedBy("remote", "The pull request was not opened. Mend that, then run again", answer.words);
      case "unknown":
        return delayedBy(
          "pull-request-unknown",
          `${pullBranchOf(id)} is pushed, and may or may not have a pull request`,
          "Look on the forge. If there is one, just merge it. If there is none, resolve this to open it.",
        );
    }
  }
}
