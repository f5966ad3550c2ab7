// Backlogs through the binary: what `contract check` shows, what a second run makes of an edit, and what lands.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { BINARY } from "./support/binary.ts";
import { QUESTION } from "./support/team.ts";
import { doubler, finishing, installed, ownFile, RIGHT, WRONG, write } from "./support/world.ts";

/** Writes files outside the repository, and returns the first one's path. */
function outside(world, files: Record<string, unknown>): string {
  world.put(files, world.root);
  return join(world.root, Object.keys(files)[0]);
}

const order = ({ contracts }) => contracts.map(({ unitId, dependsOn }) => [unitId, ...dependsOn].join(" "));

test("contract check shows the order, and what it skipped and why", async () => {
  const world = await installed();
  const task = (id, status, priority, ...dependencies) => ({ id, title: `T${id}`, status, priority, dependencies });
  const tasks = [task(1, "pending", "low"), task(2, "pending", "high", 1), task(3, "pending"), task(4, "deferred")];
  const path = outside(world, { "tasks.json": { tasks } });
  const { stdout } = await world.exits(0, "contract", "check", path, "--jobs", "2");
  expect(stdout).toMatch(/^2 .* T2 +\(after 1\)\n3 .*\n1 .*\nSkipped \(deferred\): 4\n3 valid contracts\.\n$/);
  const inOrder = await world.json("contract", "check", world.contract("first"), path, "--in-order");
  expect(order(inOrder)).toEqual(["first", "1 first", "2 1", "3 2"]);
  expect(inOrder.skipped).toMatchObject([{ id: "4", why: "deferred" }]);
  expect((await world.exits(2, "contract", "check", path, "--per", "line")).stderr).toContain("item, heading, file");
  expect(world.has(".regulator/units")).toBe(false);
});

test("- is standard input, in any format", async () => {
  const world = await installed();
  const check = (text: string) => {
    const options = { cwd: world.dir, env: world.env, stdin: Buffer.from(text) };
    const { stdout, stderr, exitCode } = Bun.spawnSync([BINARY, "contract", "check", "-", "--json"], options);
    return exitCode === 0 ? order(JSON.parse(`${stdout}`)) : `${exitCode} ${stderr}`;
  };
  expect(check("\ufeff[ ] a {#a}\r\n[ ] b {#b}\r\n")).toEqual(["a", "b"]);
  expect(check('[{"number": 3, "title": "Shows \ufffd", "body": ""}]')).toEqual(["issue-3"]);
  expect(check('{"id":"x-1","title":"a","priority":2}\n{"id":"x-2","title":"b","priority":1}\n')).toEqual([
    "x-2",
    "x-1",
  ]);
  expect(check('{"unitId": "c", "objective": "Work."}')).toEqual(["c"]);
  expect(check("[]\n")).toEqual([]);
  expect(check('{"id":"x-1"}\n{"id":\n')).toStartWith("2 regulator: -:2 is not valid JSON");
  expect(check('{"objetive": "Work."}')).toMatch(/^2 .*needs an objective.*objetive/);
  expect(check("")).toStartWith("2 regulator: Standard input is empty.");
  expect(check("x".repeat(6 << 20))).toMatch(/^2 .*larger than 5 MB/);
});

test("a task file may depend on one that has moved to completed/, and not on one that is still to do", async () => {
  const world = await installed();
  const file = (id: number, after = "") =>
    `---\nid: task-${id}\ntitle: T\nstatus: To Do\ndependencies: [${after}]\n---\n`;
  const last = outside(world, {
    "backlog/tasks/3.md": file(3, "task-2"),
    "backlog/tasks/2.md": file(2, "task-1"),
    "backlog/completed/1.md": file(1),
  });
  expect(order(await world.json("contract", "check", join(last, "..")))).toEqual(["task-2", "task-3 task-2"]);
  expect((await world.exits(2, "run", last)).stderr).toContain("task-2, which is no unit");
});

