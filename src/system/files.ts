import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, messageOf, Problem } from "../protocol/errors.ts";

/** Runs `read`, and gives nothing if the file is not there. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export const readIfThere = (path: string): string | undefined => unlessMissing(() => fs.readFileSync(path, "utf8"));
export const namesIn = (dir: string): string[] => unlessMissing(() => fs.readdirSync(dir)) ?? [];
export const statOf = (path: string): fs.Stats | undefined => unlessMissing(() => fs.lstatSync(path));

/** Gives nothing for what is not a file, or cannot be read. */
export function textOfFile(path: string): string | undefined {
  try {
    return fs.statSync(path, { throwIfNoEntry: false })?.isFile() ? fs.readFileSync(path, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

/** Gives none for a folder that cannot be read. */
export function entriesOf(folder: string): fs.Dirent[] {
  try {
    return fs.readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The harness cannot keep its records. Nothing may go on, and no unit is to blame. */
export class StoreProblem extends Problem {}

/** Of the disk that holds `path`, or would. */
export function freeBytes(path: string): number {
  const disk = unlessMissing(() => fs.statfsSync(path));
  return disk ? disk.bavail * disk.bsize : freeBytes(dirname(path));
}

/** The system does not say which disk is full, so this names the one of `places` that has the least room. */
export function diskFull(failure: string, places: string[]): Problem {
  const [fullest] = places.toSorted((one, other) => freeBytes(one) - freeBytes(other));
  const remedy = "Free some disk space, as with regulator gc, then run the command again.";
  return new StoreProblem(`The disk that holds ${fullest} is full. ${failure}`, remedy);
}

export function cannotWrite(path: string, error: unknown): Problem {
  const failure = `Cannot write ${path}: ${messageOf(error)}`;
  if (codeOf(error) === "ENOSPC") return diskFull(failure, [dirname(path)]);
  return new StoreProblem(failure, "Mend that, then run it again.");
}

export function withFile<T>(path: string, flags: string, use: (fd: number) => T): T {
  const fd = fs.openSync(path, flags);
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** What a power cut may do to a finished write: nothing, bring the old content back, or leave the file empty. */
export type Risk = "none" | "undone" | "emptied";

/** After a crash the file is either as it was or whole. Waiting for the disk is most of what a write costs. */
export function writeDurably(path: string, content: string, risk: Risk = "none"): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    withFile(draft, "w", (fd) => {
      fs.writeFileSync(fd, content);
      if (risk !== "emptied") fs.fsyncSync(fd);
    });
    fs.renameSync(draft, path);
    if (risk === "none") withFile(dirname(path), "r", fs.fsyncSync);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw cannotWrite(path, error);
  }
}

/** Removes a tree, even one in which a test left read-only folders. */
export function removeTree(path: string): void {
  try {
    fs.rmSync(path, { recursive: true, force: true });
  } catch {
    fs.chmodSync(path, 0o700);
    for (const name of namesIn(path)) removeTree(join(path, name));
    fs.rmdirSync(path);
  }
}

/** Renames, and says whether it could: another process may have been first, or the place is on another disk. */
export function tryRename(from: string, to: string): boolean {
  try {
    fs.mkdirSync(dirname(to), { recursive: true });
    fs.renameSync(from, to);
    return true;
  } catch {
    return false;
  }
}

/** Copies files with their times, and links as they are. A socket or a pipe holds nothing, and cannot be copied. */
export function copyTree(from: string, to: string): void {
  const filter = (path: string): boolean => !statOf(path)?.isSocket() && !statOf(path)?.isFIFO();
  fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
}

/** Where a write to the absolute `path` really goes, through every symlink, dangling ones included. */
export function realTarget(path: string, hops = 0): string {
  if (hops > 40) throw new Error(`${path} is a loop of symbolic links.`);
  if (path === dirname(path)) return path;
  const real = resolve(realTarget(dirname(path), hops), basename(path));
  if (!statOf(real)?.isSymbolicLink()) return real;
  const link = fs.readlinkSync(real);
  // Not `resolve`, which would cancel `..` against a link before following it.
  return realTarget(link.startsWith("/") ? link : `${dirname(real)}/${link}`, hops + 1);
}
