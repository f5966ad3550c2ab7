// A person's decisions. Each is checked against the interaction policy before anything is recorded.
import type { Project } from "../definition/project.ts";
import { type Act, checkAuthority, isYes } from "../gates/authority.ts";
import { isFailing } from "../gates/verdict.ts";
import type { Verdict } from "../protocol/audit.ts";
import { EXIT, Problem } from "../protocol/errors.ts";
import { isFinished, type Unit } from "../protocol/execution.ts";
import type { Closing, Consumer, Disposition, Obligation, Opening } from "../protocol/regulatory.ts";
import { freshId, joined, listed, now, oneLine } from "../protocol/text.ts";
import type { Unstamped } from "../stores/regulatory.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { abort, isOwedBy } from "./abort.ts";
import { insistOnLease, underLease } from "./lease.ts";
import { awaitedBy, release } from "./route.ts";
import { vetoOn } from "./standing.ts";

export function authorise({ definition, folder }: Project, by: string, act: Act = {}): void {
  const decision = checkAuthority(definition.interaction.people, by, act);
  if (decision.allowed) return;
  throw new Problem(
    decision.reason,
    `Pass --by with someone who may, or change ${folder}/policies/interaction.json and commit it.`,
  );
}

const alreadyClosed = ({ id, status, successor }: Obligation): Problem =>
  new Problem(
    `${id} is already ${status}, and an obligation never reopens.`,
    successor ? `It went on as ${successor}.` : "See what is open: regulator obligations",
  );

export function assertOpen(obligation: Obligation): void {
  if (obligation.closing) throw alreadyClosed(obligation);
}

function close(
  { stores }: Project,
  obligation: Obligation,
  closing: Unstamped<Closing>,
  successor?: Unstamped<Opening>,
): void {
  if (!stores.regulatory.close(obligation.id, closing, successor)) throw alreadyClosed(obligation);
}

export interface Resolution {
  by: string;
  disposition: Disposition;
  rationale?: string;
  answer?: string;
}

/** Returns the units that waited on it. One that is busy takes the decision up at its next step. */
export async function resolve(project: Project, obligation: Obligation, resolution: Resolution): Promise<string[]> {
  authorise(project, resolution.by, { resolves: obligation, disposition: resolution.disposition });
  close(project, obligation, { ...resolution, status: "resolved" });
  const waiting = project.stores.units.all().filter((unit) => awaitedBy(project, unit)?.id === obligation.id);
  for (const { id } of waiting) {
    await underLease(project, id, async (records) => {
      release(project, records);
      const { next } = records.unit();
      if (next.step === "abort") await abort(project, records, next.reason);
    });
  }
  return waiting.map(({ id }) => id);
}

export const answer = (project: Project, obligation: Obligation, by: string, text: string): Promise<string[]> =>
  resolve(project, obligation, { by, answer: text, disposition: isYes(text) ? "accepted" : "rework" });

export function acknowledge(project: Project, obligation: Obligation, by: string): void {
  authorise(project, by);
  if (!project.stores.regulatory.acknowledge(obligation.id, by)) throw alreadyClosed(obligation);
}

/** The successor keeps the veto, and only a person closes it. Returns its id. */
export function escalate(
  project: Project,
  obligation: Obligation,
  by: string,
  consumer: Consumer,
  rationale?: string,
): string {
  authorise(project, by, { asS5: obligation.consumer === "S5" && consumer !== "S5" });
  const { status: _status, closing: _closing, successor: _successor, clearedBy: _clearedBy, ...opening } = obligation;
  const id = freshId("ob");
  close(project, obligation, { status: "escalated", by, rationale }, { ...opening, id, consumer });
  return id;
}

/** Deciding on a unit directly takes as much authority as resolving what it could be waiting on. */
function authoriseOver(project: Project, id: string, by: string): Obligation[] {
  const owed = project.stores.regulatory.open().filter((o) => isOwedBy(id, o) && o.blocks && !o.clearedBy);
  const unit = { id: `a decision on unit ${id}`, severity: "blocking", consumer: "human" } as const;
  for (const resolves of [...owed, unit]) authorise(project, by, { resolves });
  return owed;
}

