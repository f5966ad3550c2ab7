import { describe, expect, test } from "bun:test";
import { extendStreak } from "../src/gates/repeats.ts";
import { CALL_AS_TEXT, failureFrom, REMEDIES } from "../src/host/pi/failure.ts";
import { proxyFor } from "../src/host/pi/http.ts";
import { ownServerWindow } from "../src/host/pi/own-server-window.ts";
import { eventStream, startApi } from "./support/apis.ts";
import { PAGES, REFUSALS, refusing, withPages } from "./support/servers.ts";
import { FINISH, runUnit } from "./support/unit.ts";
import {
  bash,
  call,
  doubler,
  emptyWorld,
  installed,
  ownFile,
  report,
  runTests,
  SUITE,
  WRONG,
  write,
} from "./support/world.ts";

const refusal = (status, message) => Response.json({ error: { message } }, { status });
const backlog = (world, count) => Array.from({ length: count }, (_, index) => world.contract(`u${index + 1}`));
const ONCE = { attempts: 1 };
const firstAttempt = async (world) => (await world.show("work")).attempts[0];

function endless() {
  const chunk = eventStream([{ choices: [{ delta: { content: "and so on ".repeat(100) } }] }]);
  return new Response(new ReadableStream({ pull: (stream) => Bun.sleep(2).then(() => stream.enqueue(chunk)) }));
}

/** An installed world whose server has those pages, and whose model has those settings. */
async function served(pages, scripted = {}) {
  const world = await installed();
  const server = withPages(world.model.url, pages);
  world.configure({ providers: { local: { baseUrl: server.url, models: { scripted } } } });
  return Object.assign(world, { [Symbol.dispose]: server[Symbol.dispose] });
}

