// ask_human, with the pause gate: a question that needs an answer, and gets none at the terminal, ends the attempt.

import type { Settings } from "../../definition/settings.ts";
import { checkAuthority, isYes } from "../../gates/authority.ts";
import { stableId } from "../../protocol/ids.ts";
import { InteractionKind, needsAnswer, type Question } from "../../protocol/regulatory.ts";
import * as s from "../../protocol/schema.ts";
import { clip, joined, oneLine } from "../../protocol/text.ts";
import type { Regulatory } from "../../stores/regulatory.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import type { Workspace } from "../../worktree/workspace.ts";
import type { Handover } from "../attempt/handover.ts";
import type { Meter } from "../attempt/meter.ts";
import type { Recorder } from "../attempt/recorder.ts";
import { type Dialog, failure, success } from "../session.ts";
import { type Tool, tool } from "./tool.ts";

const LONGEST_QUESTION = 8000;

const DESCRIPTION =
  "Ask a person. A recap only informs; every other kind pauses the unit until they answer. " +
  "For consent, give the exact action. uat asks them to try the result.";

const Arguments = s.object({
  kind: InteractionKind,
  subject: s.text,
  question: s.text,
  options: s.list(s.text),
  action: s.optional(s.text),
});
type Arguments = s.Infer<typeof Arguments>;

interface Needs {
  settings: Settings;
  regulatory: Regulatory;
  workspace: Workspace;
  attempt: number;
  terminal: { dialog?: Dialog };
  handover: Handover;
  meter: Meter;
  records: LeasedUnit;
  recorder: Recorder;
}

export const askHuman = (needs: Needs): Tool =>
  tool("ask_human", DESCRIPTION, Arguments, async (args) => {
    const { regulatory, workspace, attempt, handover, recorder } = needs;
    const { kind } = args;
    const id = stableId("ob", workspace.contract.unitId, attempt, kind, args.question, args.action);
    if (needsAnswer(kind) && !mayAsk(needs, id)) {
      return failure(
        "This attempt may ask no more questions. Leave the matter open, and say so in residualUncertainty.",
      );
    }
    const question = recordQuestion(needs, id, args);
    if (!question.closing) await askAtTerminal(needs, question, kind);

    const answer = regulatory.get(id)?.closing?.answer;
    if (answer !== undefined) {
      const isConsentRefused = kind === "consent" && !isYes(answer);
      return success(joined("\n", `The answer: ${answer}`, isConsentRefused && "That is not consent."));
    }
    if (!needsAnswer(kind)) return success("Sent. Go on.");
    recorder.write(() => handover.save());
    recorder.end();
    return success("The unit is paused until a person answers.");
  });

/** The policy limits how many blocking questions an attempt asks. Asking the same one again does not count. */
function mayAsk({ settings, regulatory, workspace, attempt }: Needs, id: string): boolean {
  const earlier = regulatory
    .of(workspace.contract.unitId)
    .filter((other) => other.concern === "interaction" && other.blocks && other.attempt === attempt && other.id !== id);
  return earlier.length < settings.definition.interaction.attention.blockingPerAttempt;
}

function recordQuestion({ regulatory, workspace, attempt, records }: Needs, id: string, args: Arguments): Question {
  const { kind, subject, question, options, action } = args;
  const { unitId: unit, version } = workspace.contract;
  const unlocks = kind === "consent" ? workspace.grant.locked : [];
  const detail = joined(
    "\n",
    options.length > 0 && `Options: ${options.join(" | ")}`,
    action && `Action: ${action}`,
    unlocks.length > 0 && `A yes lets this unit write: ${unlocks.join(", ")}`,
  );
  records.fenced(() =>
    regulatory.raise({
      id,
      unit,
      attempt,
      concern: "interaction",
      severity: needsAnswer(kind) ? "blocking" : "info",
      subject: oneLine(subject),
      question: clip(question, LONGEST_QUESTION),
      detail: detail === "" ? undefined : detail,
      interaction: { kind, options, action, version, unlocks },
    }),
  );
  return regulatory.get(id) as Question;
}

/** Closes the question, if a person who may decide it is at the terminal and answers in time. */
async function askAtTerminal(needs: Needs, question: Question, kind: InteractionKind): Promise<void> {
  const { settings, regulatory, workspace, meter } = needs;
  const { dialog } = needs.terminal;
  const { people, timeoutsMs } = settings.definition.interaction;
  const by = workspace.repo.userName ?? "";
  if (!dialog || !checkAuthority(people, by, { resolves: question }).allowed) return;
  const options = kind === "consent" ? ["no", "yes"] : question.interaction.options;
  const text = joined("\n", question.question, question.detail);
  const answer = await meter.offTheClock(() => dialog(text, options, timeoutsMs[kind]));
  if (answer === undefined || answer.trim() === "") return;
  const disposition = isYes(answer) ? "accepted" : "rework";
  regulatory.close(question.id, { status: "resolved", by, disposition, answer, inSession: true });
}
