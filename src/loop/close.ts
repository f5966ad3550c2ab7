// The end of a unit: it closes, or it is aborted. Either way its worktree goes, and what did not land is kept.
import { messageOf } from "../protocol/errors.ts";
import { note } from "../protocol/events.ts";
import { isFinished, type Unit } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { joined } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { StoreProblem } from "../system/files.ts";
import { discard } from "../worktree/discard.ts";
import type { Installation, Using } from "./context.ts";
import { underLease } from "./lease.ts";
import { sendReportSignals } from "./messages.ts";
import { dependenciesOf } from "./standing.ts";

/** `emit` is absent for a person's command, which shows no progress. */
type Closer = Installation & Partial<Using<"emit">>;

/** Whether an obligation is about this unit's present contract, and so ends with a replan or an abort. */
export function endsWithContract(id: string, { unit, holds, concern, clearedBy }: Obligation): boolean {
  if (unit !== id || holds !== "unit") return false;
  return clearedBy !== undefined || ["recovery-decision", "acceptance", "landing"].includes(concern);
}

/** A question to a person outlives a replan, but not the unit. */
const endsWithUnit = (id: string, obligation: Obligation): boolean =>
  endsWithContract(id, obligation) || (obligation.unit === id && obligation.concern === "interaction");

/** Removes a unit's worktree and branch. Whatever was there and is not in `landedRevision` is kept under a ref. */
async function removeWorktree(
  { workspaceOf }: Using<"workspaceOf">,
  records: LeasedUnit,
  landedRevision?: string,
): Promise<void> {
  const workspace = workspaceOf(records.contract());
  await discard(workspace, landedRevision);
  if (await workspace.repo.resolve(workspace.keptRef)) records.apply({ is: "work-kept", ref: workspace.keptRef });
}

/** `landed` is the unit's commit on the base, if it had anything to merge. */
export async function close(parts: Closer, records: LeasedUnit, landed?: string): Promise<void> {
  const { settings, stores, base, emit } = parts;
  const { id, revision, next, pullRequest } = records.unit();
  const report = records.lastReport();
  if (report) records.fenced(() => sendReportSignals(stores.regulatory, settings.definition.routing, report));

  const landedElsewhere = next.step !== "land" || pullRequest !== undefined;
  const isEndedByLanding = (obligation: Obligation): boolean => {
    if (obligation.unit === id && obligation.clearedBy === "landing") return true;
    // A unit that landed from another clone, or through a forge, may still wait here for what no longer matters.
    return landedElsewhere && obligation.blocks && endsWithUnit(id, obligation);
  };
  stores.regulatory.clear(isEndedByLanding, "It landed.", "fixed");
  records.endAttempt("interrupted", "The unit is on the base already.");
  try {
    await removeWorktree(parts, records, pullRequest?.revision ?? revision);
  } catch (error) {
    if (error instanceof StoreProblem) throw error;
    // The work is on the base, so nothing that goes wrong here may send the unit back.
    emit?.(note(`its worktree could not be removed: ${messageOf(error)}`, id));
  }
  const { kept } = records.apply({ is: "closed", landed });
  const ending = landed ? `landed on ${base.name} as ${landed.slice(0, 8)}` : "closed, with nothing to merge";
  emit?.(note(joined("; ", ending, kept && `what did not land is kept at ${kept}`), id));
}

/** Returns whether it closed the unit. The base's history outranks the unit's record, which may be out of date. */
export async function closeIfLanded(parts: Closer, records: LeasedUnit): Promise<boolean> {
  if (isFinished(records.unit())) return false;
  await parts.history.catchUp();
  const landing = parts.history.find(records.contract());
  const commit = landing.is === "landed" ? landing.commit : await parts.team?.pulls.mergedAs(records.unit());
  if (!commit) return false;
  await close(parts, records, commit);
  return true;
}

/** A unit that turns out to have landed is closed instead. Otherwise its dependents are held for a person. */
export async function abort(parts: Closer, records: LeasedUnit, why: string): Promise<Unit> {
  const { stores, base } = parts;
  const { id } = records;
  const hasLanded = await base.exclusively(() => closeIfLanded(parts, records));
  if (hasLanded) return records.unit();

  await removeWorktree(parts, records);
  records.endAttempt("interrupted", "The unit was aborted.");
  stores.regulatory.clear((obligation) => endsWithUnit(id, obligation), "The unit was aborted.");
  const { kept } = records.unit();
  const reason = joined(". ", `aborted ${why}`, kept && `Its work is kept at ${kept}`);
  const aborted = records.apply({ is: "aborted", reason });
  parts.emit?.(note(reason, id));

  const dependents = stores.units.openContracts().filter(({ dependsOn }) => dependsOn.includes(id));
  for (const { unitId } of dependents)
    await underLease(parts, unitId, async (dependent) => holdIfDependencyAborted(stores, dependent));
  return aborted;
}

/** Has a person decide, once, whether the unit goes on without an aborted dependency. Returns whether it held the unit. */
export function holdIfDependencyAborted({ units, regulatory }: Stores, records: LeasedUnit): boolean {
  const unit = records.unit();
  const isUndecided = (dependency: Unit): boolean => !regulatory.latest(abortedDependencyId(unit, dependency))?.closing;
  const aborted = dependenciesOf(units, records.contract())
    .filter(({ status }) => status === "aborted")
    .find(isUndecided);
  if (!aborted || unit.next.step !== "dispatch") return false;
  const id = abortedDependencyId(unit, aborted);
  const subject = `Depends on ${aborted.id}, which was aborted`;
  regulatory.raise({ id, concern: "recovery-decision", unit: unit.id, affectedUnits: [aborted.id], subject });
  records.apply({ is: "held", obligation: id, reason: subject });
  return true;
}

/** The id of the obligation that asks whether `unit` goes on without `dependency`. */
const abortedDependencyId = (unit: Unit, dependency: Unit): string =>
  stableId("ob", "orphan", unit.id, unit.version, dependency.id, dependency.version);
