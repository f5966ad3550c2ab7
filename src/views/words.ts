// What the terminal and the page both say of a unit.
import { tokensOf, type Usage } from "../protocol/execution.ts";
import { clock } from "../protocol/text.ts";
import type { Replay, UnitView } from "./shapes.ts";

export function compact(count: number): string {
  if (count < 10_000) return `${count}`;
  return count < 1e6 ? `${Math.round(count / 1e3)}k` : `${(count / 1e6).toFixed(1)}M`;
}

export const dollars = (cost: number): string => `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`;

export const spendText = (usage: Usage): string =>
  `${compact(tokensOf(usage))} tokens${usage.cost > 0 ? `, ${dollars(usage.cost)}` : ""}`;

export const activityOf = ({ activity }: UnitView): string | undefined =>
  activity && `${clock(activity.seconds)} ${activity.doing}`;

type Told = Omit<Replay["attempts"][number], "version" | "outcome"> & { outcome: string };

/** Each time that an attempt ran, the one under way included. An attempt that resumed is here more than once. */
export function stretchesIn({ unit, attempts, underWay }: Replay): Told[] {
  const outcome = unit.interrupted ? "interrupted" : "running";
  return underWay ? [...attempts, { ...underWay, outcome, endedAt: underWay.startedAt }] : attempts;
}

/** Each attempt once, as it last stood. */
export const attemptsIn = (replay: Replay): Told[] => [
  ...new Map(stretchesIn(replay).map((last) => [last.attempt, last])).values(),
];
