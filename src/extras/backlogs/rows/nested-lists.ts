// Finds the rows of tasks in a YAML or JSON value that is no known tool's.
import { isObject } from "../../../protocol/schema.ts";
import { keysByField } from "../field-names.ts";
import { asFields, type Fields } from "../fields.ts";
import { refuseTooManyEntries } from "../limits.ts";
import { folded, meansUnfinished, skipForStatus, wordSet } from "../words.ts";
import type { Row } from "./task.ts";

const LISTS_OF_TASKS = wordSet(
  `tasks, items, issues, tickets, stories, user stories, backlog, todo, todos, cards, features, bugs, epics, phases,
  milestones, sprints, work items, backlog items, children, tareas, tarefas, tâches, aufgaben`,
);
const LISTS_OF_GROUPS = wordSet("epics, phases, milestones, sprints");
const LISTS_OF_NOTES = wordSet("notes, context, rules, constraints, conventions, goals, links, references, risks");

export const namesTasks = (key: string): boolean => LISTS_OF_TASKS.has(folded(key));
const namesGroups = (key: string): boolean => LISTS_OF_GROUPS.has(folded(key));
/** Such as `todo` or `done`. */
const namesColumn = (key: string): boolean => meansUnfinished(key) || skipForStatus(key) !== undefined;

/** A mapping is a list too if each of its values is a record. Each record's id is then its key. */
function recordsOf(list: unknown): Fields[] {
  if (Array.isArray(list)) return list.map((entry) => (isObject(entry) ? entry : { title: entry }));
  const entries = Object.entries(asFields(list));
  if (!entries.every(([, entry]) => isObject(entry))) return [];
  return entries.map(([id, entry]) => ({ id, ...asFields(entry) }));
}

/** Within a record, a list of records holds tasks of their own. A list of plain lines is the record's steps. */
const holdsSubtasks = ([key, value]: [string, unknown]): boolean =>
  namesTasks(key) && Array.isArray(value) && value.length > 0 && value.every(isObject);

/** A row for each record of the list, each followed by the rows that are nested in it. */
function rowsInList(list: unknown, listPlace: string, within: Pick<Row, "parent" | "column"> = {}): Row[] {
  if (Array.isArray(list)) refuseTooManyEntries(list.length, listPlace);
  return recordsOf(list).flatMap((record, at) => {
    const place = `${listPlace}, entry ${at + 1}`;
    const entries = Object.entries(record);
    const row = { ...within, place, fields: Object.fromEntries(entries.filter((entry) => !holdsSubtasks(entry))) };
    const nested = entries.filter(holdsSubtasks);
    return [row, ...nested.flatMap(([key, subtasks]) => rowsInList(subtasks, `${place}, ${key}`, { parent: row }))];
  });
}

/** The rows of the lists in an object, or if it has none, of the lists in the objects that it holds. */
function rowsInObject(object: Fields, place: string): Row[] {
  const entries = Object.entries(object);
  const lists = entries.filter(([key]) => namesTasks(key) || namesColumn(key));
  const hasListOfTasks = lists.some(([key]) => !namesGroups(key));
  const rows = lists.flatMap(([key, value]) => {
    // Beside a list of tasks, a list of milestones that holds no tasks of its own only names the milestones.
    if (hasListOfTasks && namesGroups(key) && rowsInList(value, place).every(({ parent }) => !parent)) return [];
    const holdsLists = isObject(value) && Object.values(value).some(Array.isArray);
    if (holdsLists) return rowsInObject(value, `${place}, ${key}`);
    return rowsInList(value, `${place}, ${key}`, { column: namesColumn(key) ? key : undefined });
  });
  if (rows.length > 0) return rows;
  return entries.flatMap(([key, value]) => (isObject(value) ? rowsInObject(value, `${place}, ${key}`) : []));
}

/** A playbook or a task runner has `tasks` too, each with a `name`. So a name alone does not make a backlog's task. */
function looksLikeTask({ fields }: Row): boolean {
  const { title, description, status, done, priority, criteria } = keysByField(Object.keys(fields));
  if (title.some((key) => folded(key) !== "name")) return true;
  const hasName = title.length > 0;
  const hasDescription = description.length > 0;
  const isTracked = [status, done, priority, criteria].some((keys) => keys.length > 0);
  return isTracked ? hasName || hasDescription : hasName && hasDescription;
}

/** Undefined if the value is no list of tasks. */
export function rowsInValue(value: unknown, name: string): Row[] | undefined {
  if (!isObject(value) && !Array.isArray(value)) return undefined;
  const rows = Array.isArray(value) ? rowsInList(value, name) : rowsInObject(value, name);
  if (rows.length > 0) return rows.slice(0, 100).some(looksLikeTask) ? rows : undefined;
  const hasEmptyList = Object.entries(value).some(([key, held]) => namesTasks(key) && !isObject(held));
  return hasEmptyList ? [] : undefined;
}

/** The names of the lists that stand beside a board's columns, and say nothing known of their tasks' state. */
export function unknownColumnsIn(value: unknown): string[] {
  const lists = Object.entries(asFields(value)).filter(([, held]) => Array.isArray(held) && held.length > 0);
  const keys = lists.map(([key]) => key);
  if (!keys.some(namesColumn)) return [];
  return keys.filter((key) => !namesColumn(key) && !namesTasks(key));
}

/** Whether a list under this name, which is not known, is likely to hold tasks. */
function looksLikeTasks(key: string, list: unknown, areLinesTasks: boolean): boolean {
  const isField = Object.values(keysByField([key])).some((keys) => keys.length > 0);
  if (isField || namesGroups(key) || LISTS_OF_NOTES.has(folded(key)) || skipForStatus(key)) return false;
  const holdsLines = Array.isArray(list) && !list.some(isObject);
  if (holdsLines) return areLinesTasks && list.some((line) => typeof line === "string" && line.includes(" "));
  return recordsOf(list).some((fields) => looksLikeTask({ fields, place: "" }));
}

/** The keys that lead to each list that looks like tasks and gave none of the rows. */
export function unreadListsIn(value: unknown, name: string, rows: Row[]): string[] {
  const readLists = new Set(rows.map(({ place }) => place.slice(0, place.lastIndexOf(", entry "))));
  const groups = new Set(rows.flatMap(({ parent }) => parent?.place ?? []));
  const areAllLines = rows.every(({ fields }) => Object.keys(fields).join() === "title");
  const unread: string[] = [];

  function search(held: unknown, place: string, path: string[]): void {
    if (readLists.has(place)) {
      // A task is told its own lists. A record that groups tasks is no unit, so nobody is told of its lists.
      for (const [at, record] of recordsOf(held).entries())
        if (groups.has(`${place}, entry ${at + 1}`)) search(record, `${place}, entry ${at + 1}`, path);
      return;
    }
    for (const [key, inner] of Object.entries(asFields(held))) {
      const innerPlace = `${place}, ${key}`;
      const areLinesTasks = areAllLines || namesTasks(path.at(-1) ?? "");
      if (!readLists.has(innerPlace) && looksLikeTasks(key, inner, areLinesTasks))
        unread.push([...path, key].join("."));
      else search(inner, innerPlace, [...path, key]);
    }
  }
  search(value, name, []);
  return unread;
}
