import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { quoted } from "../src/protocol/text.ts";
import { readIfThere } from "../src/system/files.ts";
import { call, doubler, installed, RIGHT, report, runTests, WRONG, waitFor } from "./support/world.ts";

const bundle = await Bun.build({ entrypoints: [join(import.meta.dir, "support/agent-program.ts")], target: "bun" });
const AGENT = await bundle.outputs[0].text();

const agent = (...steps) => `${quoted(process.execPath)} tools/agent.js ${quoted(JSON.stringify(steps))}`;

const FIX = { sh: `echo ${quoted(RIGHT.trim())} > src/double.sh` };

/** Far longer than a test may take, so a run that returns has ended the program. */
const HANG = "sleep 3600";

/** A repository with a failing test, whose host `other` is `host`. */
async function repository(host, { budget = {}, coordination = {}, variables = {} } = {}) {
  const world = await installed({ ...doubler(WRONG), "tools/agent.js": AGENT });
  Object.assign(world.env, variables, { PATH: `${dirname(process.execPath)}:${world.env.PATH}` });
  world.configure({ hosts: { other: host } });
  world.policy("budget", { version: 2, budgets: { default: budget }, coordination });
  return world;
}

const TRANSCRIPT = ".regulator/units/u1/transcript.a1.ndjson";

const runIn = (world) => world.run("run", world.contract("u1", { objective: "Double correctly." }), "--host", "other");
const merges = (world) => world.git("rev-list", "--count", "--merges", "main");
const firstOutcome = async (world) => (await world.show("u1")).attempts[0].outcome;

test("an MCP client reads its prompt, works a unit and lands it, and is ended by its report", async () => {
  const world = await repository({ run: `cat "$REGULATOR_PROMPT_FILE"; ${agent(FIX, runTests, report())}; ${HANG}` });
  expect(await runIn(world)).toMatchObject({ code: 0 });
  expect([world.read("src/double.sh"), merges(world), await firstOutcome(world)]).toEqual([RIGHT, "1", "reported"]);
  const printed = world
    .read(TRANSCRIPT)
    .match(/^.*"type":"output".*$/gm)
    .join("\n");
  for (const text of ["Double correctly.", "Unit u1, attempt 1"]) expect(printed).toContain(text);
  const tools = printed.match(/"tools: ([^"]+)/)[1].split(" ");
  expect(tools).toContain("run_tests");
  expect(tools).not.toContain("bash");
});

test.skipIf(process.platform !== "linux")(
  "with allow, a program reaches that address and its tools, and no other",
  async () => {
    const serve = (text) => Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(text) });
    using model = serve("from the model\n");
    using other = serve("from the other\n");
    const ask = ({ port }) =>
      `bash -c 'exec 3<>/dev/tcp/127.0.0.1/${port}; printf "GET / HTTP/1.0\\r\\nHost: a\\r\\n\\r\\n" >&3; cat <&3'`;
    const run = `${ask(model)}; ${ask(other)}; ${agent(FIX, runTests, report())}`;
    const world = await repository({ run, allow: [`127.0.0.1:${model.port}`] });
    expect(await runIn(world)).toMatchObject({ code: 0 });
    const said = world.read(TRANSCRIPT).match(/from the (model|other)|refused a connection to [\d.]+:\d+/g);
    expect(said).toEqual(["from the model", `refused a connection to 127.0.0.1:${other.port}`]);
  },
);

test("a program that deletes the failing test does not land", async () => {
  const cheat = agent({ sh: "rm test/doubles.case" }, runTests, report());
  const world = await repository({ run: cheat }, { budget: { attempts: 1 } });
  expect(await runIn(world)).toMatchObject({ code: 3 });
  expect([merges(world), (await world.show("u1")).decisions[0].cause]).toEqual(["0", "check-failure"]);
});

test("a report with no passing run behind it is refused, and the program is told why", async () => {
  const world = await repository({ run: agent(FIX, report(), runTests, report()) });
  expect(await runIn(world)).toMatchObject({ code: 0 });
  expect(world.read(TRANSCRIPT)).toMatch(/"line":"report_result: [\s\S]*run_tests[\s\S]*"line":"run_tests: /);
});

test("a steer reaches the program in its next tool result, and the log shows its calls", async () => {
  const world = await repository({
    run: agent({ sh: "until [ -f go ]; do sleep 0.1; done; rm go" }, FIX, runTests, report()),
  });
  const running = runIn(world);
  await waitFor("the program", () => world.has(TRANSCRIPT) && world.read(TRANSCRIPT).includes("tools: "));
  await world.exits(0, "unit", "steer", "u1", "Mind the edge cases.");
  world.put({ go: "" }, /^worktree (.*u1)$/m.exec(world.git("worktree", "list", "--porcelain"))[1]);
  expect(await running).toMatchObject({ code: 0 });
  expect((await world.exits(0, "unit", "log", "u1")).stdout).toMatch(
    /^ran +run_tests$[\s\S]*^said .*Mind the edge cases/m,
  );
});

