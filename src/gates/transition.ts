// The only way that a unit's record changes. The record holds the next step, which a run after a crash simply takes.

import type { Briefing, Failure, Next, Unit } from "../protocol/execution.ts";
import { oneLine } from "../protocol/text.ts";

type Step = Next["step"];

export type UnitEvent =
  /** It has a new version of its contract. `asking` is a question to a person that is still open. */
  | { is: "replanned"; version: number; title: string; briefing: Briefing; asking?: string }
  /** An attempt began, and was told `heard` steers. */
  | { is: "began"; worker: NonNullable<Unit["worker"]>; heard?: number }
  /** Its session has now been told this many steers. */
  | { is: "heard"; steers: number }
  /** A person sent work that was handed in back for another attempt. */
  | { is: "sent-back"; reason: string; hint?: string }
  /** A person stopped it. */
  | { is: "stopped"; obligation: string; reason: string }
  /** Its session was cut off, and will resume. */
  | { is: "interrupted" }
  /** Its session is over, or its branch is to be verified as it stands. */
  | { is: "handed-in"; reason?: string }
  /** Its closeout has begun, on this commit. `isSameChange` says that the commit changes just what the last one did. */
  | { is: "closeout-began"; revision: string; stranded?: string[]; isSameChange?: boolean }
  /** The kernel has judged it, at its closeout or its trial, and showed this. */
  | ({ is: "judged" } & Pick<Unit, "proof" | "tests" | "doubts" | "mutants" | "toldOfMutants">)
  /** Its trial left something for a person to accept, so it leaves the queue. */
  | { is: "left-queue" }
  /** A question ended its attempt, which then does not count. */
  | { is: "paused"; obligation: string; reason: string }
  /** It passed its closeout. */
  | { is: "verified" }
  | { is: "failed"; failure: Failure }
  /** `decided` counts the recovery decisions so far. With `refund`, the last attempt does not count. */
  | { is: "routed"; next: Extract<Next, { step: "dispatch" | "wait" | "abort" }>; decided: number; refund: boolean }
  /** It waits on an obligation, until it is released. */
  | { is: "held"; obligation: string; reason: string }
  | { is: "released"; reason: string; hint?: string }
  /** A person accepted or rejected criteria. `tests` are the changed tests among them. */
  | { is: "criteria-decided"; criteria: string[]; accepted: boolean; tests?: Record<string, string> }
  /** Something is newly known about its pull request. */
  | { is: "pull-request-changed"; pullRequest: Unit["pullRequest"] }
  /** It is to be aborted, at its next step. */
  | { is: "abort-decided"; reason: string }
  /** Its work that did not land is kept under this ref. */
  | { is: "work-kept"; ref: string }
  | { is: "aborted"; reason: string }
  | { is: "closed"; landed?: string };

const UNFINISHED: Step[] = ["dispatch", "session", "verify", "route", "wait", "land", "abort"];

/** The steps at which each event can happen. */
const ALLOWED_AT: Record<UnitEvent["is"], Step[]> = {
  replanned: [...UNFINISHED, "none"],
  began: ["dispatch", "session", "verify", "route"],
  heard: ["session"],
  "sent-back": ["verify", "land"],
  stopped: ["dispatch", "verify", "route", "wait", "land"],
  interrupted: ["session"],
  "handed-in": ["session", "dispatch", "route", "wait"],
  "closeout-began": ["verify"],
  judged: ["verify", "land"],
  "left-queue": ["land"],
  paused: ["verify"],
  verified: ["verify"],
  failed: ["dispatch", "session", "verify", "land"],
  routed: ["route"],
  held: ["dispatch", "verify", "wait", "land"],
  released: ["dispatch", "route", "wait", "land", "verify"],
  "criteria-decided": ["dispatch", "route", "wait", "verify"],
  "pull-request-changed": ["land"],
  "abort-decided": UNFINISHED,
  "work-kept": UNFINISHED,
  aborted: ["abort"],
  // Whatever the record says, a unit that is found on the base has landed.
  closed: UNFINISHED,
};

const NO_JUDGEMENT = {
  proof: undefined,
  tests: undefined,
  doubts: undefined,
  mutants: undefined,
  toldOfMutants: undefined,
};

/** A test that flaked at the closeout is still worth naming when the trial has passed at once. */
const withEarlierFlakes = (unit: Unit, tests: Unit["tests"]): Unit["tests"] =>
  tests && { ...tests, flaky: [...new Set([...(unit.tests?.flaky ?? []), ...tests.flaky])] };

const briefingOf = ({ next }: Unit): Briefing => ("briefing" in next ? next.briefing : {});

/** A unit that is held at its landing stays verified. Any other waits, and keeps its briefing. */
function waitingOn(unit: Unit, obligation: string): Partial<Unit> {
  if (unit.next.step === "land") return { next: { step: "land", obligation } };
  const status = unit.next.step === "verify" ? "blocked" : unit.status;
  return { status, next: { step: "wait", obligation, briefing: briefingOf(unit) } };
}

/** The count of spent attempts, when the last one is given back. */
const refunded = ({ spent }: Unit): number => Math.max(0, spent - 1);

