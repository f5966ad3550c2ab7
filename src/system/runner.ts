import { existsSync, mkdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { SandboxName, SandboxSettings } from "../protocol/config.ts";
import { type Fault, messageOf, Problem } from "../protocol/errors.ts";
import { joined } from "../protocol/text.ts";
import { Capture } from "./capture.ts";
import { namesIn } from "./files.ts";
import { stateFolder } from "./places.ts";
import {
  type AccessRules,
  accessTo,
  credentialPaths,
  expandHome,
  isWithin,
  real,
  type Variables,
} from "./sandbox/access.ts";
import { redirected, toolFolders } from "./sandbox/apart.ts";
import { locationsOf } from "./sandbox/caches.ts";
import { chooseSandbox } from "./sandbox/choose.ts";
import { explainDenial } from "./sandbox/denial.ts";
import { allowedVariables } from "./sandbox/environment.ts";
import { scratchFolder, shortScratchFolder, sweepTempFolders, withTempFolder } from "./sandbox/temp.ts";
import { type Outcome, supervise } from "./supervise.ts";

/** A working tree, and the git directory that the harness knows to be its own. */
export interface Checkout {
  dir: string;
  gitDir: string;
}

export interface Command {
  script: string;
  /** The shell to run `script` with; `sh` unless given. */
  shell?: string;
  checkout: Checkout;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Overrides `sandbox.network`. */
  network?: boolean;
  /** Variables beyond the allowlist. */
  env?: Record<string, string>;
  /** Paths beyond the usual that it may write, or read. */
  write?: string[];
  read?: string[];
  /** Whether the checkout itself is closed to writes. */
  readOnly?: boolean;
  /** Keeps it from the person's checkout, as a check must be. */
  apart?: boolean;
  /** Closes `sandbox.write` to it, since other commands can read what is written there. */
  traceless?: boolean;
  /** Sees each line of output, redacted. Of a flood it sees the start and the end. */
  onLine?: (line: string) => void;
  /** Where to keep the whole output, redacted. */
  logFile?: string;
}

export interface CommandResult extends Outcome {
  /** Standard output and error together, redacted: the start and the end when it was long. */
  output: string;
  durationMs: number;
  /** When the sandbox seems to have denied something: what to do instead, and the setting that would allow it. */
  denial?: string;
}

export interface Runner {
  readonly sandbox: SandboxName;
  readonly shortfall?: Fault;
  run(command: Command): Promise<CommandResult>;
  /** Whether a unit working in `checkout` may read `path`, which is absolute and has no symlinks. */
  canRead(path: string, checkout: Checkout): boolean;
}

interface RunnerOptions {
  settings: SandboxSettings;
  /** The base checkout. */
  root: string;
  /** The repository's git directory. */
  commonDir: string;
  /** Variables that hold provider keys. Only `Command.env` can pass one on. */
  secrets: string[];
  /** Files that no command may read. */
  closed?: string[];
  /** Is given whole lines, and may be given its own result again. */
  redact: (text: string) => string;
  /** The harness's own variables; `process.env` unless given. */
  env?: Variables;
}

/** Linux takes no argument of 128 KiB or more. */
const LONGEST_SCRIPT = 128 * 1024 - 1;

function whyUnrunnable({ script, checkout }: Command): string | undefined {
  if (script.includes("\0")) return "it contains a NUL character. Remove it.";
  if (Buffer.byteLength(script) > LONGEST_SCRIPT) return "it is 128 KiB or longer. Put it in a file and run that.";
  return existsSync(checkout.dir) ? undefined : `its checkout, ${checkout.dir}, does not exist.`;
}

/** The tools that cannot do without a cache to write. */
const privateCaches = (temp: string): Variables =>
  Object.fromEntries(["GOCACHE", "UV_CACHE_DIR", "CCACHE_DIR"].map((name) => [name, join(temp, name)]));

/** A sandbox can only grant a path that exists. */
function ensureExists(path: string): void {
  try {
    if (!existsSync(path)) mkdirSync(path, { recursive: true });
  } catch (error) {
    const remedy = "Create it, or remove it from the `write` list in config.json.";
    throw new Problem(`Cannot create ${path} for commands to write: ${messageOf(error)}`, remedy);
  }
}

export async function createRunner(options: RunnerOptions): Promise<Runner> {
  const { settings, root, commonDir, env = process.env } = options;
  const home = env.HOME || homedir();
  const locate = (path: string): string => real(expandHome(path, home));
  const variables = allowedVariables(env, settings.env, options.secrets);
  const scratch = scratchFolder(env.TMPDIR || tmpdir());
  const temps = shortScratchFolder(env.TMPDIR || tmpdir());
  const named = Object.values(variables).flatMap((value) => value.split(":"));
  const needed = [root, commonDir, process.execPath, ...named];
  const [sandbox] = await Promise.all([chooseSandbox(settings.mode, env.PATH ?? "", needed), sweepTempFolders(temps)]);

  const writable = settings.write.flatMap((path) => locationsOf(path, variables)).map(locate);
  const shared: AccessRules = new Map();
  for (const path of credentialPaths(home, env)) shared.set(path, "none");
  for (const path of writable) shared.set(path, "write");
  // These hold even inside a folder that `sandbox.write` opens.
  for (const path of [root, commonDir]) shared.set(real(path), "read");
  for (const path of [join(root, ".regulator"), scratch, temps, stateFolder(root, env), ...(options.closed ?? [])])
    shared.set(real(path), "none");
  const base = real(root);
  // What a check may still reach inside the person's checkout: tool folders, writable caches, and $HOME if it is there.
  const tools = [...toolFolders(base, named), ...writable, real(home)].filter((path) => isWithin(path, base));

  function rulesFor({
    checkout,
    readOnly,
    apart,
    traceless,
    write = [],
    read = [],
  }: Omit<Command, "script">): AccessRules {
    const rules = new Map(shared);
    if (apart) {
      rules.set(base, "none");
      for (const path of tools) rules.set(path, accessTo(path, shared));
    }
    if (traceless) for (const path of writable) if (rules.get(path) === "write") rules.set(path, "read");
    for (const path of write) rules.set(locate(path), "write");
    rules.set(real(checkout.dir), readOnly ? "read" : "write").set(real(checkout.gitDir), "read");
    for (const path of read.map(locate)) if (accessTo(path, rules) !== "write") rules.set(path, "read");
    return rules;
  }

  async function execute(command: Command, network: boolean, capture: Capture): Promise<Outcome> {
    const cause = whyUnrunnable(command);
    if (cause) {
      capture.write(Buffer.from(`The command was not run: ${cause}\n`));
      return { ending: "exited", exitCode: 126 };
    }
    if (sandbox.name !== "none") [...writable, ...(command.write ?? []).map(locate)].forEach(ensureExists);
    return withTempFolder(temps, async (temp) => {
      if (command.signal?.aborted) return { ending: "aborted", exitCode: 137 };
      const cwd = real(command.checkout.dir);
      // Tools in a worktree under the person's checkout look in the folders above it, and fail if they are refused.
      const apart = command.apart && !isWithin(cwd, join(base, ".regulator"));
      const inherited = apart ? redirected(variables, base, cwd, tools) : variables;
      // mise trusts a configuration by its path, and every checkout has a new one.
      const MISE_TRUSTED_CONFIG_PATHS = joined(":", variables.MISE_TRUSTED_CONFIG_PATHS, cwd);
      // What points into the person's checkout, as an editable install does, then finds the code being checked.
      const links = new Map((apart ? namesIn(cwd) : []).map((name) => [join(base, name), join(cwd, name)]));
      const plain = {
        argv: [command.shell ?? "/bin/sh", "-c", "--", command.script],
        cwd,
        env: {
          ...inherited,
          MISE_TRUSTED_CONFIG_PATHS,
          TMPDIR: temp,
          ...(command.traceless && privateCaches(temp)),
          ...command.env,
        },
      };
      const launch = sandbox.wrap(plain, rulesFor({ ...command, apart }).set(temp, "write"), network, links);
      return supervise(launch, command, (chunk) => capture.write(chunk));
    });
  }

  return {
    sandbox: sandbox.name,
    shortfall: sandbox.shortfall,
    async run(command: Command): Promise<CommandResult> {
      const started = performance.now();
      const network = command.network ?? settings.network;
      const capture = new Capture(options.redact, command);
      const outcome = await execute(command, network, capture);
      const output = capture.end();
      const denial = explainDenial(output, sandbox.name, network);
      return { ...outcome, output, durationMs: Math.round(performance.now() - started), ...(denial && { denial }) };
    },
    // The file tools run inside the harness, where /proc and /dev would show them its keys and its terminal.
    canRead: (path: string, checkout: Checkout): boolean =>
      accessTo(path, rulesFor({ checkout }).set("/proc", "none").set("/dev", "none")) !== "none",
  };
}
