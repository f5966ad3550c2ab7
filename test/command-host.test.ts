import { afterAll, expect, test } from "bun:test";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BINARY } from "./support/binary.ts";
import { put, until } from "./support/runner.ts";

const top = mkdtempSync(join(tmpdir(), "regulator-hosts-"));
const children = [];
afterAll(() => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(top, { recursive: true, force: true });
});

const bundle = await Bun.build({ entrypoints: [join(import.meta.dir, "support/agent-program.ts")], target: "bun" });
const AGENT = await bundle.outputs[0].text();

const PROJECT = {
  "greeting.txt": "helo\n",
  "test/greeting.sh": "grep -qx hello greeting.txt\n",
  "test/present.sh": "test -f greeting.txt\n",
  "test/run.sh": `n=0; code=0
for t in test/greeting.sh test/present.sh; do
  [ -f $t ] || continue
  n=$((n + 1))
  if sh $t; then echo "ok $n - $t"; else echo "not ok $n - $t"; code=1; fi
done
echo "1..$n"; exit $code
`,
  "tools/agent.js": AGENT,
};

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const agent = (...steps) => `${quoted(process.execPath)} tools/agent.js ${quoted(JSON.stringify(steps))}`;

const FIX = { sh: "echo hello > greeting.txt" };
const RUN_TESTS = { tool: "run_tests" };
const REPORT = { tool: "report_result", args: { summary: "Done.", evidence: [{ class: "test", ref: "run_tests" }] } };

/** Far longer than a test may take, so a run that returns has ended the program. */
const HANG = "sleep 3600";

/** A repository whose host `other` is `host`, with one contract, `u1`, beside it. */
async function repository(host, { budget = {}, coordination = {}, variables = {} } = {}) {
  const folder = mkdtempSync(join(top, "world-"));
  const [cwd, HOME] = [join(folder, "repository"), join(folder, "home")];
  const bin = join(process.execPath, "..");
  const env = { PATH: `${bin}:${process.env.PATH}`, HOME, GIT_CONFIG_NOSYSTEM: "1", ...variables };
  const read = (path) => (existsSync(join(cwd, path)) ? readFileSync(join(cwd, path), "utf8") : "");
  const git = (...args) => String(Bun.spawnSync(["git", ...args], { cwd, env }).stdout).trim();
  function commit(files) {
    for (const [path, text] of Object.entries(files)) put(join(cwd, path), text);
    git("init", "-qb", "main");
    git("add", ".");
    git("commit", "-qm", "Prepare");
  }
  async function regulator(...args) {
    const child = Bun.spawn([BINARY, ...args], { cwd, env, stderr: "pipe" });
    children.push(child);
    const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
    return { code, stdout, output: stdout + stderr };
  }

  put(join(HOME, ".gitconfig"), "[user]\nname = tester\nemail = tester@example.com\n");
  put(join(folder, "u1.json"), JSON.stringify({ objective: "Spell the greeting correctly." }));
  commit(PROJECT);
  expect(await regulator("init", "--test", "sh test/run.sh")).toMatchObject({ code: 0 });
  commit({
    "regulator/config.json": JSON.stringify({ ...JSON.parse(read("regulator/config.json")), hosts: { other: host } }),
    "regulator/policies/budget.json": JSON.stringify({ version: 2, budgets: { default: budget }, coordination }),
  });
  return {
    cwd,
    read,
    run: () => regulator("run", join(folder, "u1.json"), "--host", "other"),
    show: async () => JSON.parse((await regulator("unit", "show", "u1", "--json")).stdout),
    merges: () => git("rev-list", "--count", "--merges", "main"),
    transcript: () => read(".regulator/units/u1/transcript.a1.ndjson"),
  };
}

const firstOutcome = async (world) => (await world.show()).attempts[0].outcome;

