// Takes a branch that was made elsewhere through the checks and the queue, as a unit that was done by hand.
import { type Work, workFrom } from "../definition/contracts.ts";
import { BRANCH } from "../kernel/facts.ts";
import type { Contract } from "../protocol/contract.ts";
import { badInput, EXIT, Problem } from "../protocol/errors.ts";
import { isFinished } from "../protocol/execution.ts";
import { defused } from "../protocol/forge-text.ts";
import { stableId } from "../protocol/ids.ts";
import { type Claims, reportOf } from "../protocol/report.ts";
import { listed, oneLine } from "../protocol/text.ts";
import { isUnitId } from "../protocol/unit-id.ts";
import type { LeasedUnit } from "../stores/units.ts";
import type { Repo } from "../system/repo.ts";
import { replaceBranch } from "../worktree/discard.ts";
import { abort } from "./close.ts";
import type { Installation, Loop } from "./context.ts";
import { beginAttempt } from "./dispatch.ts";
import { BY_LAND } from "./persons-branch.ts";
import { firstReusableId } from "./reusable-id.ts";
import { standingOf } from "./standing.ts";
import { criteriaFor, type TaskChecks } from "./task-criteria.ts";
import { advance } from "./unit.ts";
import { needsAttempt } from "./unit-decisions.ts";

const MOST_SUBJECTS = 50;

export interface Branch {
  /** As the person typed it. */
  ref: string;
  commit: string;
  /** Its name without a remote's, or else a name made of its commit's id. */
  name: string;
  /** The commit at which it left the base. */
  fork: string;
  /** The units of other people's branches that have the same name. */
  namesakes: string[];
}

/** Whether two commits are of one branch: beyond the base, they have an author in common. */
async function isSameBranch({ repo, base }: Installation, one: string, other: string): Promise<boolean> {
  const tip = await base.tip();
  const authorsOf = async (commit: string): Promise<Set<string>> =>
    new Set(await repo.git.fields(["log", "-z", "--format=%aN <%aE>", commit, `^${tip}`, "--"]));
  return !(await authorsOf(one)).isDisjointFrom(await authorsOf(other));
}

async function namesakesOf(installation: Installation, name: string, commit: string): Promise<string[]> {
  const { repo, stores } = installation;
  const namesakes: string[] = [];
  for (const unit of stores.units.all()) {
    const isInUse = !isFinished(unit) || (unit.status === "aborted" && unit.pullRequest !== undefined);
    const records = stores.units.of(unit.id);
    if (!isInUse || !isForBranchNamed(name, records.contract())) continue;
    const handedIn = unit.pullRequest?.revision ?? records.reports().at(-1)?.revision;
    if (!handedIn) continue;
    const theirs = await repo.resolve(`${handedIn}^{commit}`);
    // A branch that has been merged has nothing that another could replace.
    if (theirs && (await installation.base.contains(theirs))) continue;
    if (!theirs || !(await isSameBranch(installation, theirs, commit))) namesakes.push(unit.id);
  }
  return namesakes;
}

