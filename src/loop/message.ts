// The message of the commit that lands. Its trailers are the record that the unit has landed.
import { type Contract, objectiveHash, titleOf } from "../protocol/contract.ts";
import type { Report } from "../protocol/report.ts";
import { clip, oneLine, printable } from "../protocol/text.ts";

/** A summary is quoted wherever git or a forge could take a line of it for a trailer or the end of the message. */
export function landingMessage(contract: Contract, { summary }: Report): string {
  const body = clip(printable(summary).trim(), 8000).replace(/^(?=[ \t]*(\w+-[\w-]+[ \t]*:|---))/gm, "> ");
  const trailers = [
    `Regulator-Unit: ${contract.unitId}`,
    `Regulator-Contract: ${oneLine(contract.id)} v${contract.version}`,
    `Regulator-Objective: ${objectiveHash(contract)}`,
  ];
  return [oneLine(`Land: ${titleOf(contract)}`, 100), body, trailers.join("\n")].join("\n\n");
}
