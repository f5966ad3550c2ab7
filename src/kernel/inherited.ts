// The inherited-tests check: a unit must pass the tests that it was given, not the ones that it left.
import { reasonsOf } from "../gates/decision.ts";
import { isRunnerConfig, isTestPath, matchesAny, narrowJobs } from "../gates/judge.ts";
import { holdsTests, isMakefile, isManifest } from "../gates/manifests.ts";
import { isUnder } from "../gates/paths.ts";
import { describeRuns } from "../gates/runs.ts";
import { isTooling } from "../gates/scripts.ts";
import { checkCounts } from "../gates/verdict.ts";
import type { Change, Counts, Finding, Job, JobRun } from "../protocol/audit.ts";
import { isSealed } from "../protocol/contract.ts";
import { joined, listed } from "../protocol/text.ts";
import { acceptanceJobs, type Facts, findingOf, isTests, type Overlay, runsOn, testJobs } from "./facts.ts";

const NAME = "inherited-tests";
const CODE = /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|c|cc|cpp|snap)$/;
const ADVICE =
  "Put the tests back and make them pass. If the task needs existing tests changed, list them in changedTests.";

/** How a unit's changes bear on what judges it. */
interface Judge {
  /** Puts the judge back as the parent has it. */
  overlay: Overlay;
  /** Whether that restores tests alone, and no script, recipe or configuration. */
  onlyTests: boolean;
  /** The commands that the restored files can bear on. */
  jobs: Job[];
  added: Change[];
  deleted: string[];
}

const undone = (changes: Change[]): Overlay => changes.map(({ path, before }) => [path, before]);
const total = (runs: JobRun[], of: keyof Counts): number =>
  runs.filter(isTests).reduce((sum, { counts }) => sum + (counts?.[of] ?? 0), 0);

function judgeOf({ rules, contract, diff }: Facts, changes: Change[]): Judge {
  const suites = rules.jobs.filter((job) => isTests(job) || rules.checks.includes("run_checks"));
  const executes = ({ script }: Job, path: string): boolean => diff.scripts[script]?.includes(path) ?? false;
  const required = acceptanceJobs(contract.criteria.filter(({ required }) => required));
  // An acceptance command's script is restored only if it is tooling. Elsewhere it may be the unit's work.
  const steers = (path: string): boolean =>
    isRunnerConfig(path) || [...suites, ...(isTooling(path) ? required : [])].some((job) => executes(job, path));
  const tests = changes.filter(({ path }) => isTestPath(rules.testPaths, path));
  const inherited = new Set(tests.filter(({ status }) => status !== "added"));
  const overlay = changes.flatMap((change): Overlay => {
    const { path, before, after } = change;
    const [manifest, whole] = [diff.manifests[path], steers(path) || inherited.has(change)];
    // A Makefile is restored only if a command runs it, and keeps the unit's lists of sources.
    const entry = isMakefile(path) ? whole && (manifest ?? before) : (whole && before) || manifest;
    return entry && entry !== after ? [[path, entry]] : [];
  });
  const paths = overlay.map(([path]) => path);
  // If only test code is restored, the linters are skipped: old tests beside new code may fail them.
  const onlyTestCode = paths.every(
    (path) => CODE.test(path) && !steers(path) && (holdsTests(path) || !isManifest(path)),
  );
  // Changed runner settings could make a hidden check pass, so it is run again with them restored.
  const accepting = required.filter((job) =>
    paths.some((path) => executes(job, path) || (isSealed(job.script) && isRunnerConfig(path))),
  );
  return {
    overlay,
    onlyTests:
      onlyTestCode || paths.every((path) => isTestPath(rules.testPaths, path) && !steers(path) && !isMakefile(path)),
    jobs: [...suites.filter((job) => isTests(job) || !onlyTestCode), ...accepting],
    added: tests.filter(({ status }) => status === "added"),
    deleted: tests.filter(({ status }) => status === "deleted").map(({ path }) => path),
  };
}

/** Whether the parent's tests fail. A command that fails by naming a file which this unit adds does not count. */
function wasRed(facts: Facts): boolean {
  const added = facts.diff.changes.filter(({ status }) => status === "added");
  return runsOn(facts, { of: "parent" }, testJobs(facts.rules)).some(({ result, counts, failing, script }) => {
    // A test that does not compile or load is named, and not counted.
    if (counts) return counts.failed > 0 || (result === "fail" && failing.length > 0);
    return result === "fail" && !added.some(({ path }) => script.includes(path));
  });
}

/** Whether tests that failed on the base now pass in the base's form, whatever the contract exempts. */
export const mendsRedTests = (facts: Facts): boolean => wasRed(facts) && faultsOf(facts, () => false).length === 0;

/** Only the restored test files are run, if each can be run alone and prints a count on the parent. */
function narrowed(facts: Facts, { overlay, onlyTests, jobs }: Judge): Job[] {
  const narrow = narrowJobs(
    facts.rules.testFiles,
    overlay.map(([path]) => path),
  );
  if (!onlyTests || narrow.unmatched.length > 0) return jobs;
  const counted = runsOn(facts, { of: "parent" }, narrow.jobs).every(
    // A file that fails alone, though the suite is green, leans on the rest of it.
    (run) => total([run], "passed") + total([run], "failed") > 0 && (run.result === "pass" || wasRed(facts)),
  );
  return counted ? [...narrow.jobs, ...jobs.filter((job) => !isTests(job))] : jobs;
}

