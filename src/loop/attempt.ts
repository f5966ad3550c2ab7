// The start and the end of an attempt.
import { Interrupted } from "../checks/command.ts";
import { Workspace } from "../checks/workspace.ts";
import type { Project } from "../definition/project.ts";
import { wordsOf } from "../gates/release.ts";
import { vetoes } from "../gates/routing.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Attempt, Briefing, Failure, Unit } from "../protocol/execution.ts";
import type { Obligation } from "../protocol/regulatory.ts";
import { clip, joined, listed, now, oneLine } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import type { Loop } from "./context.ts";
import { vetoOn } from "./standing.ts";

const RESUMED = "This attempt was interrupted. Its files are as it left them: see what is done, then go on.";

/** An interrupted attempt resumes under its own number, and is not counted twice. */
export function beginAttempt(records: LeasedUnit, worker: { host: string; lacked: string[] }): Unit {
  const { next, attempts, spent } = records.unit();
  const more = next.step === "dispatch" && next.resume ? 0 : 1;
  return records.update({
    status: "dispatched",
    attempts: attempts + more,
    spent: spent + more,
    worker: { ...worker, startedAt: now() },
    next: { step: "session", briefing: "briefing" in next ? next.briefing : {} },
    reason: undefined,
  });
}

/** Records how the attempt under way ended, unless a run that then crashed has already done so. */
export function endAttempt(records: LeasedUnit, outcome: Attempt["outcome"], detail?: string): void {
  const { status, worker, attempts: attempt, version } = records.unit();
  if (status !== "dispatched" || !worker) return;
  const last = records.attempts().at(-1);
  if (last?.startedAt === worker.startedAt && last.outcome === outcome) return;
  records.addAttempt({ attempt, version, outcome, detail: detail && clip(detail, 2000), ...worker, endedAt: now() });
}

export function block(records: LeasedUnit, failure: Failure): void {
  endAttempt(records, failure.cause, failure.detail);
  const reason = `${failure.cause}: ${oneLine(failure.detail.split("\n")[0] ?? "", 400)}`;
  records.update({ status: "blocked", next: { step: "route", failure }, reason });
}

/** The question that paused the latest attempt. */
export const questionOf = ({ stores }: Project, { id, attempts }: Unit): Obligation | undefined =>
  stores.regulatory
    .of(id)
    .findLast(
      ({ interaction, blocks, attempt, closing }) =>
        interaction && blocks && attempt === attempts && !closing?.inSession,
    );

/** For a session that was cut off. It goes to be verified if it had already ended itself, and otherwise resumes. */
export function pickUp(project: Project, records: LeasedUnit): void {
  const unit = records.unit();
  const { next, version, attempts } = unit;
  if (next.step !== "session") return;
  if (questionOf(project, unit) || records.report(version, attempts) || records.ledger(attempts).exhausted) {
    records.update({ next: { step: "verify" } });
    return;
  }
  endAttempt(records, "interrupted");
  records.update({ next: { step: "dispatch", briefing: next.briefing, resume: true }, reason: "interrupted" });
}

/** Opens the worktree, with the base merged in if the briefing says so. Returns what to say of any conflicts. */
export async function openWorktree(
  workspace: Workspace,
  base: string,
  { mergeBase }: Briefing,
): Promise<string | undefined> {
  const existed = workspace.exists;
  await workspace.open(base);
  const conflicts = mergeBase && existed ? await workspace.mergeIn(base) : [];
  return conflicts.length > 0
    ? `The base was merged in, with conflicts to resolve in: ${listed(conflicts, 50)}`
    : undefined;
}

/** What people have said on whatever held the unit. Each session starts afresh, so every attempt is told. */
function wordsFor({ stores }: Project, { unitId: unit, dependsOn, version }: Contract, since: string): string[] {
  const held = (o: Obligation): boolean =>
    vetoes({ ...o, closing: undefined }, { unit, dependsOn, to: "dispatch", now: Date.now() });
  return stores.regulatory
    .all()
    .filter((o) => o.closing && o.closing.at > since && (o.unit === unit || held(o)))
    .flatMap((o) => wordsOf(o, version) ?? []);
}

export async function dispatch(loop: Loop, records: LeasedUnit, interrupt: AbortSignal): Promise<void> {
  const { project, dispatcher, progress } = loop;
  const signal = AbortSignal.any([interrupt, loop.outOfMoney]);
  const contract = records.contract();
  const { next, createdAt } = records.unit();
  // Either may have come while it waited for a slot.
  if (signal.aborted || next.step !== "dispatch" || vetoOn(project, contract, loop.alone ? "alone" : "dispatch"))
    return;

  const unit = beginAttempt(records, dispatcher.describe(contract));
  progress.step(unit, "starting");
  progress.note(`attempt ${unit.attempts}${next.resume ? " resumes" : `: ${unit.title}`}`, unit.id);
  const conflicts = await openWorktree(new Workspace(project, contract), project.baseRef, next.briefing);
  const resumed = next.resume && records.ledger(unit.attempts).turns > 0;
  const words = wordsFor(project, contract, createdAt);
  await dispatcher
    .dispatch({
      contract,
      attempt: unit.attempts,
      lease: records.lease,
      hint: joined("\n\n", ...words, next.briefing.hint, conflicts, resumed && RESUMED) || undefined,
      signal,
      onTool: (tool) => progress.step(unit, tool),
      onUsage: (usage) => progress.spend(unit.id, usage),
    })
    .catch((error) => {
      if (!(error instanceof Interrupted)) throw error;
    });
  if (signal.aborted) pickUp(project, records);
  else records.update({ next: { step: "verify" } });
}