function changesOf(unit: Unit, event: UnitEvent): Partial<Unit> {
  const { next, attempts, spent, accepted } = unit;
  const isInterrupted = next.step === "dispatch" && next.resume === true;
  switch (event.is) {
    case "replanned": {
      const { version, title, briefing, asking: obligation } = event;
      const fresh = { spent: 0, accepted: [], acceptedTests: undefined, revision: undefined, reason: undefined };
      const first: Next = obligation ? { step: "wait", obligation, briefing } : { step: "dispatch", briefing };
      const pullRequest = unit.pullRequest && {
        ...unit.pullRequest,
        version: unit.pullRequest.version ?? unit.version,
      };
      return { ...fresh, status: "contracted", version, title, ...NO_JUDGEMENT, pullRequest, next: first };
    }
    case "began": {
      // An interrupted attempt resumes under its own number, and is not counted twice.
      const more = isInterrupted ? 0 : 1;
      const counts = { attempts: attempts + more, spent: spent + more, heard: event.heard ?? unit.heard };
      const session: Next = { step: "session", briefing: briefingOf(unit) };
      return { ...counts, status: "dispatched", worker: event.worker, next: session, reason: undefined };
    }
    case "heard":
      return { heard: event.steers };
    case "sent-back": {
      const briefing = { hint: event.hint, mergeBase: true };
      return { status: "blocked", next: { step: "dispatch", briefing }, reason: event.reason };
    }
    case "stopped": {
      const briefing = next.step === "route" ? { hint: next.failure.detail } : briefingOf(unit);
      const wait: Next = { step: "wait", obligation: event.obligation, briefing };
      // An attempt that a person cut short does not count against the ceiling.
      return { status: "blocked", next: wait, spent: isInterrupted ? refunded(unit) : spent, reason: event.reason };
    }
    case "interrupted":
      return { next: { step: "dispatch", briefing: briefingOf(unit), resume: true }, reason: "interrupted" };
    case "handed-in":
      return { next: { step: "verify" }, reason: event.reason ?? unit.reason };
    case "closeout-began": {
      const { revision, stranded } = event;
      if (revision === unit.revision) return { stranded };
      // Acceptances are about one change, and mutants about one commit.
      return { revision, stranded, accepted: event.isSameChange ? accepted : [], mutants: undefined };
    }
    case "judged": {
      const { proof, doubts, mutants, toldOfMutants = unit.toldOfMutants } = event;
      return { proof, doubts, mutants, toldOfMutants, tests: withEarlierFlakes(unit, event.tests) };
    }
    case "left-queue":
      return { status: "blocked", next: { step: "verify" } };
    case "paused":
      return { ...waitingOn(unit, event.obligation), reason: event.reason, spent: refunded(unit) };
    case "verified":
      return { status: "reported", next: { step: "land" }, reason: undefined };
    case "failed": {
      const { cause, detail } = event.failure;
      const first = oneLine(detail.split("\n")[0] ?? "", 400);
      const reason = first.startsWith(`${cause}: `) ? first : `${cause}: ${first}`;
      const conflictedFrom = unit.conflictedFrom ?? event.failure.fork;
      return { status: "blocked", next: { step: "route", failure: event.failure }, reason, conflictedFrom };
    }
    case "routed":
      return { next: event.next, decided: event.decided, spent: event.refund ? refunded(unit) : spent };
    case "held":
      return { ...waitingOn(unit, event.obligation), reason: event.reason };
    case "released": {
      if (next.step === "land") return { next: { step: "land" }, reason: undefined };
      // While it waited, the base may have been mended.
      const briefing = { ...briefingOf(unit), hint: event.hint ?? briefingOf(unit).hint, mergeBase: true };
      // A person's hint is for the author, so the work is not merely judged again.
      if (event.hint) delete briefing.unreviewed;
      return { next: { step: "dispatch", briefing }, reason: event.reason };
    }
    case "criteria-decided": {
      const others = accepted.filter((name) => !event.criteria.includes(name));
      if (!event.accepted) return { accepted: others, acceptedTests: event.tests ? undefined : unit.acceptedTests };
      return { accepted: [...others, ...event.criteria], acceptedTests: event.tests ?? unit.acceptedTests };
    }
    case "pull-request-changed":
      return { pullRequest: event.pullRequest };
    case "abort-decided":
      return { next: { step: "abort", reason: event.reason } };
    case "work-kept":
      return { kept: event.ref };
    case "aborted": {
      const pullRequest = unit.pullRequest && { ...unit.pullRequest, stage: "abandoned" as const };
      return { status: "aborted", next: { step: "none" }, reason: event.reason, pullRequest };
    }
    case "closed":
      return { status: "closed", next: { step: "none" }, landed: event.landed, reason: undefined };
  }
}

/** Throws for an event that cannot happen to the unit as it stands. Nothing happens to a closed unit. */
export function transition(unit: Unit, event: UnitEvent): Unit {
  const isAllowed = unit.status !== "closed" && ALLOWED_AT[event.is].includes(unit.next.step);
  if (isAllowed) return { ...unit, ...changesOf(unit, event) };
  throw new Error(
    `Unit ${unit.id} is ${unit.status}, at the step ${unit.next.step}, where the event ${event.is} cannot happen.`,
  );
}
