// Runs one of the project's commands and judges the run.

import { isSnapshot } from "../../gates/judge.ts";
import { startOf } from "../../gates/named-files.ts";
import { onlyNamedTestsFail } from "../../gates/old-failures.ts";
import { isUnderAny } from "../../gates/paths.ts";
import { failuresOf } from "../../gates/verdict.ts";
import { type Config, commandsOf, providedBy } from "../../protocol/config.ts";
import { Interrupted } from "../../protocol/errors.ts";
import type { Job, Run } from "../../protocol/runs.ts";
import { clip, joined, pathsOf, printable } from "../../protocol/text.ts";
import { gitIn } from "../../system/checkout.ts";
import { GitProblem } from "../../system/git.ts";
import type { Checkout, Command, CommandResult, Runner } from "../../system/runner.ts";
import { type StatusEntry, statusIn } from "../../system/status.ts";
import { openResults, type Results } from "../results/index.ts";

export const NOT_FOUND = 127;
/** Python and make hide a missing program behind an exit code of their own. */
const NOT_FOUND_SAID = /^\S*python[\d.]*: No module named \w+\s*$|^g?make: \*{3} .* Error 127\s*(?![\s\S])/m;
const MADE_NOTHING = /^g?make: (.+ is up to date|Nothing to be done for .+)\.\s*$/;
/**
 * In `a && b`, an old failure in `a` would keep `b` from ever running, unseen. So a mark is printed before the last
 * step, if that step has no quotes or brackets that could hide the `&&`.
 */
