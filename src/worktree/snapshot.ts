// Commits a worktree as it stands. The harness makes the commits, so a unit needs no write access to git.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { isUnderAny } from "../gates/paths.ts";
import { Problem } from "../protocol/errors.ts";
import { listed, pathsOf } from "../protocol/text.ts";
import { contains, makeCommit } from "../system/commits.ts";
import { statOf } from "../system/files.ts";
import { branchOf } from "../system/repo.ts";
import { moveShownBranch } from "../system/sandbox/git-view.ts";
import { onPaths, stage, treeWith, updateIndex } from "../system/staging.ts";
import { isNew, type StatusEntry } from "../system/status.ts";
import { forkOf } from "./fork.ts";
import { mergingIn, note, notesOf } from "./notes.ts";
import { type LeftOut, mayHoldWork, type Survey, survey, type Wishes } from "./survey.ts";
import type { Workspace } from "./workspace.ts";

const MARKERS = /^(<{7}|>{7}|\|{7})( .*)?$/gm;
/** The trailer by which the harness's commits on a unit's branch are told from a person's. None of them lands. */
export const CHECKPOINT = "Regulator-Checkpoint";

export interface Snapshot {
  head: string;
  paths: string[];
  leftOut: LeftOut[];
}

/** Adds `head`, with those files, to the history of the kept ref. */
export async function keep(workspace: Workspace, head: string, files: StatusEntry[]): Promise<void> {
  const { repo, git, keptRef, unitId } = workspace;
  const parents = [head, ...(await repo.refs(keptRef, "%(objectname)"))];
  const message = `Keep work of unit ${unitId} that did not land\n\n${CHECKPOINT}: ${unitId}`;
  await git.run([
    "update-ref",
    keptRef,
    await makeCommit(repo, await treeWith(git, head, files), parents, message, false),
  ]);
}

/** A survey by the unit's holder. If `HEAD` has left the unit's branch, the branch follows, and what it had is kept. */
export async function surveyOnBranch(workspace: Workspace, wishes?: Wishes): Promise<Survey> {
  const { repo, git, ref } = workspace;
  const found = await survey(workspace, wishes);
  if (found.branch === branchOf(workspace.unitId)) return found;
  const branchTip = await repo.resolve(ref);
  if (branchTip && !(await contains(repo, found.head, branchTip))) await keep(workspace, branchTip, []);
  await git.run(["update-ref", ref, found.head]);
  await git.run(["symbolic-ref", "HEAD", ref]);
  return found;
}

/**
 * What lands must not depend on when checkpoints were made. So if anything has changed, the new files that earlier
 * snapshots took unasked are new again, and meet the ignore rules, the attributes and the limits as they now are.
 */
async function surveyAfresh(workspace: Workspace, found: Survey, wishes?: Wishes): Promise<Survey> {
  const { head, taken, leftOut } = found;
  const { unasked } = notesOf(workspace);
  if (taken.length === 0 || unasked.length === 0 || mergingIn(workspace)) return found;
  const changes = await workspace.repo.changes(await forkOf(workspace, head), head);
  const added = new Set(pathsOf(changes.filter(({ status }) => status === "added")));
  const decided = new Set(pathsOf([...leftOut, ...taken.filter(({ staged }) => staged)]));
  await updateIndex(workspace.git, ["--force-remove"], [...added.intersection(new Set(unasked)).difference(decided)]);
  return survey(workspace, wishes);
}

/** A file may be about conflicts, so the markers that one of `sides` has there do not count. */
async function hasNewMarkers({ repo, dir }: Workspace, path: string, sides: string[]): Promise<boolean> {
  if (!statOf(join(dir, path))?.isFile()) return false;
  const markers = readFileSync(join(dir, path), "utf8").match(MARKERS);
  if (!markers) return false;
  const texts = (await Promise.all(sides.map((side) => repo.textsAt(side, [path])))).flat();
  const old = new Set(texts.flatMap((text) => text.match(MARKERS) ?? []));
  return markers.some((marker) => !old.has(marker));
}

async function assertResolved(workspace: Workspace, { head, taken }: Survey): Promise<void> {
  const merging = mergingIn(workspace);
  const ofMerge = merging ? notesOf(workspace).conflicted : [];
  const marked: string[] = [];
  for (const path of new Set([...ofMerge, ...pathsOf(taken.filter(({ state }) => state === "conflicted"))]))
    if (await hasNewMarkers(workspace, path, merging ? [head, merging] : [head])) marked.push(path);
  if (marked.length > 0) throw new Problem(`Conflict markers remain in ${listed(marked)}.`, "Resolve them first.");
}

function noteSurvey(workspace: Workspace, { taken, unasked, leftOut }: Survey, { paths = [] }: Wishes = {}): void {
  const { setupWrote, unasked: earlier } = notesOf(workspace);
  const staged = new Set(pathsOf(taken.filter((entry) => entry.staged)));
  const stillUnasked = earlier.filter((path) => !staged.has(path) && !isUnderAny(path, paths));
  // A file that has been taken is the unit's from now on.
  if (setupWrote) for (const { path } of taken) delete setupWrote[path];
  const stranded = leftOut.filter(mayHoldWork).map(({ shown }) => shown);
  const nested = pathsOf(leftOut.filter(({ reason }) => reason === "nested"));
  note(workspace, {
    setupWrote,
    stranded: [...new Set(stranded)],
    nested,
    unasked: [...new Set([...stillUnasked, ...unasked])],
  });
}

/** Puts `tree` on the unit's branch, after `head`. That ends a merge which is under way. */
export async function checkpoint(workspace: Workspace, head: string, tree: string, message: string): Promise<string> {
  const { repo, git, ref, stores, unitId } = workspace;
  const merging = mergingIn(workspace);
  if (!merging && tree === (await repo.treeOf(head))) return head;
  const text = `${stores.home.secrets.redact(message)}\n\n${CHECKPOINT}: ${unitId}`;
  const commit = await makeCommit(repo, tree, merging ? [head, merging] : [head], text, false);
  await git.run(["update-ref", ref, commit, head]);
  moveShownBranch(workspace, ref, commit);
  if (merging) await git.run(["merge", "--quit"]);
  return commit;
}

/** It throws while a path that had a conflict still has markers. */
export async function snapshot(
  workspace: Workspace,
  message = "Save work in progress",
  wishes?: Wishes,
): Promise<Snapshot> {
  const { git } = workspace;
  const sinceHead = await surveyOnBranch(workspace, wishes);
  await assertResolved(workspace, sinceHead);
  const found = await surveyAfresh(workspace, sinceHead, wishes);
  noteSurvey(workspace, found, wishes);
  const { head, taken, leftOut } = found;
  const merging = mergingIn(workspace);
  if (taken.length === 0 && !merging) return { head, paths: [], leftOut };
  if (!merging) await onPaths(git, ["reset", "--quiet"], pathsOf(leftOut.filter(({ staged }) => staged)));
  const commit = await checkpoint(workspace, head, await stage(git, taken), message);
  const paths = new Set(pathsOf(sinceHead.taken)).difference(new Set(pathsOf(leftOut.filter(isNew))));
  return { head: commit, paths: commit === head ? [] : [...paths], leftOut };
}
