// Proves that files are untouched, without reading them. A stamp holds a file's ctime, which no command can set.
import { type BigIntStats, lstatSync, readdirSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { realTarget, removeTree, statOf } from "../system/files.ts";

export interface Stamped {
  path: string;
  stamp: string;
  stat: BigIntStats;
}

export type Stamps = [path: string, stamp: string][];

/** Leaves out any folder that lies behind a symbolic link: a unit can plant one, and the harness is not confined. */
export const reachable = (dir: string, folders: string[]): string[] =>
  folders
    .map((path) => normalize(path).replace(/\/$/, ""))
    .filter((path) => realTarget(dirname(join(dir, path))) === dirname(join(dir, path)));

/** Visits everything under `folders`. For a folder, `visit` says whether to enter it. */
export function walk(dir: string, folders: string[], visit: (found: Stamped) => boolean): void {
  const paths = reachable(dir, folders).filter((path) => statOf(join(dir, path)));
  for (const path of paths) {
    const stat = lstatSync(join(dir, path), { bigint: true });
    const stamp = stat.isDirectory() ? `${stat.mode}` : `${stat.mode} ${stat.size} ${stat.ctimeNs}`;
    const mayEnter = visit({ path, stamp, stat });
    if (mayEnter && stat.isDirectory()) for (const name of readdirSync(join(dir, path))) paths.push(`${path}/${name}`);
  }
}

export function stampsOf(dir: string, folders: string[], passedOver: string[] = []): Stamps {
  const stamps: Stamps = [];
  walk(dir, folders, ({ path, stamp }) => {
    if (passedOver.includes(path)) return false;
    stamps.push([path, stamp]);
    return true;
  });
  return stamps;
}

/** Removes whatever was added or touched since `stamps`, and gives the paths of those that are then missing. */
export function revert(dir: string, folders: string[], stamps: Stamps, spared: string[] = []): string[] {
  const unseen = new Map(stamps);
  walk(dir, folders, ({ path, stamp, stat }) => {
    if (stat.isDirectory() && spared.includes(path)) return false;
    const isUntouched = unseen.get(path) === stamp;
    const holdsSpared = stat.isDirectory() && spared.some((folder) => folder.startsWith(`${path}/`));
    if (isUntouched) unseen.delete(path);
    else if (!holdsSpared) removeTree(join(dir, path));
    return isUntouched || holdsSpared;
  });
  return [...unseen.keys()];
}
