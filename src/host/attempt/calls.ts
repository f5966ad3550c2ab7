// The way of one tool call through the gates. Every host's calls take it, so none can miss a gate.
import { extendStreak, REPEATS, type Streak } from "../../gates/repeats.ts";
import { explanationOf, Interrupted } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/schema.ts";
import { clip, joined, listed, oneLine } from "../../protocol/text.ts";
import { LeaseLost } from "../../stores/leases.ts";
import { StoreProblem } from "../../system/files.ts";
import { REDACTED, type Secrets } from "../../system/redact.ts";
import { EnvironmentProblem } from "../../system/repo.ts";
import { FolderGuides } from "../prompt/guides.ts";
import { offer } from "../prompt/offer.ts";
import { failure, type HostAction, success, type ToolResult, type ToolSpec } from "../session.ts";
import type { Tool } from "../tools/tool.ts";
import type { Attempt } from "./parts.ts";
import { putBackProtectedPaths } from "./shell-watch.ts";

const LONGEST_FAILURE = 4000;
/** The host's tools that change nothing. Any other may have been meant to, even one that does not exist. */
const LOOKING_TOOLS = ["read", "ls", "grep", "find"];

/** What a call is about, for a person who watches: its command, its pattern or its path. */
function targetOf(args: unknown): string | undefined {
  if (!isObject(args)) return undefined;
  return [args.command, args.pattern, args.path].find((value) => typeof value === "string");
}

export class ToolCalls {
  /** Resolves when every call that has been made so far has finished. */
  allFinished: Promise<unknown> = Promise.resolve();
  /** How many calls have worked. */
  workingCalls = 0;

  private readonly secrets: Secrets;
  private readonly guides: FolderGuides;
  /** The latest call, and how many times in a row it has been made with the same result. */
  private streak?: Streak;
  /**
   * The changes in the latest reply that failed. The model wrote the rest of that reply without knowing. Never set for an
   * agent program, whose replies the harness does not see.
   */
  private unseenFailures?: string[];

  constructor(
    private readonly attempt: Attempt,
    private readonly tools: Tool[],
  ) {
    this.secrets = attempt.workshop.stores.home.secrets;
    this.guides = new FolderGuides(attempt.workshop, attempt.workspace);
  }

  isGranted(name: string): boolean {
    return this.attempt.workshop.settings.gates.tool(name, this.attempt.terms.profile).allowed;
  }

  /** Regulator's own tools, as the model is shown them. */
  offered(): ToolSpec[] {
    const { workshop, contract } = this.attempt;
    const granted = this.tools.filter((tool) => this.isGranted(tool.name));
    return offer(granted, workshop.settings, contract);
  }

  /** The model is about to be sent the results of all its calls. */
  markResultsSeen(): void {
    this.unseenFailures = [];
  }

  /** Calls run one at a time, in the order in which they were made. */
  enqueue(name: string, args: unknown, hostAction?: HostAction): Promise<ToolResult> {
    const result = this.allFinished.then(() => this.execute(name, args, hostAction));
    this.allFinished = result;
    return result;
  }

  private async execute(name: string, args: unknown, hostAction?: HostAction): Promise<ToolResult> {
    const { recorder, handover, meter } = this.attempt;
    recorder.endIfLeaseLost();
    const redactedArgs = this.secrets.stringify(args ?? {});
    if (recorder.hasEnded) {
      recorder.write(() => handover.keepNotRun(name, redactedArgs));
      return failure("This attempt has ended, so nothing more runs.");
    }

    const startedAt = Date.now();
    const target = targetOf(args);
    recorder.announce(joined(" ", name, target));
    const outcome = await this.catching(() => this.runIfGranted(name, args, hostAction));
    const { isError } = outcome;
    if (isError && this.mayChangeFiles(name)) this.unseenFailures?.push(oneLine(joined(" ", name, target)));
    const text = this.secrets.redact(outcome.text);

    recorder.write(() => {
      this.reportCanary(name, args, text);
      this.observe(name, { text, isError });
      recorder.trace({ kind: "tool", name, startedAt, error: isError ? text : undefined });
    });
    if (!isError) this.workingCalls++;
    if (!isError) handover.keep(name, redactedArgs, this.secrets.redact(target ?? ""), text);
    const warning = this.countRepeats(name, redactedArgs, text);
    if (!recorder.hasEnded) meter.afterCall();
    return { text: joined("\n", text, warning), isError };
  }

