// Execution state: what the loop knows about a unit because it wrote it down.

import { Doubt, Mutants } from "./doubts.ts";
import { Proof, Tests } from "./findings.ts";
import * as s from "./schema.ts";
import { UnitId } from "./unit-id.ts";

/**
 * - `contracted`: no attempt has begun under this version of its contract.
 * - `dispatched`: an attempt is under way, or is being verified.
 * - `reported`: it passed its closeout, and has yet to land.
 * - `blocked`: its last attempt failed, or was stopped, or it needs a person.
 * - `closed` and `aborted`: it is finished, with its work landed or not.
 */
const STATUSES = ["contracted", "dispatched", "reported", "closed", "blocked", "aborted"] as const;
export type Status = (typeof STATUSES)[number];

export const CAUSES = [
  "check-failure",
  "invalid-report",
  "conflict",
  "review",
  "no-report",
  "timeout",
  "budget-exhausted",
  "tool-error",
  "dispatch-error",
  "environment",
  "oscillation",
  "unknown",
] as const;
export const Cause = s.oneOf(...CAUSES);
export type Cause = s.Infer<typeof Cause>;

export const Action = s.oneOf("retry", "repair", "remediate", "replan", "clarify", "pause", "escalate", "abort");
export type Action = s.Infer<typeof Action>;

const Failure = s.object({
  cause: Cause,
  detail: s.string,
  /** Marks an environment failure that every unit would meet. */
  shared: s.optional(s.boolean),
  /** Marks a shared failure that is the base's own, which no wait is likely to mend. */
  redBase: s.optional(s.boolean),
  /** For a conflict, the paths on which the repair takes its turn. */
  contended: s.optional(s.array(s.string)),
  /** For a conflict, the commit of the base that the unit was built on. */
  fork: s.optional(s.text),
  /** The reviewer or the checks gave no verdict, so the same work is judged again, without its author. */
  unreviewed: s.optional(s.boolean),
});
export type Failure = s.Infer<typeof Failure>;

/** What the next attempt is told, and whether the base is first merged into its worktree. */
const Briefing = s.object({
  hint: s.optional(s.string),
  mergeBase: s.optional(s.boolean),
  /** As in the failure that led to it. */
  unreviewed: s.optional(s.boolean),
  contended: s.optional(s.array(s.string)),
  /** Whether the config's `stronger` models work it. */
  stronger: s.optional(s.boolean),
});
export type Briefing = s.Infer<typeof Briefing>;

/** What the loop does next. It is stored, and each step can be run twice, so that a crash loses nothing. */
const Next = s.union(
  // Begin an attempt, or with `resume` go on with one that was interrupted.
  s.object({ step: s.oneOf("dispatch"), briefing: Briefing, resume: s.optional(s.boolean) }),
  // An attempt is under way.
  s.object({ step: s.oneOf("session"), briefing: Briefing }),
  s.object({ step: s.oneOf("verify") }),
  s.object({ step: s.oneOf("route"), failure: Failure }),
  s.object({ step: s.oneOf("wait"), obligation: s.text, briefing: Briefing }),
  // With an `obligation`, the last try at landing was delayed.
  s.object({ step: s.oneOf("land"), obligation: s.optional(s.text) }),
  s.object({ step: s.oneOf("abort"), reason: s.string }),
  // It is finished.
  s.object({ step: s.oneOf("none") }),
);
export type Next = s.Infer<typeof Next>;

/** Who works an attempt, and the session-side regulators that it goes without. */
const worker = { host: s.text, lacked: s.list(s.text), startedAt: s.date };

export const PullRequest = s.object({
  /** The commit that was pushed. */
  head: s.text,
  /** The unit's own commit, which `head` was built from. */
  revision: s.text,
  /** The version of the contract that `head` was made under. If absent, the unit's own. */
  version: s.optional(s.integer(1)),
  /** At `asked`, the command that opens it may or may not have run. At `abandoned`, the unit was aborted. */
  stage: s.oneOf("pushing", "pushed", "asked", "open", "abandoned"),
  url: s.optional(s.text),
  /** What the forge last said of it. */
  state: s.optional(s.oneOf("open", "closed", "merged")),
  /** The forge's checks that keep failing, the attempts whose work they failed, and the steers heard by then. */
  red: s.optional(s.object({ checks: s.array(s.text), attempts: s.array(s.integer()), heard: s.integer() })),
  /** The head that its body describes. */
  described: s.optional(s.text),
});
export type PullRequest = s.Infer<typeof PullRequest>;

