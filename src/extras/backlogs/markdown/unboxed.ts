// Where a file has boxes, only they are tasks. This finds what else in it looks like one, so that the person is told.
import { listed } from "../../../protocol/text.ts";
import { namesTasks } from "../rows/nested-lists.ts";
import { folded, meansUnfinished, TICK } from "../words.ts";
import { Columns } from "./columns.ts";
import { BOX, type Line } from "./lines.ts";
import { outline } from "./outline.ts";
import { openRowsIn } from "./per-row.ts";
import {
  type Entry,
  hasTasks,
  isTask,
  markOf,
  pathTo,
  type Section,
  tasksIn,
  titleOf,
  titleOfEntry,
} from "./section.ts";

const DRAWN_BOX = /^[☐⬜🔲□◻]/u;
/** A bullet that is a label, a field such as `Note: …`, only a link, struck out, or wholly in italics. */
const REMARK = /:\W{0,4}$|^\W*\p{L}+\W{0,2}:|^\[[^\]]*\]\(\S*$|^~~|^_.*_$/u;

/** The bullets that follow each other with no blank line or prose between them. */
function listsIn(entries: Entry[]): Entry[][] {
  const lists: Entry[][] = [];
  let previous: Entry | undefined;
  for (const entry of entries) {
    const isNext = previous && previous.lines.at(-1) !== "" && previous.line + previous.lines.length === entry.line;
    if (isNext) lists.at(-1)?.push(entry);
    else lists.push([entry]);
    previous = entry;
  }
  return lists;
}

/** `section` is outlined by its bullets, so a sub-bullet is no entry. */
function bulletsLikeTasks(section: Section, lines: Line[], columns: Columns): Entry[] {
  const isBox = ({ line }: Entry): boolean => BOX.test(lines[line - 1]?.text ?? "");
  const holdsBox = (entry: Entry): boolean => isBox(entry) || entry.lines.some((text) => BOX.test(text));
  const entries = section.entries.filter((entry) => isTask(entry) && !columns.skipUnder(section, entry.parents));
  const title = titleOf(section);
  // Beside the boxes under such a heading, a list of its own is notes.
  const isListOfWork = (namesTasks(title) || meansUnfinished(title)) && section.level > 1 && !entries.some(holdsBox);
  return listsIn(entries).flatMap((list) => {
    const isAmongTasks = isListOfWork || list.some(isBox);
    return list.filter((entry) => {
      const text = titleOfEntry(entry);
      if (holdsBox(entry) || TICK.test(text)) return false;
      return DRAWN_BOX.test(text) || (isAmongTasks && !REMARK.test(text.slice(0, 500)));
    });
  });
}

function placesOfBullets(lines: Line[], name: string): string[] {
  const sections = outline(lines, { entries: "bullets" });
  const columns = new Columns(sections);
  return sections.flatMap((section) => bulletsLikeTasks(section, lines, columns)).map(({ line }) => `${name}:${line}`);
}

/** A table may only sum up the file's boxes or headings. */
function placesOfRows(sections: Section[], name: string): string[] {
  const rows = openRowsIn(sections, name);
  if (rows.length === 0) return [];
  const wordsOf = (title: string): string => folded(title.replace(/^\W*\p{L}*[ -]?\d[\d.]*/u, ""));
  const titles = new Set([...tasksIn(sections).map(titleOfEntry), ...sections.map(titleOf)].map(wordsOf));
  titles.delete("");
  return rows.filter(({ title }) => !titles.has(wordsOf(title))).map(({ row }) => row.place);
}

function placesOfHeadings(sections: Section[], name: string): string[] {
  const withBoxes = new Set(sections.filter(hasTasks).flatMap(pathTo));
  const unread = sections.filter((section) => markOf(section) === "" && !withBoxes.has(section));
  return unread.map(({ line }) => `${name}:${line}`);
}

/** `sections` are outlined by their boxes. */
export function warningsOfUnboxedTasks(lines: Line[], sections: Section[], name: string): string[] {
  const places = [
    ...placesOfBullets(lines, name),
    ...placesOfRows(sections, name),
    ...placesOfHeadings(sections, name),
  ];
  if (places.length === 0) return [];
  return [
    `${name} has boxes, so only they are run, and not what looks like a task at ${listed(places, 5)}. To run one, write it as "- [ ] …".`,
  ];
}
