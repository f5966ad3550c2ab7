// The readers of backlogs, from text to tasks.
import { describe, expect, test } from "bun:test";
import { idFromText } from "../src/extras/backlogs/backlog.ts";
import { Problem } from "../src/protocol/errors.ts";
import { decided, ids, json, markdown, needs, remembered, skipped, units } from "./support/backlogs.ts";
import { seeded } from "./support/random.ts";

const objectives = (text: string, more = {}) => units(markdown(text, more)).map(({ objective }) => objective);
const titles = (text: string, more = {}) => objectives(text, more).map((objective) => objective.split("\n")[0]);

describe("a Markdown list", () => {
  test.each([
    ["every kind of bullet", "* [ ] a\n+ [ ] b\n1. [ ] c\n10) [ ] d", ["a", "b", "c", "d"]],
    ["boxes with no bullet", "[ ] a\n  more\n[x] b\n[] c\n[x]: link", ["a\nmore", "c"]],
    ["careless spacing", "-[ ] a\n- []  b\n- [ ]c\n-\t[ ]\td\n - [\u00a0] e", ["a", "b", "c", "d", "e"]],
    ["items that are done or dropped", "- [x] a\n- [X] b\n- [ x] c\n- [-] d", []],
    ["nested items", "- [ ] a\n  - [ ] b\n    - [x] c\n\n  more\n- [ ] d", ["a\n- [ ] b\n  - [x] c\n\nmore", "d"]],
    ["tabs", "- [ ] a\n\tmore\n\t\tdeeper", ["a\nmore\n    deeper"]],
    ["items under a checked or plain parent", "- [x] a\n  - [ ] b\n  - [ ] c\n- d\n  - [ ] e", ["b", "c", "e"]],
    ["block quotes", "- [ ] a\n> - [ ] b\n>   more\n>\n> aside\n> - [ ] c\n\n> aside", ["a", "b\nmore", "c"]],
    ["fences", "````md\n```\n- [ ] no\n```\n````\n~~~\n- [ ] no\n~~~\n- [ ] a", ["a"]],
    ["a fence in an item", "- [ ] a\n  ```\n  - [ ] b\n# c\n  ```\n- [ ] c", ["a\n  ```\n  - [ ] b\n# c\n  ```", "c"]],
    ["comments", "<!-- - [ ] no -->\n<!--\n- [ ] no\n-->\n- [ ] a", ["a"]],
    ["front matter, headings and prose", "---\ntags:\n  - x\n---\n# T\n- [ ] a\n\nProse.\n## U\n- [ ] b", ["a", "b"]],
    ["an empty item, and one that starts below", "- [ ]\n- [ ]\n  a", ["a"]],
    ["pasted colour codes", "\x1b[32m- [ ] a\x1b[0m", ["a"]],
    ["links, which are no tasks", "- [x](x.md)\n- [](y.md)\n- [1] z", ["- [x](x.md)\n- [](y.md)\n- [1] z"]],
  ])("reads %s", (_, text, expected) => expect(objectives(text)).toEqual(expected));

  test("names a fence that never ends, instead of losing the tasks after it", () => {
    expect(() => objectives("- [ ] a\n  ```\n  code\n- [ ] b")).toThrow("TODO.md:2");
  });

  test("reads a title that is one very long number, which a pattern could try in every way", () => {
    expect(objectives(`- [ ] T${"0".repeat(1_000_000)} a`)).toHaveLength(1);
  });

  test("takes an id from {#id}, or else from the first line alone", () => {
    const derived = `fix-the-cafe-${Bun.SHA256.hash("Fix the café!", "hex").slice(0, 6)}`;
    expect(ids(markdown("# T\n- [ ] Export {#csv}\n- [ ] Fix the café!\n  Details."))).toEqual(["csv", derived]);
  });

  test("tells an item its headings, their prose and its parents, and no other task", () => {
    const text =
      "Spring\n======\n\nBe brief.\n\n## In\n\nBig files.\n- [x] old\n  note\n  - [ ] a\n- [ ] b\n\nThen rest.\n## Out\n- [ ] c";
    const [a, , c] = units(markdown(text));
    expect(a.context).toMatch(/^# Spring\s.*Be brief\.\s+## In\s+Big files\.\s+Then rest\.\s+Under:\nold$/s);
    expect(c.context).toMatch(/Be brief\.\s+## Out$/);
  });
});

describe("criteria", () => {
  test.each([
    "## Acceptance criteria",
    "### ✅ ACCEPTANCE CRITERIA:",
    "## 4. Definition of Done (all tasks)",
    "## Phase 1 exit criteria",
    "## Success Criteria\n### Speed",
    "**Acceptance Criteria:**",
    "Done when:\n",
  ])("under %j are told to the units, and are none", (label) => {
    const tasks = markdown(`# Plan\n- [ ] a\n\n${label}\n- [ ] quick\n  - [ ] always\n## Later\n- [ ] b`);
    expect(units(tasks).map(({ objective, context }) => [objective, context.includes("quick")])).toEqual([
      ["a", true],
      ["b", true],
    ]);
    expect(skipped(tasks)).toEqual([`${idFromText("quick")}: a criterion`, `${idFromText("always")}: a criterion`]);
  });

  test.each(["## Search criteria", "## Acceptance tests", "## Parse acceptance criteria"])(
    "are not under %j",
    (label) => {
      expect(objectives(`${label}\n- [ ] a`)).toEqual(["a"]);
    },
  );

  test("end with the bullet that names them", () => {
    expect(objectives("- Acceptance criteria\n  - [ ] quick\n- [ ] a")).toEqual(["a"]);
  });

  test("that follow each task at its own level are that task's alone", () => {
    const text = "## A\n## Acceptance criteria\n- [ ] quick\n## B\n## Acceptance criteria\n- [ ] small";
    const told = objectives(text, { per: "heading" }).map((objective) => objective.match(/quick|small/g));
    expect(told).toEqual([["quick"], ["small"]]);
  });

  test("alone make their file one unit, until all are ticked", () => {
    const story = (mark: string) => markdown(`# Export\n## Acceptance criteria\n- [${mark}] quick`, { from: "folder" });
    expect([ids(story(" ")), ids(story("x"))]).toEqual([["TODO"], []]);
  });
});

describe("a repeated line", () => {
  const section = (name: string, mark = " ") => `## ${name}\n- [${mark}] Add tests\n`;
  const [a, b] = ids(markdown(section("In") + section("Input")));

  test("is told apart by its heading, whatever is ticked, moved or put above it", () => {
    expect(a).not.toBe(b);
    expect(ids(markdown(section("In", "x") + section("Input")))).toEqual([b]);
    expect(ids(markdown(`# Title\n${section("Input")}Prose.\n${section("In")}`))).toEqual([b, a]);
  });

  test("is told apart by outer headings and by parent bullets, and not at all if they are the same", () => {
    const distinct = (text: string) => new Set(ids(markdown(text))).size;
    expect(distinct(`# A\n${section("In")}# B\n${section("In")}`)).toBe(2);
    expect(distinct("- In\n  - [ ] a\n- Out\n  - [ ] a")).toBe(2);
    expect(distinct(section("In") + section("In"))).toBe(1);
    expect(ids(markdown("- [x] a\n- [ ] a"))).toEqual([idFromText("a")]);
  });

  test("keeps the id that its unit has, when a twin comes or goes", () => {
    for (const kept of [{}, { records: false }, { source: false }]) {
      const [alone] = remembered(units(markdown(section("Input"))), kept);
      const both = units(markdown(section("In") + section("Input")), [alone]);
      expect(both).toMatchObject([
        { id: a, is: "new", question: undefined },
        { id: alone.id, is: "landed" },
      ]);
      expect(ids(markdown(section("In")), remembered(both, kept))).toEqual([a]);
    }
  });

  test("keeps the id of a unit that was recorded with no context", () => {
    const known = remembered(units(markdown("- [ ] Add tests")), { state: "unfinished", source: false });
    expect(ids(markdown(section("In", "x") + section("Input") + section("Out")), known)[0]).toBe(known[0].id);
    expect(ids(markdown(section("Input") + section("In")), known)).toEqual([known[0].id, a]);
  });
});

describe("--per", () => {
  test.each([
    ["boxes", "# P\n## Why\nText\n## A\n- [ ] 1\n### Notes\nText\n## B\n- [x] 1\n## C\n### D\n- [ ] 1", ["A", "D"]],
    [
      "numbered tasks",
      "# P\n## Why\n## Work\n### Task 1\n#### Step 1\n- [ ] a\n### Task 2\nText",
      ["Task 1", "Task 2"],
    ],
    ["no boxes", "# P\n## A\n### Files\n## B\n## Definition of done\n- [ ] quick", ["A", "B"]],
    ["boxes before the first heading", "- [ ] a\n## A\n- [ ] b\n## B\n- [ ] c", ["- [ ] a", "A", "B"]],
    ["no heading", "- [ ] a\n- [ ] b", ["- [ ] a"]],
  ])("heading reads a plan with %s", (_, text, expected) => expect(titles(text, { per: "heading" })).toEqual(expected));

  test("heading gives a unit its subsections, and says what it left out", () => {
    const tasks = markdown("## Why\n## A {#a}\n- [ ] 1\n### Notes\nText", { per: "heading" });
    expect(units(tasks)).toMatchObject([{ id: "a", objective: "A\n- [ ] 1\n### Notes\nText" }]);
    expect(skipped(tasks)).toEqual([`${idFromText("Why")}: has no boxes`]);
  });

  test("item takes plain bullets only when there are no boxes", () => {
    expect(objectives("---\ntags:\n  - x\n---\n- a\n  - b\n* * *\n2. c", { per: "item" })).toEqual(["a\n- b", "c"]);
    expect(objectives("- a\n- [ ] b", { per: "item" })).toEqual(["b"]);
  });

  test("is named when plain bullets are taken as one objective", () => {
    expect(markdown("- a\n- b").warnings[0]).toContain("--per");
    for (const [text, per] of [["Only prose."], ["- a\n- b", "file"]])
      expect(markdown(text, { per }).warnings ?? []).toEqual([]);
  });

  test("file takes a file whole, in a folder too", () => {
    expect(objectives("- [ ] a\n- [ ] b", { per: "file" })).toEqual(["- [ ] a\n- [ ] b"]);
    expect(ids(markdown("Prose.", { per: "file", from: "folder" }))).toEqual(["TODO"]);
    expect(skipped(markdown("Prose.", { from: "folder" }))).toEqual(["TODO: has no task list"]);
  });
});

test("Spec Kit's tasks run in order, and neighbours marked [P] under one heading side by side", () => {
  const task = (number: number, marks = "", box = " ") => `- [${box}] T00${number} ${marks} Work {#t${number}}\n`;
  const phases = [
    task(1) + task(2, "[P]") + task(3, "[P] [US1]"),
    task(4, "[P]") + task(5, "[P]", "X") + task(6, "[US1] [P]"),
    task(7, "", "x"),
    task(8) + task(9),
  ];
  const text = phases.map((tasks, index) => `## Phase ${index}\n${tasks}`).join("");
  expect(needs(markdown(text))).toEqual(["t1", "t2 t1", "t3 t1", "t4 t2 t3", "t6 t2 t3", "t8 t4 t6", "t9 t8"]);
  expect(needs(markdown("- [ ] T1000 fails {#a}\n- [ ] Other {#b}"))).toEqual(["a", "b"]);
});

describe("a task file", () => {
  const file = (id: string, matter: string, name = `backlog/tasks/${id}.md`) =>
    markdown(
      `---\nid: ${id}\ntitle: >-\n  Long\n  title\nassignee: @me\n${matter}\n---\n<!-- AC:BEGIN -->\n- [ ] #1 quick`,
      { name },
    );

  test("is one unit, whose dependencies may be spelled as Backlog.md allows", () => {
    const tasks = [
      file("BACK-01", "status: To Do"),
      file("BACK-1", "status: To Do", "backlog/archive/tasks/old.md"),
      file("BACK-2", "status: DONE"),
      file("BACK-3", "status: In Progress\ndependencies:\n  - task-1\n\n  - back-2\nonStatusChange: touch made"),
      file("BACK-4", "status: Won't Do"),
      file("BACK-5", "dependencies: [3, BACK-4]"),
      file("doc-1", "type: guide", "backlog/docs/guide.md"),
    ];
    expect(needs(tasks)).toEqual(["BACK-01", "BACK-3 BACK-01", "BACK-5 BACK-3"]);
    expect(units(tasks)[1].objective).toBe("Long title\n\n- [ ] #1 quick");
  });

  test("is not any page that has an id", () => {
    expect(objectives("---\nid: roadmap\n---\n- [ ] a\n- [ ] b")).toEqual(["a", "b"]);
  });

  test("names a field that cannot be read, and a dependency that is nowhere", () => {
    expect(() => file("a", "dependencies: [b")).toThrow("a.md: dependencies in the front matter");
    expect(() => decided(file("a", "dependencies: [b]"))).toThrow('depends on "b"');
  });
});

describe("issues", () => {
  test.each([
    ["gh", { id: "I_kw", number: 7, body: "It \r\nfails.", state: "OPEN" }, "CLOSED"],
    ["glab", { id: 9001, iid: 7, description: "It\nfails.", state: "opened", issue_type: "issue" }, "closed"],
    ["tea", { index: "7", body: "It\nfails.", state: "open" }, "closed"],
  ])("from %s", (_, fields, closed) => {
    const issue = { ...fields, title: "Crash" };
    const expected = [{ id: "issue-7", closes: 7, objective: "Crash\n\nIt\nfails." }];
    for (const value of [issue, [issue]]) expect(units(json(value))).toMatchObject(expected);
    expect(ids(json([{ ...issue, state: closed }]))).toEqual([]);
  });

  test("leave out pull requests, and say which field the export lacks", () => {
    expect(skipped(json([{ number: 1, title: "a", pull_request: {} }]))).toEqual(["issue-1: a pull request"]);
    expect(json([{ number: 1, title: "a" }]).warnings[0]).toContain("no body");
    expect(() => json([{ title: "a", state: "OPEN" }])).toThrow("entry 1 has no issue number");
    expect(json([]).items).toEqual([]);
  });
});

describe("Task Master", () => {
  const task = (id, status, priority, ...dependencies) => ({ id, title: `T${id}`, status, priority, dependencies });

  test("gives unfinished tasks by priority, and holds back what waits for a deferred one", () => {
    const tasks = [
      task(1, "done", "high"),
      task(2, "pending", "low", 1),
      task("3", "in-progress", "high", "2.1", 4),
      task(4, "cancelled", "high"),
      task(5, "deferred"),
      task(6, "pending", "medium", 5),
      task(7, "pending", "medium", 6),
    ];
    for (const file of [{ tasks }, { feature: { tasks } }]) expect(needs(json(file))).toEqual(["3 2", "2"]);
    expect(skipped(json({ tasks })).at(-1)).toBe("7: waits for 5, which is skipped");
  });

  test("runs one tag, and names the others", () => {
    const file = { other: { tasks: [task(1, "pending")] }, master: { tasks: [task(1, "pending")] } };
    expect([ids(json(file)), skipped(json(file))]).toEqual([["1"], ["1: in the tag other, not master"]]);
  });

  test("tells a unit its details, test strategy and subtasks", () => {
    const subtasks = [
      { title: "Old", status: "done", details: "Gone" },
      { title: "New", details: "How" },
    ];
    const [{ objective }] = json({ tasks: [{ ...task(1), details: "Why", testStrategy: "Try", subtasks }] }).items;
    expect(objective).toBe("T1\n\nWhy\n\nTest strategy:\nTry\n\nSubtasks:\n- (done) Old\n- New\nHow");
  });
});

describe("Ralph", () => {
  const story = (id, priority, more = {}) => ({ id, title: "T", acceptanceCriteria: ["quick"], priority, ...more });
  const prd = (branchName: string, ...userStories) => json({ branchName, userStories });

  test("runs its stories one after another by priority, unless they name their dependencies", () => {
    const tasks = prd(
      "a",
      story("c", 10),
      story("b", 2, { passes: true }),
      story("a", 1),
      story("d", 11, { dependsOn: [] }),
    );
    expect(needs(tasks)).toEqual(["a", "c a", "d"]);
    expect(tasks.items[0].objective).toBe("T\n\nAcceptance criteria:\n- quick");
    expect(ids(prd("a", story("US 1/2")))).toEqual([idFromText("US 1/2")]);
  });
});

test("Beads keeps only blocking links, and an epic stands for its children", () => {
  const bead = (id, priority, links = {}, more = {}) => ({
    ...{ id, title: id, status: "open", issue_type: "task", priority, ...more },
    dependencies: Object.entries(links).map(([depends_on_id, type]) => ({ issue_id: id, depends_on_id, type })),
  });
  const tasks = json([
    { _type: "memory", key: "k" },
    bead("last", 0, { epic: "Blocks", gone: "blocks", shut: "blocks" }),
    bead("epic", 1, { first: "blocks", one: "blocks" }, { issue_type: "epic" }),
    bead("one", 2, { epic: "parent-child" }, { acceptance_criteria: "quick" }),
    bead("two", 1, { epic: "parent-child", last: "related" }),
    bead("first", 4, { last: "discovered-from" }),
    bead("shut", 0, {}, { status: "closed" }),
    bead("mail", 0, {}, { issue_type: "message" }),
    bead("inner", 4, { epic: "parent-child" }, { issue_type: "epic" }),
    bead("leaf", 4, { inner: "parent-child" }),
  ]);
  expect(needs(tasks)).toEqual(["last two one leaf", "two first", "one first", "first", "leaf first"]);
  expect(units(tasks)[2]).toMatchObject({ objective: "one\n\nAcceptance criteria:\nquick", context: "epic" });
});

describe("any input gives tasks or a refusal", () => {
  /** The units, which must be whole, or nothing for a refusal. */
  function tried(read: () => unknown[]) {
    try {
      const found = units(read());
      const known = new Set(found.map(({ id }) => id));
      for (const { after = [] } of found) expect(after.filter((id) => !known.has(id))).toEqual([]);
      return found;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      expect(error.exitCode).toBe(2);
    }
  }
  const LEADS = ["", "", "", " ", "  ", "\t", "> "];
  const STARTS = ["- [ ] ", "- [x] ", "[ ] ", "- ", "1. ", "# ", "## ", "### ", "", "", "```", "<!--", "-->", "---"];
  const WORDS = [
    "a",
    "b",
    "",
    "Acceptance criteria",
    "Task 1",
    "T001 [P] a",
    "T002 b",
    "a {#a}",
    "id: a",
    "status: [",
    "é\u2028",
  ];

  test("in Markdown", () => {
    const outcomes = Array.from({ length: 800 }, (_, seed) => {
      const { pick, several, chance } = seeded("markdown", seed);
      const text =
        (chance(20) ? "---\nid: a\n" : "") + several(14, () => pick(LEADS) + pick(STARTS) + pick(WORDS)).join("\n");
      return tried(() => markdown(text, { per: pick([undefined, "item", "heading", "file"]) }));
    });
    expect(new Set(outcomes.map((found) => found && Math.min(found.length, 2)))).toEqual(new Set([undefined, 0, 1, 2]));
  });

  test("in Markdown, where no open box is lost and ticking one changes no other id", () => {
    for (let seed = 0; seed < 300; seed++) {
      const { pick, several, below } = seeded("ticks", seed);
      const lines = [
        "- [ ] z",
        ...several(12, () => pick(["- [ ] a", "- [ ] b", "- [x] a", "# A", "## B", "## C", "> Text"])),
      ];
      const before = units(markdown(lines.join("\n")));
      expect(before).toHaveLength(lines.filter((line) => line.startsWith("- [ ]")).length);
      const gone = below(before.length);
      const ticked = lines.with(Number(before[gone].place.split(":")[1]) - 1, `- [x] ${before[gone].objective}`);
      expect(ids(markdown(ticked.join("\n")))).toEqual(before.toSpliced(gone, 1).map(({ id }) => id));
    }
  });

  test("in JSON", () => {
    const KEYS =
      "id title status state priority dependencies dependsOn subtasks number issue_type type depends_on_id tasks".split(
        " ",
      );
    const LEAVES = [
      null,
      true,
      1,
      2,
      -1.5,
      "",
      "1",
      "a",
      "done",
      "deferred",
      "epic",
      "blocks",
      "parent-child",
      "__proto__",
    ];
    const outcomes = Array.from({ length: 800 }, (_, seed) => {
      const { pick, several, chance } = seeded("json", seed);
      const fields = (depth) => Object.fromEntries(several(4, () => [pick(KEYS), value(depth - 1)]));
      const value = (depth) => {
        if (depth <= 0 || chance(60)) return pick(LEAVES);
        return chance(50) ? several(3, () => value(depth - 1)) : fields(depth);
      };
      const list = several(4, () => ({ id: pick([1, 2, "a"]), title: "T", status: "open", ...fields(3) }));
      return tried(() => json(pick([list, { tasks: list }, { a: { tasks: list } }, { userStories: list }, value(3)])));
    });
    expect(new Set(outcomes.map((found) => found && Math.min(found.length, 2)))).toEqual(new Set([undefined, 0, 1, 2]));
  });

  // Work that grew with the square of these sizes would not end before the test's time does.
  test.each([
    " ",
    "-",
    "- ",
    "`",
    "#",
    " #",
    "{#",
    "[",
    "> ",
    "T001 ",
    "\n",
    "\n# a",
    "\n- [x] a",
    "\n# a\n- [x] a",
    "\n---",
  ])("when %j is repeated through a large file", (piece) => {
    const run = piece.repeat(piece.includes("\n") ? 10_000 : 300_000);
    for (const start of ["", "- ", "- [ ] ", "# ", "---\nid: a\nstatus:"])
      tried(() => markdown(`${start}${run}x\n---\n`));
    tried(() => markdown(run, { per: "heading" }));
  });

  test("when its dependencies would fill the memory", () => {
    const phase = (name: string) =>
      `## ${name}\n${Array.from({ length: 2000 }, (_, at) => `- [ ] T${1000 + at} [P] ${name}\n`).join("")}`;
    expect(() => decided(markdown(phase("a") + phase("b")))).toThrow("50 MB");
  });
});

test.each([
  [
    "a label between tasks",
    "- [ ] a\n\nDone when:\n- quick\n\n- [ ] b\n\n**DoD:**\n- [ ] x\n\n- [ ] c",
    ["a", "b", "c"],
  ],
  ["a label whose list is loose", "- [ ] a\n\nDone when:\n\n- [ ] x\n\n- [ ] y", ["a"]],
  ["a heading that says what they are for", "- [ ] a\n## Acceptance criteria: import\n- [ ] x", ["a"]],
])("criteria end where a reader would take them to, under %s", (_, text, expected) => {
  expect(titles(text)).toEqual(expected);
});

test("criteria that each phase has once belong to the phase, not to the heading before them", () => {
  const phase = (name) => `## ${name}\n### Changes\nBuild it.\n### Testing\nClick it.\n### Success Criteria\n- [ ] x\n`;
  expect(titles(phase("API") + phase("UI"), { per: "heading" })).toEqual(["API", "UI"]);
});

test("criteria that follow each task belong to it, even in a phase with one task", () => {
  const task = (name) => `### ${name}\nBuild it.\n### Acceptance criteria\n- [ ] x\n`;
  expect(titles(`## One\n${task("A")}${task("B")}## Two\n${task("C")}`, { per: "heading" })).toEqual(["A", "B", "C"]);
});
