// The dispatch step: prepares a worktree and a briefing, and runs one attempt's session.

import { SNIFFED_BYTES } from "../gates/left-out.ts";
import { Interrupted } from "../protocol/errors.ts";
import { note, step } from "../protocol/events.ts";
import type { Briefing, Unit } from "../protocol/execution.ts";
import { clip, joined, listed, now } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { writeDurably } from "../system/files.ts";
import { changeSoFar, PATCH } from "../worktree/change.ts";
import { mergeIn } from "../worktree/merge.ts";
import { mergingIn } from "../worktree/notes.ts";
import { open } from "../worktree/open.ts";
import { dropInstalled } from "../worktree/setup.ts";
import type { Workspace } from "../worktree/workspace.ts";
import { askInSession } from "./ask-kernel.ts";
import { describeDependencies, describeOldFailures, wordsFor } from "./briefing.ts";
import type { Loop, Using } from "./context.ts";
import { endCutOffSession } from "./recall.ts";
import { standingOf } from "./standing.ts";

const LONGEST_PATCH = 5_000_000;
const MOST_CONFLICTS = 50;
const HAS_PULL_REQUEST =
  "This unit has a pull request. Your summary replaces its description, so describe the whole change.";
const RESUMED = "This attempt was interrupted. Its files are as it left them: see what is done, then go on.";

/** `stop` aborts on an interrupt, a recall or a lost lease. */
export async function runAttempt(loop: Loop, records: LeasedUnit, stop: AbortSignal): Promise<void> {
  const { settings, stores, dispatcher, emit } = loop;
  const signal = AbortSignal.any([stop, loop.outOfMoney]);
  const contract = records.contract();
  const pushedCommits = await loop.team?.pulls.beforeAttempt(records);
  const { next } = records.unit();
  await saveLastAttemptsPatch(loop, records);
  // An interrupt or a veto may have come while the unit waited for a session slot.
  if (signal.aborted || next.step !== "dispatch") return;
  if (standingOf(stores, records.unit(), loop.alone).is === "held") return;

  const unit = beginAttempt(records, dispatcher.describe(contract));
  const { id, attempts: attempt } = unit;
  emit(step(id, attempt, "starting"));
  emit(note(next.resume ? `attempt ${attempt} resumes` : `attempt ${attempt}: ${unit.title}`, id));
  const mergeNotice = await openWorktree(loop.workspaceOf(contract), next.briefing, pushedCommits);

  const resumesWork = next.resume && records.ledger(attempt).turns > 0;
  const peoplesWords = wordsFor(stores.regulatory, records);
  const hint = joined("\n\n", ...peoplesWords, next.briefing.hint, mergeNotice, resumesWork && RESUMED);
  const notes = joined(
    "\n\n",
    describeOldFailures(await loop.verifier.oldFailures()),
    unit.pullRequest?.stage === "open" && HAS_PULL_REQUEST,
    describeDependencies(stores.units, contract),
  );
  try {
    await dispatcher.dispatch({
      contract,
      attempt,
      lease: records.lease,
      hint: hint || undefined,
      signal,
      emit,
      notes,
      models: next.briefing.stronger || wasStrongerPaused(records) ? settings.config.stronger : undefined,
      judge: (suite, commit, sessionEnded) => askInSession(loop, records, suite, commit, sessionEnded),
    });
  } catch (error) {
    if (!(error instanceof Interrupted)) throw error;
  }

  if (signal.aborted) return endCutOffSession(stores.regulatory, records);
  records.apply({ is: "handed-in" });
  await dropInstalled(loop.workspaceOf(contract));
}

/** A question costs no attempt, so the stronger models go on once it is answered. */
function wasStrongerPaused(records: LeasedUnit): boolean {
  const decision = records.decisions().at(-1);
  const isForThisVersion = decision?.stronger === true && decision.version === records.unit().version;
  return isForThisVersion && records.attempts().at(-1)?.outcome === "paused";
}

/** Saves the unit's change so far, for people to read, before a new attempt alters it. */
export async function saveLastAttemptsPatch(
  { stores, workspaceOf }: Using<"stores" | "workspaceOf">,
  records: LeasedUnit,
): Promise<void> {
  const { attempts, next } = records.unit();
  const workspace = workspaceOf(records.contract());
  const isResuming = next.step === "dispatch" && next.resume;
  if (attempts === 0 || isResuming || !workspace.exists) return;
  await open(workspace);
  const patch = await workspace.git.run(["diff", ...PATCH, ...(await changeSoFar(workspace)), "--"]);
  writeDurably(records.patchPath(attempts), clip(stores.home.secrets.redact(patch), LONGEST_PATCH), "emptied");
}

/** Every steer so far counts as heard, since an attempt is told them all when it starts. */
export const beginAttempt = (records: LeasedUnit, worker: { host: string; lacked: string[] }): Unit =>
  records.apply({ is: "began", worker: { ...worker, startedAt: now() }, heard: records.steers.all().length });

/**
 * Opens the worktree, and merges in the commits that were pushed to its pull request. The base is merged in after any of
 * those, or if the briefing says so. Returns what the author must be told of that merge, which may be nothing.
 */
export async function openWorktree(
  workspace: Workspace,
  { mergeBase }: Briefing,
  pushedCommits: string[] = [],
): Promise<string> {
  await open(workspace);
  for (const commit of pushedCommits) await mergeIn(workspace, commit);
  if (!mergeBase && pushedCommits.length === 0) return "";
  const { conflicted, putBack } = await mergeIn(workspace);
  return joined(
    "\n",
    conflicted.length > 0 &&
      `The base was merged in, with conflicts to resolve in: ${listed(conflicted, MOST_CONFLICTS)}`,
    ...(await describeUnmarkedConflicts(workspace, conflicted)),
    putBack.length > 0 &&
      `This unit may not change these, so they are now as the base has them: ${listed(putBack, 50)}`,
  );
}

/** Git marks no line where one side deleted the file, or where it is binary. Left alone, the file stays as it now is. */
async function describeUnmarkedConflicts(workspace: Workspace, conflicted: string[]): Promise<string[]> {
  const { repo, ref } = workspace;
  const lines: string[] = [];
  for (const path of conflicted.slice(0, MOST_CONFLICTS)) {
    const [own, bases] = await repo.blobs([`${ref}:${path}`, `${mergingIn(workspace)}:${path}`]);
    if (own && !bases) lines.push(`The base has deleted or moved ${path}. Delete it too, unless it must come back.`);
    if (bases && !own) lines.push(`The base has changed ${path}, so it is back. Delete it again if it must go.`);
    if (own && bases && (await own.slice(0, SNIFFED_BYTES).bytes()).includes(0))
      lines.push(`${path} is binary, so git could not merge it. Check which version it now holds.`);
  }
  return lines;
}
