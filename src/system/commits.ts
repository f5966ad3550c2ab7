// Makes commits, and says how two are related.
import type { Problem } from "../protocol/errors.ts";
import { gitFailed } from "./git.ts";
import { EnvironmentProblem, type Repo } from "./repo.ts";

export const SIGNING_TIMEOUT_MS = 30_000;
/** An ancestor is most often among this many first parents, and looking those up starts no process. */
const NEAR_COMMITS = 12;

export const signingFailed = (stderr: string): Problem =>
  new EnvironmentProblem(
    `Commit signing failed: ${stderr.trim() || `the signer did not answer in ${SIGNING_TIMEOUT_MS / 1000} s`}`,
    "Unlock the signing key so that it works without a prompt, or turn commit.gpgsign off.",
  );

/** A commit that may land is signed when git is set to sign. */
export async function makeCommit(
  repo: Repo,
  tree: string,
  parents: string[],
  message: string,
  mayLand = true,
  env?: Record<string, string>,
): Promise<string> {
  const signed = mayLand && repo.isOn("commit.gpgsign");
  const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), signed ? "-S" : "--no-gpg-sign"];
  const options = {
    input: `${message.replaceAll("\0", "")}\n`,
    timeoutMs: signed ? SIGNING_TIMEOUT_MS : undefined,
    env,
  };
  const { code, stdout, stderr } = await repo.git.attempt(args, options);
  if (code !== 0) throw signed ? signingFailed(stderr) : gitFailed(args, stderr);
  return stdout.toString().trim();
}

/** Whether `ancestor` is `commit`, or is in its history. */
export async function contains(repo: Repo, commit: string, ancestor: string): Promise<boolean> {
  if (commit === ancestor) return true;
  const near = Array.from({ length: NEAR_COMMITS }, (_, index) => repo.resolve(`${commit}~${index + 1}`));
  if ((await Promise.all(near)).includes(ancestor)) return true;
  const { code, stderr } = await repo.git.attempt(["merge-base", "--is-ancestor", ancestor, commit]);
  if (code > 1) throw gitFailed(["merge-base"], stderr);
  return code === 0;
}
