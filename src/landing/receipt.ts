// Writes the receipt of a landing, in the form that the kernel reads.

import type { Receipt } from "../kernel/admit.ts";
import { EDITION, NOTES, PREDICATE, type RecordedRun, STATEMENT, type Statement } from "../kernel/receipts.ts";
import { now } from "../protocol/text.ts";
import { VERSION } from "../protocol/version.ts";
import { makeCommit } from "../system/commits.ts";
import type { Secrets } from "../system/redact.ts";
import type { Repo } from "../system/repo.ts";
import { envelopeOf } from "./signing.ts";

/** A receipt travels with the repository, so what the commands printed stays behind, as does each test's result. */
function recordOf({ on, run }: Receipt["runs"][number]): RecordedRun {
  const { suite, check, name, script, sees, result, inconclusive, exitCode, counts, failing, durationMs, flaky } = run;
  const ran = { result, inconclusive, exitCode, counts, failing, output: "", durationMs, flaky };
  return { on, run: { suite, check, name, script, sees, ...ran }, sandbox: run.sandbox, worker: run.worker };
}

export function statementOf({ facts, showing, runs }: Receipt): Statement {
  const { commit, parent, contract, claims, accepted, review, models } = facts;
  const { checks, jobs, grant } = facts.rules;
  const { tree, changes } = facts.diff;
  const given = { commit, parent, contract, claims, accepted, review, models };
  return {
    _type: STATEMENT,
    subject: [{ name: contract.unit, digest: { gitCommit: commit } }],
    predicateType: PREDICATE,
    predicate: {
      regulator: VERSION,
      edition: EDITION,
      at: now(),
      ...showing,
      facts: { ...given, rules: { checks, jobs, grant }, diff: { tree, changes }, runs: runs.map(recordOf) },
    },
  };
}

export async function storeReceipt(repo: Repo, secrets: Secrets, receipt: Receipt): Promise<void> {
  const { commit, contract, rules } = receipt.facts;
  const statement = secrets.stringify(statementOf(receipt));
  const input = rules.signers ? JSON.stringify(envelopeOf(statement, rules.signers)) : statement;
  await repo.git.run(["notes", `--ref=${NOTES}`, "add", "--force", "--file=-", commit], { input });
  if (!repo.isOn("commit.gpgsign")) return;
  // `git notes` cannot sign, so its commit is made again.
  const [tree = "", ...parents] = (await repo.git.run(["rev-parse", `${NOTES}^{tree}`, `${NOTES}^@`])).split("\n");
  await repo.git.run(["update-ref", NOTES, await makeCommit(repo, tree, parents, `Receipt for unit ${contract.unit}`)]);
}
