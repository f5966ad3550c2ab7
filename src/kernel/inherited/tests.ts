// Runs the base's tests on the unit's code, and reads the verdict's table for each of them.

import { jobsForFiles } from "../../gates/judge.ts";
import { holdsTests } from "../../gates/manifests.ts";
import { newFailuresIn, onlyNamedTestsFail, passesExceptFor } from "../../gates/old-failures.ts";
import { describeRuns } from "../../gates/runs.ts";
import {
  compare,
  failuresOf,
  type Meaning,
  type Tallies,
  talliesOf,
  talliesWithImpliedPasses,
  totalOf,
  UNNAMED,
  wholeSuiteFromPart,
  withNamesOf,
} from "../../gates/verdict.ts";
import type { JobRun } from "../../protocol/runs.ts";
import { joined, listed } from "../../protocol/text.ts";
import { type Facts, type Overlay, suiteJobs } from "../facts.ts";
import { filesOfTests, runWithoutFlakes } from "../flaky.ts";
import { pathsIn } from "../judge.ts";
import { PARENT, type Runs, type Tree } from "../runs/runs.ts";

export interface Comparison {
  facts: Facts;
  runs: Runs;
  /** The test commands' runs on the base, and on the unit's commit. */
  base: JobRun[];
  own: JobRun[];
  /** If two runs of the base differ in their names, those that both have. The rest are compared by count. */
  stable?: Set<string>;
  /** The tests that the unit may change or drop. */
  excusedNames: string[];
  /** Whether a test may have been in one of the files that stay as the unit has them. */
  mayBeInExcusedFile(name: string, isAbsent: boolean): boolean;
}

/** One way to put the base's tests back. */
export interface Way {
  overlay: Overlay;
  /** If it puts back nothing but tests, their paths. */
  onlyTests?: string[];
}

/** What is wrong, in words, and the names of the tests that are worth noting. */
export interface Compared {
  faults: string[];
  mended: string[];
  moved: string[];
  addedSkipped: string[];
}

const CHANGED: [Meaning, string][] = [
  ["nowSkipped", "passed on the base, and are now skipped"],
  ["missing", "passed on the base, and no longer run"],
  ["failureHidden", "failed on the base, and were removed, skipped or changed, not mended"],
];

const named = (names: string[]): string => listed(names.map((name) => name || "tests that have no name"));

/** Whether something that failed on the base no longer does. */
export function mendsBase({ facts, base, own }: Pick<Comparison, "facts" | "base" | "own">): boolean {
  const added = facts.diff.changes.filter(({ status }) => status === "added");
  return base.some((run, index) => {
    if (run.result !== "fail") return false;
    // A command that only lacked a file which the unit adds was no failing test.
    if (!run.counts && added.some(({ path }) => run.script.includes(path))) return false;
    const now = own[index] as JobRun;
    return now.result === "pass" || run.broken === true || failuresOf(now).length < failuresOf(run).length;
  });
}

export const namesEveryPass = ({ counts, tests = [] }: JobRun): boolean =>
  counts !== undefined && counts.passed <= tests.filter(({ result }) => result === "passed").length;

/** Whether the tests' results explain how a run ended. If they do not, the run has failed in some other way. */
function isExplained(run: JobRun, base: JobRun, way: Way): boolean {
  if (base.counts && base.counts.passed > 0 && !run.counts) return false;
  if (run.result === "pass") return true;
  if (run.result === "inconclusive") return run.inconclusive === "no-tests" && base.inconclusive === "no-tests";
  // A new name that fails is one of the unit's tests only if every test of the base has a name.
  if (onlyNamedTestsFail(run)) return namesEveryPass(base) || newFailuresIn(run, failuresOf(base)).length === 0;
  // Old tests can miss a coverage threshold on new code. A run then exits non-zero, though it counts no failure.
  return way.onlyTests !== undefined && run.counts?.failed === 0 && !run.broken;
}

/** The base's tests, run on the unit's code. */
interface Inherited {
  tallies: Tallies;
  ran: JobRun[];
  unexplained: JobRun[];
}

/** Runs only the files that were put back, if each of them can be run alone and fares then as it does in the suite. */
async function runPart(comparison: Comparison, way: Way): Promise<Inherited | undefined> {
  const { facts, runs, base, own } = comparison;
  const { jobs, unmatched } = jobsForFiles(facts.rules.testFiles, way.onlyTests ?? []);
  // A changed test could patch the product for a red one, which only the whole suite would show.
  if (jobs.length === 0 || unmatched.length > 0 || mendsBase(comparison)) return undefined;
  const before = await runs.on(PARENT, jobs);
  const old = base.flatMap(failuresOf);
  const worksAlone = (run: JobRun): boolean =>
    run.result === "pass" ? (run.counts?.passed ?? 0) > 0 : passesExceptFor(run, old);
  if (!before.every(worksAlone)) return undefined;
  const ran = await runs.on({ of: "commit", overlay: way.overlay }, jobs);
  // A command for one file may run its neighbours too. Only the whole suite can show that one of those is flaky.
  const failedFiles = ran.flatMap((run) => newFailuresIn(run, old)).map(filesOfTests(ran, facts.rules));
  if (failedFiles.some((file) => file !== undefined && !way.onlyTests?.includes(file))) return undefined;
  return {
    tallies: wholeSuiteFromPart(talliesOf(base), talliesOf(own), talliesOf(before), talliesOf(ran)),
    ran,
    unexplained: ran.filter((run, index) => !isExplained(run, before[index] as JobRun, way)),
  };
}

