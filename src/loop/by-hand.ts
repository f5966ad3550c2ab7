// Work by hand. It is an attempt like any other, whose lease stays with a person between commands.

import { join } from "node:path";
import { steerText } from "../gates/told.ts";
import { EXIT, Problem } from "../protocol/errors.ts";
import { note } from "../protocol/events.ts";
import type { Unit } from "../protocol/execution.ts";
import { type Claims, reportOf } from "../protocol/report.ts";
import { joined, listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { statOf } from "../system/files.ts";
import { mergingIn } from "../worktree/notes.ts";
import { open, relocate } from "../worktree/open.ts";
import { save } from "../worktree/save.ts";
import { noteOutput } from "../worktree/setup.ts";
import { snapshot } from "../worktree/snapshot.ts";
import { describeLeftOutFiles } from "../worktree/survey.ts";
import type { Workspace } from "../worktree/workspace.ts";
import { holdIfDependencyAborted } from "./close.ts";
import type { Using } from "./context.ts";
import { beginAttempt, openWorktree, saveLastAttemptsPatch } from "./dispatch.ts";
import { recall } from "./recall.ts";
import { release } from "./release.ts";
import { standingOf, vetoOn } from "./standing.ts";

/** After this, a run may take the unit up. */
export const HAND_LEASE_MS = 7 * 86_400_000;

/** A person's commit takes pictures and data sets too. They would learn too late that one had been left out. */
export const HAND_WISHES = { despite: ["binary", "large", "many"] } as const;

function assertFreeToWork(stores: Stores, records: LeasedUnit): void {
  const unit = records.unit();
  const { id, next, status } = unit;
  const standing = standingOf(stores, unit, true);
  const veto = standing.is === "held" ? standing.by : vetoOn(stores.regulatory, records.contract(), "alone");
  if (veto) {
    const remedy = `See: regulator obligation show ${veto.id}`;
    throw new Problem(`Unit ${id} is held by ${veto.id}: ${veto.subject}`, remedy, EXIT.waiting);
  }
  if (standing.is === "behind")
    throw new Problem(`Unit ${id} depends on ${listed(standing.units)}.`, "Finish those first.");
  if (next.step === "none") throw new Problem(`Unit ${id} is ${status}.`, "Give new work a new id.");
  if (next.step === "land" || next.step === "abort")
    throw new Problem(`Unit ${id} is ${status}.`, "Let it finish: regulator run");
}

/** In the middle of these, the worktree holds only a part of the person's work. */
function assertNotRebasing({ gitDir, dir }: Workspace): void {
  if (!["rebase-merge", "rebase-apply", "sequencer"].some((name) => statOf(join(gitDir, name)))) return;
  throw new Problem(`A rebase or a cherry-pick is under way in ${dir}.`, "Finish it, or abort it: see git status");
}

/** `lacked` names the session-side regulators that work by hand goes without. */
async function beginAttemptByHand(
  parts: Using<"stores" | "workspaceOf">,
  records: LeasedUnit,
  lacked: string[],
): Promise<void> {
  await saveLastAttemptsPatch(parts, records);
  beginAttempt(records, { host: "hand", lacked });
}

/** Makes sure that an attempt is under way and its worktree open. */
export async function takeInHand(
  parts: Using<"stores" | "base" | "workspaceOf" | "emit">,
  records: LeasedUnit,
  lacked: string[],
  /** Whether the worktree goes into the repository, where the person's editor is. */
  inside = false,
): Promise<Workspace> {
  const { stores, workspaceOf, emit } = parts;
  release(stores, records);
  holdIfDependencyAborted(stores, records);
  assertFreeToWork(stores, records);
  const contract = records.contract();
  const { id, next, version, attempts } = records.unit();
  const isUnderWay = next.step === "session" && !records.report(version, attempts);
  if (!isUnderWay) await beginAttemptByHand(parts, records, lacked);
  const conflicted = next.step === "route" && next.failure.cause === "conflict";
  const mergeBase = conflicted || (next.step === "dispatch" && next.briefing.mergeBase);
  const workspace = workspaceOf(contract);
  relocate(workspace, inside);
  await open(workspace);
  if (mergeBase) assertNotRebasing(workspace);
  // The merge commits first, and must not leave out what the person's own hand-in would take.
  if (mergeBase && !mergingIn(workspace)) await snapshot(workspace, undefined, HAND_WISHES);
  const mergeNotice = await openWorktree(workspace, { mergeBase });
  if (mergeNotice) emit(note(mergeNotice, id));
  return workspace;
}

export const isHandedIn = ({ next }: Unit): boolean => ["verify", "land", "none"].includes(next.step);

/** A person may go on editing while their work waits to land. What they handed in before must then not land. */
export async function recallIfEdited(
  parts: Using<"stores" | "base" | "workspaceOf">,
  records: LeasedUnit,
  lacked: string[],
): Promise<void> {
  const { next, title } = records.unit();
  if (next.step !== "verify" && next.step !== "land") return;
  const workspace = parts.workspaceOf(records.contract());
  const report = records.lastReport();
  if (!report || !workspace.exists) return;
  assertNotRebasing(workspace);
  await open(workspace);
  const { head } = await snapshot(workspace, title, HAND_WISHES);
  const handedIn = next.step === "land" ? records.unit().revision : report.revision;
  if (head === handedIn) return;
  recall(parts.stores.regulatory, records, "edited by hand");
  // The attempt begins here, so that the unit stays with the person even if something holds it.
  await beginAttemptByHand(parts, records, lacked);
}

/** Commits what is in the worktree and reports it, as a session would. Returns what to tell the person. */
export async function handIn(
  { runner, verifier, signal }: Using<"runner" | "verifier" | "signal">,
  records: LeasedUnit,
  workspace: Workspace,
  claims: Claims,
): Promise<string> {
  const { attempts: attempt, title } = records.unit();
  assertNotRebasing(workspace);
  await noteOutput(workspace, verifier, signal);
  const saved = await save(workspace, runner, signal, title, HAND_WISHES);
  // Words that came while the person held the unit are for them, and must not send it to a model.
  const steers = records.hear();
  records.saveReport(reportOf(records.contract(), { attempt, revision: saved.head, author: "person" }, claims));
  records.apply({ is: "handed-in" });
  return joined("\n", ...steers.map(steerText), ...describeLeftOutFiles(saved.leftOut), saved.failure);
}
