// What `setup.keep` spares between checks, and the proof that no unit's code has touched it since.
import { type BigIntStats, lstatSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { matchesAny } from "../gates/judge.ts";
import type { Config, Setup } from "../protocol/config.ts";
import { sha256 } from "../protocol/text.ts";
import { readIfThere, realTarget, removeTree, statOf, unlessMissing, writeDurably } from "../system/files.ts";
import type { Repo } from "../system/repo.ts";

function contentOf(path: string): unknown {
  const stat = unlessMissing(() => statSync(path));
  if (!stat?.isDirectory()) return stat && sha256(readFileSync(path));
  return readdirSync(path)
    .sort()
    .map((name) => [name, contentOf(join(path, name))]);
}

/** All that prepares a checkout, besides the commit itself. */
export function preparationKey(repo: Repo, config: Config): string {
  const carried = config.carry.map((path) => [path, contentOf(join(repo.root, path))]);
  return sha256(JSON.stringify([config.setup, config.sandbox, carried]));
}

export async function setupKey(repo: Repo, config: Config, { inputs }: Setup, commit: string): Promise<string> {
  const listing = inputs.length > 0 ? await repo.git.run(["ls-tree", "-r", commit, "--", ...inputs]) : "";
  // `ls-tree` takes no glob.
  const globs = inputs.filter((input) => input.includes("*"));
  const all = globs.length > 0 ? await repo.git.fields(["ls-tree", "-r", "-z", commit]) : [];
  const matched = all.filter((entry) => matchesAny(globs, entry.slice(entry.indexOf("\t") + 1)));
  return sha256(preparationKey(repo, config) + listing + matched.join("\n"));
}

/** Leaves out any folder that lies behind a symbolic link: a unit can plant one, and the harness is not confined. */
export const reachable = (dir: string, folders: string[]): string[] =>
  folders
    .map((path) => normalize(path).replace(/\/$/, ""))
    .filter((path) => realTarget(dirname(join(dir, path))) === dirname(join(dir, path)));

/**
 * Visits everything under `folders`, entering a folder when `visit` says so. A stamp holds the ctime, which cannot be
 * forged, so an unchanged stamp proves that nothing touched the file.
 */
export function walk(
  dir: string,
  folders: string[],
  visit: (path: string, stamp: string, stat: BigIntStats) => boolean,
): void {
  const paths = reachable(dir, folders).filter((path) => statOf(join(dir, path)));
  for (const path of paths) {
    const stat = lstatSync(join(dir, path), { bigint: true });
    const stamp = stat.isDirectory() ? `${stat.mode}` : `${stat.mode} ${stat.size} ${stat.ctimeNs}`;
    if (visit(path, stamp, stat) && stat.isDirectory())
      for (const name of readdirSync(join(dir, path))) paths.push(`${path}/${name}`);
  }
}

export function recordKept(file: string, key: string, dir: string, keep: string[]): void {
  const stamps = new Map<string, string>();
  walk(dir, keep, (path, stamp) => Boolean(stamps.set(path, stamp)));
  writeDurably(file, `${key}\n${JSON.stringify([...stamps])}`);
}

/** Removes what was added to the kept folders, and says whether the rest is exactly what setup made. */
export function restoreKept(file: string, key: string, dir: string, keep: string[]): boolean {
  const [recordedKey, json = "[]"] = readIfThere(file)?.split("\n") ?? [];
  if (recordedKey !== key) return false;
  const unseen = new Map<string, string>(JSON.parse(json));
  const known = new Set(unseen.keys());
  walk(dir, keep, (path, stamp) => {
    if (!known.has(path)) removeTree(join(dir, path));
    return unseen.get(path) === stamp && unseen.delete(path);
  });
  return unseen.size === 0;
}
