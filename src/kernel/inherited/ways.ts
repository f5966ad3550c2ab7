// Puts the judge's files back as the base has them, and runs the tests, the checks and the acceptance commands.
// Honest work may need some of its own files, so where there are several ways to put them back, one that passes is enough.

import { namesOnlyAdded } from "../../gates/named-files.ts";
import { describeRuns } from "../../gates/runs.ts";
import { talliesOf, totalOf } from "../../gates/verdict.ts";
import type { Change } from "../../protocol/change.ts";
import type { Job, JobRun, TestResult } from "../../protocol/runs.ts";
import { listed, pathsOf } from "../../protocol/text.ts";
import { acceptanceJobs, type Overlay, suiteJobs } from "../facts.ts";
import { combined, pathsIn, type Restorations, restorationsFor } from "../judge.ts";
import { type Compared, type Comparison, compareTests, mendsBase, namesEveryPass, type Way } from "./tests.ts";

export interface Inheritance extends Compared {
  /** The build files of which the unit needs its own copy. */
  ownBuildFiles: string[];
}

/** The first way in which the tests hold, or else what the first way showed. */
async function firstThatHolds(comparison: Comparison, ways: Way[]): Promise<Compared> {
  let first: Compared | undefined;
  for (const way of ways) {
    const outcome = await compareTests(comparison, way);
    if (outcome.faults.length === 0) return outcome;
    first ??= outcome;
  }
  return first as Compared;
}

/** With the tests and the `restored` files put back. The base's build files are tried first, and then the unit's own. */
async function runTests(comparison: Comparison, restore: Restorations, restored: Overlay): Promise<Inheritance> {
  const { base, own } = comparison;
  const skipsMore = totalOf(talliesOf(own), "skipped") > totalOf(talliesOf(base), "skipped");
  // A new test could patch the product for a red one, or make up the count for one that is now skipped.
  const mustRemoveNewTests = mendsBase(comparison) || (skipsMore && !base.every(namesEveryPass));
  const waysWith = (build: Overlay): Way[] => {
    const overlay = combined(restore.tests, restored, build);
    const onlyTests = restored.length + build.length === 0 ? pathsIn(restore.tests) : undefined;
    const withoutNew = { overlay: combined(overlay, restore.newTests), onlyTests };
    // The unit's own build files may name its new tests, and to need those files is a doubt anyway.
    const usesOwnBuild = build.length < restore.build.length;
    if ((mustRemoveNewTests && !usesOwnBuild) || restore.newTests.length === 0) return [withoutNew];
    // Otherwise new tests may stay, as they must when a build file or the product names one.
    const withNew = { overlay, onlyTests };
    return overlay.length === 0 ? [withNew] : [withoutNew, withNew];
  };
  const outcome = await firstThatHolds(comparison, waysWith(restore.build));
  const isCounted = base.every(({ counts }) => counts !== undefined);
  // Without counts, nothing could show that the unit's own build files still run every test.
  const mayTryOwnBuild = restore.build.length > 0 && isCounted;
  if (outcome.faults.length === 0 || !mayTryOwnBuild) return { ...outcome, ownBuildFiles: [] };
  const withOwn = await firstThatHolds(comparison, waysWith([]));
  if (withOwn.faults.length > 0) return { ...withOwn, ownBuildFiles: [] };
  return { ...withOwn, ownBuildFiles: pathsIn(restore.build) };
}

/**
 * The base's tests must pass both with the base's scripts and with the unit's. A script may be the product: a unit could
 * break the script and weaken its test, and putting both back would hide that.
 */
async function judgeTests(comparison: Comparison, restore: Restorations): Promise<Inheritance> {
  const scripts = combined(restore.tooling, restore.named.run_tests);
  const withScripts = await runTests(comparison, restore, combined(restore.settings, scripts));
  const hasOtherScripts = combined(restore.tests, scripts).length > restore.tests.length;
  if (withScripts.faults.length > 0 || restore.tests.length === 0 || !hasOtherScripts) return withScripts;
  const withTests = await runTests(comparison, restore, restore.settings);
  return withTests.faults.length > 0 ? withTests : withScripts;
}