test("an MCP client reads its prompt, works a unit and lands it, and is ended by its report", async () => {
  const world = await repository({ run: `cat "$REGULATOR_PROMPT_FILE"; ${agent(FIX, RUN_TESTS, REPORT)}; ${HANG}` });
  expect(await world.run()).toMatchObject({ code: 0 });
  expect([world.read("greeting.txt"), world.merges(), await firstOutcome(world)]).toEqual(["hello\n", "1", "reported"]);
  const printed = world
    .transcript()
    .match(/^.*"type":"output".*$/gm)
    .join("\n");
  for (const text of ["Spell the greeting correctly.", "Unit u1, attempt 1"]) expect(printed).toContain(text);
  const tools = printed.match(/"tools: ([^"]+)/)[1].split(" ");
  expect(tools).toContain("run_tests");
  expect(tools).not.toContain("bash");
});

test("a program that deletes the failing test does not land", async () => {
  const cheat = agent({ sh: "rm test/greeting.sh" }, RUN_TESTS, REPORT);
  const world = await repository({ run: cheat }, { budget: { attempts: 1 } });
  expect(await world.run()).toMatchObject({ code: 3 });
  expect([world.merges(), (await world.show()).decisions[0].cause]).toEqual(["0", "check-failure"]);
});

test("a report with no passing run behind it is refused, and the program is told why", async () => {
  const world = await repository({ run: agent(FIX, REPORT, RUN_TESTS, REPORT) });
  expect(await world.run()).toMatchObject({ code: 0 });
  expect(world.transcript()).toMatch(/"line":"report_result: [\s\S]*run_tests[\s\S]*"line":"run_tests: /);
});

test("the wall clock ends the program", async () => {
  const world = await repository({ run: HANG }, { budget: { wallClockMs: 500, attempts: 1 } });
  expect(await world.run()).toMatchObject({ code: 3 });
  expect(await firstOutcome(world)).toBe("budget-exhausted");
});

test("a blocking question pauses the unit and ends the program", async () => {
  const ask = { tool: "ask_human", args: { kind: "consent", subject: "Spelling", question: "May I?", action: "Edit" } };
  const world = await repository({ run: `${agent(ask)}; ${HANG}` });
  expect(await world.run()).toMatchObject({ code: 3 });
  expect(await firstOutcome(world)).toBe("paused");
});

test("a lost lease ends the program, and nothing lands", async () => {
  // Only the first program hangs, in case the unit is taken up again.
  const run = `[ -f started ] && exit 0; touch started; echo waiting; ${HANG}`;
  const world = await repository({ run }, { budget: { attempts: 1 }, coordination: { leaseTtlMs: 3000 } });
  const running = world.run();
  await until(() => world.transcript().includes('"line":"waiting"'));
  // A renewal under way may write the file back.
  const removing = setInterval(() => rmSync(join(world.cwd, ".regulator/leases/u1.json"), { force: true }), 100);
  const { code } = await running.finally(() => clearInterval(removing));
  expect([1, 3]).toContain(code);
  expect(world.merges()).toBe("0");
});

test.each([
  ["exits 0 without a report", "true", "no-report", ""],
  ["crashes", "echo out of credit; exit 9", "dispatch-error", "out of credit"],
  ["is not installed", "no-such-agent", "environment", "no-such-agent"],
])("a program that %s", async (_, run, outcome, detail) => {
  const world = await repository({ run }, { budget: { attempts: 1 } });
  expect(await world.run()).toMatchObject({ code: 3 });
  const shown = await world.show();
  expect(shown.attempts[0].outcome).toBe(outcome);
  expect(JSON.stringify(shown)).toContain(detail);
});

test("the program gets the variables it is given and no others, and its secrets stay out of the records", async () => {
  const variables = { AGENT_API_KEY: "0123456789abcdef0123", OTHER_API_KEY: "fedcba9876543210fedc" };
  const run = `echo "lengths \${#AGENT_API_KEY} \${#OTHER_API_KEY} $NO_PROXY"; echo $AGENT_API_KEY $REGULATOR_MCP_TOKEN`;
  const world = await repository({ run, env: ["AGENT_API_KEY", "UNSET"] }, { budget: { attempts: 1 }, variables });
  await world.run();
  expect(world.transcript()).toContain("lengths 20 0 127.0.0.1");
  expect(world.transcript()).not.toContain(variables.AGENT_API_KEY);
  expect(world.transcript()).not.toMatch(/[0-9a-f]{64}/);
});
