// Finds the toolchains that the PATH and the other variables lead to, wherever they are installed.

import { existsSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { entriesOf } from "../files.ts";
import { follow, isWithin, type Links } from "./access.ts";

export const SYSTEM_FOLDERS =
  `/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /etc/resolv.conf /opt /sys /snap /nix/store /gnu/store
  /run/current-system /var/cache/fontconfig /var/lib/dpkg /var/lib/gems /var/lib/ca-certificates
  /System /Library`.split(/\s+/);

/** A folder with one of these is an installation and nothing else: a Python environment, Go, a JDK, Ruby's gems and so on. */
const INSTALLATION = [
  "pyvenv.cfg",
  "conda-meta",
  "pkg/tool",
  "lib/modules",
  "lib/rt.jar",
  "bin/m2.conf",
  "specifications",
  "bin/flutter",
  "Cellar",
];
/** Any other folder above a `bin` may hold logins or a person's work too, so only these parts of it are given. */
const PARTS =
  /^(s?bin|shims|lib(32|64|exec)?|include|share|versions?|installs|plugins|tools|\w+env\.d|\w+-linux-[\w-]+)$/;
/** These name the person's projects, or files that no command needs. */
const NO_TOOLCHAIN = /^HOME$|TRUSTED|PROJECT|CONFIG_(ROOT|FILE)|HISTORY|^GIT_CONFIG/;

/** The absolute paths in a value: a list such as PATH, flags such as `-I/a -L/b`, or a file: URL. */
export function pathsIn(value: string): string[] {
  const inFlags = value.match(/(?<=^|[\s=,]|(?:^|\s)-[A-Z]|file:\/\/)\/[^\s:,"']+/g) ?? [];
  const listed = value.includes("://") ? [] : value.split(":").filter((entry) => entry.startsWith("/"));
  return [...new Set([...listed, ...inFlags])].map((path) => resolve(path));
}

/**
 * Real paths, from those that variables hold. `mixed` are folders that hold much besides toolchains, such as the home:
 * neither they nor a folder above them is ever given. The links that were followed are added to `links`.
 */
export function toolchainsOf(paths: [variable: string, path: string][], mixed: string[], links: Links): string[] {
  const found = new Set<string>();
  const searched = new Set<string>();
  const holdsMixedFolder = (path: string): boolean => mixed.some((folder) => isWithin(folder, path));
  const isSystem = (path: string): boolean =>
    SYSTEM_FOLDERS.some((folder) => isWithin(path, folder)) && !mixed.some((folder) => isWithin(path, folder));

  function add(path: string): void {
    if (!holdsMixedFolder(path) && !isSystem(path)) found.add(path);
  }

  function addPrefix(prefix: string): void {
    if (isSystem(prefix) || holdsMixedFolder(prefix)) return;
    if (INSTALLATION.some((marker) => existsSync(join(prefix, marker)))) add(prefix);
    else for (const { name } of entriesOf(prefix)) if (PARTS.test(name)) add(follow(join(prefix, name), links));
  }

  function addProgram(file: string): void {
    const packages = /^.*?\/node_modules(?=\/)/.exec(file)?.[0];
    if (packages) add(packages);
    else if (basename(dirname(file)) === "bin") addPrograms(dirname(file));
    else add(file);
  }

  function addPrograms(folder: string): void {
    if (searched.has(folder) || holdsMixedFolder(folder)) return;
    searched.add(folder);
    add(folder);
    if (/^(s?bin|shims)$/.test(basename(folder))) addPrefix(dirname(folder));
    for (const entry of entriesOf(folder)) {
      const link = join(folder, entry.name);
      // A link to a neighbour in the same folder leads nowhere new.
      if (!entry.isSymbolicLink() || !readlinkSync(link).includes("/")) continue;
      if (!existsSync(link) || isSystem(realpathSync(link))) continue;
      const target = follow(link, links);
      if (statSync(target).isFile()) addProgram(target);
    }
  }

  for (const [name, path] of paths) {
    if (NO_TOOLCHAIN.test(name) || !existsSync(path) || /^\/(dev|proc)\//.test(path)) continue;
    const target = follow(path, links);
    const isPrefix = /(HOME|ROOT|DIR|PREFIX|ENV)$/.test(name) && existsSync(join(target, "bin"));
    if (statSync(target).isFile()) addProgram(target);
    else if (name === "PATH") addPrograms(target);
    else if (isPrefix) addPrograms(follow(join(target, "bin"), links));
    else if (statSync(target).isDirectory()) add(target);
  }
  return [...found];
}