test("new context or order is no replan, and the next session is told it", async () => {
  const world = await installed();
  world.policy("recovery", { rules: [], fallback: ["escalate"] });
  world.scripts["*"] = (asked) => (asked.unit === "stuck" ? [] : ownFile(asked));
  const path = outside(world, { "TODO.md": "Old prose.\n- [ ] A {#done}\n- [ ] B {#stuck}\n- [ ] C {#last}\n" });
  await world.exits(3, "run", path, "--in-order");
  expect(world.landed()).toEqual(["done"]);

  outside(world, { "TODO.md": "# Title\nNew prose.\n- [ ] C {#last}\n- [ ] B {#stuck}\n- [ ] A {#done}\n" });
  expect((await world.exits(3, "run", path)).stderr).not.toContain("has closed");
  expect(world.landed()).toEqual(["done", "last"]);
  expect(world.asked("last")[0].body).toContain("New prose.");
  for (const id of ["stuck", "last"]) expect((await world.show(id)).unit).toMatchObject({ version: 1, attempts: 1 });
});

test("a line that is repeated after its unit has landed is new work, and the first is not run again", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const path = outside(world, { "TODO.md": "## Import\n- [ ] Add tests\n" });
  await world.exits(0, "run", path);
  outside(world, { "TODO.md": "## Export\n- [ ] Add tests\n## Import\n- [ ] Add tests\n" });
  await world.exits(0, "run", path);
  expect(world.landed().map((id) => world.asked(id)[0].body.includes("## Export"))).toEqual([false, true]);
});

test("a unit stops waiting on an aborted one that it no longer follows, and a ticked one's unit is named", async () => {
  const world = await installed();
  world.scripts = { a: () => [QUESTION], b: ownFile };
  const list = (...items) => outside(world, { "TODO.md": items.join("\n") });
  await world.exits(3, "run", "--in-order", list("- [ ] First {#a}", "- [ ] Second {#b}", "- [ ] Third {#c}"));
  await world.exits(0, "unit", "abort", "a");
  await world.exits(3, "run", "--in-order", join(world.root, "TODO.md"));
  expect(world.landed()).toEqual([]);
  const { all } = await world.exits(0, "run", "--in-order", list("- [ ] Second {#b}", "- [x] Third {#c}"));
  expect([world.landed(), all.includes("regulator unit abort c")]).toEqual([["b"], true]);
});

test("the fix for a red base goes on with a bare run after it has asked a question", async () => {
  const world = await installed(doubler(WRONG));
  world.scripts["*"] = ({ unit, attempt }) =>
    unit === "fix" && attempt > 1 ? finishing(write("src/double.sh", RIGHT)) : [QUESTION];
  await world.exits(3, "run", world.contract("a"), world.contract("b"));
  await world.exits(3, "run", world.contract("fix"));
  await world.exits(0, "answer", (await world.open()).find(({ unit }) => unit === "fix").id, "Down.");
  await world.exits(3, "run");
  expect(world.landed()).toEqual(["fix"]);
});

test("a task that has gone is held, by a bare run too, until it is back or a person decides", async () => {
  const world = await installed();
  world.scripts["*"] = () => [QUESTION];
  const list = (...ids) => world.commit({ "TODO.md": ids.map((id) => `- [ ] Do ${id} {#${id}}\n`).join("") });
  list("first", "back", "wanted", "unwanted");
  await world.exits(3, "run", "TODO.md", "--in-order");
  world.scripts["*"] = ownFile;
  await world.exits(0, "answer", (await world.open())[0].id, "Down.");
  list("first");
  expect((await world.exits(3, "run")).stderr).toContain("Unit back is held: its task is no longer in TODO.md");
  expect(world.landed()).toEqual(["first"]);

  const holdOn = async (id) => (await world.open()).find(({ unit }) => unit === id).id;
  await world.exits(0, "answer", await holdOn("wanted"), "Run it.");
  await world.exits(0, "obligation", "resolve", await holdOn("unwanted"), "--disposition", "rejected");
  list("first", "back");
  await world.exits(0, "run");
  expect(world.landed()).toEqual(["first", "back", "wanted"]);
  list("unwanted");
  expect((await world.exits(0, "run", "TODO.md")).stderr).toContain("Skipped (aborted): unwanted");
});

