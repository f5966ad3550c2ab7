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

export interface Turn {
  /** As `provider/id`. */
  model: string;
  startedAt: number;
  usage: Usage;
  error?: string;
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
  /** Set by a host that has a person at the terminal. */
  dialog?: Dialog;

  grants(tool: string): boolean;
  /**
   * Runs one tool call through the gates, after every earlier call, and redacts the result. It never rejects.
   * A host passes `act` for a tool of its own; what `act` throws becomes an error result.
   */
  call(tool: string, args: unknown, act?: () => Promise<string>): Promise<ToolResult>;
  /** Throws the refusal unless the unit may write, or read, that absolute path. Symlinks are resolved here. */
  assertWritable(path: string): void;
  assertReadable(path: string): void;
  /** Runs a command in the worktree, confined, until it ends or `signal` aborts. */
  run(command: Omit<Command, "checkout">): Promise<CommandResult>;

  /** Charges a turn before its request is sent. When it returns false, the request must not be sent. */
  beginTurn(): boolean;
  /** Whether the budget would hold if the reply under way were charged this much. */
  affords(usage: Turn["usage"]): boolean;
  /** Records what a request used. A turn with an `error` is refunded. */
  endTurn(turn: Turn): void;
  /** Stops the wall clock while `wait` runs, as for a rate limit. */
  offTheClock<T>(wait: () => Promise<T>): Promise<T>;
  /** Shows what the unit is doing, until its next tool call. */
  announce(doing: string): void;
  /** Tells the person a line that stays in the run's output. */
  note(text: string): void;
  /** What a person has said to the unit since the last call. The host passes it on before the next turn. */
  hear(): string | undefined;
  /** What to say to a model that stopped without reporting; nothing the second time. */
  reminder(): string | undefined;
  /** What survives compaction besides the system prompt: the opening, the evidence so far and the files changed. */
  recap(): Promise<string>;
  /** Ends the attempt for a reason that the host found. `shared` means that every unit would meet it. */
  fail(cause: "environment" | "dispatch-error" | "no-report", detail: string, shared?: boolean): void;
  /** Adds a value to be redacted from now on, such as a provider's key. */
  conceal(secret: string): void;
  /** Appends to the transcript that is kept for people. */
  transcribe(entry: unknown): void;
}
