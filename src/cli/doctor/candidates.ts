// All that a failing command does not have, by the setting that would give it.

import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { isUnderAny } from "../../gates/paths.ts";
import { type Config, providedBy } from "../../protocol/config.ts";
import { ignoredIn } from "../../system/checkout.ts";
import { entriesOf, statOf, unlessMissing } from "../../system/files.ts";
import type { Repo } from "../../system/repo.ts";
import { isWithin } from "../../system/sandbox/access.ts";
import { allowedVariables } from "../../system/sandbox/environment.ts";
import { resolveAll } from "../../system/sandbox/guarded.ts";
import { CACHES } from "../../system/sandbox/packages.ts";
import { isPythonEnvironment } from "../../system/sandbox/persons-checkout.ts";
import { SYSTEM_FOLDERS } from "../../system/sandbox/toolchains.ts";
import type { Opened, Tried } from "./trial.ts";

/** The settings that open something, in the order in which they are tried. */
export const KINDS = ["env", "carry", "read", "allow", "write"] as const;
export type Kind = (typeof KINDS)[number];

export interface Search {
  repo: Repo;
  config: Config;
  /** With no sandbox, only variables and ignored files are withheld. */
  isConfined: boolean;
  attempt(opened: Opened): Promise<Tried>;
  tell(doing: string): void;
}

const MOST_ENTRIES = 300;

/** Of a crowded folder, the entries that changed last. The one that leads to the home is never left out. */
export function pathsInside(folder: string): string[] {
  const paths = entriesOf(folder).map(({ name }) => join(folder, name));
  if (paths.length <= MOST_ENTRIES) return paths;
  const changedAt = (path: string): number => (isWithin(homedir(), path) ? Date.now() : (statOf(path)?.mtimeMs ?? 0));
  const dated = paths.map((path) => ({ path, time: changedAt(path) })).sort((a, b) => b.time - a.time);
  return dated.slice(0, MOST_ENTRIES).map(({ path }) => path);
}

function closedVariables({ config }: Search): string[] {
  const passed = allowedVariables(process.env, config.sandbox.env, []);
  return Object.keys(process.env).filter(
    (name) => passed[name] !== process.env[name] && !/^(_|PWD|GIT_.*)$/.test(name),
  );
}

/** A socket cannot be copied, nor can another user's files, such as those that a container's database leaves. */
function canBeCopied(path: string): boolean {
  try {
    const stat = unlessMissing(() => statSync(path));
    if (stat) accessSync(path, constants.R_OK);
    return !stat || stat.isFile() || stat.isDirectory();
  } catch {
    return false;
  }
}

function isSmallAndCanBeCopied(top: string): boolean {
  const paths = [top];
  for (const path of paths) if (paths.length < MOST_ENTRIES) paths.push(...pathsInside(path));
  return paths.length < MOST_ENTRIES && paths.every(canBeCopied);
}

/** Installed packages must follow a unit's manifest, so setup makes them. A folder of many files is most likely a build. */
const isWorthCarrying = (path: string): boolean =>
  !/^(node_modules|vendor|\.pnp\..*)$/.test(basename(path)) &&
  !isPythonEnvironment(path) &&
  isSmallAndCanBeCopied(path);

async function ignoredFiles({ repo, config }: Search): Promise<string[]> {
  const provided = [".regulator", ...providedBy(config)];
  return (await ignoredIn(repo.git))
    .filter((path) => !isUnderAny(path, provided) && isWorthCarrying(join(repo.root, path)))
    .slice(0, MOST_ENTRIES);
}

/** A name that could not be looked up has no port yet. Once it can be, the port shows in what is refused next. */
async function refusedAddresses(refused: string[]): Promise<string[]> {
  const onNetwork = refused.filter((what) => !what.startsWith("/"));
  const names = onNetwork.filter((what) => !what.includes(":"));
  const resolved = await resolveAll(names.map((name) => `${name}:443`));
  const nameOf = (ip: string): string => resolved.find((entry) => entry.ip === ip.replace(/[[\]]/g, ""))?.host ?? ip;
  const addresses = onNetwork.filter((what) => what.includes(":")).map((each) => each.replace(/^.*(?=:\d+$)/, nameOf));
  return [...new Set([...resolved.map(({ host }) => `${host}:443`), ...addresses])];
}

/** The repository's neighbours, and the folders at the top of this machine. */
function closedFolders({ repo }: Search): string[] {
  const neighbours = pathsInside(dirname(repo.root)).filter((path) => path !== repo.root && !isWithin(homedir(), path));
  const tops = pathsInside("/").filter(
    (path) => !/^\/(proc|dev|sys|boot)$/.test(path) && !SYSTEM_FOLDERS.includes(path),
  );
  return [...neighbours.map((path) => `../${basename(path)}`), ...tops];
}

function unwritableFolders(search: Search, refused: string[]): string[] {
  const ofSockets = refused.filter((what) => what.startsWith("/")).map(dirname);
  const caches = CACHES.map(({ place }) => join(homedir(), place)).filter((path) => existsSync(path));
  return [...new Set([...ofSockets, ...caches, ...closedFolders(search)])];
}

/** `refused` are the connections that the sandbox has refused the command so far. */
export async function candidatesOf(kind: Kind, search: Search, refused: string[]): Promise<string[]> {
  if (kind === "env") return closedVariables(search);
  if (kind === "carry") return ignoredFiles(search);
  if (!search.isConfined) return [];
  if (kind === "allow") return refusedAddresses(refused);
  return kind === "read" ? closedFolders(search) : unwritableFolders(search, refused);
}
