// Matches each open item with its unit, and so decides whether the item is new, changed or landed.
import { isAbsolute } from "node:path";
import { sha256 } from "../../../protocol/text.ts";
import { hasIdFromText, type Item, isOpen, type SourcedBacklog } from "../backlog.ts";
import type { Candidate, Comparison, Facts } from "./comparison.ts";
import { chooseCut } from "./cut-in-use.ts";
import { goneUnits } from "./gone.ts";
import { withSuffix } from "./ids.ts";
import type { KnownUnit, KnownUnits } from "./known-units.ts";

/** `open` is a unit that goes on, with the item's text if that has changed. */
export interface Match {
  is: "new" | "open" | "landed" | "aborted";
  id: string;
  /** The item may be a task that has landed, so a person is asked this before it runs. */
  question?: string;
  warning?: string;
}

interface Matching {
  /** The given backlogs, each cut as its units were. */
  backlogs: SourcedBacklog[];
  /** For each open item. */
  matches: Map<Item, Match>;
  /** The unfinished units that are no longer work in their source, each with why. */
  gone: Map<string, string>;
}

const firstThatIs = (state: KnownUnit["state"], units: KnownUnit[]): KnownUnit | undefined =>
  units.find((unit) => unit.state === state);

/** Some tools number each list from 1, so the next list has the ids of the last, and none of its texts. */
function reusesIdsOfLandedList(comparison: Comparison): boolean {
  const { format, idScope, items } = comparison.backlog;
  if (format === "markdown" || idScope === "global") return false;
  let reused = 0;
  for (const item of items.filter((each) => !hasIdFromText(each))) {
    for (const { unit } of comparison.candidatesFor(item)) {
      // The units of this list that have landed since have a suffix, and do not count.
      if (unit.state !== "landed" || unit.id !== item.id) continue;
      if (comparison.hasSameText(item, unit)) return false;
      reused++;
    }
  }
  return reused > 1;
}

/** Undefined if the item is plainly new work, though `landed` has its id. */
function questionFor(comparison: Comparison, item: Item, landed: KnownUnit, isNextList: boolean): string | undefined {
  const ways = "Answer to run it, or abort it if it is done";
  if (comparison.hasSameText(item, landed))
    return `Is this new work? Unit ${landed.id} landed with the same words. ${ways}`;
  // A landing closes its issue, so an issue that is open with other text has more to do.
  const isIssueWithMoreToDo = item.closes !== undefined && landed.origin !== undefined;
  if (isNextList || isIssueWithMoreToDo) return undefined;
  return `Is this new work? Unit ${landed.id} landed, and its text has changed since. ${ways}`;
}

function warningOfLostHeading(comparison: Comparison, item: Item, landed: KnownUnit): string | undefined {
  if (!hasIdFromText(item) || !comparison.hasLostHeading(landed)) return undefined;
  return `${item.place}: unit ${landed.id} landed under another heading. If this is new work, end its line with an {#id} of its own.`;
}

function warningOfReopening(item: Item, landed: KnownUnit): string | undefined {
  if (!item.isReopened) return undefined;
  return `${item.place}: you said that unit ${landed.id} did this issue. If it has been reopened again, edit its text to say what is left.`;
}

/** Gives each unit to one item at most. */
class Matcher {
  readonly matches = new Map<Item, Match>();
  /** By a unit's id, the item that has taken it. */
  readonly taken = new Map<string, { item: Item; comparison: Comparison }>();

  constructor(private readonly known: KnownUnits) {}

  /** The first pass: an item that is just as its unit was takes that unit before any other item can. */
  matchUnchanged(comparison: Comparison): void {
    for (const item of comparison.backlog.items.filter(isOpen)) {
      const match = this.unchangedMatchFor(comparison, item);
      if (match) this.take(comparison, item, match);
    }
  }

  /** The second pass: an item takes a unit that it may have been, or else gets a new one. */
  matchRest(comparison: Comparison): void {
    const isNextList = reusesIdsOfLandedList(comparison);
    for (const item of comparison.backlog.items.filter((each) => isOpen(each) && !this.matches.has(each)))
      this.take(comparison, item, this.otherMatchFor(comparison, item, isNextList));
  }

