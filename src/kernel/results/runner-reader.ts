// Reads one test runner's lines. The files in runners/ give it rules: a pattern, and what a line that matches it means.
import type { Counts, TestResult } from "../../protocol/runs.ts";
import { printable } from "../../protocol/text.ts";

export type { TestResult };
export type Outcome = TestResult["result"];

type Read = (...groups: string[]) => unknown;
/** Gives a reader the rules for one runner's lines. */
export type LineRules = (run: RunnerReader) => void;

/** What a rule returns when its line is only more of a failure's message. */
export const MESSAGE_LINE = Symbol();

export const MESSAGE_LENGTH = 600;
export const MOST_MESSAGES = 200;
const NAME_LENGTH = 500;

/** Runners add up their tests in these words. The first that fits counts, and other words are not about tests. */
const LABELS: [RegExp, Outcome | "total"][] = [
  [/skip|todo|pending|ignored|xfailed|xpassed|incomplete|(expected|known) fail|did not run/, "skipped"],
  [/fail|error|unexpected|timed out|interrupted/, "failed"],
  [/pass|flaky/, "passed"],
  [/^(ran )?(test|spec|example|run)s?( run)?$/, "total"],
];

/** Reads a list such as "2 passed, 1 failed". Where it has a total and no passes, what is left over passed. */
function countsIn(list: string): Counts {
  const found: Partial<Counts> & { total?: number } = {};
  for (const item of list.toLowerCase().split(/[,;|]/)) {
    const label = item.match(/[a-z]+/g)?.join(" ") ?? "";
    const [, key] = LABELS.find(([words]) => words.test(label)) ?? [];
    // A longer number is no count, and the records could not hold it.
    if (key) found[key] = (found[key] ?? 0) + Number(/(?<!\d)\d{1,9}(?!\d)/.exec(item)?.[0] ?? 0);
  }
  const { total = 0, failed = 0, skipped = 0, passed = Math.max(0, total - failed - skipped) } = found;
  return { passed, failed, skipped };
}

export function countsOf(tests: TestResult[]): Counts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { result } of tests) counts[result]++;
  return counts;
}

function combine(how: (a: number, b: number) => number, a: Counts, b: Counts): Counts {
  return { passed: how(a.passed, b.passed), failed: how(a.failed, b.failed), skipped: how(a.skipped, b.skipped) };
}

export const sum = (all: Counts[]): Counts => all.reduce((a, b) => combine((x, y) => x + y, a, b), countsOf([]));
export const totalOf = ({ passed, failed, skipped }: Counts): number => passed + failed + skipped;
export const joinTitles = (...parts: string[]): string => parts.filter(Boolean).join(" > ");

/** Gives a copy, because a slice would keep the whole piece of output that it came from in memory. */
export const cleanName = (name: string): string => Buffer.from(printable(name.slice(0, NAME_LENGTH)).trim()).toString();

export class RunnerReader {
  readonly tests: TestResult[] = [];
  /** The last line before this one that was not blank. */
  previous = "";
  followsBlank = false;
  /** Whether a run has started and not finished. Meanwhile, another runner's lines are only some test's output. */
  isRunning = false;
  /** Whether the latest run to finish was this runner's. Some list their failures after their totals. */
  isLatest = false;
  /** Whether something failed that is not a test, such as a build. */
  isBroken = false;
  /** Whether it stopped at a failure, and left tests out. */
  isCutShort = false;
  /** Whether tests ran that it neither named nor counted. */
  isPartial = false;
  /** How many of `tests` belong to finished runs. The others may yet turn out to be lines that only look like tests. */
  finished = 0;
  private readonly rules: [RegExp, Read][] = [];
  private totals?: Counts;
  private readonly failures = new Map<string, TestResult>();
  /** The failed test whose message is being collected. */
  private collecting?: TestResult;
  private messages = 0;
  private searches = 0;

  constructor(
    readonly runner: string,
    private readonly onFinish: () => void,
  ) {}

