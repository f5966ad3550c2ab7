// A unit's change so far, read without disturbing whoever works in its worktree.

import { join } from "node:path";
import type { Change } from "../protocol/change.ts";
import { joined, listed, pathsOf } from "../protocol/text.ts";
import { statOf } from "../system/files.ts";
import { movedOutOfEncryption } from "../system/git-crypt.ts";
import { treeWith } from "../system/staging.ts";
import { disposableIn, filesAt } from "./aside.ts";
import { forkOf } from "./fork.ts";
import { mergingIn, notesOf } from "./notes.ts";
import { editsInSubmodules } from "./submodules.ts";
import { survey } from "./survey.ts";
import type { Workspace } from "./workspace.ts";

/** Git's own format, whatever the operator has configured. */
export const PATCH = [
  "--patch",
  "--stat=80",
  "--stat-count=30",
  "--no-ext-diff",
  "--no-textconv",
  "--src-prefix=a/",
  "--dst-prefix=b/",
];

/** The two ends of the change: where the unit left the base, and a tree of its files, committed or not. */
export async function changeSoFar(workspace: Workspace): Promise<[from: string, to: string]> {
  const { head, merged, taken } = await survey(workspace);
  const from = mergingIn(workspace) ?? (await forkOf(workspace, head));
  return [from, await treeWith(workspace.git, head, [...merged, ...taken])];
}

export const changedSoFar = async (workspace: Workspace): Promise<string[]> =>
  pathsOf(await workspace.repo.changes(...(await changeSoFar(workspace))));

/** The repositories that the commit adds, and that no check could fill, since the person's checkout has no copy. */
function unfilledLinksIn({ repo }: Workspace, changes: Change[]): string[] {
  const links = pathsOf(changes.filter(({ status, after }) => status === "added" && after.startsWith("160000")));
  return links.filter((path) => !statOf(join(repo.root, path, ".git"))).map((path) => `${path}/`);
}

/** What the unit made that is not in `commit`. With a `refusal`, some of that is work, so the unit is not done. */
export async function leftOutOf(
  workspace: Workspace,
  parent: string,
  commit: string,
): Promise<{ stranded: string[]; refusal: string }> {
  const notes = notesOf(workspace);
  const isDisposable = disposableIn(workspace);
  const changes = await workspace.repo.changes(parent, commit);
  const links = unfilledLinksIn(workspace, changes);
  const decrypted = await movedOutOfEncryption(workspace.repo, changes);
  const edits = pathsOf(await editsInSubmodules(workspace)).filter((path) => !isDisposable(path));
  const toSetAside = notes.stranded.filter((path) => !filesAt(workspace, path).every(isDisposable));
  const nested = [...notes.nested.filter((path) => statOf(join(workspace.dir, path, ".git"))), ...links];
  const refusal = joined(
    "\n",
    nested.length > 0 &&
      `A nested repository cannot land: ${listed(nested)}\nRemove its .git to keep its files, or else all of it. If it was given to git add, git rm --cached it first. A new submodule is a person's to add, on the base.`,
    decrypted.length > 0 &&
      `These were encrypted, and would land as plain text: ${listed(decrypted)}\nGive their new paths git-crypt's filter in .gitattributes.`,
    edits.length > 0 &&
      `A change inside a submodule cannot land: ${listed(edits)}\nUndo it there, with: git diff | git apply -R. If the task needs it, a person must make it in that repository.`,
  );
  return { stranded: [...toSetAside, ...links, ...edits], refusal };
}
