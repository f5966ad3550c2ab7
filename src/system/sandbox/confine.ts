// Sets one command up in its sandbox: what it is given, its home, its variables and git's stand-in.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { SandboxSettings } from "../../protocol/config.ts";
import { messageOf, Problem } from "../../protocol/errors.ts";
import { joined } from "../../protocol/text.ts";
import type { Checkout } from "../checkout.ts";
import type { Launch } from "../supervise.ts";
import { readableAbove } from "./above.ts";
import { accessTo, type Confinement, isWithin, realPath } from "./access.ts";
import type { Sandbox } from "./choose.ts";
import type { GitSettings } from "./git-settings.ts";
import { gitPaths, hideView, refsShownIn, type ShownRefs, showView, withSubmodules } from "./git-view.ts";
import { Grants } from "./grants.ts";
import { resolveAll } from "./guarded.ts";
import { fillHome, homeOf } from "./home.ts";
import { type Machine, writablePaths } from "./machine.ts";
import { linksBeside, placeLink } from "./neighbours.ts";
import { createCaches, goFlagsInFile, type Step } from "./packages.ts";
import { linksInto, redirected } from "./persons-checkout.ts";
import { isInUse, share, type Undo } from "./sharing.ts";

/** A command, as far as its sandbox is concerned. */
export interface Confined {
  script: string;
  checkout: Checkout;
  /** Overrides `sandbox.network`. A list closes the network but for these addresses and `sandbox.allow`. */
  network?: boolean | string[];
  /** Absent for a command that is no part of setup. */
  step?: Exclude<Step, "other">;
  /** Variables beyond the allowlist. */
  env?: Record<string, string>;
  /** Paths beyond the usual that it may write, or read. */
  write?: string[];
  read?: string[];
  /** A folder of the harness's that holds its temporary files, if they are to outlast it. */
  tempFolder?: string;
  /** Whether the checkout itself is closed to writes. */
  readOnly?: boolean;
  /** Lets it only read the folders of `sandbox.write`, since other commands can read what is written there. */
  sharedFoldersReadOnly?: boolean;
}

/**
 * For finding out what commands need: refused connections are always noted, and more may be opened. These paths are not
 * linked into the home, so that what a command means for its own home never reaches the person's.
 */
export interface Trial {
  write: string[];
  network?: boolean;
}

/** What all the commands of one runner share. */
export interface Surroundings {
  sandbox: Sandbox;
  settings: SandboxSettings;
  machine: Machine;
  /** The folders of the harness: the records, the checkouts, and temp folders. */
  harnessFolders: string[];
  /** The allowed variables, with the registries' logins. */
  fetchVariables: Record<string, string>;
  gitSettingsOf(checkout: Checkout): Promise<GitSettings>;
  trial?: Trial;
}

/** The checkout or one of its submodules, with what its stand-in for `.git` will hold. */
interface Repository {
  checkout: Checkout;
  refs: ShownRefs;
  settings: string;
}

const isHarnesses = ({ harnessFolders }: Surroundings, path: string): boolean =>
  harnessFolders.some((folder) => isWithin(path, folder));

export function grantsFor(around: Surroundings, command: Confined): Grants {
  const { settings, machine, trial } = around;
  const { script, checkout, step = "other", read = [], write = [] } = command;
  const grants = new Grants(machine, {
    script,
    step,
    read: [...settings.read, ...read, ...(command.sharedFoldersReadOnly ? settings.write : [])],
    write: command.sharedFoldersReadOnly ? write : [...settings.write, ...write],
    writeUnlinked: trial?.write ?? [],
  });
  // The harness may hand a command one of its own files, such as a prompt.
  for (const path of read) if (isHarnesses(around, path)) grants.grant(path, "read");
  grants.grant(checkout.gitDir, "read");
  grants.grant(checkout.dir, command.readOnly ? "read" : "write");
  return grants;
}

function networkFor({ settings, trial }: Surroundings, command: Confined): Confinement["network"] {
  const { step, network = settings.network } = command;
  if (step === "fetch" || step === "private-fetch" || network === true || trial?.network) return "open";
  return network === false ? settings.allow : [...settings.allow, ...network];
}

/** A sandbox can only grant a path that exists. */
function createWritable({ settings, machine }: Surroundings, { script, step, write = [] }: Confined): void {
  if (step === "fetch") createCaches(machine.locate, script, machine.variables.PATH);
  for (const path of writablePaths(machine, [...settings.write, ...write])) {
    try {
      if (!existsSync(path)) mkdirSync(path, { recursive: true });
    } catch (error) {
      const remedy = "Create it, or remove it from the `write` list in config.json.";
      throw new Problem(`Cannot create ${path} for commands to write: ${messageOf(error)}`, remedy);
    }
  }
}

async function repositoriesOf(around: Surroundings, top: Checkout): Promise<Repository[]> {
  // A whole repository that is handed over as a checkout keeps its own `.git`.
  if (top.dir === around.machine.root) return [];
  const read = async (checkout: Checkout): Promise<Repository> => {
    const [refs, settings] = await Promise.all([refsShownIn(checkout), around.gitSettingsOf(checkout)]);
    return { checkout, refs, settings: settings.repository };
  };
  return Promise.all((await withSubmodules(top)).map(read));
}

