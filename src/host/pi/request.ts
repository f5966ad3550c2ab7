// One request to one model: watched for stalls, checked for completeness, and its failure named.
import { messageOf } from "../../protocol/errors.ts";
import type { Candidate } from "./models.ts";
import type { Context, Model, Options, Reply, StreamEvent, StreamFn } from "./types.ts";
import { observe, type Wire } from "./wire.ts";

export interface Failure {
  kind: "rate-limit" | "overflow" | "transient" | "stall" | "denied" | "not-found" | "rejected";
  message: string;
  status?: number;
  retryAfterMs?: number;
}

export interface Outcome {
  reply: Reply;
  failure?: Failure;
  /** The ids of tool calls whose arguments are incomplete. Pi would close their JSON and run them. */
  cutShort: string[];
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MESSAGE_LIMIT = 400;
const RATE_LIMIT = /rate.?limit|too many requests|throttl/i;
/** Spent credit comes as a 429, but no wait will cure it. Pi reports a login that it could not renew as no key. */
const DENIED = /insufficient.(quota|balance)|check your plan and billing|no api key/i;
const OVERFLOW =
  /context.(length|window|size)|(prompt|input) (is )?too long|too many tokens|token (limit|count)|maximum prompt length|reduce the length/i;

/** A reply with no content, for a request that failed or was never sent. */
export function emptyReply({ api, provider, id }: Model, stopReason: "error" | "aborted", why: string): Reply {
  const none = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const usage = { ...none, totalTokens: 0, cost: { ...none, total: 0 } };
  const timestamp = Date.now();
  return { role: "assistant", content: [], api, provider, model: id, usage, stopReason, errorMessage: why, timestamp };
}

function kindOf(status: number, message: string): Failure["kind"] {
  if ([401, 402, 403].includes(status) || DENIED.test(message)) return "denied";
  if (status === 413) return "overflow";
  if (status === 429 || RATE_LIMIT.test(message)) return "rate-limit";
  if (OVERFLOW.test(message)) return "overflow";
  if (status === 404) return "not-found";
  if (/content_filter/.test(message)) return "rejected";
  return status >= 400 && status < 500 && status !== 408 ? "rejected" : "transient";
}

/** The header holds seconds or a date. */
function retryAfterMs({ retryAfter }: Wire): number | undefined {
  if (!retryAfter) return undefined;
  const ms = Number.isNaN(Number(retryAfter)) ? Date.parse(retryAfter) - Date.now() : Number(retryAfter) * 1000;
  return ms > 0 ? ms : undefined;
}

function failureOf(reply: Reply, wire: Wire): Failure | undefined {
  if (wire.unreachable) return { kind: "transient", message: `could not connect (${wire.unreachable})` };
  if (reply.stopReason === "error" || reply.stopReason === "aborted") {
    const message = (reply.errorMessage ?? "no reason given").replace(/\s+/g, " ");
    const kind = kindOf(wire.status ?? 0, message);
    // Cut between words: half a key would slip past redaction.
    const brief = message.length > MESSAGE_LIMIT ? message.slice(0, MESSAGE_LIMIT).replace(/\S*$/, "…") : message;
    return { kind, message: brief, status: wire.status, retryAfterMs: retryAfterMs(wire) };
  }
  return wire.finished === false ? { kind: "transient", message: "the stream ended in mid-reply" } : undefined;
}

/** Escapes and control characters are set aside, because Pi mends faulty ones and nothing is lost by that. */
function isWhole(json: string): boolean {
  try {
    JSON.parse(json.replace(/\\.|\p{Cc}/gsu, "").trim() || "{}");
    return true;
  } catch {
    return false;
  }
}

/** Yields the reply as it grows. How it ended is only returned, so that the caller can try again. */
export async function* request(
  send: StreamFn,
  { model, stallTimeoutMs }: Candidate,
  context: Context,
  options: Options,
): AsyncGenerator<StreamEvent, Outcome> {
  const stall = new AbortController();
  const watchdog = setTimeout(() => stall.abort(), Math.min(stallTimeoutMs, LONGEST_TIMER_MS));
  const wire: Wire = { onData: () => watchdog.refresh() };
  const signal = AbortSignal.any([options.signal, stall.signal]);
  const reasoning = model.reasoning ? options.reasoning : undefined;
  const json: string[] = [];
  let reply = emptyReply(model, "error", "the stream ended with no reply");
  try {
    const own = { ...options, signal, reasoning, maxRetries: 0, timeoutMs: LONGEST_TIMER_MS };
    for await (const event of await observe(wire, () => send(model, context, own))) {
      watchdog.refresh();
      if (event.type === "toolcall_delta") json[event.contentIndex] = (json[event.contentIndex] ?? "") + event.delta;
      if (event.type === "done") reply = event.message;
      else if (event.type === "error") reply = event.error;
      else yield event;
    }
  } catch (error) {
    reply = emptyReply(model, "error", messageOf(error));
  } finally {
    clearTimeout(watchdog);
  }
  const cutShort = reply.content.flatMap((part, index) =>
    part.type === "toolCall" && (reply.stopReason === "length" || !isWhole(json[index] ?? "")) ? [part.id] : [],
  );
  const stalled: Failure = { kind: "stall", message: `stalled: nothing came for ${stallTimeoutMs} ms` };
  return { reply, cutShort, failure: stall.signal.aborted ? stalled : failureOf(reply, wire) };
}
