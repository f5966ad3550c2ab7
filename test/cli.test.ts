// The command line itself: help, usage errors, where it may be run from, and how it prints.
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { COMMANDS } from "../src/cli/commands.ts";
import { parseCall } from "../src/cli/invoke.ts";
import { BINARY } from "./support/binary.ts";
import { onTerminal } from "./support/terminal.ts";
import { emptyWorld, installed, ownFile, waitFor } from "./support/world.ts";

describe("help", () => {
  test("every command has it, outside any repository, with an example that the command accepts", async () => {
    const world = emptyWorld();
    const { stdout: general } = await world.exits(0, "--help");
    for (const [name, command] of Object.entries(COMMANDS)) {
      expect(general).toContain(`  ${name} `);
      const { stdout } = await world.exits(0, ...name.split(" "), "--help");
      const example = stdout.split(`Example: regulator ${name}`)[1];
      const words = example.match(/"[^"]*"|'[^']*'|\S+/g) ?? [];
      expect(parseCall(name, command, words).name).toBe(name);
    }
  });

  test("a usage error exits 2, and says what to type", async () => {
    const world = emptyWorld();
    for (const [line, cause] of [
      ["-C . bogus", '"bogus" is not a command'],
      ["unit bogus", "After unit comes one of: show"],
      ["status --jsno", "Unknown option '--jsno'"],
      ["answer ob-1 -down", "put -- before it"],
      ["unit show", "ID is missing"],
      ["status extra", "one argument too many"],
      ["run --task a --task b", "--task may be given only once"],
      ["run --jobs 0", "1 or more"],
      ["run --deadline 8", "such as 45s"],
      ["-C nowhere status", "Cannot enter nowhere"],
    ]) {
      const { stderr, stdout } = await world.exits(2, ...line.split(" "));
      expect([stdout, stderr.trim().split("\n").length], line).toEqual(["", 2]);
      expect(stderr).toContain(cause);
    }
  });
});

test("commands work from a subfolder, take a unique prefix, and print only JSON when asked", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  world.put({ "src/TODO.md": "- [ ] One {#csv}\n- [ ] Two {#csv-export}\n" });
  const { stdout, stderr } = await world.exits(0, "-C", "src", "run", "TODO.md", "--json");
  expect(JSON.parse(stdout).units).toMatchObject([{ status: "closed" }, { status: "closed" }]);
  expect(stderr).toContain("csv: landed on main");
  expect(stderr).not.toContain("\x1b");

  expect((await world.show("csv")).unit.id).toBe("csv");
  expect((await world.json("unit", "show", "csv-e", "-C", join(world.dir, "test"))).unit.id).toBe("csv-export");
  expect((await world.exits(2, "unit", "show", "cs")).stderr).toMatch(/could be csv.*, csv/);

  await world.run("signal", "audit-finding", "--subject", "Look", "--severity", "blocking");
  const [{ id }] = await world.open();
  const reading = ["status", "obligations", "effects", "memory", "spans", "doctor", "check", "review"];
  for (const line of [...reading, "unit evidence csv", `obligation show ${id.slice(0, 6)}`]) {
    expect(await world.json(...line.split(" ")), line).toBeTypeOf("object");
  }
});

test("output far larger than a pipe arrives whole at a slow reader, and a reader may leave early", async () => {
  const world = await installed();
  world.put({ "TODO.md": Array.from({ length: 2000 }, (_, index) => `- [ ] Task ${index}\n`).join("") });
  const through = async (reader: string) => {
    const script = `{ "$0" contract check TODO.md --json; echo "exit $?" >&2; } | ${reader}`;
    const { stdout, stderr } = Bun.spawn(["sh", "-c", script, BINARY], {
      cwd: world.dir,
      env: world.env,
      stderr: "pipe",
    });
    const [out, err] = await Promise.all([stdout.text(), stderr.text()]);
    expect(err.replace(/^.*--any-order.*\n/, "")).toBe("exit 0\n");
    return out;
  };
  expect(JSON.parse(await through("{ dd bs=1 count=70000 2>/dev/null; cat; }")).contracts).toHaveLength(2000);
  expect(await through("head -c 1")).toBe("{");
});

test("the live table fits a small terminal, honours NO_COLOR, and gives way to the summary", async () => {
  const world = await installed();
  world.scripts["*"] = ownFile;
  const long = "A task whose first line goes on for much longer than any column";
  world.put({ "TODO.md": [1, 2, 3, 4].map((number) => `- [ ] ${long} ${number}\n`).join("") });
  const frames = () => terminal.raw().split("\x1b[J");
  let full: string;
  world.intercept = () => waitFor("a full table", () => (full ??= frames().find((f) => f.includes("4 under way"))));
  const terminal = onTerminal(world, ["run", "TODO.md"], { rows: 7, env: { NO_COLOR: "1" } });
  expect(await terminal.exited).toBe(0);

  const lines = Bun.stripANSI(full.slice(full.indexOf("UNIT")))
    .trim()
    .split("\r\n");
  expect(lines[0]).toMatch(/UNIT +TRY +FOR +DOING/);
  expect(lines.length).toBeLessThan(7);
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThan(80);
  expect(terminal.raw()).not.toMatch(/\[\d+m/);
  expect(frames().at(-1)).toContain("4 landed");
  expect(frames().at(-1)).not.toContain("under way");
});

test("--exempt and --type shape a task, and a program is told its unit and objective", async () => {
  const world = await installed();
  const run = 'rm test/zero.case; echo "$REGULATOR_UNIT: $REGULATOR_OBJECTIVE" > src/told';
  const unitTypes = { prune: { profile: "implement", checks: ["inherited-tests"], runner: { run } } };
  world.commit({ "regulator/workloads/software-development.json": { unitTypes } });
  const task = ["run", "--task", "Drop it", "--id", "drop", "--type", "prune", "--exempt", "test/zero.case"];
  world.env.REGULATOR_HOST = "absent";
  expect((await world.exits(2, ...task)).all).toContain('There is no host "absent"');
  await world.exits(0, ...task, "--host", "pi");
  expect([world.read("src/told"), world.has("test/zero.case")]).toEqual(["drop: Drop it\n", false]);
});
