// A file that was cut into units in one way stays cut so, or the same work would be done again under new ids.
import { type Item, isOpen, type SourcedBacklog } from "../backlog.ts";
import { Comparison, type Facts } from "./comparison.ts";
import { withoutSuffix } from "./ids.ts";
import type { KnownUnit } from "./known-units.ts";

export interface Cuts {
  chosen: Comparison;
  /** Each way in which `--per` could cut the same text. */
  others: Comparison[];
}

function hasUnit(cut: Comparison, item: Item): boolean {
  const readings = item.indentedPart === undefined ? [item] : [item, { ...item, objective: item.indentedPart }];
  return cut.candidatesFor(item).some((candidate) => readings.some((each) => cut.isUnchanged(each, candidate)));
}

/** The open items of one cut that the other does not have. */
function itemsOnlyIn(cut: Comparison, other: Comparison): Item[] {
  const othersObjectives = new Set(other.backlog.items.filter(isOpen).map(({ objective }) => objective));
  return cut.backlog.items.filter((item) => isOpen(item) && !othersObjectives.has(item.objective));
}

function isInUse(other: Comparison, usual: Comparison): boolean {
  if (itemsOnlyIn(usual, other).some((item) => hasUnit(usual, item))) return false;
  const items = itemsOnlyIn(other, usual);
  const withUnits = items.filter((item) => hasUnit(other, item));
  if (withUnits.length !== 1) return withUnits.length > 1;
  // A run takes the first item first. Any other single match may be a common line, such as "Commit", of another plan.
  return withUnits[0] === items[0];
}

/** When a list's last task is deleted, the prose that is left of the file is no task. */
function wasEmptied({ file, items, isProse }: SourcedBacklog, { known }: Facts): boolean {
  if (!isProse || file === undefined) return false;
  const wholeFileId = items[0]?.id;
  const wasOnItsList = ({ id, origin }: KnownUnit): boolean =>
    origin?.file === file && withoutSuffix(id) !== wholeFileId;
  return known.all().some(wasOnItsList);
}

export function chooseCut(backlog: SourcedBacklog, facts: Facts): Cuts {
  const { file, command, per } = backlog;
  const otherCuts = facts.known.isEmpty ? [] : (backlog.otherCuts?.() ?? []);
  const others = otherCuts.map((other) => new Comparison({ ...other, file, command }, facts));
  const usual = new Comparison(backlog, facts);

  const inUse = per === undefined ? others.find((other) => isInUse(other, usual))?.backlog : undefined;
  if (inUse) {
    const warning = `${file ?? "The backlog"} is read as with --per ${inUse.per}, since units were made from it that way. Give --per to read it another way.`;
    // The flag is not recorded, since nobody gave it.
    return { chosen: new Comparison({ ...inUse, per: undefined, warnings: [warning] }, facts), others };
  }
  if (wasEmptied(backlog, facts)) {
    const warning = `${file} was a list, and has no task in it now. To take it as one task, add --per file.`;
    return { chosen: new Comparison({ ...backlog, items: [], warnings: [warning] }, facts), others };
  }
  return { chosen: usual, others };
}
