// The land step. A verified unit joins the merge queue for its trial: the kernel's judgement of its merge with the base.

import { passesAsBase } from "../gates/old-failures.ts";
import { isReadOnly } from "../gates/profile.ts";
import { checkSubject } from "../gates/report.ts";
import { describeRuns } from "../gates/runs.ts";
import { isUnmet } from "../gates/verdict.ts";
import type { Delay } from "../landing/base.ts";
import { landingOf } from "../landing/commits.ts";
import { landingMessage } from "../landing/message.ts";
import type { Merge, Outcome, Submission } from "../landing/queue.ts";
import { note, step } from "../protocol/events.ts";
import type { Failure } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { Report } from "../protocol/report.ts";
import { listed, now, pathsOf } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { forkOf } from "../worktree/fork.ts";
import { type Answer, askKernel, describeFindings } from "./ask-kernel.ts";
import type { Loop, Using } from "./context.ts";
import { draftsFolder, writeDrafts } from "./drafts.ts";
import { sendFinding } from "./messages.ts";
import { earlierCommitOf } from "./persons-branch.ts";
import { isRecalled } from "./recall.ts";
import { vetoOn } from "./standing.ts";
import { holdForAcceptance } from "./verify.ts";

type LandResult =
  | { is: "landed"; commit: string }
  /** The unit only read the repository. */
  | { is: "nothing-to-merge" }
  | { is: "already-on-base" }
  | { is: "failed"; failure: Failure }
  /** It now waits on an obligation. */
  | { is: "held" }
  /** It left the queue before it was decided, and its record says what comes next. */
  | { is: "undecided" }
  | { is: "lease-lost" };

/** What passed the closeout. */
interface VerifiedWork {
  report: Report;
  revision: string;
}

