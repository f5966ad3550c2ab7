// Runs the commands of units and checks: each in its sandbox, under its ceilings, with its output redacted.
import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { SandboxName, SandboxSettings } from "../protocol/config.ts";
import type { Fault } from "../protocol/errors.ts";
import { Capture } from "./capture.ts";
import type { Checkout } from "./checkout.ts";
import { accessTo, realPath, type Variables } from "./sandbox/access.ts";
import { type Ceilings, ceilingsOf } from "./sandbox/ceilings.ts";
import { chooseSandbox } from "./sandbox/choose.ts";
import { type Confined, grantsFor, type Surroundings, type Trial, withSandbox } from "./sandbox/confine.ts";
import { allowedVariables } from "./sandbox/environment.ts";
import { type GitSettings, gitSettingsOf } from "./sandbox/git-settings.ts";
import { commonDirOf } from "./sandbox/git-view.ts";
import { refusedIn } from "./sandbox/guarded.ts";
import { examineMachine } from "./sandbox/machine.ts";
import { locator } from "./sandbox/packages.ts";
import { toolFolders } from "./sandbox/persons-checkout.ts";
import {
  makeTempFolder,
  scratchFolder,
  shortScratchFolder,
  sweepTempFolders,
  type TempFolder,
  withTempFolder,
} from "./sandbox/temp.ts";
import { pathsIn } from "./sandbox/toolchains.ts";
import { KILLED, type Outcome, supervise } from "./supervise.ts";

export type { Checkout };

export interface Command extends Confined {
  /** The shell to run `script` with; `sh` unless given. */
  shell?: string;
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Sees each line of output, redacted. Of a flood it sees the start and the end. */
  onLine?: (line: string) => void;
  /** Where to keep the whole output, redacted. */
  logFile?: string;
}

export interface CommandResult extends Outcome {
  /** Standard output and error together, redacted: the start and the end when it was long. */
  output: string;
  durationMs: number;
  /** The connections that the sandbox saw, and refused. The output ends with them, and with any `excess`. */
  refused: string[];
}

export interface Runner {
  readonly sandbox: SandboxName;
  readonly shortfall?: Fault;
  /** The person's checkout. */
  readonly root: string;
  /** For what a command leaves in files. Its output is redacted already. */
  redact(text: string): string;
  run(command: Command): Promise<CommandResult>;
  /** For `Command.tempFolder`. */
  makeTempFolder(): Promise<TempFolder>;
  /** Whether a unit working in `checkout` may read `path`, which is absolute and has no symlinks. */
  canRead(path: string, checkout: Checkout): boolean;
}

