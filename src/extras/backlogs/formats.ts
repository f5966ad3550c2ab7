// Tells the format of a text, and hands it to that format's reader. The readers run nothing.
import { extname } from "node:path";
import { badInput } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/schema.ts";
import { listed, oneLine } from "../../protocol/text.ts";
import type { Backlog, Input } from "./backlog.ts";
import { type Fields, recordsIn } from "./fields.ts";
import { readMarkdown, wholeFile } from "./markdown/index.ts";
import { BOX } from "./markdown/lines.ts";
import { findHeader, rowsInCsv } from "./rows/csv.ts";
import { QUOTE_TITLE, readRows } from "./rows/index.ts";
import { rowsInValue, unknownColumnsIn, unreadListsIn } from "./rows/nested-lists.ts";
import { parseYaml } from "./rows/yaml.ts";
import { warningsOfMissingQuotes } from "./rows/yaml-quotes.ts";
import { isBead, readBeads } from "./tools/beads.ts";
import { readIssues } from "./tools/issues.ts";
import { readRalph } from "./tools/ralph.ts";
import { readTaskFile } from "./tools/task-file.ts";
import { readTaskMaster, tagsIn } from "./tools/task-master.ts";

type Syntax = "Markdown" | "CSV" | "YAML" | "org" | "todo.txt" | "plain text";

const BY_EXTENSION: [RegExp, Syntax][] = [
  [/^\.(md|markdown|mdx|mdc|mdown|mkd)$/, "Markdown"],
  [/^\.[ct]sv$/, "CSV"],
  [/^\.ya?ml$/, "YAML"],
  [/^\.org$/, "org"],
];

const TAKE_WHOLE = "To take it as one task, add --per file. For a task each, write them as a Markdown list of boxes.";

const ORG = /^(#\+\w+:|\*{2,} (TODO|DONE) )/im;
const TODO_TXT = /^(\([A-Z]\)|x \d{4}-\d\d-\d\d) \S/m;
const MARKDOWN_HEADING = /^#{1,6} /m;
/** After any comments and plain fields: a key with a list of records under it, or a record of two fields. */
const YAML_LIST = /^(#.*\n|---\n|\n)*(\w+:.*\n)*([a-z_]\w*:\n *- [a-z_]\w*: |- \w+:.*\n +\w+:)/;

/** A header that is parted by `|` starts a Markdown table. */
function startsLikeCsv(start: string): boolean {
  const header = findHeader(start);
  return header?.line === 1 && header.knownFields > 1 && header.separator !== "|";
}

function syntaxByContent({ text, from }: Input): Syntax {
  const start = text.slice(0, 100_000);
  if (ORG.test(start)) return "org";
  if (startsLikeCsv(start.trimStart())) return "CSV";
  if (YAML_LIST.test(start.slice(0, 2000))) return "YAML";
  if (text.split("\n").some((line) => BOX.test(line))) return "Markdown";
  if (TODO_TXT.test(start)) return "todo.txt";
  return from === "stream" || MARKDOWN_HEADING.test(start) ? "Markdown" : "plain text";
}

function syntaxOf(input: Input): Syntax {
  const extension = input.from === "stream" ? "" : extname(input.name).toLowerCase();
  if (["", ".txt", ".text"].includes(extension)) return syntaxByContent(input);
  return BY_EXTENSION.find(([pattern]) => pattern.test(extension))?.[1] ?? "plain text";
}

/** For JSON or YAML that is no known tool's. Undefined if it holds no list of tasks. */
function readOwnList(value: unknown, name: string): Backlog | undefined {
  const rows = rowsInValue(value, name);
  if (!rows) return undefined;
  const backlog = readRows(rows, name);
  const columns = unknownColumnsIn(value);
  const unread = [...new Set([...columns, ...unreadListsIn(value, name, rows)])].map((key) => oneLine(key, 60));
  if (unread.length === 0) return backlog;
  const known = columns.length > 0 ? "todo" : "tasks";
  const warning = `${name}: the lists under ${listed(unread)} are not run. Move their tasks under "${known}".`;
  return { ...backlog, warnings: [...(backlog.warnings ?? []), warning] };
}

const hasAny = (record: Fields, ...keys: string[]): boolean => keys.some((key) => record[key] !== undefined);

/** Only a forge's issue is closed by its landing, so a numbered list that is kept by hand must not pass for one. */
function isForgeIssue(record: Fields): boolean {
  const isKeptByHand = !hasAny(record, "state") && hasAny(record, "status", "done", "completed", "passes");
  if (hasAny(record, "number", "iid", "index") && !isKeptByHand) return true;
  // The reader of issues tells the person that the number was left out of the export.
  return !hasAny(record, "id") && /^(open(ed)?|closed)$/i.test(String(record.state));
}

/** The tool is told by the fields of the file's object, or of the first object in its list. */
export function readJson(json: unknown, name: string): Backlog {
  const [first] = recordsIn(json ?? {});
  if (!first || isForgeIssue(first)) return readIssues(json, name);
  if (hasAny(first, "userStories")) return readRalph(first, name);
  if (isBead(first)) return readBeads(json, name);
  const tags = isObject(json) ? tagsIn(json) : [];
  if (tags.length > 0) return readTaskMaster(tags, name);
  const list = readOwnList(json, name);
  if (list) return list;
  const singleTask = hasAny(first, "id") && hasAny(first, "title") ? readOwnList([json], name) : undefined;
  if (singleTask) return singleTask;
  const found = oneLine(Object.keys(first).join(", ")) || "none";
  throw badInput(`${name} is no known backlog, and a contract needs an objective. Its fields: ${found}`, "Correct it.");
}

function readYaml({ text, name }: Input): Backlog {
  const list = readOwnList(parseYaml(text, name), name);
  if (list) return { ...list, warnings: [...warningsOfMissingQuotes(text, name), ...(list.warnings ?? [])] };
  const message = `${name} holds no list of tasks, such as "tasks:" with a "title:" for each.`;
  throw badInput(message, `${QUOTE_TITLE} ${TAKE_WHOLE}`);
}

export function readText(input: Input): Backlog {
  const { text, name, per } = input;
  const syntax = syntaxOf(input);
  if (syntax === "Markdown") {
    if (per === "item" || per === "heading") return readMarkdown(input);
    return readTaskFile(text, name) ?? readMarkdown(input);
  }
  const whole: Backlog = { format: "text", idScope: "local", items: [wholeFile(input)] };
  if (per === "file") return whole;
  if (syntax !== "CSV" && syntax !== "YAML")
    throw badInput(`${name} is ${syntax}, which is not read as a list.`, TAKE_WHOLE);
  const backlog = syntax === "CSV" ? readRows(rowsInCsv(text, name), name) : readYaml(input);
  return { ...backlog, otherCuts: () => [{ ...whole, per: "file" }] };
}
