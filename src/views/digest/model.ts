// What the digest tells: all that is open now, and what ended since a given time.
import { basename } from "node:path";
import type { Installation } from "../../loop/context.ts";
import { isFinished, tokensOf, type Unit, type Usage } from "../../protocol/execution.ts";
import { now } from "../../protocol/text.ts";
import type { Stores } from "../../stores/index.ts";
import type { UnitRecords } from "../../stores/units.ts";
import { sizesOf } from "../diff.ts";
import { accountOf, totalUsage, usageOfAttempts } from "../model.ts";
import { notesOn } from "../notes.ts";
import { hasEnded } from "../states.ts";
import { failuresIn, type TestFailure } from "../test-failures.ts";
import type { Account, NextStep, ObligationView, UnitView } from "../types.ts";
import { revertedSince } from "../undone-landings.ts";
import { overviewWithGit } from "../with-git.ts";

/** A unit whose work is done, whether or not it has landed. */
export type DoneUnit = UnitView & { account: Account };

/** An obligation, with the units that cannot go on until it is closed. Its own unit is among them. */
export type Wait = ObligationView & { holdsUp: string[] };

export interface Spend {
  unit: string;
  usage: Usage;
}

export interface Digest {
  name: string;
  base: string;
  since: string;
  at: string;
  /** The open obligations that hold something up, those that hold most first. */
  waiting: Wait[];
  nextSteps: NextStep[];
  /** Those that most call for a second look come first. */
  landings: DoneUnit[];
  /** Handed in and checked, and waiting only to land: in a pull request, or for the base. In the same order. */
  notLanded: DoneUnit[];
  /** Closed with nothing to land, aborted, or landed and since taken back. */
  otherEndings: DoneUnit[];
  /** All that have not ended, `notLanded` among them. */
  unfinished: UnitView[];
  /** The other open obligations. */
  notices: ObligationView[];
  stillFailing: TestFailure[];
  flaky: TestFailure[];
  /** Of the attempts that ran in this time, by unit, costliest first. */
  spend: Spend[];
  usage: Usage;
  /** When the latest of the units that are too old for this digest ended. */
  lastEarlier?: string;
}

/** An attempt that began earlier and ran on counts whole, since it has one ledger. */
function usageSince(records: UnitRecords, { attempts, status, updatedAt }: UnitView, since: string): Usage {
  const periods = records.attempts().filter(({ endedAt }) => endedAt >= since);
  const recentAttempts = new Set(periods.map(({ attempt }) => attempt));
  if (status === "dispatched" && updatedAt >= since) recentAttempts.add(attempts);
  return usageOfAttempts(records, [...recentAttempts]);
}

function spendSince(stores: Stores, units: UnitView[], since: string): Spend[] {
  return units
    .map((unit) => ({ unit: unit.id, usage: usageSince(stores.units.of(unit.id), unit, since) }))
    .filter(({ usage }) => tokensOf(usage) > 0)
    .sort((a, b) => b.usage.cost - a.usage.cost || tokensOf(b.usage) - tokensOf(a.usage));
}

/** The units that an obligation holds, and then those that depend on them. */
function unitsHeldBy(obligation: ObligationView, units: UnitView[]): string[] {
  const held = new Set(units.filter(({ heldBy }) => heldBy === obligation.id).map(({ id }) => id));
  // The set grows during the loop, which so goes on to the dependents of dependents.
  for (const dependency of held) for (const unit of units) if (unit.behind?.includes(dependency)) held.add(unit.id);
  return [...held];
}

function waitsAmong(obligations: ObligationView[], unfinished: UnitView[]): Wait[] {
  return obligations
    .filter(({ blocks }) => blocks)
    .map((obligation) => ({ ...obligation, holdsUp: unitsHeldBy(obligation, unfinished) }))
    .sort((a, b) => b.holdsUp.length - a.holdsUp.length || a.concern.localeCompare(b.concern));
}

/** By the weight of a unit's heaviest note, then by the weight of all its notes, then by the number of its doubts. */
function mostWorryingFirst(units: DoneUnit[]): DoneUnit[] {
  const ranked = units.map((unit) => {
    const weights = notesOn(unit, unit.account).map(({ weight }) => weight);
    const total = weights.reduce((sum, weight) => sum + weight, 0);
    return { unit, heaviest: Math.max(0, ...weights), total, doubts: unit.doubts?.length ?? 0 };
  });
  ranked.sort((a, b) => b.heaviest - a.heaviest || b.total - a.total || b.doubts - a.doubts);
  return ranked.map(({ unit }) => unit);
}

/** In the order in which the units were done. An open pull request is measured by its head. */
async function withAccounts({ repo, stores }: Installation, units: UnitView[]): Promise<DoneUnit[]> {
  const toMeasure = units.map((unit) => ({ ...unit, landed: unit.landed ?? unit.pullRequest?.head }));
  const sizes = await sizesOf(repo, toMeasure);
  return units
    .toSorted((a, b) => Date.parse(a.updatedAt) - Date.parse(b.updatedAt))
    .map((unit) => ({ ...unit, account: { ...accountOf(stores.units.of(unit.id)), size: sizes.get(unit.id) } }));
}

/** A unit that closed with no attempt was only found on the base, where an earlier run or another clone had put it. */
const wasFoundLanded = ({ status, attempts }: Unit): boolean => status === "closed" && attempts === 0;

function waitsOnlyToLand({ id, heldBy }: UnitView, obligations: ObligationView[]): boolean {
  const holder = obligations.find((obligation) => obligation.id === heldBy);
  return holder?.concern === "landing" && holder.unit === id;
}

export async function digestOf(installation: Installation, sinceMs: number): Promise<Digest> {
  const { repo, settings, stores } = installation;
  const since = new Date(sinceMs).toISOString();
  const stored = stores.units.all().filter((unit) => !wasFoundLanded(unit));
  const { earlier = [], current = [] } = Object.groupBy(stored, (unit) =>
    isFinished(unit) && unit.updatedAt < since ? "earlier" : "current",
  );
  const reverted = await revertedSince(installation, earlier, since);
  const earlierEndings = earlier
    .filter((unit) => !reverted.includes(unit))
    .map(({ updatedAt }) => updatedAt)
    .sort();
  const { units, obligations, nextSteps } = await overviewWithGit(installation, [...reverted, ...current]);
  const unfinished = units.filter((unit) => !hasEnded(unit));
  const done = await withAccounts(
    installation,
    units.filter((unit) => hasEnded(unit) || waitsOnlyToLand(unit, obligations)),
  );
  const spend = spendSince(stores, units, since);
  return {
    name: basename(repo.root),
    base: settings.config.base,
    since,
    at: now(),
    waiting: waitsAmong(obligations, unfinished),
    nextSteps,
    landings: mostWorryingFirst(done.filter(({ state }) => state === "landed")),
    notLanded: mostWorryingFirst(done.filter((unit) => !hasEnded(unit))),
    otherEndings: done.filter((unit) => hasEnded(unit) && unit.state !== "landed"),
    unfinished,
    notices: obligations.filter(({ blocks }) => !blocks),
    ...failuresIn(units),
    spend,
    usage: totalUsage(spend),
    lastEarlier: earlierEndings.at(-1),
  };
}
