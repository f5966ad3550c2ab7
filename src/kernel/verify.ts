// Finds the receipt of each commit in a range, from git alone. The rules are those of each commit's first parent.

import { FOLDERS } from "../gates/paths.ts";
import { badInput, messageOf } from "../protocol/errors.ts";
import { oneLine } from "../protocol/text.ts";
import type { Repo } from "../system/repo.ts";
import { type Logged, logOf } from "./log.ts";
import { type Note, noteIn, notesIn, readNote } from "./receipts.ts";
import { checkNote, mismatch, type Result, testByHand } from "./recheck.ts";
import { rangeNamed } from "./revisions.ts";
import { type Project, projectAt } from "./rules.ts";

export type CommitResult = Result & { commit: string };

export interface Options {
  /** The folder in which the range was given. */
  cwd: string;
  range?: string;
  rerun: boolean;
  /** A folder that replaces the embedded definition. */
  definition?: string;
}

const MOST_ROUNDS = 200;
const PASSING: Result["result"][] = ["verified", "superseded", "by-hand"];

interface History {
  repo: Repo;
  options: Options;
  /** The first-parent line, newest first. */
  line: Logged[];
  /** The object that holds each note, by the commit that it is on. */
  notes: Map<string, string>;
  /** The receipts of commits that are not on the line, by their parent. A forge merges such a commit as a new one. */
  receiptsOffTheLine: Map<string, Note[]>;
  /** By the trees of their settings folders, so that each is read once. */
  projects: Map<string, Project>;
  /** A forge's rebase puts every round of a pull request on the base. For each earlier round, the one that was judged. */
  lastRoundOf: Map<string, string>;
}

async function readHistory(repo: Repo, options: Options): Promise<History> {
  const notes = await notesIn(repo);
  const range = options.range ? await rangeNamed(options.cwd, options.range) : await rangeNamed(repo.root, "HEAD");
  const line = await logOf(repo, ["--first-parent", ...range]);
  const ids = new Set(line.map(({ commit }) => commit));
  const offTheLine = [...notes].filter(([commit]) => !ids.has(commit)).map(([, object]) => object);
  const allHaveNotes = line.every(({ commit }) => notes.has(commit));
  const blobs = allHaveNotes ? [] : await repo.blobs(offTheLine);
  const texts = await Promise.all(blobs.map((blob) => blob?.text() ?? ""));
  const receipts = texts.flatMap((text) => noteIn(text) ?? []);
  const receiptsOffTheLine = Map.groupBy(receipts, ({ statement }) => statement.predicate.facts.parent);
  return { repo, options, line, notes, receiptsOffTheLine, projects: new Map(), lastRoundOf: new Map() };
}

/** A base branch that was made without the settings is held to those of `HEAD`, as it was when the commit landed. */
async function projectOf({ repo, options, projects }: History, commit: string): Promise<Project> {
  const trees = (await Promise.all(FOLDERS.map((name) => repo.resolve(`${commit}:${name}`)))).join();
  const project =
    projects.get(trees) ??
    (await projectAt(repo, commit, options.definition)) ??
    (await projectAt(repo, "HEAD", options.definition));
  if (!project)
    throw badInput(`Neither ${commit.slice(0, 8)} nor HEAD has regulator's settings.`, "Check out a commit that has.");
  projects.set(trees, project);
  return project;
}

/** What a commit may have been judged against, nearest first: its parent, and that of each earlier round of its unit. */
async function possibleBases(repo: Repo, { parents: [parent], unit }: Logged): Promise<string[]> {
  if (parent === undefined) return [];
  if (!unit) return [parent];
  const isOtherUnit = (other: Logged): boolean => other.unit !== "" && other.unit !== unit;
  const below = await logOf(repo, ["--first-parent", `-${MOST_ROUNDS}`, parent], isOtherUnit);
  // A reviewer's commits may lie between rounds.
  const rounds = below.slice(0, below.findLastIndex((other) => other.unit === unit) + 1);
  return [parent, ...rounds.flatMap(({ parents }) => parents.slice(0, 1))];
}

