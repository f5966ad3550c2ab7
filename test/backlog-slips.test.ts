// Slips in a backlog that would lose a task, or run a finished one, in silence.
import { describe, expect, test } from "bun:test";
import { jsonIn } from "../src/extras/backlogs/json.ts";
import { markdown, needs, remembered, text, units } from "./support/backlogs.ts";

const objectives = (backlog) => units(backlog).map(({ objective }) => objective);
const yaml = (content: string) => text("t.yaml", content);

describe("a repeated key", () => {
  test.each([
    ["tasks:\n  - title: a\n# more\ntasks:\n  - title: b\n", 't.yaml:4: "tasks"'],
    ['tasks:\n- title: a\n"tasks":\n- title: b\n', 't.yaml:3: "tasks"'],
    ["tasks:\n  - title: a\n    status: todo\n    title: b\n", 't.yaml:4: "title"'],
    ["tasks: [\n  {title: it's a, title: b}\n]\n", 't.yaml:2: "title"'],
  ])("is refused in %j", (content, message) => expect(() => yaml(content)).toThrow(message));

  test.each([
    "tasks:\n- title: a\n  body: |\n    x: 1\n\n    x: 2\n- title: b\n",
    'tasks:\n  -\n    title: "a\n      title: c"\n  -\n    title: b\n',
    "tasks:\n  - &a\n    title: a\n    meta: {title: x, url: http://x}\n  - {title: b, url: 'url: x'}\n",
    "tasks:\n  a:\n    title: a\n  b:\n    title: b\n",
    "title: a\n---\ntitle: b\n",
  ])("is not seen in %j", (content) => expect(objectives(yaml(content))).toHaveLength(2));

  test("is refused in JSON, but not in a string, a comment or another object", () => {
    const read = (text: string) => jsonIn({ text, name: "t.json", from: "file" });
    expect(() => read('{"a": {"b": 1},\n"a" /* again */ : 2}')).toThrow('t.json:2: "a"');
    expect(read('{"a": "\\"a\\": }", // "a": 1\n"b": [{"a": 1}, {"a": "http://x"}]}')).toHaveProperty("b");
    expect(read('{"//": "a note", "a": 1, "//": "another"}')).toHaveProperty("a");
  });
});

describe("a line that is not indented", () => {
  test("stays with the item that it goes on with, and is told to no other", () => {
    const all = units(markdown("- [ ] a, but only\nthe old\n  rows\n- [x] b\nand c\n> - [ ] d\n> and e\n\nProse."));
    expect(all.map(({ objective }) => objective)).toEqual(["a, but only\nthe old\nrows", "d\nand e"]);
    expect(all.map(({ context }) => context)).toEqual(["Prose.", "Prose."]);
  });

  test("may lead to the item's own bullets", () =>
    expect(objectives(markdown("- [ ] a, but\nonly these:\n  - b"))).toEqual(["a, but\nonly these:\n- b"]));

  test.each(["Done:\n- [ ] b", "**Done**\n\n- [ ] b", "Acceptance criteria\n- [ ] b", "---", "> aside", "- note"])(
    "is no part of the item if it is %j",
    (line) => expect(objectives(markdown(`- [ ] a\n${line}`))).toEqual(["a"]),
  );

  test.each(["Backend", "☐ Print", "TODO print it"])("is no part of the item if it is the label or entry %j", (line) =>
    expect(objectives(markdown(`- [ ] a\n${line}\n- [ ] b`))).toEqual(["a", "b"]),
  );

  test("is told to the other items if it is a sentence after a ticked one", () =>
    expect(units(markdown("- [x] a\nNever touch the schema.\n- [ ] b"))[0].context).toBe("Never touch the schema."));

  test("does not bring back a task that was aborted without it", () => {
    const known = remembered(units(markdown("- [ ] a")), { state: "aborted" });
    expect(units(markdown("- [ ] a\nwrapped"), known).map(({ is }) => is)).toEqual(["aborted"]);
  });

  test("has a person asked about a task that landed without it, however the file was cut", () => {
    const plan = (more, per = undefined) => markdown(`## Task 1\n- [ ] a\n${more}## Task 2\n- [ ] b\n${more}`, { per });
    const known = remembered(units(plan("", "item")), { records: false });
    const asked = expect.stringContaining("its text has changed");
    expect(units(plan("wrapped\n"), known).map(({ question }) => question)).toEqual([asked, asked]);
  });
});

