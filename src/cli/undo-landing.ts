// An undo is a unit whose contract reverts a landing. If it is refused it is given up, so that nothing waits on it.
import { type Work, workFrom } from "../definition/contracts.ts";
import { checkSubject } from "../gates/report.ts";
import { isUnmet } from "../gates/verdict.ts";
import { logOf } from "../kernel/log.ts";
import { commitBefore } from "../landing/commits.ts";
import { abort } from "../loop/close.ts";
import type { Installation, Loop } from "../loop/context.ts";
import { latestVerdictToAccept } from "../loop/release.ts";
import { firstReusableId } from "../loop/reusable-id.ts";
import { criteriaFor } from "../loop/task-criteria.ts";
import { advance } from "../loop/unit.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import { stableId } from "../protocol/ids.ts";
import { joined, listed, pathsOf } from "../protocol/text.ts";
import { isUnitId } from "../protocol/unit-id.ts";
import type { Stores } from "../stores/index.ts";
import type { LeasedUnit, UnitRecords } from "../stores/units.ts";
import type { GitResult } from "../system/git.ts";
import type { Repo } from "../system/repo.ts";
import { findUndoneLandings } from "../views/undone-landings.ts";
import { remove } from "../worktree/discard.ts";

const MOST_LANDINGS_SEARCHED = 200;

/** A unit, and the commit that it landed as. */
export interface Landing {
  id: string;
  landed: string;
}

interface UndoOptions {
  title?: string;
  /** Commands that must pass after the revert. */
  accept: string[];
}

/** A unit that landed from another clone has no records here. */
function recordsIfAny({ units }: Stores, id: string): UnitRecords | undefined {
  const records = units.of(id);
  return records.exists ? records : undefined;
}

const pathsChangedBy = async (repo: Repo, landed: string): Promise<string[]> =>
  pathsOf(await repo.changes(await commitBefore(repo, landed), landed));

const escapeGlob = (path: string): string => path.replace(/[*?[\]{}!\\]/g, "\\$&");

/** `name` is the id of a unit in the base's history, or the start of the id of a unit on record. */
export async function findLanding({ history, stores }: Installation, name: string): Promise<Landing> {
  await history.catchUp();
  const id = history.landingsOf(name).length > 0 ? name : stores.units.find(name).id;
  const [inHistory] = history.landingsOf(id);
  if (inHistory) return { id, landed: inHistory.commit };
  const { landed, pullRequest } = stores.units.of(id).unit();
  if (landed) return { id, landed };
  const remedy = pullRequest
    ? "If its pull request was merged, first: regulator run"
    : `See: regulator unit show ${id}`;
  throw new Problem(`Unit ${id} has landed nothing.`, remedy);
}

/** A forge's rebase may put others' commits among the unit's, and reverting the last would undo only part of the unit. */
async function assertLandingIsWholeUnit({ repo, stores }: Installation, { id, landed }: Landing): Promise<void> {
  const pullRequest = recordsIfAny(stores, id)?.unit().pullRequest;
  if (!pullRequest || pullRequest.head === landed) return;
  const before = await commitBefore(repo, landed);
  const changeUpTo = (commit: string): Promise<GitResult> =>
    repo.git.attempt(["diff", "--numstat", `${before}...${commit}`]);
  const [proposed, merged] = await Promise.all([changeUpTo(pullRequest.revision), changeUpTo(landed)]);
  if (proposed.stdout.equals(merged.stdout)) return;
  throw new Problem(`${landed.slice(0, 8)} may not be all of unit ${id}.`, "Revert its pull request on the forge.");
}

