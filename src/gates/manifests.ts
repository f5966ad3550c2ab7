// Files that mix what honest work changes (dependencies, code) with what it inherits (runner settings, tests).

import { inheritRustTests } from "./rust-tests.ts";

type Inherit = (base: string, own: string) => string | undefined;

const PYTHON_TOOLS = ["pytest", "coverage", "ruff", "mypy", "pyright", "pylint"];

const RUST = /\.rs$/;

const MANIFESTS: [path: RegExp, inherit: Inherit][] = [
  [/(^|\/)package\.json$/, inheritPackage],
  [/(^|\/)pyproject\.toml$/, inheritPyproject],
  [RUST, inheritRustTests],
];

export const hasRestorableSections = (path: string): boolean => MANIFESTS.some(([pattern]) => pattern.test(path));
/** Whether what is inherited in this file is tests, and not settings. */
export const holdsTests = (path: string): boolean => RUST.test(path);

/** The unit's manifest with the base's runner sections put back; undefined when there is nothing to put back. */
export function withInheritedSections(path: string, base: string, own: string): string | undefined {
  return base === own ? undefined : MANIFESTS.find(([pattern]) => pattern.test(path))?.[1](base, own);
}

function inheritPackage(base: string, own: string): string | undefined {
  const before = parse(JSON, base);
  const after = parse(JSON, own);
  if (!after) return base;
  if (!before) return undefined;
  // A new script changes no old one, unless npm runs it before or after one.
  const affectsOld = (name: string): boolean =>
    /^(pre|post)?(install|prepare)$/.test(name) ||
    Object.hasOwn(Object(before.scripts), name.replace(/^(pre|post)/, ""));
  const added = Object.entries(Object(after.scripts)).filter(([name]) => !affectsOld(name));
  const scripts = added.length > 0 ? { ...Object.fromEntries(added), ...Object(before.scripts) } : before.scripts;
  const inherited = { ...after, scripts, jest: before.jest, mocha: before.mocha, ava: before.ava };
  if (Bun.deepEquals(inherited, after)) return undefined;
  const indent = /^[ \t]+/m.exec(own)?.[0] ?? 2;
  return `${JSON.stringify(inherited, null, indent)}\n`;
}

function inheritPyproject(base: string, own: string): string | undefined {
  const baseTools = Object(parse(Bun.TOML, base)?.tool);
  const hasBaseSettings = (text: string): boolean => {
    const parsed = parse(Bun.TOML, text);
    return (
      parsed !== undefined && PYTHON_TOOLS.every((name) => Bun.deepEquals(baseTools[name], Object(parsed.tool)[name]))
    );
  };
  if (hasBaseSettings(own)) return undefined;
  // Dotted keys and inline tables can set the same options from outside the tables that are moved.
  const merged = inheritTables(RegExp(`^\\s*\\[+\\s*tool\\.(${PYTHON_TOOLS.join("|")})\\s*[.\\]]`), base, own);
  return merged !== undefined && hasBaseSettings(merged) ? merged : base;
}

function inheritTables(header: RegExp, base: string, own: string): string | undefined {
  const tables = (text: string, wanted: boolean): string[] =>
    text
      .replaceAll(/^\uFEFF|\r/g, "")
      .split(/^(?=\[)/m)
      .filter((table) => header.test(table) === wanted)
      .map((table) => table.trimEnd());
  if (Bun.deepEquals(tables(base, true), tables(own, true))) return undefined;
  return `${[...tables(own, false), ...tables(base, true)].join("\n\n")}\n`;
}

export function parse(format: { parse(text: string): unknown }, text: string): Record<string, unknown> | undefined {
  try {
    const value = format.parse(text.replace(/^\uFEFF/, ""));
    return typeof value === "object" && value !== null ? { ...value } : undefined;
  } catch {
    return undefined;
  }
}
