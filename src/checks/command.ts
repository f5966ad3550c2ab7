// Runs one of the project's commands and judges the run. Sessions and host checks share it.
import type { Project } from "../definition/project.ts";
import type { Run } from "../protocol/audit.ts";
import { type Config, commandsOf, type Setup, type Suite } from "../protocol/config.ts";
import { clip, joined, listed, printable } from "../protocol/text.ts";
import type { Command, Runner } from "../system/runner.ts";
import { OutputReader } from "./output.ts";

export const NOT_FOUND = 127;
/** Python and make hide a missing program behind an exit code of their own. */
const NOT_FOUND_SAID = /^\S*python[\d.]*: No module named \w+\s*$|^g?make: \*{3} .* Error 127\s*(?![\s\S])/m;
const MADE_NOTHING = /^g?make: (.+ is up to date|Nothing to be done for .+)\.\s*$/;
const OUTPUT_KEPT = { pass: 600, other: 6000 };

export interface Job {
  /** `run_tests`, `run_checks`, or the id of one of the contract's criteria. */
  check: string;
  name: string;
  script: string;
}

export const jobsOf = (config: Config, suites: Suite[]): Job[] =>
  suites.flatMap((check) => commandsOf(config, check).map(([name, script]) => ({ check, name, script })));

/** Thrown to unwind whatever was running when its signal aborted. */
export class Interrupted extends Error {}

export type Place = Pick<Command, "checkout" | "signal" | "logFile" | "network">;

async function runOnce({ config }: Project, runner: Runner, job: Job, place: Place): Promise<Run> {
  const reader = new OutputReader();
  const command = { ...place, script: job.script, timeoutMs: config.commandTimeoutMs };
  const { ending, exitCode, output, durationMs, denial } = await runner.run({
    ...command,
    onLine: (line) => reader.line(line),
  });
  if (ending === "aborted") throw new Interrupted();
  const { counts, failing } = reader.summary();
  const total = MADE_NOTHING.test(output) ? 0 : counts && counts.passed + counts.failed + counts.skipped;
  let inconclusive: Run["inconclusive"];
  if (ending === "timeout") inconclusive = "timeout";
  else if (exitCode === NOT_FOUND || (exitCode !== 0 && !counts && NOT_FOUND_SAID.test(output)))
    inconclusive = "missing-command";
  else if (job.check === "run_tests" && total === 0 && failing.length === 0) inconclusive = "no-tests";
  const passed = exitCode === 0 && !inconclusive;
  const shown = clip(printable(output).trim(), passed ? OUTPUT_KEPT.pass : OUTPUT_KEPT.other);
  const result = passed ? "pass" : ((inconclusive && "inconclusive") ?? "fail");
  return {
    result,
    inconclusive,
    exitCode,
    counts,
    failing,
    durationMs,
    output: joined("\n", shown, !passed && denial),
  };
}

export async function runJob(project: Project, runner: Runner, job: Job, place: Place): Promise<Run> {
  let run = await runOnce(project, runner, job, place);
  for (let retry = 1; run.result === "fail" && retry <= project.config.flakyRetries; retry++) {
    const again = await runOnce(project, runner, job, {
      ...place,
      logFile: place.logFile && `${place.logFile}.${retry}`,
    });
    run = again.result === "pass" ? { ...again, flaky: true, failing: run.failing } : again;
  }
  return run;
}

/** Gives nothing when setup worked, and otherwise the run that stands for every command it was to prepare. */
export async function runSetup(project: Project, runner: Runner, setup: Setup, place: Place): Promise<Run | undefined> {
  const job = { check: "setup", name: "setup", script: setup.run };
  const network = setup.network || project.config.sandbox.network;
  const run = await runOnce(project, runner, job, { ...place, network });
  if (run.result === "pass") return undefined;
  const output = `$ ${setup.run}\n${run.output.replaceAll("sandbox.network", "setup.network")}`;
  return { ...run, result: "inconclusive", inconclusive: "setup", counts: undefined, failing: [], output };
}

const INCONCLUSIVE = {
  timeout: "ran past commandTimeoutMs",
  "missing-command": "did not find a program",
  "no-tests": "ran no tests",
  setup: "could not run, because setup failed",
};

/** One line, that leads with what failed. */
export function headline({ name, result, inconclusive, exitCode, counts, failing, flaky }: Job & Run): string {
  const tally =
    counts &&
    joined(", ", `${counts.passed} passed, ${counts.failed} failed`, counts.skipped > 0 && `${counts.skipped} skipped`);
  if (result === "pass")
    return joined(
      " ",
      `${name} ${counts?.failed ? "exited 0" : "passed"}`,
      flaky && "on a re-run, so it is flaky",
      tally && `(${tally})`,
    );
  if (inconclusive) return `${name} ${INCONCLUSIVE[inconclusive]}`;
  return joined(": ", `${name} failed (${tally ?? `exit ${exitCode}`})`, listed(failing));
}

/** The headlines, then the output of whatever did not pass. */
export function describeRuns(runs: (Job & Run)[]): string {
  const bad = runs.filter(({ result }) => result !== "pass");
  const lines = [...bad, ...runs.filter(({ result }) => result === "pass")].map(headline);
  const outputs = bad.map(({ script, output, inconclusive }) =>
    joined("\n", inconclusive !== "setup" && `$ ${script}`, output),
  );
  return clip([lines.join("\n"), ...new Set(outputs)].join("\n\n"), 12_000);
}

export const describeSetupFailure = (run: Run): string =>
  describeRuns([{ check: "setup", name: "The project", script: "", ...run }]);
