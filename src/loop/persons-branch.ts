// Units that `regulator land` made from a person's branch.
import { BRANCH } from "../kernel/facts.ts";
import type { UnitRecords } from "../stores/units.ts";

/** The provenance in their contracts. */
export const BY_LAND = { createdBy: "regulator land" };

export function isFromLand(records: UnitRecords): boolean {
  const { id, provenance } = records.contract();
  return id === BRANCH && provenance?.createdBy === BY_LAND.createdBy;
}

/** A branch that `land` was given stays its author's to mend, unless a person steers its unit. */
export function isForNoModel(records: UnitRecords): boolean {
  return isFromLand(records) && records.steers.all().length === 0;
}

/** If the branch has been landed again, the earlier commit of it that its pull request still holds. */
export function earlierCommitOf(records: UnitRecords): string | undefined {
  const { pullRequest, version } = records.unit();
  if (!isFromLand(records) || pullRequest?.version === version) return undefined;
  return records.reports().find(({ contractVersion }) => contractVersion === pullRequest?.version)?.revision;
}

/** Whatever happens to its pull request, work by hand goes to a model only when a person steers its unit. */
export function isLeftToItsAuthor(records: UnitRecords): boolean {
  const isByHand = records.unit().worker?.host === "hand" && records.lastReport()?.author === "person";
  return isForNoModel(records) || (isByHand && records.unheard().length === 0);
}
