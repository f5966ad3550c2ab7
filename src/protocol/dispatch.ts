// The seam between the loop and whatever works a unit. The loop reads the result from its stores, never from here.
import type { Finding } from "./audit.ts";
import type { Contract } from "./contract.ts";
import type { Emit } from "./events.ts";
import type { Failure, Lease } from "./execution.ts";

export interface DispatchRequest {
  contract: Contract;
  attempt: number;
  lease: Lease;
  hint?: string;
  /** Aborts on an interrupt or a lost lease. */
  signal: AbortSignal;
  emit: Emit;
  /** What the closeout would say of the inherited tests that this commit changed, if they then fail. */
  inheritedFault?(commit: string): Promise<string>;
}

/** The change from `parent` to `commit`, with what the checks found. */
export type ReviewRequest = DispatchRequest & { parent: string; commit: string; findings: Finding[] };

export interface Dispatcher {
  /** The host that would work this contract, and the session-side regulators that it does not enforce. */
  describe(contract: Contract): { host: string; lacked: string[] };
  /** Resolves when the session has ended. */
  dispatch(request: DispatchRequest): Promise<void>;
  /** Records a reviewer's verdict, or gives the failure that left it with none. */
  review(request: ReviewRequest): Promise<Failure | undefined>;
}
