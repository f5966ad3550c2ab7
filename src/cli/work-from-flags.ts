// Reads the work that a command's arguments and flags name: one task, or contracts and backlogs.
import { type Surroundings, type Work, workFrom } from "../definition/contracts.ts";
import { idFromText } from "../extras/backlogs/backlog.ts";
import { type Reading, readAll, type Sources, withLinksChecked } from "../extras/backlogs/read.ts";
import type { Installation } from "../loop/context.ts";
import { criteriaFor } from "../loop/task-criteria.ts";
import { Per } from "../protocol/contract.ts";
import { badInput } from "../protocol/errors.ts";
import * as s from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import type { Undoing } from "../views/types.ts";
import { checksFromFlags } from "./arguments.ts";
import type { Call } from "./call.ts";

const TASK_FLAGS = ["id", "type", "accept", "hidden", "exempt"];
const BACKLOG_FLAGS = ["per", "in-order", "any-order"];

/** One task in plain words, with the criteria that the flags add. */
export function taskFromFlags(
  call: Call,
  around: Surroundings,
  draft: { objective: string; unitType?: string },
  id = idFromText(draft.objective),
): Work {
  return workFrom(around, draft, "--task", "task", id, criteriaFor(checksFromFlags(call)));
}

const namesSources = (call: Call): boolean => call.args.length > 0 || call.has("from");

function refuseMismatchedFlags(call: Call): void {
  const taskFlag = TASK_FLAGS.find((flag) => call.has(flag));
  if (taskFlag && !call.has("task"))
    throw badInput(`--${taskFlag} describes a task, and there is none.`, 'Add --task "…".');
  if (call.has("task") && namesSources(call)) {
    throw badInput(
      `--task cannot be combined with ${call.arg || "--from"}.`,
      "Quote the whole task, or run the files on their own.",
    );
  }
  const backlogFlag = BACKLOG_FLAGS.find((flag) => call.has(flag));
  if (backlogFlag && !namesSources(call))
    throw badInput(`--${backlogFlag} describes a backlog, and there is none.`, "Name its file.");
}

function orderFromFlags(call: Call): Sources["order"] {
  if (call.has("in-order") && call.has("any-order"))
    throw badInput("--in-order cannot be combined with --any-order.", "Give one of them.");
  if (call.has("in-order")) return "in-turn";
  if (call.has("any-order")) return "any";
  return undefined;
}

async function readTask(call: Call, installation: Installation, task: string): Promise<Reading> {
  const draft = { objective: call.ownWords("--task", task).trim(), unitType: call.flagText("type") };
  const reading = await withLinksChecked(installation, taskFromFlags(call, installation, draft, call.flagText("id")));
  return { ...reading, gone: new Map() };
}

async function readSources(call: Call, installation: Installation): Promise<Reading> {
  const commands = call.flagList("from");
  for (const command of commands) call.checked(s.text, "--from", command);
  const per = call.checkedFlag("per", s.optional(Per));
  const reading = await readAll(installation, { paths: call.args, commands, per, order: orderFromFlags(call) });
  for (const note of reading.notes) call.printNotice(note);
  return reading;
}

/** Returns nothing if no work is named, as when a run only goes on with the units on record. */
export async function readNamedWork(call: Call, installation: Installation): Promise<Reading | undefined> {
  refuseMismatchedFlags(call);
  const task = call.flagText("task");
  if (task === undefined && !namesSources(call)) return undefined;
  const reading = task === undefined ? await readSources(call, installation) : await readTask(call, installation, task);
  for (const warning of reading.warnings) installation.stores.home.warn(warning);
  return reading;
}

export const idsLandedAlready = ({ work }: Reading): string[] =>
  work.filter(({ hasLanded }) => hasLanded).map(({ contract }) => contract.unitId);

export const idsOf = ({ work }: Reading): string[] => work.map(({ contract }) => contract.unitId);

/** A closed unit stays closed, so the way to have its work again is a new unit. */
function describeUndone(undone: Map<string, Undoing>, mostIds: number): string[] {
  const [first] = undone.keys();
  if (first === undefined) return [];
  const fates = [...undone].map(([id, { how }]) => `${id} ${how}`);
  return [
    `Landed once, and not run again: ${listed(fates, mostIds)}`,
    `To redo one, give its task a new id, in Markdown by ending its first line with {#${first.slice(0, 40)}-again}. For an issue, edit its text.`,
  ];
}

/** The tasks that a backlog lists and that will not run, with one line for each reason. */
export function describeSkipped(reading: Reading, undone: Map<string, Undoing>, mostIds: number): string[] {
  const lines: string[] = [];
  for (const [why, tasks] of Map.groupBy(reading.skipped, ({ why }) => why)) {
    const ids = tasks.map(({ id }) => id);
    lines.push(`Skipped (${why}): ${listed(ids, mostIds)}`);
  }
  const landed = idsLandedAlready(reading).filter((id) => !undone.has(id));
  if (landed.length > 0) lines.push(`Landed already: ${listed(landed, mostIds)}`);
  return [...lines, ...describeUndone(undone, mostIds)];
}