export const Unit = s.object({
  id: UnitId,
  status: s.oneOf(...STATUSES),
  title: s.string,
  version: s.integer(1),
  /** The number of the latest attempt. */
  attempts: s.integer(),
  /** Attempts that count against the ceiling, under this version. */
  spent: s.integer(),
  /** How many recovery decisions have been applied. */
  decided: s.integer(),
  /** How many of its steers an attempt has been told. */
  heard: s.optional(s.integer()),
  next: Next,
  /** Why it stands where it does, in one line for people. */
  reason: s.optional(s.string),
  worker: s.optional(s.object(worker)),
  /** The commit of its last closeout. */
  revision: s.optional(s.text),
  /** The criteria that a person accepted at that commit. */
  accepted: s.list(s.text),
  /** The changed tests that a person accepted, at any revision, each with its mode and object id. */
  acceptedTests: s.optional(s.record(s.string)),
  /** This and the next three are what its last closeout or trial showed. */
  proof: s.optional(Proof),
  tests: s.optional(Tests),
  doubts: s.optional(s.array(Doubt)),
  mutants: s.optional(Mutants),
  /** Whether surviving mutants have sent it back, which they do once. */
  toldOfMutants: s.optional(s.boolean),
  /** The commit of the base that it was built on before its first conflict. */
  conflictedFrom: s.optional(s.text),
  pullRequest: s.optional(PullRequest),
  /** Its commit on the base. */
  landed: s.optional(s.text),
  /** The ref that keeps work which did not land. */
  kept: s.optional(s.text),
  /** What it wrote on purpose and cannot land: ignored files, and nested repositories, which end in a slash. */
  stranded: s.optional(s.array(s.string)),
  createdAt: s.date,
  updatedAt: s.date,
});
export type Unit = s.Infer<typeof Unit>;

export const isFinished = ({ status }: Unit): boolean => status === "closed" || status === "aborted";

/** A person's words to a unit. `comment` names the comment on a pull request that the words came from. */
export const Steer = s.object({ at: s.date, by: s.text, text: s.text, comment: s.optional(s.text) });
export type Steer = s.Infer<typeof Steer>;

/** A person's request to stop or abort a unit. It is stored until the holder of the unit's lease has carried it out. */
export const Halt = s.object({ is: s.oneOf("stop", "abort"), at: s.date, by: s.text, rationale: s.optional(s.string) });
export type Halt = s.Infer<typeof Halt>;

export const AttemptRecord = s.object({
  attempt: s.integer(1),
  version: s.integer(1),
  outcome: s.oneOf("reported", "paused", "interrupted", ...CAUSES),
  detail: s.optional(s.string),
  ...worker,
  endedAt: s.date,
});
export type AttemptRecord = s.Infer<typeof AttemptRecord>;

export const RecoveryDecision = s.object({
  at: s.date,
  attempt: s.integer(),
  version: s.integer(1),
  cause: Cause,
  occurrence: s.integer(1),
  action: Action,
  /** The policy would have asked a person, and the `stronger` models get one attempt first. */
  stronger: s.optional(s.boolean),
  policy: s.object({ name: s.text, version: s.integer(), hash: s.text }),
  detail: s.string,
});
export type RecoveryDecision = s.Infer<typeof RecoveryDecision>;

/** The result of a tool call or a request in a session. With no `failure` it passed. A `fatal` one ended the attempt. */
export const Observation = s.object({
  at: s.date,
  attempt: s.integer(1),
  source: s.text,
  failure: s.optional(Failure),
  fatal: s.optional(s.boolean),
});
export type Observation = s.Infer<typeof Observation>;

const usage = { input: s.number, output: s.number, cacheRead: s.number, cacheWrite: s.number, cost: s.number };
export const Usage = s.object(usage);
export type Usage = s.Infer<typeof Usage>;

/** What one attempt has spent. */
export const Ledger = s.object({
  ...usage,
  turns: s.integer(),
  wallClockMs: s.number,
  models: s.array(s.text),
  /** The ceiling that stopped the attempt, in words. */
  exhausted: s.optional(s.text),
});
export type Ledger = s.Infer<typeof Ledger>;

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 };

export const NO_LEDGER: Ledger = { ...NO_USAGE, turns: 0, wallClockMs: 0, models: [] };

export const addUsage = (a: Usage, b: Usage): Usage => ({
  input: a.input + b.input,
  output: a.output + b.output,
  cacheRead: a.cacheRead + b.cacheRead,
  cacheWrite: a.cacheWrite + b.cacheWrite,
  cost: a.cost + b.cost,
});

/** The tokens that a ceiling counts: cache reads are free. */
export const tokensOf = ({ input, output, cacheWrite }: Usage): number => input + output + cacheWrite;

/** Each file's recent contents, as hashes, across a unit's attempts. */
export const Churn = s.object({
  files: s.record(s.object({ contents: s.array(s.string), rewrites: s.integer(), failedSince: s.boolean })),
  /** What was said of the file that was rewritten too often, once one was. */
  signalled: s.optional(s.text),
});
export type Churn = s.Infer<typeof Churn>;

export const Lease = s.object({
  unit: UnitId,
  owner: s.text,
  /** The fencing token: every write to the unit's records presents it. */
  token: s.text,
  expiresAt: s.date,
  /** The other clone in which it is held, if the records are shared. */
  clone: s.optional(s.text),
});
export type Lease = s.Infer<typeof Lease>;
