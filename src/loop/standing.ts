// Whether a unit can go on, from the stores alone.
import { type Move, vetoes } from "../gates/routing.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Unit } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { stableId } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import type { Units } from "../stores/units.ts";

type Standing = { is: "finished" | "ready" } | { is: "held"; by: Obligation } | { is: "behind"; units: string[] };

export function vetoOn(
  regulatory: Regulatory,
  { unitId: unit, dependsOn }: Contract,
  to: Move["to"],
  began?: string,
): Obligation | undefined {
  const move = { unit, dependsOn, to, now: Date.now(), began };
  return regulatory.open().find((obligation) => vetoes(obligation, move));
}

/** The obligation that asks whether a unit should go on without an aborted dependency. */
export const orphanId = (unit: Unit, dependency: Unit): string =>
  stableId("ob", "orphan", unit.id, unit.version, dependency.id, dependency.version);

export const dependenciesOf = (units: Units, { dependsOn }: Contract): Unit[] =>
  dependsOn.filter((id) => units.of(id).exists).map((id) => units.of(id).unit());

export function standingOf({ units, regulatory }: Stores, unit: Unit, alone = false): Standing {
  const { next } = unit;
  const heldBy = (by: Obligation | undefined): Standing => (by && !by.closing ? { is: "held", by } : { is: "ready" });
  if (next.step === "none") return { is: "finished" };
  if (next.step === "wait") return heldBy(regulatory.latest(next.obligation));
  if (next.step !== "dispatch" && next.step !== "land") return { is: "ready" };

  const contract = units.of(unit.id).contract(unit.version);
  const to = next.step === "land" ? "close" : (alone && "alone") || "dispatch";
  const veto = vetoOn(regulatory, contract, to, unit.worker?.startedAt);
  if (veto || next.step === "land") return heldBy(veto);
  const ahead = dependenciesOf(units, contract).filter(({ status }) => status !== "closed" && status !== "aborted");
  return ahead.length > 0 ? { is: "behind", units: ahead.map(({ id }) => id) } : { is: "ready" };
}
