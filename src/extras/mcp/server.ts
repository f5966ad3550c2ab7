// MCP's streamable HTTP transport on loopback, with no sessions and no stream from the server.
import { randomBytes, timingSafeEqual } from "node:crypto";
import {
  answer,
  isRequest,
  isWellFormed,
  PROTOCOL_VERSIONS,
  RPC_ERRORS,
  responseTo,
  rpcError,
  type Toolbox,
} from "./messages.ts";

interface ToolServer {
  url: string;
  token: string;
  /** Takes no more requests, and waits for the calls that have begun. */
  close(): Promise<void>;
}

const MAX_REQUEST_BYTES = 5_000_000;
const HEARTBEAT_MS = 15_000;

const refuse = (status: number, code: number, message: string, headers?: Record<string, string>): Response =>
  Response.json(responseTo(null, rpcError(code, message)), { status, headers });

/** Hashes are compared because `timingSafeEqual` needs two values of one length. */
function hasToken(request: Request, token: string): boolean {
  const given = request.headers.get("authorization")?.replace(/^bearer +/i, "Bearer ") ?? "";
  return timingSafeEqual(Bun.sha(given) as Uint8Array, Bun.sha(`Bearer ${token}`) as Uint8Array);
}

/** Returns the refusal for a request that the transport does not take. */
function checkTransport(request: Request, endpoint: URL, token: string): Response | undefined {
  const deny = (status: number, message: string, headers?: Record<string, string>): Response =>
    refuse(status, RPC_ERRORS.invalidRequest, message, headers);
  const origin = request.headers.get("origin");
  const protocol = request.headers.get("mcp-protocol-version");
  if (origin !== null && origin !== endpoint.origin) return deny(403, "Web pages may not use this server.");
  const { pathname } = new URL(request.url, endpoint);
  if (pathname !== endpoint.pathname) return deny(404, "Use $REGULATOR_MCP_URL as it is.");
  if (!hasToken(request, token)) {
    return deny(401, "Send $REGULATOR_MCP_TOKEN as a bearer token.", { "www-authenticate": "Bearer" });
  }
  if (request.method !== "POST") return deny(405, "Send each message as a POST.", { allow: "POST" });
  if (protocol !== null && !PROTOCOL_VERSIONS.includes(protocol)) {
    return deny(400, `MCP-Protocol-Version must be one of ${PROTOCOL_VERSIONS.join(", ")}.`);
  }
  return undefined;
}

/** Sends spaces until the value is ready, since HTTP clients give up on silence sooner than a test suite may end. */
function jsonWithHeartbeat(value: Promise<unknown>, heartbeatMs: number): Response {
  async function* body(): AsyncGenerator<string> {
    const text = value.then((resolved) => JSON.stringify(resolved));
    for (;;) {
      const beat = Promise.withResolvers<string>();
      const timer = setTimeout(beat.resolve, heartbeatMs, " ");
      const chunk = await Promise.race([text, beat.promise]).finally(() => clearTimeout(timer));
      yield chunk;
      if (chunk !== " ") return;
    }
  }
  return new Response(body(), { headers: { "content-type": "application/json" } });
}

export function serveTools(toolbox: Toolbox, heartbeatMs = HEARTBEAT_MS): ToolServer {
  const token = randomBytes(32).toString("hex");
  let allAnswered: Promise<unknown> = Promise.resolve();

  async function receive(request: Request): Promise<Response> {
    const body: unknown = await request.json().catch(() => undefined);
    if (body === undefined) return refuse(400, RPC_ERRORS.parseError, "The body is not JSON.");
    // Revision 2025-03-26 lets a client send a batch.
    const messages = [body].flat();
    if (messages.length === 0 || !messages.every(isWellFormed)) {
      return refuse(400, RPC_ERRORS.invalidRequest, "The body is not a JSON-RPC 2.0 message.");
    }
    const requests = messages.filter(isRequest);
    if (requests.length === 0) return new Response(null, { status: 202 });
    const replies = Promise.all(requests.map(async (each) => responseTo(each.id, await answer(toolbox, each))));
    allAnswered = Promise.all([allAnswered, replies]).then(() => {});
    const isBatch = Array.isArray(body);
    const response = replies.then((all) => (isBatch ? all : all[0]));
    return jsonWithHeartbeat(response, heartbeatMs);
  }

  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    development: false,
    maxRequestBodySize: MAX_REQUEST_BYTES,
    fetch: (request): Response | Promise<Response> => checkTransport(request, endpoint, token) ?? receive(request),
  });
  const endpoint: URL = new URL("/mcp", server.url);

  async function close(): Promise<void> {
    void server.stop(true);
    await allAnswered;
  }
  return { url: endpoint.href, token, close };
}
