import type { SandboxName } from "../protocol/config.ts";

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
  /** Sees every line of output, redacted, however much there is. */
  onLine?: (line: string) => void;
  /** Where to keep the whole output, redacted. */
  logFile?: string;
}

export interface CommandResult {
  ending: "exited" | "timeout" | "aborted";
  /** 128 plus the signal's number for a command that was killed. */
  exitCode: number;
  /** Standard output and error together, redacted: the start and the end when it was long. */
  output: string;
  durationMs: number;
  /** When the sandbox seems to have denied something: what to do instead, and the setting that would allow it. */
  denial?: string;
}

export interface Runner {
  readonly sandbox: SandboxName;
  run(command: Command): Promise<CommandResult>;
  /** Whether a unit working in `checkout` may read `path`, which is absolute and has no symlinks. */
  canRead(path: string, checkout: Checkout): boolean;
}