async function newUndo(installation: Installation, landing: Landing, { title, accept }: UndoOptions): Promise<Work> {
  const { repo, settings, stores } = installation;
  const { id, landed } = landing;
  const undoing = (await findUndoneLandings(installation, [landing])).get(id);
  if (undoing) throw new Problem(`There is nothing to undo: unit ${id} ${undoing.how}.`, "See: regulator status");
  await assertLandingIsWholeUnit(installation, landing);

  const stem = isUnitId(`undo-${id}-99`) ? `undo-${id}` : stableId("undo", id);
  const undoId = firstReusableId(installation, stem, ({ reverts }) => reverts?.commit === landed);
  const earlierVersion = recordsIfAny(stores, undoId)?.unit().version ?? 0;
  const original = recordsIfAny(stores, id);
  const draft = {
    objective: joined(": ", `Undo ${id}`, original?.unit().title),
    unitType: original?.contract().unitType,
    workload: original ? { name: original.contract().workload.name } : undefined,
    version: earlierVersion + 1,
    reverts: { commit: landed, title },
    proof: "waived",
  };
  // The undo may remove the unit's own tests, wherever the unit put them.
  const exempt = (await pathsChangedBy(repo, landed)).map(escapeGlob);
  const work = workFrom(installation, draft, "--task", "task", undoId, criteriaFor({ accept, hidden: [], exempt }));
  const subject = checkSubject(work.contract, { title, author: "person" }, settings.config.landing.subject);
  if (!subject.allowed) throw badInput(subject.reason, `Give one: regulator unit undo ${id} --title "…"`);
  return { ...work, form: "contract" };
}

/** An undo that was cut short goes on, even if its revert is on the base by now, unless it is given a new title. */
export async function workToUndo(installation: Installation, landing: Landing, options: UndoOptions): Promise<Work> {
  const begun = installation.stores.units.openContracts().find(({ reverts }) => reverts?.commit === landing.landed);
  const hasNewTitle = options.title !== undefined && options.title !== begun?.reverts?.title;
  if (begun && !hasNewTitle) return { contract: begun, source: landing.id, form: "contract" };
  return newUndo(installation, landing, options);
}

/** The later units that are still on the base, and depend on this unit or changed a file which the refusal names. */
async function laterUnitsInTheWay(installation: Installation, landing: Landing, refusal: string): Promise<string[]> {
  const { repo, base, stores } = installation;
  const range = ["--first-parent", `-${MOST_LANDINGS_SEARCHED}`, `${landing.landed}..${await base.tip()}`];
  const suspects: Landing[] = [];
  for (const { unit, commit } of await logOf(repo, range)) {
    if (!unit) continue;
    const contract = recordsIfAny(stores, unit)?.contract();
    if (contract?.reverts) continue;
    const changedNamedFile = (await pathsChangedBy(repo, commit)).some((path) => refusal.includes(path));
    if (changedNamedFile || contract?.dependsOn.includes(landing.id)) suspects.push({ id: unit, landed: commit });
  }
  const noLongerOnBase = await findUndoneLandings(installation, suspects);
  return suspects.map(({ id }) => id).filter((id) => !noLongerOnBase.has(id));
}

async function explainRefusal(loop: Loop, landing: Landing, undoId: string, refusal: string): Promise<Problem> {
  const { id, landed } = landing;
  // A commit may have reverted the landing without saying so, as when a forge squashes a revert.
  const changesNothing = latestVerdictToAccept(loop.stores, undoId)?.checks.some(
    (check) => check.name === "changed" && isUnmet(check),
  );
  if (changesNothing) return new Problem(`Unit ${id} cannot be undone: its change is gone already.`, "See: git log");
  const later = await laterUnitsInTheWay(loop, landing, refusal);
  const remedy =
    later.length > 0
      ? `It is needed by ${listed(later)}. Start with: regulator unit undo ${later[0]}`
      : `Have an agent do it: regulator run --task "Revert commit ${landed.slice(0, 12)}"`;
  return new Problem(`Unit ${id} cannot be undone.\n${refusal}`, remedy);
}

/** Verifies and lands the revert. `records` are the undo's. If the revert is refused, gives the undo up and throws. */
export async function landUndo(
  loop: Loop,
  records: LeasedUnit,
  leaseLost: AbortSignal,
  landing: Landing,
): Promise<void> {
  await advance(loop, records, leaseLost, ({ next }) => next.step === "route");
  const { next } = records.unit();
  if (next.step !== "route") return;
  await remove(loop.workspaceOf(records.contract()));
  const reason = `because the undo was refused: ${records.unit().reason}`;
  records.apply({ is: "abort-decided", reason });
  await abort({ ...loop, emit: undefined }, records, reason);
  throw await explainRefusal(loop, landing, records.id, next.failure.detail);
}