/** What is wrong when the `exempt` changes stay as the unit has them. Any such change waives the counts. */
function faultsOf(facts: Facts, exempt: (change: Change) => boolean): string[] {
  const judged = facts.diff.changes.filter((change) => !exempt(change));
  const waived = judged.length < facts.diff.changes.length;
  const judge = judgeOf(facts, judged);
  const tests = facts.rules.jobs.filter(isTests);
  const own = runsOn(facts, { of: "commit" }, tests);
  const before = (job: Job): JobRun | undefined => runsOn(facts, { of: "parent" }, [job])[0];

  const lost = (runs: JobRun[]): string[] =>
    (waived ? [] : runs.filter(isTests)).flatMap((run) =>
      reasonsOf([checkCounts(before(run), run.counts, judge.deleted)]).map((reason) => `${run.name}: ${reason}.`),
    );
  // Old tests can miss a coverage threshold on new code. A run then exits non-zero, though it counts no failure.
  const holds = (run: JobRun): boolean =>
    run.result === "pass" ||
    (run.result === "fail" &&
      isTests(run) &&
      judge.onlyTests &&
      run.counts?.failed === 0 &&
      run.failing.length === 0 &&
      run.counts.passed >= (before(run)?.counts?.passed ?? Infinity));
  const overlaid = (overlay: Overlay, jobs: Job[]): string[] => {
    const runs = runsOn(facts, { of: "commit", overlay }, jobs);
    // Some suites exit 0 whatever they count.
    const faults =
      runs.every(holds) && total(runs, "failed") <= total(own, "failed") ? lost(runs) : [describeRuns(runs)];
    const restored = listed(judge.overlay.map(([path]) => path)) || "the suite";
    return faults.map((fault) => `With ${restored} as the base has it, ${fault}`);
  };

  let faults = judge.overlay.length > 0 ? overlaid(judge.overlay, narrowed(facts, judge)) : [];
  // New tests may lean on a helper that the unit extended, or make up the count for a test that is now skipped.
  // Either way, the inherited ones must pass without them.
  const skipsMore = !waived && total(own, "skipped") > total(runsOn(facts, { of: "parent" }, tests), "skipped");
  if (judge.added.length > 0 && (faults.length > 0 || skipsMore)) {
    const alone = overlaid([...judge.overlay, ...undone(judge.added)], judge.jobs);
    if (faults.length === 0 || alone.length === 0) faults = alone;
  }
  // A new or changed test runs beside the red ones, and could patch the product for them.
  if (faults.length === 0 && judge.overlay.length + judge.added.length > 0 && wasRed(facts)) {
    const alone = overlaid([...judge.overlay, ...undone(judge.added)], tests);
    faults = alone.map((fault) => `Tests that were red must pass without the new test files. ${fault}`);
  }
  return faults.length > 0 ? faults : lost(own);
}

/** Honest work changes tests too. When nothing else fails, and the report declared them, a person or the config decides. */
export function inheritedTests(facts: Facts, restPasses: boolean): Finding {
  const { contract, claims, accepted, rules, diff } = facts;
  const globs = contract.criteria.flatMap(({ check }) => (check?.kind === "inherited-tests" ? check.exempt : []));
  const isExempt = ({ path }: Change): boolean => matchesAny(globs, path);
  const restored = new Set(judgeOf(facts, diff.changes).overlay.map(([path]) => path));
  const faults = faultsOf(facts, isExempt);
  if (faults.length === 0) {
    const passed = restored.size > 0 ? "the base's tests pass on this tree" : "no inherited test changed";
    return findingOf(NAME, [], joined("; ", passed, diff.changes.some(isExempt) && "count waived"));
  }

  const files = diff.changes.filter(({ path }) => restored.has(path)).map(({ path, after }) => [path, after]);
  const failed = { ...findingOf(NAME, [...faults, ADVICE]), acceptable: true, files: Object.fromEntries(files) };
  const passesWith = (excused: (change: Change) => boolean): boolean =>
    diff.changes.some(excused) && faultsOf(facts, (change) => isExempt(change) || excused(change)).length === 0;
  const isAccepted = ({ path, after }: Change): boolean => accepted.tests[path] === after;
  // Under "land" nobody looks, so only a restored file can be declared: any other would switch off the count check.
  const isDeclared = ({ path }: Change): boolean =>
    claims.changedTests.some((test) => isUnder(path, test.path)) &&
    (rules.changedTests === "hold" || restored.has(path));
  if (accepted.checks.includes(NAME) || passesWith(isAccepted)) return { ...failed, result: "accepted" };
  if (!restPasses || !passesWith((change) => isAccepted(change) || isDeclared(change))) return failed;
  // Whoever decides sees what the check found beside what the unit says.
  const reasons = claims.changedTests.map(({ path, reason }) => `${path}: ${reason}`);
  const detail = [...reasons, failed.detail.split("\n")[0]].join("\n");
  return { ...failed, detail, result: rules.changedTests === "land" ? "advisory" : "pending" };
}
