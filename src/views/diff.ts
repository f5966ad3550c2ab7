// What each unit changed: its landing, or else its worktree, branch or kept ref. Whoever shows it redacts it.

import { changeSoFar, PATCH } from "../checks/change.ts";
import type { Using } from "../loop/context.ts";
import { messageOf, Problem } from "../protocol/errors.ts";
import type { Unit } from "../protocol/execution.ts";
import { freshId, joined } from "../protocol/text.ts";
import { readIfThere } from "../system/files.ts";
import { Git } from "../system/git.ts";
import { branchOf, type Repo } from "../system/repo.ts";
import type { Diff, UnitView } from "./shapes.ts";

const COMMITS_AT_ONCE = 1000;

export type Sources = Using<"repo" | "settings" | "stores" | "base" | "workspaceOf">;

/** Git takes a larger file for binary, which bounds the length of a line. */
const gitOf = ({ git }: Repo): Git => new Git({ ...git.place, settings: ["core.bigFileThreshold=2m"] });

/** The unit's change as one of its attempts left it, or as it stands if that is the latest. */
export async function eachLineOfDiff(
  sources: Sources,
  unit: Pick<Unit, "id" | "attempts" | "landed" | "kept">,
  attempt: number,
  see: (line: string) => void,
): Promise<void> {
  const { repo, stores, base, workspaceOf } = sources;
  const { id, attempts, landed, kept } = unit;
  const records = stores.units.of(id);
  const diff = (...ends: string[]): Promise<void> => gitOf(repo).eachLine(["diff", ...PATCH, ...ends, "--"], see);
  if (attempt < attempts) {
    const saved = readIfThere(records.patchPath(attempt));
    if (saved !== undefined) return saved ? saved.split("\n").forEach(see) : undefined;
    const reported = records.reports().find((report) => report.attempt === attempt)?.revision;
    if (reported) return diff(`${landed ? `${landed}^` : await base.tip()}...${reported}`);
    throw new Problem(`What attempt ${attempt} left is not on record.`, `See the latest: regulator unit diff ${id}`);
  }
  if (landed) return diff(`${landed}^`, landed);
  const workspace = workspaceOf(records.contract());
  if (workspace.exists) return diff(...(await changeSoFar(workspace, await base.tip())));
  const ref = (await repo.tipOf(branchOf(id))) ? workspace.ref : kept;
  if (ref) await diff(`${await base.tip()}...${ref}`);
}

/** Gathers a diff for the page, up to `limit` characters. */
function collector(id: string, limit: number, attempt?: number): [Diff, (line: string) => void] {
  const diff = {
    command: joined(" --attempt ", `regulator unit diff ${id}`, attempt?.toString()),
    text: "",
    linesCut: 0,
  };
  const add = (line: string): void => {
    if (diff.linesCut > 0 || diff.text.length + line.length > limit) diff.linesCut++;
    else if (diff.text || !["", "---"].includes(line)) diff.text += `${line}\n`;
  };
  return [diff, add];
}

export async function diffOf(sources: Sources, unit: UnitView, limit: number, attempt?: number): Promise<Diff> {
  const [diff, add] = collector(unit.id, limit, attempt);
  // Its ref or its worktree may have been deleted, by a person or by a landing just now.
  await eachLineOfDiff(sources, unit, attempt ?? unit.attempts, add).catch((error) => add(messageOf(error)));
  return diff;
}

/** By unit. One git reads many landings, and no file can hold the random mark that parts them. */
export async function diffsOfLandings(repo: Repo, units: UnitView[], limit: number): Promise<Map<string, Diff>> {
  const mark = freshId("landing");
  const collected = units.flatMap(({ id, landed }) => (landed ? [{ id, landed, to: collector(id, limit) }] : []));
  const byMark = new Map(collected.map(({ landed, to: [, add] }) => [mark + landed, add]));
  const log = ["log", "--no-walk", "--ignore-missing", "--diff-merges=first-parent", `--format=tformat:${mark}%H`];
  let add: ((line: string) => void) | undefined;
  for (const some of Map.groupBy(collected, (_, index) => Math.floor(index / COMMITS_AT_ONCE)).values()) {
    await gitOf(repo).eachLine(
      [...log, ...PATCH, "--end-of-options", ...some.map(({ landed }) => landed), "--"],
      (line) => {
        if (line.startsWith(mark)) add = byMark.get(line);
        else add?.(line);
      },
    );
  }
  return new Map(collected.map(({ id, to: [diff] }) => [id, diff]));
}
