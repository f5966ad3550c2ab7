// What the read model gives. The page's script imports these too, so they name nothing but the protocol.
import type { AuditEntry, Proof } from "../protocol/audit.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Profile, RegistryRecord, Workload } from "../protocol/definition.ts";
import type { AttemptRecord, Ledger, RecoveryDecision, Unit, Usage } from "../protocol/execution.ts";
import type { BudgetPolicy, InteractionPolicy, RecoveryPolicy, RoutingPolicy } from "../protocol/policies.ts";
import type { Message, MessageKind, Obligation } from "../protocol/regulatory.ts";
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

/** A replay with all that the control room shows of it. */
export interface Dossier extends Replay {
  audit: AuditEntry[];
  /** Of the latest attempt. */
  diff?: Diff;
  /** For each attempt, the end of its conversation, and the change as it left it unless it is the latest. */
  sessions: { attempt: number; remarks: Remark[]; isCut: boolean; diff?: Diff }[];
}

export interface Diff {
  /** The command that prints all of it. */
  command: string;
  text: string;
  linesCut: number;
}

/** One attempt on the timeline. With no outcome, it is under way. */
export type Stretch = Pick<AttemptRecord, "attempt" | "startedAt" | "endedAt"> & { outcome?: AttemptRecord["outcome"] };

export interface Room extends Overview {
  name: string;
  base: string;
  usage: Usage;
  units: (UnitView & { stretches: Stretch[] })[];
  sent: Partial<Record<MessageKind, number>>;
  definition: {
    policies: {
      recovery: RecoveryPolicy;
      budget: BudgetPolicy;
      routing: RoutingPolicy;
      interaction: InteractionPolicy;
    };
    profiles: Profile[];
    workloads: Workload[];
    regulators: RegistryRecord[];
  };
}

/** What an exported page holds, since it has no server to ask. */
export interface Snapshot {
  at: string;
  room: Room;
  dossiers: Dossier[];
}
