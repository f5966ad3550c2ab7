// Gets the next reply of a conversation, whatever it takes: waiting, retrying, compacting or moving down the route.
import { setTimeout as sleep } from "node:timers/promises";
import type { Session, ToolSpec, Turn } from "../session.ts";
import { BYTES_PER_TOKEN, bytesOf, Compaction, sizeOf } from "./compaction.ts";
import { type Candidate, keyOf } from "./models.ts";
import { emptyReply, type Failure, type Outcome, request } from "./request.ts";
import type { Context, Message, Model, Options, Reply, StreamEvent, StreamFn } from "./types.ts";

const RETRY_DELAYS_MS = [250, 1000];
/** Further tries for a server that was working, when no other is left: a restart should not end the night's run. */
const OUTAGE_DELAYS_MS = [4000, 15_000];
const RATE_LIMIT_PATIENCE_MS = 300_000;
const BACKOFF_MS = { first: 1000, longest: 30_000 };
/** Shares of the context: compaction starts at the first and keeps turns up to the second. */
const NEARLY_FULL = 0.8;
const KEPT = 0.25;
/** The share of the turns that is kept after each overflow in a row. */
const KEPT_AFTER_OVERFLOW = [0.5, 0.25, 0];

const REMEDIES: Record<Failure["kind"], string> = {
  "rate-limit": "Wait for the limit to lift, or run with fewer --jobs.",
  overflow: "Compaction could not make it fit: shorten the contract, or use a model with a larger context.",
  transient: "Check that the server is running and healthy.",
  stall: "Check the server, or raise the provider's stallTimeoutMs.",
  denied: "Check the provider's key and credit.",
  "not-found": "Check the model's id and the provider's baseUrl.",
  rejected: "Check that the model can call tools, and the provider's api.",
};

const hasAnswered = ({ id }: Model, messages: Message[]): boolean =>
  messages.some((message) => message.role === "assistant" && message.model === id);

/** A server that reports no usage is charged an estimate, or no ceiling on tokens or money would hold. */
function usageOf({ reply, failure }: Outcome, { cost: prices }: Model, bytesSent: number): Turn["usage"] {
  const { totalTokens, cost, ...tokens } = reply.usage;
  if (totalTokens > 0 || failure) return { ...tokens, cost: cost.total };
  const input = Math.ceil(bytesSent / BYTES_PER_TOKEN);
  const output = Math.ceil(sizeOf([reply]) / BYTES_PER_TOKEN);
  return { ...tokens, input, output, cost: (input * prices.input + output * prices.output) / 1e6 };
}

export class Route {
  /** The tool calls of the latest reply that must not run. */
  cutShort: string[] = [];
  /** Set when the latest reply is an error because no model was left. */
  exhausted?: { detail: string; shared: boolean };

  private readonly compaction: Compaction;
  /** The models given up on. They are not tried again while another one answers. */
  private readonly failed = new Map<string, { line: string; shared: boolean }>();
  private bytesPerToken = BYTES_PER_TOKEN;

  constructor(
    private readonly session: Session,
    private readonly tools: ToolSpec[],
    private readonly send: StreamFn,
  ) {
    this.compaction = new Compaction(() => session.recap());
  }

  async *reply(
    candidates: [Candidate, ...Candidate[]],
    messages: Message[],
    options: Options,
  ): AsyncGenerator<StreamEvent, Reply> {
    this.exhausted = undefined;
    for (const candidate of candidates) {
      const { name, model, problem } = candidate;
      if (problem) this.failed.set(name, { line: `${name}: ${problem.message} ${problem.remedy}`, shared: true });
      if (this.failed.has(name)) continue;
      const result = yield* this.persist(candidate, messages, options, candidate === candidates.at(-1));
      if ("role" in result) return result;
      // Some servers answer 500 to one conversation, such as one whose tool call they cannot parse.
      const refused = result.kind === "rejected" || result.status === 500;
      const particular = result.kind === "overflow" || (refused && hasAnswered(model, messages));
      const line = `${name} at ${model.baseUrl}: ${result.message.replace(/\.$/, "")}. ${REMEDIES[result.kind]}`;
      this.failed.set(name, { line, shared: !particular });
    }
    const failures = [...this.failed.values()];
    const detail = ["No model on the route answered.", ...failures.map(({ line }) => line)].join("\n");
    this.exhausted = { detail, shared: failures.every(({ shared }) => shared) };
    this.failed.clear();
    return emptyReply(candidates[0].model, "error", detail);
  }

