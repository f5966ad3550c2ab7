// Finds the headings of a Markdown file, carelessly spaced ones too.
import { oneLine } from "../../../protocol/text.ts";
import { meansFinished } from "../words.ts";
import { BOX, BULLET, indentOf, type Line } from "./lines.ts";
import type { Heading } from "./section.ts";

const HEADING = /^#{1,6} /;
const DEEPEST_INDENT = 3;

/** The line without any closing `#`s. A title that is underlined is given its `#` or `##`. */
function withHashes(text: string, previous = "", next = ""): string {
  const mayBeUnderlined = previous === "" && /^\p{L}/u.test(text);
  if (mayBeUnderlined && /^=+$/.test(next)) return `# ${text}`;
  if (mayBeUnderlined && /^--+$/.test(next)) return `## ${text}`;
  return text.replace(/ #+$/, "");
}

/** `##Done` is a heading. `#Export` may be a tag, so it is one only after a blank line, in a file with no better. */
function withSpaceAfterHashes(text: string, followsBlankLine: boolean, hasSpacedHeadings: boolean): string {
  const [, hashes, title = ""] = /^(#{1,6})(\p{L}.*)/u.exec(text) ?? [];
  if (hashes === undefined) return text;
  const isTitle = followsBlankLine && /^\p{Lu}/u.test(title) && (!hasSpacedHeadings || meansFinished(title));
  return hashes.length > 1 || isTitle ? `${hashes} ${title}` : text;
}

export function headingsIn(lines: Line[]): Heading[] {
  const headings: Heading[] = [{ heading: "", level: 0, line: 0 }];
  const hasSpacedHeadings = lines.some(({ text, isFenced }) => !isFenced && HEADING.test(text));
  /** A line that is indented this far is part of the list item above it. */
  let itemIndent = Infinity;
  for (const [at, { text, line, isFenced }] of lines.entries()) {
    const indent = indentOf(text);
    if (isFenced || text === "" || indent >= itemIndent || indent > DEEPEST_INDENT) continue;
    const previous = lines[at - 1]?.text ?? "";
    const hashed = withHashes(text, previous, lines[at + 1]?.text).trimStart();
    const heading = withSpaceAfterHashes(hashed, previous === "", hasSpacedHeadings);
    const isHeading = HEADING.test(heading);
    if (isHeading) headings.push({ heading: oneLine(heading, 500), level: heading.indexOf(" "), line });
    if (BULLET.test(text) || BOX.test(text)) itemIndent = indent + 2;
    else if (isHeading || previous === "") itemIndent = Infinity;
  }
  return headings;
}
