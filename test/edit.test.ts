import { expect, test } from "bun:test";
import { replaceIn } from "../src/host/pi/tools/replace.ts";
import { seeded } from "./support/random.ts";

const edited = (text, oldText, newText) => replaceIn(text, [{ oldText, newText }]);

test.each([
  ["mixed line endings", "one\r\ntwo\nthree\r\n", "three", "3", "one\r\ntwo\n3\r\n"],
  ["a lone carriage return", "a\rb\nc\n", "c", "d", "a\rb\nd\n"],
  ["new lines among CRLF", "a\nb\r\nc\r\n", "b\nc", "b\nx\nc", "a\nb\r\nx\r\nc\r\n"],
  ["a last line with no ending", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["text that begins with a line's ending", "a\r\nb\r\n", "\nb", "", "a\r\n"],
  ["endings that the model spells out", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"],
  ["endings that are copied only into oldText", "a\r\nb\r\n", "a\r\nb", "a\nx\nb", "a\r\nx\r\nb\r\n"],
  ["a byte order mark", "\ufeffa\n", "a", "b", "\ufeffb\n"],
  ["quotes typed straight", "“go” — Ａ  \nit’s old\n", "it's old", "new", "“go” — Ａ  \nnew\n"],
  ["trailing spaces left out", "x  \na  \nb  \n", "\na\nb", "\nc", "x  \nc  \n"],
  ["an exact match beside a lookalike", "it’s\nit's\n", "it's", "is", "it’s\nis\n"],
  ["context copied loosely", "don’t  \nx = 1\n", "don't\nx = 1", "don't\nx = 2", "don’t  \nx = 2\n"],
  ["context between two changes", "1\n“a” \r\n2\n", '1\n"a"\n2', '3\n4\n"a"\n5', "3\n4\n“a” \r\n5\n"],
  ["context that repeats", "it’s\n1\nit's \nz", "it's\n1\nit's\nz", "2\nit's\nz", "2\nit's \nz"],
  ["context before a removed line", "it’s  \r\nb\r\n", "it's\nb", "it's", "it’s  \r\n"],
  ["context that is joined to what follows", "f(  \na)\n", "f(\na", "f(", "f()\n"],
  ["the marks of patterns", "a.*[b]^\\(😀\n", "a.*[b]^\\(😀", "$& $1", "$& $1\n"],
])("edit keeps every other byte, with %s", (_, text, oldText, newText, expected) => {
  expect(edited(text, oldText, newText)).toBe(expected);
});

test("an edit that is absent, empty, ambiguous, overlapping or idle is refused", () => {
  expect(() => edited("a", "b", "c")).toThrow("Could not find");
  expect(() => edited("a", "", "c")).toThrow("Could not find");
  expect(() => edited("a a", "a", "c")).toThrow("more than once");
  expect(() => edited("a", "a", "a")).toThrow("change nothing");
  const overlapping = ["ab", "bc"].map((oldText) => ({ oldText, newText: "x" }));
  expect(() => replaceIn("abc", overlapping)).toThrow("overlap");
});

test("a whole long file can be the old text", () => {
  const text = Array.from({ length: 4000 }, (_, index) => `const it’s${index} = [${index}];\r\n`).join("");
  expect(edited(`<${text}>`, text.replaceAll("\r", ""), "x")).toBe("<x>");
  expect(edited(`<${text}>`, text.replaceAll("’", "'"), "x")).toBe("<x>");
});

test("whatever surrounds the replaced texts is kept, in whichever order they are given", () => {
  const { pick, several } = seeded("edit");
  const noise = () =>
    several(12, () => pick(["\r\n", "\n", "\r", " ", "\t", "’", "'", "—", "\u00a0", "ﬁ", "😀", "$"])).join("");
  for (let round = 0; round < 300; round++) {
    const [a, b, c] = [noise(), noise(), noise()];
    const edits = [
      { oldText: "it's\nold", newText: "1" },
      { oldText: "second", newText: "2" },
    ];
    const text = `${a}it${pick(["'", "’"])}s${pick(["\n", " \r\n"])}old${b}second${c}`;
    expect(replaceIn(text, pick([edits, edits.toReversed()]))).toBe(`${a}1${b}2${c}`);
  }
});
