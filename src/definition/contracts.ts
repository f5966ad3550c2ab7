// From what a person hands over (files, folders, plain words) to complete, checked contracts.
import { readdirSync, statSync } from "node:fs";
import { join, parse as parsePath } from "node:path";
import { contractFaults, findCycle } from "../gates/contract.ts";
import { reasonsOf } from "../gates/decision.ts";
import { isReadOnly } from "../gates/profile.ts";
import { checkSubject } from "../gates/report.ts";
import { commandsOf } from "../protocol/config.ts";
import { Contract, Draft, PASSING_TESTS } from "../protocol/contract.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import { isFinished } from "../protocol/execution.ts";
import { isObject, parse } from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Units } from "../stores/units.ts";
import { unlessMissing } from "../system/files.ts";
import { parseJson, readInput } from "../system/input.ts";
import { type Input, refuseTooMany, type Task } from "./backlog.ts";
import { invariantsOf } from "./load.ts";
import type { Settings } from "./settings.ts";

export interface Work {
  contract: Contract;
  /** Where it came from, for messages. */
  source: string;
  /** A backlog and `--task` have no version: there, changed text is the next one. */
  form: "contract" | "backlog" | "task";
}

export type Reading = { work: Work[]; skipped: { id: string; source: string; why: string }[] };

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
    if (type.runner && !isReadOnly(profile))
      faults.push(...reasonsOf([checkSubject(contract, { author: "program" }, settings.config.landing.subject)]));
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

const isMarkdown = (path: string): boolean => /\.(md|markdown)$/i.test(path);
const isJson = (path: string): boolean => /(\.jsonc?|(^|\/)issues\.jsonl)$/i.test(path);

function filesIn(path: string): string[] {
  const stat = path === "-" || unlessMissing(() => statSync(path));
  if (!stat) throw badInput(`${path} does not exist.`, 'Check the path, or say it in words: regulator run --task "…"');
  if (stat === true || !stat.isDirectory()) return [path];
  const names = readdirSync(path, { recursive: true, encoding: "utf8" })
    .filter((name) => (isMarkdown(name) || isJson(name)) && !/(^|\/)(\.|node_modules\/)/.test(name))
    .sort(new Intl.Collator("en", { numeric: true }).compare);
  if (names.length === 0) throw badInput(`${path} holds no contract and no Markdown file.`, "Check the path.");
  return names.map((name) => join(path, name));
}

const readers = () => import("./backlogs/index.ts");

async function readFile(around: Surroundings, input: Input): Promise<(Work | Task)[]> {
  const { text, name } = input;
  if (name === "-" && !text.trim()) throw badInput("Standard input is empty.", "Check the command that feeds it.");
  const looksLikeJson = /^\s*(\{|\/[/*]|\[\s*(\{|\]\s*$))/.test(text);
  if (!isJson(name) && (isMarkdown(name) || !looksLikeJson)) return (await readers()).tasksInMarkdown(input);
  const isLines = (/\.jsonl$/i.test(name) && !text.startsWith("[")) || /^\{.*\}\n+\{"/.test(text);
  const lines = isLines ? [...text.split("\n").entries()].filter(([, line]) => line.trim()) : [];
  const json = isLines ? lines.map(([at, line]) => parseJson(line, `${name}:${at + 1}`)) : parseJson(text, name);
  if (isObject(json) && "objective" in json) return [workFrom(around, json, name, "contract", parsePath(name).name)];
  return (await readers()).tasksInJson(json, name);
}

/** Reads contract files, backlogs, and folders of them. */
export async function readAll(around: Surroundings, paths: string[], per?: Input["per"]): Promise<Reading> {
  const { units, home } = around.stores;
  const files: (Work | Task)[][] = [];
  for (const name of new Set(paths.flatMap(filesIn)))
    files.push(await readFile(around, { text: await readInput(name), name, per, isNamed: paths.includes(name) }));
  const found = files.flat();
  refuseTooMany(found.filter((entry) => "contract" in entry || !entry.skip).length);
  const tasks = found.filter((entry): entry is Task => !("contract" in entry));
  const recorded = (id: string) => (units.of(id).exists ? units.of(id).contract() : undefined);
  const loaded = tasks.length > 0 ? await readers() : undefined;
  const settled = loaded?.settle(tasks, await loaded.neighboursOf(tasks), recorded);
  for (const warning of new Set(tasks.flatMap(({ warning }) => warning ?? []))) home.warn(warning);
  const skipped: Reading["skipped"] = [];
  const live = new Set(settled?.values().flatMap(({ id, skip }) => (skip ? [] : [id])));
  const work = found.flatMap((entry) => {
    if ("contract" in entry) return entry;
    const { id, objective, context, closes, after: dependsOn, source, skip } = settled?.get(entry) ?? entry;
    if (skip) skipped.push({ id, source, why: skip.why });
    if (skip?.over && !live.has(id) && units.of(id).exists && !isFinished(units.of(id).unit()))
      home.warn(
        `${source} is skipped, but a bare run would still work on its unit. Give it up: regulator unit abort ${id}`,
      );
    const draft = { objective, context: context || undefined, closes, dependsOn };
    return skip ? [] : workFrom(around, draft, source, "backlog", id);
  });
  return { work, skipped };
}

export const readWork = async (around: Surroundings, paths: string[]): Promise<Work[]> =>
  (await readAll(around, paths)).work;

/** Makes each unit depend on the one before. What it already depends on moves ahead of it, so no cycle is made. */
export function inOrder(work: Work[]): Work[] {
  const byId = new Map(work.map((item) => [item.contract.unitId, item]));
  const [seen, placed, stack] = [new Set<Work>(), new Set<Work>(), work.toReversed()];
  for (let top = stack.pop(); top; top = stack.pop()) {
    if (seen.has(top)) placed.add(top);
    else stack.push(top, ...top.contract.dependsOn.flatMap((id) => byId.get(id) ?? []).reverse());
    seen.add(top);
  }
  return [...placed].map(({ contract, ...item }, at, all) => {
    const dependsOn = [...new Set(contract.dependsOn.concat(all[at - 1]?.contract.unitId ?? []))];
    return { ...item, contract: { ...contract, dependsOn } };
  });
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
