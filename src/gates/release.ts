import type { Opening } from "../protocol/regulatory.ts";

/** One shell word, whatever the text holds. */
export const quoted = (text: string): string =>
  /^[\w./:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

/** The command that most likely releases what an obligation holds. */
export function releaseCommand({ id, unit, concern, criteria, interaction, clearedBy, blocks }: Opening): string {
  if (concern === "acceptance" && criteria) {
    return criteria.map((criterion) => `regulator unit accept ${unit} ${quoted(criterion)}`).join(" && ");
  }
  if (interaction?.kind === "consent") return `regulator answer ${id} yes`;
  if (interaction && blocks) return `regulator answer ${id} "YOUR ANSWER"`;
  if (concern === "policy-proposal") {
    return `regulator identity accept ${id} --file NAME --from PATH --rationale "WHY"`;
  }
  if (clearedBy === "landing" || clearedBy === "next-run") return "regulator run";
  if (clearedBy === "recovery") return `regulator unit route ${unit}`;
  if (concern === "recovery-decision" && !clearedBy) return `regulator answer ${id} "WHAT TO DO DIFFERENTLY"`;
  return `regulator obligation resolve ${id} --disposition ${blocks ? "fixed" : "no-action"}`;
}
