// The commits that land. They are made afresh on the base, so no checkpoint or merge of the harness's comes with them.

import { logOf } from "../kernel/log.ts";
import { contains, makeCommit } from "../system/commits.ts";
import type { Repo } from "../system/repo.ts";
import { graft } from "../worktree/fork.ts";
import { CHECKPOINT } from "../worktree/snapshot.ts";
import type { Workspace } from "../worktree/workspace.ts";
import type { Merge } from "./queue.ts";

/** How many commits back the start of a landing is looked for. */
const MOST_ROUNDS = 200;
/** Marks a person's earlier commits. After `git pull --rebase`, nothing else shows that they are of one landing. */
const PART_OF = "Regulator-Part-Of";

export interface Work {
  /** The commit of the unit's branch that was verified. */
  revision: string;
  /** The landing's message. Its last paragraph is the trailers. */
  message: string;
  isByHand: boolean;
  /** The head of the unit's pull request. */
  published?: string;
  /** What was last pushed there, and the commit of the unit's branch that it was made from. */
  pushed?: { head: string; revision: string };
  /** For a person's branch that is landed again, its earlier commit, which the pull request holds. */
  earlier?: string;
}

interface Commit {
  id: string;
  isCheckpoint: boolean;
  isMerge: boolean;
  author: Record<string, string>;
  message: string;
}

/** The unit's commits, oldest first. */
async function commitsOf({ git }: Repo, base: string, revision: string): Promise<Commit[]> {
  const format = `--format=%H%n%P%n%an%n%ae%n%aI%n%(trailers:key=${CHECKPOINT},valueonly,separator=%x20)%n%B`;
  const entries = await git.fields(["log", "-z", "--first-parent", "--reverse", format, revision, `^${base}`, "--"]);
  return entries.map((entry) => {
    const [id = "", parents = "", name = "", email = "", date = "", mark, ...lines] = entry.split("\n");
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_AUTHOR_DATE: date };
    return {
      id,
      isCheckpoint: mark !== "",
      isMerge: parents.includes(" "),
      author,
      message: lines.join("\n").trimEnd(),
    };
  });
}

/** What is to land on `onto`. `base` is what the work was merged with: `onto`, or its graft. */
interface Target {
  onto: string;
  base: string;
  tree: string;
  message: string;
  unitId: string;
}

/** One commit for all of `commits`, with their words, the first one's author, and these trailers. */
async function commitAs(
  repo: Repo,
  commits: Commit[],
  tree: string,
  parent: string,
  trailers: string[],
): Promise<string> {
  const [first] = commits;
  const names = commits.map(({ author }) => `${author.GIT_AUTHOR_NAME} <${author.GIT_AUTHOR_EMAIL}>`);
  const coauthors = [...new Set(names)].slice(1).map((name) => `Co-authored-by: ${name}`);
  const args = [
    "interpret-trailers",
    "--no-divider",
    ...[...coauthors, ...trailers].map((line) => `--trailer=${line}`),
  ];
  const message = await repo.git.run(args, { input: `${commits.map((commit) => commit.message).join("\n\n")}\n` });
  return makeCommit(repo, tree, [parent], message, true, first?.author);
}

/** Puts a person's own commits on top of `onto`, and then the rest of `tree`. The last commit has the unit's trailers. */
async function replay(repo: Repo, commits: Commit[], { onto, base, tree, message, unitId }: Target): Promise<string> {
  const trailers = message.slice(message.lastIndexOf("\n\n") + 2).split("\n");
  let top = onto;
  // A commit that conflicts with the base becomes part of the later one that resolved the conflict.
  let waiting: Commit[] = [];
  for (const commit of commits.filter(({ isCheckpoint }) => !isCheckpoint)) {
    const step = await repo.merge(base, commit.id);
    if (!step.conflicts && step.tree === (await repo.treeOf(top))) continue;
    if (!commit.isMerge || waiting.length === 0) waiting.push(commit);
    if (step.conflicts) continue;
    if (step.tree === tree) break;
    top = await commitAs(repo, waiting, step.tree, top, [`${PART_OF}: ${unitId}`]);
    waiting = [];
  }
  return waiting.length > 0 ? commitAs(repo, waiting, tree, top, trailers) : makeCommit(repo, tree, [top], message);
}

/** The commits to merge, in order, to take in a pull request. What was pushed is first tied to the work that it holds. */
async function publishedCommits(repo: Repo, { revision, published, pushed }: Work): Promise<string[]> {
  if (!published || (await contains(repo, revision, published))) return [];
  if (!pushed) return [published];
  const head = await repo.resolve(`${pushed.head}^{commit}`);
  const source = await repo.resolve(`${pushed.revision}^{commit}`);
  if (!head || !source || !(await contains(repo, published, head))) return [published];
  return [await makeCommit(repo, await repo.treeOf(head), [head, source], "What was pushed", false), published];
}

/** Merges two trees that both came of the tree `ancestor`. */
export async function mergeTrees(
  repo: Repo,
  ancestor: string,
  ours: string,
  theirs: string,
): ReturnType<Repo["merge"]> {
  // Git merges commits, so these three stand in for the trees.
  const root = await makeCommit(repo, ancestor, [], "Without the change", false);
  const oneSide = await makeCommit(repo, ours, [root], "One side", false);
  const otherSide = await makeCommit(repo, theirs, [root], "The other side", false);
  return repo.merge(oneSide, otherSide);
}

