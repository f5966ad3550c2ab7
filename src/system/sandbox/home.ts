// A command's private home: links to what it is given in the person's, and copies of their settings without the logins.
import { mkdirSync, readdirSync, readFileSync, readlinkSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf, removeTree, statOf, unlessMissing } from "../files.ts";
import { isWithin } from "./access.ts";

export type HomeEntry =
  { is: "link"; target: string } | { is: "file"; text: string } | { is: "layer"; target: string; depth: number };
/** By path from the home. */
export type HomeEntries = Map<string, HomeEntry>;

/** A checkout's home lasts as long as its git directory. */
export const homeOf = ({ gitDir }: { gitDir: string }): string => join(gitDir, "home");

/** An earlier command may have left a link here, and the harness is not confined. So nothing but a folder is kept. */
function makeFolder(path: string): void {
  const stat = statOf(path);
  if (stat?.isDirectory() && (stat.mode & 0o700) === 0o700) return;
  removeTree(path);
  mkdirSync(path, { recursive: true });
}

function makeLink(path: string, target: string): void {
  const stat = statOf(path);
  if (stat?.isSymbolicLink() && readlinkSync(path) === target) return;
  if (stat) removeTree(path);
  symlinkSync(target, path);
}

/** A tool makes its own locks, since it opens them for writing. */
const LOCK = /\.(lck|locks?)$/;
/** Maven rewrites these in place, and npm appends to its index, whose names are 60 hex digits. So a layer holds copies. */
const BOOKKEEPING = /^(_remote\.repositories|resolver-status\.properties|maven-metadata.*|[\da-f]{60})$|\.lastUpdated$/;

function makeLayer(path: string, cache: string, depth: number): void {
  makeFolder(path);
  const present = new Set(readdirSync(path));
  for (const entry of entriesOf(cache)) {
    const own = join(path, entry.name);
    const shared = join(cache, entry.name);
    if (LOCK.test(entry.name)) continue;
    if (entry.isDirectory() && depth > 1) makeLayer(own, shared, depth - 1);
    else if (present.has(entry.name)) continue;
    else if (entry.isFile() && BOOKKEEPING.test(entry.name))
      unlessMissing(() => writeFileSync(own, readFileSync(shared), { flag: "wx" }));
    else symlinkSync(shared, own);
  }
}

/** Call it only while no command runs in `home`. What commands have put there stays, unless it is in the way. */
export function fillHome(home: string, entries: HomeEntries): void {
  const folders = new Set<string>();
  const linked: string[] = [];
  const makeFolders = (place: string): void => {
    if (folders.has(place)) return;
    if (place !== ".") makeFolders(dirname(place));
    makeFolder(join(home, place));
    folders.add(place);
  };
  makeFolders(".");
  for (const [place, entry] of [...entries].sort(([a], [b]) => a.length - b.length)) {
    if (linked.some((link) => isWithin(place, link))) continue;
    const path = join(home, place);
    makeFolders(dirname(place));
    if (entry.is === "layer") makeLayer(path, entry.target, entry.depth);
    else if (entry.is === "link") {
      makeLink(path, entry.target);
      linked.push(place);
    } else {
      removeTree(path);
      writeFileSync(path, entry.text, { flag: "wx" });
    }
  }
}
