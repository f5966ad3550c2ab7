// Removes regulator's records, worktrees, checkouts and refs from a repository.
import { join } from "node:path";
import { poolOf } from "../checks/slot.ts";
import { Problem } from "../protocol/errors.ts";
import { freshId } from "../protocol/ids.ts";
import { Home } from "../stores/files.ts";
import { Leases } from "../stores/leases.ts";
import { namesIn, readIfThere, realTarget, removeTree, statOf, tryRename, writeDurably } from "../system/files.ts";
import { isUnitsWorktree, placeOf } from "../system/places.ts";
import type { Repo } from "../system/repo.ts";
import { remove } from "../worktree/discard.ts";
import { relocate } from "../worktree/open.ts";
import { locate } from "../worktree/workspace.ts";
import type { Installation } from "./context.ts";
import { pathsIn, takeIdleCheckoutsOutOfUse } from "./free-disk.ts";
import { leftBehind } from "./left-behind.ts";
import { clearUpAfterCrash } from "./restart.ts";

/** Our line in `.git/info/exclude`, with the blank line before it if there is one. */
const EXCLUDE_LINE = /(^\n)?^\/\.regulator\/\r?\n/m;

export interface UninstallPlan {
  /** The units that may have a worktree or a branch. */
  unitIds: string[];
  refs: string[];
  /** The work that would be lost, as it is listed to a person. */
  notLanded: string[];
}

/** Each linked worktree has its own records, and all of them share the refs that are to be removed. */
async function assertNoCheckoutIsBusy({ repo, stores: { home } }: Installation): Promise<void> {
  const fields = await repo.git.fields(["worktree", "list", "--porcelain", "-z"]);
  const worktrees = fields
    .filter((field) => field.startsWith("worktree "))
    .map((field) => field.slice("worktree ".length));
  for (const dir of [repo.root, ...worktrees]) {
    const leases = new Leases(new Home(join(dir, ".regulator"), home.secrets, home.warn));
    if (leases.isBusy())
      throw new Problem(`Another regulator process is at work in ${dir}.`, "Stop it, or wait for it.");
  }
}

/** Clears up after killed runs, and lists what is to be removed. Throws while another process is at work. */
export async function prepareUninstall(installation: Installation): Promise<UninstallPlan> {
  const { repo, stores } = installation;
  await assertNoCheckoutIsBusy(installation);
  stores.leases.enlist();
  await clearUpAfterCrash(installation);
  const unitIds = [...stores.units.unfinished().map(({ id }) => id), ...(await leftBehind(repo, stores.units))];
  const refs = await repo.refs("refs/regulator/");
  const notLanded = [
    ...unitIds.map((id) => `unit ${id}`),
    ...refs.filter((ref) => ref.startsWith("refs/regulator/kept/")),
    ...pathsIn(stores.home.path("set-aside")),
    // A person may keep a folder or a worktree of their own there.
    ...pathsIn(stores.home.path("worktrees")).filter((dir) => !isUnitsWorktree(repo, dir)),
  ];
  return { unitIds, refs, notLanded };
}

async function removeWorktreeAndBranch({ repo, stores }: Installation, id: string): Promise<void> {
  const worktree = locate(repo, id);
  const neverStarted = !statOf(worktree.gitDir) && stores.units.of(id).unit().attempts === 0;
  // A branch by the name of a unit that never started is a person's.
  if (neverStarted) return;
  relocate(worktree);
  await remove(worktree);
}

async function removeRefs(repo: Repo, refs: string[]): Promise<void> {
  // With the loose refs go any locks that a killed git left on them. Git deletes the rest.
  removeTree(join(repo.commonDir, "refs", "regulator"));
  await repo.git.run(["update-ref", "--stdin"], { input: refs.map((ref) => `delete ${ref}\n`).join("") });
}

/** One rename takes all the records away, into git's folder, where our other files are removed with them. */
function removeRecords(repo: Repo, home: Home): void {
  tryRename(home.dir, join(repo.gitDir, freshId("regulator-records")));
  removeTree(home.dir);
  for (const name of namesIn(repo.gitDir)) if (name.startsWith("regulator-")) removeTree(join(repo.gitDir, name));
}

/** The records go last, so that an uninstall which is killed can be run again. */
export async function carryOutUninstall(installation: Installation, { unitIds, refs }: UninstallPlan): Promise<void> {
  const { repo, stores } = installation;
  for (const id of unitIds) await removeWorktreeAndBranch(installation, id);
  await removeRefs(repo, refs);
  for (const path of [...takeIdleCheckoutsOutOfUse(repo), poolOf(repo), placeOf(repo)]) removeTree(path);
  removeRecords(repo, stores.home);
  const exclude = join(repo.commonDir, "info", "exclude");
  writeDurably(realTarget(exclude), (readIfThere(exclude) ?? "").replace(EXCLUDE_LINE, ""));
}
