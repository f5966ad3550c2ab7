// Markdown as numbered lines, each known to be inside or outside a code fence or a comment.
import { badInput } from "../../../protocol/errors.ts";
import { printable } from "../../../protocol/text.ts";
import { refuseTooManyEntries } from "../limits.ts";

/** `isFenced`: the line is in a code fence or an HTML comment, so it is neither a heading nor an entry. */
export type Line = { text: string; line: number; isFenced: boolean };

const MOST_LINES = 200_000;

const MARGIN = "([ >]*)";
const BULLET_OR_NONE = String.raw`(?:(?:[-*+]|\d{1,9}[.)]) *|(?=\[[ xX✓✔~/-]?\] ?\S))`;
const MARK_IN_BRACKETS = String.raw`\[ *(?:([a-zX~/?!<>*.+=-]|\p{So}\ufe0f?) *)?\]`;
/** `[x](url)`, `[x][1]` and `[x]: url` are links. `[ ]` is a box whatever follows it. */
const IS_NO_LINK = String.raw`(?:(?<=\[ \])|(?![([:]))`;

/**
 * Captures the margin, the mark in the box, and the title. It is looser than GitHub about spaces, since an item that
 * is skipped in silence is work lost.
 */
export const BOX = new RegExp(`^${MARGIN}${BULLET_OR_NONE}${MARK_IN_BRACKETS}${IS_NO_LINK} *(.*)$`, "su");
/** Captures the same three, with an empty mark. A rule such as `* * *` is no bullet. */
export const BULLET = /^([ >]*)(?:[-*+•]|\d{1,9}[.)]) +(?![-* ]*$)()(.*)$/s;

const OPENING_FENCE = /^[ >]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})/;
const CLOSING_FENCE = /^[ >]*(`+|~+)$/;

export const opensFence = (text: string): boolean => OPENING_FENCE.test(text);
export const indentOf = (text: string): number => text.length - text.trimStart().length;

/** A code fence or a comment that has not ended yet. */
interface Block {
  line: number;
  endsAt(text: string): boolean;
  hidesBox: boolean;
}

function blockOpenedBy(text: string, line: number): Block | undefined {
  const fence = OPENING_FENCE.exec(text)?.[1];
  if (fence) return { line, hidesBox: false, endsAt: (later) => CLOSING_FENCE.test(later) && later.endsWith(fence) };
  const opensComment = /^[ >]*<!--/.test(text) && !text.includes("-->");
  if (opensComment) return { line, hidesBox: false, endsAt: (later) => later.includes("-->") };
  return undefined;
}

/** A tab in the indentation counts as four spaces. */
function withPlainSpaces(raw: string): string {
  const indented = raw.replace(/^\s+/, (margin) => margin.replaceAll("\t", "    "));
  return indented.replace(/[\t\u00a0]/g, " ").trimEnd();
}

export function linesOf(markdown: string, name: string): Line[] {
  const rawLines = printable(markdown)
    .normalize("NFC")
    .split("\n", MOST_LINES + 1);
  if (rawLines.length > MOST_LINES) throw badInput(`${name} has over 200,000 lines.`, "Split it into smaller files.");
  refuseTooManyEntries(rawLines.filter((raw) => raw.startsWith("#") || BOX.test(raw)).length, name);

  const lines: Line[] = [];
  let block: Block | undefined;
  for (const [at, raw] of rawLines.entries()) {
    const text = withPlainSpaces(raw);
    lines.push({ text, line: at + 1, isFenced: block !== undefined });
    if (block) {
      block.hidesBox ||= BOX.test(text);
      if (block.endsAt(text)) block = undefined;
    } else {
      block = blockOpenedBy(text, at + 1);
    }
  }
  if (block?.hidesBox)
    throw badInput(`${name}:${block.line}: this code fence or comment never ends, and hides tasks.`, "Close it.");
  return lines;
}