  /** The first rule that matches a line reads its groups. */
  on = (line: RegExp, read: Read) => this.rules.push([line, read]);
  startsAt = (line: RegExp) => this.on(line, () => this.start());
  endsAt = (line: RegExp) => this.on(line, (list) => this.finish(list));
  otherFailureAt = (line: RegExp) => this.on(line, () => this.otherFailure());
  /** For a line that only ends a message. */
  ignore = (line: RegExp) => this.on(line, () => undefined);

  start(): void {
    if (this.isRunning) this.abandon();
    this.dropUnfinished();
    this.isRunning = true;
  }

  add(name: string, result: Outcome, file?: string): TestResult {
    const test = { name: cleanName(name), result, file: file || undefined };
    this.tests.push(test);
    if (result === "failed") this.failures.set(test.name, test);
    return test;
  }

  /** For a failure that the runner may mention more than once. */
  failure(name: string, file?: string): TestResult {
    return this.failures.get(cleanName(name)) ?? this.add(name, "failed", file);
  }

  /** The lines that follow, until one that a rule reads, are this test's message. */
  collectMessage(test: TestResult | undefined, firstLine = ""): void {
    if (test?.result !== "failed" || test.message || this.messages++ >= MOST_MESSAGES) return;
    this.collecting = test;
    this.addToMessage(firstLine);
  }

  /** A failure that has no message yet. Only so many searches are made, as each reads every test. */
  failureWithoutMessage(fits: (name: string) => boolean): TestResult | undefined {
    if (this.searches++ >= MOST_MESSAGES) return undefined;
    return this.tests.find(({ name, result, message }) => result === "failed" && !message && fits(name));
  }

  /** Ends a run. `list` is its totals, in its own words. Without one, the tests that it named are counted. */
  finish(list = ""): void {
    const counts = list ? countsIn(list) : countsOf(this.tests.slice(this.finished));
    this.totals = this.totals ? sum([this.totals, counts]) : counts;
    this.finished = this.tests.length;
    this.isRunning = false;
    this.failures.clear();
    this.onFinish();
  }

  /** Adds a failure that is named after the totals which counted it. */
  addAfterTotals(name: string, file?: string): TestResult | undefined {
    if (!this.isLatest) return undefined;
    this.dropUnfinished();
    this.finished++;
    return this.add(name, "failed", file);
  }

  /** Something failed that is not a test. If it has a name, such as a file's, it is listed with the failed tests. */
  otherFailure(name = "", file?: string): void {
    this.isBroken = true;
    if (name === "") return;
    const test = this.failure(name, file);
    test.failedToLoad = true;
    this.collectMessage(test);
  }

  /** Ends a run that stopped before its totals. */
  abandon(): void {
    this.otherFailure();
    this.finish();
  }

  /** Drops the tests of a run that has not finished. They were only lines that looked like tests. */
  dropUnfinished(): void {
    this.tests.length = this.finished;
    this.failures.clear();
  }

  read(line: string): void {
    const collecting = this.collecting;
    for (const [pattern, read] of this.rules) {
      const match = pattern.exec(line);
      if (!match) continue;
      this.collecting = undefined;
      if (read(...match.slice(1).map((group) => group ?? "")) !== MESSAGE_LINE) return;
      break;
    }
    this.collecting = collecting;
    this.addToMessage(line);
  }

  /** What the finished runs add up to. Nothing if there was none. */
  end(): { counts: Counts; tests: TestResult[] } | undefined {
    if (this.isRunning) this.abandon();
    this.dropUnfinished();
    const { totals } = this;
    if (!totals) return undefined;
    // Where the runner counted no failure, a line that looked like one was some test's output.
    const mayFail = totals.failed > 0 || this.isBroken;
    const tests = this.tests.filter(({ name, result }) => name !== "" && (result !== "failed" || mayFail));
    return { counts: combine(Math.max, totals, countsOf(tests)), tests };
  }

  private addToMessage(line: string): void {
    const test = this.collecting;
    if (!test || line.trim() === "") return;
    test.message = `${test.message ?? ""}\n${printable(line).trim()}`.trim().slice(0, MESSAGE_LENGTH).toWellFormed();
    if (test.message.length >= MESSAGE_LENGTH) this.collecting = undefined;
  }
}
