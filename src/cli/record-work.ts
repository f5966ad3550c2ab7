// Checks the work that a command was given, and records it as units.

import type { Work } from "../definition/contracts.ts";
import { type Reading, rereadSources } from "../extras/backlogs/read.ts";
import { hostKindOf } from "../host/dispatcher.ts";
import { applyListing, holdIfDependencyUndone, type Listing } from "../loop/backlog-holds.ts";
import { isHandedIn } from "../loop/by-hand.ts";
import { closeIfLanded } from "../loop/close.ts";
import type { Installation } from "../loop/context.ts";
import { checkWork, recordContracts } from "../loop/contract.ts";
import { contractIdFor } from "../loop/follow-up.ts";
import { underLease } from "../loop/lease.ts";
import { workLeftBehind } from "../loop/left-behind.ts";
import type { Contract } from "../protocol/contract.ts";
import { isFinished } from "../protocol/execution.ts";
import { listed } from "../protocol/text.ts";
import type { UnitRecords } from "../stores/units.ts";
import { findUndoneAmong } from "../views/undone-landings.ts";
import type { Call } from "./call.ts";
import { assertReady, hostNameOf } from "./preflight.ts";
import { describeSkipped, idsOf, readNamedWork } from "./work-from-flags.ts";

const MOST_SKIPPED_IDS = 3;

/** A squash may leave no trailer, and a unit that waits for a person would never be started to find its merge. */
async function closeMergedPullRequests(installation: Installation, units: UnitRecords[]): Promise<void> {
  if (!installation.team) return;
  for (const { id } of units.filter((records) => records.unit().pullRequest !== undefined))
    await underLease(installation, id, (records) => closeIfLanded(installation, records));
}

/**
 * Records `work`, unless it is invalid or a run could not work here. `resumed` are the contracts of units on record that
 * are to run as well. Returns the ids of both.
 */
export async function recordWork(
  call: Call,
  installation: Installation,
  work: Work[],
  resumed: Contract[] = [],
): Promise<string[]> {
  const { stores, history } = installation;
  const ids = [...resumed, ...work.map((item) => item.contract)].map(({ unitId }) => unitId);
  const onRecord = ids.map((id) => stores.units.of(id)).filter((records) => records.exists);
  await closeMergedPullRequests(installation, onRecord);
  const checked = await checkWork(installation, work);
  checked.landed.push(...resumed.filter((each) => history.find(each).is === "landed"));
  const notHandedIn = onRecord.filter((records) => !isHandedIn(records.unit())).map((records) => records.contract());
  await assertReady(call, installation, [...checked.fresh, ...checked.replans, ...notHandedIn]);
  await recordContracts(installation, checked);
  return ids;
}

/** Only Pi's models are asked about: another agent program has its own way with pictures. */
async function warnOfUnseenPictures(call: Call, installation: Installation, reading: Reading): Promise<void> {
  const { settings, stores } = installation;
  const [first] = reading.work;
  if (reading.pictures.length === 0 || !first || hostKindOf(settings.config, hostNameOf(call)) !== "pi") return;
  const [model] = settings.termsOf(first.contract).route;
  const { takesPictures } = await import("../host/pi/index.ts");
  if (!model || (await takesPictures(settings.config, model))) return;
  stores.home.warn(
    `${model} takes no pictures, so no unit can see ${listed(reading.pictures)}. If it does, set its "pictures" to true.`,
  );
}

async function holdUnitsNoLongerListed(installation: Installation, listing: Listing): Promise<void> {
  for (const id of await applyListing(installation, listing)) {
    installation.stores.home.warn(
      `Unit ${id} is held: its task ${listing.gone.get(id)}. To give it up: regulator unit abort ${id}`,
    );
  }
}

async function holdDependentsOfUndone(installation: Installation, ids: string[]): Promise<void> {
  const notStarted = ids
    .map((id) => installation.stores.units.of(id))
    .filter((records) => !isFinished(records.unit()) && records.unit().attempts === 0)
    .map((records) => records.contract());
  const dependencies = notStarted.flatMap(({ dependsOn }) => dependsOn);
  const undone = await findUndoneAmong(installation, dependencies);
  for (const contract of notStarted) await holdIfDependencyUndone(installation, contract, undone);
}

/** A follow-up is in no backlog, so a run that names the backlog would pass it by without a word. */
function mentionFollowUps(call: Call, { stores }: Installation, ids: string[]): void {
  const closed = ids.filter((id) => stores.units.of(id).unit().status === "closed");
  // A service takes up every unit on record.
  if (closed.length === 0 || call.has("every")) return;
  const contractIds = new Set(closed.map(contractIdFor));
  const followUps = stores.units.openContracts().filter(({ id }) => contractIds.has(id));
  const leftOut = followUps.map(({ unitId }) => unitId).filter((id) => !ids.includes(id));
  if (leftOut.length > 0)
    call.printNotice(`Follow-ups that this run leaves out: ${listed(leftOut)}. To run them: regulator run`);
}

/** Every unfinished unit, including those of which only a branch is left. */
async function resumeAll(call: Call, installation: Installation): Promise<string[]> {
  const { repo, stores } = installation;
  const leftBehind = await workLeftBehind(repo, stores.units);
  const ids = await recordWork(call, installation, leftBehind, stores.units.openContracts());
  const { edited, ...listing } = await rereadSources(installation);
  if (edited.length > 0) await recordContracts(installation, await checkWork(installation, edited));
  await holdUnitsNoLongerListed(installation, listing);
  await holdDependentsOfUndone(installation, ids);
  return ids;
}

/**
 * Reads the sources that the flags name, records what is new or changed, holds the units whose tasks have gone, and
 * returns the units to run. It may be called again while a run lasts. If a source cannot be read, nothing is recorded.
 */
export async function recordNamedWork(call: Call, installation: Installation): Promise<string[]> {
  const reading = await readNamedWork(call, installation);
  if (!reading) return resumeAll(call, installation);
  const undone = await findUndoneAmong(installation, idsOf(reading));
  for (const line of describeSkipped(reading, undone, MOST_SKIPPED_IDS)) call.printNotice(line);
  const ids = await recordWork(call, installation, reading.work);
  mentionFollowUps(call, installation, ids);
  await warnOfUnseenPictures(call, installation, reading);
  await holdUnitsNoLongerListed(installation, { listed: ids, gone: reading.gone });
  await holdDependentsOfUndone(installation, ids);
  return ids;
}
