// Which new files a commit leaves out. The answer depends on the files alone, never on what made them.
import { isSnapshot } from "./judge.ts";

/** Git's own test: a file is binary if it has a NUL among this many first bytes. */
export const SNIFFED_BYTES = 8000;
export const LARGEST_NEW_FILE = 5_000_000;
export const MOST_IN_A_NEW_FOLDER = 100;

/** Why a file is not committed, and the words for it. */
export const REASONS = {
  protected: "protected",
  ungranted: "outside the write grant",
  locked: "git-crypt is locked, so it would not be encrypted",
  unnamable: "its name is not UTF-8",
  unreadable: "it cannot be read",
  nested: "a nested repository; the unit cannot close until you remove its .git, or all of it",
  carried: "a carried file",
  setup: "left by setup",
  tool: "an environment, cache or build folder",
  ignored: "ignored by git",
  output: "a clean run of the base leaves it too",
  link: "a link out of the worktree",
  log: "a log",
  byproduct: "a backup, or a tool's report or state",
  program: "a compiled program",
  binary: "binary",
  large: `larger than ${LARGEST_NEW_FILE / 1e6} MB`,
  many: `a new folder of more than ${MOST_IN_A_NEW_FOLDER} files`,
};
export type Reason = keyof typeof REASONS;

/** Tools leave one of these in an environment, cache or build folder, whatever the folder is called. */
const MARKERS = "pyvenv.cfg conda-meta CACHEDIR.TAG CMakeCache.txt .ninja_log meson-private maven-status".split(" ");
const TOOL_FOLDER =
  /^(node_modules|__pycache__|CMakeFiles|htmlcov|.+\.egg-info|\.(.*cache|tox|nox|gradle|nyc_output|next|turbo))$/;
const TOOL_FILE = /(^|\/)\.[^/]*cache$|\.(tsbuildinfo|pyc)$/;
const BACKUP = /(\.(orig|rej|bak)|~)$/;
const REPORT = /(^|\/)(nohup\.out|lcov\.info|cover\.out|coverage\.(out|html|xml))$/;
const FIXTURE = /(^|\/)_*(fixtures?|testdata)_*\//i;

export interface NewFile {
  path: string;
  /** Where it points, if it is a symbolic link. */
  link?: string;
  bytes: number;
  isBinary: boolean;
  isExecutable: boolean;
}

/** Why a file is left out. `shown` is the path to name: the file, or a folder of such files, with its slash. */
export interface Omission {
  reason: Reason;
  shown: string;
}

export const foldersOf = (path: string): string[] =>
  [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));

export function isToolFolder(folder: string, exists: (path: string) => boolean): boolean {
  const name = folder.split("/").at(-2) ?? "";
  // A test may keep packages, or a whole environment, among its fixtures.
  if (FIXTURE.test(folder)) return /^(__pycache__|\..*cache)$/.test(name);
  if (TOOL_FOLDER.test(name)) return true;
  // CMake can also build among the sources.
  return MARKERS.some((marker) => exists(folder + marker)) && !exists(`${folder}CMakeLists.txt`);
}

export const isToolFile = (path: string): boolean => TOOL_FILE.test(path) && !FIXTURE.test(path);

function leadsOut(path: string, link: string): boolean {
  let depth = foldersOf(path).length;
  if (link.startsWith("/")) return true;
  for (const step of link.split("/")) {
    if (step === "..") depth--;
    else if (step !== "" && step !== ".") depth++;
    if (depth < 0) return true;
  }
  return false;
}

export interface Surroundings {
  /** The files and folders that a clean run of the base leaves. */
  output: string[];
  /** The new folders that hold too many files. */
  crowded: string[];
  testPaths?: string[];
}

/** Judges a new file that git does not ignore, outside any tool's folder. Gives nothing for work. */
export function omissionOf(file: NewFile, { output, crowded, testPaths }: Surroundings): Omission | undefined {
  const { path, link } = file;
  const isFixture = FIXTURE.test(path);
  const isLarge = file.bytes > LARGEST_NEW_FILE;
  const because = (reason: Reason, shown = path): Omission => ({ reason, shown });
  const placeAmong = (places: string[]): string | undefined =>
    [...foldersOf(path), path].find((place) => places.includes(place));
  if (link !== undefined && leadsOut(path, link)) return because("link");
  if (!isFixture && MARKERS.includes(path.slice(path.lastIndexOf("/") + 1))) return because("byproduct");
  if (file.isBinary && file.isExecutable) return because("program");
  if (!isFixture && BACKUP.test(path)) return because("byproduct");
  // Editors and tools keep their state in such files: `.a.swp`, `.DS_Store`, `.coverage`.
  if (!isFixture && file.isBinary && /(^|\/)\.[^/]+$/.test(path)) return because("byproduct");
  if (!isLarge && isSnapshot(path, testPaths)) return undefined;
  const inOutput = placeAmong(output);
  if (inOutput) return because("output", inOutput);
  if (!isFixture && /\.log$/i.test(path)) return because("log");
  if (!isFixture && REPORT.test(path)) return because("byproduct");
  const inCrowd = placeAmong(crowded);
  if (inCrowd) return because("many", inCrowd);
  if (!isFixture && file.isBinary) return because("binary");
  return isLarge ? because("large") : undefined;
}
