// The one read model, from the stores alone. `status`, `digest`, `unit show`, the control room and the spans all start here.

import { stillBlocks } from "../gates/routing.ts";
import { handWays, RUN, releaseCommand, waysOut } from "../gates/ways-out.ts";
import { standingOf } from "../loop/standing.ts";
import type { AuditEntry } from "../protocol/audit.ts";
import { type Activity, type CallEvent, isCall, type StopCause, trackActivity } from "../protocol/events.ts";
import { addUsage, CAUSES, type Lease, NO_USAGE, type Unit, type Usage } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { Message, Obligation } from "../protocol/regulatory.ts";
import { joined, listed, plural } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import { isByHand, personOf } from "../stores/leases.ts";
import type { UnitRecords } from "../stores/units.ts";
import { needsRun, type State } from "./states.ts";
import type { Account, NextStep, ObligationView, Overview, Replay, UnitView } from "./types.ts";

/** The trace may be huge, so only this much of its end is searched for what running units are doing. */
const TRACE_BYTES_FOR_ACTIVITY = 2 * 1024 * 1024;
/** Enough to reach back to a run's stop, past what its units recorded while they wound down. */
const TRACE_BYTES_FOR_STOP = 64 * 1024;

const STOP_TEXTS: Record<StopCause, string> = {
  "max-cost": "The last run reached its --max-cost.",
  deadline: "The last run reached its --deadline.",
  signal: "The last run was told to stop.",
};

/** A unit's record, with the checks that were run on it, and its model and tool calls. */
export type Trail = Replay & { audit: AuditEntry[]; trace: CallEvent[] };

const attemptNumbers = (attempts: number): number[] => Array.from({ length: attempts }, (_, index) => index + 1);

export const usageOfAttempts = (records: UnitRecords, attempts: number[]): Usage =>
  attempts.map((attempt) => records.ledger(attempt)).reduce<Usage>(addUsage, NO_USAGE);

export const totalUsage = (spenders: { usage: Usage }[]): Usage =>
  spenders.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);

export function viewObligation(obligation: Obligation): ObligationView {
  const blocks = stillBlocks(obligation, Date.now());
  if (obligation.closing) return { ...obligation, blocks, ways: [], mainWays: 0 };
  const { main, others, advice } = waysOut(obligation);
  const command = releaseCommand(obligation);
  return { ...obligation, blocks, command, ways: [...main, ...others], mainWays: main.length, advice };
}

function activitiesIn({ trace }: Stores): Map<string, Activity> {
  const activities = new Map<string, Activity>();
  for (const event of trace.tail(TRACE_BYTES_FOR_ACTIVITY)) trackActivity(activities, event);
  return activities;
}

/** A unit that has been silent for too long to be among the activities shows its stored step. */
function activityOf({ id, next, updatedAt }: Unit, activities: Map<string, Activity>): UnitView["activity"] {
  const { doing, since } = activities.get(id) ?? { doing: next.step, since: Date.parse(updatedAt) };
  return { doing, since: new Date(since).toISOString(), seconds: Math.floor((Date.now() - since) / 1000) };
}

/** A unit has failed when a person must decide how it recovers. For anything else, an outage included, it only waits. */
function hasFailed(records: UnitRecords, { next }: Unit, holder: Obligation): boolean {
  const holdsOnlyThisUnit = next.step === "wait" && holder.holds === "unit";
  const asksHowToRecover = holder.concern === "recovery-decision" && !holder.about;
  if (!holdsOnlyThisUnit || !asksHowToRecover) return false;
  const lastOutcome = records.attempts().at(-1)?.outcome;
  return CAUSES.some((cause) => cause === lastOutcome);
}

function stateOf(records: UnitRecords, unit: Unit, lease?: Lease, holder?: Obligation): State {
  if (unit.next.step === "none") {
    if (unit.status === "aborted") return "aborted";
    return unit.landed ? "landed" : "closed";
  }
  if (lease) return isByHand(lease) ? "by hand" : "running";
  if (holder) return hasFailed(records, unit, holder) ? "failed" : "waiting";
  return unit.status === "dispatched" ? "interrupted" : "queued";
}

