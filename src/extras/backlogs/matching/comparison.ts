// Whether a unit that has an item's id was made from that item, or from a task elsewhere that has the same id.
import { digestOf, type Origin, originOf } from "../../../landing/origin.ts";
import { objectiveHash } from "../../../protocol/contract.ts";
import { firstLineOf, hasIdFromText, type Item, isMost, type SourcedBacklog } from "../backlog.ts";
import { areNumbered } from "../markdown/numbering.ts";
import { type PossibleIds, possibleIdsIn, withoutSuffix } from "./ids.ts";
import type { KnownUnit, KnownUnits } from "./known-units.ts";
import { asNumberedFor, hasWordsAfterNumber, isNumbered, isNumberOnlyAPlace, withoutNumber } from "./renumbering.ts";

/** Whether the unit and the item are the same task. Its text may have changed either way. */
type Relation = "same" | "other" | "unsure";

export type Candidate = { unit: KnownUnit; relation: Exclude<Relation, "other"> };

export interface Facts {
  known: KnownUnits;
  exists(file: string): boolean;
  /** A unit is recorded without the credentials in its text. */
  redact(text: string): string;
}

/** Of some units that came from one place, how many there are, and how many this backlog still lists. */
type Overlap = { total: number; stillListed: number };

const unticked = (objective: string): string => objective.replace(/(?<=[-*+.)] )\[[xX✓✔]\]/g, "[ ]");

const areKnownToDiffer = (a?: string, b?: string): boolean => a !== undefined && b !== undefined && a !== b;

function isAnotherFile(a: Origin, b: Origin): boolean {
  // A file outside the repository may well be a copy of one inside it, so those two are not compared.
  const areBothInside = a.outside === undefined && b.outside === undefined;
  return areBothInside ? areKnownToDiffer(a.file, b.file) : areKnownToDiffer(a.outside, b.outside);
}

/** The same for all units that came from one file under one title. */
const listKeyOf = (origin?: Origin): string => (origin ? `${origin.outside ?? origin.file}\n${origin.list}` : "");

/** A unit whose id twins share is this item's if it stood under the lines that set the item apart. */
function relationAmongTwins({ enclosing = [] }: Item, { contract, origin }: KnownUnit, qualifiers: string[]): Relation {
  const contextLines = contract?.context?.split("\n");
  if (contextLines) return qualifiers.every((line) => contextLines.includes(line)) ? "same" : "other";
  // History keeps only the nearest heading.
  if (origin?.section === undefined) return "unsure";
  if (!enclosing.some((line) => digestOf(line) === origin.section)) return "other";
  return qualifiers.length === 1 ? "same" : "unsure";
}

/** One backlog, set against the units that are known. */
export class Comparison {
  private readonly possibleIds: Map<Item, PossibleIds>;
  private readonly itemsById = new Map<string, Item>();
  private readonly origin: Origin;
  private readonly headingDigests: Set<string>;
  private readonly overlaps = new Map<string, Overlap>();
  private unitsByList?: Map<string, KnownUnit[]>;
  private isNumberedPlan?: boolean;
  private itemsByWords?: Map<string, Item[]>;

  constructor(
    readonly backlog: SourcedBacklog,
    private readonly facts: Facts,
  ) {
    this.possibleIds = possibleIdsIn(backlog);
    for (const [item, { ids }] of this.possibleIds) for (const id of ids) this.itemsById.set(id, item);
    this.origin = originOf({ file: backlog.file, list: backlog.title });
    this.headingDigests = new Set(backlog.headings?.map(digestOf));
  }

  /** The id that a new unit for the item gets, unless another task has taken it. */
  preferredIdOf(item: Item): string {
    const { ids = [], qualifiers = [] } = this.possibleIds.get(item) ?? {};
    return ids[qualifiers.length] ?? item.id;
  }

  /** The units that may be the same task: those with one of the item's ids, then those that had another number. */
  candidatesFor(item: Item): Candidate[] {
    const byId = this.candidatesById(item);
    if (!isNumbered(item)) return byId;
    if (byId.some((each) => each.unit.state !== "aborted" && this.isUnchanged(item, each))) return byId;
    const renumbered = this.facts.known.numberedLike(item.id, (id) => asNumberedFor(id, item) !== undefined);
    return [...byId, ...renumbered.flatMap((unit) => this.asRenumberedCandidate(item, unit, byId.length > 0) ?? [])];
  }

  /** An unfinished unit is never one: its task counts as gone, so a person is asked about it. */
  private asRenumberedCandidate(item: Item, unit: KnownUnit, hasOwnUnit: boolean): Candidate | undefined {
    if (unit.state === "unfinished" || this.isListedUnderItsNumber(unit)) return undefined;
    if (!hasWordsAfterNumber(item) && !this.hasSameText(item, unit)) return undefined;
    const relation = this.relationByList(item, unit, false);
    if (relation === "other") return undefined;
    this.isNumberedPlan ??= areNumbered(this.backlog.items.map(({ objective }) => firstLineOf(objective)));
    const isInPlan = this.isNumberedPlan && this.backlog.items.length > 1;
    const isOnlyReading = isInPlan && !hasOwnUnit && isNumberOnlyAPlace(item) && !this.isRepeatedUnderOtherNumber(item);
    if (relation === "same" && unit.origin !== undefined && isOnlyReading) return { unit, relation };
    return unit.state === "landed" ? { unit, relation: "unsure" } : undefined;
  }

  private isListedUnderItsNumber(unit: KnownUnit): boolean {
    const item = this.itemsById.get(unit.id) ?? this.itemsById.get(withoutSuffix(unit.id));
    return item !== undefined && (hasWordsAfterNumber(item) || this.hasSameText(item, unit));
  }