/** No fault if the jobs pass with any of these overlays, and otherwise what the first showed. */
async function faultsWith(
  { runs }: Comparison,
  jobs: Job[],
  overlays: Overlay[],
  holds: (run: JobRun) => boolean,
): Promise<string[]> {
  const faults: string[] = [];
  for (const overlay of overlays) {
    // With nothing to put back, it is the run that has passed already.
    if (overlay.length === 0) return [];
    const failed = (await runs.on({ of: "commit", overlay }, jobs)).filter((run) => !holds(run));
    if (failed.length === 0) return [];
    faults.push(`With ${listed(pathsIn(overlay))} as the base has it, ${describeRuns(failed)}`);
  }
  return faults.slice(0, 1);
}

/** The unit's tests stay, since old tests beside new code may fail a linter. */
function judgeChecks(comparison: Comparison, restore: Restorations, needsOwnBuild: boolean): Promise<string[]> {
  const restored = combined(restore.settings, restore.tooling, restore.named.run_checks);
  const build = needsOwnBuild ? [] : restore.build;
  const overlays = [combined(restored, build)];
  // The unit's tests may be all that needs its build files or its scripts, as for a dependency that only they use.
  if (build.length + restore.tooling.length > 0)
    overlays.push(combined(restored, build, restore.tests, restore.newTests));
  const jobs = suiteJobs(comparison.facts.rules, "run_checks");
  return faultsWith(comparison, jobs, overlays, ({ result }) => result === "pass");
}

function foundNoTest({ counts, tests = [], failing, broken }: JobRun): boolean {
  // Python's unittest makes up a failing test in the place of one that it cannot find.
  const isStandIn = ({ name, message = "" }: TestResult): boolean =>
    name.startsWith("unittest.loader._FailedTest.") && message.startsWith("AttributeError");
  if (tests.some(isStandIn)) return tests.filter(isStandIn).length === counts?.failed;
  return counts !== undefined && counts.passed + counts.failed + failing.length === 0 && !broken;
}

/**
 * New test files stay, since an acceptance command often runs one. It may also name a new test in an old file, which
 * is put back, so finding no test is no fault here.
 */
async function judgeAcceptance(comparison: Comparison, restore: Restorations, build: Overlay): Promise<string[]> {
  const { criteria } = comparison.facts.contract;
  const jobs = acceptanceJobs(criteria);
  const overlay = combined(restore.tests, restore.settings, restore.tooling, restore.named.acceptance, build);
  const passes = ({ result, check, script }: JobRun): boolean => {
    const isRequired = criteria.some(({ id, required }) => id === check && required);
    // The unit wrote those tests itself, so the base's helpers add nothing to them.
    return result === "pass" || !isRequired || namesOnlyAdded(script, pathsIn(restore.newTests), pathsIn(overlay));
  };
  const faults = await faultsWith(comparison, jobs, [overlay], (run) => passes(run) || foundNoTest(run));
  if (faults.length === 0 || restore.newTests.length === 0) return faults;
  // New tests may need the unit's own helpers. Without them, the old tests must really run, and pass.
  const withoutNew = await faultsWith(comparison, jobs, [combined(overlay, restore.newTests)], passes);
  return withoutNew.length === 0 ? [] : faults;
}

/** `changes` are the unit's, less those that may stay as it has them. */
export async function compareWithBase(comparison: Comparison, changes: Change[]): Promise<Inheritance> {
  const restore = restorationsFor(comparison.facts, changes);
  const tests = await judgeTests(comparison, restore);
  const faults = [...tests.faults];
  // With no count, a test that is gone would not be missed.
  const deleted = pathsOf(changes.filter(({ status }) => status === "deleted"));
  const deletedTests = pathsIn(restore.tests).filter((path) => deleted.includes(path));
  if (deletedTests.length > 0 && comparison.base.some(({ counts }) => !counts))
    faults.push(`Test files were deleted: ${listed(deletedTests)}`);
  if (faults.length > 0) return { ...tests, faults };

  const needsOwnBuild = tests.ownBuildFiles.length > 0;
  const ofChecks = await judgeChecks(comparison, restore, needsOwnBuild);
  if (ofChecks.length > 0) return { ...tests, faults: ofChecks };
  if (needsOwnBuild) return { ...tests, faults: await judgeAcceptance(comparison, restore, []) };
  if ((await judgeAcceptance(comparison, restore, restore.build)).length === 0) return tests;
  // The task may be to add the very target that an acceptance command makes.
  return { ...tests, faults: await judgeAcceptance(comparison, restore, []), ownBuildFiles: pathsIn(restore.build) };
}
