import type { Counts, Finding, Run } from "../protocol/audit.ts";
import { listed } from "../protocol/text.ts";
import { allow, type Decision, refuse } from "./decision.ts";

export const isFailing = ({ result }: Finding): boolean => result === "fail" || result === "inconclusive";

export const isUnmet = (finding: Finding): boolean => isFailing(finding) || finding.result === "pending";

/** Compares a passing run of one test command with the same command at the merge base. */
export function checkCounts(base: Run | undefined, after: Counts | undefined, deleted: string[]): Decision {
  const before = base?.counts;
  if (!before) return deleted.length ? refuse(`test files were deleted: ${listed(deleted)}`) : allow;
  if (!after) return refuse(`${before.passed} passed on the base, and this run printed no count`);
  if (after.passed < before.passed) return refuse(`${after.passed} passed, where ${before.passed} passed on the base`);
  // Some suites exit 0 whatever they count.
  if (after.failed > before.failed) return refuse(`${after.failed} failed, where ${before.failed} failed on the base`);
  // A red suite that turns green with no more passes has lost its failing tests, even those kept in source files.
  // The exception is a suite of plain scripts under `node --test`, which fail by file name and never count as passes.
  const plainScripts =
    after.passed === 0 && base.failing.length > 0 && base.failing.every((name) => /\.[cm]?[jt]s$/.test(name));
  const unfixed = (after.passed === before.passed && !plainScripts) || after.failed >= before.failed;
  if (base.result === "fail" && before.failed > 0 && unfixed) {
    return refuse(`what failed on the base (${listed(base.failing, 5)}) was removed, skipped or silenced, not fixed`);
  }
  return allow;
}
