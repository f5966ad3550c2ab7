// Real agent programs as the command host, started by the scripts in docs/hosts.md, against a scripted model.
// REGULATOR_AGENT_PROGRAMS names a folder in which `npm install @openai/codex opencode-ai` has run.
// They would call their makers, so this file runs itself again in a network namespace that has only loopback.
import { expect, onTestFinished, test } from "bun:test";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { eventStream } from "../test/support/apis.ts";
import { BINARY } from "../test/support/binary.ts";
import { call, doubler, installed, RIGHT, report, SUITE, WRONG } from "../test/support/world.ts";

const PROGRAMS = process.env.REGULATOR_AGENT_PROGRAMS;
const isolated = Object.values(networkInterfaces()).every((addresses) => addresses.every(({ internal }) => internal));
const canIsolate = () => Bun.which("unshare") && Bun.which("ip") && Bun.spawnSync(["unshare", "--net", "true"]).success;

const manual = await Bun.file(join(import.meta.dir, "../docs/hosts.md")).text();
const recipe = (heading) => manual.split(`### ${heading}\n`)[1].match(/```sh\n([\s\S]*?)```/)[1];

/** Longer than the server's heartbeat, so the client has to read a reply that begins with spaces. */
const SLOW_SUITE = `[ ! -f slow ] || sleep 16; ${SUITE}`;

async function repository(name, heading, host) {
  const world = await installed({ ...doubler(WRONG), ".gitignore": "slow\n" }, ["--test", SLOW_SUITE]);
  world.env.PATH = `${join(PROGRAMS, "node_modules/.bin")}:${world.env.PATH}`;
  world.commit({ [`regulator/hosts/${name}.sh`]: recipe(heading) });
  world.configure({ hosts: { [name]: host(world) } });
  world.policy("budget", { version: 2, budgets: { default: { attempts: 1, wallClockMs: 200_000 } } });
  return world;
}

async function expectLanding(world, name) {
  const { code, all } = await world.run(
    "run",
    world.contract("u1", { objective: "Double correctly." }),
    "--host",
    name,
  );
  expect(code, all + world.read(".regulator/units/u1/transcript.a1.ndjson").slice(-3000)).toBe(0);
  expect(world.git("diff", "--name-only", "main^1", "main")).toBe("src/double.sh");
  expect(world.read("src/double.sh")).toBe(RIGHT);
}

/** OpenAI's Responses API, which is the only one that Codex speaks. */
function responsesApi(calls) {
  const bodies = [];
  async function respond(request) {
    const body = await request.json();
    bodies.push(body);
    const turn = body.input.filter(({ type }) => type === "function_call").length;
    const { tool, args, namespace } = calls[turn] ?? {};
    const item = tool
      ? { type: "function_call", call_id: `call_${turn}`, name: tool, namespace, arguments: JSON.stringify(args) }
      : { type: "message", role: "assistant", content: [{ type: "output_text", text: "Finished." }] };
    const events = [
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id: `response_${turn}` } },
    ];
    return new Response(eventStream(events), { headers: { "content-type": "text/event-stream" } });
  }
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, routes: { "/v1/responses": { POST: respond } } });
  onTestFinished(() => void server.stop(true));
  return { url: `${server.url}v1`, bodies };
}

if (PROGRAMS && isolated) {
  test("Codex lands a unit, with its apply_patch helper", async () => {
    const patch = `*** Begin Patch\n*** Update File: src/double.sh\n@@\n-${WRONG}+${RIGHT}*** End Patch\n`;
    const ours = [call("run_tests"), report()].map((each) => ({ ...each, namespace: "mcp__regulator" }));
    const model = responsesApi([
      call("exec_command", { cmd: `touch slow; apply_patch <<'END'\n${patch}END`, login: false }),
      ...ours,
    ]);
    const provider = `model_providers.local={name="local",base_url="${model.url}"}`;
    const run = `sh regulator/hosts/codex.sh --model scripted -c model_provider=local -c '${provider}'`;
    await expectLanding(await repository("codex", "Codex CLI", () => ({ run })), "codex");
    expect(JSON.stringify(model.bodies[0].input)).toContain("Double correctly.");
  });

  test("opencode lands a unit", async () => {
    const world = await repository("opencode", "opencode", ({ model }) => {
      const local = { npm: "@ai-sdk/openai-compatible", options: { baseURL: model.url }, models: { scripted: {} } };
      const env = { OPENCODE_CONFIG_CONTENT: JSON.stringify({ provider: { local } }) };
      return { run: "sh regulator/hosts/opencode.sh --model local/scripted", env };
    });
    const ours = [call("run_tests"), report()].map(({ tool, args }) => call(`regulator_${tool}`, args));
    const steps = [
      call("bash", { command: `touch slow; echo '${RIGHT.trim()}' > src/double.sh`, description: "Fix" }),
      ...ours,
    ];
    world.scripts["*"] = ({ tools }) => (tools.length > 0 ? steps : []);
    await expectLanding(world, "opencode");
    expect(world.requests.at(-1).opening).toContain("Double correctly.");
  });
} else {
  test.skipIf(!PROGRAMS || !canIsolate())(
    "Codex and opencode land a unit with only loopback",
    async () => {
      const again = [process.execPath, "test", "--timeout", "240000", import.meta.path];
      const env = { ...process.env, REGULATOR_TEST_BINARY: BINARY };
      const child = Bun.spawn(["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", ...again], {
        env,
        stderr: "pipe",
        stdout: "inherit",
      });
      const said = await child.stderr.text();
      expect(await child.exited, said).toBe(0);
      expect(said).toContain("2 pass");
    },
    500_000,
  );
}
