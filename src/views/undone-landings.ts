// Finds landings that were later reverted, or have left the base. This only informs people: a closed unit stays closed.

import { join } from "node:path";
import { BRANCH } from "../kernel/facts.ts";
import type { Installation } from "../loop/context.ts";
import { hasAllOf } from "../loop/land-branch.ts";
import { statOf } from "../system/files.ts";
import type { Undoing, UnitView } from "./types.ts";

type Landing = Pick<UnitView, "id" | "landed">;

/** Each commit is a header line, with its id and its unit's, and then the body of its message. */
const LOG_FORMAT = "--format=%x00%H %(trailers:key=Regulator-Unit,valueonly,separator=%x20)%n%b";
const HEADER = /^\0(\w+) (.*)/;
/** The line that `git revert` writes, in any locale. */
const REVERT = /^This reverts commit (\w+)/;

/** Follows a log from the tip backwards, and so meets each revert before the commit that it reverts. */
class RevertTracker {
  /** By reverted commit, the commit that reverted it. */
  readonly revertedBy = new Map<string, string>();
  private readonly revertedUnits = new Set<string>();
  private current = { commit: "", unit: "" };

  /** `unit` is empty for a commit that has no trailer. */
  beginCommit(commit: string, unit: string): void {
    this.current = { commit, unit };
    if (unit !== "" && this.revertedBy.has(commit)) this.revertedUnits.add(unit);
  }

  readMessageLine(line: string): void {
    const target = REVERT.exec(line)?.[1];
    if (target === undefined || this.revertedBy.has(target)) return;
    // A revert that was itself reverted counts for nothing. Nor does its unit's work commit, which has the same message.
    const { commit, unit } = this.current;
    if (!this.revertedBy.has(commit) && !this.revertedUnits.has(unit)) this.revertedBy.set(target, commit);
  }
}

/**
 * Sorts the landings into those that must be on the base, and those of them that are worth searching it for. A search for
 * a landing that has left the base would read all of history, so only those that have a trailer there, or that a forge
 * merged, are searched for.
 */
function planSearch({ history, stores }: Installation, landings: Landing[]): { expected: string[]; sought: string[] } {
  const withTrailer = history.units();
  const expected: string[] = [];
  const sought: string[] = [];
  for (const { id, landed } of landings) {
    const pullRequest = withTrailer.has(id) ? undefined : stores.units.of(id).unit().pullRequest;
    // Where a person vouched for the merge, the commit that it made is not known.
    if (pullRequest?.head === landed) continue;
    expected.push(id);
    if (withTrailer.has(id) || pullRequest) sought.push(id);
  }
  return { expected, sought };
}

/** By unit. History is read from the tip, and only as far as the oldest of these landings. */
export async function findUndoneLandings(installation: Installation, units: Landing[]): Promise<Map<string, Undoing>> {
  const { repo, base, history } = installation;
  const undone = new Map<string, Undoing>();
  const landings = units.filter(({ landed }) => landed !== undefined);
  if (landings.length === 0) return undone;
  // If the base branch has been deleted, it has no tip, and every landing has left it.
  const tip = await base.tip().catch(() => undefined);
  if (tip !== undefined) await history.catchUp();

  const { expected, sought } = planSearch(installation, landings);
  const notFound = new Set(expected);
  const landingsByCommit = Map.groupBy(landings, ({ landed }) => landed);
  const reverts = new RevertTracker();

  function readLine(line: string): void {
    const [, commit, trailerUnit = ""] = HEADER.exec(line) ?? [];
    if (commit === undefined) {
      reverts.readMessageLine(line);
      return;
    }
    reverts.beginCommit(commit, trailerUnit);
    // After a rebase a landing is another commit, and is known by its trailer.
    const ids = landingsByCommit.get(commit)?.map(({ id }) => id) ?? [trailerUnit];
    const revert = reverts.revertedBy.get(commit);
    for (const id of ids.filter((id) => notFound.has(id))) {
      notFound.delete(id);
      if (revert !== undefined) undone.set(id, { is: "reverted", how: `was reverted by ${revert.slice(0, 8)}` });
    }
  }
  const hasFoundAll = (): boolean => sought.every((id) => !notFound.has(id));
  if (tip !== undefined) await repo.git.eachLine(["log", LOG_FORMAT, tip, "--"], readLine, hasFoundAll);

  // A shallow clone cannot tell that a commit is absent.
  if (statOf(join(repo.commonDir, "shallow"))) return undone;
  for (const id of notFound) {
    if (tip !== undefined && (await isRebasedBranch(installation, id, tip))) continue;
    undone.set(id, { is: "dropped", how: `is no longer on ${base.name}` });
  }
  return undone;
}

/** A branch that `land` took has its trailers only on the merge, which `git pull --rebase` drops. Its work stays. */
async function isRebasedBranch({ repo, stores }: Installation, id: string, tip: string): Promise<boolean> {
  const records = stores.units.of(id);
  if (!records.exists || records.contract().id !== BRANCH) return false;
  const landed = await repo.resolve(`${records.unit().landed}^{commit}`);
  return landed !== undefined && hasAllOf(repo, tip, landed);
}

/** The same for those of these units that have landed, whether the records say so or only history does. */
export async function findUndoneAmong(installation: Installation, ids: string[]): Promise<Map<string, Undoing>> {
  const { stores, history } = installation;
  const landings = [...new Set(ids)].map((id): Landing => {
    const records = stores.units.of(id);
    return { id, landed: records.exists ? records.unit().landed : history.landingsOf(id)[0]?.commit };
  });
  return findUndoneLandings(installation, landings);
}

/** Those of the units whose landings were reverted at or after `since`, and still are. */
export async function revertedSince<T extends Landing>(
  installation: Installation,
  units: T[],
  since: string,
): Promise<T[]> {
  const { repo, base } = installation;
  const tip = units.length > 0 ? await base.tip().catch(() => undefined) : undefined;
  if (tip === undefined) return [];
  const messages = await repo.git.run([
    "log",
    `--since=${since}`,
    "--grep=^This reverts commit",
    "--format=%b",
    tip,
    "--",
  ]);
  const targets = new Set(messages.split("\n").flatMap((line) => REVERT.exec(line)?.[1] ?? []));
  const named = units.filter(({ landed }) => landed !== undefined && targets.has(landed));
  const undone = await findUndoneLandings(installation, named);
  return named.filter(({ id }) => undone.has(id));
}
