// What is found out once about this machine, and serves every command.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf, textOfFile } from "../files.ts";
import { expandPath, follow, isWithin, type Links, realPath } from "./access.ts";
import { CREDENTIAL, holdsLogin } from "./logins.ts";
import { IN_TOOLCHAINS, type Locate, MOVING_VARIABLES } from "./packages.ts";
import { pathsIn, SYSTEM_FOLDERS, toolchainsOf } from "./toolchains.ts";

export interface Account {
  home: string;
  /** The person's checkout. */
  root: string;
  /** What no setting opens: the records, other checkouts, git's own directory. */
  closed: string[];
  /** The allowed variables. */
  variables: Record<string, string>;
  locate: Locate;
}

export interface Machine extends Account {
  system: string[];
  toolchains: string[];
  /** The package managers' settings that lie in a toolchain. */
  toolchainSettings: string[];
  /** The files that stay closed in a toolchain that is also a repository. */
  toolchainLogins: string[];
  /** The links that lead to all these. */
  links: Links;
}

/** How many levels of folders are searched for `.env` files. */
const ENV_FILE_DEPTH = 3;

function envFilesIn(folder: string, depth: number): string[] {
  return entriesOf(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isFile()) return entry.name.startsWith(".env") ? path : [];
    const isSearched = depth > 0 && entry.isDirectory() && !/^(\.git|node_modules)$/.test(entry.name);
    return isSearched ? envFilesIn(path, depth - 1) : [];
  });
}

function gitLoginsIn(folder: string): string[] {
  const modules = entriesOf(join(folder, ".git/modules")).map(({ name }) => `.git/modules/${name}/config`);
  const configs = [".git/config", ...modules].map((name) => join(folder, name));
  return configs.filter((path) => holdsLogin(textOfFile(path) ?? ""));
}

const deepEnvFiles = new Map<string, string[]>();

/** A folder of `sandbox.read` may be another project. Below its top, it is searched only once. */
export function loginsIn(folder: string): string[] {
  const deep = deepEnvFiles.getOrInsertComputed(folder, () => envFilesIn(folder, ENV_FILE_DEPTH));
  return [...gitLoginsIn(folder), ...envFilesIn(folder, 0), ...deep];
}

/** The person's home may lie in their checkout, and is no part of it. */
function isInPersonsCheckout({ home, root }: Account, path: string): boolean {
  const isInHomeThere = isWithin(realPath(home), root) && isWithin(realPath(path), realPath(home));
  return isWithin(realPath(path), root) && !isInHomeThere;
}

/** A unit can land links in the person's checkout, so no path that starts or ends there is followed. */
function pathsInVariables(account: Account): [variable: string, path: string][] {
  const { home, root, variables } = account;
  const startsInCheckout = (path: string): boolean => isWithin(path, root) && !isWithin(home, root);
  return Object.entries(variables)
    .filter(([name]) => !MOVING_VARIABLES.includes(name) && !CREDENTIAL.test(name))
    .flatMap(([name, value]) => pathsIn(value).map((path): [string, string] => [name, path]))
    .filter(([, path]) => !startsInCheckout(path) && !isInPersonsCheckout(account, path));
}

/** The folders that hold much besides toolchains. */
function mixedFolders({ home, root, locate }: Account): string[] {
  const inHome = [".", ".config", ".cache", ".local/share"].map(locate);
  return [...inHome, join(home, ".local/share"), root, "/tmp", "/var/tmp", "/run"].map(realPath);
}

/** The folders above the `bin` of each package manager, which is often reached through a link. */
function installationsOf(paths: [variable: string, path: string][], PATH = ""): string[] {
  const programs = ["mvn", "gradle", "node"].flatMap((name) => Bun.which(name, { PATH }) ?? []);
  const named = paths.map(([name, path]) => (name === "PATH" ? dirname(realPath(path)) : realPath(path)));
  return [...programs.map((program) => dirname(dirname(realPath(program)))), ...named];
}

/** `tools` are what the person installed in their checkout, such as a Python environment. */
export function examineMachine(account: Account, tools: string[]): Machine {
  const links: Links = new Map();
  const paths = pathsInVariables(account);
  const mixed = mixedFolders(account);
  const isOutsideCheckout = (path: string): boolean => !isInPersonsCheckout(account, path);
  const interpreters = tools.map((tool): [string, string] => ["PYTHON", join(tool, "bin/python")]);
  const toolchains = [...toolchainsOf([...paths, ...interpreters], mixed, links).filter(isOutsideCheckout), ...tools];
  const installations = installationsOf(paths, account.variables.PATH)
    .filter(isOutsideCheckout)
    .filter((path) => !mixed.some((folder) => isWithin(folder, path)));
  const toolchainSettings = [...new Set([...installations, ...tools, ...toolchains])]
    .filter((folder) => existsSync(join(folder, "bin")))
    .flatMap((folder) => IN_TOOLCHAINS.map((name) => join(folder, name)))
    .filter((path) => existsSync(path));
  follow(account.home, links);
  follow(account.root, links);
  const system = SYSTEM_FOLDERS.map((path) => follow(path, links));
  const toolchainLogins = toolchains
    .filter((folder) => existsSync(join(folder, ".git")))
    .flatMap((folder) => [...gitLoginsIn(folder), ...envFilesIn(folder, 0)]);
  return { ...account, system, toolchains, toolchainSettings, toolchainLogins, links };
}

/** A path of `sandbox.write` is committed, and so names a cache by its default place. That cache may have been moved. */
export function writablePaths({ home, root, locate }: Account, paths: string[]): string[] {
  const moved = paths.filter((path) => path.startsWith("~/")).map((path) => locate(path.slice(2)));
  return [...paths.map((path) => expandPath(path, home, root)), ...moved];
}
