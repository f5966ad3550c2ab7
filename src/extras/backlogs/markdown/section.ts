// The parts of a Markdown file's outline: sections, and the list entries in them.

/** A box or a bullet. */
export interface Entry {
  line: number;
  /** Its title, and then the lines that are indented under it or go on with it. */
  lines: string[];
  /** The index in `lines` of the first that goes on with it and was not indented. */
  firstUnindented?: number;
  /** The titles of the nearest bullets and labels that it is under, the outermost first. */
  parents: string[];
  isBox: boolean;
  /** What is in the box. Empty for an empty box, and for a bullet. */
  mark: string;
  /** Whether its bullet is a number. */
  isOrdered: boolean;
  /** Whether it is an acceptance criterion, and so no task. */
  isCriterion: boolean;
}

/** `heading` is the whole line, such as `## Title`. What comes before the first heading has level 0 and line 0. */
export type Heading = { heading: string; level: number; line: number };

/** The lines from one heading to the next. */
export interface Section extends Heading {
  /** The sections that this one is nested in, the outermost first. */
  above: Section[];
  text: string;
  /** The text without its tasks. */
  prose: string;
  entries: Entry[];
}

export const titleOf = ({ heading, level }: Heading): string => heading.slice(level + 1);
/** What is in the box that starts a title, as in `## [x] Export`. Undefined if there is no box. */
export const markOf = (heading: Heading): string | undefined =>
  /^\[([ xX✓✔~/-]?)\] /.exec(titleOf(heading))?.[1]?.trim();
export const pathTo = (section: Section): Section[] => [...section.above, section];

export const titleOfEntry = ({ lines }: Entry): string => lines[0] ?? "";
export const isTicked = ({ mark }: Pick<Entry, "mark">): boolean => /^[xX✓✔✅☑]/u.test(mark);
export const hasText = ({ lines }: Entry): boolean => lines.some((text) => text !== "");

/** Whether the entry is a task, open or done. */
export const isTask = (entry: Entry): boolean => !entry.isCriterion && hasText(entry);
export const hasTasks = ({ entries }: Section): boolean => entries.some(isTask);
export const tasksIn = (sections: Section[]): Entry[] => sections.flatMap(({ entries }) => entries.filter(isTask));

/** In Kiro's numbered plans `[-]` is a task that was begun, and `[~]` one that is queued. */
export const hasKirosMark = (mark: string, title: string): boolean => /[-~]/.test(mark) && /^\W*\d/.test(title);
