// What the read model gives. The page's script imports these too, so they name nothing but the protocol.
import type { Proof } from "../protocol/audit.ts";
import type { Contract } from "../protocol/contract.ts";
import type { AttemptRecord, Ledger, RecoveryDecision, Unit, Usage } from "../protocol/execution.ts";
import type { Message, Obligation } from "../protocol/regulatory.ts";
import type { Report } from "../protocol/report.ts";

export interface UnitView
  extends Pick<
    Unit,
    | "id"
    | "status"
    | "title"
    | "version"
    | "attempts"
    | "reason"
    | "landed"
    | "kept"
    | "stranded"
    | "createdAt"
    | "updatedAt"
  > {
  proof: Proof;
  /** Where it stands, beyond its status. */
  standing: "finished" | "running" | "ready" | "behind" | "held";
  /** The obligation that holds it. */
  heldBy?: string;
  /** Where its files are, while it has any. Only `unit show` gives it. */
  worktree?: string;
  /** An attempt was under way when its process ended. */
  interrupted?: true;
  /** For a landing that no longer stands. */
  fate?: { is: "reverted" | "dropped"; how: string };
  /** Only while a live process works on it. */
  activity?: { doing: string; since: string; seconds: number };
  usage: Usage;
}

/** One entry of a conversation. */
export interface Remark {
  is: "told" | "thought" | "said" | "ran" | "got" | "failed";
  text: string;
}

export type ObligationView = Obligation & {
  /** The command that most likely releases it. */
  command?: string;
  /** Every way out, while it is open. */
  ways: [does: string, command: string][];
  question?: string;
};

export interface Overview {
  units: UnitView[];
  obligations: ObligationView[];
  leases: { unit: string; owner: string; expiresAt: string }[];
}

export interface Replay {
  unit: UnitView;
  contract: Contract;
  attempts: (AttemptRecord & { ledger: Ledger })[];
  /** The attempt that has begun and not ended. */
  underWay?: NonNullable<Unit["worker"]> & { attempt: number; ledger: Ledger };
  decisions: RecoveryDecision[];
  reports: Report[];
  obligations: ObligationView[];
  messages: (Message & { settled: boolean })[];
}
