// A Markdown task list, read as units.
import { badInput } from "../protocol/errors.ts";
import { printable, sha256 } from "../protocol/text.ts";

export interface Task {
  id: string;
  objective: string;
  line: number;
}

/** Looser than GitHub about spaces, since an item that is skipped in silence is work lost. */
const ITEM = /^([ >]*)(?:[-*+]|\d{1,9}[.)]) *\[ *(?:([xX✓✔~/-]) *)?\](?![([:]) *(.*)$/s;
const FENCE = /^[ >]*(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?=[^`]*$)|~{3,})/;
const MOST_UNITS = 10_000;

export function refuseTooMany(count: number): void {
  if (count > MOST_UNITS) throw badInput("A run may take 10,000 units at most.", "Split the backlog.");
}

/** A slug of the line, and six hex digits that tell similar lines apart. */
export function idFor(line: string): string {
  const words = line
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z0-9]+/g) ?? ["task"];
  return `${words.join("-").slice(0, 32).replace(/-$/, "")}-${sha256(line).slice(0, 6)}`;
}

const indentOf = (line: string): number => line.length - line.trimStart().length;

function taskOf([first = "", ...rest]: string[], line: number): Task {
  const [marker = "", id] = /\{#([^{}]*)\}$/.exec(first) ?? [];
  const margin = rest.reduce((least, text) => (text ? Math.min(least, indentOf(text)) : least), Infinity);
  const lines = [first.slice(0, first.length - marker.length).trim(), ...rest.map((text) => text.slice(margin))];
  const objective = lines.join("\n").trim();
  return { id: id ?? idFor(objective.split("\n", 1).join()), objective, line };
}

/** The test for the line that ends the code fence or comment that this line opens, if it opens one. */
function closerOf(line: string): ((later: string) => boolean) | undefined {
  const fence = FENCE.exec(line)?.[1];
  if (fence) return (later) => /^[ >]*(`+|~+)$/.test(later) && later.endsWith(fence);
  return /^[ >]*<!--/.test(line) && !line.includes("-->") ? (later) => later.includes("-->") : undefined;
}

/** `lead` is the spaces and quote marks before an item's bullet. A bullet that is one space off is its neighbour. */
const isUnder = (lead: string, line: string): boolean =>
  line === lead.trimEnd() || line.startsWith(lead + (ITEM.test(line) ? "  " : " "));

const withPlainSpaces = (line: string): string =>
  line
    .replace(/^\s+/, (lead) => lead.replaceAll("\t", "    "))
    .replace(/[\t\u00a0]/g, " ")
    .trimEnd();

/** Each unchecked item with what is indented under it. Gives nothing for a file with no task list. */
export function readBacklog(markdown: string, name: string): Task[] | undefined {
  let items: { lead: string; lines: string[]; line: number }[] | undefined;
  let open: { lead: string; lines: string[] } | undefined;
  let block: { endsAt(line: string): boolean; line: number; hidesItem?: boolean } | undefined;
  for (const [index, raw] of printable(markdown).normalize("NFC").split("\n").entries()) {
    const line = withPlainSpaces(raw);
    const under = open && isUnder(open.lead, line);
    if (!under && !block) open = undefined;
    open?.lines.push(under ? line.slice(open.lead.length) : line);
    const [, lead, mark, title = ""] = ITEM.exec(line) ?? [];
    if (block) {
      block.hidesItem ||= lead !== undefined;
      if (block.endsAt(line)) block = undefined;
      continue;
    }
    const endsAt = closerOf(line);
    block = endsAt && { endsAt, line: index + 1 };
    if (open || lead === undefined) continue;
    items ??= [];
    if (mark) continue;
    open = { lead, lines: [title] };
    refuseTooMany(items.push({ ...open, line: index + 1 }));
  }
  if (block?.hidesItem) {
    throw badInput(`${name}:${block.line}: this code fence or comment never ends, and hides tasks.`, "Close it.");
  }
  return items?.filter(({ lines }) => lines.some(Boolean)).map(({ lines, line }) => taskOf(lines, line));
}
