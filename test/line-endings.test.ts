// A change that only git's own line-ending rules would make is nobody's work.
import { expect, test } from "bun:test";
import { chmodSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../src/system/git.ts";
import { statusIn } from "../src/system/status.ts";
import { bash, call, doubler, emptyWorld, finishing, SUITE, write } from "./support/world.ts";

/** Has git read the files again. */
function touch(world, paths) {
  for (const path of paths) utimesSync(join(world.dir, path), 1, 1);
}

test("under every rule, a file as git checked it out is not pending, and an edited one is", async () => {
  const world = emptyWorld();
  const contents = { lf: "a\nb\n", crlf: "a\r\nb\r\n", mixed: "a\r\nb\n", binary: "\0\r\n\x01" };
  const rules = ["text", "text eol=lf", "text eol=crlf", "eol=crlf", "text=auto", "text=auto eol=crlf", "-text"];
  const files = Object.fromEntries(
    rules.flatMap((_, index) => Object.entries(contents).map(([name, text]) => [`${index}/"${name}\n é`, text])),
  );
  const paths = Object.keys(files).sort();
  world.commit(files);
  world.commit({ ".gitattributes": rules.map((rule, index) => `${index}/* ${rule}\n`).join("") });
  const pending = async () => (await statusIn(new Git({ dir: world.dir }), [])).pending.map(({ path }) => path);

  touch(world, paths);
  expect(await pending()).toEqual([]);
  for (const path of paths) rmSync(join(world.dir, path));
  world.git("checkout", "--", ".");
  touch(world, paths);
  expect(world.git("status", "--porcelain")).not.toBe("");
  expect(await pending()).toEqual([]);

  // Saved with other endings: git would undo the first, and the other two are conversions that someone meant.
  const [undone, ...meant] = ['1/"lf\n é', '1/"crlf\n é', '6/"lf\n é'];
  world.put({ [undone]: contents.crlf, [meant[0]]: contents.lf, [meant[1]]: contents.crlf });
  expect(await pending()).toEqual(meant);
  world.put(files);
  for (const path of paths) chmodSync(join(world.dir, path), 0o755);
  expect(await pending()).toEqual(paths);
  for (const path of paths) chmodSync(join(world.dir, path), 0o644);
  world.put(Object.fromEntries(paths.map((path) => [path, `${files[path]}c\r\n`])));
  expect(await pending()).toEqual(paths);
});

test("such files are not committed, put back, or in the way of a merge or a landing", async () => {
  const world = emptyWorld();
  const legacy = ["base.txt", "unit.txt", "idle.txt", "vendor/a.txt"];
  world.commit({ ...doubler(), ...Object.fromEntries(legacy.map((path) => [path, "one\r\ntwo\r\n"])) });
  world.commit({ ".gitattributes": "*.txt text eol=lf\n" });
  await world.init("--test", SUITE);
  const ask = call("ask_human", { kind: "clarification", subject: "Which", question: "Which one?" });
  world.scripts.u = () => [bash(`touch -t 200001010000 ${legacy.join(" ")}`), write("src/u.sh", ":\n"), ask];
  await world.exits(3, "run", world.contract("u"));
  expect(world.results("u")[0]).not.toContain("protected");

  world.commit({ "base.txt": "changed on the base\n" });
  touch(world, legacy);
  expect(world.git("diff", "--name-only").split("\n")).toEqual(["idle.txt", "unit.txt", "vendor/a.txt"]);
  await world.exits(0, "answer", (await world.open())[0].id, "This one.");
  world.scripts.u = () => finishing(bash("cat base.txt idle.txt"), write("unit.txt", "changed by the unit\n"));
  await world.exits(0, "run");
  expect(world.results("u", 2)[0]).toMatch(/^changed on the base\none/);
  expect(world.git("diff", "--name-only", "HEAD^", "HEAD").split("\n")).toEqual(["src/u.sh", "unit.txt"]);
  expect(["unit.txt", "idle.txt"].map(world.read)).toEqual(["changed by the unit\n", "one\r\ntwo\r\n"]);
  expect(world.git("for-each-ref", "refs/regulator/kept")).toBe("");
});
