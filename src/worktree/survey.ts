// The one function that says what becomes of each changed file in a worktree. A file is `taken` into the next commit,
// or `left out` of it for a reason. When the worktree goes, a file that was left out is deleted if it is `disposable`,
// which means setup's or a tool's. Any other is `set aside`: moved to where a person can find it, and named.

import { readlinkSync } from "node:fs";
import { join } from "node:path";
import {
  foldersOf,
  isToolFile,
  isToolFolder,
  MOST_IN_A_NEW_FOLDER,
  type NewFile,
  type Omission,
  omissionOf,
  REASONS,
  type Reason,
  SNIFFED_BYTES,
} from "../gates/left-out.ts";
import { checkUnprotected, isUnder, isUnderAny } from "../gates/paths.ts";
import { providedBy } from "../protocol/config.ts";
import { listed, pathsOf } from "../protocol/text.ts";
import { isReadable, startOf } from "../system/contents.ts";
import { statOf } from "../system/files.ts";
import { cryptFilters } from "../system/git-crypt.ts";
import { type GitStatus, isNew, type StatusEntry, statusIn } from "../system/status.ts";
import { forkOf } from "./fork.ts";
import { movedAmong } from "./moves.ts";
import { isAsSetupLeftIt, mergingIn, notesOf } from "./notes.ts";
import type { Workspace } from "./workspace.ts";

export type LeftOut = StatusEntry & Omission & { isDisposable: boolean };

export interface Survey {
  head: string;
  branch: string;
  taken: StatusEntry[];
  /** The paths of those among `taken` that are new, and that no wish has brought in. */
  unasked: string[];
  leftOut: LeftOut[];
  /** What is in the index already, during a merge. It is the base's work or a person's resolution, and is not judged. */
  merged: StatusEntry[];
}

/** Paths that were asked for by name, and reasons that do not apply to a file when it is first seen. Neither lifts the grant. */
export interface Wishes {
  paths?: string[];
  despite?: readonly Reason[];
}

function factsOf(dir: string, path: string): NewFile {
  const file = join(dir, path);
  const stat = statOf(file);
  const link = stat?.isSymbolicLink() ? readlinkSync(file) : undefined;
  const isBinary = stat?.isFile() === true && startOf(file, SNIFFED_BYTES).includes(0);
  return { path, link, bytes: stat?.size ?? 0, isBinary, isExecutable: ((stat?.mode ?? 0) & 0o100) !== 0 };
}

/** What differs from the last commit. An ignored file that was asked for is listed as untracked. */
async function statusOf({ git }: Workspace, asked: string[]): Promise<GitStatus> {
  const flags = ["--branch", "--no-ahead-behind", "-uall", "--ignored=matching", "--ignore-submodules=dirty"];
  const status = await statusIn(git, flags);
  const ignored = pathsOf(status.pending.filter(({ state }) => state === "ignored"));
  const named = asked.filter((path) => isUnderAny(path, ignored));
  if (named.length === 0) return status;
  const wanted = await git.fields(["ls-files", "-z", "--others", "--", ...named], {
    env: { GIT_LITERAL_PATHSPECS: "1" },
  });
  const files = wanted.map((path): StatusEntry => ({ path, state: "untracked", staged: false, dirty: true }));
  return { ...status, pending: [...status.pending.filter(({ path }) => !wanted.includes(path)), ...files] };
}

/** For each new file that is a tool's, the outermost folder that the tool made, or else the file itself. */
function toolsAmong(dir: string, paths: string[]): Map<string, string> {
  const known = new Map<string, boolean>();
  const exists = (path: string): boolean => statOf(join(dir, path)) !== undefined;
  const tools = new Map<string, string>();
  for (const path of paths) {
    const folder = foldersOf(path).find((above) => known.getOrInsertComputed(above, () => isToolFolder(above, exists)));
    if (folder) tools.set(path, folder);
    else if (isToolFile(path)) tools.set(path, path);
  }
  return tools;
}

/** The folders that hold too many of these files, and that the base does not have. */
async function crowdedAmong(workspace: Workspace, head: string, paths: string[]): Promise<string[]> {
  const crowded: string[] = [];
  for (const [folder, files] of Map.groupBy(paths.flatMap(foldersOf), (above) => above)) {
    if (files.length <= MOST_IN_A_NEW_FOLDER) continue;
    if (!(await workspace.repo.resolve(`${await forkOf(workspace, head)}:${folder}`))) crowded.push(folder);
  }
  return crowded;
}

