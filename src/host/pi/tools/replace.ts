// What `edit` does to a file's text. Pi's own rewrites the whole file's line endings, quotes and trailing spaces.
type Edit = { oldText: string; newText: string };
type Splice = { start: number; end: number; replacement: string };

/** Characters that a model copies out as one another. */
const LOOKALIKES = ["'‘’‚‛", '"“”„‟', "-‐‑‒–—―−", " \u00a0\u2002\u2003\u2009\u202f\u3000"];

const LINE_BREAK = "\\r?\\n";
const TRAILING_SPACES = "[ \\t]*";

/** Matches the text with either kind of line break. */
const exactPattern = (text: string): string =>
  text
    .split("\n")
    .map((line) => RegExp.escape(line))
    .join(LINE_BREAK);

/** Also matches lookalike characters, and any spaces at the end of a line. */
function loosePattern(text: string): string {
  const classOf = (char: string): string =>
    `[${LOOKALIKES.find((group) => group.includes(char)) ?? RegExp.escape(char)}]`;
  const lines = text.split(/[ \t]*\r?\n/).map((line) => Array.from(line, classOf).join(""));
  const pattern = lines.join(TRAILING_SPACES + LINE_BREAK);
  // If the text starts with a line break, the spaces before that break are not the text's to replace.
  return pattern.startsWith(TRAILING_SPACES) ? pattern.slice(TRAILING_SPACES.length) : pattern;
}

/** New lines end as the line at `position` does, unless the edit writes carriage returns, or only removes them. */
function lineEndingFor(text: string, position: number, { oldText, newText }: Edit): string {
  const onlyRemovesReturns = oldText !== newText && oldText.replaceAll("\r", "") === newText;
  if (newText.includes("\r") || onlyRemovesReturns) return "\n";
  const nextBreak = text.indexOf("\n", position);
  const nearestBreak = nextBreak >= 0 ? nextBreak : text.lastIndexOf("\n");
  return text[nearestBreak - 1] === "\r" ? "\r\n" : "\n";
}

/** For each new line, the index of the old line that it repeats, if any. Lines at either end are paired first. */
function pairLines(oldLines: string[], newLines: string[]): (number | undefined)[] {
  const shorter = Math.min(oldLines.length, newLines.length);
  let head = 0;
  while (head < shorter && oldLines[head] === newLines[head]) head++;
  let tail = 0;
  while (head + tail < shorter && oldLines.at(-1 - tail) === newLines.at(-1 - tail)) tail++;
  const middle = [...oldLines.keys()].slice(head, oldLines.length - tail);
  const unpaired = Map.groupBy(middle, (index) => oldLines[index]);
  return newLines.map((line, index) => {
    if (index < head) return index;
    if (index >= newLines.length - tail) return index + oldLines.length - newLines.length;
    return unpaired.get(line)?.shift();
  });
}

/** The new text, in which each line that the edit only repeats is as the file has it, and not as the model copied it. */
function replacementFor(text: string, match: RegExpExecArray, edit: Edit): string {
  const lineEnding = lineEndingFor(text, match.index, edit);
  const ownLines = match[0].split("\n");
  const newLines = edit.newText.split("\n");
  const pairs = pairLines(edit.oldText.split("\n"), newLines);
  const endsInMidLine = /[^\r\n]/.test(text.charAt(match.index + match[0].length));

  const lines = newLines.map((line, index) => {
    const paired = pairs[index];
    const isLast = index === newLines.length - 1;
    if (paired === undefined) return isLast ? line : line + lineEnding;
    const own = ownLines[paired] ?? line;
    const wasLast = paired === ownLines.length - 1;
    if (wasLast) return isLast ? own : own + lineEnding;
    if (!isLast) return `${own}\n`;
    // The line now ends where the match does. If more text follows there, the line's trailing spaces would be in its way.
    const withoutReturn = own.replace(/\r$/, "");
    return endsInMidLine ? withoutReturn.slice(0, line.length) : withoutReturn;
  });
  return lines.join("");
}

function locate(text: string, edit: Edit, index: number): Splice {
  const patterns = edit.oldText === "" ? [] : [exactPattern(edit.oldText), loosePattern(edit.oldText)];
  for (const pattern of patterns) {
    const [match, another] = text.matchAll(new RegExp(pattern, "gu"));
    if (another) throw new Error(`edits[${index}].oldText occurs more than once. Include more of the lines around it.`);
    if (!match) continue;
    const replacement = replacementFor(text, match, edit);
    return { start: match.index, end: match.index + match[0].length, replacement };
  }
  throw new Error(`Could not find edits[${index}].oldText. Read the file, and copy the text with its indentation.`);
}

export function replaceIn(text: string, edits: Edit[]): string {
  const splices = edits.map((edit, index) => locate(text, edit, index)).sort((a, b) => a.start - b.start);
  let result = "";
  let copiedUpTo = 0;
  for (const { start, end, replacement } of splices) {
    if (start < copiedUpTo) throw new Error("Two edits overlap. Make them one.");
    result += text.slice(copiedUpTo, start) + replacement;
    copiedUpTo = end;
  }
  result += text.slice(copiedUpTo);
  if (result === text) throw new Error("These edits change nothing.");
  return result;
}
