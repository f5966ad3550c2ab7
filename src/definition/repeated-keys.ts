// A parser keeps only the last value of a key that is given twice, which would drop a setting or a task in silence.
import { badInput, type Problem } from "../protocol/errors.ts";
import { oneLine } from "../protocol/text.ts";
import type { Source } from "./load.ts";

export const QUOTED = String.raw`"[^"\\]*(?:\\[^][^"\\]*)*"|'[^']*(?:''[^']*)*'`;
const JSON_TOKEN = new RegExp(String.raw`//.*|/\*[^]*?\*/|[{}[\]:]|(${QUOTED})`, "g");

export const unquoted = (key: string): string => (/^["']/.test(key) ? key.slice(1, -1) : key.trim());

export function repeatedKey(
  key: string,
  place: string,
  remedy = "Join the two into one, and commit that if it is a setting.",
): Problem {
  return badInput(`${place}: "${oneLine(key, 80)}" is given twice, and only the last would count.`, remedy);
}

/**
 * For valid text that nests by brackets. `tokens` matches each comment, bracket and colon, and captures whatever may be a
 * key. Lines are counted from `firstLine`.
 */
export function refuseRepeatsInBrackets(text: string, tokens: RegExp, name: string, firstLine: number): void {
  /** The keys of each open object, the outermost first. A list has none. */
  const open: (Set<string> | undefined)[] = [];
  let lastScalar = "";
  for (const { 0: token, 1: scalar, index } of text.matchAll(tokens)) {
    if (scalar !== undefined) lastScalar = scalar;
    else if (token === "{") open.push(new Set());
    else if (token === "[") open.push(undefined);
    else if (token === "}" || token === "]") open.pop();
    else if (token === ":") {
      const key = unquoted(lastScalar);
      const keys = open.at(-1);
      if (keys?.has(key)) throw repeatedKey(key, `${name}:${firstLine + text.slice(0, index).split("\n").length - 1}`);
      // JSON has no comments, so people write them under such keys.
      if (!/^(\/\/|_comment$)/.test(key)) keys?.add(key);
    }
  }
}

/** For JSON that has been parsed. */
export function refuseRepeatedKeys(json: string, name: string): void {
  refuseRepeatsInBrackets(json, JSON_TOKEN, name, 1);
}

/** The kernel does not ask this, so that a commit which landed under such settings can still be verified. */
export function refuseRepeatedSettings({ name, files }: Source): void {
  for (const [path, text] of Object.entries(files))
    if (path.endsWith(".json")) refuseRepeatedKeys(text, `${name}/${path}`);
}
