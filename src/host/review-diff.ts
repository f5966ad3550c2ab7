// The diff that a reviewer is shown.
import { joined, pathsOf } from "../protocol/text.ts";
import { cryptFilters } from "../system/git-crypt.ts";
import type { Repo } from "../system/repo.ts";

const DIFF = ["diff-tree", "-r", "--find-renames", "--no-ext-diff"];
/** More than a reviewer's diff has room for, and few enough for one command line. */
const MOST_DECRYPTED_FILES = 500;

export async function diffForReview(repo: Repo, parent: string, commit: string): Promise<string> {
  const [diff, decrypted] = await Promise.all([
    repo.git.run([...DIFF, "--patch-with-stat", "--no-textconv", parent, commit]),
    decryptedDiff(repo, parent, commit),
  ]);
  return joined("\n", diff, decrypted);
}

/**
 * Git stores git-crypt's files as ciphertext, so those are compared again as the plain text that their author saw. The
 * attributes are the base checkout's, so a unit cannot choose which program converts a file.
 */
async function decryptedDiff(repo: Repo, parent: string, commit: string): Promise<string> {
  const { git, settings } = repo;
  const changed = pathsOf(await repo.changes(parent, commit));
  const unlocked = [...(await cryptFilters(git, changed))].filter(([, filter]) =>
    settings.has(`filter.${filter}.smudge`),
  );
  if (unlocked.length === 0) return "";
  const pathspecs = unlocked.slice(0, MOST_DECRYPTED_FILES).map(([path]) => `:(literal)${path}`);
  // Git has decrypted a file by the time it calls the converter. git-crypt's own converter prints nothing for a tiny file.
  const filters = new Set(unlocked.map(([, filter]) => filter));
  const converters = [...filters].flatMap((filter) => ["-c", `diff.${filter}.textconv=cat`]);
  const diff = await git.run([...converters, ...DIFF, "--patch", "--textconv", parent, commit, "--", ...pathspecs]);
  // Git takes whatever a converter prints for text, even if the file is binary.
  const patches = diff.split(/^(?=diff --git )/m);
  return patches.filter((patch) => !patch.includes("\0")).join("");
}
