// Cuts Markdown into an item for each heading that is a task.
import { listed } from "../../../protocol/text.ts";
import type { Cut, Item } from "../backlog.ts";
import { refuseTooManyUnits } from "../limits.ts";
import { inTurn } from "../order.ts";
import { passedOver, TICKED } from "../skip.ts";
import { Columns } from "./columns.ts";
import { contextOf, itemOf } from "./item.ts";
import { areNumbered, numberingOf } from "./numbering.ts";
import { passOverThoseLeftBehind } from "./plans.ts";
import { type Entry, isTask, isTicked, markOf, type Section, tasksIn, titleOf, titleOfEntry } from "./section.ts";
import { skipForHeading } from "./states.ts";
import { anyHeadingIn, nearestOf, topLevelOf } from "./task-headings.ts";

/** Such as "task 3", by which a box elsewhere in the file may refer to a heading. */
function labelOf(title: string): string | undefined {
  const numbering = numberingOf(title);
  return numbering && `${numbering.word} ${numbering.digits}`;
}

/** A task whose steps are all ticked is done, though nobody ticked its criteria. */
function areAllTicked(parts: Section[]): boolean {
  const boxes = parts.flatMap(({ entries }) => entries);
  const steps = boxes.filter(isTask);
  if (steps.length > 0) return steps.every(isTicked);
  return boxes.length > 0 && boxes.every(isTicked);
}

/** A plan may keep its progress in a list of its own, with a box for each heading. The first box for a label counts. */
function progressIn(sections: Section[]): Map<string, Entry> {
  const boxes = new Map<string, Entry>();
  for (const entry of tasksIn(sections)) {
    const label = labelOf(titleOfEntry(entry));
    if (label !== undefined) boxes.getOrInsert(label, entry);
  }
  return boxes;
}

/** Warns of the open boxes that are in no task and do not track one's progress. */
function warningsOfStrayBoxes(outsideTasks: Section[], taskTitles: string[], name: string): string[] {
  const labels = new Set(taskTitles.flatMap((title) => labelOf(title) ?? []));
  const isStray = (entry: Entry): boolean =>
    isTask(entry) && !isTicked(entry) && !labels.has(labelOf(titleOfEntry(entry)) ?? "");
  const titles = outsideTasks.filter(({ entries }) => entries.some(isStray)).map((section) => `"${titleOf(section)}"`);
  if (titles.length === 0) return [];
  return [
    `${name}: the boxes under ${listed(titles, 3)} belong to no task, and are not run. To run them too, add --per heading.`,
  ];
}

/** With `taskHeadings`, only those are tasks. Without, so is any other heading that has boxes. */
export function perHeading(sections: Section[], name: string, taskHeadings?: Set<Section>): Cut {
  const taskOf = taskHeadings ? nearestOf(taskHeadings) : anyHeadingIn(sections);
  const partsByTask = Map.groupBy(sections, taskOf);
  refuseTooManyUnits(partsByTask.size - 1);
  const outsideTasks = partsByTask.get(undefined) ?? [];
  const progress = progressIn(outsideTasks);
  const columns = new Columns(sections);
  const topLevel = topLevelOf(sections);

  const itemFor = (section: Section, parts: Section[]): Item => {
    const body = parts.map((part) => (part === section ? part.text : `${part.heading}\n${part.text}`)).join("");
    return itemOf([titleOf(section), ...body.split("\n")], `${name}:${section.line || 1}`, section.above);
  };
  const items: Item[] = [];
  for (const section of sections) {
    const parts = partsByTask.get(section);
    if (parts) {
      const progressBox = progress.get(labelOf(titleOf(section)) ?? "");
      const isDone = areAllTicked(parts) || (progressBox !== undefined && isTicked(progressBox));
      const skip = isDone ? TICKED : (skipForHeading(section) ?? columns.skipUnder(section));
      items.push({ ...itemFor(section, parts), context: contextOf(section.above), skip });
    } else if (section.level >= topLevel && taskOf(section) === undefined) {
      items.push({ ...itemFor(section, []), skip: passedOver(taskHeadings ? "not a task" : "has no boxes") });
    }
  }

  const taskTitles = [...partsByTask.keys()].flatMap((task) => (task ? titleOf(task) : []));
  const areStepsOfPlan = taskHeadings
    ?.values()
    .some((task) => markOf(task) === undefined || numberingOf(titleOf(task)));
  if (!areStepsOfPlan && !areNumbered(taskTitles)) return { items };
  const note = `${name}: each numbered heading is one task. For each box, add --per item.`;
  return {
    items: inTurn(passOverThoseLeftBehind(items)),
    notes: taskTitles.length > 1 ? [note] : [],
    warnings: warningsOfStrayBoxes(outsideTasks, taskTitles, name),
  };
}
