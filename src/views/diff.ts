// What each unit changed: its landing, or else its worktree, branch or kept ref. Nothing here is redacted: the caller does that.

import { commitBefore } from "../landing/commits.ts";
import type { Installation } from "../loop/context.ts";
import { latestVerdictToAccept } from "../loop/release.ts";
import { Problem } from "../protocol/errors.ts";
import type { Unit } from "../protocol/execution.ts";
import { freshId } from "../protocol/ids.ts";
import type { Stores } from "../stores/index.ts";
import { readIfThere } from "../system/files.ts";
import { branchOf, type Repo } from "../system/repo.ts";
import { changeSoFar, PATCH } from "../worktree/change.ts";
import type { Size } from "./types.ts";

type Landing = Pick<Unit, "id" | "landed" | "pullRequest">;

/** These keep a command line within the system's limit. */
const COMMITS_AT_ONCE = 1000;
const PATHS_AT_ONCE = 200;

type OnLine = (line: string) => void;
type OnLineOfUnit = (id: string, line: string) => void;

/** One git reads many commits. `unitByCommit` says whose landing each of them is. */
async function eachLineOfCommits(
  repo: Repo,
  unitByCommit: Map<string, string>,
  format: string[],
  onLine: OnLineOfUnit,
): Promise<void> {
  // The line that begins each commit has a random mark, which no file can hold.
  const mark = freshId("landing");
  const log = ["log", "--no-walk", "--ignore-missing", "--diff-merges=first-parent", `--format=tformat:${mark}%H`];
  const commits = [...unitByCommit.keys()];
  let currentUnit: string | undefined;
  for (let start = 0; start < commits.length; start += COMMITS_AT_ONCE) {
    const batch = commits.slice(start, start + COMMITS_AT_ONCE);
    await repo.git.eachLine([...log, ...format, "--end-of-options", ...batch, "--"], (line) => {
      if (line.startsWith(mark)) currentUnit = unitByCommit.get(line.slice(mark.length));
      else if (currentUnit !== undefined) onLine(currentUnit, line);
    });
  }
}

/** Gives `onLine` what git's `format` options print of each landing. A commit that this clone lacks gives no line. */
export async function eachLineOfLandings(
  repo: Repo,
  units: Landing[],
  format: string[],
  onLine: OnLineOfUnit,
): Promise<void> {
  const unitByCommit = new Map<string, string>();
  for (const { id, landed, pullRequest } of units) {
    if (!landed) continue;
    if (!pullRequest) {
      unitByCommit.set(landed, id);
      continue;
    }
    // A pull request may have landed as several commits, so it needs a diff of its own.
    const isInThisClone = (await repo.resolve(`${landed}^`)) !== undefined;
    if (!isInThisClone) continue;
    const before = await commitBefore(repo, landed);
    await repo.git.eachLine(["diff", ...format, before, landed, "--"], (line) => onLine(id, line));
  }
  await eachLineOfCommits(repo, unitByCommit, format, onLine);
}

/** `--numstat` gives a dash for a binary file, which so counts as a file with no lines. */
const lineCount = (field: string): number => (field === "-" ? 0 : Number(field));

/** By unit. */
export async function sizesOf(repo: Repo, units: Landing[]): Promise<Map<string, Size>> {
  const sizes = new Map<string, Size>();
  await eachLineOfLandings(repo, units, ["--numstat", "--find-renames", "--no-textconv"], (id, line) => {
    const [, added, removed] = /^(\d+|-)\t(\d+|-)\t/.exec(line) ?? [];
    if (added === undefined || removed === undefined) return;
    const size = sizes.getOrInsert(id, { files: 0, added: 0, removed: 0 });
    size.files++;
    size.added += lineCount(added);
    size.removed += lineCount(removed);
  });
  return sizes;
}

/** The files that a person is being asked to accept. */
function pathsToAccept(stores: Stores, id: string): string[] {
  if (stores.units.of(id).unit().next.step !== "wait") return [];
  const pending = latestVerdictToAccept(stores, id)?.checks.filter(({ result }) => result === "pending") ?? [];
  return pending.flatMap(({ files = {} }) => Object.keys(files)).slice(0, PATHS_AT_ONCE);
}

type UnitToDiff = Landing & Pick<Unit, "attempts" | "kept">;

/** The diff of `revisions`, with that of `firstPaths` ahead of the rest. */
async function eachLineOfPatch(repo: Repo, revisions: string[], firstPaths: string[], onLine: OnLine): Promise<void> {
  const diff = ["diff", ...PATCH, ...revisions, "--"];
  if (firstPaths.length > 0)
    await repo.git.eachLine([...diff, ...firstPaths.map((path) => `:(literal)${path}`)], onLine);
  await repo.git.eachLine([...diff, ...firstPaths.map((path) => `:(literal,exclude)${path}`)], onLine);
}

/** From the patch that was saved when the attempt ended, or else from the commit that the attempt reported. */
async function eachLineOfEarlierAttempt(
  { repo, stores, base }: Installation,
  { id, landed }: UnitToDiff,
  attempt: number,
  onLine: OnLine,
): Promise<void> {
  const records = stores.units.of(id);
  const savedPatch = readIfThere(records.patchPath(attempt));
  if (savedPatch === "") return;
  if (savedPatch !== undefined) {
    for (const line of savedPatch.split("\n")) onLine(line);
    return;
  }
  const reported = records.reports().find((report) => report.attempt === attempt)?.revision;
  if (!reported)
    throw new Problem(`What attempt ${attempt} left is not on record.`, `See the latest: regulator unit diff ${id}`);
  const baseWithoutUnit = landed ? `${landed}^` : await base.tip();
  await eachLineOfPatch(repo, [`${baseWithoutUnit}...${reported}`], [], onLine);
}

/** What to give `git diff` for the unit's change as it stands. Nothing, if the unit has no work anywhere. */
async function revisionsOfChange(installation: Installation, unit: UnitToDiff): Promise<string[] | undefined> {
  const { repo, stores, base, workspaceOf } = installation;
  const { id, landed, kept } = unit;
  if (landed) return [await commitBefore(repo, landed), landed];
  const workspace = workspaceOf(stores.units.of(id).contract());
  if (workspace.exists) return changeSoFar(workspace);
  const ref = (await repo.tipOf(branchOf(id))) ? workspace.ref : kept;
  return ref ? [`${await base.tip()}...${ref}`] : undefined;
}

/** The unit's change as an earlier attempt left it or, for the latest, as it stands. Files to be accepted come first. */
export async function eachLineOfDiff(
  installation: Installation,
  unit: UnitToDiff,
  attempt: number,
  onLine: OnLine,
): Promise<void> {
  if (attempt < unit.attempts) return eachLineOfEarlierAttempt(installation, unit, attempt, onLine);
  const firstPaths = pathsToAccept(installation.stores, unit.id);
  const revisions = await revisionsOfChange(installation, unit);
  if (revisions) await eachLineOfPatch(installation.repo, revisions, firstPaths, onLine);
}