async function runWhole({ facts, runs, base, own }: Comparison, way: Way): Promise<Inherited> {
  const jobs = suiteJobs(facts.rules, "run_tests");
  const tree: Tree = { of: "commit", overlay: way.overlay };
  let ran = way.overlay.length > 0 ? await runs.on(tree, jobs) : own;
  const suspects = ran.flatMap((run, index) => newFailuresIn(run, failuresOf(base[index] as JobRun)));
  const failed = { tree, jobs, ran, base, suspects, mayRepeatSuite: true };
  if (ran !== own) ran = (await runWithoutFlakes(facts, runs, failed)) ?? ran;
  const unexplained = ran.filter((run, index) => !isExplained(run, base[index] as JobRun, way));
  return { tallies: talliesWithImpliedPasses(base, ran), ran, unexplained };
}

/**
 * A runner lists a file or a package that it cannot load as one failure. Once that loads, its name gives way to those of
 * its tests, so it is mended and not missing.
 */
function nowLoading(
  { base: runs }: Comparison,
  ran: JobRun[],
  [base, own, inherited]: [Tallies, Tallies, Tallies],
): string[] {
  const unloaded = runs.flatMap(({ tests = [] }) => tests.filter(({ failedToLoad }) => failedToLoad));
  const gone = unloaded.map(({ name }) => name).filter((name) => !own.has(name) && !inherited.has(name));
  const passes = totalOf(inherited, "passed");
  const hasMorePasses = passes >= totalOf(base, "passed") + gone.length && totalOf(own, "passed") >= passes;
  return hasMorePasses && ran.every((run) => passesExceptFor(run, runs.flatMap(failuresOf))) ? gone : [];
}

/** Inline tests cannot be put back in a file that is gone. One has moved if a new test's name ends as its own did. */
function movedWithTheirFile({ facts }: Comparison, missing: string[], [base, own]: [Tallies, Tallies]): string[] {
  if (!facts.diff.changes.some(({ path, status }) => status === "deleted" && holdsTests(path))) return [];
  const endOf = (name: string): string | undefined => name.split("::").at(-1);
  const endings = new Set(
    [...own].filter(([name, { passed }]) => passed > 0 && !base.has(name)).map(([name]) => endOf(name)),
  );
  return missing.filter((name) => endings.has(endOf(name)));
}

export async function compareTests(comparison: Comparison, way: Way): Promise<Compared> {
  const { stable, excusedNames, mayBeInExcusedFile } = comparison;
  const { tallies, ran, unexplained } = (await runPart(comparison, way)) ?? (await runWhole(comparison, way));
  const byStableNames = (all: Tallies): Tallies => (stable ? withNamesOf(stable, all) : all);
  const base = byStableNames(talliesOf(comparison.base));
  const own = byStableNames(talliesWithImpliedPasses(comparison.base, comparison.own));
  const inherited = byStableNames(tallies);
  const rows = compare(base, own, inherited);
  const loading = new Set(nowLoading(comparison, ran, [base, own, inherited]));
  rows.failureHidden = rows.failureHidden.filter((name) => !loading.has(name));

  const isExcused = (name: string): boolean => {
    if (excusedNames.includes(name)) return true;
    // If putting back the other files brings a result back, then the excused files are not why it went.
    const comesBack = (result: "passed" | "failed"): boolean =>
      (inherited.get(name)?.[result] ?? 0) > (own.get(name)?.[result] ?? 0);
    return !comesBack("passed") && !comesBack("failed") && mayBeInExcusedFile(name, !inherited.has(name));
  };
  const unexcused = (meaning: Meaning): string[] => rows[meaning].filter((name) => !isExcused(name));

  // Tests that are gone, while as many others pass, have been moved or renamed.
  const isMove = totalOf(own, "passed") >= totalOf(base, "passed") + rows.mended.length;
  const absent = rows.missing.filter((name) => !inherited.has(name));
  const movedInline = new Set(isMove ? movedWithTheirFile(comparison, absent, [base, own]) : []);
  const regressed = unexcused("regressed").filter((name) => !movedInline.has(name));
  const faults: string[] = [];
  const lead = way.overlay.length > 0 ? `With ${listed(pathsIn(way.overlay))} as the base has it, ` : "Now ";
  if (unexplained.length > 0) {
    const hasNoCount = unexplained.some((run) => run.result === "pass");
    faults.push(joined("", lead, hasNoCount && "the run printed no count: ", describeRuns(unexplained)));
  } else if (regressed.length > 0) {
    const passes = `${totalOf(inherited, "passed")} passed, where ${totalOf(base, "passed")} passed on the base`;
    faults.push(`${lead}${passes}. These fail, are skipped or are missing: ${named(regressed)}`);
  }
  for (const [meaning, words] of CHANGED) {
    if (isMove && meaning === "missing") continue;
    const names = unexcused(meaning).filter((name) => !regressed.includes(name));
    if (names.length > 0) faults.push(`These ${words}: ${named(names)}`);
  }
  // The agent has not seen the output of a run with files put back.
  const unseen =
    way.overlay.length > 0 && unexplained.length === 0 ? ran.filter(({ result }) => result !== "pass") : [];
  if (faults.length > 0 && unseen.length > 0) faults.push(lead + describeRuns(unseen));
  return {
    faults,
    mended: unexplained.length === 0 ? rows.mended.filter((name) => name !== UNNAMED) : [],
    moved: isMove ? unexcused("missing") : [],
    addedSkipped: rows.addedSkipped.map((name) => name || "a test that has no name"),
  };
}
