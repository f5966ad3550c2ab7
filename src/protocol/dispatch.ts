// The seam between the loop and whatever works a unit. The loop reads the result from its stores, never from here.
import type { Contract } from "./contract.ts";
import type { Emit } from "./events.ts";
import type { Lease } from "./execution.ts";

export interface DispatchRequest {
  contract: Contract;
  attempt: number;
  lease: Lease;
  hint?: string;
  /** Aborts on an interrupt or a lost lease. */
  signal: AbortSignal;
  emit: Emit;
}

export interface Dispatcher {
  /** The host that would work this contract, and the session-side regulators that it does not enforce. */
  describe(contract: Contract): { host: string; lacked: string[] };
  /** Resolves when the session has ended. */
  dispatch(request: DispatchRequest): Promise<void>;
}
