// A unit that takes a landing back. Git does the work, and the result is verified like any other unit's.

import { reasonsOf } from "../gates/decision.ts";
import { commitBefore } from "../landing/commits.ts";
import { type Revert, titleOf } from "../protocol/contract.ts";
import { listed, pathsOf } from "../protocol/text.ts";
import { populateSubmodules } from "../system/checkout.ts";
import { makeCommit } from "../system/commits.ts";
import { mergingIn } from "../worktree/notes.ts";
import { checkpoint } from "../worktree/snapshot.ts";
import type { Attempt } from "./attempt/parts.ts";

export async function runRevert(attempt: Attempt, { commit, title }: Revert): Promise<void> {
  const { workshop, contract, workspace, recorder } = attempt;
  const { repo, ref, grant, git } = workspace;
  // The inverse is a child of the landing, with the files from before the landing. To merge it is to revert, and unlike
  // `git revert` that can be done again after a crash.
  const treeBefore = await repo.treeOf(await commitBefore(repo, commit));
  const inverse = await makeCommit(repo, treeBefore, [commit], "The inverse", false);
  // Today's files are made a child of the landing too, since after a rebase of the base it is not among their ancestors.
  const today = await makeCommit(repo, await repo.treeOf(mergingIn(workspace) ?? ref), [commit], "Today", false);
  const { tree, conflicts } = await repo.merge(today, inverse);
  if (conflicts) {
    return recorder.fail("check-failure", `Later commits changed the same lines in: ${listed(conflicts, 50)}`);
  }
  const changed = pathsOf(await repo.changes(today, tree));
  const refusals = reasonsOf(changed.map((path) => workshop.settings.gates.commit(path, grant)));
  if (refusals.length > 0)
    return recorder.fail("check-failure", `Only part of it can be taken back. ${listed(refusals)}`);
  await git.run(["read-tree", "-u", "--reset", tree]);
  const head = await checkpoint(workspace, await repo.idOf(ref), tree, titleOf(contract));
  await populateSubmodules(workspace, repo.root);
  recorder.submit({ summary: `This reverts commit ${commit}.`, title }, head, title ? "person" : "program");
}
