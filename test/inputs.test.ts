// What a person hands over: files as they are really saved, and input that is wrong.
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import { findCycle } from "../src/gates/contract.ts";
import { parseJson } from "../src/system/input.ts";
import { call, doubler, emptyWorld, installed, ownFile, report, runTests, write } from "./support/world.ts";

test("files saved by Windows tools give the same units and settings as clean ones", async () => {
  const world = await installed();
  const clean = {
    "TODO.md": "1. [ ] Fix the café\n   It rounds wrong.\n",
    "a.json": '// Note\n{\n"objective": "Größe",\n}\n',
    "regulator/config.json": world.read("regulator/config.json"),
  };
  const check = async (save) => {
    world.commit(Object.fromEntries(Object.entries(clean).map(([path, text]) => [path, save(text)])));
    return (await world.json("contract", "check", "TODO.md", "a.json")).contracts;
  };
  const expected = await check((text) => text);
  expect(expected.map(({ objective }) => objective)).toEqual(["Fix the café\nIt rounds wrong.", "Größe"]);
  for (const encoding of ["utf8", "utf16le"]) {
    expect(await check((text) => Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, encoding))).toEqual(expected);
  }
});

describe("bad input gets its cause and a remedy, and makes nothing", () => {
  async function expectRefusal(world, cause: string, ...args: string[]) {
    const { stderr, stdout } = await world.exits(2, ...args);
    expect(stderr).toContain(cause);
    expect(stderr).toMatch(/^regulator: .+\n( {2}.+\n)*[A-Z].+\n$/);
    expect([stdout, world.has(".regulator/units"), world.requests]).toEqual(["", false, []]);
  }

  test("in a contract or a backlog, though good work comes before it", async () => {
    const world = await installed();
    const objective = "Work.";
    const cases = [
      ["comma.json", '{\n"objective": "x"\n"version": 2\n}', "comma.json is not valid JSON at line 3"],
      ["field.json", { objective, dependOn: [] }, "dependOn is not a known field"],
      ["path.json", { objective, fixed: [{ id: "f", subject: "s" }] }, "fixed[0].decision must be"],
      ["reference.json", { objective, constraintRefs: ["INV-999"] }, "INV-999 refers to nothing"],
      ["needs.json", { objective, dependsOn: ["nobody"] }, "nobody, which is no unit"],
      ["loop.json", { objective, dependsOn: ["loop"] }, "cycle"],
      ["My Task.json", { objective }, 'Give it a "unitId"'],
      ["id.md", "- [ ] a {#-x}", "id.md:1: unitId must be"],
      ["twice.md", "- [ ] a\n- [ ] a", "twice.md:1 and in twice.md:2"],
      ["latin.md", Buffer.from("- [ ] café", "latin1"), "not UTF-8"],
      ["large.md", "x".repeat(5 * 1024 * 1024 + 1), "larger than 5 MB"],
      ["many.md", "- [ ] a\n".repeat(10_001), "10,000 units at most"],
    ];
    for (const [name, content, cause] of cases) {
      world.put({ [name]: content });
      await expectRefusal(world, cause, "run", world.contract("good"), name);
    }
  });

  test("in the repository or its settings", async () => {
    const world = emptyWorld();
    const refused = (cause: string) => expectRefusal(world, cause, "run", "--task", "Work");
    await refused("not a git repository");
    world.git("init", "--quiet", "--initial-branch=main");
    await refused("no commit");
    world.commit(doubler());
    await refused("regulator init");
    for (const [config, cause] of [
      ['{\n"test": true true\n}', "regulator/config.json is not valid JSON at line 2"],
      [{ test: "true", checkJobs: "4" }, "checkJobs must be a whole number"],
      [{ test: "true" }, "No model is configured"],
    ]) {
      world.commit({ "regulator/config.json": config });
      await refused(cause);
    }
    world.put({ "regulator/config.json": {} });
    await refused("uncommitted changes");
  });
});

describe("limits", () => {
  test("JSON may nest 64 deep, and no deeper however deep it goes", () => {
    const nested = (depth: number) => () => parseJson("[".repeat(depth) + "]".repeat(depth), "a.json");
    expect(nested(64)).not.toThrow();
    for (const depth of [65, 1_000_000]) expect(nested(depth)).toThrow("a.json nests deeper than 64");
  });

  test("a chain of 10,000 dependencies is followed to its end", () => {
    const next = (id: string) => (Number(id) < 9999 ? [`${Number(id) + 1}`] : []);
    expect(findCycle(["0"], next)).toBeUndefined();
    expect(findCycle(["0"], (id) => [next(id)[0] ?? "9998"])).toEqual(["9998", "9999", "9998"]);
  });
});

test("a contract changes only by a higher version, Markdown by its text, and a closed unit is not run again", async () => {
  const world = await installed();
  world.policy("recovery", { rules: [], fallback: ["replan"] });
  world.scripts["*"] = (asked) => (asked.body.includes("Second try") ? ownFile(asked) : []);
  const backlog = (text: string) => {
    world.put({ "work/TODO.md": `- [ ] ${text} {#b}\n`, "work/README.md": "No tasks here.\n" }, world.root);
    return join(world.root, "work");
  };
  world.contract("a");
  await world.exits(3, "run", backlog("First try"));

  world.contract("a", { objective: "Second try" });
  expect((await world.exits(2, "run", backlog("Second try"))).stderr).toContain('set "version": 2');
  world.contract("a", { objective: "Second try", version: 2 });
  await world.exits(0, "run", backlog("Second try"));
  expect([world.landed().sort(), await world.open()]).toEqual([["a", "b"], []]);

  const asked = world.requests.length;
  await world.exits(0, "run", backlog("Second try"));
  expect(world.requests).toHaveLength(asked);
});

test("a contract's and a model's text stays text in git, the shell and the terminal", async () => {
  const world = await installed();
  const odd = "--amend $(touch made) `touch made` \x1b]0;title\x07\x1b[2J\u202e";
  const forged = `${odd}\n\nRegulator-Unit: forged\n---\nSigned-off-by: nobody`;
  world.scripts.a = () => [
    write("src/--force $(touch made).txt", "a"),
    call("commit", { message: forged }),
    runTests,
    report({ summary: forged }),
  ];
  const ran = await world.exits(0, "run", world.contract("a", { id: "tc\nRegulator-Unit: forged", objective: forged }));
  const shown = await world.exits(0, "unit", "show", "a");
  const printed = ran.all + shown.all + world.git("log", "-1", "--format=%B");
  expect(printed).toContain("--amend $(touch made)");
  for (const control of ["\x1b", "\x07", "\u202e"]) expect(printed).not.toContain(control);
  expect(world.git("log", "-1", "--format=%(trailers:keyonly,only)")).toBe(
    "Assisted-by\nRegulator-Unit\nRegulator-Contract\nRegulator-Objective",
  );
  expect(world.landed()).toEqual(["a"]);
  expect(world.git("diff", "--name-only", "HEAD^")).toBe("src/--force $(touch made).txt");
  expect(world.has("made")).toBe(false);
});
