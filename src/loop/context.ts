// What the loop is handed. It knows no host, no terminal and no command line.
import type { Verifier } from "../checks/verifier.ts";
import type { Project } from "../definition/project.ts";
import type { Dispatcher } from "../protocol/dispatch.ts";
import type { Unit, Usage } from "../protocol/execution.ts";
import type { Slots } from "../system/slots.ts";
import type { MergeQueue } from "./queue.ts";

export interface Progress {
  /** What a unit is doing now. With nothing, this process has put it down. */
  step(unit: Unit, doing?: string): void;
  spend(unit: string, usage: Usage): void;
  /** Something that a person should be able to read afterwards. */
  note(text: string, unit?: string): void;
}

export interface Loop {
  project: Project;
  verifier: Verifier;
  dispatcher: Dispatcher;
  queue: MergeQueue;
  progress: Progress;
  /** One for each session that may run at once. */
  sessions: Slots;
  /** Interrupts everything. */
  signal: AbortSignal;
  /** Interrupts sessions only: what is already verified still lands. */
  outOfMoney: AbortSignal;
  /** Whether the run was given exactly one unit. */
  alone: boolean;
}
