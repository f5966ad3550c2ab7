// Spend in words, for the terminal and the page.
import { tokensOf, type Usage } from "../protocol/execution.ts";

export function compact(count: number): string {
  if (count < 10_000) return `${count}`;
  return count < 1e6 ? `${Math.round(count / 1e3)}k` : `${(count / 1e6).toFixed(1)}M`;
}

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

export const spendText = (usage: Usage): string =>
  `${compact(tokensOf(usage))} tokens${usage.cost > 0 ? `, ${dollars(usage.cost)}` : ""}`;