async function checkOwnNote(history: History, logged: Logged, object: string): Promise<Result> {
  const { repo, options } = history;
  const { commit, parents, unit } = logged;
  if (parents.length === 0) return mismatch("Its parent is not here. In a shallow clone: git fetch --unshallow");
  let note: Note;
  try {
    const [blob] = await repo.blobs([object]);
    note = readNote((await blob?.text()) ?? "");
  } catch (error) {
    return mismatch(oneLine(messageOf(error)));
  }
  const { subject, predicate } = note.statement;
  const { facts } = predicate;
  const namesCommit = subject[0]?.digest.gitCommit === commit && facts.commit === commit;
  const namesBase = facts.parent === parents[0] || (await possibleBases(repo, logged)).includes(facts.parent);
  if (!namesCommit || !namesBase || facts.contract.unit !== unit) return mismatch("The receipt is for another commit.");
  return checkNote(repo, await projectOf(history, facts.parent), commit, note, options.rerun);
}

/** A commit that a forge made has no note. Another commit's receipt stands for it, if that has the same tree and base. */
async function checkReceiptsOffTheLine(history: History, logged: Logged): Promise<Result | undefined> {
  const { repo, options, receiptsOffTheLine, lastRoundOf } = history;
  const bases = await possibleBases(repo, logged);
  let result: Result | undefined;
  for (const [index, base] of bases.entries()) {
    for (const note of receiptsOffTheLine.get(base) ?? []) {
      if (note.statement.predicate.facts.diff.tree !== (await repo.treeOf(logged.commit))) continue;
      result = await checkNote(repo, await projectOf(history, base), logged.commit, note, options.rerun);
      if (result.result !== "verified") continue;
      for (const round of bases.slice(0, index)) lastRoundOf.set(round, logged.commit);
      return result;
    }
  }
  return result;
}

async function checkWithoutReceipt(history: History, logged: Logged): Promise<Result> {
  const { repo, options, line, notes, lastRoundOf } = history;
  const { commit, parents, unit } = logged;
  const last = lastRoundOf.get(commit);
  if (last) return { result: "superseded", detail: `An earlier round of ${last.slice(0, 8)}, which alone was judged.` };
  if (unit) return { result: "no-receipt" };
  const isNewestOfRange = options.range !== undefined && logged === line[0];
  if (!options.rerun || !isNewestOfRange) return { result: "by-hand" };
  const [parent] = parents;
  // The first commit, or the last that a shallow clone has, has no base to share a failure with.
  if (!parent) return testByHand(repo, await projectOf(history, commit), commit);
  // Failures are compared with the last landing, or else with the commit before the range.
  const lastLanding = line.find((other) => other.unit || notes.has(other.commit));
  const before = lastLanding?.commit ?? line.at(-1)?.parents[0] ?? parent;
  return testByHand(repo, await projectOf(history, parent), commit, before);
}

async function checkCommit(history: History, logged: Logged): Promise<Result> {
  const object = history.notes.get(logged.commit);
  if (object) return checkOwnNote(history, logged, object);
  return (await checkReceiptsOffTheLine(history, logged)) ?? checkWithoutReceipt(history, logged);
}

/** Each commit on the first-parent line of the range, newest first. With no range, from HEAD back to the first receipt. */
export async function verify(repo: Repo, options: Options): Promise<{ ok: boolean; commits: CommitResult[] }> {
  const history = await readHistory(repo, options);
  const { line, notes, receiptsOffTheLine } = history;
  // A `Regulator-Objective` trailer also marks the start, so that a clone without the notes reports `no-receipt`.
  const mayHaveReceipt = ({ commit, parents, objective }: Logged): boolean =>
    objective !== "" || notes.has(commit) || receiptsOffTheLine.has(parents[0] ?? "");
  const commits = options.range ? line : line.slice(0, line.findLastIndex(mayHaveReceipt) + 1);
  const results: CommitResult[] = [];
  for (const logged of commits) {
    results.push({ commit: logged.commit, unit: logged.unit || undefined, ...(await checkCommit(history, logged)) });
  }
  return { ok: results.every(({ result }) => PASSING.includes(result)), commits: results };
}
