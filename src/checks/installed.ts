// What `setup.keep` spares between checks, and the proof that it is what setup would make again.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { matchesAny } from "../gates/judge.ts";
import { isUnderAny } from "../gates/paths.ts";
import type { Config, Setup } from "../protocol/config.ts";
import { sha256 } from "../protocol/text.ts";
import { namesIn, readIfThere, unlessMissing, writeDurably } from "../system/files.ts";
import type { Repo } from "../system/repo.ts";
import type { Checkout } from "../system/runner.ts";
import { allowedVariables } from "../system/sandbox/environment.ts";
import { homeOf } from "../system/sandbox/home.ts";
import { BUILD_CACHES, CACHES, SETTINGS } from "../system/sandbox/packages.ts";
import { type Reads, wouldNotice } from "./reads.ts";
import { revert, type Stamps, stampsOf } from "./stamps.ts";

function digestOf(path: string): unknown {
  const stat = unlessMissing(() => statSync(path));
  if (stat?.isFile()) return sha256(readFileSync(path));
  if (!stat?.isDirectory()) return undefined;
  return readdirSync(path)
    .sort()
    .map((name) => [name, digestOf(join(path, name))]);
}

/** All that prepares a checkout, besides the commit itself. */
export function preparationKey(repo: Repo, config: Config): string {
  const carried = config.carry.map((path) => [path, digestOf(join(repo.root, path))]);
  return sha256(JSON.stringify([config.setup, config.sandbox, carried]));
}

/** Variables that belong to a terminal or a login, and choose no tool. */
const OF_THE_SESSION = /^(TERM|SHELL|NO_COLOR|(\w+_)?PROXY)$/i;

/** Stands for this machine's tools: what a command inherits, and when each folder on the PATH last gained or lost one. */
export function toolchainKey({ sandbox }: Config): string {
  const inherited = Object.entries(allowedVariables(process.env, sandbox.env, []));
  const folders = (process.env.PATH ?? "").split(":").filter((folder) => isAbsolute(folder));
  const changedAt = (folder: string): number | undefined => {
    try {
      return statSync(folder).mtimeMs;
    } catch {
      // A PATH may name folders that are gone, or are another user's.
      return undefined;
    }
  };
  return sha256(
    JSON.stringify([inherited.filter(([name]) => !OF_THE_SESSION.test(name)).sort(), folders.map(changedAt)]),
  );
}

export async function setupKey(repo: Repo, config: Config, { inputs }: Setup, commit: string): Promise<string> {
  const listing = inputs.length > 0 ? await repo.git.run(["ls-tree", "-r", commit, "--", ...inputs]) : "";
  // `ls-tree` takes no glob.
  const globs = inputs.filter((input) => input.includes("*"));
  const all = globs.length > 0 ? await repo.git.fields(["ls-tree", "-r", "-z", commit]) : [];
  const matched = all.filter((entry) => matchesAny(globs, entry.slice(entry.indexOf("\t") + 1)));
  return sha256(preparationKey(repo, config) + listing + matched.join("\n"));
}

/** What setup made in a checkout, and from what. */
export interface Kept {
  key: string;
  tree: string;
  /** Absent if the system could not tell. It is then good for its own tree alone. */
  reads?: Reads;
  stamps: Stamps;
  home: Stamps;
}

export function recordKept(
  file: string,
  checkout: Checkout,
  keep: string[],
  from: Omit<Kept, "stamps" | "home">,
): void {
  const home = homeOf(checkout);
  const made = { stamps: stampsOf(checkout.dir, keep), home: stampsOf(home, namesIn(home), BUILD_CACHES) };
  writeDurably(file, JSON.stringify({ ...from, ...made }), "emptied");
}

/** The record in `file`, if setup would make the same again for `commit`. */
export async function keptFor(file: string, repo: Repo, key: string, commit: string): Promise<Kept | undefined> {
  const kept: Kept | undefined = JSON.parse(readIfThere(file) || "null");
  if (kept?.key !== key) return undefined;
  if (kept.tree === (await repo.treeOf(commit))) return kept;
  // Git may have pruned the tree of a commit that never landed.
  const changes = await repo.changes(kept.tree, commit).catch(() => undefined);
  if (!changes || !kept.reads) return undefined;
  return wouldNotice(kept.reads, changes) ? undefined : kept;
}

/** Leaves in the home only what `stamps` name, and the build caches, which are restored apart. Gives what is missing. */
export function restoreHome(checkout: Checkout, stamps: Stamps = []): string[] {
  const home = homeOf(checkout);
  return revert(home, namesIn(home), stamps, BUILD_CACHES);
}

/** The sandbox fills these places of the home anew for each command. */
const GIVEN_PLACES = [".gitconfig", ...SETTINGS, ...CACHES.map(({ place }) => place)];

/** Removes what was added to the kept folders and the home, and says whether the rest is exactly what setup made. */
export function restoreKept(checkout: Checkout, keep: string[], kept: Kept): boolean {
  if (revert(checkout.dir, keep, kept.stamps).length > 0) return false;
  return restoreHome(checkout, kept.home).every((path) => isUnderAny(path, GIVEN_PLACES));
}
