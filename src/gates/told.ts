// What a unit is told that a person has said.
import type { Steer } from "../protocol/execution.ts";
import { isByHarness, type Obligation } from "../protocol/regulatory.ts";
import { joined } from "../protocol/text.ts";
import { isYes } from "./authority.ts";

/** A person's decision on an obligation, unless there is nothing to tell. `version` is that of the unit's contract. */
export function decisionText(obligation: Obligation, version: number): string | undefined {
  const { subject, closing } = obligation;
  if (closing?.status !== "resolved" || isByHarness(closing) || closing.inSession) return undefined;
  const words = closing.answer ?? closing.rationale;
  if (obligation.concern !== "interaction") return words && `${closing.by} looked at "${subject}", and says: ${words}`;

  const { question, interaction } = obligation;
  const exchange = joined(
    "\n",
    `You asked: ${question}`,
    interaction.options.length > 0 && `Options: ${interaction.options.join(" | ")}`,
    interaction.action && `Action: ${interaction.action}`,
    `${closing.by} answered: ${words ?? "(nothing)"}`,
  );
  if (interaction.kind !== "consent") return exchange;
  // Consent is to one version of the contract.
  if (isYes(closing.answer) && interaction.version === version) return `${exchange}\nThat is consent.`;
  return `${exchange}\nThat is not consent under this contract: do not take the action.`;
}

export const steerText = ({ by, text }: Steer): string => `${by}, who oversees this unit, says: ${text}`;