const LAST_STEP = /&&(?=[^&|;'"`(){}[\]\n]+$)/;
const REACHED = "regulator-reached-the-last-step";
const MOST_LISTED = 50;
const MOST_LEFT = 200;
const OUTPUT_KEPT = { pass: 600, other: 6000 };

export type CommandPlace = Omit<Command, "script" | "onLine" | "timeoutMs">;

type Reading = CommandResult & Results & { skippedLastStep: boolean };

/** Why a run says nothing about the code, if that is so. */
function whyInconclusive(job: Job, reading: Reading): Run["inconclusive"] {
  const { ending, exitCode, output, counts, tests, broken, unreadable } = reading;
  if (ending === "timeout") return "timeout";
  if (exitCode === NOT_FOUND) return "missing-command";
  if (exitCode !== 0 && !counts && NOT_FOUND_SAID.test(output)) return "missing-command";
  if (exitCode === 0 && unreadable) return "unreadable";
  if (job.suite !== "run_tests" || broken || tests.some(({ result }) => result === "failed")) return undefined;
  const countedNone = counts !== undefined && counts.passed + counts.failed + counts.skipped === 0;
  return countedNone || MADE_NOTHING.test(output) ? "no-tests" : undefined;
}

/** Runs the command, and reads its tests' results from its output and its reports. */
async function runAndRead(config: Config, runner: Runner, job: Job, place: CommandPlace): Promise<Reading> {
  const isTest = job.suite === "run_tests";
  // Of several commands, only some may write reports.
  const mustReport = commandsOf(config, "run_tests").length === 1;
  const reader = openResults(place.checkout.dir, isTest ? config.junit : [], mustReport, startOf(job.script));
  const timeoutMs = Math.min(config.commandTimeoutMs, job.timeoutMs ?? Infinity);
  const script = isTest ? job.script.replace(LAST_STEP, `&& echo ${REACHED} &&`) : job.script;
  let skippedLastStep = script !== job.script;
  const onLine = (line: string): void => {
    const isMark = line.endsWith(REACHED);
    if (isMark) skippedLastStep = false;
    reader.line(isMark ? line.slice(0, -REACHED.length) : line);
  };
  const ran = await runner.run({ ...place, script, timeoutMs, onLine });
  if (ran.ending === "aborted") throw new Interrupted();
  const output = ran.output.replace(`${REACHED}\n`, "");
  return { ...ran, output, ...reader.end(), skippedLastStep };
}

/** A run is judged here by its exit code alone. */
export async function runOnce(config: Config, runner: Runner, job: Job, place: CommandPlace): Promise<Run> {
  const reading = await runAndRead(config, runner, job, place);
  const { exitCode, durationMs, output, counts, tests, broken, unreadable, skippedLastStep } = reading;
  // A report file has not been through the redaction that output has.
  for (const test of tests) {
    test.name = runner.redact(test.name);
    if (test.message) test.message = runner.redact(test.message);
  }
  const failing = tests.filter(({ result }) => result === "failed").map(({ name }) => name);
  const inconclusive = whyInconclusive(job, reading);
  const byExitCode = exitCode === 0 ? "pass" : "fail";
  const result = inconclusive ? "inconclusive" : byExitCode;
  const isClean = result === "pass" && failing.length === 0 && !counts?.failed;
  const shown = clip(printable(output).trim(), isClean ? OUTPUT_KEPT.pass : OUTPUT_KEPT.other);
  return {
    result,
    inconclusive,
    exitCode,
    counts,
    failing: failing.slice(0, MOST_LISTED),
    tests,
    broken: broken || unreadable || skippedLastStep ? true : undefined,
    durationMs,
    output: joined("\n", shown, unreadable),
  };
}

/** Some suites exit 0 whatever they count, and a counted failure is a failure. */
async function runCounted(config: Config, runner: Runner, job: Job, place: CommandPlace): Promise<Run> {
  const run = await runOnce(config, runner, job, place);
  const countsFailure = run.failing.length > 0 || (run.counts?.failed ?? 0) > 0;
  return run.result === "pass" && countsFailure ? { ...run, result: "fail" } : run;
}

/** The tracked files that are no longer as they were committed, with any new snapshots, and what else is new. */
async function filesTouchedIn(checkout: Checkout, config: Config): Promise<Pick<Run, "changed" | "left">> {
  const status = await statusIn(gitIn(checkout), ["-uall"]).catch((error) => {
    if (!(error instanceof GitProblem)) throw error;
  });
  // A command that leaves git unable to read the checkout has changed all of it.
  if (!status) return { changed: ["."] };
  const isFromRun = (path: string): boolean => !isUnderAny(path, providedBy(config));
  const isChange = ({ path, state }: StatusEntry): boolean =>
    state !== "untracked" || (isSnapshot(path, config.testPaths) && isFromRun(path));
  const changed = pathsOf(status.pending.filter(isChange));
  const hasLeft = status.pending.some(({ path, state }) => state === "untracked" && isFromRun(path));
  // A new folder is one entry, since the names in it may differ with each run.
  const listing = ["ls-files", "-z", "--others", "--exclude-standard", "--directory", "--no-empty-directory"];
  const left = hasLeft ? (await gitIn(checkout).fields(listing)).filter(isFromRun).slice(0, MOST_LEFT) : undefined;
  return { changed: changed.length > 0 ? changed : undefined, left };
}

/** Runs a command. If it fails, it is run again as often as `flakyRetries` says. */
export async function runJob(config: Config, runner: Runner, job: Job, place: CommandPlace): Promise<Run> {
  let run = await runCounted(config, runner, job, place);
  for (let retry = 1; run.result === "fail" && retry <= config.flakyRetries; retry++) {
    const logFile = place.logFile && `${place.logFile}.${retry}`;
    const again = await runCounted(config, runner, job, { ...place, logFile });
    const flakyTests = run.failing.filter((name) => !failuresOf(again).includes(name));
    const isBetter = again.result === "pass" || (onlyNamedTestsFail(again) && flakyTests.length > 0);
    run = isBetter ? { ...again, flaky: true, flakyTests } : again;
  }
  return job.suite ? { ...run, ...(await filesTouchedIn(place.checkout, config)) } : run;
}