  private take(comparison: Comparison, item: Item, match: Match): void {
    this.matches.set(item, match);
    this.taken.set(match.id, { item, comparison });
  }

  private freeCandidatesFor(comparison: Comparison, item: Item): Candidate[] {
    return comparison.candidatesFor(item).filter(({ unit }) => !this.taken.has(unit.id));
  }

  private unchangedMatchFor(comparison: Comparison, item: Item): Match | undefined {
    const candidates = this.freeCandidatesFor(comparison, item);
    const unchanged = candidates.filter((each) => comparison.isUnchanged(item, each)).map(({ unit }) => unit);
    // A reopened issue that is open after its landing may have been reopened again, so that landing does not settle it.
    const unit = item.isReopened
      ? (firstThatIs("unfinished", unchanged) ?? firstThatIs("aborted", unchanged))
      : (firstThatIs("landed", unchanged) ?? unchanged[0]);
    switch (unit?.state) {
      case undefined:
        return undefined;
      case "unfinished":
        return { is: "open", id: unit.id };
      case "landed":
        return { is: "landed", id: unit.id, warning: warningOfLostHeading(comparison, item, unit) };
      case "aborted": {
        // A person who was asked, and aborted the new unit, has said that the task is the one that landed.
        const landed = candidates.find((each) => each.unit.state === "landed")?.unit;
        if (!landed || unit.wasAttempted) return { is: "aborted", id: unit.id };
        return { is: "landed", id: landed.id, warning: warningOfReopening(item, landed) };
      }
    }
  }

  private otherMatchFor(comparison: Comparison, item: Item, isNextList: boolean): Match {
    const units = this.freeCandidatesFor(comparison, item).map(({ unit }) => unit);
    const allLanded = units.filter(({ state }) => state === "landed");
    const landed = allLanded.find((unit) => comparison.hasSameText(item, unit)) ?? allLanded[0];
    const own = firstThatIs("unfinished", units) ?? firstThatIs("aborted", units);
    // A unit on record may have been made without its item's unindented lines.
    const readings = [item, { ...item, objective: item.indentedPart ?? item.objective }];
    if (own?.state === "aborted" && readings.some((reading) => comparison.hasSameText(reading, own)))
      return { is: "aborted", id: own.id };
    // A unit that has had an attempt was allowed to run, so nobody is asked again.
    const question = landed && !own?.wasAttempted ? questionFor(comparison, item, landed, isNextList) : undefined;
    if (own) return { is: "open", id: own.id, question };
    return { is: "new", id: this.newIdFor(comparison, item), question };
  }

  /** Whether this very task has been listed already, and has taken the id. */
  private isListedTwice(comparison: Comparison, item: Item, id: string): boolean {
    const holder = this.taken.get(id);
    if (!holder) return false;
    if (comparison.backlog.idScope === "global") return true;
    return holder.comparison === comparison && (!hasIdFromText(item) || holder.item.objective === item.objective);
  }

  private newIdFor(comparison: Comparison, item: Item): string {
    const preferred = comparison.preferredIdOf(item);
    // A task that is listed twice keeps one id, which is then refused as a duplicate.
    if (this.isListedTwice(comparison, item, preferred)) return preferred;
    // Nothing of this machine goes into the suffix, so that another clone gives the same id.
    const { file = "", title = "" } = comparison.backlog;
    let digest = sha256([isAbsolute(file) ? "" : file, title, item.objective].join("\n"));
    let id = preferred;
    while (this.known.has(id) || this.taken.has(id)) {
      id = withSuffix(preferred, digest);
      digest = sha256(digest);
    }
    return id;
  }
}

export function matchItems(given: SourcedBacklog[], facts: Facts): Matching {
  const cuts = given.map((backlog) => chooseCut(backlog, facts));
  const matcher = new Matcher(facts.known);
  for (const { chosen } of cuts) matcher.matchUnchanged(chosen);
  for (const { chosen } of cuts) matcher.matchRest(chosen);
  return {
    backlogs: cuts.map(({ chosen }) => chosen.backlog),
    matches: matcher.matches,
    gone: goneUnits(cuts, matcher.taken.keys(), facts),
  };
}
