// Cuts Markdown into an item for each box, or for each bullet.
import { joined } from "../../../protocol/text.ts";
import { type Cut, hasIdFromText, type Item, isMost, isOpen } from "../backlog.ts";
import { refuseTooManyEntries, refuseTooManyUnits } from "../limits.ts";
import { inTurn } from "../order.ts";
import { isOver, TICKED } from "../skip.ts";
import { Columns, isColumn } from "./columns.ts";
import { contextOf, itemOf } from "./item.ts";
import { areNumbered, areSpecKitTasks, numberingOf } from "./numbering.ts";
import { isMarkedParallel, passOverThoseLeftBehind, withParentsLast } from "./plans.ts";
import {
  type Entry,
  hasTasks,
  hasText,
  isTask,
  pathTo,
  type Section,
  tasksIn,
  titleOf,
  titleOfEntry,
} from "./section.ts";
import { skipForEntry } from "./states.ts";

const MOST_REPEATS = 100;
const TICKET = /^\W*\p{L}+-\d/u;

/** Whether the tasks' own numbers give their order. */
function isNumberedPlan(tasks: Entry[], columns: Columns): boolean {
  const titles = tasks.map(titleOfEntry);
  if (areSpecKitTasks(titles)) return true;
  if (isMost(tasks.filter(({ isOrdered }) => isOrdered).length, tasks.length)) return true;
  // On a board, `BUG-1` and `BUG-2` were numbered as they came in.
  const areTickets = columns.areBoard && isMost(titles.filter((title) => TICKET.test(title)).length, titles.length);
  return !areTickets && areNumbered(titles);
}

/** Whether most of the tasks are under headings that count upwards, as phases do. */
function areInPhases(sections: Section[], taskCount: number): boolean {
  const phases = new Set<Section>();
  let tasksInPhases = 0;
  for (const section of sections.filter(hasTasks)) {
    const phase = pathTo(section).find((outer) => numberingOf(titleOf(outer)) && !isColumn(outer));
    if (!phase) continue;
    phases.add(phase);
    tasksInPhases += tasksIn([section]).length;
  }
  return phases.size > 1 && isMost(tasksInPhases, taskCount) && areNumbered([...phases].map(titleOf));
}

/** Counts, for each open item, the earlier rounds of the same chore that the file still shows. */
function withRepeats(items: Item[]): Item[] {
  const over = items.filter((item) => isOver(item.skip) && hasIdFromText(item));
  const overById = Map.groupBy(over, ({ id }) => id);
  return items.map((item) => {
    if (!isOpen(item)) return item;
    const twins = overById.get(item.id)?.slice(0, MOST_REPEATS) ?? [];
    // A ticked twin under another heading is a task of that heading. A twin in a "Done" column was moved there.
    const isElsewhere = (twin: Item): boolean =>
      twin.skip === TICKED && !Bun.deepEquals(twin.enclosing, item.enclosing);
    const repeats = twins.filter((twin) => !isElsewhere(twin)).length;
    return repeats > 0 ? { ...item, repeats } : item;
  });
}

export function perEntry(sections: Section[], name: string): Cut & { isNumbered: boolean } {
  const tasks = tasksIn(sections);
  refuseTooManyEntries(tasks.length, name);
  const columns = new Columns(sections);
  const inOpenColumns = tasksIn(sections.filter((section) => !columns.skipUnder(section)));
  refuseTooManyUnits(inOpenColumns.filter(({ mark }) => mark === "").length);
  const isNumbered = isNumberedPlan(tasks, columns);
  const isKiroPlan = isNumbered && tasks.some((task) => /^\d+\. /.test(titleOfEntry(task)));

  const sectionByPlace = new Map<string, Section>();
  const found: Item[] = [];
  for (const section of sections.filter(({ entries }) => entries.length > 0)) {
    const path = pathTo(section);
    const sectionContext = contextOf(path);
    for (const entry of section.entries.filter(hasText)) {
      const { line, lines, parents, firstUnindented } = entry;
      const item = itemOf(lines, `${name}:${line}`, path, parents);
      const columnSkip = isTask(entry) ? columns.skipUnder(section, parents) : undefined;
      const context = joined("\n\n", sectionContext, parents.length > 0 && `Under:\n${parents.join("\n")}`);
      const indentedPart =
        firstUnindented === undefined ? undefined : itemOf(lines.slice(0, firstUnindented), item.place, path).objective;
      found.push({ ...item, context, indentedPart, skip: columnSkip ?? skipForEntry(entry, isKiroPlan) });
      sectionByPlace.set(item.place, section);
    }
  }
  const items = withRepeats(found);
  if (!isNumbered && !areInPhases(sections, tasks.length)) return { items, isNumbered };

  const areParallel = (a: Item, b: Item): boolean =>
    isMarkedParallel(a) && isMarkedParallel(b) && sectionByPlace.get(a.place) === sectionByPlace.get(b.place);
  const plan = passOverThoseLeftBehind(isNumbered ? withParentsLast(items) : items);
  return { items: inTurn(plan, areParallel), isNumbered };
}
