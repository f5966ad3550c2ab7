// What every reader in backlogs/ takes and gives. A reader turns text into items, and each open item becomes a unit.
import type { Per } from "../../protocol/contract.ts";
import { sha256 } from "../../protocol/text.ts";
import { isUnitId } from "../../protocol/unit-id.ts";
import type { Skip } from "./skip.ts";

export interface Input {
  text: string;
  /** The name in messages: a path as it was given, `-`, or the flag that gave a command. */
  name: string;
  /** A file that a person named, a file that was found in a folder, or text with no file name to tell its format. */
  from: "file" | "folder" | "stream";
  per?: Per;
}

export interface Item {
  /** The id of the item's unit, unless another task has taken that id. */
  id: string;
  objective: string;
  /** The objective up to its first unindented line, if it has one. A unit on record may have been given only this. */
  indentedPart?: string;
  /** The file and the line or entry, for messages. */
  place: string;
  context?: string;
  /** The number of the issue that the landing closes. */
  closes?: number;
  /** The forge says that the issue was reopened. It says the same after the first time and after the tenth. */
  isReopened?: boolean;
  /** Absent for an open item. */
  skip?: Skip;
  /** The name by which other items refer to this one, in the four lists below. */
  key?: string;
  /** The dependencies that the item states. */
  after?: string[];
  /** The dependencies of each of its parents. Siblings share these lists, which could be too large to copy. */
  parentsAfter?: string[][];
  /** The items that come first only because of the order of the list. */
  follows?: string[];
  /** The items that this one stands for, as an epic does. To wait for this item is to wait for its parts. */
  parts?: string[];
  /** The bullets and headings that the item is under, the nearest first. Present only if `id` is made from its text. */
  enclosing?: string[];
  /** How often the same line is also in the file as done, beside the item or in a column of finished work. */
  repeats?: number;
}

/** One way to divide a text into items. */
export interface Cut {
  items: Item[];
  /** How the text was read, and how it could be read instead. */
  notes?: string[];
  warnings?: string[];
  /** No list was found, so the whole text is one task. */
  isProse?: boolean;
  /** The text is only part of a backlog, so a task that is not in it may still be open. */
  isExcerpt?: boolean;
}

export interface Backlog extends Cut {
  format: "markdown" | "task-file" | "issues" | "beads" | "task-master" | "ralph" | "records" | "text";
  /** Whether an id names one task wherever it is found, as a tracker's does, or only within this list. */
  idScope: "global" | "local";
  /** A Markdown title, a Ralph feature or a Task Master tag. It is also a line of each item's context. */
  title?: string;
  headings?: string[];
  /** The lines that say where links such as `[the design][1]` lead. */
  linkDefinitions?: string;
  /** The same text as each value of `--per` would cut it. */
  otherCuts?: () => (Backlog & { per: Per })[];
}

/** A backlog, with the file or the command that it came from. A file in the repository is named from its root. */
export type SourcedBacklog = Backlog & { file?: string; command?: string; per?: Per };

export const isOpen = ({ skip }: Item): boolean => skip === undefined;

/** False for an item whose id was written by a person or a tracker. */
export const hasIdFromText = ({ enclosing }: Item): boolean => enclosing !== undefined;

/** A slug of the line, and six hex digits that tell similar lines apart. */
export function idFromText(line: string): string {
  const unaccented = line.normalize("NFKD").replace(/\p{M}/gu, "");
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g) ?? ["task"];
  const slug = words.join("-").slice(0, 32).replace(/-$/, "");
  return `${slug}-${sha256(line).slice(0, 6)}`;
}

export const asUnitId = (name: string): string => (isUnitId(name) ? name : idFromText(name));
export const firstLineOf = (text: string): string => text.split("\n", 1)[0] ?? "";

/** Whether `count` is more than half of `total`. */
export const isMost = (count: number, total: number): boolean => count * 2 > total;