  /** A plan may say "Run the tests" at many steps. */
  private isRepeatedUnderOtherNumber(item: Item): boolean {
    const wordsOf = ({ objective }: Item): string => withoutNumber(unticked(objective));
    this.itemsByWords ??= Map.groupBy(this.backlog.items, wordsOf);
    return (this.itemsByWords.get(wordsOf(item))?.length ?? 0) > 1;
  }

  /** The most qualified id first. */
  private candidatesById(item: Item): Candidate[] {
    const { ids = [], qualifiers = [] } = this.possibleIds.get(item) ?? {};
    const candidates: Candidate[] = [];
    for (const [at, id] of ids.entries()) {
      const isSharedWithTwins = at < qualifiers.length;
      for (const unit of this.facts.known.namedAfter(id)) {
        const relations = [this.relationByList(item, unit, at > 0)];
        if (isSharedWithTwins) relations.push(relationAmongTwins(item, unit, qualifiers));
        if (relations.includes("other")) continue;
        candidates.push({ unit, relation: relations.includes("unsure") ? "unsure" : "same" });
      }
    }
    return candidates.reverse();
  }

  /** Neither a new number nor a tick in one of its own steps changes a task's text. */
  hasSameText(item: Item, { id, hashes, contract }: KnownUnit): boolean {
    const objective = this.facts.redact((asNumberedFor(id, item) ?? item).objective);
    if (contract) return unticked(contract.objective) === unticked(objective);
    const itemsHashes = [objective, unticked(objective)].map((text) => objectiveHash({ objective: text }));
    return hashes.some((hash) => hash === "" || itemsHashes.includes(hash));
  }

  /** Whether the candidate is surely the item's unit, and has the item's text. */
  isUnchanged(item: Item, { unit, relation }: Candidate): boolean {
    return relation === "same" && this.hasSameText(item, unit);
  }

  /** Whether the heading that the unit came from is no longer in the file. */
  hasLostHeading({ origin }: KnownUnit): boolean {
    return origin?.section !== undefined && !this.headingDigests.has(origin.section);
  }

  private isStillListed(unit: KnownUnit): boolean {
    const item = this.itemsById.get(unit.id) ?? this.itemsById.get(withoutSuffix(unit.id));
    // An id such as `3` says nothing without the text.
    return item !== undefined && (hasIdFromText(item) || this.hasSameText(item, unit));
  }

  /** For the units that came from the origin's list, or only from its heading in that list. */
  private overlapWith(origin: Origin, scope: "list" | "heading"): Overlap {
    const key = scope === "list" ? listKeyOf(origin) : `${listKeyOf(origin)}\n${origin.section}`;
    return this.overlaps.getOrInsertComputed(key, () => {
      this.unitsByList ??= Map.groupBy(this.facts.known.all(), (unit) => listKeyOf(unit.origin));
      const ofList = this.unitsByList.get(listKeyOf(origin)) ?? [];
      const units = scope === "list" ? ofList : ofList.filter((unit) => unit.origin?.section === origin.section);
      return { total: units.length, stillListed: units.filter((unit) => this.isStillListed(unit)).length };
    });
  }

  /** One line in common, such as "Add tests", does not show that two lists are one. */
  private hasMostOfList(origin: Origin): boolean {
    const { total, stillListed } = this.overlapWith(origin, "list");
    return stillListed > 1 && isMost(stillListed, total);
  }

  private relationByList(item: Item, unit: KnownUnit, hasQualifiedId: boolean): Relation {
    if (this.backlog.idScope === "global") return "same";
    const { origin } = unit;
    if (!origin) return hasQualifiedId ? "same" : this.relationByContext(item, unit);
    const hasOtherFile = isAnotherFile(origin, this.origin);
    const hasOtherTitle = areKnownToDiffer(origin.list, this.origin.list);

    // If the unit's own file is still there, this backlog is another list, or a copy of that file.
    if (hasOtherFile && origin.file !== undefined && this.facts.exists(origin.file)) {
      const mayBeCopy = unit.state === "landed" && !hasOtherTitle && this.hasMostOfList(origin);
      return mayBeCopy ? "unsure" : "other";
    }
    // An item with an id of its own stays the same task when its file moves.
    const mayBeOtherList = hasOtherTitle || (hasOtherFile && hasIdFromText(item));
    if (!mayBeOtherList) return this.relationWithinList(item, unit, origin);
    if (this.hasMostOfList(origin)) return "same";
    if (hasOtherFile && hasOtherTitle) return "other";
    return this.hasSameText(item, unit) ? "unsure" : "other";
  }

  /** Within one list, a line that has landed may come round again, as a chore or in the next sprint. */
  private relationWithinList(item: Item, unit: KnownUnit, origin: Origin): Relation {
    if (unit.state !== "landed" || !hasIdFromText(item)) return "same";
    if ((item.repeats ?? 0) > (origin.repeats ?? 0)) return "unsure";
    if (!this.hasLostHeading(unit)) return "same";
    // A heading that was only renamed still has most of its tasks.
    const { total, stillListed } = this.overlapWith(origin, "heading");
    return isMost(stillListed, total) ? "same" : "unsure";
  }

  /** A unit with no origin may still have its list's title in its context. */
  private relationByContext(item: Item, unit: KnownUnit): Relation {
    const { title, format } = this.backlog;
    const lines = unit.contract?.context?.split("\n") ?? [];
    const hasSomeTitle = format === "markdown" ? lines.some((line) => line.startsWith("# ")) : lines.length > 0;
    if (!title || !hasSomeTitle || lines.includes(title)) return "same";
    return this.hasSameText(item, unit) ? "unsure" : "other";
  }
}
