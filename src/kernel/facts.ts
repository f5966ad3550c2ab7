// All that a landing is decided on. It is plain data, so a receipt can hold it and anyone can ask again.
import { Change, CheckName, type Finding, Job, JobRun, Review } from "../protocol/audit.ts";
import { ReviewSettings, TestFiles } from "../protocol/config.ts";
import { Expectation, UnitId } from "../protocol/contract.ts";
import * as s from "../protocol/schema.ts";
import { clip, sha256 } from "../protocol/text.ts";

const paths = s.array(s.string);

/** The settings as they are now, as far as they bear on this unit. */
const Rules = s.object({
  checks: s.array(CheckName),
  /** The project's test and check commands. */
  jobs: s.array(Job),
  grant: s.object({ readOnly: s.boolean, protected: paths, writable: s.optional(paths), locked: paths }),
  carry: paths,
  testPaths: s.optional(paths),
  testFiles: s.array(TestFiles),
  changedTests: s.oneOf("hold", "land"),
  refusedWords: s.array(s.string),
  needsProof: s.defaulted(s.boolean, false),
  review: s.defaulted(ReviewSettings, {}),
});
export type Rules = s.Infer<typeof Rules>;

const given = {
  /** The commit that would land, and its first parent. At a closeout, the unit's commit and where it left the base. */
  commit: s.text,
  parent: s.text,
  rules: Rules,
  contract: s.object({
    unit: UnitId,
    id: s.text,
    version: s.integer(1),
    objective: s.text,
    criteria: s.array(Expectation),
  }),
  /** What the report says. It can fail a unit, or put a question to a person, and never pass one. */
  claims: s.object({
    changedTests: s.array(s.object({ path: s.text, reason: s.text })),
    citedFiles: paths,
    unproved: s.optional(s.text),
  }),
  /** The checks that a person accepted for this revision, and the changed tests accepted for any revision. */
  accepted: s.object({ checks: s.array(s.text), tests: s.record(s.string) }),
  /** The review covers the unit's own commit, not the merge that would land. */
  review: s.optional(Review),
  /** The models that did the work. They decide nothing, and are here for the receipt. */
  models: s.array(s.text),
};

/** What git says of `commit` against `parent`. */
const Diff = s.object({
  tree: s.text,
  changes: s.array(Change),
  /** For each command, the changed files that it runs, found by reading the parent's scripts. */
  scripts: s.record(paths),
  /** For each manifest whose test settings changed, the mode and id of a copy with the parent's put back. */
  manifests: s.record(s.text),
  /** The other way round: the parent's copy, with the unit's test settings. */
  ownTests: s.defaulted(s.record(s.text), {}),
  /** The commits that add a credential. */
  leaks: s.array(s.text),
  /** The glossary's refused words, in added comments and, with no file, in commit messages. */
  words: s.array(s.object({ word: s.string, file: s.optional(s.string) })),
  /** For each signature criterion whose function exists, how many parameters it takes. */
  arities: s.record(s.integer()),
  /** The cited files that are not in the commit. */
  absent: paths,
});
export type Diff = s.Infer<typeof Diff>;

const Given = s.object(given);
export type Given = s.Infer<typeof Given>;

export const Facts = s.object({ ...given, diff: Diff, runs: s.array(s.object({ on: s.text, run: JobRun })) });
export type Facts = s.Infer<typeof Facts>;

export type Overlay = [path: string, entry: string][];

/** A tree to run commands on: the commit's or the parent's, with index entries laid over it by path. */
export interface Tree {
  of: "commit" | "parent";
  overlay?: Overlay;
}

export const nameOf = ({ of, overlay = [] }: Tree): string =>
  overlay.length > 0 ? `${of}+${sha256(JSON.stringify(overlay)).slice(0, 16)}` : of;

/** The answer to a question that needs runs which the facts do not hold. */
export class Incomplete {
  readonly is = "incomplete";

  constructor(
    readonly tree: Tree,
    readonly jobs: Job[],
  ) {}
}

/** `runsOn` throws `Incomplete` when a run is missing. This returns it, so a rule can assume that every run exists. */
export function unlessIncomplete<Answer>(rule: () => Answer): Answer | Incomplete {
  try {
    return rule();
  } catch (thrown) {
    if (thrown instanceof Incomplete) return thrown;
    throw thrown;
  }
}

/** The run of each job on that tree, in order. */
export function runsOn({ runs }: Facts, tree: Tree, jobs: Job[]): JobRun[] {
  const name = nameOf(tree);
  const runOf = (job: Job): JobRun | undefined =>
    runs.find(
      ({ on, run }) => on === name && run.suite === job.suite && run.name === job.name && run.script === job.script,
    )?.run;
  const missing = jobs.filter((job) => !runOf(job));
  if (missing.length > 0) throw new Incomplete(tree, missing);
  return jobs.flatMap((job) => runOf(job) ?? []);
}

export const isTests = ({ suite }: Job): boolean => suite === "run_tests";

/** None for a unit whose checks leave the tests out. */
export const testJobs = ({ jobs, checks }: Rules): Job[] => (checks.includes("run_tests") ? jobs.filter(isTests) : []);

export const acceptanceJobs = (criteria: Expectation[]): Job[] =>
  criteria.flatMap(({ id, check }) => (check?.kind === "command" ? [{ check: id, name: id, script: check.run }] : []));

export const findingOf = (name: string, faults: string[], otherwise = ""): Finding =>
  faults.length > 0
    ? { name, result: "fail", detail: clip(faults.join("\n"), 12_000) }
    : { name, result: "pass", detail: otherwise };
