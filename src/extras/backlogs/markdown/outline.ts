// Markdown as sections, each with its prose and its list entries. Bun's parser does not serve here: it gives no line
// numbers, and takes a carelessly spaced box for prose.
import { oneLine } from "../../../protocol/text.ts";
import { CRITERIA } from "../words.ts";
import { continuesParagraph, withoutMargin } from "./continuation.ts";
import { headingsIn } from "./headings.ts";
import { BOX, BULLET, indentOf, type Line } from "./lines.ts";
import { type Entry, type Heading, hasKirosMark, type Section } from "./section.ts";

export interface Options {
  entries: "boxes" | "bullets";
  /** Whether an entry with this title is an entry of its own even when it is indented under another. */
  standsAlone?: (title: string) => boolean;
  /** Takes acceptance criteria for tasks like any other. */
  ignoresCriteria?: boolean;
}

const MOST_PARENTS = 3;

/** Such as "Acceptance criteria:", "**Task 2 done when**" or "Criteria for the export". */
const NAMES_CRITERIA = new RegExp(`^\\P{L}*(\\w+ \\d\\P{L}*)?(${CRITERIA})(\\P{L}*$| \\(| for )`, "iu");
/** A heading may go on to say what the criteria are for. In prose, such a suffix is a criterion itself. */
const SUFFIX_OF_CRITERIA = /(?<=\w criteria|definition of done)(:| [-–—] | checklist).*/i;

const namesCriteria = (text: string): boolean => text.length < 120 && NAMES_CRITERIA.test(text);

/** A line that matches `BOX` or `BULLET`. */
type EntryLine = { margin: string; mark: string; title: string };

/** A bullet or a line of prose that later lines may be nested in. */
interface Parent {
  depth: number;
  /** Empty for prose that does not end like a label, in `:` or `*`. */
  label: string;
  /** Whether it is a task or is nested in one. What is nested in it is then no prose. */
  isInTask: boolean;
  /** Whether the entries that are nested in it are criteria. */
  holdsCriteria: boolean;
  /** Whether one of those criteria has come with no blank line before it. */
  isTight?: boolean;
}

/** A bullet is one step deeper than prose at the same indentation, so that a list nests under its label. */
const depthOf = (text: string, isBullet: boolean): number => indentOf(text) * 2 + (isBullet ? 1 : 0);

/** Adds the lines between two headings to a section. */
class SectionReader {
  /** The outermost first. */
  private readonly parents: Parent[] = [];
  /** The open task that takes in the lines which are indented under it. */
  private task?: { margin: string; entry: Entry };
  private followsBlankLine = true;

  constructor(
    private readonly section: Section,
    private readonly options: Options,
    private readonly isUnderCriteriaHeading: boolean,
  ) {}

  /** Whether the last line was part of a task, open or not. */
  private get isInTask(): boolean {
    return this.task !== undefined || this.parents.at(-1)?.isInTask === true;
  }

  /** `isWrapped`: the line goes on with the paragraph above it. */
  read(line: Line, isWrapped: boolean): void {
    this.section.text += `${line.text}\n`;
    // A finished task keeps no lines, and a sentence after one may be meant for the tasks that follow.
    const mayBeNote = !this.task && /^\p{Lu}/u.test(line.text);
    if (isWrapped && this.isInTask && !mayBeNote && !namesCriteria(line.text)) this.addWrappedLine(line);
    else this.addLine(line);
  }

  /** Only an open task keeps its lines. */
  private addWrappedLine(line: Line): void {
    if (!this.task) return;
    const { margin, entry } = this.task;
    if (this.isNested(margin, line, undefined)) {
      entry.lines.push(line.text.slice(margin.length));
      return;
    }
    entry.firstUnindented ??= entry.lines.length;
    entry.lines.push(`  ${withoutMargin(line.text)}`);
  }

  private addLine(line: Line): void {
    const entryLine = this.asEntryLine(line.text);
    this.continueOrEndTask(line, entryLine);
    if (!this.task && line.text !== "" && !line.isFenced) this.addOutsideTask(line, entryLine);
    if (!this.isInTask) this.section.prose += `${line.text}\n`;
    this.followsBlankLine = line.text === "";
  }

  private asEntryLine(text: string): EntryLine | undefined {
    const match = (this.options.entries === "boxes" ? BOX : BULLET).exec(text);
    if (!match) return undefined;
    const [, margin = "", mark = "", title = ""] = match;
    return { margin, mark, title };
  }

  private continueOrEndTask(line: Line, entryLine: EntryLine | undefined): void {
    if (!this.task) return;
    const { margin, entry } = this.task;
    if (this.isNested(margin, line, entryLine)) entry.lines.push(line.text.slice(margin.length));
    else if (line.isFenced) entry.lines.push(line.text);
    else this.task = undefined;
  }

