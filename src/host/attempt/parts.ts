// What an attempt is made of, from its beginning to its finish. A review is made of the same parts.
import type { Terms } from "../../definition/settings.ts";
import type { SessionRun } from "../../gates/report.ts";
import type { Suite } from "../../protocol/config.ts";
import type { Contract } from "../../protocol/contract.ts";
import type { DispatchRequest } from "../../protocol/dispatch.ts";
import { addUsage, type Ledger, NO_LEDGER } from "../../protocol/execution.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import type { Workspace } from "../../worktree/workspace.ts";
import type { Dialog } from "../session.ts";
import type { Workshop } from "../workshop.ts";
import { Access } from "./access.ts";
import { Handover } from "./handover.ts";
import { Meter } from "./meter.ts";
import { Recorder, type Role } from "./recorder.ts";
import { ThrashDetector } from "./thrash-detector.ts";

type Request = Omit<DispatchRequest, "judge">;

export interface Attempt {
  workshop: Workshop;
  contract: Contract;
  number: number;
  terms: Terms;
  role: Role;
  workspace: Workspace;
  records: LeasedUnit;
  recorder: Recorder;
  meter: Meter;
  access: Access;
  thrashDetector: ThrashDetector;
  handover: Handover;
  /** The latest run of each suite, which is what a report may cite. */
  runs: Map<Suite, SessionRun>;
  /** The host adds the dialog if a person is at the terminal. */
  terminal: { dialog?: Dialog };
}

export function termsFor({ settings }: Workshop, { contract, models }: Request): Terms {
  const terms = settings.termsOf(contract);
  return { ...terms, route: models ?? terms.route };
}

export function beginAttempt(workshop: Workshop, request: Request, terms: Terms, role: Role): Attempt {
  const { settings, stores, runner } = workshop;
  const { contract, attempt: number } = request;
  const records = stores.units.leased(request.lease);
  const workspace = workshop.workspaceOf(contract);
  const recorder = new Recorder(stores, records, request, role);
  const thrashDetector = new ThrashDetector(settings, workspace, records, recorder);
  const meter = startMeter({ records, number, terms, role, recorder });
  return {
    workshop,
    contract,
    number,
    terms,
    role,
    workspace,
    records,
    recorder,
    meter,
    access: new Access(settings, workspace, runner, meter, recorder.signal),
    thrashDetector,
    handover: new Handover(records, number, workspace),
    runs: new Map(),
    terminal: {},
  };
}

function startMeter(attempt: Pick<Attempt, "records" | "number" | "terms" | "role" | "recorder">): Meter {
  const { records, number, terms, role, recorder } = attempt;
  const spentSoFar = records.ledger(number);
  const save = (ledger: Ledger): void => recorder.write(() => records.saveLedger(number, ledger));
  const end = (): void => recorder.end();
  if (role === "author") return new Meter(spentSoFar, terms.ceiling, save, end);
  // A reviewer has a whole budget of its own, and what it spends is added to the author's ledger.
  const addToAuthors = (ledger: Ledger): void => save({ ...spentSoFar, ...addUsage(spentSoFar, ledger) });
  return new Meter({ ...NO_LEDGER }, terms.ceiling, addToAuthors, end);
}

/** Stops whatever runs, waits for the tool calls that have begun, and saves the ledger. */
export async function finishAttempt({ recorder, meter }: Attempt, toolCalls: Promise<unknown>): Promise<void> {
  recorder.end();
  await toolCalls;
  meter.close();
}