describe("a server's words", () => {
  test.each(Object.entries(REFUSALS))("through %s reach the person, with their remedy", async (api, refusals) => {
    using server = refusing(refusals);
    const world = await installed();
    const models = refusals.map((_, index) => `local/case-${index}`);
    world.configure({ models, providers: { local: { api, baseUrl: server.url } } });
    const { problems, warnings } = await world.json("doctor");
    const told = models.map((name) =>
      [...problems, ...warnings].find(({ message }) => message.startsWith(`${name} at`)),
    );
    const opening = ({ error, message = error.message ?? error }) => message.replaceAll('"', "").slice(0, 30);
    expect(told.map(({ message, remedy }) => [message.replace(/["\\]/g, ""), remedy])).toEqual(
      refusals.map(([kind, , body]) => [expect.stringContaining(opening(body)), REMEDIES[kind]]),
    );
    expect(told.filter(({ message }) => /[{\n]/.test(message))).toEqual([]);
  });

  test("that it is busy are noted once, and shown as the unit's activity", async () => {
    const world = await installed();
    world.scripts.u1 = ownFile;
    world.intercept = () => world.requests.length <= 2 && refusal(503, "Loading model");
    const { stderr } = await world.exits(0, "run", world.contract("u1"));
    expect(stderr.match(/u1: waits .* local\/scripted is busy: 503 Loading model/g)).toHaveLength(1);
    const steps = world.lines("trace.ndjson").flatMap(({ doing }) => doing?.match(/^waiting \d+ s|^thinking/) ?? []);
    expect(steps).toEqual(["thinking", "waiting 1 s", "thinking", "waiting 2 s", "thinking"]);
  });

  test.each([
    ["Please retry in 2.5s.", null, 2500],
    ["Please try again in 1m2s.", null, 62_000],
    ["Please try again in 20ms.", null, 20],
    ['\\"retryDelay\\": \\"34s\\"', null, 34_000],
    ["Please retry in 2s.", "7", 7000],
    ["Please try again later.", null, undefined],
  ])("%j with Retry-After %p give a delay of %p ms", (words, retryAfter, ms) => {
    expect(failureFrom(words, { status: 429, retryAfter }).retryAfterMs).toBe(ms);
  });
});

test("a tool call is known in each family's notation, and prose is not one", () => {
  const calls = [
    "<tool_call>{",
    "<function=ls>",
    "[TOOL_CALLS]ls",
    "<|python_tag|>",
    '```json\n{"name": "ls", "arguments": {}}',
  ];
  expect(calls.filter((text) => !CALL_AS_TEXT.test(text))).toEqual([]);
  expect(CALL_AS_TEXT.test('I would call a function with the "name" ls.')).toBe(false);
});

test("only a loopback address goes round the proxy", () => {
  const direct = (host) => proxyFor(`http://${host}:8080/v1`) === false;
  expect(
    ["localhost", "LOCALHOST.", "a.localhost", "127.9.0.1", "[::1]", "[::ffff:127.0.0.1]", "0.0.0.0"].every(direct),
  ).toBe(true);
  expect(["127.0.0.1.example.com", "localhost.example.com", "10.0.0.1"].some(direct)).toBe(false);
});

describe("the window", () => {
  test.each(Object.entries(PAGES))("is read from %s", async (source, pages) => {
    using server = withPages(emptyWorld().model.url, pages);
    expect(await ownServerWindow(server.url, "scripted")).toMatchObject({ tokens: 4096, source });
  });

  test.each([[null], ["text"], [{ data: 3, models: "x" }], [{ data: [null, { id: "scripted", max_model_len: "9" }] }]])(
    "is not read from the page %j",
    async (junk) => {
      const paths = Object.values(PAGES).flatMap(Object.keys);
      using server = withPages(emptyWorld().model.url, Object.fromEntries(paths.map((path) => [path, junk])));
      expect(await ownServerWindow(server.url, "scripted")).toBeUndefined();
    },
  );

  test.each([
    ["llama.cpp", {}, "warning: local/scripted: the context window is 4,096 tokens, from llama.cpp"],
    [
      "llama.cpp",
      { contextWindow: 32_768 },
      "ok: local/scripted: the context window is 32,768 tokens, from config.json",
    ],
    ["Ollama", { contextWindow: 32_768 }, "4,096 tokens, from Ollama"],
    ["no pages", {}, "128,000 tokens, from the default"],
  ])("is printed by doctor for %s with %j", async (server, settings, line) => {
    using world = await served(PAGES[server] ?? {}, settings);
    expect((await world.exits(0, "doctor")).stdout).toContain(line);
  });

  test("of a server that drops messages is never outgrown, though digits take a token each", async () => {
    using world = await served(PAGES.Ollama, { contextWindow: 32_768 });
    const script = [bash("seq 3000"), bash("seq 400"), bash("seq 401"), ...FINISH];
    world.scripts.u1 = ({ turn }) => Array(turn + 1).fill(script.shift());
    await world.exits(0, "run", world.contract("u1"));
    const tokens = ({ body }) => body.replace(/\d|\\n/g, "four").length / 4;
    expect(Math.max(...world.requests.map(tokens))).toBeLessThan(4096);
  });

  test.each([
    ["Ollama", { "/api/ps": { models: [{ name: "scripted", context_length: 32_768 }] } }],
    ["vLLM", { "/v1/models": { data: [{ id: "scripted", max_model_len: 32_768 }] } }],
  ])("of %s is not charged again for what it was sent before, and holds the longest reply", async (_, pages) => {
    using world = await served(pages, { maxTokens: 32_000 });
    world.scripts.u1 = ownFile;
    const { usage } = await world.json("run", world.contract("u1", { proof: "waived" }));
    const { body } = world.requests.at(-1);
    expect(usage.input).toBe(Math.ceil(body.length / 4));
    expect(usage.input + JSON.parse(body).max_tokens).toBeLessThan(32_768);
  });

  test("is not waited for by a unit that is stopped while Ollama loads the model", async () => {
    const loading = Promise.withResolvers();
    const neverLoads = () => new Promise(() => loading.resolve());
    using world = await served({ ...PAGES.Ollama, "/api/generate": neverLoads });
    const running = world.exits(3, "run", world.contract("u1"));
    await loading.promise;
    expect((await world.exits(0, "unit", "stop", "u1")).stdout).toContain("Stopped by");
    await running;
  });
});

describe("doctor's one request", () => {
  test.each([
    [call("ls", { path: "." }), 0, "ok: local/scripted answered with a tool call"],
    [{ say: "I cannot." }, 0, "warning: local/scripted was asked for a tool call and made none. It said: I cannot."],
    [endless, 0, "made none. It said: and so on"],
    [refusal(401, "invalid key"), 1, "401 invalid key"],
  ])("is judged by its answer: %j", async (answer, code, line) => {
    const world = await installed();
    world.scripts["*"] = () => [typeof answer === "function" ? answer() : answer];
    // Nothing listens there, so a request through the proxy would fail.
    world.env.HTTP_PROXY = "http://127.0.0.1:1";
    expect((await world.exits(code, "doctor")).stdout).toContain(line);
    expect(world.requests.map(({ body }) => body.length < 1000)).toEqual([true]);
  });
});

test("init takes a server's only chat model, and lists several without changing anything", async () => {
  const world = emptyWorld();
  world.commit(doubler());
  const data = [];
  using server = withPages(world.model.url, { "/v1/models": { data } });
  const init = (code) => world.exits(code, "init", "--test", SUITE, "--endpoint", new URL(server.url).origin);
  expect((await init(2)).all).toContain("lists no model");
  data.push({ id: "text-embedding-small" }, { id: "org/coder:7b" }, { id: "other" });
  expect((await init(2)).all).toContain("local/org/coder:7b, local/other");
  expect(world.has("regulator")).toBe(false);
  data.pop();
  await init(0);
  const config = JSON.parse(world.read("regulator/config.json"));
  expect(config).toMatchObject({ models: ["local/org/coder:7b"], providers: { local: { baseUrl: server.url } } });
});

describe("in a backlog", () => {
  test("sessions that fill a shared context take turns, and lose no turn of their conversations", async () => {
    const world = await installed();
    world.scripts["*"] = ownFile;
    let running = 0;
    world.intercept = async () => {
      const crowded = ++running > 1;
      await Bun.sleep(60);
      running--;
      return crowded && refusal(500, "Context size has been exceeded.");
    };
    await world.exits(0, "run", ...backlog(world, 4), "--jobs", "4");
    expect(world.requests.filter(({ attempt, opening }) => attempt > 1 || opening.includes("dropped"))).toEqual([]);
  });

  test("a request that only one unit has refused holds that unit, even on its first turn", async () => {
    const world = await installed();
    world.scripts["*"] = ownFile;
    world.intercept = ({ unit }) => unit === "u1" && refusal(400, "content_filter");
    await world.exits(3, "run", ...backlog(world, 2), "--jobs", "1");
    expect(world.landed()).toEqual(["u2"]);
  });

  test.each([
    [
      "credit that runs out",
      ({ turn }) => turn > 0 && refusal(400, "Your credit balance is too low"),
      "credit balance",
    ],
    ["a refusal of every request", () => refusal(400, "tiny does not support tools"), "does not support tools"],
  ])("%s stops the run once", async (_, intercept, words) => {
    const world = await installed();
    Object.assign(world, { intercept, scripts: { "*": ownFile } });
    expect((await world.exits(3, "run", ...backlog(world, 3), "--jobs", "1")).all).toContain(words);
    expect([(await world.open()).length, world.asked("u2")]).toEqual([1, []]);
  });
});

describe("a weak model", () => {
  const written = { say: '<tool_call>{"name":"ls","arguments":{}}</tool_call>' };

  test("that only writes calls as text gives way to the next", async () => {
    const script = [...FINISH];
    const reply = ({ model }) => (model === "first" ? written : script.shift());
    const { code, asked } = await runUnit({ config: { models: ["local/first", "local/second"] }, reply });
    expect(code).toBe(0);
    expect(asked.filter(({ model }) => model === "first")).toHaveLength(2);
  });

  test("that has made real calls may write one as text without stopping the run", async () => {
    const { world } = await runUnit({ budget: ONCE, steps: [bash("true"), written, written] });
    expect((await firstAttempt(world)).outcome).toBe("no-report");
  });

  test.each([
    ["a tool that does not exist", call("str_replace_editor", { path: "x" })],
    ["a call that works", bash('echo "took 0.$(date +%N)s"')],
  ])("that repeats %s is warned at the fourth, and stopped at the eighth", async (_, step) => {
    const { asked, world } = await runUnit({ budget: ONCE, reply: () => step });
    expect(asked.at(-1).results.map((text) => text.includes("Warning"))).toEqual([
      false,
      false,
      false,
      true,
      true,
      true,
      true,
    ]);
    expect(await firstAttempt(world)).toMatchObject({
      outcome: "no-report",
      detail: expect.stringContaining(step.tool),
    });
  });

  test("repeats nothing when the tool, its arguments or its result differ", () => {
    const streak = extendStreak(extendStreak(undefined, "ls", "a", "x"), "ls", "a", "x");
    const next = ["ls a x", "find a x", "ls b x", "ls a y"].map((each) => each.split(" "));
    expect(next.map((each) => extendStreak(streak, ...each).count)).toEqual([3, 1, 1, 1]);
  });

  test("whose overflow returns on three turns in a row is stopped", async () => {
    let count = 0;
    const reply = () => (count++ % 2 ? refusal(400, "maximum context length exceeded") : bash(`seq ${count}00`));
    const { asked, world } = await runUnit({ budget: ONCE, reply });
    expect(asked).toHaveLength(6);
    expect(await firstAttempt(world)).toMatchObject({
      outcome: "no-report",
      detail: expect.stringContaining("context"),
    });
  });

  test("that never stops talking meets the token ceiling in mid-reply", async () => {
    const { asked, world } = await runUnit({ budget: { ...ONCE, tokens: 10_000 }, reply: endless });
    expect(asked).toHaveLength(1);
    expect((await firstAttempt(world)).detail).toContain("10000 tokens");
  });

  test.each([
    ["a refused report", [report()]],
    ["a refused report and a failed call", [report(), call("read", { path: "absent" })]],
    ["eight refused reports", Array(8).fill(report())],
  ])("that ends on %s has the failing test as its reason", async (_, ending) => {
    const world = await installed();
    world.policy("budget", { version: 2, budgets: { default: ONCE } });
    world.scripts.u1 = () => [write("src/double.sh", WRONG), runTests, ...ending];
    await world.exits(3, "run", world.contract("u1"));
    expect((await world.show("u1")).unit.reason).toContain("doubles.case");
  });
});

describe("a thinking model", () => {
  async function bodies(api, id, settings, calls = FINISH) {
    using server = startApi(api, calls);
    const provider = { api, baseUrl: server.url, models: { [id]: settings } };
    expect((await runUnit({ provider, config: { models: [`local/${id}`] } })).code).toBe(0);
    return server.requests.map(({ body }) => JSON.parse(body));
  }

  test("newer than Pi's list thinks at its level, gets its signed blocks back, and keeps its maxTokens", async () => {
    const calls = [{ ...FINISH[0], signature: "signed" }, ...FINISH.slice(1)];
    const [first, second] = await bodies(
      "anthropic-messages",
      "claude-future",
      { reasoning: "high", maxTokens: 64_000 },
      calls,
    );
    expect(first).toMatchObject({
      thinking: { type: "adaptive" },
      output_config: { effort: "high" },
      max_tokens: 64_000,
    });
    expect(second.messages[1].content[0]).toEqual({ type: "thinking", thinking: "", signature: "signed" });
  });

  test("on a local server is sent its level, and its maxTokens whole", async () => {
    const [first] = await bodies("openai-completions", "thinker", { reasoning: "low", maxTokens: 50_000 });
    expect(first).toMatchObject({ reasoning_effort: "low", max_tokens: 50_000 });
  });
});

test("a primary that failed once is asked again when its fallback fails, and each switch is told", async () => {
  const world = await installed();
  world.configure({ models: ["local/scripted", "local/backup"] });
  world.scripts.u1 = ownFile;
  world.intercept = ({ model, turn }) =>
    model === "scripted" ? turn === 0 && refusal(502, "Bad Gateway") : turn > 0 && refusal(402, "No credit");
  const { all } = await world.exits(0, "run", world.contract("u1"));
  expect(all).toMatch(/goes on with local\/backup.*Bad Gateway\n.*goes on with local\/scripted.*No credit/);
});

test("an outage on a unit's first turn is waited out, though its only fallback has no key", async () => {
  const world = await installed();
  const providers = { local: { baseUrl: world.model.url }, spare: { baseUrl: world.model.url, apiKeyEnv: "UNSET" } };
  world.configure({ models: ["local/scripted", "spare/scripted"], providers });
  world.scripts["*"] = ownFile;
  world.intercept = ({ unit }) => unit === "u2" && world.asked("u2").length <= 3 && refusal(502, "Bad Gateway");
  await world.exits(0, "run", ...backlog(world, 2), "--jobs", "1");
});

test("a reply that is cut off, and a page in place of a stream, are named as such", async () => {
  const world = await installed();
  const cut = eventStream([{ choices: [{ delta: { content: "Let me" }, finish_reason: "length" }] }]);
  world.intercept = () => new Response(cut);
  expect((await world.exits(3, "run", world.contract("u1"))).all).toContain("Raise its maxTokens");
  expect(world.requests[1].body).toContain("Your reply was cut off");
  world.intercept = () => Response.json({ error: "Unexpected endpoint or method." });
  expect((await world.run("doctor")).all).toMatch(/baseUrl may be wrong.*Unexpected endpoint/);
});

test("a request that is larger than a minute's limit is an overflow, since no wait cures it", () => {
  const words = "429 Request too large for gpt-4o on tokens per min (TPM): Limit 10000, Requested 14000.";
  expect(failureFrom(words, { status: 429 }).kind).toBe("overflow");
});

test.each([
  ["once is sent again, in the same attempt", 1, 0],
  ["every time is sent only twice", Infinity, 3],
])("a request that a working server refuses %s", async (_, refusals, exitCode) => {
  let count = 0;
  const reply = ({ unit }) => {
    if (unit !== "work") return call("ls");
    return count++ < refusals ? refusal(400, "Failed to call a function.") : FINISH;
  };
  const world = await installed();
  world.scripts["*"] = (asked) => [reply(asked)];
  await world.exits(exitCode, "run", world.contract("work", { proof: "waived" }));
  expect(world.asked("work")).toHaveLength(2);
});

test.each([
  ["the stronger models", { stronger: ["local/large"] }, () => [], "u1"],
  ["a reviewer of doubts", { review: { models: ["local/large"], when: "doubt" } }, ownFile, "review:u1"],
])("an outage of %s holds one unit, and the next run asks them again", async (_, config, script, session) => {
  const world = await installed();
  world.configure(config);
  world.policy("budget", { budgets: { default: ONCE } });
  world.scripts.u1 = (asked) => (asked.model === "large" ? ownFile(asked) : script(asked));
  world.scripts["review:u1"] = () => [call("report_review", { verdict: "approve" })];
  world.intercept = ({ model }) => model === "large" && refusal(402, "No credit");
  await world.exits(3, "run", world.contract("u1"));
  expect(await world.open()).toMatchObject([{ unit: "u1", holds: "unit" }]);
  world.intercept = () => {};
  await world.exits(0, "run");
  expect(world.requests.findLast(({ unit }) => unit === session).model).toBe("large");
});
