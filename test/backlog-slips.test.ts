// Slips in a backlog that would lose a task, or run a finished one, in silence.
import { describe, expect, test } from "bun:test";
import { jsonIn } from "../src/extras/backlogs/json.ts";
import { text, units } from "./support/backlogs.ts";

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
  });
});
