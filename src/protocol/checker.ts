// The seam between asking for a check and running it: here in a pooled checkout, or somewhere else.
import type { Job, Run } from "./audit.ts";
import type { Config, SandboxName } from "./config.ts";

/** Commands to run one after another, in a clean checkout of one commit. */
export interface Order {
  commit: string;
  /** The tip of the base. Only what was made from a commit that has landed may be kept for a later order. */
  landed: string;
  jobs: Job[];
  config: Config;
}

export interface Checked extends Run {
  /** The file with the whole output, relative to the records' folder. */
  log: string;
  sandbox: SandboxName;
}

export interface Checker {
  /** Names whatever, besides the order, can change a result. A pass is reused only under the same name. */
  readonly kind: string;
  /** How many orders it runs at once. The rest wait. */
  readonly capacity: number;
  /** One result for each job, in order. Throws `Interrupted` once `signal` aborts. */
  run(order: Order, signal?: AbortSignal): Promise<Checked[]>;
}
