// What is found before a run. `run` stops at the first problem, and `doctor` looks further and lists everything.
import type { SandboxName } from "./config.ts";
import type { Fault } from "./errors.ts";

export class Checkup {
  sandbox: SandboxName = "none";
  readonly problems: Fault[] = [];
  readonly warnings: Fault[] = [];
  readonly passed: string[] = [];
  /** The session-side regulators that the host does not enforce. */
  readonly lacks: string[] = [];

  problem(message: string, remedy: string): void {
    this.problems.push({ message, remedy });
  }

  warn(message: string, remedy: string): void {
    this.warnings.push({ message, remedy });
  }
}