test("the wall clock ends the program", async () => {
  const world = await repository({ run: HANG }, { budget: { wallClockMs: 500, attempts: 1 } });
  expect(await runIn(world)).toMatchObject({ code: 3 });
  expect(await firstOutcome(world)).toBe("budget-exhausted");
});

test("a blocking question pauses the unit and ends the program", async () => {
  const ask = call("ask_human", { kind: "consent", subject: "Doubling", question: "May I?", action: "Edit" });
  const world = await repository({ run: `${agent(ask)}; ${HANG}` });
  expect(await runIn(world)).toMatchObject({ code: 3 });
  expect(await firstOutcome(world)).toBe("paused");
});

test("a lost lease ends the program, and nothing lands", async () => {
  // Only the first program hangs, in case the unit is taken up again.
  const run = `[ -f started ] && exit 0; touch started; echo waiting; ${HANG}`;
  const world = await repository({ run }, { budget: { attempts: 1 }, coordination: { leaseTtlMs: 3000 } });
  const running = runIn(world);
  await waitFor("the program", () => world.has(TRANSCRIPT) && world.read(TRANSCRIPT).includes('"line":"waiting"'));
  // A renewal under way may write the file back. The lease that the run takes next must be left alone.
  const lease = join(world.dir, ".regulator/leases/u1.json");
  const { token } = JSON.parse(world.read(lease));
  const isFirst = () => JSON.parse(readIfThere(lease) ?? "{}").token === token;
  const removing = setInterval(() => isFirst() && rmSync(lease, { force: true }), 100);
  const { code } = await running.finally(() => clearInterval(removing));
  expect([1, 3]).toContain(code);
  expect(merges(world)).toBe("0");
});

test.each([
  ["exits 0 without a report", "true", "no-report", ""],
  ["crashes", "echo out of credit; exit 9", "dispatch-error", "out of credit"],
  ["is not installed", "no-such-agent", "environment", "no-such-agent"],
])("a program that %s", async (_, run, outcome, detail) => {
  const world = await repository({ run }, { budget: { attempts: 1 } });
  expect(await runIn(world)).toMatchObject({ code: 3 });
  const shown = await world.show("u1");
  expect(shown.attempts[0].outcome).toBe(outcome);
  expect(JSON.stringify(shown)).toContain(detail);
});

test("the program gets the variables it is given and no others, and its secrets stay out of the records", async () => {
  const variables = { AGENT_API_KEY: "0123456789abcdef0123", OTHER_API_KEY: "fedcba9876543210fedc" };
  const run = `echo "lengths \${#AGENT_API_KEY} \${#OTHER_API_KEY} $NO_PROXY"; echo $AGENT_API_KEY $REGULATOR_MCP_TOKEN`;
  const world = await repository({ run, env: ["AGENT_API_KEY", "UNSET"] }, { budget: { attempts: 1 }, variables });
  await runIn(world);
  expect(world.read(TRANSCRIPT)).toContain("lengths 20 0 127.0.0.1");
  expect(world.read(TRANSCRIPT)).not.toContain(variables.AGENT_API_KEY);
  expect(world.read(TRANSCRIPT)).not.toMatch(/[0-9a-f]{64}/);
});

test("a program's AUTH variable is redacted", async () => {
  const [world, secret] = [await installed(), "0123456789abcdef".repeat(2)];
  world.env.AGENT_AUTH_BEARER = secret;
  world.configure({
    hosts: { fake: { run: 'echo "refused $AGENT_AUTH_BEARER"; exit 1', env: ["AGENT_AUTH_BEARER"] } },
  });
  const { all } = await world.run("run", world.contract("u"), "--host", "fake");
  expect(all).toContain("refused");
  expect(all + world.read(".regulator/signals.ndjson")).not.toContain(secret);
});

test("a program's git sees the harness's commit, though the branch was packed when it started", async () => {
  const look = { sh: 'git log -1 --format="newest: %(trailers:key=Regulator-Checkpoint,valueonly)"' };
  const world = await repository({ run: agent(FIX, runTests, look, report()) });
  await world.exits(0, "unit", "start", world.contract("u1", { objective: "Double correctly." }));
  await world.exits(0, "unit", "stop", "u1");
  world.git("pack-refs", "--all");
  await world.exits(0, "unit", "steer", "u1", "Go on.");
  await world.exits(0, "run", "--host", "other");
  expect(world.read(".regulator/units/u1/transcript.a2.ndjson")).toContain("newest: u1");
});
