// Holds a unit for a person when its task has left its backlog, may be one that has landed before, or builds on a
// landing that no longer stands.
import type { Contract } from "../protocol/contract.ts";
import { isFinished } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { now } from "../protocol/text.ts";
import { isByHand } from "../stores/leases.ts";
import { closeIfLanded } from "./close.ts";
import type { Installation, Using } from "./context.ts";
import { underLease } from "./lease.ts";

export interface Listing {
  /** The units whose items are open. */
  listed: string[];
  /** The unfinished units whose items are not, each with what became of its item. */
  gone: Map<string, string>;
}

/**
 * An open obligation already stops its unit from starting and from landing. This also has an idle unit wait on it, so that
 * to reject the obligation aborts the unit.
 */
export async function holdIfIdle(parts: Using<"settings" | "stores">, unit: string, id: string): Promise<void> {
  const obligation = parts.stores.regulatory.latest(id);
  if (!obligation || obligation.closing) return;
  const reason = obligation.subject;
  await underLease(parts, unit, async (records) => {
    if (records.unit().next.step === "dispatch") records.apply({ is: "held", obligation: id, reason });
  });
}

/** Asks once for each version of the unit's contract, and returns the obligation's id. */
export function askWhetherNewWork({ stores }: Using<"stores">, contract: Contract, question: string): string {
  const { unitId: unit, version } = contract;
  const id = stableId("ob", "landed-before", unit, version);
  stores.regulatory.raise({ id, concern: "recovery-decision", about: "landed-before", unit, subject: question });
  return id;
}

/** A task may go and come back many times, and each absence has an obligation of its own. This finds the present one's id. */
function absenceOf({ stores }: Using<"stores">, unit: string): { id: string; obligation?: Obligation } {
  const { version } = stores.units.of(unit).unit();
  for (let earlierAbsences = 0; ; earlierAbsences++) {
    const id = stableId("ob", "gone", unit, version, earlierAbsences);
    const obligation = stores.regulatory.latest(id);
    if (obligation?.closing?.status !== "superseded") return { id, obligation };
  }
}

/** Holds the units whose tasks have gone, and releases those whose tasks are back. Returns the ids of those that are held. */
export async function applyListing(parts: Installation, { listed, gone }: Listing): Promise<string[]> {
  const { units, regulatory } = parts.stores;
  const withObligations = new Set(regulatory.open().map(({ unit }) => unit));
  for (const unit of listed.filter((id) => withObligations.has(id))) {
    const { obligation } = absenceOf(parts, unit);
    regulatory.clear(({ id }) => id === obligation?.id, "Its task is in its backlog again.");
  }
  // An issue leaves the list when its pull request is merged, which may have been since the last fetch.
  const mayBeMerged = (unit: string): boolean =>
    units.of(unit).unit().pullRequest !== undefined && !absenceOf(parts, unit).obligation;
  if (gone.keys().some(mayBeMerged)) await parts.team?.fetch();
  const held: string[] = [];
  for (const [unit, why] of gone) {
    await underLease(parts, unit, (records) => closeIfLanded(parts, records));
    if (await holdForAbsence(parts, unit, why)) held.push(unit);
  }
  return held;
}

/** Returns false if the unit needs no hold: it is finished, a person works on it, or a person has decided. */
async function holdForAbsence(parts: Installation, unit: string, why: string): Promise<boolean> {
  const { units, leases, regulatory } = parts.stores;
  const lease = leases.live(unit);
  if (isFinished(units.of(unit).unit()) || (lease && isByHand(lease))) return false;
  const { id, obligation } = absenceOf(parts, unit);
  if (obligation?.closing) {
    const { disposition, by, rationale } = obligation.closing;
    if (disposition === "rejected") units.of(unit).askToHalt({ is: "abort", at: now(), by, rationale });
    return false;
  }
  const subject = `Its task ${why}. Abort it, or answer to run it anyway`;
  regulatory.raise({ id, concern: "recovery-decision", about: "task-gone", unit, subject });
  await holdIfIdle(parts, unit, id);
  return true;
}

/** The id of the obligation that asks whether the unit goes on without a dependency whose landing was undone. */
export const undoneDependencyId = ({ unitId, version }: Contract, dependency: string): string =>
  stableId("ob", "undone", unitId, version, dependency);

/**
 * Has a person decide, once, whether a unit that has not started goes on without such a dependency. `undone` says what
 * became of each landing. A unit whose dependency is back on the base is released.
 */
export async function holdIfDependencyUndone(
  parts: Using<"settings" | "stores">,
  contract: Contract,
  undone: Map<string, { how: string }>,
): Promise<void> {
  const { regulatory } = parts.stores;
  const unit = contract.unitId;
  for (const dependency of contract.dependsOn) {
    const id = undoneDependencyId(contract, dependency);
    const how = undone.get(dependency)?.how;
    if (how !== undefined) {
      const subject = `Depends on ${dependency}, whose landing ${how}`;
      regulatory.raise({ id, concern: "recovery-decision", unit, affectedUnits: [dependency], subject });
      await holdIfIdle(parts, unit, id);
    } else if (regulatory.latest(id)) {
      regulatory.clear((obligation) => obligation.id === id, `The work of ${dependency} is on the base again.`);
    }
  }
}