/** Gives the command's home. That is the checkout's own, or else a new one in `folder`. */
function prepareHome(around: Surroundings, command: Confined, grants: Grants, folder: string): string {
  const { checkout, step } = command;
  const isBusy = isInUse(checkout.gitDir);
  // A fetch must not obey what a unit's code left in the home. Setup's layers cannot be made under a running command.
  const needsNewHome = step === "fetch" || (isBusy && step !== undefined) || checkout.dir === around.machine.root;
  const home = needsNewHome ? join(folder, "home") : homeOf(checkout);
  const isUnused = needsNewHome || !isBusy || !existsSync(home);
  if (around.sandbox.name !== "none" && isUnused) fillHome(home, grants.home);
  return home;
}

function personsGitSettings(settings: GitSettings, step: Confined["step"]): string {
  if (step === "fetch") return settings.withLogins;
  return step === "private-fetch" ? settings.withRoutes : settings.person;
}

function variablesFor(
  { sandbox, machine, fetchVariables }: Surroundings,
  command: Confined,
  grants: Grants,
  { HOME, TMPDIR }: Record<"HOME" | "TMPDIR", string>,
): Record<string, string> {
  const { variables, root, home } = machine;
  const { dir } = command.checkout;
  const isGiven = (path: string): boolean => path === realPath(home) || accessTo(path, grants.rules) !== "none";
  // No variable may lead a fetch to a unit's code.
  const inherited = command.step === "fetch" ? fetchVariables : redirected(variables, root, dir, isGiven);
  return {
    ...(sandbox.name === "none" ? inherited : grants.variablesIn(HOME, inherited)),
    // mise trusts a configuration by its path, and every checkout has a new one.
    MISE_TRUSTED_CONFIG_PATHS: joined(":", variables.MISE_TRUSTED_CONFIG_PATHS, dir),
    // Otherwise Poetry's environment is in the home, and a fetch's home is thrown away.
    POETRY_VIRTUALENVS_IN_PROJECT: "true",
    // Go would answer a test from its cache though a program that the test starts has changed.
    GOFLAGS: joined(" ", "-count=1", inherited.GOFLAGS || goFlagsInFile(machine.locate)),
    TMPDIR,
    // Without it, pnpm keeps its locks in /tmp.
    XDG_RUNTIME_DIR: TMPDIR,
    ...command.env,
  };
}

/** Bubblewrap makes links in its own tree. Otherwise they go on disk, and only in the harness's folders. */
function linkNeighbours(around: Surroundings, { dir }: Checkout, { links }: Grants, undos: Undo[]): void {
  const { sandbox, settings, machine, trial } = around;
  const named = [...settings.read, ...settings.write, ...(trial?.write ?? [])];
  for (const [link, target] of linksBeside(dir, machine.root, named)) {
    if (sandbox.name === "bubblewrap") links.set(link, target);
    else if (isHarnesses(around, link)) undos.push(placeLink(link, target));
  }
}

function shareView({ checkout, refs, settings }: Repository, isConfined: boolean): Undo {
  return share(checkout.gitDir, () => {
    showView(checkout, refs, settings, isConfined);
    return () => hideView(checkout);
  });
}

/** Has `run` start `argv` in the sandbox, and then takes down what was set up. `folder` is the harness's own until then. */
export async function withSandbox<T>(
  around: Surroundings,
  command: Confined,
  argv: string[],
  folder: string,
  run: (launch: Launch) => Promise<T>,
): Promise<T> {
  const { sandbox, settings, machine, trial } = around;
  const { checkout, step } = command;
  const isConfined = sandbox.name !== "none";
  const network = networkFor(around, command);
  const [allowed, above, gitSettings, repositories] = await Promise.all([
    resolveAll(network === "open" ? [] : network),
    sandbox.name === "landlock" ? readableAbove(checkout.dir, machine.root) : [],
    around.gitSettingsOf(checkout),
    repositoriesOf(around, checkout),
  ]);

  // Nothing is awaited from here until the stand-in is shared, so no other command can start in between.
  if (isConfined) createWritable(around, command);
  const grants = grantsFor(around, command);
  const { rules, links, cleanCopies } = grants;
  for (const [path, access] of repositories.flatMap((each) => gitPaths(each.checkout))) grants.grant(path, access);
  for (const path of above) rules.set(path, "read");
  if (step !== "fetch") for (const [link, target] of linksInto(checkout.dir, machine.root)) links.set(link, target);

  grants.home.set(".gitconfig", { is: "file", text: personsGitSettings(gitSettings, step) });
  const HOME = prepareHome(around, command, grants, folder);
  const TMPDIR = join(command.tempFolder ?? folder, "t");
  mkdirSync(TMPDIR, { recursive: true });
  rules.set(HOME, "write").set(TMPDIR, "write");
  const plain = { argv, cwd: checkout.dir, env: variablesFor(around, command, grants, { HOME, TMPDIR }) };

  // A folder of `sandbox.read` may gain a socket while the command runs.
  const notesRefusals = trial !== undefined || settings.read.length > 0;
  const confinement = { rules, links, cleanCopies, network, notesRefusals, writesCaches: step === "fetch" };
  const undos: Undo[] = [];
  try {
    linkNeighbours(around, checkout, grants, undos);
    for (const repository of repositories) undos.push(shareView(repository, isConfined));
    return await run(sandbox.wrap(plain, confinement, allowed, folder));
  } finally {
    for (const undo of undos) undo();
  }
}