export async function findBranch(installation: Installation, ref: string): Promise<Branch> {
  const { repo, base } = installation;
  const commit = await repo.resolve(`${ref}^{commit}`);
  if (!commit) throw badInput(`${ref} names no commit here.`, "If it is someone else's branch, fetch it first.");
  const mergeBase = await repo.git.attempt(["merge-base", await base.tip(), commit]);
  const fork = mergeBase.stdout.toString().trim();
  if (fork === "") throw badInput(`${ref} has no history in common with ${base.name}.`, `Rebase it onto ${base.name}.`);
  const fullName = await repo.git.attempt(["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref]);
  const shortName = /^refs\/(?:heads|tags|remotes\/[^/]+)\/(.+)/.exec(fullName.stdout.toString())?.[1];
  const name = shortName ?? `commit-${commit.slice(0, 12)}`;
  return { ref, commit, fork, name, namesakes: await namesakesOf(installation, name, commit) };
}

/** Whether merging `commit` into `target` would change nothing. */
export async function hasAllOf(repo: Repo, target: string, commit: string): Promise<boolean> {
  const { tree, conflicts } = await repo.merge(target, commit);
  return !conflicts && tree === (await repo.treeOf(target));
}

/** History knows a landing by its objective. That names the commit, so that an earlier one's landing is not this one's. */
const objectiveFor = ({ name, commit }: Branch): string => `Land the branch ${name} at ${commit.slice(0, 12)}`;

/** Whether the contract is for a branch of this name, at any commit. */
function isForBranchNamed(name: string, { objective }: Contract): boolean {
  return objective.replace(/ at [0-9a-f]+$/, "") === `Land the branch ${name}`;
}

/** A branch that has not landed is tried again under its id. A branch that is used again after landing gets the next id. */
export function unitIdFor(installation: Installation, branch: Branch): string {
  const slug = branch.name.replace(/[^\w.-]+/g, "-");
  const hasRoomForNumber = isUnitId(slug) && isUnitId(`${slug}-9999`);
  const stem = hasRoomForNumber ? slug : stableId("branch", branch.name);
  const { name, namesakes } = branch;
  const isThisBranch = (contract: Contract): boolean =>
    isForBranchNamed(name, contract) && !namesakes.includes(contract.unitId);
  const id = firstReusableId(installation, stem, isThisBranch);
  if (namesakes.length > 0)
    installation.stores.home.warn(
      `Someone else's branch is also named ${name} (${listed(namesakes)}), so this one is unit ${id}.`,
    );
  return id;
}

/**
 * The report that stands in for an agent's, not yet validated. It declares every existing file that the branch changes,
 * so that a changed test is a person's to accept.
 */
export async function draftClaims(repo: Repo, { commit, fork, name }: Branch, title?: string): Promise<unknown> {
  const log = ["log", "--no-merges", "--reverse", "-z", "--format=%s", `${fork}..${commit}`, "--"];
  const subjects = (await repo.git.fields(log)).map((subject) => defused(oneLine(subject)));
  const defaultTitle = subjects.length === 1 ? subjects[0] : defused(`Land: ${name}`);
  const changed = (await repo.changes(fork, commit)).filter(({ status }) => status !== "added");
  return {
    title: title ?? defaultTitle,
    summary: [`From ${defused(name)}:`, ...subjects.slice(-MOST_SUBJECTS).map((subject) => `- ${subject}`)].join("\n"),
    changedTests: changed.map(({ path }) => ({ path, reason: "Changed on the branch." })),
  };
}

/** Returns nothing if the unit is on record for this very commit, title and contract, and so only has to go on. */
export function newWorkFor(
  installation: Installation,
  id: string,
  branch: Branch,
  claims: Claims,
  checks: TaskChecks,
): Work | undefined {
  function workAt(version: number): Work {
    const draft = { id: BRANCH, objective: objectiveFor(branch), version, provenance: BY_LAND };
    const work = workFrom(installation, draft, branch.ref, "task", id, criteriaFor(checks));
    return { ...work, source: branch.ref, form: "contract" };
  }
  const records = installation.stores.units.of(id);
  if (!records.exists) return workAt(1);
  const unit = records.unit();
  if (!isForBranchNamed(branch.name, records.contract()) || unit.status === "closed")
    throw badInput(`There is already a unit ${id}.`, "Give this one another --id, or none.");
  const report = records.lastReport();
  const isSameRequest =
    report?.revision === branch.commit &&
    report.title === claims.title &&
    Bun.deepEquals(workAt(unit.version).contract, records.contract());
  if (isSameRequest && !isFinished(unit) && !needsAttempt(unit)) return undefined;
  return workAt(unit.version + 1);
}

/** The person's branch has all of the unit's work, so nothing needs keeping. */
async function giveUp(loop: Loop, records: LeasedUnit, reason: string): Promise<void> {
  const { revision } = records.unit();
  await replaceBranch(loop.workspaceOf(records.contract()), revision);
  records.apply({ is: "abort-decided", reason });
  await abort({ ...loop, emit: undefined }, records, reason);
}

/** Gives the unit up, and throws, if an open obligation forbids units to start. */
export async function assertMayStart(loop: Loop, records: LeasedUnit): Promise<void> {
  const standing = standingOf(loop.stores, records.unit(), true);
  if (standing.is !== "held") return;
  const { id, subject } = standing.by;
  await giveUp(loop, records, `because ${id} held it`);
  throw new Problem(
    `No unit may start until ${id} is resolved: ${subject}`,
    `See: regulator obligation show ${id}`,
    EXIT.waiting,
  );
}

/** Records the branch as the unit's attempt. `lacked` names the gates that work by hand does not pass through. */
export async function handInBranch(
  loop: Loop,
  records: LeasedUnit,
  { commit }: Branch,
  claims: Claims,
  lacked: string[],
): Promise<void> {
  const { attempts: attempt } = beginAttempt(records, { host: "hand", lacked });
  await replaceBranch(loop.workspaceOf(records.contract()), records.reports().at(-1)?.revision, commit);
  records.saveReport(reportOf(records.contract(), { attempt, revision: commit, author: "person" }, claims));
  records.apply({ is: "handed-in" });
}

/** Verifies and lands the branch. If it is refused, gives the unit up and returns why. */
export async function landOrGiveUp(
  loop: Loop,
  records: LeasedUnit,
  leaseLost: AbortSignal,
): Promise<string | undefined> {
  await advance(loop, records, leaseLost, needsAttempt);
  const { next, reason } = records.unit();
  if (next.step !== "route") return undefined;
  await giveUp(loop, records, `because the branch was refused: ${reason}`);
  return next.failure.detail;
}