  private mayChangeFiles(name: string): boolean {
    return !LOOKING_TOOLS.includes(name) && !this.tools.some((tool) => tool.name === name);
  }

  private async runIfGranted(name: string, args: unknown, hostAction?: HostAction): Promise<ToolResult> {
    const { workshop, terms } = this.attempt;
    const decision = workshop.settings.gates.tool(name, terms.profile);
    if (!decision.allowed) return failure(decision.reason);
    if (hostAction) return this.runHostTool(name, args, hostAction);
    if (name === "report_result" && this.unseenFailures?.length) {
      const failed = listed(this.unseenFailures);
      return failure(`Not reported yet: this failed earlier in your reply: ${failed}. Read why, then report again.`);
    }
    const tool = this.tools.find((candidate) => candidate.name === name);
    return tool ? tool.run(args) : failure(`There is no tool ${name} here.`);
  }

  /** Runs a file tool or the shell, and then looks at what changed in the worktree. */
  private async runHostTool(name: string, args: unknown, hostAction: HostAction): Promise<ToolResult> {
    const { access, thrashDetector } = this.attempt;
    if (!this.secrets.isEmpty && JSON.stringify(args)?.includes(REDACTED)) {
      return failure(
        `${REDACTED} stands for a credential, and is not in the file. Use edit, and leave that part alone.`,
      );
    }
    const { text, isError } = await this.catching(hostAction);
    const written = access.takeWrittenPaths();
    const notice = name === "bash" ? await putBackProtectedPaths(this.attempt) : undefined;
    if (isError) return failure(joined("\n", text, notice));
    thrashDetector.afterWrites(written);
    return success(joined("\n", text, notice, await this.guides.newFor(args)));
  }

  /** Turns an error into a result for the model. An error that is not the model's doing also ends the attempt. */
  private async catching(run: () => Promise<ToolResult>): Promise<ToolResult> {
    const { recorder } = this.attempt;
    try {
      return await run();
    } catch (error) {
      if (error instanceof Interrupted) return failure("The attempt ended while this ran.");
      const text = explanationOf(error);
      if (error instanceof EnvironmentProblem) recorder.fail("environment", text, { shared: true });
      if (error instanceof StoreProblem || error instanceof LeaseLost) recorder.endWithWriteError(error);
      return failure(text);
    }
  }

  private reportCanary(name: string, args: unknown, redactedResult: string): void {
    if (this.secrets.isEmpty) return;
    const isInResult = redactedResult.includes(REDACTED);
    const isInArguments = this.secrets.foundIn(JSON.stringify(args) ?? "").length > 0;
    if (isInResult || isInArguments)
      this.attempt.recorder.sendFinding(`A canary was sighted in ${name}, and redacted.`);
  }

  private observe(name: string, { text, isError }: ToolResult): void {
    const { recorder } = this.attempt;
    // A call that was cut off by the end of the attempt is not why the attempt ended.
    if (isError && !recorder.hasEnded) {
      const cause = name === "report_result" ? "invalid-report" : "tool-error";
      recorder.observeFailure(name, { cause, detail: clip(`${name}: ${text}`, LONGEST_FAILURE) });
    } else {
      recorder.observeWorkingCall();
    }
  }

  /** Returns a warning for a model that repeats a call, and ends the attempt of one that goes on. */
  private countRepeats(name: string, redactedArgs: string, result: string): string | undefined {
    this.streak = extendStreak(this.streak, name, redactedArgs, result);
    const { count, described } = this.streak;
    if (count >= REPEATS.stopped) this.attempt.recorder.failAsStuck(`${described}.`);
    if (count < REPEATS.warned) return undefined;
    return `Warning: ${described}. Try another way: at ${REPEATS.stopped} the attempt ends.`;
  }
}
