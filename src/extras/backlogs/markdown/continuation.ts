// A line that goes on with the list item above it though it is not indented, which CommonMark calls a lazy continuation.
import { BOX, BULLET, type Line, opensFence } from "./lines.ts";

/** A heading, a table's row, HTML, a rule, or a link's definition. */
const OTHER_BLOCK = /^(#{1,6} |\||<[!/a-z]|[-=*_ ]+$|\[[^\]]+\]: )/i;
/** Such as `Done:`, `**Later**` or `Backend`. */
const LABEL = /:[*_]*$|^\*.*\*$|^\p{Lu}[\p{L}\d]*( [\p{L}\d]+){0,2}$/u;
const OTHER_MARK = /^[ >]*([☐☑☒⬜🔲□◻✅]|TODO\b)/u;
/** This gives the state of the heading above it. */
const STATUS = /^\W{0,8}status\W{0,4}:/i;

export const withoutMargin = (text: string): string => text.replace(/^[ >]+/, "");
const marginOf = (text: string): string => text.slice(0, text.length - withoutMargin(text).length);
const quoteDepthOf = (text: string): number => marginOf(text).split(">").length - 1;
const isEntry = (text: string): boolean => BOX.test(text) || BULLET.test(text) || OTHER_MARK.test(text);

function isParagraphText({ text, isFenced }: Line): boolean {
  const words = withoutMargin(text);
  return words !== "" && !isFenced && !opensFence(text) && !OTHER_BLOCK.test(words);
}

/** People put a label over the next list with no blank line before it, whatever CommonMark makes of that. */
function isLabelOfList(previous: string, text: string, next: string): boolean {
  const words = withoutMargin(text);
  const leadsToSubBullets = /^\p{Ll}/u.test(words) && marginOf(next).length > marginOf(previous).length;
  return LABEL.test(words) && isEntry(next) && !leadsToSubBullets;
}

/** Whether the line at this index goes on with the paragraph above it, as a line that was wrapped does. */
export function continuesParagraph(lines: Line[], at: number): boolean {
  const previous = lines[at - 1];
  const line = lines[at];
  if (!previous || !line || !isParagraphText(previous) || !isParagraphText(line)) return false;
  if (isEntry(line.text) || STATUS.test(line.text)) return false;
  if (quoteDepthOf(line.text) > quoteDepthOf(previous.text)) return false;
  const next = lines.slice(at + 1, at + 3).find(({ text }) => text !== "");
  return !isLabelOfList(previous.text, line.text, next?.text ?? "");
}