export function abortUnit(project: Project, id: string, by: string, rationale?: string): Promise<Unit> {
  authoriseOver(project, id, by);
  const work = async (records: LeasedUnit): Promise<Unit> => {
    const unit = records.unit();
    if (isFinished(unit)) throw new Problem(`Unit ${id} is already ${unit.status}.`, `See: regulator unit show ${id}`);
    const reason = joined(": ", `by ${by}`, rationale);
    records.update({ next: { step: "abort", reason } });
    return abort(project, records, reason);
  };
  return insistOnLease(project, id, work, true);
}

export const needsAttempt = ({ next }: Unit): boolean => next.step === "dispatch" || next.step === "route";

/** Has a blocked unit's branch audited as it stands, in place of its next attempt. */
export function auditAgain(project: Project, records: LeasedUnit): void {
  release(project, records);
  const unit = records.unit();
  if (!needsAttempt(unit)) return;
  if (unit.status !== "blocked" || !records.lastReport()) {
    const remedy = `Run it (regulator run), or hand it in yourself: regulator unit finish ${unit.id}`;
    throw new Problem(`Unit ${unit.id} has no report to audit.`, remedy);
  }
  if (!vetoOn(project, records.contract(), "close")) records.update({ next: { step: "verify" } });
}

function lastCloseout({ stores }: Project, { id, status, revision, next }: Unit): Verdict {
  const verdict = stores.audit
    .all(`"unit":"${id}"`)
    .findLast((entry) => entry.type === "verdict" && entry.unit === id && entry.stage === "closeout");
  if (status === "blocked" && next.step !== "abort" && verdict?.type === "verdict" && verdict.revision === revision)
    return verdict;
  throw new Problem(
    `Unit ${id} is ${status}, with no audit that waits for a person.`,
    `See: regulator unit show ${id}`,
  );
}

/** Accepts, or rejects, one criterion at the audited revision. Returns the checks that still stand in the way. */
export function accept(
  project: Project,
  id: string,
  criterion: string,
  accepted: boolean,
  by: string,
  rationale?: string,
): Promise<string[]> {
  const owed = authoriseOver(project, id, by);
  return insistOnLease(project, id, async (records) => {
    release(project, records);
    const unit = records.unit();
    const other = awaitedBy(project, unit);
    if (other && !isOwedBy(id, other)) {
      throw new Problem(
        `Unit ${id} first waits on ${other.id}.`,
        `See: regulator obligation show ${other.id}`,
        EXIT.waiting,
      );
    }
    const { checks, revision } = lastCloseout(project, unit);
    const unmet = checks.filter((finding) => isFailing(finding) || finding.result === "pending");
    const open = unmet.filter(({ acceptable }) => acceptable).map(({ name }) => name);
    if (!open.includes(criterion)) {
      const remedy = open.length > 0 ? `You may accept: ${listed(open)}` : `See: regulator unit evidence ${id}`;
      throw new Problem(`${criterion} is not a person's to accept here.`, remedy);
    }
    project.stores.audit.append({
      type: "acceptance",
      at: now(),
      unit: id,
      criterion,
      revision,
      accepted,
      by,
      rationale,
    });
    const criteria = accepted
      ? [...new Set([...unit.accepted, criterion])]
      : unit.accepted.filter((name) => name !== criterion);
    const left = unmet.map(({ name }) => name).filter((name) => !criteria.includes(name));
    records.update({ accepted: criteria });
    if (accepted && left.length > 0) return left;
    // Closed first: after a crash here, the unit is released by the closing instead.
    const disposition = accepted ? "accepted" : "rework";
    for (const obligation of owed) close(project, obligation, { status: "resolved", by, disposition, rationale });
    const hint = joined(": ", `${by} rejected ${criterion}`, rationale);
    if (accepted) records.update({ next: { step: "verify" }, reason: "accepted" });
    else records.update({ next: { step: "dispatch", briefing: { hint, mergeBase: true } }, reason: oneLine(hint) });
    return left;
  });
}
