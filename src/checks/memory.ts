// What is remembered of earlier runs, so that a tree is not tested twice for nothing.
import { onlyNamedTestsFail, passesAsBase } from "../gates/old-failures.ts";
import { failuresOf } from "../gates/verdict.ts";
import { Evidence } from "../protocol/audit.ts";
import type { Config } from "../protocol/config.ts";
import type { Run, TestResult } from "../protocol/runs.ts";
import type { Home } from "../stores/files.ts";

/** Few, since each holds every test's result. */
const REMEMBERED_FAILURES = 32;

/** At these stages a failure is an answer, and not a fault to be mended. */
const expectsFailure = (stage: Evidence["stage"]): boolean => ["base", "proof", "mutant"].includes(stage);

/** Some suites give their tests new names on every run. */
const MOST_SHARED_RESULTS = 500_000;

export class RunMemory {
  /** The latest result of each test, by its name. */
  private readonly results = new Map<string, TestResult>();
  /** This process's runs that were expected to fail and did not pass, by key. A later process makes them again. */
  private readonly failures = new Map<string, Evidence>();
  /** The tests that have been seen to fail on a sound base. */
  private readonly oldFailures = new Set<string>();
  /** How long each command last took on the base. */
  readonly durations = new Map<string, number>();

  constructor(private readonly home: Home) {}

  /** The last run under a key. An inconclusive run is stored only to replace another. */
  last(key: string): Evidence | undefined {
    const run = this.home.read(Evidence, `passes/${key}.json`, "emptied");
    return run && this.withSharedResults(run);
  }

  /** A verdict holds several runs of one suite, which differ in few tests. Equal results are made one object. */
  withSharedResults<Ran extends Run>(run: Ran): Ran {
    if (this.results.size > MOST_SHARED_RESULTS) this.results.clear();
    const tests = run.tests?.map((test) => {
      const earlier = this.results.get(test.name);
      if (earlier && Bun.deepEquals(earlier, test)) return earlier;
      this.results.set(test.name, test);
      return test;
    });
    return { ...run, tests };
  }

  private noteBase(run: Evidence, known: Config["knownFailures"]): void {
    this.durations.set(run.script, run.durationMs);
    if (passesAsBase(run, known)) for (const name of failuresOf(run)) this.oldFailures.add(name);
  }

  /** An earlier run that may stand for a new one: a pass, or a run with nothing but old failures. */
  recall(key: string, stage: Evidence["stage"], since: string, known: Config["knownFailures"]): Evidence | undefined {
    const failure = expectsFailure(stage) ? this.failures.get(key) : undefined;
    if (failure) return failure.at >= since ? failure : undefined;
    const last = this.last(key);
    // The base's own flaky run has been paid for already, and a unit is not refused on it without a second.
    if (!last || last.at < since || (last.flaky && stage !== "base")) return undefined;
    if (stage === "base") {
      if (!passesAsBase(last, known)) return undefined;
      this.noteBase(last, known);
      return last;
    }
    const hasOnlyOld = onlyNamedTestsFail(last) && failuresOf(last).every((name) => this.oldFailures.has(name));
    return last.result === "pass" || hasOnlyOld ? last : undefined;
  }

  /** A tree that has both passed and failed is flaky, and no run of it stands for a later one. */
  flakiness(key: string, run: Run): Pick<Run, "flaky" | "flakyTests"> {
    const last = this.last(key);
    const isComparable = last !== undefined && last.result !== "inconclusive" && run.result !== "inconclusive";
    if (!isComparable) return { flaky: run.flaky, flakyTests: run.flakyTests };
    const differing = new Set(last.failing).symmetricDifference(new Set(run.failing));
    const flakyTests = [...new Set([...differing, ...(last.flakyTests ?? []), ...(run.flakyTests ?? [])])];
    const isFlaky = run.flaky || last.flaky || last.result !== run.result || differing.size > 0;
    return isFlaky ? { flaky: true, flakyTests } : {};
  }

  remember(key: string, run: Evidence, known: Config["knownFailures"]): void {
    if (run.result !== "inconclusive" || this.last(key))
      this.home.write(Evidence, `passes/${key}.json`, run, "emptied");
    if (run.stage === "base") this.noteBase(run, known);
    const [oldest] = this.failures.keys();
    if (oldest && this.failures.size > REMEMBERED_FAILURES) this.failures.delete(oldest);
    this.failures.delete(key);
    // A setup that failed may work next time.
    if (expectsFailure(run.stage) && run.result !== "pass" && run.inconclusive !== "setup") this.failures.set(key, run);
  }
}