describe("a heading", () => {
  test("with a box is a task, side by side with the others, unless it is ticked", () => {
    const all = units(markdown("# T\n## [ ] Export\nText\n## [x] Old\nText\n## [-] Later\n## [ ] Import\n"));
    expect(all.map(({ objective, after }) => [objective, after])).toEqual([
      ["[ ] Export\nText", []],
      ["[ ] Import", []],
    ]);
  });

  test("with no box is not lost beside one that is ticked", () =>
    expect(objectives(markdown("# T\n## [x] Old\nText\n## Export\nText\n"))).toEqual([
      expect.stringContaining("Export"),
    ]));

  test("with a box is no task if it names a board's column", () =>
    expect(objectives(markdown("# T\n## [ ] Todo\n- a\n- b\n## [x] Done\n- c\n"))).toEqual(["a", "b"]));

  test.each([" ## Done", "##Done", "#Done", "Prose.\n\n   ## Done"])("may be written %j", (heading) =>
    expect(objectives(markdown(`# T\n- [ ] a\n\n${heading}\n- [ ] b`))).toEqual(["a"]),
  );

  test.each(["  ## Done", "#done", "#12 is related"])("is not %j", (line) =>
    expect(objectives(markdown(`# T\n- [ ] a\n\n${line}\n- [ ] b`))).toHaveLength(2),
  );
});

describe("beside boxes", () => {
  const table = (title) => `\n| ID | Task | Status |\n|--|--|--|\n| 1 | ${title} | todo |\n| 2 | Old | done |`;

  test.each([
    [table("Import"), "TODO.md:5."],
    ["- Fix the crash", "TODO.md:2."],
    ["## Features\n- Import\n- Print", "TODO.md:3, TODO.md:4."],
    ["\nLater on.\n\n- ☐ Import", "TODO.md:5."],
    ["## [ ] Import", "TODO.md:2."],
  ])("%j is warned of", (more, places) =>
    expect(markdown(`- [ ] Export\n${more}`).warnings).toEqual([expect.stringContaining(`a task at ${places}`)]),
  );

  test.each([
    table("Export"),
    "  - as CSV",
    "- Note: be brief",
    "- Backend\n  - [ ] Import",
    "\n- Keep it small",
    "## Notes\n- Keep it small",
    "## Done\n- [x] a\n- b",
    "\n| Name | Type |\n|--|--|\n| id | text |",
  ])("%j is not", (more) => expect(markdown(`- [ ] Export\n${more}`).warnings).toEqual([]));
});

describe("a list under an unknown key", () => {
  test.each([
    ["tasks:\n  - title: a\nchores:\n  - title: b\n", "chores"],
    ["tasks:\n  - Add export\nchores:\n  - Update deps\n", "chores"],
    ["tasks:\n  bugs:\n    - title: a\n  refactoring:\n    - title: b\n", "tasks.refactoring"],
    ["phases:\n  - name: One\n    tasks:\n      - title: a\n    chores:\n      - title: b\n", "phases.chores"],
  ])("is warned of in %j", (content, key) =>
    expect(yaml(content).warnings).toEqual([expect.stringContaining(`under ${key} are not run`)]),
  );

  test("is not warned of if it holds no tasks", () => {
    const others = "owners: [ann]\nnotes:\n  - Be brief\nmilestones:\n  - title: May\nteam:\n  - name: Ann\n";
    expect(yaml(`tasks:\n  - title: a\n${others}`).warnings).toEqual([]);
  });
});

describe("a finished row", () => {
  test("is skipped in any section of Asana's export, whose dependencies count", () => {
    const header = "Task ID,Completed At,Name,Section/Column,Blocked By (Dependencies)\n";
    expect(needs(text("t.csv", `${header}1,2026-11-20,a,To do,\n2,,b,To do,\n3,,c,To do,b`))).toEqual(["2", "3 2"]);
  });

  test.each([
    ["Task,Progress\na,Not started\nb,Completed", '"Progress" says'],
    ["Task,Share\na,0%\nb,100%", '"Share" says'],
    ["Task,Status,Resolved\na,Open,2026-11-20", "so they are run: t.csv:2"],
  ])("is warned of in %j", (content, warning) =>
    expect(text("t.csv", content).warnings).toEqual([expect.stringContaining(warning)]),
  );

  test("is not seen in a column of other words", () =>
    expect(text("t.csv", "Task,Area\na,Archive\nb,Billing\nc,Search\nd,Login").warnings).toEqual([]));
});

describe("YAML without quotes", () => {
  test.each([
    ["title: Fix the crash in #12 now", '"#12 now" is taken as a comment'],
    ["id: 1.10\n    title: a", "1.10 is read as the number 1.1"],
  ])("is warned of in %j", (task, warning) =>
    expect(yaml(`tasks:\n  - ${task}\n`).warnings).toEqual([expect.stringContaining(`t.yaml:2: ${warning}`)]),
  );

  test("is not warned of for a comment, a version or quoted text", () =>
    expect(yaml('version: 1.0\ntasks:\n  - title: C# a # see #12\n  - title: "b #12"\n').warnings).toEqual([]));

  test("is named as the cause of a missing title", () => {
    const remedy = expect.stringContaining("put quotes around");
    expect(() => yaml("tasks:\n  - a\n  - Parser: b\n")).toThrow(expect.objectContaining({ remedy }));
  });
});