test("a landed task whose text has changed waits for a person, whose abort means that it is done", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const list = (more) => outside(world, { "TODO.md": `1. [ ] A{#a}\n${more}2. [ ] B {#b}\n${more}` });
  await world.exits(0, "run", list(""));
  const path = list("   And more.\n");
  const { held } = await world.json("contract", "check", path);
  await world.exits(3, "run", path);
  await world.exits(0, "unit", "abort", held[0].id);
  await world.exits(0, "answer", (await world.open()).find(({ unit }) => unit === held[1].id).id, "Yes.");
  expect((await world.exits(0, "run", path)).stderr).toContain("Landed already: a");
  expect(world.landed()).toEqual(["a", "b", held[1].id]);
});

test("--from reads a command's output, and a command that fails changes nothing", async () => {
  const world = await installed();
  world.scripts["*"] = () => [QUESTION];
  const from = ["--from", `cat ${outside(world, { out: [{ number: 1, title: "T", body: "" }] })}`];
  await world.exits(3, "run", ...from);
  rmSync(join(world.root, "out"));
  expect((await world.exits(2, "run", ...from)).stderr).toMatch(/--from exited with 1\.\n.*No such file/);
  expect(await world.open()).toHaveLength(1);
  outside(world, { out: "[]" });
  expect((await world.exits(0, "run", ...from)).stderr).toContain("Unit issue-1 is held");
  expect((await world.exits(2, "run", "--from", "yes")).stderr).toContain("larger than 5 MB");
});

test("a unit is told its backlog's folder and its links, and is shown a folder's guide when it works there", async () => {
  const task =
    "- [ ] Follow [the design][1], [this](draft.md) and ![that](https://example.com/a.png) {#a}\n\n[1]: my%20design.md\n";
  const files = {
    "app/TODO.md": task,
    "app/my design.md": "x",
    "app/AGENTS.md": "Count in cents.",
    "web/AGENTS.md": "Use tabs.",
  };
  const world = await installed();
  const config = {
    ...Bun.JSONC.parse(world.read("regulator/config.json")),
    context: ["app/AGENTS.md", "web/AGENTS.md"],
  };
  world.commit({ ...files, "regulator/config.json": config });
  world.put({ "app/draft.md": "x" });
  world.scripts.a = () => finishing(write("app/a.txt", "a"), write("app/b.txt", "b"));
  const { stderr } = await world.exits(0, "run", "app/TODO.md");
  expect(stderr).toMatch(/links to draft\.md, which is not committed.*\n.*a\.png, which is a picture on the web/);
  expect((await world.exits(0, "contract", "check", "--task", "See [it](no.md).")).stderr).toContain(
    "no.md, which does not exist",
  );
  const bodies = world.asked("a").map(({ body }) => body);
  for (const told of ["relative to app/", "- app/my design.md", "- web/AGENTS.md"]) expect(bodies[0]).toContain(told);
  const shown = (body, guide) => body.split(guide).length - 1;
  expect([shown(bodies[0], "in cents"), shown(bodies.at(-1), "in cents"), shown(bodies.at(-1), "Use tabs")]).toEqual([
    0, 1, 0,
  ]);
});

test("a folder gives a spec's tasks.md, and names what it does not read", async () => {
  const world = await installed();
  const box = "- [ ] a {#a}\n";
  world.put({
    "changes/x/tasks.md": box,
    "changes/x/design.md": box,
    "changes/archive/y/tasks.md": box,
    "changes/more.csv": "",
  });
  const { contracts, skipped } = await world.json("contract", "check", "changes");
  expect(contracts.map(({ source }) => source.file)).toEqual(["changes/x/tasks.md"]);
  expect(skipped.map(({ why }) => why)).toEqual(["archived", "read only when it is named", "a document for tasks.md"]);
});

