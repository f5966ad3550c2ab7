// Finds the settings that a failing command needs, by opening one kind of access at a time and then narrowing it.
import { homedir } from "node:os";
import { setupOf } from "../../protocol/config.ts";
import type { Run } from "../../protocol/runs.ts";
import { isWithin } from "../../system/sandbox/access.ts";
import { candidatesOf, KINDS, type Kind, pathsInside, type Search } from "./candidates.ts";
import type { Opened } from "./trial.ts";

/** Narrowing stops once it has taken both this many runs and this long. */
const NARROWING = { runs: 16, ms: 300_000 };
/** A flaky test may pass during the search by chance. So this many more runs without the access must all do worse. */
const CONTROL_RUNS = 3;
const LOOPBACK = /^(127\.|localhost:|\[::1\])/;
/** A connection that is let through may lead to another, so addresses are opened in rounds. */
const MOST_ROUNDS = 4;
/** These hold what many programs use, so the answer is something inside them. */
const WIDE =
  /^(\/(var(\/(lib|log|cache|tmp|run))?|run(\/user(\/\d+)?)?|srv|mnt|media|home|tmp)|.*\/\.(config|cache|local(\/share)?))$/;
const TEMP_FOLDER = /^(\/var)?\/tmp$/;

export interface Needs {
  is: "needs";
  opened: Opened;
  /** The kinds whose lists could not be narrowed enough to advise them. */
  tooWide: Set<Kind>;
  /** Whether the command passes with them. If not, fewer of its tests fail. */
  passes: boolean;
}

export type Finding = Needs | { is: "flaky" } | { is: "no-help" };

/** How well the command did with some access opened. */
interface Result {
  opened: Opened;
  score: number;
}

const PASSED = Infinity;

/** Higher is better. */
function scoreOf({ result, inconclusive, counts }: Run): number {
  if (result === "pass") return PASSED;
  return inconclusive === "setup" ? -1 : (counts?.passed ?? 0);
}

class Searcher {
  readonly tooWide = new Set<Kind>();
  private readonly refused = new Set<string>();
  private readonly deadline = Date.now() + NARROWING.ms;
  private narrowingRuns = 0;

  constructor(private readonly search: Search) {}

  async tryWith(opened: Opened): Promise<Result> {
    const run = await this.search.attempt(opened);
    for (const what of run.refused) this.refused.add(what);
    return { opened, score: scoreOf(run) };
  }

  /** Keeps each kind that helps by itself, on top of those before it. */
  async openEachKind(start: Result): Promise<Result> {
    let best = start;
    for (const kind of KINDS) {
      if (best.score === PASSED) break;
      const result = await this.openAllOf(kind, best.opened);
      if (result && result.score > best.score) best = await this.narrowed(kind, result);
    }
    return best;
  }

  /** Two kinds may help only together, as the variable that names a database and the database's address do. */
  async openKindsTogether(scoreToBeat: number): Promise<Result | undefined> {
    let all: Result = { opened: {}, score: scoreToBeat };
    for (const kind of KINDS) {
      if (all.score === PASSED) break;
      // With the person's variables and files open, nothing may leave this machine.
      const staysHere = (entry: string): boolean => kind !== "allow" || LOOPBACK.test(entry);
      all = (await this.openAllOf(kind, all.opened, staysHere)) ?? all;
    }
    if (all.score <= scoreToBeat) return undefined;
    for (const kind of KINDS.filter((kind) => all.opened[kind])) {
      const without = await this.tryWith({ ...all.opened, [kind]: undefined });
      all = without.score < all.score ? await this.narrowed(kind, all) : { ...all, opened: without.opened };
    }
    return all;
  }

  /** Gives nothing if there is nothing of that kind to open. */
  private async openAllOf(
    kind: Kind,
    opened: Opened,
    isSafe = (_entry: string): boolean => true,
  ): Promise<Result | undefined> {
    const rounds = kind === "allow" ? MOST_ROUNDS : 1;
    let result: Result | undefined;
    for (let round = 0; round < rounds && result?.score !== PASSED; round++) {
      const list = (await candidatesOf(kind, this.search, [...this.refused])).filter(isSafe);
      if (list.length === (result?.opened[kind]?.length ?? 0)) break;
      this.search.tell(kind === "carry" ? "with the ignored files" : `with sandbox.${kind} opened`);
      result = await this.tryWith({ ...opened, [kind]: list });
    }
    return result;
  }

  private async narrowed(kind: Kind, goal: Result): Promise<Result> {
    const needed = await this.neededOf(goal.opened[kind] ?? [], [], kind, goal);
    return { ...goal, opened: { ...goal.opened, [kind]: needed } };
  }