type Standing = ReturnType<typeof standingOf>;

/** The open obligation that stops the unit, or that says why its landing is delayed. */
function holderOf({ regulatory }: Stores, { next }: Unit, standing: Standing): Obligation | undefined {
  if (standing.is === "held") return standing.by;
  if (next.step !== "land" || !next.obligation) return undefined;
  const delay = regulatory.latest(next.obligation);
  return delay?.closing ? undefined : delay;
}

/** The stored reason, unless something else explains the state better. */
function reasonFor(unit: Unit, state: State, standing: Standing, lease?: Lease): string | undefined {
  if (lease?.clone) return `in another clone, with ${personOf(lease) ?? lease.owner}`;
  if (state === "by hand") return "being worked by hand";
  if (state === "interrupted") return "interrupted";
  if (standing.is === "held" && unit.next.step !== "wait") return `held by ${standing.by.id}: ${standing.by.subject}`;
  if (standing.is === "behind") return `depends on ${listed(standing.units)}`;
  return unit.reason;
}

const liveLeaseOf = ({ leases }: Stores, { id, next }: Unit): Lease | undefined =>
  next.step === "none" ? undefined : leases.live(id);

const isOfRunInThisClone = (lease?: Lease): boolean => lease !== undefined && !isByHand(lease) && !lease.clone;

export const isRunningHere = (stores: Stores, unit: Unit): boolean => isOfRunInThisClone(liveLeaseOf(stores, unit));

/** Pass `activities` when viewing many units, so that the trace is read once. */
export function viewUnit(stores: Stores, unit: Unit, activities?: Map<string, Activity>): UnitView {
  const { id, status, title, version, attempts, landed, kept, createdAt, updatedAt } = unit;
  const records = stores.units.of(id);
  const standing = standingOf(stores, unit);
  const holder = holderOf(stores, unit, standing);
  const lease = liveLeaseOf(stores, unit);
  const state = stateOf(records, unit, lease, holder);
  return {
    id,
    status,
    state,
    attempts,
    reason: reasonFor(unit, state, standing, lease),
    title,
    version,
    heldBy: holder?.id,
    behind: standing.is === "behind" ? standing.units : undefined,
    activity: isOfRunInThisClone(lease) ? activityOf(unit, activities ?? activitiesIn(stores)) : undefined,
    proof: unit.proof ?? "none",
    tests: unit.tests,
    doubts: unit.doubts,
    mutants: unit.mutants,
    pullRequest: unit.pullRequest,
    landed,
    kept,
    stranded: unit.stranded,
    usage: usageOfAttempts(records, attemptNumbers(attempts)),
    createdAt,
    updatedAt,
  };
}

/** Why the last run ended early, if it did. A stop is old news once a model has been asked again. */
function whyLastRunEnded({ trace }: Stores, unitsToRun: UnitView[]): string | undefined {
  const events = trace.tail(TRACE_BYTES_FOR_STOP);
  const stop = events.findLast((event) => event.kind === "stop");
  if (stop && !events.some((event) => event.kind === "turn" && event.startedAt > stop.at))
    return STOP_TEXTS[stop.cause];
  if (unitsToRun.some(({ state }) => state === "interrupted")) return "The last run was killed, or crashed.";
  return undefined;
}

function nextStepsOf(stores: Stores, units: UnitView[], leases: Lease[]): NextStep[] {
  const steps: NextStep[] = leases
    .filter((lease) => isByHand(lease) && !lease.clone)
    .map((lease) => ({
      unit: lease.unit,
      says: `${lease.unit} is being worked by hand, by ${personOf(lease)}.`,
      ways: handWays(lease.unit),
    }));
  const unitsToRun = units.filter((unit) => needsRun(unit) && unit.behind === undefined);
  const isRunGoing = leases.some((lease) => !isByHand(lease)) || stores.leases.elsewhere !== undefined;
  if (unitsToRun.length > 0 && !isRunGoing) {
    const says = joined(" ", `${plural(unitsToRun.length, "unit")} can go on.`, whyLastRunEnded(stores, unitsToRun));
    steps.push({ says, ways: [RUN] });
  }
  return steps;
}

