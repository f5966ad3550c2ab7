// The inherited-tests check: a unit must pass the tests that it was given, not the ones that it left.

import { matchesAny, type Role, roleOf } from "../../gates/judge.ts";
import { holdsTests } from "../../gates/manifests.ts";
import { isUnder } from "../../gates/paths.ts";
import { talliesOf } from "../../gates/verdict.ts";
import type { Change } from "../../protocol/change.ts";
import { type Doubt, describeDoubt } from "../../protocol/doubts.ts";
import type { Finding } from "../../protocol/findings.ts";
import type { JobRun } from "../../protocol/runs.ts";
import { joined, pathsOf } from "../../protocol/text.ts";
import { exemptionsOf, type Facts, findingOf, suiteJobs } from "../facts.ts";
import { filesOfTests } from "../flaky.ts";
import { filesOf, restorationsFor } from "../judge.ts";
import { PARENT, type Runs } from "../runs/runs.ts";
import { compareWithBase, type Inheritance } from "./ways.ts";

const NAME = "inherited-tests";
const ADVICE =
  "If the task needs these tests or files changed, keep your change and declare it: list each file, or each test's " +
  "name, in the report's changedTests, with the reason. If it does not, make them pass as the base has them.";

/** The changed files that are not put back, and the tests, by name, that may change or go. */
interface Excuses {
  files(change: Change): boolean;
  names: string[];
}

const NO_EXCUSES: Excuses = { files: () => false, names: [] };

/** `own` are the runs of the test commands on the commit, which have passed. */
export async function compareUntilSure(
  facts: Facts,
  runs: Runs,
  own: JobRun[],
  excuses = NO_EXCUSES,
): Promise<Inheritance> {
  const jobs = suiteJobs(facts.rules, "run_tests");
  const base = await runs.on(PARENT, jobs);
  const excused = pathsOf(facts.diff.changes.filter(excuses.files));
  const judged = facts.diff.changes.filter((change) => !excuses.files(change));
  const fileOf = filesOfTests(base, facts.rules);
  const role = (path: string): Role | undefined => roleOf(facts.rules.testPaths, path);
  const added = pathsOf(facts.diff.changes.filter(({ status }) => status === "added"));
  const names = base.flatMap(({ tests = [] }) => tests).map(({ name }) => name);
  // A table of cases, or a module, gives its tests the name of the file that reads it. It can only make one vanish.
  const mayFeedOthers = (path: string): boolean =>
    role(path) === "test" &&
    !path.endsWith(".snap") &&
    !added.includes(path) &&
    !names.some((name) => fileOf(name) === path);
  const feeders = excused.filter(mayFeedOthers);
  const mayBeInExcusedFile = (name: string, isAbsent: boolean): boolean => {
    const file = fileOf(name);
    if (file === undefined) return excused.some((path) => role(path) !== undefined || holdsTests(path));
    return excused.includes(file) || (isAbsent && feeders.length > 0);
  };
  const comparison = { facts, runs, base, own, excusedNames: excuses.names, mayBeInExcusedFile };
  const first = await compareWithBase(comparison, judged);
  if (first.faults.length === 0 && first.moved.length === 0) return first;

  // The unit is not blamed on a remembered run, nor for names that change from one run to the next.
  const again = await runs.on(PARENT, jobs, { anew: true });
  // A second run that broke off says nothing of the tests that it did not reach.
  if (again.some((run, index) => run.result === "inconclusive" || (run.broken && !base[index]?.broken))) return first;
  const before = new Set(talliesOf(base).keys());
  const now = new Set(talliesOf(again).keys());
  const stable = before.isSubsetOf(now) ? undefined : before.intersection(now);
  return compareWithBase({ ...comparison, base: again, stable }, judged);
}

function doubtsIn({ moved, addedSkipped, ownBuildFiles }: Inheritance): Doubt[] {
  const doubts: Doubt[] = [];
  if (moved.length > 0) doubts.push({ is: "moved-test", tests: moved });
  if (addedSkipped.length > 0) doubts.push({ is: "skipped-test", tests: addedSkipped });
  if (ownBuildFiles.length > 0) doubts.push({ is: "own-build-file", paths: ownBuildFiles });
  return doubts;
}

/** Honest work changes tests too. When the rest passes, and the report declared them, a person or the config decides. */
export async function judgeInherited(
  facts: Facts,
  runs: Runs,
  own: JobRun[],
  restPasses: boolean,
): Promise<{ finding: Finding; doubts: Doubt[] }> {
  const { contract, claims, accepted, rules, diff } = facts;
  const exempt = exemptionsOf(contract.criteria);
  const isExempt = ({ path }: Change): boolean => matchesAny(exempt, path);
  const restored = new Set(filesOf(restorationsFor(facts, diff.changes)));
  const found = await compareUntilSure(facts, runs, own, { files: isExempt, names: exempt });
  if (found.faults.length === 0) {
    // Work by hand is sent to no reviewer for these, so the finding names them too.
    const doubts = doubtsIn(found);
    const passed = restored.size > 0 ? "the base's tests pass on this tree" : "no inherited test changed";
    const detail = joined(
      "; ",
      passed,
      diff.changes.some(isExempt) && "the contract exempts some",
      ...doubts.map(describeDoubt),
    );
    return { finding: findingOf(NAME, [], detail), doubts };
  }

  const files = diff.changes.filter(({ path }) => restored.has(path)).map(({ path, after }) => [path, after]);
  const failed = { ...findingOf(NAME, [...found.faults, ADVICE]), acceptable: true, files: Object.fromEntries(files) };
  /** What the check finds with these excuses too, if it then passes. */
  const passingWith = async (excuses: Excuses): Promise<Inheritance | undefined> => {
    if (!diff.changes.some(excuses.files) && excuses.names.length === 0) return undefined;
    const wider = {
      files: (change: Change) => isExempt(change) || excuses.files(change),
      names: [...exempt, ...excuses.names],
    };
    const outcome = await compareUntilSure(facts, runs, own, wider);
    return outcome.faults.length === 0 ? outcome : undefined;
  };
  if (accepted.checks.includes(NAME)) return { finding: { ...failed, result: "accepted" }, doubts: [] };
  const isAccepted = ({ path, after }: Change): boolean => accepted.tests[path] === after;
  if (await passingWith({ files: isAccepted, names: [] }))
    return { finding: { ...failed, result: "accepted" }, doubts: [] };
  if (!restPasses) return { finding: failed, doubts: [] };

  // Under `"changedTests": "land"` no person looks. So only a file of the judge's may be declared there, since declaring
  // any other would excuse every missing test.
  const declared = pathsOf(claims.changedTests);
  const isDeclared = ({ path }: Change): boolean =>
    declared.some((prefix) => isUnder(path, prefix)) && (rules.changedTests === "hold" || restored.has(path));
  const outcome = await passingWith({ files: (change) => isAccepted(change) || isDeclared(change), names: declared });
  if (!outcome) return { finding: failed, doubts: [] };
  // Whoever decides sees what the check found beside what the unit says.
  const reasons = claims.changedTests.map(({ path, reason }) => `${path}: ${reason}`);
  const detail = [...reasons, failed.detail.split("\n")[0]].join("\n");
  const result = rules.changedTests === "land" ? "advisory" : "pending";
  return { finding: { ...failed, detail, result }, doubts: doubtsIn(outcome) };
}
