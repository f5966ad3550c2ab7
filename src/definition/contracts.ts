// From a draft to a complete, checked contract.
import { contractFaults, findCycle } from "../gates/contract.ts";
import { reasonsOf } from "../gates/decision.ts";
import { isReadOnly } from "../gates/profile.ts";
import { checkSubject } from "../gates/report.ts";
import { commandsOf } from "../protocol/config.ts";
import { Contract, Draft, PASSING_TESTS } from "../protocol/contract.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { parse } from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import type { Secrets } from "../system/redact.ts";
import { invariantsOf } from "./invariants.ts";
import type { Settings, Terms } from "./settings.ts";

const MOST_FAULTS = 10;

/** A contract that has been checked, and is not recorded yet. */
export interface Work {
  contract: Contract;
  /** Where it came from, for messages. */
  source: string;
  /** Only a `contract` states its version. For the other two, changed text makes the next version. */
  form: "contract" | "backlog" | "task";
  /** Whether a backlog's item is a task that has landed. */
  hasLanded?: boolean;
  /** What to ask a person, if a backlog's item may be a task that has landed. */
  question?: string;
}

/** What a contract is checked against. */
export interface Surroundings {
  settings: Settings;
  stores: {
    home: { secrets: Secrets; warn(message: string): void };
    regulatory: { get(id: string): Obligation | undefined };
  };
}

/** The units on record. */
interface Units {
  of(id: string): { exists: boolean; contract(): Contract };
}

/** Fills in a draft's defaults, and checks it against the project. `id` is used if the draft has no `unitId`. */
export function workFrom(
  around: Surroundings,
  json: unknown,
  source: string,
  form: Work["form"],
  id?: string,
  moreCriteria: unknown[] = [],
): Work {
  const { home } = around.stores;
  const draft = parse(Draft, json, source);
  const terms = termsOfDraft(around.settings, draft, source);
  const unitId = draft.unitId ?? id;
  const defaultCriteria = terms.profile.tools.includes("run_tests") ? [PASSING_TESTS] : [];
  const expectedEvidence = [...(draft.expectedEvidence ?? defaultCriteria), ...moreCriteria];
  const remedy = form === "contract" ? 'Give it a "unitId", or a file name that can be one.' : undefined;
  const contract = parse(Contract, { id: `tc-${unitId}`, ...draft, unitId, expectedEvidence }, source, remedy);

  const faults = faultsInProject(around, contract, terms);
  if (faults.length > 0)
    throw badInput(`${source}: ${faults.slice(0, MOST_FAULTS).join("\n  ")}`, "Correct it and try again.");
  const redacted = home.secrets.stringify(contract);
  if (redacted !== JSON.stringify(contract)) home.warn(`${source} holds a credential, which is redacted.`);
  return { contract: JSON.parse(redacted), source, form };
}

/** If the draft names a workload or a unit type that does not exist, the error says where the draft came from. */
function termsOfDraft(settings: Settings, draft: Pick<Contract, "workload" | "unitType">, source: string): Terms {
  try {
    return settings.termsOf(draft);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw badInput(`${source}: ${error.message}`, error.remedy);
  }
}

function faultsInProject(around: Surroundings, contract: Contract, { profile, type }: Terms): string[] {
  const { config, definition } = around.settings;
  const writes = !isReadOnly(profile);
  const hasTests = commandsOf(config, "run_tests").length > 0;
  const faults = contractFaults(contract, {
    resolves: (reference) => resolves(around, reference),
    untested: writes && !hasTests && !config.review.person,
  });
  const { name, version } = contract.workload;
  const currentVersion = definition.workloads.get(name)?.version;
  if (version !== undefined && version !== currentVersion) faults.push(`workload.version must be ${currentVersion}`);

  const isProgram = type.runner !== undefined;
  if (isProgram && contract.delegated.length + contract.unresolved.length > 0)
    faults.push("a program makes no decisions, so it takes no delegated or unresolved ones");
  if (isProgram && writes)
    faults.push(...reasonsOf([checkSubject(contract, { author: "program" }, config.landing.subject)]));
  return faults;
}

function resolves({ settings: { definition }, stores }: Surroundings, reference: string): boolean {
  if (reference.startsWith("INV-")) return invariantsOf(definition).includes(reference);
  if (reference.startsWith("reg.")) return definition.registry().some(({ id }) => id === reference);
  return stores.regulatory.get(reference.slice("obligation:".length)) !== undefined;
}

/** The same order, except that what an item depends on moves ahead of it. It does not recurse, since chains are long. */
function dependenciesFirst(work: Work[]): Work[] {
  const byId = new Map(work.map((item) => [item.contract.unitId, item]));
  const expanded = new Set<Work>();
  const placed = new Set<Work>();
  const stack = work.toReversed();
  for (let item = stack.pop(); item; item = stack.pop()) {
    if (expanded.has(item)) {
      placed.add(item);
      continue;
    }
    // The item goes back under its dependencies, and is placed when it comes up again.
    expanded.add(item);
    const dependencies = item.contract.dependsOn.flatMap((id) => byId.get(id) ?? []);
    stack.push(item, ...dependencies.reverse());
  }
  return [...placed];
}

/**
 * Makes each unit depend on the one before. Its own dependencies come first, so that no cycle is made. A landed task
 * is passed over, unless it is among the `undone`, whose work the next unit would miss.
 */
export function chainInOrder(work: Work[], undone = new Set<string>()): Work[] {
  let previous: string[] = [];
  return dependenciesFirst(work).map(({ contract, ...item }) => {
    const dependsOn = new Set([...contract.dependsOn, ...previous]);
    if (!item.hasLanded) previous = [contract.unitId];
    else if (undone.has(contract.unitId)) previous.push(contract.unitId);
    return { ...item, contract: { ...contract, dependsOn: [...dependsOn] } };
  });
}

/** Throws for what is wrong with contracts as a set: a repeated id, an unknown dependency or a cycle. */
export function assertValidSet(units: Units, work: Work[], hasLanded = (_id: string): boolean => false): void {
  const byId = new Map<string, Work>();
  for (const item of work) {
    const { unitId } = item.contract;
    const twin = byId.get(unitId);
    if (twin) {
      const remedy = "Give one another unitId, or in Markdown end its first line with {#another-id}.";
      throw badInput(`Duplicate unit ${unitId}: it is in ${twin.source} and in ${item.source}.`, remedy);
    }
    byId.set(unitId, item);
  }
  for (const { contract, source } of work) {
    const unknown = contract.dependsOn.filter((id) => !byId.has(id) && !units.of(id).exists && !hasLanded(id));
    if (unknown.length === 0) continue;
    throw badInput(`${source}: dependsOn names ${listed(unknown)}, which is no unit.`, "Pass its contract too.");
  }
  const dependenciesOf = (id: string): string[] => {
    const given = byId.get(id);
    if (given) return given.contract.dependsOn;
    return units.of(id).exists ? units.of(id).contract().dependsOn : [];
  };
  const cycle = findCycle([...byId.keys()], dependenciesOf);
  if (cycle) throw badInput(`The dependencies form a cycle: ${listed(cycle, 20)}.`, "Remove one dependsOn entry.");
}
