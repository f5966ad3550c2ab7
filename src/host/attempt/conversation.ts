// What the harness says to the model besides the results of its calls.
import { steerText } from "../../gates/told.ts";
import type { Steer } from "../../protocol/execution.ts";
import { joined, listed, plural } from "../../protocol/text.ts";
import { changedSoFar } from "../../worktree/change.ts";
import type { Attempt } from "./parts.ts";

/** What the model is told before its first turn, already redacted. */
export interface Briefing {
  systemPrompt: string;
  /** The first user message. */
  opening: string;
}

const MOST_REMINDERS = 4;

export class Conversation {
  private readonly steersPassedOn: string[] = [];
  private reminders = 0;
  private workingCallsAtLastReminder?: number;

  constructor(
    private readonly attempt: Attempt,
    readonly briefing: Briefing,
  ) {}

  /** What people have told the unit since this was last called. Their words are for the author, not for a reviewer. */
  takeSteers(): string | undefined {
    const { role, records, recorder } = this.attempt;
    if (role === "reviewer" || recorder.hasEnded) return undefined;
    if (records.unheard().length === 0 || records.unit().next.step !== "session") return undefined;
    const steers: Steer[] = [];
    recorder.write(() => steers.push(...records.hear()));
    recorder.note(`heard ${plural(steers.length, "steer")}`);
    const words = steers.map(steerText).join("\n\n");
    this.steersPassedOn.push(words);
    return words;
  }

  /** What to say to a model that has stopped without finishing. It is reminded again only if a call has worked since. */
  reminder(workingCalls: number): string | undefined {
    const { role, recorder, terms, workshop } = this.attempt;
    if (recorder.hasEnded || this.reminders >= MOST_REMINDERS) return undefined;
    if (workingCalls === this.workingCallsAtLastReminder) return undefined;
    this.reminders++;
    this.workingCallsAtLastReminder = workingCalls;
    if (role === "reviewer") return "You have given no verdict. Call report_review.";
    const isPlanner = workshop.settings.gates.tool("propose_contracts", terms.profile).allowed;
    const lastTool = isPlanner ? "propose_contracts" : "report_result";
    return `You stopped without calling ${lastTool}, so nothing counts yet. Finish the work and call it, or call ask_human if you cannot.`;
  }

  /** What takes the place of the turns that compaction drops. */
  async recap(): Promise<string> {
    const { workshop, workspace, runs } = this.attempt;
    const files = await changedSoFar(workspace);
    const evidence = [...runs].map(
      ([suite, { passed, revision }]) => `${suite} ${passed ? "passed" : "failed"} at ${revision.slice(0, 8)}`,
    );
    const progress = [
      "Earlier turns were dropped to make room.",
      `Files changed so far: ${listed(files, 50) || "none"}`,
      `Evidence so far: ${evidence.join("; ") || "none"}`,
    ].join("\n");
    return joined("\n\n", this.briefing.opening, ...this.steersPassedOn, workshop.stores.home.secrets.redact(progress));
  }
}
