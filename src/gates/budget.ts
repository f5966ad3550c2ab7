import { type Ledger, tokensOf } from "../protocol/execution.ts";
import type { Ceiling } from "../protocol/policies.ts";
import { allow, type Decision, refuse } from "./decision.ts";

/** Whether an attempt may take another turn. */
export function checkBudget(ledger: Ledger, ceiling: Ceiling): Decision {
  const spent = (what: string): Decision => refuse(`The attempt reached its ceiling of ${what}.`);
  if (ledger.wallClockMs >= ceiling.wallClockMs) return spent(`${ceiling.wallClockMs / 1000} s`);
  if (ledger.turns >= ceiling.turns) return spent(`${ceiling.turns} turns`);
  if (tokensOf(ledger) >= ceiling.tokens) return spent(`${ceiling.tokens} tokens`);
  if (ledger.cost > 0 && ledger.cost >= ceiling.cost) return spent(`$${ceiling.cost}`);
  return allow;
}
