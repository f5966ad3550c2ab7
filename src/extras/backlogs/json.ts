// Tells JSON and JSON Lines from other text, and parses them.
import { refuseRepeatedKeys } from "../../definition/repeated-keys.ts";
import { parseJson } from "../../system/input.ts";
import type { Input } from "./backlog.ts";
import { refuseTooManyEntries } from "./limits.ts";

/** An object, a comment, a list of objects, or an empty list. `[ ] Task` and `[link](x)` are Markdown. */
const STARTS_LIKE_JSON = /^\s*(\{|\/[/*]|\[\s*(\{|\]\s*$))/;
const ONE_OBJECT_PER_LINE = /^\{.*\}\n+\{"/;

function isJson({ text, name, from }: Input): boolean {
  if (/\.json[cl]?$/i.test(name)) return true;
  if (from !== "stream" && /\.(md|markdown|ya?ml)$/i.test(name)) return false;
  return STARTS_LIKE_JSON.test(text);
}

/** Undefined for text that is not meant as JSON. JSON Lines are given as a list. */
export function jsonIn(input: Input): unknown {
  if (!isJson(input)) return undefined;
  const { text, name } = input;
  const isJsonLines = (/\.jsonl$/i.test(name) && !text.startsWith("[")) || ONE_OBJECT_PER_LINE.test(text);
  if (!isJsonLines) {
    const json = parseJson(text, name);
    refuseRepeatedKeys(text, name);
    return json;
  }
  const lines = [...text.split("\n").entries()].filter(([, line]) => line.trim() !== "");
  refuseTooManyEntries(lines.length, name);
  const records = lines.map(([at, line]) => parseJson(line, `${name}:${at + 1}`));
  refuseRepeatedKeys(text, name);
  return records;
}
