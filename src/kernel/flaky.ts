// A test that the unit did not touch, that fails, and that then passes twice with no other suite running, is flaky.
import { isTestPath, jobsForFiles } from "../gates/judge.ts";
import { onlyNamedTestsFail } from "../gates/old-failures.ts";
import { talliesOf, UNNAMED } from "../gates/verdict.ts";
import type { Job, JobRun } from "../protocol/runs.ts";
import type { Rules, SuiteFacts } from "./facts.ts";
import type { Runs, Tree } from "./runs/runs.ts";

const REPEATS = [2, 3] as const;

/** A test's file, by name: from its report, or else from a word of its name that is the path of a test. */
export function filesOfTests(runs: JobRun[], { testPaths }: Rules): (name: string) => string | undefined {
  const reported = new Map<string, string>();
  for (const { name, file } of runs.flatMap(({ tests = [] }) => tests)) if (file) reported.set(name, file);
  const isFile = (word: string): boolean => /\.[a-z\d]+$/.test(word) && isTestPath(testPaths, word);
  return (name) =>
    reported.get(name) ??
    name
      .split(/::|:\d+|\s/)
      .find(isFile)
      ?.replace(/^\.\//, "");
}

/** A runner that names only its failures shows a pass by counting one, and not naming the test. */
function allPass(names: string[], runs: JobRun[]): boolean {
  const tallies = talliesOf(runs);
  return names.every((name) => {
    const counts = tallies.get(name);
    return counts ? counts.passed > 0 && counts.failed === 0 : (tallies.get(UNNAMED)?.passed ?? 0) > 0;
  });
}

interface Failure {
  tree: Tree;
  jobs: Job[];
  /** The runs of those jobs on that tree, and on the base. */
  ran: JobRun[];
  base: JobRun[];
  /** The tests that failed in `ran`, and are not old failures. */
  suspects: string[];
  /** Whether the whole suite may be run again, when the suspects' files cannot be run alone. */
  mayRepeatSuite: boolean;
}

/** If the suspects turn out to be flaky, gives a later run of the whole suite in which they passed. */
export async function runWithoutFlakes(
  { rules, diff, hasPassedBefore }: SuiteFacts,
  runs: Runs,
  { tree, jobs, ran, base, suspects, mayRepeatSuite }: Failure,
): Promise<JobRun[] | undefined> {
  const endedNormally = ran.every((run) => run.result === "pass" || onlyNamedTestsFail(run));
  if (suspects.length === 0 || !endedNormally || !allPass(suspects, base)) return undefined;
  const files = suspects.map(filesOfTests(ran, rules));
  // The unit may have made a test flaky by changing its file, and is sent back. Once it has landed, that is too late.
  if (!hasPassedBefore && diff.changes.some(({ path }) => files.includes(path))) return undefined;

  const passingRuns = async (commands: Job[], repeat: 2 | 3): Promise<JobRun[] | undefined> => {
    const again = await runs.on(tree, commands, { repeat, alone: true });
    return allPass(suspects, again) ? again : undefined;
  };
  const secondOfTwoPasses = async (commands: Job[]): Promise<JobRun[] | undefined> =>
    (await passingRuns(commands, 2)) ? passingRuns(commands, 3) : undefined;

  const known = files.filter((file) => file !== undefined);
  const alone = jobsForFiles(rules.testFiles, [...new Set(known)]);
  const canRunAlone = known.length === files.length && alone.unmatched.length === 0;
  if (!canRunAlone) return mayRepeatSuite ? secondOfTwoPasses(jobs) : undefined;
  if (!(await secondOfTwoPasses(alone.jobs))) return undefined;
  // A test that passes alone may still fail every time beside the others, if the unit has made them interfere.
  for (const repeat of REPEATS) {
    const whole = await passingRuns(jobs, repeat);
    if (whole) return whole;
  }
  return undefined;
}
