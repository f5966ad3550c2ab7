// Whether an item is new, changed, landed or gone.
import { describe, expect, test } from "bun:test";
import { decided, ids, json, markdown, remembered, text, units } from "./support/backlogs.ts";
import { seeded } from "./support/random.ts";

const list = (name: string, title: string, ...lines: string[]) =>
  markdown(`${title}\n${lines.map((line) => `- [ ] ${line}\n`).join("")}`, { name });
const fates = (...given) => units(...given).map(({ is, question }) => (question ? "asked" : is));

describe.each([
  ["the records", {}],
  ["history alone", { records: false }],
])("with %s", (_, kept) => {
  const landed = (backlog) => remembered(units(backlog), kept);
  const first = landed(list("a.md", "# Export", "x", "y", "z"));

  test.each([
    ["the same list", list("a.md", "# Export", "z", "w"), [], ["landed", "new"]],
    ["another file's line", list("b.md", "# Export", "z"), ["a.md"], ["new"]],
    ["a list that was moved", list("b.md", "# Export", "x", "y"), [], ["landed", "landed"]],
    ["a list that was retitled", list("a.md", "# CSV", "x", "y"), [], ["landed", "landed"]],
    ["a list that was copied", list("b.md", "# Export", "x", "y"), ["a.md"], ["asked", "asked"]],
    ["another plan in the same file", list("a.md", "# Login", "z", "w"), [], ["asked", "new"]],
    ["another plan, once the first has gone", list("b.md", "# Login", "z"), [], ["new"]],
    ["an item whose text has grown", list("a.md", "# Export", "z\n  and more"), [], ["asked"]],
    [
      "a chore that was done and is listed again",
      markdown("# Export\n- [x] z\n- [ ] z", { name: "a.md" }),
      [],
      ["asked"],
    ],
  ])("%s", (_, backlog, files, expected) => expect(fates(backlog, first, { files })).toEqual(expected));

  test("a line of another file outside the repository is not taken for the one that landed", () => {
    const known = landed(list("/plans/a.md", "", "x"));
    expect(known[0].origin.file).toBeUndefined();
    expect(["/plans/a.md", "/plans/b.md"].flatMap((name) => fates(list(name, "", "x"), known))).toEqual([
      "landed",
      "asked",
    ]);
  });

  test("the next sprint's line is asked about, and a renamed heading's is not", () => {
    const sprint = landed(list("a.md", "## May", "x", "y", "z"));
    expect(fates(list("a.md", "## June", "z"), sprint)).toEqual(["asked"]);
    expect(fates(list("a.md", "## Spring", "y", "z"), sprint)).toEqual(["landed", "landed"]);
  });

  test.each([
    ["moved down", ["1. Model", "2. Check", "3. Export"], ["landed", "new", "landed"]],
    ["moved up", ["1. Export", "2. Check"], ["landed", "new"]],
    ["made a subtask", ["1.1 Model", "1.2 Check"], ["landed", "new"]],
    ["moved and edited", ["3. Export\n  as CSV"], ["asked"]],
    ["moved and repeated", ["3. Export", "4. Export"], ["asked", "asked"]],
    ["repeated under a new number", ["2. Export", "3. Export"], ["landed", "new"]],
  ])("a numbered task that was %s", (_, lines, expected) => {
    const plan = (...all) => list("a.md", "# Plan", ...all);
    const before = lines[0].startsWith("1.1") ? plan("2.3 Model") : plan("1. Model", "2. Export");
    expect(fates(plan(...lines), landed(before))).toEqual(expected);
  });

  test("a renumbered heading keeps its unit, but not in another file, and a version is no place in a plan", () => {
    const plan = (name, ...titles) => markdown(titles.map((title) => `## ${title}\n- [ ] a\n`).join(""), { name });
    const known = landed(plan("a.md", "Task 9: Parse", "Task 10: Store"));
    expect(ids(plan("a.md", "Task 1: Store", "Task 2: Parse"), known)).toEqual([known[1].id, known[0].id]);
    expect(fates(plan("b.md", "Task 1: Store", "Task 2: Show"), known, { files: ["a.md"] })).toEqual(["new", "new"]);
    expect(fates(list("a.md", "", "Node 22 support"), landed(list("a.md", "", "Node 20 support")))).toEqual(["asked"]);
  });

  test("ticking a landed task's steps does not change it", () => {
    const plan = (mark) => markdown(`# P\n## Task 1\n- [${mark}] a\n- [ ] b\n## Task 2\n- [ ] c`);
    expect(fates(plan("x"), landed(plan(" ")))).toEqual(["landed", "landed"]);
  });

  test("lists that each count from 1 keep their own units, whichever is read", () => {
    const feature = (name) => json({ branchName: name, userStories: [{ id: "US-1", title: name }] });
    const tasks = (name) => json({ tasks: [1, 2].map((id) => ({ id, title: name })) });
    for (const listOf of [feature, tasks]) {
      const known = landed(listOf("a"));
      const second = units(listOf("b"), known);
      expect(second[0]).toMatchObject({ is: "new", question: undefined, id: expect.stringMatching(/1\.\w{6}$/) });
      const both = [...known, ...remembered(second, kept)];
      for (const name of ["a", "b"]) expect(new Set(fates(listOf(name), both))).toEqual(new Set(["landed"]));
    }
  });

  test("an issue is new work when it is open with other text, or says that it was reopened", () => {
    const issue = (more, name = "b.json") => json([{ number: 7, title: "T", body: "B", ...more }], name);
    const known = landed(issue({}, "a.json"));
    const all = [{}, { body: "More" }, { stateReason: "REOPENED" }].flatMap((more) =>
      fates(issue(more), known, { files: ["a.json"] }),
    );
    expect(all).toEqual(["landed", "new", "new"]);
  });

  test("a person is asked about an issue that is open again after its reopening landed, and the answer holds", () => {
    const issue = (more = {}) => json([{ number: 7, title: "T", body: "B", ...more }]);
    const reopened = issue({ stateReason: "REOPENED" });
    const known = landed(issue());
    known.push(...remembered(units(reopened, known), kept));
    const [again] = units(reopened, known);
    expect([again.is, again.question]).toEqual(["new", expect.stringContaining(`Unit ${known[1].id} landed`)]);
    const onceItIs = (state) => units(reopened, [...known, ...remembered([again], { state })])[0];
    expect(onceItIs("unfinished")).toMatchObject({ is: "open", id: again.id });
    expect(onceItIs("aborted")).toMatchObject({ is: "landed", warning: expect.stringContaining("reopened again") });
    expect(onceItIs("landed")).toMatchObject({ is: "new", question: expect.any(String) });
  });

  test("a task put in above a landed one still comes before those below it", () => {
    const known = landed(markdown("1. [ ] b {#b}"));
    expect(units(markdown("1. [ ] a {#a}\n2. [ ] b {#b}\n3. [ ] c {#c}"), known)[2].after).toEqual(["b", "a"]);
  });

  test("whatever was run before, what has landed is found again, and no two items share a unit", () => {
    for (let seed = 0; seed < 150; seed++) {
      const { pick, several } = seeded("lists", seed);
      const lists = ["a.md", "b.md", "c.md"].map((name) =>
        list(name, pick(["", "# A", "# B"]), ...new Set(["x", ...several(3, () => pick(["y", "z", "w"]))])),
      );
      const [files, known] = [{ files: ["a.md", "b.md", "c.md"] }, []];
      for (const backlog of lists) known.push(...remembered(units(backlog, known, files), kept));
      expect(new Set(known.map(({ id }) => id)).size).toBe(known.length);
      expect(ids(lists, known, files)).toEqual(known.map(({ id }) => id));
      expect(new Set(fates(lists, known, files))).toEqual(new Set(["landed"]));
    }
  });
});

