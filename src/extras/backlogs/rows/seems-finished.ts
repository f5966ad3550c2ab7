// Warns of rows that are run, though a field of theirs says that they are finished.
import { listed, oneLine } from "../../../protocol/text.ts";
import { isMost } from "../backlog.ts";
import type { KeysByField } from "../field-names.ts";
import { asText } from "../fields.ts";
import { isOver } from "../skip.ts";
import { isKnownStatus, skipForStatus } from "../words.ts";
import type { Task } from "./task.ts";

const LONGEST_STATUS = 30;
const PERCENTAGE = /^\d{1,3} ?%$/;

const saysFinished = (cell: string): boolean => /^100 ?%$/.test(cell) || isOver(skipForStatus(cell));
const isState = (cell: string): boolean =>
  cell.length <= LONGEST_STATUS && (PERCENTAGE.test(cell) || isKnownStatus(cell));

/** The unknown columns that mostly hold states, a finished one among them. */
function columnsOfStates(tasks: Task[], keys: KeysByField): string[] {
  const known = new Set(Object.values(keys).flat());
  const cellsByKey = new Map<string, Set<string>>();
  for (const { row } of tasks)
    for (const [key, value] of Object.entries(row.fields))
      if (!known.has(key) && typeof value === "string") cellsByKey.getOrInsert(key, new Set()).add(asText(value));
  return [...cellsByKey].flatMap(([key, cells]) => {
    const states = [...cells].filter(isState);
    return states.some(saysFinished) && isMost(states.length + 1, cells.size) ? key : [];
  });
}

export function warningsOfFinishedRows(open: Task[], keys: KeysByField, name: string): string[] {
  const warnings: string[] = [];
  const ended = open.filter(({ endedKey }) => endedKey !== undefined).map(({ row }) => row.place);
  if (ended.length > 0)
    warnings.push(`These rows have ended once, but their status is open, so they are run: ${listed(ended, 3)}`);
  const withoutStatus = open.filter(({ statesStatus }) => !statesStatus);
  for (const key of columnsOfStates(withoutStatus, keys))
    warnings.push(
      `${name}: "${oneLine(key, 40)}" says that some rows are finished, but is not known as their status, so they are run. If it is, call it "Status", or "Done" for a percentage.`,
    );
  return warnings;
}
