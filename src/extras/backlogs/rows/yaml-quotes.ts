// Warns of values that YAML reads as something else than was meant, for want of quotes.
import { oneLine } from "../../../protocol/text.ts";
import { keysByField } from "../field-names.ts";
import { type YamlLine, yamlLinesOf } from "./yaml-lines.ts";

const MOST_WARNINGS = 10;
/** A comment that was meant as one has a space after its `#`. */
const CUT_AT_HASH = /^(?:[^"'|>{[#](?:(?! #).)* )?(#[^\s#].*)/;
/** Such as `1.10` or `007`. */
const NUMBER_THAT_LOSES_A_ZERO = /(?<=^|[[, ])(\d+\.\d*0|0\d+)(?=$|[\], ])/;

function namesTask(key: string): boolean {
  const { id, parent, after, blocks } = keysByField([key]);
  return [id, parent, after, blocks].some((keys) => keys.length > 0);
}

/** `key` is the line's own, or for an entry of a list, the list's. */
function misreadingOf({ value }: YamlLine, key: string): string | undefined {
  const [written = ""] = value.slice(0, 2000).split("\n");
  const cut = CUT_AT_HASH.exec(written)?.[1];
  if (cut !== undefined) return `"${oneLine(cut, 40)}" is taken as a comment, and left out`;
  const number = NUMBER_THAT_LOSES_A_ZERO.exec(written.replace(/["'#].*/, ""))?.[1];
  const isNumberAlone = /^\[|^[\d.]+ *(#|$)/.test(written);
  if (number !== undefined && isNumberAlone && namesTask(key))
    return `${number} is read as the number ${Number(number)}`;
  return undefined;
}

export function warningsOfMissingQuotes(text: string, name: string): string[] {
  const warnings: string[] = [];
  let key = "";
  for (const line of yamlLinesOf(text)) {
    key = line.key ?? key;
    const misreading = misreadingOf(line, key);
    if (misreading) warnings.push(`${name}:${line.line}: ${misreading}. Put quotes around the value.`);
    if (warnings.length === MOST_WARNINGS) break;
  }
  return warnings;
}
