// The read model, with what only git can add to it: landings' sizes, undone landings, and work whose records are gone.
import { RUN, type Way } from "../gates/ways-out.ts";
import type { Installation } from "../loop/context.ts";
import { leftBehind } from "../loop/left-behind.ts";
import type { Unit } from "../protocol/execution.ts";
import { branchOf, type Repo } from "../system/repo.ts";
import { contractLeftBy } from "../worktree/notes.ts";
import { sizesOf } from "./diff.ts";
import { overviewOf, replayOf } from "./model.ts";
import type { NextStep, Overview, Replay, Undoing, UnitView } from "./types.ts";
import { findUndoneLandings } from "./undone-landings.ts";

const GIVE_CONTRACT_AGAIN: Way = ["give it its task or contract again", "regulator run FILE"];

function stepForLeftBehind(repo: Repo, id: string): NextStep {
  const says = `${branchOf(id)} holds the work of a unit whose records are gone.`;
  return { says, ways: [contractLeftBy(repo, id) ? RUN : GIVE_CONTRACT_AGAIN] };
}

export function markIfUndone(unit: UnitView, undone: Map<string, Undoing>): UnitView {
  const undoing = undone.get(unit.id);
  if (!undoing) return unit;
  return { ...unit, fate: undoing, state: undoing.is, reason: `its landing ${undoing.how}` };
}

/** What `status`, `digest` and the control room all show: of every unit, or only of those given. */
export async function overviewWithGit(
  installation: Installation,
  units?: Unit[],
): Promise<Overview & { leftBehind: string[] }> {
  const { repo, stores } = installation;
  const overview = overviewOf(stores, units);
  const [undone, idsLeftBehind] = await Promise.all([
    findUndoneLandings(installation, overview.units),
    leftBehind(repo, stores.units),
  ]);
  return {
    ...overview,
    units: overview.units.map((unit) => markIfUndone(unit, undone)),
    nextSteps: [...overview.nextSteps, ...idsLeftBehind.map((id) => stepForLeftBehind(repo, id))],
    leftBehind: idsLeftBehind,
  };
}

export async function replayWithGit(installation: Installation, id: string): Promise<Replay> {
  const replay = replayOf(installation.stores, id);
  const [undone, sizes] = await Promise.all([
    findUndoneLandings(installation, [replay.unit]),
    sizesOf(installation.repo, [replay.unit]),
  ]);
  return { ...replay, unit: markIfUndone(replay.unit, undone), account: { ...replay.account, size: sizes.get(id) } };
}
