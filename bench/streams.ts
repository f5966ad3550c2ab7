// What it costs to read a model's reply: a long tool call in tiny pieces, and a refusal that never ends.
import { join } from "node:path";
import { amount, type Figure, type Measure, medians, ratio } from "./figures.ts";
import { Scene } from "./scene.ts";

const PIECE = 4;

/** For each wire format, the events of one call of `write` whose arguments come as those pieces. */
const FORMATS: Record<string, (pieces: string[]) => object[]> = {
  "openai-completions": (pieces) => [
    { choices: [{ delta: { tool_calls: [{ index: 0, id: "call", function: { name: "write" } }] } }] },
    ...pieces.map((piece) => ({
      choices: [{ delta: { tool_calls: [{ index: 0, function: { arguments: piece } }] } }],
    })),
    { choices: [{ delta: {}, finish_reason: "tool_calls" }], usage: { prompt_tokens: 1, completion_tokens: 1 } },
  ],
  "openai-responses": (pieces) => {
    const item = { type: "function_call", id: "item", call_id: "call", name: "write", arguments: "" };
    return [
      { type: "response.output_item.added", item },
      ...pieces.map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
      { type: "response.output_item.done", item: { ...item, arguments: pieces.join("") } },
      { type: "response.completed", response: { status: "completed", usage: { total_tokens: 2 } } },
    ];
  },
  "mistral-conversations": (pieces) =>
    pieces.map((piece, index) => {
      const call = { index: 0, id: "call00001", function: { name: "write", arguments: piece } };
      const ending = index === pieces.length - 1 ? "tool_calls" : null;
      return { id: "reply", model: "m", choices: [{ index: 0, delta: { tool_calls: [call] }, finish_reason: ending }] };
    }),
  "anthropic-messages": (pieces) => [
    { type: "message_start", message: { id: "reply", usage: { input_tokens: 1, output_tokens: 1 } } },
    { type: "content_block_start", index: 0, content_block: { type: "tool_use", id: "call", name: "write" } },
    ...pieces.map((piece) => ({
      type: "content_block_delta",
      index: 0,
      delta: { type: "input_json_delta", partial_json: piece },
    })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 1 } },
    { type: "message_stop" },
  ],
};

function streamOf(api: string, content: string): string {
  const pieces = JSON.stringify({ path: "large.js", content }).match(new RegExp(`.{1,${PIECE}}`, "g")) ?? [];
  const events = FORMATS[api]?.(pieces) ?? [];
  return events
    .map((event) => `event: ${"type" in event ? event.type : ""}\ndata: ${JSON.stringify(event)}\n\n`)
    .join("");
}

/** Runs one unit against a server that answers as `fetch` does, and gives what the process used and printed. */
async function runAgainst(binary: string, api: string, fetch: (request: Request) => Response) {
  await using server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  using scene = await Scene.create(binary, 2);
  const path = "repo/regulator/config.json";
  const config: object = await Bun.file(join(scene.root, path)).json();
  scene.put(path, JSON.stringify({ ...config, providers: { local: { api, baseUrl: server.url.origin } } }));
  await scene.shell("git commit -qam Configure");
  // Through a small launcher, since a child's peak memory starts from the size of the process that spawned it.
  const launcher = `const { resourceUsage, stdout } = Bun.spawnSync(${JSON.stringify([binary, "run", scene.backlog(1)])});
    const { cpuTime, maxRSS } = resourceUsage;
    console.log(JSON.stringify({ cpuMs: Number(cpuTime.total) / 1000, peakMb: maxRSS / 2 ** 20, said: String(stdout) }))`;
  const options = { cwd: scene.dir, env: scene.env };
  const used = await Bun.spawn([process.execPath, "-e", launcher], options).stdout.json();
  const diff = await Bun.spawn([binary, "unit", "diff", "u1"], { ...options, stderr: "ignore" }).stdout.text();
  return { ...(used as { cpuMs: number; peakMb: number; said: string }), diff };
}

/** The CPU time of a run whose model writes one file of that size, and is then refused. */
async function cpuMsFor(binary: string, api: string, bytes: number): Promise<number> {
  const line = 'if (a) { b("c"); }\n';
  const replies = [streamOf(api, `${line.repeat(bytes / line.length)}the end\n`)];
  const { cpuMs, diff } = await runAgainst(binary, api, ({ method }) => {
    const reply = method === "POST" ? replies.pop() : undefined;
    if (!reply) return new Response(null, { status: 401 });
    return new Response(reply, { headers: { "content-type": "text/event-stream" } });
  });
  if (!diff.includes("+the end")) throw new Error(`The file of ${bytes} bytes was not written whole over ${api}.`);
  return cpuMs;
}

async function longCall(binary: string, api: string): Promise<Figure> {
  const runs = [400_000, 40_000].map((bytes) => () => cpuMsFor(binary, api, bytes));
  const [large = 0, small = 0] = await medians(3, ...runs);
  return ratio(
    `CPU time of a run with a 400 KB tool call in 4-character pieces, against 40 KB: ${api}`,
    large,
    small,
    12,
  );
}

async function endlessRefusal(binary: string): Promise<Figure> {
  const chunk = Buffer.from("The upstream is down. ".repeat(3000));
  // The bound is the bench's own, in case the harness reads on.
  async function* babble(): AsyncGenerator<Buffer> {
    for (let sent = 0; sent < 1e9; sent += chunk.length) yield await Bun.sleep(0).then(() => chunk);
  }
  const refuse = (): Response => new Response(babble(), { status: 500 });
  const { peakMb, said } = await runAgainst(binary, "openai-completions", refuse);
  if (!said.includes("500 The upstream is down.")) throw new Error(`The failure was not named:\n${said}`);
  return amount("A run against an error body that never ends, peak memory", peakMb, 200, " MB");
}

export const streams: Measure = async (binary) => {
  const figures: Figure[] = [];
  for (const api of Object.keys(FORMATS)) figures.push(await longCall(binary, api));
  return [...figures, await endlessRefusal(binary)];
};
