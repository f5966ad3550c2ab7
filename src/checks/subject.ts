import type { Decision } from "../gates/decision.ts";
import type { Finding } from "../protocol/audit.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Report } from "../protocol/report.ts";
import { clip } from "../protocol/text.ts";
import type { Change } from "../system/repo.ts";
import type { Occasion, Verifier } from "./verifier.ts";

/** What every host check is given. Its `base` is the merge base. */
export interface Subject {
  verifier: Verifier;
  occasion: Occasion;
  contract: Contract;
  report: Report;
  changes: Change[];
}

export const reasonsOf = (decisions: Decision[]): string[] =>
  decisions.flatMap((decision) => (decision.allowed ? [] : [decision.reason]));

export const findingOf = (name: string, faults: string[], otherwise = ""): Finding =>
  faults.length > 0
    ? { name, result: "fail", detail: clip(faults.join("\n"), 12_000) }
    : { name, result: "pass", detail: otherwise };