export async function land(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<LandResult> {
  const { settings, stores, turns, emit } = loop;
  const { id, attempts, revision } = records.unit();
  const contract = records.contract();
  const report = records.lastReport();
  if (!report || !revision) throw new Error(`Unit ${id} has no verified report to land.`);
  if (isReadOnly(settings.termsOf(contract).profile) && (await loop.base.contains(revision))) {
    if (records.drafts()) deliverDrafts(loop, records);
    return { is: "nothing-to-merge" };
  }

  // The rule for subjects may be newer than the report.
  const subjectCheck = checkSubject(contract, report, settings.config.landing.subject);
  if (!subjectCheck.allowed)
    return failLanding(loop, records, revision, { cause: "invalid-report", detail: subjectCheck.reason });

  emit(step(id, attempts, "landing"));
  loop.neighbours.remember(contract);
  const began = now();
  const outcome = await submit(loop, records, { report, revision }, signal);
  switch (outcome.is) {
    case "landed":
      records.apply({ is: "judged", ...outcome.showing });
      return { is: "landed", commit: outcome.commit };
    case "present":
      return { is: "already-on-base" };
    case "delayed":
      return holdLanding(loop, records, outcome);
    case "recalled":
      return { is: "undecided" };
    case "held-back":
      await turns.take(id, pathsOf(outcome.facts.diff.changes), signal);
      return stores.leases.holds(records.lease) ? { is: "undecided" } : { is: "lease-lost" };
    case "conflicted": {
      const detail = `The base changed the same lines in: ${listed(outcome.paths, 50)}`;
      return failLanding(loop, records, revision, { cause: "conflict", detail, contended: outcome.paths });
    }
    case "pending":
      stores.regulatory.clear((o) => o.unit === id && o.clearedBy === "landing", "It now waits for a person.");
      records.apply({ is: "judged", ...outcome.showing });
      records.apply({ is: "left-queue" });
      holdForAcceptance(loop, records, outcome.findings);
      return { is: "held" };
    case "refused": {
      const explanation = await explainRefusal(loop, outcome, began, signal);
      if (explanation.is === "delayed") return holdLanding(loop, records, explanation);
      return failLanding(loop, records, revision, explanation.failure);
    }
  }
}

function deliverDrafts({ repo, emit }: Using<"repo" | "emit">, records: LeasedUnit): void {
  const inTheWay = writeDrafts(repo.root, records);
  const text =
    inTheWay.length > 0
      ? `its drafts were not written, because ${listed(inTheWay)} exists. Move that, and run the same plan again`
      : `its drafts are in ${draftsFolder(repo.root, records)}`;
  emit(note(text, records.id));
}

/** Hands the work to the merge queue, or to its pull request if the settings ask for those. */
function submit(loop: Loop, records: LeasedUnit, work: VerifiedWork, signal: AbortSignal): Promise<Outcome> {
  const { settings, stores, turns, history, team } = loop;
  const { report, revision } = work;
  const { landing } = settings.config;
  const contract = records.contract();
  const message = stores.home.secrets.redact(landingMessage(contract, report, landing, records.models()));

  async function mergeOnto(onto: string, published?: string): Promise<Merge> {
    // Another clone may have landed this very unit, and a fetch or a person's pull brought it here.
    await history.catchUp();
    if (history.find(contract).is === "landed") return { is: "present" };
    const isByHand = report.author === "person";
    const pushed = records.unit().pullRequest;
    const earlier = earlierCommitOf(records);
    return landingOf(loop.workspaceOf(contract), { revision, message, isByHand, published, pushed, earlier }, onto);
  }

  const submission: Submission = {
    signal,
    message,
    mergeOnto,
    examine: (commit, parent, signal) => askKernel(loop, records, { stage: "trial", commit, parent, report, signal }),
    mayLand: (facts) =>
      !signal.aborted &&
      !isRecalled(records) &&
      // The queue reads the settings again, and they may now ask for a pull request or another message.
      Bun.deepEquals(landing, settings.config.landing) &&
      stores.leases.holds(records.lease) &&
      !vetoOn(stores.regulatory, contract, "close") &&
      turns.isClear(records.id, pathsOf(facts.diff.changes)),
  };
  if (landing.pullRequest && team) return team.pulls.submit(submission, records, landing.pullRequest);
  return loop.queue.submit(submission);
}

/** The unit passed alone, so a refused trial is a conflict, unless the base fails by itself or nothing was concluded. */
async function explainRefusal(
  { verifier }: Using<"verifier">,
  { facts, findings, failedRuns, onlyReviewFails, reviewerFailure }: Answer,
  began: string,
  signal: AbortSignal,
): Promise<{ is: "failed"; failure: Failure } | Delay> {
  const unmet = findings.filter(isUnmet);
  const detail = `Merged with the base, ${describeFindings(unmet)}`;
  if (onlyReviewFails) return { is: "failed", failure: reviewerFailure ?? { cause: "review", detail } };
  if (unmet.every(({ result }) => result === "inconclusive"))
    return { is: "failed", failure: { cause: "environment", detail } };
  const runsOnBase = await verifier.suitesOn(facts.parent, failedRuns, signal, began);
  if (runsOnBase.every((run) => passesAsBase(run, facts.rules.knownFailures)))
    return { is: "failed", failure: { cause: "conflict", detail } };
  const subject = "The base fails on its own. Mend it, then run again";
  return { is: "delayed", obstacle: "red-base", subject, detail: describeRuns(runsOnBase) };
}

/** Has the unit wait on an obligation that names the obstacle. It keeps the one that it has, if nothing is new. */
function holdLanding({ stores, emit }: Using<"stores" | "emit">, records: LeasedUnit, delay: Delay): LandResult {
  const { regulatory } = stores;
  const { obstacle, subject, detail } = delay;
  const { id: unit, attempts: attempt } = records.unit();
  const earlier = regulatory.of(unit).filter((o) => o.concern === "landing");
  const same = earlier.find((o) => !o.closing && o.obstacle === obstacle && o.detail === detail);
  const id = same?.id ?? stableId("ob", "landing", unit, earlier.length);
  records.fenced(() => {
    regulatory.clear(
      (o) => o.unit === unit && o.concern === "landing" && o.id !== id,
      "The landing now waits for something else.",
    );
    regulatory.raise({ id, concern: "landing", clearedBy: "landing", unit, attempt, obstacle, subject, detail });
    records.apply({ is: "held", obligation: id, reason: subject });
  });
  const isVerified = obstacle !== "unverified-head" && obstacle !== "red-check";
  emit(note(`${isVerified ? "verified, and " : ""}waits to land: ${subject}`, unit));
  return { is: "held" };
}

/** For a conflict, it also reserves the unit's turn on its paths, so that nothing lands on them during the repair. */
async function failLanding(loop: Loop, records: LeasedUnit, revision: string, failure: Failure): Promise<LandResult> {
  const { repo, stores, turns } = loop;
  stores.regulatory.clear((o) => o.unit === records.id && o.clearedBy === "landing", "A later trial failed.");
  if (failure.cause !== "conflict") return { is: "failed", failure };

  const { detail, contended: conflictedPaths = [] } = failure;
  turns.join(records.id, conflictedPaths);
  const fork = await forkOf(loop.workspaceOf(records.contract()), revision);
  const changedPaths = pathsOf(await repo.changes(fork, revision));
  const contended = [...new Set([...conflictedPaths, ...changedPaths])];
  const subject = "It conflicts with the base";
  sendFinding(stores.regulatory, records.unit(), { kind: "coordination-signal", from: "S2", subject, detail });
  return { is: "failed", failure: { ...failure, contended, fork } };
}
