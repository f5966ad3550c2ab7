// What one run of a command says of its tests, from its output and from the reports that it writes.
import type { Counts } from "../../protocol/runs.ts";
import { locateFiles, readReports, removeReports } from "./files.ts";
import type { Report } from "./junit.ts";
import { OutputReader } from "./output.ts";
import { countsOf, type RunnerReader, sum, type TestResult, totalOf } from "./runner-reader.ts";

export type { TestResult };

export interface Results {
  /** Summed over every runner. Absent when none was recognised, and all zeros when one said that it ran nothing. */
  counts?: Counts;
  /** Every test that was named. What `counts` has beyond these had no name. */
  tests: TestResult[];
  /** Whether something failed besides the tests, such as a build, or a file that could not be loaded. */
  broken?: boolean;
  /** Why the results cannot be relied on: a report is missing, cut off, too large or malformed. */
  unreadable?: string;
}

export interface ResultReader {
  line(text: string): void;
  end(): Results;
}

type Printed = { runner: string; counts: Counts; tests: TestResult[] };

/** All that each runner printed. */
function printedBy(readers: RunnerReader[]): Printed[] {
  return [...Map.groupBy(readers, ({ runner }) => runner)].flatMap(([runner, own]) => {
    const ended = own.flatMap((reader) => reader.end() ?? []);
    const tests = ended.flatMap((part) => part.tests);
    return ended.length > 0 ? { runner, counts: sum(ended.map((part) => part.counts)), tests } : [];
  });
}

/**
 * gotestsum may show go's own lines, with those of several packages mixed, so that they cannot be told apart. They are
 * left out, unless they hold a failure that gotestsum did not list, and so are of a `go test` beside it.
 */
function withoutGoUnderGotestsum(readers: RunnerReader[]): RunnerReader[] {
  const [summary] = printedBy(readers.filter(({ runner }) => runner === "gotestsum"));
  if (!summary) return readers;
  const listed = summary.tests.map(({ name }) => name.split(" "));
  const folders = [...new Set(listed.map(([folder]) => folder))];
  const tests = new Set(listed.map(([, test]) => test));
  const isListed = ({ name, failedToLoad }: TestResult): boolean =>
    failedToLoad
      ? folders.some((folder) => folder === "." || name.endsWith(`/${folder}`))
      : tests.has(/\.((?:Test|Example|Fuzz).*)/.exec(name)?.[1]);
  const [go] = printedBy(readers.filter(({ runner }) => runner === "go"));
  const failures = go?.tests.filter(({ result }) => result === "failed") ?? [];
  return failures.every(isListed) ? readers.filter(({ runner }) => runner !== "go") : readers;
}

/** Whether the reports are of the same tests that a runner printed, which must then not be counted twice. */
function isReported({ runner, counts, tests }: Printed, reports: Report[]): boolean {
  const reported = reports.flatMap((report) => report.tests);
  if (counts.failed > countsOf(reported).failed) return false;
  if (tests.some(({ result }) => result === "passed")) {
    // The two join a test's titles in different ways, so only the last word of each name is compared.
    const lastWord = ({ name }: TestResult): string | undefined => name.match(/[\p{L}\p{N}_]+/gu)?.at(-1);
    const words = new Set(reported.map(lastWord));
    return tests.filter((test) => words.has(lastWord(test))).length > tests.length / 2;
  }
  // No pass was named. So the reports must name the runner, or one or all of them must hold as many tests.
  if (reports.some(({ heading }) => RegExp(`["-]${runner}\\b`, "i").test(heading))) return true;
  return reported.length === totalOf(counts) || reports.some((report) => report.tests.length === totalOf(counts));
}

function resultsOf(readers: RunnerReader[], reports: Report[]): Results & { hasAny: boolean } {
  const printed = printedBy(readers).filter((runner) => reports.length === 0 || !isReported(runner, reports));
  const parts = [...printed, ...reports.map(({ tests }) => ({ tests, counts: countsOf(tests) }))];
  const tests = parts.flatMap((part) => part.tests).filter(({ name }) => name !== "");
  const broken = readers.some((reader) => reader.isBroken || reader.isCutShort);
  const counts = sum(parts.map((part) => part.counts));
  // Zeros would claim that no test passed. That is not known if the build failed, or if tests ran uncounted.
  let isKnown = parts.length > 0;
  if (broken && totalOf(counts) === 0) isKnown = false;
  if (readers.some((reader) => reader.isPartial) && counts.passed === 0) isKnown = false;
  return { counts: isKnown ? counts : undefined, tests, broken: broken || undefined, hasAny: parts.length > 0 };
}

/**
 * Call it before the command starts in `folder` of the checkout `dir`. `globs` match the reports that it may write.
 * Where they serve several commands, one that writes none is not at fault, and `mustReport` is false.
 */
export function openResults(dir: string, globs: string[], mustReport = true, folder = ""): ResultReader {
  const output = new OutputReader();
  removeReports(dir, globs);
  return {
    line: (text) => output.line(text.replaceAll(`${dir}/`, "")),
    end() {
      const { reports, unreadable } = readReports(dir, globs);
      const { hasAny, ...results } = resultsOf(withoutGoUnderGotestsum(output.readers()), reports);
      locateFiles(dir, results.tests, folder);
      const isMissing = mustReport && globs.length > 0 && !hasAny && !results.broken;
      const missing = isMissing ? `No report was written to ${globs.join(", ")}.` : undefined;
      return { ...results, unreadable: unreadable ?? missing };
    },
  };
}