describe.each([true, false])("a unit from before sources were kept (records: %j)", (records) => {
  const earlier = (backlog, state = "landed") => remembered(units(backlog), { records, source: false, state });
  const STEPS = `# P\n${[1, 2].map((n) => `## Task ${n}\n- [ ] Step 1: Test ${n}\n- [ ] Step 2: Commit\n`).join("")}`;

  test.each([
    ["a list", "a.md", "# P\n- [ ] a\n- [ ] b", "item"],
    ["a plan that was read a step at a time", "a.md", STEPS, "item"],
    ["a parent that held its subtasks", "a.md", "- [ ] 1. A\n  - [ ] 1.1 B\n- [ ] 2. C\n  - [ ] 2.1 D", "item"],
    ["a plan that was one task", "a.md", "# P\n## Task 1\nA\n## Task 2\nB", "file"],
    ["a list that was read a heading at a time", "a.md", "# P\n## A\n- [ ] a\n## B\n- [ ] b", "heading"],
    ["plain bullets", "a.md", "- a\n- b", "item"],
    ["a table that was one task", "a.csv", "Title,Status\na,Todo\nb,Todo", "file"],
  ])("is not run again: %s", (_, name, content, per) => {
    const known = earlier(text(name, content, { per }));
    expect(units(text(name, content), known).map(({ id, is }) => [id, is])).toEqual(
      known.map(({ id }) => [id, "landed"]),
    );
  });

  test("is asked about when its text has changed", () => {
    const issue = (body) => json([{ number: 7, title: "T", body }]);
    expect(fates(issue("More"), earlier(issue("B")))).toEqual(["asked"]);
  });
});

