// The one read model, from the stores alone. `status`, `unit show`, the control room and the spans all start here.

import type { Settings } from "../definition/settings.ts";
import { releaseCommand, waysOut } from "../gates/release.ts";
import { stillBlocks } from "../gates/routing.ts";
import { standingOf } from "../loop/standing.ts";
import type { AuditEntry } from "../protocol/audit.ts";
import { type Activity, type CallEvent, isCall, trackActivity } from "../protocol/events.ts";
import { addUsage, type Ledger, NO_USAGE, type Unit, type Usage } from "../protocol/execution.ts";
import { isQuestion, type Message, type Obligation } from "../protocol/regulatory.ts";
import { listed, stableId } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import { isByHand } from "../stores/leases.ts";
import type { UnitRecords } from "../stores/units.ts";
import type { ObligationView, Overview, Replay, UnitView } from "./shapes.ts";

const TRACE_TAIL_BYTES = 2 << 20;

export type Trail = Replay & { audit: AuditEntry[]; trace: CallEvent[] };

const ledgersOf = (records: UnitRecords, { attempts }: Unit): Ledger[] =>
  Array.from({ length: attempts }, (_, index) => records.ledger(index + 1));

export const usageOf = (units: UnitView[]): Usage => units.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);

export const viewObligation = (obligation: Obligation): ObligationView => ({
  ...obligation,
  blocks: stillBlocks(obligation, Date.now()),
  command: obligation.closing ? undefined : releaseCommand(obligation),
  ways: obligation.closing ? [] : waysOut(obligation),
});

/** From the end of the trace, which may be huge. A unit that has been silent for longer shows its stored step. */
function activitiesIn({ trace }: Stores): Map<string, Activity> {
  const activities = new Map<string, Activity>();
  for (const event of trace.tail(TRACE_TAIL_BYTES)) trackActivity(activities, event);
  return activities;
}

function activityOf({ id, next, updatedAt }: Unit, activities: Map<string, Activity>): UnitView["activity"] {
  const { doing, since } = activities.get(id) ?? { doing: next.step, since: Date.parse(updatedAt) };
  return { doing, since: new Date(since).toISOString(), seconds: Math.floor((Date.now() - since) / 1000) };
}

export function viewUnit(stores: Stores, unit: Unit, activities?: Map<string, Activity>): UnitView {
  const { units, leases, regulatory } = stores;
  const { id, status, title, version, attempts, landed, kept, createdAt, updatedAt, next } = unit;
  const standing = standingOf(stores, unit);
  const delayed = next.step === "land" && next.obligation ? regulatory.latest(next.obligation) : undefined;
  const holder = standing.is === "held" ? standing.by : delayed;
  const heldBy = holder?.closing ? undefined : holder?.id;
  let reason = unit.reason;
  if (standing.is === "behind") reason = `depends on ${listed(standing.units)}`;
  if (standing.is === "held" && next.step !== "wait") reason = `held by ${heldBy}: ${standing.by.subject}`;
  const lease = standing.is === "finished" ? undefined : leases.live(id);
  const away = standing.is === "ready" && leases.elsewhere;
  if (away) reason = `in another clone, with ${away}`;
  const interrupted = (!lease && !away && standing.is === "ready" && status === "dispatched") || undefined;
  if (interrupted) reason = "interrupted";
  const usage = ledgersOf(units.of(id), unit).reduce<Usage>(addUsage, NO_USAGE);
  const where = ((lease || away) && "running") || (heldBy && "held") || standing.is;
  return {
    id,
    status,
    attempts,
    reason,
    title,
    version,
    standing: where,
    heldBy,
    interrupted,
    activity: lease && !isByHand(lease) ? activityOf(unit, activities ?? activitiesIn(stores)) : undefined,
    proof: unit.proof ?? "none",
    landed,
    kept,
    stranded: unit.stranded,
    usage,
    createdAt,
    updatedAt,
  };
}

/** Of every unit, or only of `ids`. */
export function overviewOf(stores: Stores, ids?: string[]): Overview {
  const { units, regulatory, leases } = stores;
  const live = leases.all();
  const activities = live.length > 0 ? activitiesIn(stores) : undefined;
  return {
    units: (ids?.map((id) => units.of(id).unit()) ?? units.all()).map((unit) => viewUnit(stores, unit, activities)),
    obligations: regulatory.open().map(viewObligation),
    leases: live.map(({ unit, owner, expiresAt }) => ({ unit, owner, expiresAt })),
  };
}

export function statusOf(
  { definition, config }: Settings,
  stores: Stores,
): Overview & { usage: Usage } & Record<string, unknown> {
  const { recovery, budget, routing, interaction } = definition;
  const overview = overviewOf(stores);
  return {
    ...overview,
    base: config.base,
    usage: usageOf(overview.units),
    definition: {
      source: definition.source,
      profiles: [...definition.profiles.keys()],
      workloads: [...definition.workloads.values()].map(({ name, version, unitTypes }) => ({
        name,
        version,
        unitTypes: Object.keys(unitTypes),
      })),
      policies: [recovery, budget, routing, interaction].map(({ name, version }) => ({ name, version })),
      regulators: definition.registry().length,
    },
    memory: stores.memory.current(),
    interactions: stores.regulatory.all().filter(isQuestion).map(viewObligation),
    manifest: stores.manifest,
  };
}

export function underWayIn(records: UnitRecords): Replay["underWay"] {
  const { status, worker, attempts: attempt } = records.unit();
  if (status !== "dispatched" || !worker || records.attempts().at(-1)?.startedAt === worker.startedAt) return undefined;
  return { ...worker, attempt, ledger: records.ledger(attempt) };
}

export function replayOf(stores: Stores, id: string): Replay {
  const { units, regulatory } = stores;
  const records = units.of(id);
  const unit = viewUnit(stores, records.unit());
  const concerns = (about: Message | Obligation): boolean =>
    about.unit === id || about.id === unit.heldBy || about.affectedUnits?.includes(id) === true;
  const obligations = regulatory.all().filter(concerns);
  const isSettled = (message: Message): boolean => {
    const opened = obligations.find(
      ({ id }) => id === stableId("ob", message.id) || message.id === stableId("msg", id),
    );
    return opened !== undefined && regulatory.latest(opened.id)?.closing !== undefined;
  };
  return {
    unit,
    contract: records.contract(),
    attempts: records.attempts().map((attempt) => ({ ...attempt, ledger: records.ledger(attempt.attempt) })),
    underWay: underWayIn(records),
    decisions: records.decisions(),
    reports: records.reports(),
    obligations: obligations.map(viewObligation),
    messages: regulatory
      .messages()
      .filter(concerns)
      .map((message) => ({ ...message, settled: isSettled(message) })),
  };
}

/** A unit's evidence, verdicts and acceptances, in order. */
export const auditOf = (stores: Stores, id: string): AuditEntry[] =>
  stores.audit.all(`"unit":"${id}"`).filter(({ unit }) => unit === id);

/** Every unit's replay, audit and trace, with one pass over each shared log. */
export function trailsOf(stores: Stores, traced = false): Trail[] {
  const { units, audit, trace } = stores;
  const audits = Map.groupBy(audit.all(), ({ unit }) => unit);
  const traces = Map.groupBy(traced ? trace.all().filter(isCall) : [], ({ unit }) => unit);
  return units
    .all()
    .map(({ id }) => ({ ...replayOf(stores, id), audit: audits.get(id) ?? [], trace: traces.get(id) ?? [] }));
}