  /** Asks one model until it answers, the session ends, or there is no point in asking again. */
  private async *persist(
    candidate: Candidate,
    messages: Message[],
    options: Options,
    isLast: boolean,
  ): AsyncGenerator<StreamEvent, Reply | Failure> {
    const { signal } = options;
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
    const delays = [...RETRY_DELAYS_MS, ...(isLast && hasAnswered(candidate.model, messages) ? OUTAGE_DELAYS_MS : [])];
    const shares = [...KEPT_AFTER_OVERFLOW];
    let waited = 0;
    await this.makeRoom(candidate.model, messages);
    while (!signal.aborted && this.session.beginTurn()) {
      const { reply, failure } = yield* this.turn(candidate, messages, options);
      if (signal.aborted) break;
      if (!failure) return reply;
      if (failure.kind === "rate-limit") {
        const backoff = Math.min(BACKOFF_MS.first + waited, BACKOFF_MS.longest);
        const wait = Math.max(failure.retryAfterMs ?? backoff, BACKOFF_MS.first);
        waited += wait;
        if (waited > RATE_LIMIT_PATIENCE_MS) return failure;
        await this.session.offTheClock(() => pause(wait));
      } else if (failure.kind === "overflow") {
        const bytes = sizeOf(this.compaction.view(messages).slice(1)) * (shares.shift() ?? 0);
        if (!(await this.compaction.shrink(messages, bytes))) return failure;
      } else {
        // Finding a stall takes minutes, so it is retried only when no other model is left.
        const delay = failure.kind === "transient" || (failure.kind === "stall" && isLast) ? delays.shift() : undefined;
        if (delay === undefined) return failure;
        await pause(delay);
      }
    }
    return emptyReply(candidate.model, "aborted", "Stopped.");
  }

  /** Sends one request and accounts for it. */
  private async *turn(
    candidate: Candidate,
    messages: Message[],
    options: Options,
  ): AsyncGenerator<StreamEvent, Outcome> {
    const { session } = this;
    const startedAt = Date.now();
    const key = await keyOf(session.config, candidate.model, true);
    if (key) session.conceal(key);
    // Pi's own system prompt, which carries the date, and its own tool schemas are left out.
    const context = {
      systemPrompt: session.systemPrompt,
      tools: this.tools,
      messages: this.compaction.view(messages),
    };
    const outcome = yield* request(this.send, candidate, context as Context, options);
    const { reply, failure, cutShort } = outcome;
    const sent = this.bytesToSend(messages);
    const usage = usageOf(outcome, candidate.model, sent);
    const error = options.signal.aborted ? undefined : failure?.message;
    session.endTurn({ model: candidate.name, startedAt, usage, error });
    if (error) session.transcribe({ ...reply, stopReason: "error", errorMessage: error });
    // The server's own count corrects the estimate, within what a tokenizer can do.
    const measured = sent / (usage.input + usage.cacheRead + usage.cacheWrite);
    if (measured >= 1 && measured <= 6) this.bytesPerToken = measured;
    this.cutShort = cutShort;
    return outcome;
  }

  private bytesToSend(messages: Message[]): number {
    return bytesOf([this.session.systemPrompt, this.tools]) + sizeOf(this.compaction.view(messages));
  }

  private async makeRoom({ contextWindow }: Model, messages: Message[]): Promise<void> {
    const capacity = contextWindow * this.bytesPerToken;
    if (this.bytesToSend(messages) > capacity * NEARLY_FULL) await this.compaction.shrink(messages, capacity * KEPT);
  }
}
