// A receipt as it is stored: an in-toto Statement, in a git note on the commit that landed.
import { Proof } from "../protocol/audit.ts";
import * as s from "../protocol/schema.ts";
import { VERSION } from "../protocol/version.ts";
import type { Secrets } from "../system/redact.ts";
import type { Repo } from "../system/repo.ts";
import type { Receipt } from "./admit.ts";
import { Facts } from "./facts.ts";

export const NOTES = "refs/notes/regulator";
const STATEMENT = "https://in-toto.io/Statement/v1";
const PREDICATE = "urn:regulator:receipt:v1";

export const Statement = s.object({
  _type: s.oneOf(STATEMENT),
  subject: s.array(s.object({ name: s.text, digest: s.object({ gitCommit: s.text }) }), 1),
  predicateType: s.oneOf(PREDICATE),
  predicate: s.object({ regulator: s.text, proof: Proof, facts: Facts }),
});
export type Statement = s.Infer<typeof Statement>;

/** A receipt travels with the repository, so what the commands printed stays behind, in the records. */
export function statementOf({ facts, proof }: Receipt): Statement {
  const runs = facts.runs.map(({ on, run }) => ({ on, run: { ...run, output: "" } }));
  return {
    _type: STATEMENT,
    subject: [{ name: facts.contract.unit, digest: { gitCommit: facts.commit } }],
    predicateType: PREDICATE,
    predicate: { regulator: VERSION, proof, facts: { ...facts, runs } },
  };
}

export async function storeReceipt(repo: Repo, secrets: Secrets, receipt: Receipt): Promise<void> {
  const { commit, contract } = receipt.facts;
  const input = secrets.stringify(statementOf(receipt));
  await repo.git.run(["notes", `--ref=${NOTES}`, "add", "--force", "--file=-", commit], { input });
  if (!repo.isOn("commit.gpgsign")) return;
  // `git notes` cannot sign, so its commit is made again.
  const [tree = "", ...parents] = (await repo.git.run(["rev-parse", `${NOTES}^{tree}`, `${NOTES}^@`])).split("\n");
  await repo.git.run(["update-ref", NOTES, await repo.commit(tree, parents, `Receipt for unit ${contract.unit}`)]);
}

/** The object that holds each note, by the commit that it is on. */
export async function notesIn({ git }: Repo): Promise<Map<string, string>> {
  const listing = await git.run(["notes", `--ref=${NOTES}`, "list"]);
  return new Map([...listing.matchAll(/^(\w+) (\w+)$/gm)].map(([, note = "", commit = ""]) => [commit, note]));
}
