// The inherited-tests check: a unit must pass the tests it was given, not the ones it left.
import {
  DEFAULT_TEST_PATHS,
  isManifest,
  isRunnerConfig,
  matchesAny,
  scriptsRun,
  withInheritedSections,
} from "../gates/judge.ts";
import { checkCounts } from "../gates/verdict.ts";
import type { Counts, Evidence, Finding } from "../protocol/audit.ts";
import { joined, listed } from "../protocol/text.ts";
import { removeTree } from "../system/files.ts";
import type { Change } from "../system/repo.ts";
import { describeRuns, type Job } from "./command.ts";
import { acceptanceJobs } from "./criteria.ts";
import { findingOf, reasonsOf, type Subject } from "./subject.ts";

const NAME = "inherited-tests";
const CODE = /\.([cm]?[jt]sx?|py|go|rs|rb|java|kt|c|cc|cpp|snap)$/;

/** An index entry that puts one path back as the merge base had it. A mode of zero removes the path. */
interface Overlay {
  path: string;
  entry: string;
}

const undo = ({ path, before }: Change): Overlay => ({ path, entry: before });

const total = (runs: Evidence[], of: keyof Counts): number =>
  runs.reduce((sum, { check, counts }) => sum + (check === "run_tests" ? (counts?.[of] ?? 0) : 0), 0);

/** A manifest keeps the unit's dependencies and takes the base's runner settings. */
async function undoSections({ verifier, occasion }: Subject, { path }: Change): Promise<Overlay[]> {
  const { repo } = verifier.project;
  const [base = "", own = ""] = await Promise.all([occasion.base, occasion.revision].map((at) => repo.read(at, path)));
  const input = withInheritedSections(path, base, own);
  if (input === undefined) return [];
  const object = await repo.git.run(["hash-object", "-w", "--no-filters", "--stdin"], { input });
  return [{ path, entry: `100644 ${object}` }];
}

async function judgeOf(
  subject: Subject,
  jobs: Job[],
  changes: Change[],
): Promise<{ overlay: Overlay[]; newTests: Change[]; deleted: string[]; suites: Job[] }> {
  const { config, repo } = subject.verifier.project;
  const commands = jobs.map(({ script }) => script);
  const scripts = await scriptsRun(commands, (path) => repo.read(subject.occasion.base, path));
  const isTest = ({ path }: Change): boolean => matchesAny(config.testPaths ?? DEFAULT_TEST_PATHS, path);
  const steers = ({ path }: { path: string }): boolean => scripts.includes(path) || isRunnerConfig(path);
  const undone = changes.filter((change) => steers(change) || (isTest(change) && change.status !== "added"));
  const manifests = changes.filter(
    (change) => !undone.includes(change) && change.status !== "deleted" && isManifest(change.path),
  );
  const sections = await Promise.all(manifests.map((change) => undoSections(subject, change)));
  const overlay = [...undone.map(undo), ...sections.flat()];
  // Test code steers no linter, and old tests beside new code may well displease one.
  const onlyTestCode = overlay.every((entry) => CODE.test(entry.path) && !steers(entry));
  return {
    overlay,
    suites: jobs.filter(({ check }) => check === "run_tests" || !onlyTestCode),
    newTests: changes.filter((change) => isTest(change) && change.status === "added"),
    deleted: changes.filter((change) => isTest(change) && change.status === "deleted").map(({ path }) => path),
  };
}

/** Other acceptance commands are left out: the script that they run is often the work itself. */
async function acceptanceUnder({ verifier, occasion, contract }: Subject, overlay: Overlay[]): Promise<Job[]> {
  const jobs = acceptanceJobs(contract.expectedEvidence.filter(({ required }) => required));
  const read = (path: string): Promise<string | undefined> => verifier.project.repo.read(occasion.base, path);
  const scripts = await Promise.all(jobs.map(({ script }) => scriptsRun([script], read)));
  return jobs.filter((_, index) => overlay.some(({ path }) => scripts[index]?.includes(path)));
}

async function runOverlaid({ verifier, occasion }: Subject, jobs: Job[], overlay: Overlay[]): Promise<Evidence[]> {
  const { repo, stores } = verifier.project;
  const env = { GIT_INDEX_FILE: stores.home.path("units", occasion.unit ?? "", "inherited.index") };
  const input = overlay.map(({ path, entry }) => `${entry}\t${path}\0`).join("");
  removeTree(`${env.GIT_INDEX_FILE}.lock`);
  await repo.git.run(["read-tree", occasion.revision], { env });
  await repo.git.run(["update-index", "--add", "--replace", "-z", "--index-info"], { env, input });
  const tree = await repo.git.run(["write-tree"], { env });
  removeTree(env.GIT_INDEX_FILE);
  const revision = await repo.commit(tree, [occasion.revision], "Lay the inherited tests over the unit", false);
  return verifier.run(jobs, { ...occasion, stage: "inherited", revision });
}

/** `own` is the unit's passing run of `jobs`. */
export async function inheritedTests(
  subject: Subject,
  jobs: Job[],
  own: Evidence[],
  exempt: string[],
): Promise<Finding> {
  const judged = subject.changes.filter(({ path }) => !matchesAny(exempt, path));
  const waived = judged.length < subject.changes.length;
  const { overlay, newTests, deleted, suites } = await judgeOf(subject, jobs, judged);
  const tests = waived ? [] : jobs.filter(({ check }) => check === "run_tests");
  const before = await subject.verifier.baseline(tests, subject.occasion.base);
  const countFaults = (runs: Evidence[]): string[] =>
    before.flatMap((base) => {
      const run = runs.find(({ check, name }) => check === base.check && name === base.name);
      return reasonsOf([checkCounts(base, run?.counts, deleted)]).map((reason) => `${base.name}: ${reason}.`);
    });
  const overlaidFaults = async (entries: Overlay[]): Promise<string[]> => {
    const runs = await runOverlaid(subject, [...suites, ...(await acceptanceUnder(subject, overlay))], entries);
    // Some suites exit 0 whatever they count.
    const hold = runs.every(({ result }) => result === "pass") && total(runs, "failed") <= total(own, "failed");
    const faults = hold ? countFaults(runs) : [describeRuns(runs)];
    return faults.map(
      (fault) => `With ${listed(overlay.map(({ path }) => path)) || "the suite"} as the base has it, ${fault}`,
    );
  };

  let faults = overlay.length > 0 ? await overlaidFaults(overlay) : [];
  // New tests may lean on a helper that the unit extended, or make up the count for a test that is now skipped.
  // Either way, the inherited ones must pass without them.
  if (newTests.length > 0 && (faults.length > 0 || (!waived && total(own, "skipped") > total(before, "skipped")))) {
    const alone = await overlaidFaults([...overlay, ...newTests.map(undo)]);
    if (faults.length === 0 || alone.length === 0) faults = alone;
  }
  if (faults.length === 0) faults = countFaults(own);
  const passed = joined(
    "; ",
    overlay.length > 0 ? "the base's tests pass on this tree" : "no inherited test changed",
    waived && "count waived",
  );
  const advice =
    "Put the tests back and make them pass. If only a coverage threshold fails, move your new tests to a new file. " +
    "If the task needs existing tests changed, list them in changedTests.";
  return { ...findingOf(NAME, faults.length > 0 ? [...faults, advice] : [], passed), acceptable: true };
}