/** Gives the function that says whether one of `pending` is taken, or why it is left out. The first rule that fits decides. */
async function rulesFor(
  workspace: Workspace,
  head: string,
  pending: StatusEntry[],
  { paths = [], despite = [] }: Wishes,
): Promise<(entry: StatusEntry) => "taken" | "taken-unasked" | LeftOut> {
  const { repo, git, dir, grant } = workspace;
  const { config, gates } = workspace.settings;
  const { setupWrote, output, stranded } = notesOf(workspace);
  const present = pending.filter(({ state }) => state !== "deleted" && state !== "ignored");
  const filters = await cryptFilters(git, pathsOf(present));
  const tools = toolsAmong(dir, pathsOf(pending.filter(isNew)));
  const tracked = new Set<string>();
  for (const folder of new Set(tools.values())) if (await repo.resolve(`${head}:${folder}`)) tracked.add(folder);
  const asked = new Set(paths.map((path) => join(path, "/")));
  const namesAsking = (path: string): string[] =>
    ["./", ...foldersOf(join(path, "/"))].filter((name) => asked.has(name));
  const crowd = pathsOf(present.filter(isNew)).filter((path) => !tools.has(path) && namesAsking(path).length === 0);
  const around = { output, crowded: await crowdedAmong(workspace, head, crowd), testPaths: config.testPaths };

  return (entry) => {
    const { path, state } = entry;
    const because = (reason: Reason, isDisposable = false, shown = path): LeftOut => ({
      ...entry,
      reason,
      isDisposable,
      shown,
    });
    const askedAs = namesAsking(path);
    // Naming a folder does not bring in the packages and caches inside it.
    const isAskedWithin = (place: string): boolean => askedAs.some((name) => isUnder(name, place));
    const tool = tools.get(path);
    if (tool && !isAskedWithin(tool)) return because("tool", !tracked.has(tool), tool);
    const isSetups = isAsSetupLeftIt(dir, setupWrote, path);
    if ((isNew(entry) || state === "added") && isUnderAny(path, config.carry)) return because("carried", isSetups);
    const provided = providedBy(config).find((place) => isUnder(path, place));
    if (isNew(entry) && provided && !isAskedWithin(provided)) return because("setup", true, provided);
    if (state === "ignored") return isSetups ? because("setup", true) : because("ignored");
    const wasGivenToGitAdd = entry.staged && !entry.dirty;
    if (isSetups && askedAs.length === 0 && !wasGivenToGitAdd) return because("setup", true);
    if (path.endsWith("/")) return because("nested");
    if (state !== "conflicted" && !gates.commit(path, grant).allowed)
      return because(checkUnprotected(path, grant).allowed ? "ungranted" : "protected");
    if (state === "deleted") return "taken";
    if (isNew(entry) && path.includes("\uFFFD") && !statOf(join(dir, path))) return because("unnamable");
    if (!isReadable(join(dir, path))) return because("unreadable");
    const filter = filters.get(path);
    if (filter && !repo.settings.has(`filter.${filter}.clean`)) return because("locked");
    if (!isNew(entry) || askedAs.length > 0) return "taken";
    const omission = omissionOf(factsOf(dir, path), around);
    if (!omission) return "taken-unasked";
    if (despite.includes(omission.reason) && !stranded.includes(omission.shown)) return "taken";
    return because(omission.reason, false, omission.shown);
  };
}

async function sortFiles(workspace: Workspace, wishes: Wishes): Promise<Survey> {
  const status = await statusOf(workspace, wishes.paths ?? []);
  const [head = "", branch = ""] = status.headers;
  const isMerging = mergingIn(workspace) !== undefined;
  const merged = status.pending.filter(({ dirty }) => isMerging && !dirty);
  const pending = status.pending.filter(({ dirty }) => !isMerging || dirty);
  const fates = pending.map(await rulesFor(workspace, head, pending, wishes));
  const taken = pending.filter((_, index) => typeof fates[index] === "string");
  const unasked = pathsOf(pending.filter((_, index) => fates[index] === "taken-unasked"));
  return { head, branch, merged, taken, unasked, leftOut: fates.filter((fate) => typeof fate !== "string") };
}

/** It changes nothing, so it needs no lease. A file that has only moved counts as asked for. */
export async function survey(workspace: Workspace, wishes: Wishes = {}): Promise<Survey> {
  const found = await sortFiles(workspace, wishes);
  const unasked = new Set(notesOf(workspace).unasked);
  const deleted = found.taken.filter(({ path, state }) => state === "deleted" && !unasked.has(path));
  const moved = await movedAmong(workspace, found.head, deleted, found.leftOut.filter(isNew));
  return moved.length === 0 ? found : sortFiles(workspace, { ...wishes, paths: [...(wishes.paths ?? []), ...moved] });
}

/** A line for each reason. What git ignores and a tool or setup made is not worth a word. */
export function describeLeftOutFiles(leftOut: LeftOut[]): string[] {
  const notable = leftOut.filter(({ isDisposable, state }) => !isDisposable || state !== "ignored");
  return [...Map.groupBy(notable, ({ reason }) => reason)].map(
    ([reason, files]) => `Not committed (${REASONS[reason]}): ${listed([...new Set(files.map(({ shown }) => shown))])}`,
  );
}

/** Whether it is for `setAside` to look at. A folder that setup made may have gained other files since. */
export function mayHoldWork({ state, isDisposable, reason, path }: LeftOut): boolean {
  if (state === "deleted") return false;
  return !isDisposable || (reason !== "tool" && path.endsWith("/"));
}