export interface RunnerOptions {
  settings: SandboxSettings;
  /** The base checkout. */
  root: string;
  /** The repository's git directory. */
  commonDir: string;
  /** Variables that hold provider keys. Only `Command.env` can pass one on. */
  secrets: string[];
  /** What no setting opens, besides the records and the checks' checkouts: hidden checks, and the worktrees' folder. */
  closed?: string[];
  /** Is given whole lines, and may be given its own result again. */
  redact: (text: string) => string;
  trial?: Trial;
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

type Ended = Outcome & Pick<CommandResult, "refused">;

function remarksOn({ refused, excess, crowded }: Ended): string[] {
  const remarks: string[] = [];
  if (refused.length > 0) remarks.push(`the sandbox refused connections to ${refused.join(", ")}.`);
  if (excess) remarks.push(`the command was ended, because ${excess}.`);
  if (crowded)
    remarks.push("another command was using up the memory or the processes, so this one may pass if it is run again.");
  return remarks.map((remark) => `regulator: ${remark}`);
}

/**
 * Linux refuses a new process to whoever has a lower limit than the user has processes. A command's is lowered, so that
 * the harness can still start its own, and end that command. The shells disagree on the flag.
 */
function withFewerProcesses(argv: string[], { tasks }: Ceilings): string[] {
  if (tasks === Infinity) return argv;
  const most = Math.floor(tasks * 1.5);
  return ["/bin/sh", "-c", `{ ulimit -Su ${most} || ulimit -Sp ${most}; } 2>&-; exec "$@"`, "sh", ...argv];
}

/** A relative folder on the PATH would lead a fetch to a unit's programs. */
function withAbsolutePath(env: Variables): Variables {
  const folders = env.PATH?.split(":").filter((folder) => folder.startsWith("/"));
  return { ...env, PATH: folders?.join(":") };
}

async function surroundingsOf(options: RunnerOptions, env: Variables, temps: string[]): Promise<Surroundings> {
  const { settings, secrets, trial } = options;
  const home = join(env.HOME || homedir(), ".");
  const root = realPath(options.root);
  const harnessFolders = [join(root, ".regulator"), ...temps, ...(options.closed ?? [])];
  const closed = [...harnessFolders, options.commonDir];
  if (env.REGULATOR_SIGNING_KEY) closed.push(env.REGULATOR_SIGNING_KEY);
  const variables = allowedVariables(env, settings.env, secrets);
  const [tools, sandbox] = await Promise.all([
    toolFolders(root, Object.values(variables).flatMap(pathsIn)),
    chooseSandbox(settings.mode, env.PATH ?? ""),
  ]);
  const gitSettings = new Map<string, Promise<GitSettings>>();
  return {
    sandbox,
    settings,
    trial,
    harnessFolders,
    machine: examineMachine({ home, root, closed, variables, locate: locator(home, env) }, tools),
    fetchVariables: allowedVariables(withAbsolutePath(env), settings.env, secrets, true),
    gitSettingsOf: (checkout) =>
      gitSettings.getOrInsertComputed(commonDirOf(checkout), (dir) => gitSettingsOf(dir, env)),
  };
}

export async function createRunner(options: RunnerOptions): Promise<Runner> {
  const { redact, env = process.env } = options;
  const tmp = env.TMPDIR || tmpdir();
  const temps = shortScratchFolder(tmp);
  const [around] = await Promise.all([
    surroundingsOf(options, env, [scratchFolder(tmp), temps]),
    sweepTempFolders(temps),
  ]);
  const ceilings = ceilingsOf(options.settings.memoryMb);

  async function execute(command: Command, capture: Capture): Promise<Ended> {
    const cause = whyUnrunnable(command);
    if (cause) {
      capture.write(Buffer.from(`The command was not run: ${cause}\n`));
      return { ending: "exited", exitCode: 126, refused: [] };
    }
    const { script, shell = "/bin/sh", timeoutMs, signal } = command;
    const checkout = { dir: realPath(command.checkout.dir), gitDir: realPath(command.checkout.gitDir) };
    const argv = withFewerProcesses([shell, "-c", "--", script], ceilings);
    return withTempFolder(temps, (folder) =>
      withSandbox(around, { ...command, checkout }, argv, folder, async (launch): Promise<Ended> => {
        if (signal?.aborted) return { ending: "aborted", exitCode: KILLED, refused: [] };
        const outcome = await supervise(launch, { timeoutMs, signal, ceilings }, (chunk) => capture.write(chunk));
        return { ...outcome, refused: refusedIn(folder) };
      }),
    );
  }

  return {
    sandbox: around.sandbox.name,
    shortfall: around.sandbox.shortfall,
    root: around.machine.root,
    redact,
    async run(command: Command): Promise<CommandResult> {
      const started = performance.now();
      const capture = new Capture(redact, command);
      const ended = await execute(command, capture);
      return { ...ended, output: capture.end(remarksOn(ended)), durationMs: Math.round(performance.now() - started) };
    },
    makeTempFolder: () => makeTempFolder(temps),
    canRead(path: string, checkout: Checkout): boolean {
      const { rules } = grantsFor(around, { script: "", checkout });
      // The file tools run inside the harness, where /proc and /dev would show them its keys and its terminal.
      rules.set("/proc", "none").set("/dev", "none");
      return accessTo(path, rules) !== "none";
    },
  };
}
