// Which of the new files that a unit's shell made are litter, and so are left out of its commits.
import { DEFAULT_TEST_PATHS, matchesAny } from "./judge.ts";

/** A command that makes more new files than this has built or unpacked something. */
export const MOST_FROM_ONE_COMMAND = 50;

/** Tools leave one of these in an environment, cache or build folder, whatever the folder is called. */
const MARKERS = "pyvenv.cfg conda-meta CACHEDIR.TAG CMakeCache.txt .ninja_log meson-private maven-status".split(" ");
const TOOL_FOLDER =
  /^(node_modules|__pycache__|CMakeFiles|htmlcov|.+\.egg-info|\.((pytest|mypy|ruff)_cache|tox|gradle|nyc_output|next|turbo))$/;
const BYPRODUCT = /(\.(orig|rej|bak)|~|(^|\/)(nohup\.out|lcov\.info|cover\.out|coverage\.(out|html|xml)))$/;
const SNAPSHOT = /(^|[/._-])(snap|snapshots?|golden|approved|expected|baselines?|testdata)([/._-]|$)/;

/** Git's own test: a file is binary if it has a NUL among this many first bytes. */
export const SNIFFED_BYTES = 8000;

export interface NewFile {
  /** A nested repository's ends in a slash. */
  path: string;
  /** Where it points, if it is a symbolic link. */
  link?: string;
  isBinary: boolean;
  /** Whether a file with its name or its content has been deleted. */
  isMoved: boolean;
  /** `flood` is one command that made too many, and `tests` a clean run of the tests. */
  maker: "shell" | "flood" | "tests";
}

export const LITTER = {
  folder: "an environment, cache or build folder",
  link: "a link out of the worktree",
  tests: "a clean run of the tests leaves it too",
  log: "a log",
  byproduct: "a backup or a coverage report",
  binary: "binary",
  flood: `one command made more than ${MOST_FROM_ONE_COMMAND} files`,
};

/** `named` is the path to tell the model: the file, or a folder of such files. */
export type Sorted = { is: "work" } | { is: "litter"; kind: keyof typeof LITTER; named: string };

export const foldersOf = (path: string): string[] =>
  [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));

/** The outermost folder above `path` that a tool made. The root never is one, even after a build there. */
export const toolFolderOf = (path: string, exists: (path: string) => boolean): string | undefined =>
  foldersOf(path).find(
    (folder) => TOOL_FOLDER.test(folder.split("/").at(-2) ?? "") || MARKERS.some((name) => exists(folder + name)),
  );

function leadsOut(path: string, link: string): boolean {
  let depth = foldersOf(path).length;
  const steps = link.split("/").filter((part) => part !== "" && part !== ".");
  return link.startsWith("/") || steps.some((part) => (part === ".." ? --depth : ++depth) < 0);
}

/** Whether a file is a test's expected output. Playwright keeps those in a folder named after the test file. */
export const isSnapshot = (path: string, testPaths: string[] = []): boolean =>
  SNAPSHOT.test(path) &&
  matchesAny([...testPaths, ...DEFAULT_TEST_PATHS], path.replace(/(\.\w+)-snapshots\/.*/s, "$1"));

export function sortNewFile(file: NewFile, exists: (path: string) => boolean, testPaths?: string[]): Sorted {
  const { path, link, isBinary, isMoved, maker } = file;
  const litter = (kind: keyof typeof LITTER, named = path): Sorted => ({ is: "litter", kind, named });
  const folder = toolFolderOf(path, exists);
  if (folder || MARKERS.includes(path)) return litter("folder", folder);
  if (isMoved) return { is: "work" };
  if (link !== undefined && leadsOut(path, link)) return litter("link");
  if (isSnapshot(path, testPaths)) return { is: "work" };
  if (maker === "tests") return litter("tests");
  if (path.endsWith("/")) return { is: "work" };
  if (/\.log$/i.test(path)) return litter("log");
  if (BYPRODUCT.test(path) && !path.includes("fixtures")) return litter("byproduct");
  if (isBinary) return litter("binary");
  return maker === "flood" ? litter("flood", foldersOf(path).at(-1)) : { is: "work" };
}
