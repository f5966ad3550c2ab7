import { expect, test } from "bun:test";
import { call, installed, report, runTests, SUITE, write } from "./support/world.ts";

async function firstRequest(contract = {}, config = {}) {
  const world = await installed();
  world.configure(config);
  world.scripts.u1 = () => [call("ask_human", { kind: "clarification", subject: "Scope", question: "Which?" })];
  await world.exits(3, "run", world.contract("u1", contract));
  const [asked] = world.requests;
  const { messages, tools } = JSON.parse(asked.body);
  const fields = Object.keys(
    tools.find((tool) => tool.function.name === "report_result").function.parameters.properties,
  );
  return { ...asked, system: messages[0].content, fields };
}

test("the first request is under 12 KB, says how the unit is judged, and offers only what it can use", async () => {
  const objective = `Rename ${"the doubling script and ".repeat(8)}its callers.`;
  const { body, system, opening, tools, fields } = await firstRequest({ objective });
  expect(Buffer.byteLength(body)).toBeLessThan(12_000);
  expect(opening).toEndWith(objective);
  expect(system).toMatch(new RegExp(`${SUITE} \\(takes about \\d+ s\\)`));
  for (const fact of ["waits for a person", "run in order", "after a failed run is refused", "Other units"])
    expect(system).toContain(fact);
  expect(tools).not.toContain("run_checks");
  expect(fields.filter((name) => ["delegatedResults", "unresolvedOutcomes"].includes(name))).toEqual([]);
});

test("a contract and a config that have a use for them bring the tool and the fields back", async () => {
  const delegated = [{ id: "d1", subject: "Name", bounds: "Any." }];
  const config = { checks: { lint: "true" }, changedTests: "land" };
  const { system, opening, tools, fields } = await firstRequest({ objective: "word ".repeat(200), delegated }, config);
  expect([tools.includes("run_checks"), fields.includes("delegatedResults")]).toEqual([true, true]);
  expect(system).not.toContain("waits for a person");
  expect(opening).toEndWith("Carry out the contract.");
});

test("run_tests says when a test that the unit changed fails as the base has it", async () => {
  const world = await installed();
  const doubles = (result) => write("test/doubles.case", `# Changed.\ntest "$(sh src/double.sh 21)" -eq ${result}\n`);
  const triple = [write("src/double.sh", "echo $(($1 * 3))\n"), doubles(63)];
  const declared = report({ changedTests: [{ path: "test/doubles.case", reason: "It triples now." }] });
  world.scripts.u1 = () => [doubles(42), runTests, triple, runTests, declared];
  await world.exits(3, "run", world.contract("u1"));
  const [, harmless, , , breaking] = world.results("u1");
  expect(harmless).not.toContain("inherited");
  expect(breaking).toMatch(
    /^test passed[\s\S]*inherited-tests: With test\/doubles.case as the base has it[\s\S]*changedTests/,
  );
});
