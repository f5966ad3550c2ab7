// YAML, within the limits of all input.
import { badInput, messageOf } from "../../../protocol/errors.ts";
import { oneLine } from "../../../protocol/text.ts";
import { MAX_DEPTH, placeOfFault, refuseLarge } from "../../../system/input.ts";
import { refuseRepeatedYamlKeys } from "./yaml-lines.ts";

/** Aliases let a small file stand for a huge value, or an endless one, so it is measured as if they were written out. */
function refuseLargeExpansion(value: unknown, name: string): void {
  let size = 0;
  const measure = (each: unknown, depth: number): void => {
    size += typeof each === "string" ? each.length + 1 : 1;
    refuseLarge(size, `${name}, with its aliases written out,`);
    if (typeof each !== "object" || each === null) return;
    if (depth === MAX_DEPTH) throw badInput(`${name} nests deeper than ${MAX_DEPTH}.`, "Flatten it.");
    for (const [key, inner] of Object.entries(each)) {
      size += Array.isArray(each) ? 0 : key.length;
      measure(inner, depth + 1);
    }
  };
  measure(value, 0);
}

export function parseYaml(text: string, name: string): unknown {
  let value: unknown;
  try {
    value = Bun.YAML.parse(text);
  } catch (error) {
    if (error instanceof RangeError) throw badInput(`${name} nests or expands too far to be read.`, "Flatten it.");
    const why = oneLine(messageOf(error).replace("YAML Parse error: ", ""));
    const remedy = "Correct it. Text that holds a colon needs quotes around it.";
    throw badInput(`${name} is not valid YAML${placeOfFault(text, "yaml")}: ${why}`, remedy);
  }
  refuseLargeExpansion(value, name);
  refuseRepeatedYamlKeys(text, name);
  return value;
}
