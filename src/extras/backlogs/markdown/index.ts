// Chooses how a Markdown file is cut into items: an entry, a heading, a table's row or the whole file at a time.
import { parse as parsePath } from "node:path";
import type { Per } from "../../../protocol/contract.ts";
import { listed } from "../../../protocol/text.ts";
import { asUnitId, type Backlog, type Cut, type Input, type Item, idFromText } from "../backlog.ts";
import { MOST_UNITS } from "../limits.ts";
import { passedOver, TICKED } from "../skip.ts";
import { isBoard, isColumn, isInColumn } from "./columns.ts";
import { BOX, BULLET, type Line, linesOf } from "./lines.ts";
import { numberingOf } from "./numbering.ts";
import { outline } from "./outline.ts";
import { perEntry } from "./per-entry.ts";
import { perHeading } from "./per-heading.ts";
import { perRow } from "./per-row.ts";
import { type Entry, hasTasks, isTask, isTicked, pathTo, type Section, titleOf } from "./section.ts";
import { taskHeadingsOf } from "./task-headings.ts";
import { warningsOfUnboxedTasks } from "./unboxed.ts";

/** The input, outlined by its boxes. */
type Document = Input & { lines: Line[]; sections: Section[]; boxes: Entry[] };

const FRONT_MATTER = /^---\n[\w-]+:.*?\n---\n/s;
const THREE_LINES_IN_A_ROW = /\S\n\S.*\n\S/;
const TABLE = /^\|.*\n\|[-: |]+$/m;
const LINK_DEFINITION = /^\[[^\]\n]{1,100}\]: +\S{1,300}$/gm;
const MOST_LINK_DEFINITIONS = 100;

const withWarning = (cut: Cut, warning: string): Cut => ({ ...cut, warnings: [...(cut.warnings ?? []), warning] });

export function wholeFile({ text, name, from }: Input): Item {
  const id = from === "stream" ? idFromText(text.trim()) : asUnitId(parsePath(name).name);
  return { id, objective: text.trim(), place: name };
}

/** The whole file as one item, which is done if it has boxes and all of them are ticked. */
function asOneItem(document: Document): Item {
  const { boxes } = document;
  return { ...wholeFile(document), skip: boxes.length > 0 && boxes.every(isTicked) ? TICKED : undefined };
}

/** On a board with no boxes, the tasks are the bullets in its columns, and not those of a legend beside them. */
function perBulletOnBoard(sections: Section[], name: string): Cut {
  const first = sections.findIndex(isColumn);
  const last = sections.findLastIndex(isColumn);
  const columnLevel = sections[first]?.level ?? 0;
  // A heading between two known columns is a column too, whatever it is called.
  const isOnBoard = (section: Section, at: number): boolean =>
    isInColumn(section) || (at > first && at < last && section.level >= columnLevel);
  const board = sections.map((section, at) => (isOnBoard(section, at) ? section : { ...section, entries: [] }));
  const cut = perEntry(board, name);
  const offBoard = sections.filter((section, at) => !isOnBoard(section, at) && hasTasks(section));
  if (offBoard.length === 0) return cut;
  const titles = offBoard.map((section) => `"${titleOf(section)}"`);
  const warning = `${name}: the bullets under ${listed(titles, 3)} are in no column of the board, and are not run. To run them too, add --per item.`;
  return withWarning(cut, warning);
}

/** For a file in which no box is a task. It may have bullets, tables, or boxes that are criteria. */
function cutWithoutBoxes(document: Document): Cut {
  const { text, name, per, from, sections } = document;
  // The lines of the front matter are emptied and kept, so that line numbers stay true.
  const body = text.replace(FRONT_MATTER, (matter) => matter.replace(/.+/g, ""));
  const byBullets = outline(linesOf(body, name), { entries: "bullets" });
  const hasBullets = byBullets.some(hasTasks);
  if (per === "item" && hasBullets) return perEntry(byBullets, name);

  const listsOfCriteria = sections.filter(({ entries }) => entries.length > 0).length;
  if (from === "folder") {
    // Nobody named this file, so it may be any document.
    if (listsOfCriteria === 0) return { items: [{ ...asOneItem(document), skip: passedOver("has no task list") }] };
  } else {
    const byRows = per === "heading" ? undefined : perRow(sections, name);
    if (byRows) return byRows;
    if (per === undefined && hasBullets && isBoard(byBullets)) return perBulletOnBoard(byBullets, name);
  }

  const mayBeTaskPerLine = from === "stream" && THREE_LINES_IN_A_ROW.test(text.slice(0, 2000));
  const mayBeList = hasBullets || mayBeTaskPerLine || listsOfCriteria > 1 || TABLE.test(text);
  const warning = `${name} has no task list, so it is one objective. To split it, add --per item or --per heading.`;
  return {
    items: [asOneItem(document)],
    warnings: mayBeList ? [warning] : [],
    isExcerpt: from === "stream",
    isProse: listsOfCriteria === 0,
  };
}