  private async suffices(list: string[], kind: Kind, goal: Result): Promise<boolean> {
    this.narrowingRuns++;
    return (await this.tryWith({ ...goal.opened, [kind]: list })).score >= goal.score;
  }

  /** The part of `list` that the command needs besides `kept`, given that it reaches its goal with both. */
  private async neededOf(list: string[], kept: string[], kind: Kind, goal: Result): Promise<string[]> {
    if (Date.now() > this.deadline && this.narrowingRuns >= NARROWING.runs) {
      this.tooWide.add(kind);
      return list;
    }
    const [only = ""] = list;
    if (list.length === 1) return this.neededInside(only, kept, kind, goal);
    const middle = Math.floor(list.length / 2);
    const left = list.slice(0, middle);
    const right = list.slice(middle);
    for (const half of [left, right])
      if (await this.suffices([...kept, ...half], kind, goal)) return this.neededOf(half, kept, kind, goal);
    const ofLeft = await this.neededOf(left, [...kept, ...right], kind, goal);
    return [...ofLeft, ...(await this.neededOf(right, [...kept, ...ofLeft], kind, goal))];
  }

  /** The entry itself, unless it is a folder that holds too much to advise. */
  private async neededInside(entry: string, kept: string[], kind: Kind, goal: Result): Promise<string[]> {
    const holdsHome = isWithin(homedir(), entry);
    if (!holdsHome && !isWithin(this.search.repo.root, entry) && !WIDE.test(entry)) return [entry];
    const smaller = holdsHome && entry !== homedir() ? [[homedir()], pathsInside(entry)] : [pathsInside(entry)];
    for (const list of smaller.filter((list) => list.length > 0))
      if (await this.suffices([...kept, ...list], kind, goal)) return this.neededOf(list, kept, kind, goal);
    if (!TEMP_FOLDER.test(entry)) this.tooWide.add(kind);
    return [entry];
  }
}

/** The access with which the command did better than `start`, if there is any. */
async function findBetter(search: Search, searcher: Searcher, failed: Run, start: Result): Promise<Result | undefined> {
  const { config, isConfined } = search;
  if (isConfined && failed.inconclusive === "setup" && setupOf(config)?.fetch === undefined) {
    search.tell("as a fetch");
    const asFetch = await searcher.tryWith({ fetch: true });
    if (asFetch.score > start.score) return asFetch;
  }

  const best = await searcher.openEachKind(start);
  if (best.score === PASSED) return best;
  const together = await searcher.openKindsTogether(best.score);
  if (together) return together;

  if (isConfined && !config.sandbox.network) {
    search.tell("with the whole network");
    const withNetwork = await searcher.tryWith({ ...best.opened, network: true });
    if (withNetwork.score > best.score) return withNetwork;
  }
  return best.score > start.score ? best : undefined;
}

export async function findNeeds(search: Search, failed: Run): Promise<Finding> {
  const searcher = new Searcher(search);
  search.tell("as it is");
  const again = await searcher.tryWith({});
  if (again.score === PASSED) return { is: "flaky" };
  const start = { opened: {}, score: Math.max(again.score, scoreOf(failed)) };
  const better = await findBetter(search, searcher, failed, start);
  if (!better) return { is: "no-help" };

  search.tell("as it is");
  for (let run = 0; run < CONTROL_RUNS; run++) {
    const { score } = await searcher.tryWith({});
    if (score === PASSED) return { is: "flaky" };
    if (score >= better.score) return { is: "no-help" };
  }
  return { is: "needs", opened: better.opened, tooWide: searcher.tooWide, passes: better.score === PASSED };
}

/** The settings, as they would be added to config.json. */
export function describeNeeds({ opened, tooWide }: Needs): string {
  if (opened.fetch) return "move what downloads to setup.fetch, or have that done: regulator init --detect";
  const short = (path: string): string => (isWithin(path, homedir()) ? `~${path.slice(homedir().length)}` : path);
  const steps: string[] = [];
  for (const kind of KINDS) {
    const entries = (opened[kind] ?? []).map((entry) => JSON.stringify(short(entry)));
    const setting = kind === "carry" ? kind : `sandbox.${kind}`;
    if (entries.length === 0) continue;
    if (tooWide.has(kind)) steps.push(`add what it needs to ${setting} (that could not be narrowed down)`);
    else steps.push(`add ${entries.join(", ")} to ${setting}`);
  }
  if (opened.network) steps.push("set sandbox.network to true");
  return steps.join(", and ");
}
