// What `edit` does to a file's text. Pi's own rewrites the whole file's line endings, quotes and trailing spaces.
type Edit = { oldText: string; newText: string };
type Splice = { start: number; end: number; text: string };

/** Characters that a model copies out as one another. */
const LOOKALIKES = ["'‘’‚‛", '"“”„‟', "-‐‑‒–—―−", " \u00a0\u2002\u2003\u2009\u202f\u3000"];

const exactly = (line: string): string => RegExp.escape(line);
const loosely = (line: string): string =>
  Array.from(line, (char) => `[${LOOKALIKES.find((group) => group.includes(char)) ?? exactly(char)}]`).join("");

function locate(text: string, { oldText, newText }: Edit, index: number): Splice {
  const exact = oldText.split("\n").map(exactly).join("\\r?\\n");
  const loose = oldText.split(/[ \t]*\r?\n/).map(loosely);
  // Spaces at the end of a line may be left out, but those before the text are no part of it.
  for (const pattern of oldText ? [exact, loose.join("[ \\t]*\\r?\\n").replace(/^\[ \\t\]\*/, "")] : []) {
    const [match, another] = text.matchAll(new RegExp(pattern, "gu"));
    if (another) throw new Error(`edits[${index}].oldText occurs more than once. Include more of the lines around it.`);
    if (!match) continue;
    const start = match.index;
    const lineEnd = text.includes("\n", start) ? text.indexOf("\n", start) : text.lastIndexOf("\n");
    // New lines end as the line that they replace does, unless the model writes carriage returns or only removes them.
    const isSpelled = newText.includes("\r") || (oldText !== newText && oldText.replaceAll("\r", "") === newText);
    const ending = text[lineEnd - 1] === "\r" && !isSpelled ? "\r\n" : "\n";
    return { start, end: start + match[0].length, text: newText.replaceAll("\n", ending) };
  }
  throw new Error(`Could not find edits[${index}].oldText. Read the file, and copy the text with its indentation.`);
}

export function replaceIn(text: string, edits: Edit[]): string {
  const lastFirst = edits.map((edit, index) => locate(text, edit, index)).sort((a, b) => b.start - a.start);
  const result = lastFirst.reduce((changed, { start, end, text: fresh }, index) => {
    if (end > (lastFirst[index - 1]?.start ?? end)) throw new Error("Two edits overlap. Make them one.");
    return changed.slice(0, start) + fresh + changed.slice(end);
  }, text);
  if (result === text) throw new Error("These edits change nothing.");
  return result;
}