/** Such as `2.1 Store it`. */
function isSubtask(title: string): boolean {
  const numbering = numberingOf(title);
  return numbering?.word === "" && numbering.digits.includes(".");
}

/** In a numbered plan a subtask is an item of its own, however it is indented. */
function perBox({ name, lines, sections, boxes }: Document): ReturnType<typeof perEntry> {
  const hasSubtasks = boxes.some((box) => box.lines.some((text) => isSubtask(BOX.exec(text)?.[3] ?? "")));
  if (hasSubtasks) {
    const plan = perEntry(outline(lines, { entries: "boxes", standsAlone: isSubtask }), name);
    if (plan.isNumbered) return plan;
  }
  return perEntry(sections, name);
}

/** The heading that holds every box, if it comes after prose, as the checklist of a single task does. */
function checklistIn(sections: Section[]): Section | undefined {
  const [first, ...others] = sections.filter(hasTasks);
  if (!first) return undefined;
  const holder = pathTo(first).findLast((outer) => others.every((other) => pathTo(other).includes(outer)));
  if (!holder || holder.level === 0 || isBoard(sections)) return undefined;
  const earlier = sections.filter(({ line }) => line < holder.line);
  const isBelowTitle = holder.level > 1 || earlier.some(({ level }) => level === 1);
  const followsProse = earlier.some(({ prose }) => /\p{L}/u.test(prose));
  return isBelowTitle && followsProse ? holder : undefined;
}

/** For a file with boxes that are tasks, when nobody has said how to cut it. */
function cutWithBoxes(document: Document): Cut {
  const { name, from, lines, sections } = document;
  const hasBoxesInColumns = sections.some((section) => section.entries.length > 0 && isInColumn(section));
  if (from !== "folder" && !hasBoxesInColumns && isBoard(sections)) {
    const byRows = perRow(sections, name);
    const warning = `${name}: its boxes are in no column of the board, and are not run. To run them instead, add --per item.`;
    if (byRows) return withWarning(byRows, warning);
  }
  const cut = { ...perBox(document), warnings: warningsOfUnboxedTasks(lines, sections, name) };
  // A tool that keeps a tasks.md keeps tasks in it, whatever stands above them.
  if (cut.isNumbered && parsePath(name).name === "tasks") return cut;
  const checklist = checklistIn(sections);
  if (!checklist) return cut;
  const warning = `${name}: each box under "${titleOf(checklist)}" is taken as a task. If they are the steps or the criteria of one task, add --per file.`;
  return withWarning(cut, warning);
}

function cutOf(document: Document): Cut {
  const { text, name, per, from, sections, boxes } = document;
  if (text.trim() === "") return { items: [], warnings: [`${name} is empty.`] };
  if (per === "file") return { items: [asOneItem(document)] };
  if (per === "heading" && sections.length > 1) return perHeading(sections, name);
  if (per === undefined && (from !== "folder" || boxes.length > 0)) {
    const taskHeadings = taskHeadingsOf(sections);
    if (taskHeadings) return perHeading(sections, name, taskHeadings);
  }
  if (boxes.every(({ isCriterion }) => isCriterion)) return cutWithoutBoxes(document);
  if (per === "heading") return { items: [asOneItem(document)] };
  if (per === "item") return perEntry(sections, name);
  return cutWithBoxes(document);
}

/** Each cut that units on record may have been made from. One that could pass the limit on units was never run. */
function allCutsOf(document: Document): (Cut & { per: Per })[] {
  const { name, lines, sections, boxes } = document;
  const hasTaskBoxes = boxes.some(isTask);
  const mostEntries = hasTaskBoxes
    ? boxes.filter((box) => !isTicked(box)).length
    : lines.filter(({ text }) => BULLET.test(text) || BOX.test(text)).length;
  const pers: Per[] = [];
  if (mostEntries <= MOST_UNITS) pers.push("item");
  if (sections.length <= MOST_UNITS) pers.push("heading");
  pers.push("file");
  const cuts = pers.map((per) => ({ ...cutOf({ ...document, per }), per }));
  // Records may hold units that were made from boxes which are now known to be criteria.
  if (!hasTaskBoxes && pers.includes("item"))
    cuts.push({ ...perEntry(outline(lines, { entries: "boxes", ignoresCriteria: true }), name), per: "item" });
  return cuts;
}

export function readMarkdown(input: Input): Backlog {
  const lines = linesOf(input.text, input.name);
  const sections = outline(lines, { entries: "boxes" });
  const document = { ...input, lines, sections, boxes: sections.flatMap(({ entries }) => entries) };
  const titles = sections.filter(({ level }) => level === 1);
  const common: Omit<Backlog, "items"> = {
    format: "markdown",
    idScope: "local",
    title: titles.length === 1 ? titles[0]?.heading : undefined,
    headings: sections.map(({ heading }) => heading),
    linkDefinitions: input.text.match(LINK_DEFINITION)?.slice(0, MOST_LINK_DEFINITIONS).join("\n"),
  };
  return { ...common, ...cutOf(document), otherCuts: () => allCutsOf(document).map((cut) => ({ ...common, ...cut })) };
}