/** Of every unit, or only of those given. */
export function overviewOf(stores: Stores, stored: Unit[] = stores.units.all()): Overview {
  const liveLeases = stores.leases.all();
  const activities = liveLeases.length > 0 ? activitiesIn(stores) : undefined;
  const units = stored.map((unit) => viewUnit(stores, unit, activities));
  return {
    units,
    obligations: stores.regulatory.open().map(viewObligation),
    nextSteps: nextStepsOf(stores, units, liveLeases),
    leases: liveLeases.map(({ unit, owner, expiresAt }) => ({ unit, owner, expiresAt })),
  };
}

export function accountOf(records: UnitRecords): Account {
  const { title, attempts, revision } = records.unit();
  const report = records.lastReport();
  const { deviations = [], residualUncertainty = [], emergentDecisions = [], changedTests = [] } = report ?? {};
  const reviews = attemptNumbers(attempts).map((attempt) => records.review(attempt));
  const review = reviews.findLast((each) => each !== undefined && each.revision === revision);
  return {
    title: report?.title ?? title,
    summary: report?.summary,
    reported: { deviations, residualUncertainty, emergentDecisions, changedTests, unproved: report?.unproved },
    review: review && { verdict: review.verdict, findings: review.findings },
  };
}

export function periodUnderWay(records: UnitRecords): Replay["underWay"] {
  const { status, worker, attempts: attempt } = records.unit();
  if (status !== "dispatched" || !worker) return undefined;
  const isRecordedAsEnded = records.attempts().at(-1)?.startedAt === worker.startedAt;
  if (isRecordedAsEnded) return undefined;
  return { ...worker, attempt, ledger: records.ledger(attempt) };
}

/** A message may open an obligation, or be sent about one. The id of the later is made from the id of the earlier. */
const belongTogether = (message: Message, obligation: Obligation): boolean =>
  obligation.id === stableId("ob", message.id) || message.id === stableId("msg", obligation.id);

export function replayOf(stores: Stores, id: string): Replay {
  const { units, regulatory } = stores;
  const records = units.of(id);
  const unit = viewUnit(stores, records.unit());
  const concernsUnit = (about: Message | Obligation): boolean =>
    about.unit === id || about.id === unit.heldBy || about.affectedUnits?.includes(id) === true;
  const obligations = regulatory.all().filter(concernsUnit);
  const isSettled = (message: Message): boolean => {
    const obligation = obligations.find((each) => belongTogether(message, each));
    return obligation !== undefined && regulatory.latest(obligation.id)?.closing !== undefined;
  };
  return {
    unit,
    account: accountOf(records),
    contract: records.contract(),
    attempts: records.attempts().map((attempt) => ({ ...attempt, ledger: records.ledger(attempt.attempt) })),
    underWay: periodUnderWay(records),
    decisions: records.decisions(),
    reports: records.reports(),
    obligations: obligations.map(viewObligation),
    messages: regulatory
      .messages()
      .filter(concernsUnit)
      .map((message) => ({ ...message, settled: isSettled(message) })),
  };
}

/** A unit's evidence, verdicts and acceptances, in order. */
export const auditOf = (stores: Stores, id: string): AuditEntry[] =>
  stores.audit.all(`"unit":"${id}"`).filter(({ unit }) => unit === id);

/** Every unit's trail, with one pass over each shared log. The trace may be huge, so it is read only if asked for. */
export function trailsOf(stores: Stores, { withTrace = false } = {}): Trail[] {
  const { units, audit, trace } = stores;
  const audits = Map.groupBy(audit.all(), ({ unit }) => unit);
  const traces = Map.groupBy(withTrace ? trace.all().filter(isCall) : [], ({ unit }) => unit);
  return units
    .all()
    .map(({ id }) => ({ ...replayOf(stores, id), audit: audits.get(id) ?? [], trace: traces.get(id) ?? [] }));
}
