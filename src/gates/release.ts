import type { Steer } from "../protocol/execution.ts";
import type { Obligation, Opening } from "../protocol/regulatory.ts";
import { joined, quoted } from "../protocol/text.ts";
import { isYes } from "./authority.ts";

/** What a unit is told of a person's decision. Consent is to one version of its contract. */
export function wordsOf(obligation: Obligation, version: number): string | undefined {
  const { subject, closing } = obligation;
  const words = closing?.answer ?? closing?.rationale;
  if (closing?.status !== "resolved" || closing.by === "regulator" || closing.inSession) return undefined;
  if (obligation.concern !== "interaction") return words && `${closing.by} looked at "${subject}", and says: ${words}`;
  const { question, interaction } = obligation;
  const consents = isYes(closing.answer) && interaction.version === version;
  const consent = consents ? "That is consent." : "That is not consent under this contract: do not take the action.";
  const answered = `${closing.by} answered: ${words ?? "(nothing)"}`;
  return joined("\n", `You asked: ${question}`, answered, interaction.kind === "consent" && consent);
}

export const steerText = ({ by, text }: Steer): string => `${by}, who oversees this unit, says: ${text}`;

/** What a hint leaves for a person to fill in. */
const BLANK = { answer: "YOUR ANSWER", advice: "WHAT TO DO DIFFERENTLY", reason: "WHY" };

export const isPlaceholder = (text: string): boolean =>
  [...Object.values(BLANK), "TEXT", "…"].includes(text.trim().replace(/^["'<]|["'>]$/g, ""));

const USUAL_WAY: Partial<Record<Opening["concern"], string>> = {
  acceptance: "accept",
  interaction: "answer",
  "recovery-decision": "answer",
};

/** The command that most likely releases what an obligation holds. */
export function releaseCommand(opening: Opening): string {
  const { id, unit, concern, clearedBy, blocks } = opening;
  if (concern === "acceptance" && opening.criteria) {
    return opening.criteria.map((criterion) => `regulator unit accept ${unit} ${quoted(criterion)}`).join(" && ");
  }
  if (concern === "interaction" && opening.interaction.kind === "consent") return `regulator answer ${id} yes`;
  if (concern === "interaction" && blocks) return `regulator answer ${id} "${BLANK.answer}"`;
  if (concern === "policy-proposal") {
    return `regulator identity accept ${id} --file NAME --from PATH --rationale "${BLANK.reason}"`;
  }
  const isChoice = concern === "landing" && ["branch-gone", "pull-request-unknown"].includes(opening.obstacle ?? "");
  if ((clearedBy === "landing" && !isChoice) || clearedBy === "next-run") return "regulator run";
  if (clearedBy === "recovery") return `regulator unit route ${unit}`;
  if (concern === "recovery-decision" && !clearedBy) return `regulator answer ${id} "${BLANK.advice}"`;
  return `regulator obligation resolve ${id} --disposition ${blocks ? "fixed" : "no-action"}`;
}

/** All that a person can do about an obligation: what each way does, and its command. */
export function waysOut(opening: Opening): [does: string, command: string][] {
  const { id, unit, concern, clearedBy, blocks, holds } = opening;
  const usual: [string, string] = [USUAL_WAY[concern] ?? "go on", releaseCommand(opening)];
  const read: [string, string] = ["read the diff", `regulator unit diff ${unit}`];
  const steer: [string, string] = ["steer", `regulator unit steer ${unit} "${BLANK.advice}"`];
  const abort: [string, string] = ["abort", `regulator unit abort ${unit}`];
  if (concern === "landing" && unit) return [usual, steer, abort];
  if (concern === "acceptance" && !opening.criteria) return [read, usual];
  if (!unit || !blocks || holds !== "unit" || clearedBy || !(concern in USUAL_WAY)) return [usual];
  const criterion = concern === "acceptance" && opening.criteria?.[0];
  const ways: ([string, string] | false)[] = [
    concern === "acceptance" && read,
    usual,
    concern === "interaction" && opening.interaction.kind === "consent" && ["refuse", `regulator answer ${id} no`],
    !!criterion && [
      "reject",
      `regulator unit accept ${unit} ${quoted(criterion)} --reject --rationale "${BLANK.reason}"`,
    ],
    concern !== "acceptance" && ["read the log", `regulator unit log ${unit}`],
    steer,
    ["do it by hand", `regulator unit start ${unit} --take-over`],
    ["replan", `regulator obligation resolve ${id} --disposition replan`],
    abort,
  ];
  return ways.filter((way) => way !== false);
}
