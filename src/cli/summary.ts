// How a command that worked units ends: what it prints, and its exit code.
import { standingOf } from "../loop/standing.ts";
import { EXIT, type ExitCode } from "../protocol/errors.ts";
import type { Usage } from "../protocol/execution.ts";
import { joined, listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import { isByHand } from "../stores/leases.ts";
import { overviewOf, viewUnit } from "../views/model.ts";
import { failuresText, overviewText } from "../views/overview-text.ts";
import type { Undoing, UnitView } from "../views/types.ts";
import { markIfUndone } from "../views/with-git.ts";
import type { Call } from "./call.ts";

/** 0 exactly when every unit is closed. 3 if one waits on a person, even through the units that it depends on. */
export function exitCodeFor(stores: Stores, ids: string[]): ExitCode {
  const { units, leases } = stores;
  const notClosed = new Set(ids.filter((id) => units.of(id).unit().status !== "closed"));
  // The set grows during the loop, which so goes on to each unit's dependencies.
  for (const id of notClosed) {
    const unit = units.of(id).unit();
    if (viewUnit(stores, unit).heldBy !== undefined) return EXIT.waiting;
    const lease = leases.live(id);
    if (lease && isByHand(lease)) return EXIT.waiting;
    const standing = standingOf(stores, unit);
    if (standing.is === "behind") for (const dependency of standing.units) notClosed.add(dependency);
  }
  return notClosed.size > 0 ? EXIT.failed : EXIT.done;
}

function leftOutFilesText(units: UnitView[]): string {
  const lines: string[] = [];
  for (const { id, status, stranded: leftOut = [] } of units) {
    const where = status === "closed" ? " (now in .regulator/set-aside/)" : "";
    if (leftOut.length > 0) lines.push(`${id} left what did not land${where}: ${listed(leftOut)}`);
  }
  return lines.join("\n");
}

/** Prints where the units stand, and returns the exit code for that. `undone` are their landings that no longer stand. */
export function printSummary(
  call: Call,
  stores: Stores,
  ids: string[],
  usage: Usage,
  undone = new Map<string, Undoing>(),
): ExitCode {
  const units = ids.map((id) => stores.units.of(id).unit());
  const recorded = overviewOf(stores, units);
  const overview = { ...recorded, units: recorded.units.map((unit) => markIfUndone(unit, undone)) };
  call.printResult({ ...overview, usage }, () =>
    joined("\n\n", leftOutFilesText(overview.units), failuresText(overview.units), overviewText(overview, usage)),
  );
  return exitCodeFor(stores, ids);
}
