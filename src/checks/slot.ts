// A slot is one of the pool's checkouts on disk. This is how one is claimed, and how it is taken out of the pool.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { freshId } from "../protocol/ids.ts";
import { sha256 } from "../protocol/text.ts";
import { namesIn, readIfThere, removeTree, tryRename, writeDurably } from "../system/files.ts";
import { type Lock, tryLock } from "../system/lock.ts";
import type { Repo } from "../system/repo.ts";
import type { Checkout } from "../system/runner.ts";
import { scratchFolder } from "../system/sandbox/temp.ts";

export interface Slot extends Checkout {
  /** The folder that holds all of it. */
  top: string;
  /** The record of its kept folders. */
  kept: string;
  lock: Lock;
}

export const poolOf = ({ root }: Repo): string => join(scratchFolder(tmpdir()), "checkouts", sha256(root).slice(0, 16));

/** Records whose pool it is, and removes at most one whose repository is gone. That keeps up, and never takes long. */
export function openPool(repo: Repo): void {
  const pools = dirname(poolOf(repo));
  const record = join(poolOf(repo), "repository");
  if (!existsSync(record)) writeDurably(record, repo.root);
  const orphan = namesIn(pools).find((name) => {
    const owner = readIfThere(join(pools, name, "repository"));
    return owner !== undefined && !existsSync(owner);
  });
  if (orphan) removeTree(join(pools, orphan));
}

/** The top folder of each slot. */
export function slotsOf(repo: Repo): string[] {
  const numbers = namesIn(poolOf(repo)).filter((name) => /^\d+$/.test(name));
  return numbers.sort((a, b) => Number(a) - Number(b)).map((name) => join(poolOf(repo), name));
}

export function tryClaim(top: string): Slot | undefined {
  const lock = tryLock(`${top}.lock`);
  if (!lock) return undefined;
  return { top, dir: join(top, "tree"), gitDir: join(top, "git"), kept: join(top, "kept.json"), lock };
}

export function claim(repo: Repo): Slot {
  for (let number = 0; ; number++) {
    const slot = tryClaim(join(poolOf(repo), `${number}`));
    if (slot) return slot;
  }
}

/** Moves a slot aside to be removed, so that a command which is killed leaves none half removed. Gives its new path. */
export function retire({ top }: Slot): string {
  // Beside it, since a full disk has no room for a new folder.
  const aside = join(dirname(top), freshId("trash"));
  tryRename(top, aside);
  return aside;
}

/** Takes every checkout that is not in use out of the pool, and gives the folders for the caller to measure and remove. */
export function retireIdleCheckouts(repo: Repo): string[] {
  for (const slot of slotsOf(repo).flatMap((top) => tryClaim(top) ?? [])) {
    retire(slot);
    slot.lock.release();
  }
  const retired = namesIn(poolOf(repo)).filter((name) => name.startsWith("trash"));
  return retired.map((name) => join(poolOf(repo), name));
}