/** Whether a branch has only grown since its commit `earlier`, so that git can merge it with its pull request. */
async function hasOnlyGrown(
  repo: Repo,
  revision: string,
  earlier: string,
  published: string,
  onto: string,
): Promise<boolean> {
  if (!(await contains(repo, revision, earlier))) return false;
  const gained = await logOf(repo, [revision, `^${earlier}`, `^${onto}`]);
  const hasPulled = gained.some(({ unit }) => unit !== "");
  // A commit that was dropped and is now back is in the pull request's history, and not in its files.
  const unpublished = await logOf(repo, [revision, `^${earlier}`, `^${onto}`, `^${published}`]);
  return hasPulled || unpublished.length === gained.length;
}

/**
 * A branch that its author has rewritten is the whole of their change, so only what others have added to its pull
 * request is put on top. Undefined for any other work.
 */
async function landingOfRewrite(repo: Repo, work: Work, onto: string): Promise<Merge | undefined> {
  const { revision, message, published, earlier } = work;
  if (!published || !earlier || !(await repo.resolve(`${earlier}^{commit}`))) return undefined;
  if (await contains(repo, revision, published)) return undefined;
  if (await hasOnlyGrown(repo, revision, earlier, published, onto)) return undefined;
  const own = await repo.merge(onto, revision);
  if (own.conflicts) return { is: "conflicted", paths: own.conflicts };
  const baseOfPublished = await repo.git.run(["merge-base", onto, published]);
  const withoutOthers = await repo.merge(baseOfPublished, earlier);
  const { tree, conflicts } = await mergeTrees(repo, withoutOthers.tree, own.tree, await repo.treeOf(published));
  if (conflicts) return { is: "conflicted", paths: conflicts };
  return { is: "merged", commit: await makeCommit(repo, tree, [onto, published], message) };
}

/** Most often the work is one commit on the very base, and there is nothing to merge. */
async function mergeWith(repo: Repo, base: string, revision: string): Promise<{ tree: string; conflicts?: string[] }> {
  if ((await repo.resolve(`${revision}^`)) === base) return { tree: await repo.treeOf(revision) };
  return repo.merge(base, revision);
}

/**
 * Builds the commit that would land on `onto`. Under a merge the work is a commit of its own, with the same trailers,
 * because `git pull --rebase` keeps that commit and drops the merge.
 */
export async function landingOf(workspace: Workspace, work: Work, onto: string): Promise<Merge> {
  const { repo, settings } = workspace;
  const { message, published } = work;
  const ofRewrite = await landingOfRewrite(repo, work, onto);
  if (ofRewrite) return ofRewrite;
  let { revision } = work;
  for (const other of await publishedCommits(repo, work)) {
    if (await contains(repo, revision, other)) continue;
    const { tree, conflicts } = await repo.merge(revision, other);
    if (conflicts) return { is: "conflicted", paths: conflicts };
    revision = await makeCommit(repo, tree, [revision, other], "The work, with its pull request", false);
  }
  const base = await graft(workspace, onto, revision);
  const { tree, conflicts } = await mergeWith(repo, base, revision);
  if (conflicts) return { is: "conflicted", paths: conflicts };
  if (tree === (await repo.treeOf(onto)) && (await contains(repo, base, revision))) return { is: "present" };
  if (published) return { is: "merged", commit: await makeCommit(repo, tree, [onto, published], message) };
  if (settings.config.landing.style === "squash")
    return { is: "merged", commit: await makeCommit(repo, tree, [onto], message) };

  const commits = work.isByHand ? await commitsOf(repo, base, revision) : [];
  // A branch that was made elsewhere may be in use there, so its commits keep their ids.
  const isFromElsewhere =
    work.isByHand && !workspace.exists && base === onto && !commits.some((commit) => commit.isCheckpoint);
  const top = isFromElsewhere
    ? revision
    : await replay(repo, commits, { onto, base, tree, message, unitId: workspace.unitId });
  return { is: "merged", commit: await makeCommit(repo, tree, [onto, top], message) };
}

/** The base as it was before a landing. A pull request's rounds land as a run of commits that name the same unit. */
export async function commitBefore(repo: Repo, landed: string): Promise<string> {
  const line = await logOf(repo, ["--first-parent", `-${MOST_ROUNDS}`, landed]);
  const [last] = line;
  if (!last?.unit) return repo.idOf(`${landed}^`);
  const before = line.find(({ unit, objective }) => unit !== last.unit || objective !== last.objective);
  if (!before) return repo.idOf(`${landed}^`);
  const format = `--format=%H %(trailers:key=${PART_OF},valueonly,separator=%x20)`;
  const earlier = await repo.git.run(["log", "--first-parent", `-${MOST_ROUNDS}`, format, before.commit, "--"]);
  const notPart = earlier.split("\n").find((entry) => !entry.endsWith(` ${last.unit}`));
  return notPart?.split(" ")[0] ?? before.commit;
}
