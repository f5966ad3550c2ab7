// What keeps the source possible to audit: the kernel's size, no circles, and one way to move the base.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findCycle } from "../src/gates/contract.ts";

const SRC = join(import.meta.dir, "../src");
const FILES = [...new Bun.Glob("**/*.ts").scanSync(SRC)].sort();
const textOf = (file) => readFileSync(join(SRC, file), "utf8");
/** Type imports and dynamic ones count. */
const importsOf = (file) =>
  [...textOf(file).matchAll(/(?:from |import\(|^import )"(\.[^"]+\.ts)"/gm)].map(([, path]) =>
    join(dirname(file), path),
  );

function withImports(files) {
  const all = new Set(files);
  for (const file of all) for (const imported of importsOf(file)) all.add(imported);
  return [...all];
}

const KERNEL = withImports(FILES.filter((file) => /^(kernel|system\/sandbox)\//.test(file)));

test("the kernel, with all that it imports, does not grow past 505 KB", () => {
  expect(KERNEL).toContain("system/runner.ts");
  expect(KERNEL.filter((file) => !/^(protocol|gates|system|definition|kernel)\//.test(file))).toEqual([]);
  expect(KERNEL.reduce((sum, file) => sum + Buffer.byteLength(textOf(file)), 0)).toBeLessThanOrEqual(505_000);
});

test("no file imports itself through others", () => {
  expect(importsOf("main.ts")).toContain("cli/invoke.ts");
  expect(findCycle(FILES, importsOf)).toBeUndefined();
});

test("the decision imports nothing that does I/O, but for types", () => {
  const valueImports = (file) => new Bun.Transpiler({ loader: "ts" }).scanImports(textOf(file)).map(({ path }) => path);
  const all = new Set(["kernel/admit.ts"]);
  for (const file of all) {
    for (const path of valueImports(file)) {
      expect(path, file).toStartWith(".");
      if (path.endsWith(".ts")) all.add(join(dirname(file), path));
    }
  }
  expect([...all].filter((file) => !/^(kernel|gates|protocol)\//.test(file))).toEqual([]);
});

test("only the evals know a regulator's switch, and only the kernel makes a receipt", () => {
  const having = (pattern) => FILES.filter((file) => pattern.test(textOf(file)));
  expect(
    having(/\.gates = |\bSWITCHES\b|type Switch\b/).filter((file) => !/^(extras\/evals\/|cli\/eval\.ts)/.test(file)),
  ).toEqual(["protocol/registry.ts"]);
  expect(having(/new Receipt\b|as Receipt\b/)).toEqual(["kernel/admit.ts"]);
});
