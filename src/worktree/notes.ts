// What the harness remembers of a worktree. It is in the git directory, which a confined unit cannot write.

import { join } from "node:path";
import { Contract } from "../protocol/contract.ts";
import * as s from "../protocol/schema.ts";
import { contentOf } from "../system/contents.ts";
import { readIfThere, writeDurably } from "../system/files.ts";
import { gitDirOf } from "../system/places.ts";
import type { Repo } from "../system/repo.ts";
import type { Checkout } from "../system/runner.ts";

const NOTES = "regulator.json";
/** So that a branch can be taken up even if the records are deleted. Units can read it. */
export const CONTRACT_COPY = "regulator-contract.json";

export const FOLDER = "";

const Notes = s.object({
  /** The content of each file that setup wrote, and `FOLDER` for each ignored folder that holds such files. */
  setupWrote: s.optional(s.record(s.string)),
  hasBeenSetUp: s.defaulted(s.boolean, false),
  /** What a clean run of the base leaves. */
  output: s.list(s.string),
  /** When setup, lock or fix began, until it has ended. */
  runningSince: s.optional(s.number),
  /** What each of those commands last worked on, so that it is not run twice. */
  setupKey: s.optional(s.string),
  lockKey: s.optional(s.string),
  fixKey: s.optional(s.string),
  conflicted: s.list(s.string),
  /** What the last snapshot left out, and would be set aside. A unit's record has the same name for it. */
  stranded: s.list(s.string),
  /** The repositories among that. */
  nested: s.list(s.string),
  /** The new files that snapshots have taken though nobody asked for them. A later snapshot judges them again. */
  unasked: s.list(s.string),
});
type Notes = s.Infer<typeof Notes>;

/**
 * Releases up to 21e6afb noted what made each file. They had the content of the tracked files that setup changed, and
 * only the names of its new files and of the tests'. Those may have been edited since, so they are set aside in the end.
 */
function migrated({ leftovers, makers, before, claimed, ...rest }: Record<string, unknown>): unknown {
  if (!s.isObject(leftovers)) return rest;
  const known = [...Object.entries(leftovers), ...Object.entries(s.isObject(makers) ? makers : {})];
  const output = known.filter(([, value]) => value === "" || value === "tests").map(([path]) => path);
  const setupWrote = Object.fromEntries(Object.entries(leftovers).filter(([, content]) => content !== ""));
  return { ...rest, setupWrote, output, hasBeenSetUp: rest.setupKey !== undefined };
}

export function notesOf({ gitDir }: Checkout): Notes {
  const file = join(gitDir, NOTES);
  return s.parse(Notes, migrated(JSON.parse(readIfThere(file) || "{}")), file);
}

export function note(checkout: Checkout, changes: Partial<Notes>): void {
  const before = notesOf(checkout);
  const after = { ...before, ...changes };
  if (!Bun.deepEquals(before, after)) writeDurably(join(checkout.gitDir, NOTES), JSON.stringify(after), "emptied");
}

export function isAsSetupLeftIt(dir: string, setupWrote: Notes["setupWrote"], path: string): boolean {
  if (!setupWrote || !Object.hasOwn(setupWrote, path)) return false;
  return setupWrote[path] === FOLDER || setupWrote[path] === contentOf(join(dir, path));
}

/** The commit being merged in, while a conflict is being repaired. */
export const mergingIn = ({ gitDir }: Checkout): string | undefined =>
  readIfThere(join(gitDir, "MERGE_HEAD"))?.trim() || undefined;

export function contractLeftBy(repo: Repo, unitId: string): Contract | undefined {
  const file = join(gitDirOf(repo, unitId), CONTRACT_COPY);
  const json = readIfThere(file);
  return json ? s.parse(Contract, JSON.parse(json), file) : undefined;
}
