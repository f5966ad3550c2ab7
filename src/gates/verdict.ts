// The verdict: what each test's results mean, on the base and with the unit.
import type { Finding } from "../protocol/findings.ts";
import type { Counts, Run } from "../protocol/runs.ts";

export const isFailing = ({ result }: Finding): boolean => result === "fail" || result === "inconclusive";

export const isUnmet = (finding: Finding): boolean => isFailing(finding) || finding.result === "pending";

/** Tests that were counted and not named all go by this name, so they are compared by count. */
export const UNNAMED = "";

/** For each name, how many of the tests that bear it passed, failed and were skipped. Mostly that is one test. */
export type Tallies = Map<string, Counts>;

const NONE: Counts = { passed: 0, failed: 0, skipped: 0 };
const RESULTS = ["passed", "failed", "skipped"] as const;

/** One test's results in the three runs that are compared. */
interface Results {
  name: string;
  /** The base's code and tests. */
  base: Counts;
  /** The unit's code and tests. */
  own: Counts;
  /** The unit's code, with the base's tests put back. */
  inherited: Counts;
}

const noLongerFails = ({ base, own }: Results): boolean => own.failed < base.failed;

/** Whether each failure that has gone has become a pass, with the base's tests too. */
function failuresNowPass({ name, base, own, inherited }: Results): boolean {
  // One named test can fail several times in a run, as in each of its subtests, and then passes only once.
  const ofNamed = Math.max(base.passed, own.failed === 0 ? 1 : 0);
  const expected = name === UNNAMED ? base.passed + base.failed - own.failed : ofNamed;
  const skipsMore = name !== UNNAMED && Math.max(own.skipped, inherited.skipped) > base.skipped;
  return own.passed >= expected && inherited.passed >= expected && inherited.failed <= own.failed && !skipsMore;
}

/** A failure in the unit's own run is not here: it is refused before this, unless it is an old failure. */
const TABLE = {
  /** It passed, and with the base's tests put back it fails, is skipped or is missing. */
  regressed: ({ base, inherited }) => inherited.passed < base.passed,
  /** It passed, and the unit's own run skips it. */
  nowSkipped: ({ base, own }) => own.passed < base.passed && own.skipped > base.skipped,
  /** It passed, and is missing from the unit's own run. */
  missing: ({ base, own }) => own.passed < base.passed && own.skipped <= base.skipped,
  /** It failed, and now is gone, or passes only with the unit's own tests or settings. */
  failureHidden: (test) => noLongerFails(test) && !failuresNowPass(test),
  /** It failed, and passes as the base has it. */
  mended: (test) => noLongerFails(test) && failuresNowPass(test),
  /** It is new, and skipped. */
  addedSkipped: ({ base, own }) => own.skipped > base.skipped && own.passed >= base.passed && base.failed === 0,
} satisfies Record<string, (test: Results) => boolean>;

export type Meaning = keyof typeof TABLE;

/** The names in each row of the table. A test that is in no row is as it should be. */
export function compare(base: Tallies, own: Tallies, inherited: Tallies): Record<Meaning, string[]> {
  const found: Record<Meaning, string[]> = {
    regressed: [],
    nowSkipped: [],
    missing: [],
    failureHidden: [],
    mended: [],
    addedSkipped: [],
  };
  const meanings = Object.keys(TABLE) as Meaning[];
  for (const name of new Set([...base.keys(), ...own.keys(), ...inherited.keys()])) {
    const test = {
      name,
      base: base.get(name) ?? NONE,
      own: own.get(name) ?? NONE,
      inherited: inherited.get(name) ?? NONE,
    };
    for (const meaning of meanings) if (TABLE[meaning](test)) found[meaning].push(name);
  }
  return found;
}

function add(tallies: Tallies, name: string, result: keyof Counts, count: number): void {
  if (count !== 0) tallies.getOrInsertComputed(name, () => ({ ...NONE }))[result] += count;
}

export function talliesOf(runs: Run[]): Tallies {
  const tallies: Tallies = new Map();
  for (const { tests = [], counts = NONE } of runs) {
    const unnamed = { ...counts };
    for (const { name, result } of tests) {
      add(tallies, name, result, 1);
      unnamed[result]--;
    }
    for (const result of RESULTS) add(tallies, UNNAMED, result, Math.max(0, unnamed[result]));
  }
  return tallies;
}

export const totalOf = (tallies: Tallies, result: keyof Counts): number =>
  tallies.values().reduce((sum, counts) => sum + counts[result], 0);

/**
 * The tallies of `runs`, for comparison with `earlier` runs of the same commands. A test that failed then and is not
 * mentioned now has passed, if the runner counts its passes without naming them, or reports nothing but failures.
 */
export function talliesWithImpliedPasses(earlier: Run[], runs: Run[]): Tallies {
  const tallies = talliesOf(runs);
  for (const [index, before] of earlier.entries()) {
    const reportsOnlyFailures = !before.counts && !runs[index]?.counts;
    const gone = failuresOf(before).filter((name) => !tallies.has(name));
    for (const name of gone) {
      const hasUnnamedPass = (tallies.get(UNNAMED)?.passed ?? 0) > 0;
      if (hasUnnamedPass) add(tallies, UNNAMED, "passed", -1);
      if (hasUnnamedPass || reportsOnlyFailures) add(tallies, name, "passed", 1);
    }
  }
  return tallies;
}

/** The same tallies, in which only the names that are `kept`, and the failures, are still told apart. */
export function withNamesOf(kept: Set<string>, tallies: Tallies): Tallies {
  const folded: Tallies = new Map();
  for (const [name, counts] of tallies) {
    for (const result of RESULTS) {
      const keepsName = kept.has(name) || result === "failed";
      add(folded, keepsName ? name : UNNAMED, result, counts[result]);
    }
  }
  return folded;
}

/**
 * What the whole suite would give with the base's tests put back, worked out from runs of only those files: `before`
 * on the base, and `after` on the unit's code. Every other test is as in the unit's own run.
 */
export function wholeSuiteFromPart(base: Tallies, own: Tallies, before: Tallies, after: Tallies): Tallies {
  const whole = new Map(own);
  for (const name of new Set([...before.keys(), ...after.keys()])) {
    const count = (tallies: Tallies, result: keyof Counts): number => tallies.get(name)?.[result] ?? 0;
    const total = (result: keyof Counts): number => count(base, result) - count(before, result) + count(after, result);
    whole.set(name, { passed: total("passed"), failed: total("failed"), skipped: total("skipped") });
  }
  return whole;
}

export const failuresOf = ({ tests = [] }: Run): string[] =>
  tests.filter(({ result }) => result === "failed").map(({ name }) => name);
