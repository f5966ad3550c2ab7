// `land --check`: judges the merge of anyone's branch by the settings of what it is merged onto. It moves no ref.

import { tmpdir } from "node:os";
import { join } from "node:path";
import { knownSecrets } from "../definition/secrets.ts";
import { isEnvFile } from "../gates/canaries.ts";
import type { Config } from "../protocol/config.ts";
import type { Expectation } from "../protocol/criteria.ts";
import { badInput } from "../protocol/errors.ts";
import { Git, OWN_CHECKOUT } from "../system/git.ts";
import type { Secrets } from "../system/redact.ts";
import type { Repo } from "../system/repo.ts";
import { scratchFolder, withTempFolder } from "../system/sandbox/temp.ts";
import { type Admission, admit } from "./admit.ts";
import { readFacts } from "./diff.ts";
import { type Signers, signerOf } from "./envelope.ts";
import { acceptanceJobs, BRANCH, DEFAULT_UNIT_TYPE, type Given } from "./facts.ts";
import { NOTES, noteIn, type Predicate } from "./receipts.ts";
import { baseRefOf, commitNamed } from "./revisions.ts";
import { projectAt, rulesOf } from "./rules.ts";
import { coldRuns } from "./runs/cold.ts";
import { scratchCommit } from "./runs/trees.ts";
import { givenIn, rulesFromReceipt, trustedIn } from "./trusted.ts";

export interface Request {
  /** The folder in which the names were given. */
  cwd: string;
  head: string;
  /** The base branch, unless given. */
  onto?: string;
  /** The acceptance commands and exemptions of whoever asks. */
  criteria: Expectation[];
  /** A folder that replaces the embedded definition. */
  definition?: string;
}

type Merge = { head: string; onto: string };
export type Checked = Merge & ({ is: "conflicted"; paths: string[] } | (Admission & { trusted: string[] }));

/** A commit of which nothing is claimed and nothing accepted. */
export function workByHand(commit: string, parent: string): Given {
  return {
    commit,
    parent,
    contract: { unit: "branch", id: BRANCH, version: 1, objective: "none", criteria: [], ...DEFAULT_UNIT_TYPE },
    claims: { author: "person", changedTests: [], citedFiles: [], deviations: [] },
    accepted: { checks: [], tests: {}, decisions: [] },
    models: [],
  };
}

/**
 * Anyone can write a note, so a receipt counts only if a signer has signed it and it is about this very commit. Its
 * acceptances were of a change to one base, so it does not count for a merge onto a branch that lacks that base.
 */
async function signedReceiptOf(
  repo: Repo,
  head: string,
  onto: string,
  signers: Signers,
): Promise<Predicate | undefined> {
  const { code, stdout } = await repo.git.attempt(["notes", `--ref=${NOTES}`, "show", head]);
  const note = code === 0 ? noteIn(stdout.toString()) : undefined;
  if (!note?.envelope || !signerOf(note.envelope, signers)) return undefined;
  const { commit, parent } = note.statement.predicate.facts;
  const hasItsBase = await repo.git.succeeds(["merge-base", "--is-ancestor", "--end-of-options", parent, onto]);
  return commit === head && hasItsBase ? note.statement.predicate : undefined;
}

async function commitsOf(repo: Repo, request: Request): Promise<Merge> {
  const head = await commitNamed(request.cwd, request.head);
  const onto = await commitNamed(request.cwd, request.onto ?? (await baseRefOf(repo)));
  // The base is named by the settings that are checked out, which may be the branch's own.
  if (head === onto && request.onto === undefined)
    throw badInput(
      `${request.head} is the base itself, so there is no merge to judge.`,
      "Say what to merge onto: --onto REV",
    );
  return { head, onto };
}

/** Git takes merge drivers from the `.gitattributes` that are checked out, which in CI are the branch's own. */
function mergeByAttributesOf(repo: Repo, { head, onto }: Merge): ReturnType<Repo["merge"]> {
  return withTempFolder(scratchFolder(tmpdir()), async (dir) => {
    const git = new Git({ dir, gitDir: repo.gitDir, settings: OWN_CHECKOUT });
    const env = { GIT_INDEX_FILE: join(dir, ".index") };
    // This fails if there is no such file.
    await git.attempt(["restore", `--source=${onto}`, "--", ":(glob)**/.gitattributes"], { env });
    return repo.merge(onto, head, git);
  });
}

/** Committed credentials are those of `onto`, whatever is checked out. An env file's uncommitted edits count too. */
async function secretsFor(repo: Repo, onto: string, config: Config): Promise<Secrets> {
  const tracked = await repo.git.fields(["ls-files", "-z", "--", "*.env", "*.env.*"]);
  const edited = tracked.length > 0 ? await repo.git.fields(["diff", "--name-only", "-z", "HEAD", "--"]) : [];
  const texts = await repo.textsAt(onto, (await repo.filesAt(onto)).filter(isEnvFile));
  return knownSecrets(repo.root, tracked, config, {
    texts,
    inPlaceOf: tracked.filter((path) => !edited.includes(path)),
  });
}

export async function checkMerge(repo: Repo, request: Request): Promise<Checked> {
  const { criteria, definition } = request;
  const { head, onto } = await commitsOf(repo, request);
  const project = await projectAt(repo, onto, definition);
  if (!project)
    throw badInput(`${onto.slice(0, 8)} does not have regulator's settings.`, "Give --onto a commit that has.");
  if (!(await repo.git.succeeds(["merge-base", onto, head])))
    throw badInput(
      "The branch has no commit in common with what it is merged onto.",
      "In a shallow clone: git fetch --unshallow",
    );
  const { config } = project;
  const { tree, conflicts } = await mergeByAttributesOf(repo, { head, onto });
  if (conflicts) return { head, onto, is: "conflicted", paths: conflicts };
  const commit = await scratchCommit(repo, tree, [onto, head]);

  const receipt = config.signers && (await signedReceiptOf(repo, head, onto, config.signers));
  const given = receipt ? givenIn(receipt, commit, onto) : workByHand(commit, onto);
  given.contract.criteria.push(...criteria);
  // A branch has no report. So it is taken to say that no test can show its change, and to declare every test that it
  // changes. A person then decides, unless `proof` and `changedTests` say that nobody need.
  given.claims.unproved ??= "Nothing fails on the base and passes with the branch.";
  for (const { path } of await repo.changes(onto, commit))
    given.claims.changedTests.push({ path, reason: "Changed on the branch." });
  const rules = receipt ? rulesFromReceipt(project, receipt, given) : rulesOf(project, given.contract, "trial");
  const hasCommands = rules.jobs.length + acceptanceJobs(given.contract.criteria).length > 0;
  if (!hasCommands && !config.review.person)
    throw badInput("Nothing could verify the branch.", 'Set "test" in the config, or pass --accept CMD.');
  const secrets = await secretsFor(repo, onto, config);
  // No model is asked here.
  const facts = await readFacts(repo, secrets, given, { ...rules, review: { ...rules.review, when: "never" } });
  const admission = await admit(facts, await coldRuns(repo, config, secrets, given), "trial");
  return { head, onto, ...admission, trusted: receipt ? trustedIn(receipt, project) : [] };
}
