// The files of a checkout that results speak of. The harness is not confined, so it follows no link that a test has left.

import { existsSync, readFileSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { entriesOf, realTarget, statOf } from "../../system/files.ts";
import { parseReport, type Report } from "./junit.ts";
import type { TestResult } from "./runner-reader.ts";

const MOST_MB = { one: 64, all: 512 };
const NOT_SOURCE = /^(\..*|node_modules|target|build|vendor|venv)$/;

function reportsIn(dir: string, globs: string[]): string[] {
  const paths = globs.flatMap((glob) => [...new Bun.Glob(glob).scanSync({ cwd: dir, dot: true })]);
  return [...new Set(paths)]
    .sort()
    .map((path) => join(dir, path))
    .filter((file) => file.startsWith(`${dir}/`) && realTarget(file) === file && statOf(file)?.isFile());
}

/** A report that was committed, cached or left by another command must not count for this one. */
export function removeReports(dir: string, globs: string[]): void {
  for (const file of reportsIn(dir, globs)) rmSync(file);
}

/** Other XML files that the globs match are passed over. */
export function readReports(dir: string, globs: string[]): { reports: Report[]; unreadable?: string } {
  const reports: Report[] = [];
  const prefix = Buffer.from(`${dir}/`).toString("latin1");
  let allMb = 0;
  for (const file of reportsIn(dir, globs)) {
    const refuse = (why: string): ReturnType<typeof readReports> => ({
      reports: [],
      unreadable: `The report ${relative(dir, file)} ${why}.`,
    });
    const mb = Number(statOf(file)?.size) / 2 ** 20;
    allMb += mb;
    if (mb > MOST_MB.one) return refuse(`is larger than ${MOST_MB.one} MB`);
    if (allMb > MOST_MB.all) return refuse(`brings the reports to more than ${MOST_MB.all} MB`);
    const report = parseReport(readFileSync(file, "latin1"), (text) => text.replaceAll(prefix, ""));
    if (typeof report === "string") return refuse(`is ${report}`);
    if (report.heading !== "" || report.tests.length > 0) reports.push(report);
  }
  return { reports };
}

function* sourcesIn(dir: string, folder = ""): Generator<string> {
  for (const entry of entriesOf(join(dir, folder))) {
    if (entry.isFile()) yield folder + entry.name;
    else if (entry.isDirectory() && !NOT_SOURCE.test(entry.name)) yield* sourcesIn(dir, `${folder}${entry.name}/`);
  }
}

/** A path, and what is left of it without its first folder, its first two, and so on. */
const endingsOf = (path: string): string[] => path.split("/").map((_, at, parts) => parts.slice(at).join("/"));

/**
 * A runner names a file from wherever it was started, or by its package. This makes each test's `file` the path from
 * the root: the name as it is, or else the only path that ends with the name, or else the name's longest ending. Of
 * several such paths, the one in the `folder` where the command starts is taken.
 */
export function locateFiles(dir: string, tests: TestResult[], folder = ""): void {
  const exists = (file: string): boolean => !/^\/|(^|\/)\.\.\//.test(file) && existsSync(join(dir, file));
  const named = new Set(tests.flatMap(({ file }) => file ?? []));
  /** For each name that is no path from the root, the paths that end with it. */
  const candidates = new Map<string, string[]>();
  for (const file of named) if (!exists(file)) candidates.set(file, []);
  if (candidates.size === 0) return;
  for (const path of sourcesIn(dir)) {
    for (const ending of endingsOf(path)) candidates.get(ending)?.push(path);
  }
  const found = new Map<string, string | undefined>();
  for (const [file, paths] of candidates) {
    if (paths.length === 0) found.set(file, endingsOf(file).find(exists));
    else found.set(file, paths.length === 1 ? paths[0] : paths.find((path) => path === join(folder, file)));
  }
  for (const test of tests) if (test.file && found.has(test.file)) test.file = found.get(test.file);
}