describe("an unfinished unit", () => {
  const going = (backlog, more = {}) => remembered(units(backlog), { state: "unfinished", ...more });
  const gone = (...given) => [...decided(...given).gone.keys()];
  const known = going(list("a.md", "# A", "x {#x}", "y {#y}"));

  test("has gone if its item was deleted, ticked or moved to Done, and not if another list lacks it", () => {
    for (const rest of ["", "- [x] y {#y}", "## Done\n- [ ] y {#y}"])
      expect(gone(markdown(`# A\n- [ ] x {#x}\n${rest}`, { name: "a.md" }), known)).toEqual(["y"]);
    expect(gone(list("b.md", "# B", "w"), known, { files: ["a.md"] })).toEqual([]);
  });

  test("has gone from a list that was emptied, whose title is then no task", () => {
    for (const rest of ["", "# A\n\nThings to do."]) {
      const emptied = markdown(rest, { name: "a.md" });
      expect([gone(emptied, known), ids(emptied, known)]).toEqual([["x", "y"], []]);
    }
  });

  test("follows its file, and is not replaced by another list's task", () => {
    expect(ids(list("b.md", "# A", "x {#x}", "changed {#y}"), known)).toEqual(["x", "y"]);
    expect(fates(list("b.md", "# B", "other {#x}"), known, { files: ["a.md"] })).toEqual(["new"]);
  });

  test("of an issue has gone from a later export, and not from one issue on its own", () => {
    const issue = (number) => ({ number, title: "T", body: "" });
    const first = remembered(units(json([issue(1)], "/tmp/1.json")), { state: "unfinished" });
    first[0].contract.source.file = "/tmp/1.json";
    expect(gone(json([], "/tmp/2.json"), first)).toEqual(["issue-1"]);
    expect(gone(json([], "/tmp/2.json"), first, { files: ["/tmp/1.json"] })).toEqual([]);
    expect(gone(json(issue(2), "/tmp/1.json"), first)).toEqual([]);
  });

  test("with no source has gone when its file is cut in another way", () => {
    const plan = (per) => markdown("# P\n## Task 1\n- [ ] a\n## Task 2\n- [ ] b", { per });
    const steps = going(plan("item"), { source: false });
    expect([gone(plan(), steps), gone(plan("heading"), steps)]).toEqual([[], steps.map(({ id }) => id)]);
  });
});
