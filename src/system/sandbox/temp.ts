import { accessSync, constants, lstatSync, mkdirSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { Problem } from "../../protocol/errors.ts";
import { isLocked, tryLock } from "../lock.ts";
import { realPath } from "./access.ts";

/** This user's folder under `tmp`, for verification checkouts and commands' temp folders. */
export function scratchFolder(tmp: string): string {
  const uid = process.getuid?.();
  const path = join(tmp, `regulator-${uid}`);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  if (lstatSync(path).uid === uid) return realpathSync(path);
  throw new Problem(`${path} belongs to another user.`, "Remove it, or set TMPDIR to another folder.");
}

/** A Unix socket's path may have only 104 bytes, and tests make theirs under $TMPDIR. So a long one is passed over. */
export function shortScratchFolder(tmp: string): string {
  if (Buffer.byteLength(realPath(tmp)) <= 20) return scratchFolder(tmp);
  try {
    accessSync("/tmp", constants.W_OK);
    return scratchFolder("/tmp");
  } catch {
    return scratchFolder(tmp);
  }
}

async function remove(folder: string): Promise<void> {
  const attempt = (): Promise<void> => rm(folder, { recursive: true, force: true });
  try {
    await attempt().catch(async () => {
      // Test suites leave folders that their owner may not write.
      await Bun.spawn(["chmod", "-R", "u+rwx", folder], { stderr: "ignore" }).exited;
      await attempt();
    });
    rmSync(`${folder}.lock`, { force: true });
  } catch {
    // The command's result stands, and the next sweep tries again.
  }
}

export interface TempFolder {
  path: string;
  remove(): Promise<void>;
}

/** A new folder, locked for as long as it is in use. Its name is short because socket paths must be. */
export async function makeTempFolder(scratch: string): Promise<TempFolder> {
  const path = join(scratch, "tmp", crypto.randomUUID().slice(-8));
  const lock = tryLock(`${path}.lock`);
  // Another process has drawn the same name.
  if (!lock) return makeTempFolder(scratch);
  const folder = { path, remove: () => remove(path).finally(lock.release) };
  try {
    mkdirSync(path, { mode: 0o700 });
    return folder;
  } catch (error) {
    await folder.remove();
    throw error;
  }
}

export async function withTempFolder<T>(scratch: string, use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await makeTempFolder(scratch);
  try {
    return await use(folder.path);
  } finally {
    await folder.remove();
  }
}

/** Removes the temp folders of harnesses that were killed. */
export async function sweepTempFolders(scratch: string): Promise<void> {
  const parent = join(scratch, "tmp");
  mkdirSync(parent, { recursive: true });
  for (const name of readdirSync(parent)) {
    if (!name.endsWith(".lock") && !isLocked(join(parent, `${name}.lock`))) await remove(join(parent, name));
  }
}
