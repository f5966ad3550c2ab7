// From what a person hands over (files, folders, plain words) to complete, checked contracts.
import { readdirSync, statSync } from "node:fs";
import { extname, join, parse as parsePath } from "node:path";
import { contractFaults, findCycle } from "../gates/contract.ts";
import { isReadOnly } from "../gates/paths.ts";
import { commandsOf } from "../protocol/config.ts";
import { Contract, Draft, isUnitId, PASSING_TESTS } from "../protocol/contract.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import { parse } from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Units } from "../stores/units.ts";
import { parseJson, readInput, unlessMissing } from "../system/files.ts";
import { idFor, readBacklog, refuseTooMany } from "./backlog.ts";
import { invariantsOf } from "./load.ts";
import type { Settings } from "./settings.ts";

export interface Work {
  contract: Contract;
  /** Where it came from, for messages. */
  source: string;
  /** Markdown and `--task` have no version: there, changed text is the next one. */
  form: "contract" | "markdown" | "task";
}

/** What a contract is checked against. */
export interface Surroundings {
  settings: Settings;
  stores: Stores;
}

/** Fills in a draft's defaults, adds `more` expectations, and checks it against the project. */
export function workFrom(
  around: Surroundings,
  json: unknown,
  source: string,
  form: Work["form"],
  id?: string,
  more: unknown[] = [],
): Work {
  const { settings, stores } = around;
  try {
    const draft = parse(Draft, json, "contract");
    const { profile, type } = settings.termsOf(draft);
    const unitId = draft.unitId ?? id;
    const usual = profile.tools.includes("run_tests") ? [PASSING_TESTS] : [];
    const expectedEvidence = [...(draft.expectedEvidence ?? usual), ...more];
    const remedy = form === "contract" ? 'Give it a "unitId", or a file name that can be one.' : undefined;
    const contract = parse(Contract, { id: `tc-${unitId}`, ...draft, unitId, expectedEvidence }, "contract", remedy);
    const faults = contractFaults(contract, {
      resolves: (reference) => resolves(around, reference),
      untested: !isReadOnly(profile) && commandsOf(settings.config, "run_tests").length === 0,
    });
    const declared = settings.definition.workloads.get(draft.workload.name)?.version;
    if ((draft.workload.version ?? declared) !== declared) faults.push(`workload.version must be ${declared}`);
    if (type.runner && contract.delegated.length + contract.unresolved.length > 0) {
      faults.push("a program makes no decisions, so it takes no delegated or unresolved ones");
    }
    if (faults.length > 0) throw badInput(faults.slice(0, 10).join("\n  "), "Correct it and try again.");
    const redacted = stores.home.secrets.stringify(contract);
    if (redacted !== JSON.stringify(contract)) stores.home.warn(`${source} holds a credential, which is redacted.`);
    return { contract: JSON.parse(redacted), source, form };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    throw badInput(`${source}: ${error.message.replace(/^contract: /, "")}`, error.remedy);
  }
}

function resolves({ settings: { definition }, stores }: Surroundings, reference: string): boolean {
  if (reference.startsWith("INV-")) return invariantsOf(definition).includes(reference);
  if (reference.startsWith("reg.")) return definition.registry().some(({ id }) => id === reference);
  return stores.regulatory.get(reference.slice("obligation:".length)) !== undefined;
}

const isMarkdown = (path: string): boolean => /^\.(md|markdown)$/i.test(extname(path));
const isContract = (path: string): boolean => /^\.jsonc?$/i.test(extname(path));

async function readFile(around: Surroundings, path: string, named: boolean): Promise<Work[]> {
  const text = await readInput(path);
  const { name } = parsePath(path);
  const id = isUnitId(name) ? name : idFor(name);
  if (isContract(path) || (!isMarkdown(path) && /^\s*(\{|\/[/*])/.test(text))) {
    return [workFrom(around, parseJson(text, path), path, "contract", name)];
  }
  const tasks = readBacklog(text, path);
  if (!tasks) return named ? [workFrom(around, { objective: text.trim() }, path, "markdown", id)] : [];
  return tasks.map(({ id, objective, line }) => workFrom(around, { objective }, `${path}:${line}`, "markdown", id));
}

/** Reads contract files, Markdown backlogs, and folders of them. */
export async function readWork(around: Surroundings, paths: string[]): Promise<Work[]> {
  const work: Work[] = [];
  for (const path of new Set(paths)) {
    const stat = unlessMissing(() => statSync(path));
    if (!stat)
      throw badInput(`${path} does not exist.`, 'Check the path, or say it in words: regulator run --task "…"');
    const names = stat.isDirectory() ? readdirSync(path, { recursive: true, encoding: "utf8" }) : undefined;
    const files = names
      ?.filter((name) => (isMarkdown(name) || isContract(name)) && !/(^|\/)(\.|node_modules\/)/.test(name))
      .sort(new Intl.Collator("en", { numeric: true }).compare);
    if (files?.length === 0) throw badInput(`${path} holds no contract and no Markdown file.`, "Check the path.");
    for (const file of files?.map((name) => join(path, name)) ?? [path]) {
      work.push(...(await readFile(around, file, !files)));
      refuseTooMany(work.length);
    }
  }
  return work;
}

/** What is wrong with contracts as a set: repeated ids, unknown dependencies and cycles. */
export function checkSet(units: Units, work: Work[], hasLanded = (_id: string): boolean => false): void {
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
  const dependenciesOf = (id: string): string[] =>
    byId.get(id)?.contract.dependsOn ?? (units.of(id).exists ? units.of(id).contract().dependsOn : []);
  const cycle = findCycle([...byId.keys()], dependenciesOf);
  if (cycle) throw badInput(`The dependencies form a cycle: ${listed(cycle, 20)}.`, "Remove one dependsOn entry.");
}