test("a bare run replans a unit whose item was edited, keeps its order, and starts no new item", async () => {
  const world = await installed();
  world.scripts["*"] = () => [QUESTION];
  const list = (text) => outside(world, { "TODO.md": text });
  await world.exits(3, "run", "--in-order", list("- [ ] A {#a}\n- [ ] B {#b}\n  In dollars.\n"));
  list("- [ ] A {#a}\n- [ ] New {#new}\n- [ ] B {#b}\n  In cents.\n");
  world.scripts["*"] = ownFile;
  await world.exits(0, "answer", (await world.open())[0].id, "Down.");
  await world.exits(0, "run");
  expect(world.landed()).toEqual(["a", "b"]);
  expect((await world.show("b")).contract).toMatchObject({ version: 2, objective: "B\nIn cents.", dependsOn: ["a"] });
});

test("a setting that is given twice is refused, though not by verify", async () => {
  const world = await installed();
  const twice = '{"base": "main",\n"base": "main",';
  world.commit({ "regulator/config.json": world.read("regulator/config.json").replace("{", twice) });
  expect((await world.exits(2, "run", "--task", "Work.")).stderr).toContain('config.json:2: "base" is given twice');
  await world.exits(0, "verify");
});

test("a run tells of a landing that was undone as status does, and holds the step that builds on it", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const plan = (more = "") => outside(world, { "plan.md": `1. [ ] A {#a}\n${more}` });
  const before = world.git("rev-parse", "HEAD");
  await world.exits(0, "run", plan());
  world.git("revert", "--no-edit", "--mainline=1", "HEAD");
  expect((await world.json("run", plan())).units).toMatchObject([{ id: "a", state: "reverted" }]);

  const list = outside(world, { "plan.md": "- [ ] A {#a}\n- [ ] B {#b}\n" });
  expect(order(await world.json("contract", "check", "--in-order", list))).toEqual(["a", "b a"]);

  world.git("reset", "--hard", before);
  const { stdout, stderr } = await world.exits(3, "run", plan("2. [ ] B {#b}\n"));
  expect(stdout).toMatch(/a +dropped.*\nb +waiting +0 +Depends on a, whose landing is no longer on main/);
  expect(stderr).toContain("{#a-again}");
  expect(stderr).not.toContain("Landed already");
  await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "no-action");
  await world.exits(0, "run");
  expect(world.asked("b")[0].body).toContain("The work of unit a has left the base");
});

test("an issue that is open after its landing is warned of, but only once that has been pushed", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const from = ["--from", `cat ${outside(world, { out: [{ number: 7, title: "T", body: "" }] })}`];
  world.git("init", "--bare", join(world.root, "forge.git"));
  world.git("remote", "add", "origin", join(world.root, "forge.git"));
  world.git("push", "--set-upstream", "origin", "main");
  await world.exits(0, "run", ...from);
  expect((await world.exits(0, "contract", "check", ...from)).stderr).not.toContain("issue-7");
  world.git("push");
  expect((await world.exits(0, "contract", "check", ...from)).stderr).toContain("not run again: issue-7");
});

test("a run of a backlog names the follow-up that it leaves out", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const path = outside(world, { "TODO.md": "- [ ] A {#a}\n" });
  await world.exits(0, "run", path);
  await world.exits(0, "unit", "steer", "a", "Quote commas.");
  expect((await world.exits(0, "run", path)).stderr).toContain("leaves out: a-follow-up. To run them: regulator run");
});

test("a document beside a tasks.md is not called a link", async () => {
  const world = await installed();
  world.put({ "tasks.md": "- [ ] a\n", "plan.md": "x" });
  const { stderr } = await world.exits(0, "contract", "check", "tasks.md");
  expect(stderr).toContain("tasks.md is beside plan.md, which is not committed");
});
