// `run --every`, through outages and beside people. bench/service.ts does the same for hundreds of intervals.
import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { comment, published, shared, withReviewers } from "../test/support/team.ts";
import { installed, ownFile, type World, waitFor } from "../test/support/world.ts";

/** Starts a service on issues that `list` sets. `intervals` waits for that many more readings. */
function serve(world: World, ...numbers: number[]) {
  const [file, ticks] = ["issues.json", "ticks"].map((name) => join(world.root, name));
  const list = (...open: number[]) =>
    world.put(
      { "issues.json": open.map((number) => ({ number, title: `Issue ${number}`, body: "", state: "OPEN" })) },
      world.root,
    );
  list(...numbers);
  world.put({ ticks: "" }, world.root);
  const run = world.start("run", "--from", `echo >> '${ticks}'; cat '${file}'`, "--every", "300ms");
  return {
    ...run,
    list,
    breakList: () => rmSync(file),
    intervals(count: number) {
      const end = world.read(ticks).length + count;
      return waitFor(`${count} intervals`, () => world.read(ticks).length >= end);
    },
    stop() {
      run.child.kill("SIGTERM");
      return run.done;
    },
  };
}

test("it waits out the model again and again, tells of that once, and is silent when idle", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  world.intercept = () => Response.json({ error: { message: "Down." } }, { status: 401 });
  const service = serve(world, 1);
  await waitFor("five tries", () => world.asked("issue-1", 5).length > 0);
  world.intercept = () => {};
  await waitFor("the landing", () => world.landed().length === 1);
  await service.intervals(3);
  const quiet = () => [world.requests.length, service.output.stderr, world.read(".regulator/trace.ndjson")];
  const before = quiet();
  await service.intervals(5);
  expect(quiet()).toEqual(before);
  // The outage may have gone past the full hour.
  expect(world.lines("outbox").length).toBeWithin(1, 3);
  expect([(await service.stop()).code, await world.open()]).toEqual([0, []]);
});

test("it waits out the remote and its list, from the start, and holds nothing as gone meanwhile", async () => {
  const { world, origin } = await shared();
  await world.exits(0, "status");
  origin.goAway();
  const service = serve(world, 1);
  await waitFor("the warning", () => service.output.stderr.includes("Trying again"));
  world.intercept = ({ unit, turn }) => {
    if (unit !== "issue-2" || turn !== 1) return;
    origin.goAway();
    service.breakList();
  };
  origin.comeBack();
  await waitFor("the first", () => origin.landed().length === 1);
  service.list(1, 2);
  await waitFor("the outage", () => service.output.stderr.includes("waits to land"));
  await service.intervals(4);
  origin.comeBack();
  await waitFor("the second", () => origin.landed().length === 2);
  // The push comes before the records, and the outage is known to be over only at the next reading.
  await waitFor("its record", () => world.read(".regulator/units/issue-2/unit.json").includes('"closed"'));
  await service.intervals(3);
  await service.stop();
  expect([world.asked("issue-2", 2), await world.open()]).toEqual([[], []]);
});

test("it takes up an answer and a follow-up from another clone", async () => {
  const { world, origin } = await shared();
  world.scripts["issue-1"] = world.scripts.asks;
  const service = serve(world, 1);
  await waitFor("the question", () => origin.everything().includes("Up or down"));
  const person = origin.clone();
  await person.exits(0, "answer", (await person.open())[0].id, "Down.");
  await waitFor("the landing", () => world.read(".regulator/units/issue-1/unit.json").includes('"closed"'));
  await service.intervals(2);
  await person.exits(0, "unit", "steer", "issue-1", "Also document it.");
  await waitFor("the follow-up", () => origin.landed().length === 2);
  await service.stop();
});

test("it hears a reviewer, keeps the pull request up to date, and holds one whose issue is closed", async () => {
  const { world, origin, says } = await withReviewers();
  world.scripts["issue-1"] = world.scripts.one;
  const service = serve(world, 1);
  const on = (path: string) => Promise.try(() => origin.git("show", `regulator/issue-1:${path}`)).catch(() => "");
  await waitFor("the pull request", () => service.output.stderr.includes("waits to be merged"));
  says({ comments: [comment(1, "Again.")] });
  await waitFor("the round", async () => (await on("src/one.txt")) === "draft 2");
  origin.push({ "theirs.txt": "x\n" });
  await waitFor("the base", () => on("theirs.txt"));
  await service.intervals(4);
  const trace = world.read(".regulator/trace.ndjson");
  await service.intervals(4);
  expect(world.read(".regulator/trace.ndjson")).toBe(trace);
  service.list();
  await service.intervals(2);
  says({ comments: [comment(1, "Again."), comment(2, "And again.")] });
  await service.intervals(4);
  expect([(await service.stop()).code, world.asked("issue-1", 3)]).toEqual([3, []]);
});

test("told to end while its list hangs, it still gives the records back", async () => {
  const { world, record } = await shared();
  const run = world.start("run", "--from", "touch ../asked; sleep 20", "--every", "1s");
  await waitFor("the command", () => world.has("../asked"));
  run.child.kill("SIGTERM");
  expect((await run.done).code).toBe(0);
  expect(() => record("lease.json")).toThrow();
});

test("it ends at its deadline, and refuses at once what can never work", async () => {
  const { world } = await published();
  await world.exits(0, "run", "--every", "1h", "--deadline", "1s");
  expect((await world.exits(2, "run", "--every", "1s", "missing.md")).stderr).toContain("missing.md");
  expect((await world.exits(2, "run", "--every", "1s", "-")).stderr).toContain("--from");
  await world.exits(2, "run", "--every", "0s");
});
