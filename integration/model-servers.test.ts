// Real llama-server and Ollama on loopback. These show windows, slots, loading and errors, and nothing about quality.
// REGULATOR_LLAMA_SERVER and REGULATOR_OLLAMA name the programs, if they are not on the PATH.
// REGULATOR_SMALL_MODEL names a folder that holds HuggingFaceTB/SmolLM2-135M-Instruct.
import { describe, expect, onTestFinished, test } from "bun:test";
import { closeSync, linkSync, openSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { bash, call, doubler, emptyWorld, finishing, SUITE, waitFor } from "../test/support/world.ts";
import { asToolCalls, fixedReplyModel } from "./support/gguf.ts";

const LLAMA = process.env.REGULATOR_LLAMA_SERVER ?? Bun.which("llama-server");
const OLLAMA = process.env.REGULATOR_OLLAMA ?? Bun.which("ollama");
const SMALL_MODEL = process.env.REGULATOR_SMALL_MODEL;

const WHOLE_TASK = asToolCalls(finishing(bash("echo done > $(mktemp src/note.XXXXXXXX)")));

const LIST = asToolCalls([call("ls", { path: "." })]);

const OLLAMA_TEMPLATE = `<|im_start|>system
{{ .System }}{{ range .Tools }}
{{ . }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>{{ range .ToolCalls }}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}
</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
`;

function freePort() {
  using probe = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  return probe.port;
}

/** Starts a server on one niced thread, and ends its whole process group with the test. */
async function serve(world, command, port, variables = {}) {
  const logFile = join(world.root, `server-${port}.log`);
  const env = { PATH: "/usr/bin:/bin", HOME: world.home, MKL_NUM_THREADS: "1", OMP_NUM_THREADS: "1", ...variables };
  const script = ["sh", "-c", 'exec nice -n 15 "$@" >"$0" 2>&1', logFile, ...command];
  const child = Bun.spawn(script, { env, detached: true });
  onTestFinished(() => void Bun.spawnSync(["kill", "-KILL", "--", `-${child.pid}`]));
  const root = `http://127.0.0.1:${port}`;
  const log = () => readFileSync(logFile, "utf8");
  const status = () =>
    fetch(`${root}/v1/models`, { proxy: false }).then(
      ({ status }) => status,
      () => 0,
    );
  await waitFor("the server to listen", async () => {
    if (child.exitCode !== null) throw new Error(`The server exited:\n${log().slice(-2000)}`);
    return status();
  });
  return { url: `${root}/v1`, env, log, ready: () => waitFor("the model", async () => (await status()) === 200) };
}

function llama(world, model, ...flags) {
  const port = freePort();
  return serve(world, [LLAMA, "-m", model, "-t", "1", "--port", String(port), ...flags], port);
}

/** Ollama with its defaults, and one model, `tiny`, made from a GGUF file or a folder of weights. */
async function ollama(world, from, modelfile = `TEMPLATE """${OLLAMA_TEMPLATE}"""`, variables = {}) {
  const port = freePort();
  const own = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: "1", OLLAMA_DEBUG: "1", ...variables };
  const server = await serve(world, [OLLAMA, "serve"], port, own);
  world.put({ Modelfile: `FROM ${from}\nPARAMETER num_thread 1\n${modelfile}\n` }, world.root);
  const made = Bun.spawn([OLLAMA, "create", "tiny"], { cwd: world.root, env: server.env, stderr: "pipe" });
  const said = await made.stderr.text();
  expect(await made.exited, said.slice(-500)).toBe(0);
  return server;
}

function setUp(reply, contextLength) {
  const world = emptyWorld();
  world.commit(doubler());
  world.put({ "tiny.gguf": fixedReplyModel(reply, contextLength) }, world.root);
  return { world, model: join(world.root, "tiny.gguf") };
}

async function install(world, server) {
  await server.ready();
  return world.exits(0, "init", "--test", SUITE, "--endpoint", server.url);
}

/** A model with one fixed reply cannot also be a reviewer, so these need no proof. */
const backlog = (world, count) =>
  Array.from({ length: count }, (_, index) => world.contract(`u${index + 1}`, { proof: "waived" }));

