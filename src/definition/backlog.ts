// A Markdown task list, read as units.
import { sha256 } from "../protocol/text.ts";

export interface Task {
  id: string;
  objective: string;
  line: number;
}

const ITEM = /^( *)(?:[-*+]|\d{1,9}[.)]) +\[([ xX]?)\](?: +(.*))?$/;
const FENCE = /^ *(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})/;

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

function taskOf([title = "", ...rest]: string[], line: number): Task {
  const [marker = "", id] = /\{#([^{}]*)\}$/.exec(title) ?? [];
  const margin = rest.reduce((least, text) => (text ? Math.min(least, indentOf(text)) : least), Infinity);
  const lines = [title.slice(0, title.length - marker.length).trim(), ...rest.map((text) => text.slice(margin))];
  return { id: id ?? idFor(title), objective: lines.join("\n").trim(), line };
}

/** Each unchecked item with what is indented under it. Gives nothing for a file with no task list. */
export function readBacklog(markdown: string): Task[] | undefined {
  const items: { lines: string[]; line: number }[] = [];
  let hasList = false;
  let open: { indent: number; lines: string[] } | undefined;
  let closer: RegExp | undefined;
  markdown
    .normalize("NFC")
    .split("\n")
    .forEach((raw, index) => {
      const line = raw
        .replace(/^\s+/, (lead) => lead.replaceAll("\t", "    "))
        .replace(/[\t\u00a0]/g, " ")
        .trimEnd();
      if (open && line && indentOf(line) <= open.indent && !closer) open = undefined;
      open?.lines.push(line);
      if (closer) {
        if (closer.test(line)) closer = undefined;
        return;
      }
      const fence = FENCE.exec(line)?.[1];
      if (fence) closer = new RegExp(`^ *${fence}+$`);
      else if (/^ *<!--/.test(line) && !line.includes("-->")) closer = /-->/;
      const [, indent, mark, title] = (!open && ITEM.exec(line)) || [];
      if (indent === undefined) return;
      hasList = true;
      if (mark?.trim() || !title) return;
      open = { indent: indent.length, lines: [title] };
      items.push({ lines: open.lines, line: index + 1 });
    });
  return hasList ? items.map(({ lines, line }) => taskOf(lines, line)) : undefined;
}
