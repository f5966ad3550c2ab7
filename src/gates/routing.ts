// Which messages open an obligation, and which units an open obligation holds.

import { stableId } from "../protocol/ids.ts";
import type { RoutingPolicy } from "../protocol/policies.ts";
import { atLeast, type Message, type Obligation, type Opening, type Severity } from "../protocol/regulatory.ts";

/** The sender's severity, or the highest of the policy's floors that matches the message, if that is higher. */
export function severityOf(message: Message, policy: RoutingPolicy): Severity {
  const text = `${message.subject}\n${message.detail ?? ""}`;
  const floors = policy.floors.filter(({ matches }) => new RegExp(matches).test(text));
  return floors.reduce((highest, { severity }) => (atLeast(severity, highest) ? severity : highest), message.severity);
}

/** A proposal, or what a unit says about its own work, holds the units that build on it, and never its own landing. */
function holdsOf({ kind, from, unit, affectedUnits }: Message): Opening["holds"] {
  if (affectedUnits?.length) return "affected";
  const isIntelligence = from === "S4";
  if (isIntelligence || !unit) return "all";
  const isUnitsOwnWord = from === "S1";
  return isUnitsOwnWord || kind === "policy-proposal" ? "dependents" : "unit";
}

/** The obligation that a message opens, if it is severe enough to open one. */
export function obligationFor(message: Message, policy: RoutingPolicy): Opening | undefined {
  const { kind, from: _from, by: _by, ...about } = message;
  const { consumer, opensAt } = policy.routes[kind];
  if (!atLeast(message.severity, opensAt)) return undefined;
  const blocks = atLeast(message.severity, policy.vetoAt);
  return { ...about, id: stableId("ob", message.id), concern: kind, consumer, blocks, holds: holdsOf(message) };
}

/** A unit that wants to go on. */
export interface Move {
  unit: string;
  dependsOn: string[];
  /** `alone` is the dispatch of a unit that was run on its own. */
  to: "dispatch" | "alone" | "close";
  now: number;
  /** When its latest attempt began. */
  began?: string;
}

export function stillBlocks({ blocks, expiresAt }: Opening, now: number): boolean {
  const hasExpired = expiresAt !== undefined && Date.parse(expiresAt) <= now;
  return blocks && !hasExpired;
}

/** Whether the obligation forbids the move. */
export function vetoes(obligation: Obligation, { unit, dependsOn, to, now, began = "" }: Move): boolean {
  if (obligation.closing || !stillBlocks(obligation, now)) return false;
  // The unit's own recovery or landing closes these, so the unit would be waiting for itself.
  if (obligation.clearedBy === "recovery" || obligation.clearedBy === "landing") return false;
  switch (obligation.holds) {
    case "unit":
      return obligation.unit === unit;
    case "dependents":
      return dependsOn.some((id) => id === obligation.unit);
    case "affected":
      return obligation.affectedUnits?.includes(unit) ?? false;
    case "all":
      return to !== "close";
    case "backlog":
      // A unit that began under this hold was run on its own, as the fix, and goes on in any later run.
      return to === "dispatch" && obligation.unit !== unit && began <= obligation.at;
  }
}
