// A person's decisions. Each is checked against the interaction policy before anything is recorded.
import type { Project } from "../definition/project.ts";
import { type Act, checkAuthority, isYes } from "../gates/authority.ts";
import { isFailing } from "../gates/verdict.ts";
import type { Verdict } from "../protocol/audit.ts";
import { Problem } from "../protocol/errors.ts";
import { isFinished, type Unit } from "../protocol/execution.ts";
import type { Closing, Consumer, Disposition, Obligation, Opening } from "../protocol/regulatory.ts";
import { freshId, joined, listed, now } from "../protocol/text.ts";
import type { Unstamped } from "../stores/regulatory.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { abort, isOwedBy } from "./abort.ts";
import { block } from "./attempt.ts";
import { insistOnLease, underLease } from "./lease.ts";
import { release } from "./route.ts";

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

function waitsOn({ stores }: Project, { unit: id, id: wanted }: Obligation): boolean {
  const records = stores.units.of(id ?? "");
  const next = records.exists ? records.unit().next : undefined;
  const waited = next && "obligation" in next ? next.obligation : undefined;
  return waited !== undefined && stores.regulatory.latest(waited)?.id === wanted;
}

/** Applies a decision at once where it can. A unit that is busy takes it up at its next step. */
async function settle(project: Project, id: string | undefined): Promise<void> {
  if (!id || !project.stores.units.of(id).exists) return;
  await underLease(project, id, async (records) => {
    release(project, records);
    const { next } = records.unit();
    if (next.step === "abort") await abort(project, records, next.reason);
  });
}

export interface Resolution {
  by: string;
  disposition: Disposition;
  rationale?: string;
  answer?: string;
}

export async function resolve(project: Project, obligation: Obligation, resolution: Resolution): Promise<void> {
  const { by, disposition, rationale } = resolution;
  authorise(project, by, { resolves: obligation, disposition });
  const { unit } = obligation;
  // A unit that waits for its next contract version is still named by an open obligation.
  const awaitsVersion = disposition === "replan" && waitsOn(project, obligation);
  const successor: Unstamped<Opening> = {
    ...{ id: freshId("ob"), unit, subject: "Waits for the next version of its contract", detail: rationale },
    ...{ concern: "recovery-decision", consumer: "S3", severity: "blocking", blocks: true, holds: "unit" },
  };
  close(project, obligation, { ...resolution, status: "resolved" }, awaitsVersion ? successor : undefined);
  await settle(project, unit);
}

export const answer = (project: Project, obligation: Obligation, by: string, text: string): Promise<void> =>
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

export function abortUnit(project: Project, id: string, by: string, rationale?: string): Promise<Unit> {
  authorise(project, by);
  const work = (records: LeasedUnit): Promise<Unit> => {
    const unit = records.unit();
    if (isFinished(unit)) throw new Problem(`Unit ${id} is already ${unit.status}.`, `See: regulator unit show ${id}`);
    const reason = joined(": ", `by ${by}`, rationale);
    records.update({ next: { step: "abort", reason } });
    return abort(project, records, reason);
  };
  return insistOnLease(project, id, work, true);
}

function lastCloseout({ stores }: Project, { id, status, revision }: Unit): Verdict {
  const verdict = stores.audit
    .all(`"unit":"${id}"`)
    .findLast((entry) => entry.type === "verdict" && entry.unit === id && entry.stage === "closeout");
  if (status === "blocked" && verdict?.type === "verdict" && verdict.revision === revision) return verdict;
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
  const { audit, regulatory } = project.stores;
  const owed = regulatory.open().filter((o) => isOwedBy(id, o) && o.clearedBy !== "recovery");
  const disposition = accepted ? "accepted" : "rework";
  for (const resolves of [undefined, ...owed]) authorise(project, by, { resolves, disposition });

  return insistOnLease(project, id, async (records) => {
    const unit = records.unit();
    const { checks, revision } = lastCloseout(project, unit);
    const unmet = checks.filter((finding) => isFailing(finding) || finding.result === "pending");
    const open = unmet.filter(({ acceptable }) => acceptable).map(({ name }) => name);
    if (!open.includes(criterion)) {
      const remedy = open.length > 0 ? `You may accept: ${listed(open)}` : `See: regulator unit evidence ${id}`;
      throw new Problem(`${criterion} is not a person's to accept here.`, remedy);
    }
    audit.append({ type: "acceptance", at: now(), unit: id, criterion, revision, accepted, by, rationale });
    const criteria = accepted
      ? [...new Set([...unit.accepted, criterion])]
      : unit.accepted.filter((name) => name !== criterion);
    const left = unmet.map(({ name }) => name).filter((name) => !criteria.includes(name));
    records.update({ accepted: criteria });
    if (accepted && left.length > 0) return left;
    // Closed first: after a crash here, the unit is released by the closing instead.
    for (const obligation of owed) close(project, obligation, { status: "resolved", by, disposition, rationale });
    if (accepted) records.update({ next: { step: "verify" }, reason: "accepted" });
    else block(records, { cause: "check-failure", detail: joined(": ", `${by} rejected ${criterion}`, rationale) });
    return left;
  });
}
