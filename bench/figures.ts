import { median } from "./scene.ts";

export interface Figure {
  what: string;
  measured: string;
  baseline: string;
  /** What is held against `limit`: a ratio, unless `unit` says otherwise. */
  value: number;
  limit: number;
  unit?: string;
}

export type Measure = (binary: string) => Promise<Figure[]>;

const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 20 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

export const ratio = (what: string, ms: number, baselineMs: number, limit: number): Figure => ({
  what,
  measured: duration(ms),
  baseline: duration(baselineMs),
  value: ms / baselineMs,
  limit,
});

export const amount = (what: string, value: number, limit: number, unit: string): Figure => ({
  what,
  measured: "",
  baseline: "",
  value,
  limit,
  unit,
});

/** The median of each, with the runs interleaved so that a busy moment falls on all alike. */
export async function medians(rounds: number, ...runs: (() => Promise<number>)[]): Promise<number[]> {
  const samples = runs.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, run] of runs.entries()) samples[index]?.push(await run());
  }
  return samples.map(median);
}
