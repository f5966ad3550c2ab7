// Valid YAML as it was written, for what the parser drops without a word.
import { QUOTED, refuseRepeatsInBrackets, repeatedKey, unquoted } from "../../../definition/repeated-keys.ts";
import { indentOf } from "../markdown/lines.ts";

/** A line that starts a key, an entry of a list, or both. */
export interface YamlLine {
  line: number;
  /** Where the first dash is, if the line starts an entry. */
  dashColumn?: number;
  /** Where the key is, or else the value. */
  column: number;
  key?: string;
  /** As written, with any comment and the lines that it goes on over. */
  value: string;
}

const NEW_DOCUMENT = /^(---|\.\.\.)( |$)/;
const MARGIN = /^ *(?:-(?: +|$))*/;
const KEY = new RegExp(String.raw`^(?:(${QUOTED}) *|([^\s"'{[#|>?](?:(?! #).){0,1024}?)):(?:\s+|$)`);
const ANCHORS_AND_TAGS = /^(?:[&!]\S*(?:\s+|$))+/;
const PLAIN_IN_BRACKETS = String.raw`[^\s,{}[\]:"'#](?:[^,{}[\]:#\n]|:(?=\S)|(?<=\S)#)*`;
const FLOW_TOKEN = new RegExp(String.raw`#.*|[{}[\]:]|(${QUOTED}|${PLAIN_IN_BRACKETS})`, "g");

function documentsIn(text: string): YamlLine[][] {
  const documents: YamlLine[][] = [[]];
  /** The line whose value takes in all that is indented deeper than `column`. */
  let open: { start: YamlLine; column: number } | undefined;
  for (const [at, raw] of text.split("\n").entries()) {
    const isBlank = raw.trim() === "";
    if (NEW_DOCUMENT.test(raw)) {
      documents.push([]);
      open = undefined;
    } else if (open && (isBlank || indentOf(raw) > open.column)) {
      open.start.value += `\n${raw}`;
    } else if (!isBlank && !raw.trimStart().startsWith("#")) {
      const margin = MARGIN.exec(raw)?.[0] ?? "";
      const rest = raw.slice(margin.length).replace(ANCHORS_AND_TAGS, "");
      const [withColon = "", quoted, plain] = KEY.exec(rest) ?? [];
      const key = withColon === "" ? undefined : unquoted(quoted ?? plain ?? "");
      const value = rest.slice(withColon.length).replace(ANCHORS_AND_TAGS, "");
      const dashColumn = margin.includes("-") ? margin.indexOf("-") : undefined;
      const start = { line: at + 1, dashColumn, column: margin.length, key, value };
      documents.at(-1)?.push(start);
      // A value that stands alone on its line may go on at the same indentation.
      const ownerColumn = dashColumn === undefined ? margin.length - 1 : margin.lastIndexOf("-");
      const hasValue = value !== "" && !value.startsWith("#");
      open = hasValue ? { start, column: key === undefined ? ownerColumn : margin.length } : undefined;
    }
  }
  return documents;
}

function refuseRepeatsIn(document: YamlLine[], name: string): void {
  /** The mappings that are open, the outermost first. */
  const mappings: { column: number; keys: Set<string> }[] = [];
  for (const { line, dashColumn, column, key, value } of document) {
    if (/^[{[]/.test(value)) refuseRepeatsInBrackets(value, FLOW_TOKEN, name, line);
    mappings.length = mappings.findLastIndex((mapping) => mapping.column <= (dashColumn ?? column)) + 1;
    // A mapping may merge in several others.
    if (key === undefined || key === "<<") continue;
    const mapping = mappings.at(-1);
    if (mapping?.column !== column) mappings.push({ column, keys: new Set([key]) });
    else if (!mapping.keys.has(key)) mapping.keys.add(key);
    else throw repeatedKey(key, `${name}:${line}`, 'Join the two into one, or start a new task with "- ".');
  }
}

export function refuseRepeatedYamlKeys(text: string, name: string): void {
  for (const document of documentsIn(text)) refuseRepeatsIn(document, name);
}

export const yamlLinesOf = (text: string): YamlLine[] => documentsIn(text).flat();
