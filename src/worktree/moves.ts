// A file of the base's that was only moved is not new, so no rule for new files may leave it out.

import { basename, dirname, extname, join } from "node:path";
import type { Reason } from "../gates/left-out.ts";
import { isUnderAny } from "../gates/paths.ts";
import { providedBy } from "../protocol/config.ts";
import { pathsOf } from "../protocol/text.ts";
import { statOf } from "../system/files.ts";
import { objectsOf, type StatusEntry } from "../system/status.ts";
import { forkOf } from "./fork.ts";
import type { Workspace } from "./workspace.ts";

type Deleted = { path: string; blob?: string };
type Candidate = { path: string; shown: string; reason: Reason; state: StatusEntry["state"] };

/** Under these, a file with the name of a deleted one is that file, edited. */
const KNOWN_BY_NAME: Reason[] = ["binary", "large", "many", "link"];
const isKnownByName = ({ reason }: Candidate): boolean => KNOWN_BY_NAME.includes(reason);
/** A log of the same name was only made again, and a backup only copied. So the content and the ending must both fit. */
const KNOWN_BY_CONTENT: Reason[] = [...KNOWN_BY_NAME, "output", "log", "byproduct", "program"];

/** The paths of those that hold what a deleted file did. */
async function withContentOf({ dir, git }: Workspace, deleted: Deleted[], paths: string[]): Promise<string[]> {
  if (deleted.length === 0) return [];
  const blobs = new Set(deleted.map(({ blob }) => blob));
  const files = paths.filter((path) => statOf(join(dir, path))?.isFile()).map((path) => ({ path }));
  const objects = await objectsOf(git, files);
  return pathsOf(files.filter((_, index) => blobs.has(objects[index])));
}

/** Where the deleted files would be if they had moved along with `place`: `a/lib/x` would be `b/lib/x`, for `b/lib/`. */
function destinationsAt(place: string, deleted: Deleted[]): string[] {
  return deleted.flatMap(({ path }) => {
    const segments = path.split("/");
    const start = segments.indexOf(basename(place));
    const destination = join(dirname(place), ...segments.slice(start));
    return start >= 0 && destination !== path ? [destination] : [];
  });
}

/** Those that were tracked although git's rules ignore them. */
async function ignoredAmong({ git }: Workspace, deleted: Deleted[]): Promise<Deleted[]> {
  const input = pathsOf(deleted).join("\0");
  const { stdout } = await git.attempt(["check-ignore", "-z", "--stdin", "--no-index"], { input });
  const ignored = new Set(stdout.toString().split("\0"));
  return deleted.filter(({ path }) => ignored.has(path));
}

/**
 * The deleted files that have gone into an ignored place or a tool's folder. Builds and installs put copies there too.
 * So the path and the content must both fit, and only a file that git ignored before can move to where it ignores it.
 */
async function movedIntoPlaces(workspace: Workspace, deleted: Deleted[], leftOut: Candidate[]): Promise<string[]> {
  const provided = providedBy(workspace.settings.config);
  const places = leftOut.filter(
    ({ reason, shown }) => (reason === "ignored" || reason === "tool") && !isUnderAny(shown, provided),
  );
  if (deleted.length === 0 || places.length === 0) return [];
  const ignored = await ignoredAmong(workspace, deleted);
  const sourcesAt = new Map(places.map(({ shown, state }) => [shown, state === "ignored" ? ignored : deleted]));
  const destinations = [...sourcesAt].flatMap(([place, sources]) => destinationsAt(place, sources));
  return withContentOf(workspace, deleted, destinations);
}

async function deletedInCommits(workspace: Workspace, head: string): Promise<Deleted[]> {
  const changes = await workspace.repo.changes(await forkOf(workspace, head), head);
  const deleted = changes.filter(({ status }) => status === "deleted");
  return deleted.map(({ path, before }) => ({ path, blob: before.split(" ")[1] }));
}

/** The moved files among the new ones that would be left out. `deleted` are those that have gone since `head`. */
export async function movedAmong(
  workspace: Workspace,
  head: string,
  deleted: Deleted[],
  leftOut: Candidate[],
): Promise<string[]> {
  const byKind = leftOut.filter(({ reason }) => KNOWN_BY_CONTENT.includes(reason));
  const gone = byKind.length > 0 ? [...deleted, ...(await deletedInCommits(workspace, head))] : deleted;
  const names = new Set(gone.map(({ path }) => basename(path)));
  const hasGoneName = ({ path }: Candidate): boolean => names.has(basename(path));
  const named = [...Map.groupBy(byKind.filter(isKnownByName), ({ shown }) => shown).values()].flatMap((files) => {
    const fitting = files.filter(hasGoneName);
    if (fitting.length > files.length / 2) return files;
    // In a large folder one name, such as a report's `index.html`, fits by chance.
    return fitting.length > 1 && fitting.length > names.size / 2 ? fitting : [];
  });
  const endings = new Set(gone.map(({ path }) => extname(path)));
  const mayBeAlike = byKind.filter((file) => isKnownByName(file) || endings.has(extname(file.path)));
  // All empty files have the same content.
  const filled = pathsOf(mayBeAlike).filter((path) => statOf(join(workspace.dir, path))?.size !== 0);
  const alike = await withContentOf(workspace, gone, filled);
  return [...(await movedIntoPlaces(workspace, deleted, leftOut)), ...pathsOf(named), ...alike];
}
