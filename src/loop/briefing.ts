// What an attempt, or a reviewer, is told of what has gone before.

import { isDueToWork } from "../gates/recovery.ts";
import { vetoes } from "../gates/routing.ts";
import { decisionText, steerText } from "../gates/told.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Steer } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { clip, joined, listed } from "../protocol/text.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import type { LeasedUnit, Units } from "../stores/units.ts";
import { undoneDependencyId } from "./backlog-holds.ts";

/** A long chain of dependencies must not fill the first request. */
const MOST_SUMMARIES = 8;
const LONGEST_SUMMARY = 1500;

/** What has been said to the unit and still stands. Each session starts afresh, so every attempt is told. */
export function wordsFor(regulatory: Regulatory, records: LeasedUnit): string[] {
  const refusal = describeUnansweredRefusal(records);
  const words = peoplesWordsFor(regulatory, records);
  return refusal ? [...words, refusal] : words;
}

/**
 * Why the unit's last report was refused, for an author whose hint is about something else. That happens when an attempt
 * to mend the work has ended with no report: in an outage, on a question, or in any other way.
 */
function describeUnansweredRefusal(records: LeasedUnit): string | undefined {
  const { next, attempts } = records.unit();
  if (next.step !== "session") return undefined;
  const reported = records.lastReport()?.attempt;
  if (reported === undefined || reported >= attempts - 1) return undefined;
  const refusal = records.decisions().findLast(({ attempt, cause }) => attempt === reported && isDueToWork(cause));
  if (!refusal || next.briefing.hint?.includes(refusal.detail)) return undefined;
  const lead = `The work of attempt ${reported} was refused (${refusal.cause}), and none has been handed in since.`;
  return `${lead} Mend whatever of this is left:\n${refusal.detail}`;
}

/** What people have said on whatever held the unit, and in steers. */
function peoplesWordsFor(regulatory: Regulatory, records: LeasedUnit): string[] {
  const contract = records.contract();
  const { unitId: unit, dependsOn, version } = contract;
  const { createdAt, heard } = records.unit();
  const heldThisUnit = (obligation: Obligation): boolean =>
    vetoes({ ...obligation, closing: undefined }, { unit, dependsOn, to: "dispatch", now: Date.now() });
  const closed = regulatory
    .all()
    .filter(({ closing }) => closing && closing.at > createdAt)
    .filter((obligation) => obligation.unit === unit || heldThisUnit(obligation));
  // A steer that released the unit is also the rationale of a closing, and is told once.
  const isInClosing = ({ text }: Steer): boolean =>
    closed.some(({ closing }) => (closing?.answer ?? closing?.rationale) === text);
  const steers = records.steers.all().slice(0, heard);
  const isDoneWithout = (dependency: string): boolean =>
    closed.some(({ id, closing }) => closing?.status === "resolved" && id === undoneDependencyId(contract, dependency));
  return [
    ...dependsOn.filter(isDoneWithout).map((id) => `The work of unit ${id} has left the base, whatever it reported.`),
    ...closed.flatMap((obligation) => decisionText(obligation, version) ?? []),
    ...steers.filter((steer) => !isInClosing(steer)).map(steerText),
  ];
}

/** What the contract's dependencies said they did, if any of them has closed with a report. */
export function describeDependencies(units: Units, { dependsOn }: Contract): string | undefined {
  const closed = dependsOn
    .map((id) => units.of(id))
    .filter((records) => records.exists && records.unit().status === "closed");
  const summaries = closed.slice(-MOST_SUMMARIES).flatMap((records) => {
    const summary = records.lastReport()?.summary;
    return summary ? `- ${records.id}: ${clip(summary.trim(), LONGEST_SUMMARY)}` : [];
  });
  if (summaries.length === 0) return undefined;
  return joined("\n", "The units that this one builds on reported, in their own words:", ...summaries);
}

export function describeOldFailures(names: string[]): string | undefined {
  if (names.length === 0) return undefined;
  return `These tests fail on the base already. Leave them, unless your task is to mend them: ${listed(names, 20)}`;
}
