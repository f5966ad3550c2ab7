import type { SandboxName } from "../../protocol/config.ts";
import type { Fault } from "../../protocol/errors.ts";

export class Findings {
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
