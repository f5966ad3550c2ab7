// Giving a unit up. Its work is kept, and the units that depended on it are not left waiting for nothing.
import { Workspace } from "../checks/workspace.ts";
import type { Project } from "../definition/project.ts";
import { isFinished, type Unit } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { joined } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { branchOf } from "../system/repo.ts";
import { endAttempt } from "./attempt.ts";
import { deleteRef } from "./landing.ts";
import { underLease } from "./lease.ts";
import { dependenciesOf, orphanId } from "./standing.ts";

/** What a unit owes only for as long as its contract stands. */
export const isOwedBy = (id: string, { unit, holds, concern, clearedBy }: Obligation): boolean =>
  unit === id &&
  holds === "unit" &&
  (clearedBy !== undefined || ["recovery-decision", "acceptance", "landing"].includes(concern));

export async function dropWorktree(project: Project, workspace: Workspace): Promise<void> {
  await workspace.discard();
  await deleteRef(project, workspace.ref);
}

/** Removes a unit's worktree and branch. Whatever was there and is not in `landed` is kept, under the ref returned. */
export async function retire(project: Project, records: LeasedUnit, landed?: string): Promise<string | undefined> {
  const workspace = new Workspace(project, records.contract());
  if (!workspace.exists && !(await project.repo.tipOf(branchOf(records.id)))) return records.unit().kept;
  await workspace.open(project.baseRef);
  if (await workspace.keepRest(landed)) records.update({ kept: workspace.keptRef });
  await dropWorktree(project, workspace);
  return records.unit().kept;
}

/** If the unit depends on an aborted one, has a person decide, once, whether it goes on without it. */
export function askAboutOrphan(project: Project, records: LeasedUnit): boolean {
  const { regulatory } = project.stores;
  const unit = records.unit();
  const lost = dependenciesOf(project, records.contract()).find(
    (dependency) => dependency.status === "aborted" && !regulatory.latest(orphanId(unit, dependency))?.closing,
  );
  if (!lost || unit.next.step !== "dispatch") return false;
  const [id, subject] = [orphanId(unit, lost), `Depends on ${lost.id}, which was aborted`];
  const detail = `Resolve this as rejected to abort it too, or as anything else to let it run without ${lost.id}.`;
  regulatory.raise({ id, concern: "recovery-decision", unit: unit.id, affectedUnits: [lost.id], subject, detail });
  records.update({ next: { step: "wait", obligation: id, briefing: unit.next.briefing }, reason: subject });
  return true;
}

export async function abort(project: Project, records: LeasedUnit, why: string): Promise<Unit> {
  const { units, regulatory } = project.stores;
  const { id } = records;
  const kept = await retire(project, records);
  endAttempt(records, "interrupted", "The unit was aborted.");
  regulatory.clear((o) => isOwedBy(id, o) || (o.unit === id && o.interaction !== undefined), "The unit was aborted.");
  const reason = joined(". ", `aborted ${why}`, kept && `Its work is kept at ${kept}`);
  const aborted = records.update({ status: "aborted", next: { step: "none" }, reason });
  for (const other of units.all()) {
    if (isFinished(other) || !units.of(other.id).contract(other.version).dependsOn.includes(id)) continue;
    await underLease(project, other.id, async (dependent) => askAboutOrphan(project, dependent));
  }
  return aborted;
}