describe.skipIf(!LLAMA)("llama-server", () => {
  test("with its defaults serves eight jobs from one shared context, and no unit is blamed", async () => {
    const { world, model } = setUp(WHOLE_TASK, 8192);
    const server = await llama(world, model);
    expect((await install(world, server)).stdout).toContain("local/tiny.gguf");
    await world.exits(0, "run", ...backlog(world, 8), "--jobs", "8");
    expect(server.log()).toContain("Context size has been exceeded");
    expect((await world.json("status")).units.map(({ attempts }) => attempts)).toEqual(Array(8).fill(1));
  });

  test("tells doctor its window, and passes a tool call on", async () => {
    const { world, model } = setUp(LIST, 8192);
    await install(world, await llama(world, model));
    expect((await world.exits(0, "doctor")).stdout).toMatch(
      /answered with a tool call[\s\S]*8,192 tokens, from llama.cpp/,
    );
  });

  test("is waited for while it loads", async () => {
    const { world, model } = setUp(WHOLE_TASK, 8192);
    // A pipe in the model's place holds up the server's first look at the file, whose failure it forgives.
    const late = join(world.root, "late.gguf");
    Bun.spawnSync(["mkfifo", late]);
    const server = await llama(world, late);
    await world.exits(0, "init", "--test", SUITE, "--endpoint", server.url, "--model", "local/tiny");
    const run = world.exits(0, "run", ...backlog(world, 1));
    const transcript = ".regulator/units/u1/transcript.a1.ndjson";
    await waitFor("a refusal", () => world.has(transcript) && world.read(transcript).includes("Loading model"));
    // The server looks again as soon as the pipe is opened, so the model has to be in place by then.
    linkSync(late, `${late}.pipe`);
    renameSync(model, late);
    closeSync(openSync(`${late}.pipe`, "r+"));
    await run;
    expect((await world.show("u1")).unit.attempts).toBe(1);
  });

  test("with a context too small for the instructions stops the run once, and says so", async () => {
    const { world, model } = setUp(WHOLE_TASK, 8192);
    await install(world, await llama(world, model, "-c", "1024"));
    const { all } = await world.exits(3, "run", ...backlog(world, 4));
    expect(all).toMatch(/exceeds the available context size.*serve 16,384 tokens or more/);
    expect(await world.open()).toHaveLength(1);
  });

  test("with a model that only talks has it quoted in the unit's reason", async () => {
    const { world, model } = setUp("Glad to help.", 8192);
    await install(world, await llama(world, model));
    expect((await world.exits(3, "run", world.contract("u1"))).all).toMatch(/called no tool .* said: Glad to help/);
  });

  test("that leaves tool calls as text stops the run once, and says what the model wrote", async () => {
    const { world, model } = setUp(WHOLE_TASK, 8192);
    await install(world, await llama(world, model, "--chat-template", "chatml"));
    expect((await world.exits(0, "doctor")).stdout).toContain("tool-call parser");
    expect((await world.exits(3, "run", ...backlog(world, 4))).all).toContain("writes tool calls as text: <tool_call>");
    expect(await world.open()).toHaveLength(1);
  });
});

describe.skipIf(!OLLAMA)("Ollama", () => {
  const DROPPED = /truncating input/;

  test("is found to keep 4,096 tokens, whatever the model or the config allows", async () => {
    const { world, model } = setUp(LIST, 32_768);
    const server = await ollama(world, model);
    await install(world, server);
    world.configure({
      providers: { local: { baseUrl: server.url, models: { "tiny:latest": { contextWindow: 32_768 } } } },
    });
    const doctor = (await world.exits(0, "doctor")).stdout;
    expect(doctor).toMatch(/warning: .*4,096 tokens, from Ollama/);
    expect(doctor).toContain("answered with a tool call");

    const long = world.contract("long", { objective: "Keep every word of this. ".repeat(600) });
    expect((await world.exits(3, "run", long)).all).toContain("its context keeps 4096");
    expect(server.log()).not.toMatch(DROPPED);

    // Sent as much by someone else, it answers 200 and says so only in its log.
    const messages = ["Keep every word of this. ".repeat(600), "Go on."].map((content) => ({ role: "user", content }));
    messages.splice(1, 0, { role: "assistant", content: "Yes." });
    const body = JSON.stringify({ model: "tiny", messages });
    expect((await fetch(`${server.url}/chat/completions`, { method: "POST", body, proxy: false })).status).toBe(200);
    expect(server.log()).toMatch(DROPPED);
  });

  test("drops nothing of a conversation that outgrows its window", async () => {
    const { world, model } = setUp(asToolCalls([call("bash", { command: "seq 600; date +%N" })]), 32_768);
    const server = await ollama(world, model, undefined, { OLLAMA_CONTEXT_LENGTH: "8192" });
    await install(world, server);
    world.policy("budget", { version: 2, budgets: { default: { turns: 8, attempts: 1 } } });
    expect((await world.exits(3, "run", world.contract("u1"))).all).toContain("ceiling of 8 turns");
    expect(server.log()).not.toMatch(DROPPED);
  });

  test("lands a backlog, and names a model that it does not have or that has no tools", async () => {
    const { world, model } = setUp(WHOLE_TASK, 16_384);
    const server = await ollama(world, model, undefined, { OLLAMA_CONTEXT_LENGTH: "16384" });
    await install(world, server);
    await world.exits(0, "run", ...backlog(world, 3));
    await world.exits(0, "init", "--model", "local/absent");
    expect((await world.exits(1, "doctor")).stdout).toContain("model 'absent' not found");
  });
});

test.skipIf(!LLAMA || !OLLAMA || !SMALL_MODEL)(
  "a published model too weak to call a tool is reported in its own words",
  async () => {
    const world = emptyWorld();
    world.commit(doubler());
    // Ollama converts the weights to GGUF, which is the largest file that it then holds.
    const converter = await ollama(world, SMALL_MODEL, "");
    const blobs = join(world.home, ".ollama/models/blobs");
    const [model] = readdirSync(blobs)
      .map((name) => join(blobs, name))
      .sort((a, b) => statSync(b).size - statSync(a).size);
    await install(world, converter);
    expect((await world.exits(1, "doctor")).stdout).toContain("does not support tools");

    const server = await llama(world, model, "--alias", "smol", "--no-warmup", "-c", "2048", "--temp", "0");
    await install(world, server);
    world.configure({ providers: { local: { baseUrl: server.url, models: { smol: { maxTokens: 4 } } } } });
    expect((await world.exits(0, "doctor")).stdout).toContain("was asked for a tool call and made none. It said: ");
  },
  420_000,
);
