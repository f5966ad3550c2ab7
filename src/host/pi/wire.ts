// Pi reports neither the headers of a refusal nor whether a stream reached its end, and takes no `fetch` of ours.
// So the global one is wrapped. Outside `observe` it is unchanged.
import { AsyncLocalStorage } from "node:async_hooks";
import { codeOf, messageOf } from "../../protocol/errors.ts";
import { proxyFor } from "./endpoint.ts";

/** What was seen of one request. It stays empty for a provider that does not use `fetch`. */
export interface Wire {
  status?: number;
  retryAfter?: string | null;
  /** The body of a refusal. */
  body?: string;
  /** Why no response came. */
  unreachable?: string;
  /** Whether the stream said why it ended. */
  finished?: boolean;
  /** How a body that was no refusal began. */
  start?: string;
  onData(): void;
}

/** In the words of each API. Inside a model's own text the quotes are escaped, so it cannot match there. */
const ENDING = /"(?:finish_reason|finishReason|stop_reason)"\s*:\s*"\w|"response\.(?:completed|incomplete|done)"/;
const OVERLAP = 40;

function watchBody(wire: Wire): TransformStream<Uint8Array, Uint8Array> {
  let recent = "";
  wire.finished = false;
  return new TransformStream({
    transform(chunk, stream) {
      recent = recent.slice(-OVERLAP) + Buffer.from(chunk).toString("latin1");
      wire.start ||= Buffer.from(chunk.subarray(0, 1000)).toString();
      wire.finished ||= ENDING.test(recent);
      wire.onData();
      stream.enqueue(chunk);
    },
  });
}

function wrapFetch(): AsyncLocalStorage<Wire> {
  const storage = new AsyncLocalStorage<Wire>();
  const send = globalThis.fetch;
  async function observed(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const wire = storage.getStore();
    if (!wire) return send(input, init);
    const proxy = proxyFor(input instanceof Request ? input.url : String(input));
    // Bun's own five-minute limit would override `stallTimeoutMs`.
    const response = await send(input, { ...init, proxy, timeout: false } as RequestInit).catch((error: unknown) => {
      wire.unreachable = codeOf(error) ?? messageOf(error);
      throw error;
    });
    wire.status = response.status;
    wire.retryAfter = response.headers.get("retry-after");
    if (!response.ok) wire.body = await response.clone().text();
    if (!response.ok || !response.body) return response;
    return new Response(response.body.pipeThrough(watchBody(wire)), response);
  }
  globalThis.fetch = Object.assign(observed, { preconnect: send.preconnect });
  return storage;
}

let current: AsyncLocalStorage<Wire> | undefined;

/** Fills in `wire` from the request that `start` sets off. */
export function observe<T>(wire: Wire, start: () => T): T {
  current ??= wrapFetch();
  return current.run(wire, start);
}
