// What a host is given: one attempt's instructions, tools and gates. A host adds only the agent.
import type { Config } from "../protocol/config.ts";
import type { Usage } from "../protocol/execution.ts";
import type { JsonSchema } from "../protocol/schema.ts";
import type { Command, CommandResult } from "../system/runner.ts";

export interface ToolSpec {
  name: string;
  description: string;
  parameters: JsonSchema;
}

export interface ToolResult {
  text: string;
  isError: boolean;
}

export const success = (text: string): ToolResult => ({ text, isError: false });

/** The call was refused, or did not work. The text tells the model what to do next. */
export const failure = (text: string): ToolResult => ({ text, isError: true });

/** Carries out a call of one of the host's own tools, once the gates have allowed the call. */
export type HostAction = () => Promise<ToolResult>;

/** One request to a model. */
export interface Turn {
  /** As `provider/id`. */
  model: string;
  startedAt: number;
  usage: Usage;
  error?: string;
  /** The first tool that the reply calls. */
  firstCall?: string;
}

/** Puts a question to a person at the terminal. Resolves with nothing when they do not answer in time. */
export type Dialog = (question: string, options: string[], timeoutMs: number) => Promise<string | undefined>;

export interface Session {
  readonly worktree: string;
  readonly config: Config;
  /** Models as `provider/id`, primary first. */
  readonly route: string[];
  /** The same bytes for the whole attempt, so that provider caches hit. */
  readonly systemPrompt: string;
  /** The first user message. */
  readonly opening: string;
  /** The granted tools that regulator implements. The file tools and the shell are the host's. */
  readonly tools: ToolSpec[];
  /** Aborts once nothing more may run: after a report, a pause, a spent budget, a lost lease or an interrupt. */
  readonly signal: AbortSignal;

  grants(tool: string): boolean;
  /**
   * Runs one tool call through the gates, after every earlier call, and redacts the result. It never rejects.
   * A host passes `hostAction` for a tool of its own. An error that the action throws becomes a failed result.
   */
  call(tool: string, args: unknown, hostAction?: HostAction): Promise<ToolResult>;
  /** Throws the refusal unless the unit may write, or read, that absolute path. Symlinks are resolved here. */
  assertWritable(path: string): void;
  assertReadable(path: string): void;
  /** Runs a command in the worktree, confined, until it ends or `signal` aborts. */
  run(command: Omit<Command, "checkout">): Promise<CommandResult>;

  /** Charges a turn before its request is sent. When it returns false, the request must not be sent. */
  beginTurn(): boolean;
  /** Whether the budget has room for the reply under way, which has used this much so far. */
  mayReplyGoOn(usage: Usage): boolean;
  /** Records what a request used. A turn with an `error` is refunded. */
  endTurn(turn: Turn): void;
  /** Stops the wall clock while `wait` runs, as for a rate limit. */
  offTheClock<T>(wait: () => Promise<T>): Promise<T>;
  /** Shows what the unit is doing, until its next tool call. */
  announce(doing: string): void;
  /** Tells the person a line that stays in the run's output. */
  note(text: string): void;
  /** What people have told the unit since this was last called. The host passes their words on before the next turn. */
  takeSteers(): string | undefined;
  /** What to say to a model that stopped without reporting; nothing once reminders have stopped helping. */
  reminder(): string | undefined;
  /** What survives compaction besides the system prompt: the opening, the evidence so far and the files changed. */
  recap(): Promise<string>;
  /** Ends the attempt for a reason that the host found. `shared` means that every unit would meet it. */
  fail(cause: "environment" | "dispatch-error" | "no-report", detail: string, scope?: { shared: boolean }): void;
  /** Adds a value to be redacted from now on, such as a provider's key. */
  addSecret(secret: string): void;
  /** Lets ask_human reach a person who is at the terminal. */
  setDialog(dialog: Dialog): void;
  /** Appends to the transcript that is kept for people. */
  transcribe(entry: unknown): void;
}
