// One try at a turn: fit the conversation to the model's window, wait for a slot at its server, send, and charge.
import { THINKING } from "../../protocol/events.ts";
import type { Usage } from "../../protocol/execution.ts";
import { unlessAborted } from "../../system/slots.ts";
import type { Session } from "../session.ts";
import type { Compaction } from "./compaction.ts";
import type { RequestFailure } from "./failure.ts";
import { isNewGemini } from "./families.ts";
import { freshKeyOf } from "./keys.ts";
import { hasCall } from "./messages.ts";
import { asServed, type Candidate, USUAL_REPLY_TOKENS } from "./models.ts";
import { type Outcome, request } from "./request.ts";
import type { Message, Options, Reply, StreamFn } from "./types.ts";
import { SMALL_WINDOW, type Window } from "./window.ts";

/** What sends the requests of one conversation. */
export interface Sender {
  session: Session;
  compaction: Compaction;
  send: StreamFn;
}

export type Answer =
  | { is: "reply"; reply: Reply; incompleteCalls: string[] }
  | { is: "failure"; failure: RequestFailure }
  | { is: "stopped" };

/** A prompt's tokens are an estimate, and may be this many times as many. */
const ESTIMATE_MARGIN = 1.25;

/** Time that the server costs is shown as such, and is not charged to the unit. */
export async function waitOnServer(session: Session, doing: string, wait: () => Promise<unknown>): Promise<void> {
  session.announce(doing);
  await session.offTheClock(wait);
  session.announce(THINKING);
}

export async function takeTurn(
  sender: Sender,
  candidate: Candidate,
  messages: Message[],
  options: Options,
): Promise<Answer> {
  const { session, compaction } = sender;
  const window = await learnWindow(session, candidate, options.signal);
  if (!window) return { is: "stopped" };

  if (isNewGemini(candidate.model) && compaction.holdsCallsOfOtherModels(messages, candidate.model)) {
    await compaction.retell(messages);
  }
  const promptTokens = await compaction.fit(messages, window.tokens);
  const instructionsFit = window.tokens >= Math.min(compaction.tokensOf([]), SMALL_WINDOW);
  const overflowKind = instructionsFit ? "overflow" : "window-too-small";
  if (window.dropsMessages && promptTokens > window.tokens) {
    const message = `about ${promptTokens} tokens are needed, and its context keeps ${window.tokens}`;
    return { is: "failure", failure: { kind: overflowKind, message } };
  }

  const served = withReplyThatFits(asServed(candidate, window), window, promptTokens);
  const outcome = await sendInSlot(sender, served, window, messages, options);
  if (!outcome) return { is: "stopped" };
  const { reply, incompleteCalls, failure } = outcome;
  if (!failure) return { is: "reply", reply, incompleteCalls };
  if (failure.kind === "overflow") return { is: "failure", failure: { ...failure, kind: overflowKind } };
  // This request ran alone and fits llama.cpp's window, so another program's requests have filled the context.
  const isFilledByOthers =
    failure.kind === "shared-context-full" && Boolean(window.slots) && promptTokens < window.tokens;
  return { is: "failure", failure: isFilledByOthers ? { ...failure, kind: "busy" } : failure };
}

/** Returns nothing if the session ends first. */
async function learnWindow(session: Session, candidate: Candidate, signal: AbortSignal): Promise<Window | undefined> {
  const key = await freshKeyOf(session.config, candidate.model);
  if (key) session.addSecret(key);
  // Ollama answers only once it has loaded the model, which can take minutes.
  const window = candidate.server.window(candidate.assumedWindow, key);
  await session.offTheClock(() => unlessAborted(window, signal));
  return signal.aborted ? undefined : window;
}

/** vLLM refuses a request whose longest reply would not fit beside the prompt. */
function withReplyThatFits(candidate: Candidate, window: Window, promptTokens: number): Candidate {
  if (!window.isOwnServer) return candidate;
  const room = Math.floor(Math.max(window.tokens - promptTokens * ESTIMATE_MARGIN, window.tokens / 10));
  const wanted = candidate.maxTokens ?? Math.min(candidate.model.maxTokens, USUAL_REPLY_TOKENS);
  return wanted > room ? { ...candidate, maxTokens: room } : candidate;
}

/**
 * If the request fails because our other requests ran beside it, the server is given fewer at once, and the request is
 * sent again. Returns nothing if the session ends first.
 */
async function sendInSlot(
  sender: Sender,
  candidate: Candidate,
  window: Window,
  messages: Message[],
  options: Options,
): Promise<Outcome | undefined> {
  const { session } = sender;
  const { server } = candidate;
  const { signal } = options;
  for (;;) {
    while (server.isFull && !signal.aborted) {
      await waitOnServer(session, `waiting its turn at ${candidate.name}`, () => server.untilSlotIsFree(signal));
    }
    using slot = server.takeSlot();
    if (signal.aborted || !session.beginTurn()) return undefined;
    const repliesBefore = server.replies;
    const outcome = await sendAndCharge(sender, candidate, window, messages, options);
    const kind = outcome.failure?.kind;
    const waitedBehindOthers = kind === "stall" && server.replies > repliesBefore;
    const wereTooManyAtOnce = slot.mostAtOnce > 1 && (kind === "shared-context-full" || waitedBehindOthers);
    if (!wereTooManyAtOnce) return outcome;
    server.limitSlots(Math.ceil(slot.mostAtOnce / 2));
  }
}

async function sendAndCharge(
  sender: Sender,
  candidate: Candidate,
  window: Window,
  messages: Message[],
  options: Options,
): Promise<Outcome> {
  const { session, compaction, send } = sender;
  const outcome = await request(send, candidate, compaction.contextOf(messages), options);
  const { reply, failure, startedAt } = outcome;
  let { usage } = outcome;
  if (!failure) {
    candidate.server.replies++;
    if (hasCall(reply)) candidate.server.hasCalledTools = true;
    const promptTokens = usage.input + usage.cacheRead + usage.cacheWrite;
    const repeatedTokens = Math.min(compaction.lastPromptTokens, promptTokens);
    compaction.calibrate(messages, promptTokens, window);
    if (window.isOwnServer) usage = withUnreportedCache(usage, repeatedTokens);
  }
  // A request that we stopped ourselves has not failed.
  const error = options.signal.aborted ? undefined : failure?.message;
  const firstCall = failure ? undefined : reply.content.find((part) => part.type === "toolCall")?.name;
  session.endTurn({ model: candidate.name, startedAt, usage, error, firstCall });
  if (error) session.transcribe({ ...reply, stopReason: "error", errorMessage: error });
  return outcome;
}

/** A person's own server caches the part of a prompt that the last request also held, and most do not say so. */
function withUnreportedCache(usage: Usage, repeatedTokens: number): Usage {
  if (usage.cacheRead > 0) return usage;
  return { ...usage, input: usage.input - repeatedTokens, cacheRead: repeatedTokens };
}
