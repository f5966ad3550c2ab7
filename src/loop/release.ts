// What a held unit waits on, and what follows once that is decided.
import type { Verdict } from "../protocol/audit.ts";
import type { Unit } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import { type Disposition, isQuestion, type Obligation, type Question } from "../protocol/regulatory.ts";
import { joined, now, oneLine } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Regulatory } from "../stores/regulatory.ts";
import type { LeasedUnit } from "../stores/units.ts";

/** The obligation that a unit's next step waits on, after any escalations. */
export function awaitedBy(regulatory: Regulatory, { next }: Unit): Obligation | undefined {
  if (next.step !== "wait" && next.step !== "land") return undefined;
  return next.obligation ? regulatory.latest(next.obligation) : undefined;
}

/** The question that paused the latest attempt, if one did. */
export const questionThatPaused = (regulatory: Regulatory, { id, attempts }: Unit): Question | undefined =>
  regulatory
    .of(id)
    .filter(isQuestion)
    .findLast(({ blocks, attempt, closing }) => blocks && attempt === attempts && !closing?.inSession);

/** The verdict whose findings a person may accept: the last closeout, or a later trial that waits for them. */
export const latestVerdictToAccept = ({ audit }: Stores, id: string): Verdict | undefined =>
  audit
    .all(`"unit":"${id}"`)
    .filter((entry) => entry.type === "verdict")
    .findLast(({ unit, stage, result }) => unit === id && (stage === "closeout" || result === "pending"));

interface Acceptance {
  criteria: string[];
  accepted: boolean;
  by: string;
  rationale?: string;
}

/** Records that a person accepts, or rejects, those findings of the unit's last closeout. */
export function recordAcceptance(stores: Stores, records: LeasedUnit, { criteria, ...decision }: Acceptance): Unit {
  const { id: unit, revision = "" } = records.unit();
  for (const criterion of criteria)
    stores.audit.append({ type: "acceptance", at: now(), unit, criterion, revision, ...decision });
  const findings = latestVerdictToAccept(stores, unit)?.checks.filter(({ name }) => criteria.includes(name));
  const changedTests = findings?.find(({ name, files }) => name === "inherited-tests" && files)?.files;
  return records.apply({ is: "criteria-decided", criteria, accepted: decision.accepted, tests: changedTests });
}

const AWAITS_REPLAN = "Waits for the next version of its contract";

/** Opens the obligation that holds a unit until it is replanned, and returns its id. `resolved` is the one that led to it. */
export function holdForReplan(regulatory: Regulatory, unit: string, resolved?: string, detail?: string): string {
  const id = stableId("ob", "replan", unit, resolved);
  regulatory.raise({
    id,
    concern: "recovery-decision",
    consumer: "S3",
    unit,
    subject: AWAITS_REPLAN,
    detail,
    about: "replan",
  });
  return id;
}

const ACCEPTING: Disposition[] = ["accepted", "accepted-risk", "verified"];

/** The criteria that an obligation asks a person to accept, if it is about the commit that the unit has now. */
function criteriaAskedBy(obligation: Obligation | undefined, unit: Unit): string[] | undefined {
  if (obligation?.concern !== "acceptance" || obligation.revision !== unit.revision) return undefined;
  return obligation.criteria;
}

/** If the obligation that the unit waits on has closed, applies the decision. Returns whether it did. */
export function release(stores: Stores, records: LeasedUnit): boolean {
  const unit = records.unit();
  const { next } = unit;
  if (next.step !== "wait" && next.step !== "land") return false;
  if (!next.obligation) return false;
  // An obligation that is missing from the log holds nothing.
  const obligation = awaitedBy(stores.regulatory, unit);
  if (obligation && !obligation.closing) return false;
  const { disposition = "no-action", by = "regulator", rationale } = obligation?.closing ?? {};
  const criteria = criteriaAskedBy(obligation, unit);

  if (disposition === "rejected") {
    records.apply({ is: "abort-decided", reason: joined(": ", `rejected by ${by}`, rationale && oneLine(rationale)) });
  } else if (disposition === "replan") {
    const id = holdForReplan(stores.regulatory, unit.id, obligation?.id, rationale);
    records.apply({ is: "held", obligation: id, reason: AWAITS_REPLAN });
  } else if (criteria && ACCEPTING.includes(disposition)) {
    recordAcceptance(stores, records, { criteria, accepted: true, by, rationale });
    records.apply({ is: "handed-in", reason: "accepted" });
  } else if (next.step === "wait" && obligation?.concern === "landing") {
    // Only its landing was held up, so the unit needs no new attempt.
    records.apply({ is: "handed-in", reason: "released" });
  } else {
    records.apply({ is: "released", reason: "released" });
  }
  return true;
}