  /** Whether the line belongs to the task that has this margin. */
  private isNested(margin: string, { text, isFenced }: Line, entryLine: EntryLine | undefined): boolean {
    const isBlank = text === margin.trimEnd();
    if (!entryLine) return isBlank || text.startsWith(`${margin} `);
    // An entry that is only one space deeper is a carelessly spaced neighbour.
    if (!text.startsWith(`${margin}  `)) return false;
    return isFenced || !this.options.standsAlone?.(entryLine.title);
  }

  /** Drops the parents that a line of this depth is not nested in. */
  private leaveParents(depth: number): void {
    const { parents, section } = this;
    parents.length = parents.findLastIndex((parent) => parent.depth < depth) + 1;
    const nearest = parents.at(-1);
    const isBesideCriteriaLabel = nearest?.holdsCriteria && nearest.depth === depth - 1;
    const isAmongTasks = section.entries[0]?.isCriterion === false;
    if (!isBesideCriteriaLabel || !isAmongTasks) return;
    // Indentation does not say where these criteria end. A blank line does, unless one has come before each of them.
    if (!this.followsBlankLine) nearest.isTight = true;
    else if (nearest.isTight) parents.pop();
  }

  private addOutsideTask({ text, line }: Line, entryLine: EntryLine | undefined): void {
    const isBullet = entryLine !== undefined || BULLET.test(text);
    const depth = depthOf(text, isBullet);
    this.leaveParents(depth);
    const nearest = this.parents.at(-1);
    const isCriterion = this.isUnderCriteriaHeading || nearest?.holdsCriteria === true;

    if (entryLine) {
      const { margin, mark, title } = entryLine;
      const entry: Entry = {
        line,
        lines: [title],
        parents: this.parents.slice(-MOST_PARENTS).flatMap(({ label }) => (label === "" ? [] : label)),
        isBox: this.options.entries === "boxes",
        mark,
        isOrdered: /^[ >]*\d/.test(text),
        isCriterion,
      };
      this.section.entries.push(entry);
      const mayBeOpen = mark === "" || hasKirosMark(mark, title);
      if (mayBeOpen && !isCriterion) {
        this.task = { margin, entry };
        return;
      }
    }
    const isLabel = isBullet || /[:*]$/.test(text);
    this.parents.push({
      depth,
      label: isLabel ? oneLine(entryLine?.title ?? text) : "",
      isInTask: !isCriterion && (entryLine !== undefined || nearest?.isInTask === true),
      holdsCriteria: isCriterion || (!this.options.ignoresCriteria && namesCriteria(text)),
    });
  }
}

/** The headings that occur twice or more under one parent. */
function repeatedAmong(headings: Heading[]): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  let path: Heading[] = [];
  for (const each of headings) {
    path = path.filter(({ level }) => level < each.level);
    const key = `${path.at(-1)?.line} ${each.heading}`;
    if (seen.has(key)) repeated.add(each.heading);
    seen.add(key);
    path.push(each);
  }
  return repeated;
}

/** A heading of criteria opens no section. It and all that is under it join the section that they are about. */
export function outline(lines: Line[], options: Options): Section[] {
  const headings = headingsIn(lines);
  const repeated = repeatedAmong(headings);
  const sections: Section[] = [];
  let path: Section[] = [];
  /** The level of the heading of criteria that we are under, if we are under one. */
  let criteriaLevel: number | undefined;
  for (const [index, { heading, level, line }] of headings.entries()) {
    if (criteriaLevel === undefined || level <= criteriaLevel) {
      const opensCriteria = !options.ignoresCriteria && namesCriteria(heading.replace(SUFFIX_OF_CRITERIA, ""));
      criteriaLevel = opensCriteria ? level : undefined;
    }
    const areCriteria = criteriaLevel !== undefined;
    // Criteria that follow each task, under a heading of the task's own level, are about that task.
    const isAboutSibling = areCriteria && repeated.has(heading);
    path = path.filter((outer) => outer.level < level || (isAboutSibling && outer.level === level));

    let section = areCriteria ? path.at(-1) : undefined;
    if (!section) {
      section = { heading, level, line, above: path, text: "", prose: "", entries: [] };
      sections.push(section);
      path = [...path, section];
    }
    // Lines count from 1, so `line` is the index of the line after the heading.
    const start = areCriteria ? line - 1 : line;
    const end = (headings[index + 1]?.line ?? Infinity) - 1;
    const reader = new SectionReader(section, options, areCriteria);
    const own = lines.slice(start, end);
    for (const [at, each] of own.entries()) reader.read(each, continuesParagraph(own, at));
  }
  return sections;
}
