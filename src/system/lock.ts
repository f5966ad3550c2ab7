import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { constants as os } from "node:os";
import { dirname } from "node:path";
import { codeOf, Problem } from "../protocol/errors.ts";
import { errno, libc } from "./libc.ts";

/** The kernel releases a lock when its holder dies, so none is ever stale. Lock files must not be deleted in use. */
export interface Lock {
  fd: number;
  release(): void;
}

const SHARED = 1;
export const EXCLUSIVE = 2;
const NO_WAIT = 4;
const UNLOCK = 8;
const CLOSE_ON_EXEC = process.platform === "darwin" ? 0x1000000 : 0x80000;

export function flock(fd: number, operation: number, path: string): boolean {
  while (libc().flock(fd, operation) !== 0) {
    const cause = errno();
    if (cause === os.errno.EAGAIN) return false;
    if (cause === os.errno.EINTR) continue;
    throw new Problem(`Cannot lock ${path} (errno ${cause}).`, "Use a file system that supports flock.");
  }
  return true;
}

export function openLock(path: string): Lock {
  mkdirSync(dirname(path), { recursive: true });
  const fd = openSync(path, constants.O_RDWR | constants.O_CREAT | CLOSE_ON_EXEC);
  let released = false;
  const release = (): void => {
    if (released) return;
    released = true;
    // Closing alone would leave it held by a child that was handed the descriptor.
    libc().flock(fd, UNLOCK);
    closeSync(fd);
  };
  return { fd, release };
}

export function tryLock(path: string): Lock | undefined {
  const lock = openLock(path);
  while (!flock(lock.fd, EXCLUSIVE | NO_WAIT, path)) {
    // If a shared lock succeeds, only an `isLocked` probe was in the way, so try again.
    if (!flock(lock.fd, SHARED | NO_WAIT, path)) {
      lock.release();
      return undefined;
    }
    flock(lock.fd, UNLOCK, path);
  }
  return lock;
}

export function isLocked(path: string): boolean {
  let fd: number | undefined;
  try {
    fd = openSync(path, constants.O_RDONLY | CLOSE_ON_EXEC);
    return !flock(fd, SHARED | NO_WAIT, path);
  } catch (error) {
    if (codeOf(error) === "ENOENT") return false;
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
