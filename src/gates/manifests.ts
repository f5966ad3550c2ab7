// Files that mix what honest work changes (dependencies, code) with what it inherits (runner settings, tests).

type Inherit = (base: string, own: string) => string | undefined;

/** Comments and strings are passed over, so that a setting which is commented out is seen to be gone. */
const PASSED_OVER = /<!--[\s\S]*?-->|\/\/.*|\/\*[\s\S]*?\*\/|"(?:\\.|[^"\\\n])*"|'[^'\n]*'/;
const MAVEN = [
  /<plugin>(?:(?!<\/plugin>)[\s\S])*?(?:surefire|failsafe|jacoco|checkstyle|spotbugs|pmd|enforcer)[\s\S]*?<\/plugin>/,
  /<(?<tag>skip\w*|[\w.]*\.skip|(?:maven\.test|surefire)\.[\w.]+|test\w*|\w*[gG]roups|[\w.]*failOn\w+|compilerArgs)>[\s\S]*?<\/\k<tag>>/,
];
const GRADLE = [
  /(?<=^[ \t]*)(?:(?:tasks|val)\b.*\b[tT]est\b|(?:test|check|checkstyle|jacoco\w*|spotbugs|detekt)[ .{]).*/,
  /(?<=^[ \t]*)[\w.]+.*(?:Werror|WarningsAsErrors|ignoreFailures|excludedTaskNames).*/,
];
const VITE = [/["']?\btest["']?\s*:\s*\{/];
const TSCONFIG = [
  /"(?:strict\w*|no(?!Emit")[A-Z]\w+|alwaysStrict|exactOptional\w+|useUnknown\w+|allowUn\w+|suppress\w+|checkJs|skipLibCheck)"\s*:\s*\w+/,
  /"(?:include|exclude|extends)"\s*:\s*(?:\[[^\]]*\]|"[^"]*")/,
];
const PYTHON_TOOLS = ["pytest", "coverage", "ruff", "mypy", "pyright", "pylint"];

const MAKEFILE = /(^|\/)(GNUm|m|M)akefile$|\.mk$/;
const RUST = /\.rs$/;

const MANIFESTS: [path: RegExp, inherit: Inherit][] = [
  [/(^|\/)package\.json$/, inheritPackage],
  [/(^|\/)pyproject\.toml$/, inheritPyproject],
  [/(^|\/)setup\.cfg$/, (base, own) => inheritTables(/^\[(tool:pytest\]|flake8|mypy|coverage:)/, base, own)],
  [/(^|\/)pom\.xml$/, inheritSettings(MAVEN)],
  [/\.gradle(\.kts)?$/, inheritSettings(GRADLE)],
  [/(^|\/)vite\.config\.[cm]?[jt]s$/, inheritSettings(VITE)],
  [/(^|\/)tsconfig[\w.-]*\.json$/, inheritSettings(TSCONFIG)],
  [MAKEFILE, inheritRecipes],
  [RUST, inheritTestModules],
];

export const isManifest = (path: string): boolean => MANIFESTS.some(([pattern]) => pattern.test(path));
export const isMakefile = (path: string): boolean => MAKEFILE.test(path);
/** Whether what is inherited in this file is tests, and not settings. */
export const holdsTests = (path: string): boolean => RUST.test(path);

/** The unit's manifest with the base's runner sections put back; undefined when there is nothing to put back. */
export function withInheritedSections(path: string, base: string, own: string): string | undefined {
  return base === own ? undefined : MANIFESTS.find(([pattern]) => pattern.test(path))?.[1](base, own);
}

/** Splits `text` so that every second piece is a setting. One that opens a brace runs to where that closes. */
function splitAtSettings(patterns: RegExp[], text: string): string[] {
  const setting = RegExp(`(?<setting>${patterns.map(({ source }) => source).join("|")})|${PASSED_OVER.source}`, "gm");
  const pieces: string[] = [];
  let from = 0;
  for (const { index, groups } of text.matchAll(setting)) {
    if (!groups?.setting || index < from) continue;
    let [end, depth] = [index, 0];
    for (; end < text.length && (end < index + groups.setting.length || depth > 0); end++)
      depth += Number(text[end] === "{") - Number(text[end] === "}");
    pieces.push(text.slice(from, index), text.slice(index, end));
    from = end;
  }
  return [...pieces, text.slice(from)];
}

