// The one read model, from the stores alone. `status`, `unit show`, the control room and the spans all start here.

import type { Project } from "../definition/project.ts";
import { releaseCommand } from "../gates/release.ts";
import { stillBlocks } from "../gates/routing.ts";
import { standingOf } from "../loop/standing.ts";
import type { AuditEntry } from "../protocol/audit.ts";
import { addUsage, type Ledger, NO_USAGE, type Trace, type Unit, type Usage } from "../protocol/execution.ts";
import type { Message, Obligation } from "../protocol/regulatory.ts";
import { listed } from "../protocol/text.ts";
import type { Remembered } from "../stores/memory.ts";
import type { UnitRecords } from "../stores/units.ts";
import type { ObligationView, Overview, Replay, UnitView } from "./shapes.ts";

interface Status extends Overview {
  base: string;
  usage: Usage;
  definition: {
    source: string;
    profiles: string[];
    workloads: { name: string; version: number; unitTypes: string[] }[];
    policies: { name: string; version: number }[];
    regulators: number;
  };
  memory: Remembered[];
  interactions: ObligationView[];
  manifest: Project["stores"]["manifest"];
}

export type History = Replay & { audit: AuditEntry[]; trace: Trace[] };

const ledgersOf = (records: UnitRecords, { attempts }: Unit): Ledger[] =>
  Array.from({ length: attempts }, (_, index) => records.ledger(index + 1));

export const usageOf = (units: UnitView[]): Usage => units.map(({ usage }) => usage).reduce(addUsage, NO_USAGE);

export const viewObligation = (obligation: Obligation): ObligationView => ({
  ...obligation,
  blocks: stillBlocks(obligation, Date.now()),
  command: obligation.closing ? undefined : releaseCommand(obligation),
});

export function viewUnit(project: Project, unit: Unit): UnitView {
  const { units, leases, regulatory } = project.stores;
  const { id, status, title, version, attempts, landed, kept, createdAt, updatedAt, next } = unit;
  const standing = standingOf(project, unit);
  const delayed = next.step === "land" && next.obligation ? regulatory.latest(next.obligation) : undefined;
  const holder = standing.is === "held" ? standing.by : delayed;
  const heldBy = holder?.closing ? undefined : holder?.id;
  let reason = unit.reason;
  if (standing.is === "behind") reason = `depends on ${listed(standing.units)}`;
  if (standing.is === "held" && next.step !== "wait") reason = `held by ${heldBy}: ${standing.by.subject}`;
  const running = standing.is !== "finished" && leases.live(id) !== undefined;
  const usage = ledgersOf(units.of(id), unit).reduce<Usage>(addUsage, NO_USAGE);
  const where = (running && "running") || (heldBy && "held") || standing.is;
  return {
    id,
    status,
    attempts,
    reason,
    title,
    version,
    standing: where,
    heldBy,
    landed,
    kept,
    usage,
    createdAt,
    updatedAt,
  };
}

/** Of every unit, or only of `ids`. */
export function overviewOf(project: Project, ids?: string[]): Overview {
  const { units, regulatory, leases } = project.stores;
  return {
    units: (ids?.map((id) => units.of(id).unit()) ?? units.all()).map((unit) => viewUnit(project, unit)),
    obligations: regulatory.open().map(viewObligation),
    leases: leases.all().map(({ unit, owner, expiresAt }) => ({ unit, owner, expiresAt })),
  };
}

export function statusOf(project: Project): Status {
  const { definition, stores, config } = project;
  const { recovery, budget, routing, interaction } = definition;
  const overview = overviewOf(project);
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
    interactions: stores.regulatory
      .all()
      .filter((obligation) => obligation.interaction)
      .map(viewObligation),
    manifest: stores.manifest,
  };
}

export function underWayIn(records: UnitRecords): Replay["underWay"] {
  const { status, worker, attempts: attempt } = records.unit();
  if (status !== "dispatched" || !worker || records.attempts().at(-1)?.startedAt === worker.startedAt) return undefined;
  return { ...worker, attempt, ledger: records.ledger(attempt) };
}

export function replayOf(project: Project, id: string): Replay {
  const { units, regulatory } = project.stores;
  const records = units.of(id);
  const unit = viewUnit(project, records.unit());
  const concerns = (about: Message | Obligation): boolean =>
    about.unit === id || about.id === unit.heldBy || about.affectedUnits?.includes(id) === true;
  return {
    unit,
    contract: records.contract(),
    attempts: records.attempts().map((attempt) => ({ ...attempt, ledger: records.ledger(attempt.attempt) })),
    underWay: underWayIn(records),
    decisions: records.decisions(),
    reports: records.reports(),
    obligations: regulatory.all().filter(concerns).map(viewObligation),
    messages: regulatory.messages().filter(concerns),
  };
}

/** A unit's evidence, verdicts and acceptances, in order. */
export const auditOf = ({ stores }: Project, id: string): AuditEntry[] =>
  stores.audit.all(`"unit":"${id}"`).filter(({ unit }) => unit === id);

/** Every unit's replay, audit and trace, with one pass over each shared log. */
export function historiesOf(project: Project, traced = false): History[] {
  const { units, audit, trace } = project.stores;
  const audits = Map.groupBy(audit.all(), ({ unit }) => unit);
  const traces = Map.groupBy(traced ? trace.all() : [], ({ unit }) => unit);
  return units
    .all()
    .map(({ id }) => ({ ...replayOf(project, id), audit: audits.get(id) ?? [], trace: traces.get(id) ?? [] }));
}
