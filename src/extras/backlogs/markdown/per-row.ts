// Cuts Markdown into an item for each row of its tables of tasks.
import { joined, listed } from "../../../protocol/text.ts";
import { type Cut, isMost, isOpen } from "../backlog.ts";
import { keysByField } from "../field-names.ts";
import { asText } from "../fields.ts";
import { readRows } from "../rows/index.ts";
import { type Row, Task } from "../rows/task.ts";
import { isKnownStatus } from "../words.ts";
import { Columns, isInColumn } from "./columns.ts";
import { pathTo, type Section } from "./section.ts";

type Table = { header: string[]; rows: Row[] };

/** The line under a table's header. */
const RULE = /^ *\|? *:?-+:? *\|[-:| ]*$/;
const LONE_BOLD_CELL = /^\W*\*\*[^|]*\*\*[ |]*$/;
const IN_BOLD_OR_CODE = /^(\*\*|`)([^*`]*)\1$/;

function cellsOf(line: string): string[] {
  const inner = line.trim().replace(/^\||\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replace(IN_BOLD_OR_CODE, "$2"));
}

function addLine({ header, rows }: Table, line: string, place: string): void {
  const cells = cellsOf(line).slice(0, header.length);
  const filled = cells
    .map((cell, column) => ({ key: header[column] ?? "", cell }))
    .filter(({ cell }) => /[^-–— ]/.test(cell));
  const [first] = filled;
  if (!first) return;
  if (filled.length === 1) {
    // A row that starts with an empty cell goes on from the row above.
    const above = rows.at(-1)?.fields;
    if (above && cells[0] === "") {
      above[first.key] = joined("\n", String(above[first.key] ?? ""), first.cell);
      return;
    }
    const isSubheading = header.length > 1 && LONE_BOLD_CELL.test(line);
    if (isSubheading) return;
  }
  rows.push({ place, fields: Object.fromEntries(filled.map(({ key, cell }) => [key, cell])) });
}

function tablesIn(section: Section, name: string): Table[] {
  const lines = section.text.split("\n");
  const tables: Table[] = [];
  let table: Table | undefined;
  for (const [at, line] of lines.entries()) {
    if (table && line.includes("|")) {
      addLine(table, line, `${name}:${section.line + at + 1}`);
    } else if (at > 0 && RULE.test(line)) {
      table = { header: cellsOf(lines[at - 1] ?? ""), rows: [] };
      tables.push(table);
    } else {
      table = undefined;
    }
  }
  return tables;
}

/** People give an emoji any meaning, and explain it in a legend. */
const isState = (cell: string): boolean => isKnownStatus(cell) || /^\p{Extended_Pictographic}/u.test(cell);

/** Empty cells count as open tasks, once one cell has shown that the column holds states. */
function doMostHaveStates(rows: Row[], stateKeys: string[]): boolean {
  const stated = rows.filter(({ fields }) => stateKeys.some((key) => isState(asText(fields[key]))));
  const blank = rows.filter(({ fields }) => stateKeys.every((key) => fields[key] === undefined));
  return stated.length > 0 && isMost(stated.length + blank.length, rows.length);
}

/** A table holds tasks if it has titles, and a state for each: in a cell, or from the board's column that it is in. */
function kindOf({ header, rows }: Table, section: Section, columns: Columns): "tasks" | "unknown-states" | "other" {
  const { title, description, status, done, id } = keysByField(header);
  const hasTitles = title.length > 0 || (description.length > 0 && id.length > 0);
  if (!hasTitles) return "other";
  if (columns.areBoard && (id.length > 0 || isInColumn(section))) return "tasks";
  const stateKeys = [...status, ...done];
  if (doMostHaveStates(rows, stateKeys)) return "tasks";
  return stateKeys.length > 0 ? "unknown-states" : "other";
}

/** The unfinished rows of the tables that give each task a state. */
export function openRowsIn(sections: Section[], name: string): Task[] {
  const columns = new Columns(sections);
  const tables = sections
    .filter((section) => !columns.skipUnder(section))
    .flatMap((section) => tablesIn(section, name));
  return tables.flatMap(({ header, rows }) => {
    const keys = keysByField(header);
    if (!doMostHaveStates(rows, [...keys.status, ...keys.done])) return [];
    return rows.map((row) => new Task(row, keys)).filter((task) => task.title !== "" && !task.skip);
  });
}

/** Undefined if no table holds tasks. */
export function perRow(sections: Section[], name: string): Cut | undefined {
  const columns = new Columns(sections);
  const rows: Row[] = [];
  const headingsByPlace = new Map<string, string[]>();
  const unreadPlaces: string[] = [];
  for (const section of sections) {
    for (const table of tablesIn(section, name)) {
      const kind = kindOf(table, section, columns);
      if (kind === "unknown-states" && table.rows[0]) unreadPlaces.push(table.rows[0].place);
      if (kind !== "tasks") continue;
      const headings = pathTo(section).map(({ heading }) => heading);
      const skip = columns.skipUnder(section);
      for (const row of table.rows) {
        rows.push({ ...row, skip });
        headingsByPlace.set(row.place, headings);
      }
    }
  }
  if (rows.length === 0) return undefined;

  const { items, warnings = [] } = readRows(rows, name);
  if (items.some(isOpen) || !columns.areBoard)
    warnings.unshift(
      `${name}: each row of its tables is taken as a task. To take the file as one task, add --per file.`,
    );
  if (unreadPlaces.length > 0)
    warnings.push(`The tables at ${listed(unreadPlaces, 3)} have statuses that are not known, and are not run.`);
  const withHeadings = items.map((item) => {
    const headings = headingsByPlace.get(item.place) ?? [];
    return { ...item, context: joined("\n\n", ...headings, item.context) };
  });
  return { items: withHeadings, warnings };
}