function inheritSettings(patterns: RegExp[]): Inherit {
  return (base, own) => {
    const pieces = splitAtSettings(patterns, own);
    const [before = [], after = []] = [splitAtSettings(patterns, base), pieces].map((all) =>
      all.filter((_, at) => at % 2),
    );
    if (Bun.deepEquals(before, after) || (base === "" && patterns === TSCONFIG)) return undefined;
    // If the unit removed a setting, there is no telling where it belongs, so the base's whole file is used.
    if (before.length !== after.length && !before.every((setting) => after.includes(setting))) return base;
    const restored = before.length === after.length ? before : after.map((text) => (before.includes(text) ? text : ""));
    const withoutComma = (piece: string, at: number): string =>
      restored[at / 2 - 1] === "" ? piece.replace(/^,/, "") : piece;
    return pieces.map((piece, at) => (at % 2 ? restored[(at - 1) / 2] : withoutComma(piece, at))).join("");
  };
}

const SOURCES = /(?<=[\s=])(?:[\w./$(){}-]+\.(?:c|cc|cpp|cxx|h|hpp|o)|-l\w+)(?!\S)/g;

/** The base's Makefile, with the unit's form of each line that differs only in its sources and libraries, and lost no test. */
function inheritRecipes(base: string, own: string): string | undefined {
  // A line that appends to a list goes with the line before it.
  const linesOf = (text: string): string[] => text.split(/(?<!\\\r?)\n(?!\w+ *\+=)/);
  const bare = (line: string): string => line.replace(SOURCES, "").replace(/\n\w+ *\+=[ \r]*$|\\\r?\n|\s/gm, "");
  const lines = Map.groupBy(linesOf(own), bare);
  const grown = (line: string): string => {
    const tests = line.match(SOURCES)?.filter((source) => /test|spec|check/i.test(source)) ?? [];
    const alike = lines
      .get(bare(line))
      ?.filter((other) => tests.every((source) => other.match(SOURCES)?.includes(source)));
    // Two programs' recipes can differ in their sources alone.
    const kept = (other: string): number =>
      line.match(SOURCES)?.filter((source) => other.match(SOURCES)?.includes(source)).length ?? 0;
    return alike?.includes(line) ? line : (alike?.sort((a, b) => kept(b) - kept(a))[0] ?? line);
  };
  return base === "" ? undefined : linesOf(base).map(grown).join("\n");
}

/** A module ends at the first closing brace on a line of its own that is not inside a raw string. */
const TEST_MODULE = /^#\[cfg\(test\)\]\s+(?:#\[[^\n]*\s+)*(?:pub\S* )?mod \w+ \{\r?$(?:\br(#+)".*?"\1|.)*?^\}/gms;

/** Rust keeps unit tests beside the code. */
function inheritTestModules(base: string, own: string): string | undefined {
  const inherited = base.match(TEST_MODULE) ?? [];
  if (inherited.every((module) => own.includes(module))) return undefined;
  return `${[own.replace(TEST_MODULE, ""), ...inherited].join("\n")}\n`;
}

function inheritPackage(base: string, own: string): string | undefined {
  const [before, after] = [parse(JSON, base), parse(JSON, own)];
  if (!after) return base;
  const changed = ["scripts", "jest", "mocha", "ava"].filter((key) => !Bun.deepEquals(before?.[key], after[key]));
  if (!before || changed.length === 0) return undefined;
  for (const key of changed) after[key] = before[key];
  return `${JSON.stringify(after, null, /^[ \t]+/m.exec(own)?.[0] ?? 2)}\n`;
}

function inheritPyproject(base: string, own: string): string | undefined {
  const agrees = (text: string): boolean => {
    const [before, after] = [parse(Bun.TOML, base), parse(Bun.TOML, text)];
    return (
      after !== undefined &&
      PYTHON_TOOLS.every((name) => Bun.deepEquals(Object(before?.tool)[name], Object(after.tool)[name]))
    );
  };
  if (agrees(own)) return undefined;
  // Dotted keys and inline tables can set the same options from outside the tables that are moved.
  const merged = inheritTables(RegExp(`^\\s*\\[+\\s*tool\\.(${PYTHON_TOOLS.join("|")})\\s*[.\\]]`), base, own);
  return merged !== undefined && agrees(merged) ? merged : base;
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
