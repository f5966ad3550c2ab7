// The commands that the harness runs itself, and how each went.
import { type Config, commandsOf, SUITES, type Suite } from "./config.ts";
import * as s from "./schema.ts";

const Counts = s.object({ passed: s.integer(), failed: s.integer(), skipped: s.integer() });
export type Counts = s.Infer<typeof Counts>;

export const jobFields = {
  /** Which of the project's suites it is part of. A contract's criterion is part of none, whatever it is called. */
  suite: s.optional(s.oneOf(...SUITES)),
  /** The suite's name or the criterion's id, for people. */
  check: s.text,
  name: s.text,
  script: s.text,
  /** The only paths that its checkout holds, besides setup's inputs. */
  sees: s.optional(s.array(s.text)),
  /** A limit shorter than `commandTimeoutMs`. */
  timeoutMs: s.optional(s.integer(1)),
};

/** One command to run. */
export const Job = s.object(jobFields);
export type Job = s.Infer<typeof Job>;

export const jobsOf = (config: Config, suites: readonly Suite[] = SUITES): Job[] =>
  suites.flatMap((suite) =>
    commandsOf(config, suite).map(([name, script, sees]) => ({
      suite,
      check: suite,
      name,
      script,
      ...(sees && { sees }),
    })),
  );

const TestResult = s.object({
  /** The same in every checkout, and whether the whole suite or only its file is run. Two tests may share one. */
  name: s.string,
  result: s.oneOf("passed", "failed", "skipped"),
  /** Its file, from the checkout's root, if the runner says. */
  file: s.optional(s.string),
  /** The start of what a failed test said. */
  message: s.optional(s.string),
  /** Whether it stands for a file or a package whose tests could not be loaded. */
  failedToLoad: s.optional(s.boolean),
});
export type TestResult = s.Infer<typeof TestResult>;

export const runFields = {
  result: s.oneOf("pass", "fail", "inconclusive"),
  inconclusive: s.optional(s.oneOf("timeout", "missing-command", "no-tests", "setup", "unreadable")),
  exitCode: s.integer(),
  counts: s.optional(Counts),
  /** The first of the tests that failed. */
  failing: s.array(s.string),
  /** Every test that was named. The audit log and receipts leave these out, so as not to grow with the suite. */
  tests: s.optional(s.array(TestResult)),
  /** Whether something failed besides the tests, such as a build, or a file that could not be loaded. */
  broken: s.optional(s.boolean),
  /** The tracked files that it or its setup changed, and the snapshots that it wrote. */
  changed: s.optional(s.array(s.string)),
  /** The new files and folders that a suite left in its checkout, and that git does not ignore. */
  left: s.optional(s.array(s.string)),
  output: s.string,
  durationMs: s.number,
  /** Whether the same tree has both passed and failed. */
  flaky: s.optional(s.boolean),
  /** The tests that did both. */
  flakyTests: s.optional(s.array(s.string)),
};

/** One command's run, judged. */
export const Run = s.object(runFields);
export type Run = s.Infer<typeof Run>;

/** A command, and how it went. */
export const JobRun = s.object({ ...jobFields, ...runFields });
export type JobRun = s.Infer<typeof JobRun>;
