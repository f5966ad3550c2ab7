// What a remote adds to a command. Nothing in this folder is loaded unless the settings name a remote.
import { fileOfSeal } from "../../checks/hidden.ts";
import { committedFolder, configIn } from "../../definition/committed.ts";
import { assertRemote, type Settings } from "../../definition/settings.ts";
import type { Assemble, Installation, Team } from "../../loop/context.ts";
import { hiddenChecksOf } from "../../protocol/contract.ts";
import type { Fault } from "../../protocol/errors.ts";
import type { Unit } from "../../protocol/execution.ts";
import { freshId } from "../../protocol/ids.ts";
import type { Stores } from "../../stores/index.ts";
import { statOf } from "../../system/files.ts";
import type { Repo } from "../../system/repo.ts";
import { RemoteBase, type RemoteInstallation } from "./base.ts";
import { Origin } from "./origin.ts";
import { Pulls } from "./pulls/index.ts";
import { SharedRecords } from "./records/index.ts";

/** Replaces `HEAD`'s settings with those on the remote's base, if they name this very base. Says whether it did. */
async function adoptRemoteSettings(repo: Repo, settings: Settings, origin: Origin): Promise<boolean> {
  const tip = await origin.tipOf(origin.base);
  if (!tip) return false;
  const folder = await committedFolder(repo, tip);
  if (!folder) return false;
  const { remote, base } = configIn(folder);
  if (remote !== origin.name || base !== origin.base) return false;
  settings.replaceWith(folder);
  await settings.follow(repo, tip);
  return true;
}

function faultOfMissingSettings({ folder }: Settings, { name, base, lastFetch }: Origin): Fault {
  const push = `git push ${name} HEAD:refs/heads/${base}`;
  if (lastFetch.is === "failed")
    return {
      message: `${name}/${base} cannot be fetched: ${lastFetch.words}`,
      remedy: `Mend that. If it is new: ${push}`,
    };
  const message = `The settings are read from ${name}/${base}, which has none that name this remote and base.`;
  return { message, remedy: `Bring ${folder}/ there by a pull request, or: ${push}` };
}

interface Hold {
  concern: "recovery-decision" | "landing";
  subject: string;
  unit?: string;
  detail?: string;
  holds?: "all";
}

function holdUntilNextRun({ regulatory }: Stores, hold: Hold): void {
  const isHeldAlready = regulatory.open().some(({ unit, subject }) => unit === hold.unit && subject === hold.subject);
  if (!isHeldAlready) regulatory.raise({ ...hold, id: freshId("ob"), clearedBy: "next-run" });
}

/** Says what a unit needs that only another clone has: a hidden check, or work that was not pushed. */
async function whatIsMissing(
  { repo, stores }: Installation,
  { id, next, revision }: Unit,
): Promise<string | undefined> {
  const hiddenChecks = hiddenChecksOf(stores.units.of(id).contract());
  if (hiddenChecks.some(({ run }) => !statOf(stores.home.path(fileOfSeal(run)))))
    return "Its hidden check is not on this machine. Pass its contract to regulator run";
  if (next.step === "land" && revision && !(await repo.resolve(`${revision}^{commit}`)))
    return "Its work was not pushed. Go on in the clone that has it, or steer it to have it done again";
  return undefined;
}

async function holdUnitsThatCannotGoOnHere(parts: Installation, records: SharedRecords): Promise<void> {
  const { units, leases } = parts.stores;
  // A run takes on every unit that no other clone holds. A command for one unit takes on only that one.
  const isTakenOn = ({ id }: Unit): boolean => {
    const lease = leases.live(id);
    return lease ? lease.clone === undefined : records.isHeld;
  };
  for (const unit of units.unfinished().filter(isTakenOn)) {
    const subject = await whatIsMissing(parts, unit);
    if (subject) holdUntilNextRun(parts.stores, { concern: "recovery-decision", unit: unit.id, subject });
  }
}

async function beginWork(parts: RemoteInstallation, origin: Origin, records?: SharedRecords): Promise<void> {
  const { repo, base, settings, stores } = parts;
  const unpushed = await repo.git.run(["rev-list", "-1", "HEAD", `^${await base.tip()}`, "--", settings.folder]);
  if (unpushed !== "")
    stores.home.warn(`Your commits to ${settings.folder}/ do not count until they are on ${base.name}.`);
  await base.updateLocalBranch();
  if (records) {
    records.isWorkingOnUnits = true;
    await holdUnitsThatCannotGoOnHere(parts, records);
    await records.exchange("during");
  }
  if (origin.lastFetch.is === "failed") {
    const subject = `${base.name} cannot be fetched, so no unit starts`;
    holdUntilNextRun(stores, { subject, detail: origin.lastFetch.words, concern: "landing", holds: "all" });
  }
}

export async function openRemote(
  repo: Repo,
  settings: Settings,
  name: string,
  assemble: Assemble,
): Promise<Installation> {
  assertRemote(repo, name);
  const origin = new Origin(repo, name, settings.config.base);
  await origin.fetch();
  const hasSettings = await adoptRemoteSettings(repo, settings, origin);
  const faults = hasSettings ? [] : [faultOfMissingSettings(settings, origin)];
  const parts = await assemble((home) => new RemoteBase(repo, origin, home));
  const { base, stores } = parts;
  const records = hasSettings && settings.config.records === "remote" ? new SharedRecords(parts, origin) : undefined;
  await records?.open();
  let hasBegun = false;

  const team: Team = {
    faults,
    records,
    pulls: new Pulls(parts, origin, () => (records ? records.exchange("during") : origin.fetch())),
    fetch: () => origin.fetch(),
    begin() {
      hasBegun = true;
      return beginWork(parts, origin, records);
    },
    async end() {
      await records?.leave();
      if (hasBegun) await base.updateLocalBranch();
      else if (hasSettings && origin.lastFetch.is === "failed")
        stores.home.warn(`${base.name} cannot be fetched, so this may be out of date: ${origin.lastFetch.words}`);
    },
  };
  return { ...parts, team };
}
