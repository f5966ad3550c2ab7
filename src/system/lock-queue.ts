// Waits for a lock that another holds.
import { EXCLUSIVE, flock, type Lock, openLock, tryLock } from "./lock.ts";

const POLL_MS = 5;

/** For each path, the turn of this process's last waiter. */
const queues = new Map<string, Promise<void>>();
const heldSync = new Set<string>();

async function pollForLock(path: string): Promise<Lock> {
  while (true) {
    const lock = tryLock(path);
    if (lock) return lock;
    await Bun.sleep(POLL_MS);
  }
}

/** Waiters in this process are served in order; only another process's hold is polled. */
export async function acquireLock(path: string): Promise<Lock> {
  const ahead = queues.get(path);
  const turn = Promise.withResolvers<void>();
  queues.set(path, turn.promise);
  const endTurn = (): void => {
    if (queues.get(path) === turn.promise) queues.delete(path);
    turn.resolve();
  };
  await ahead;
  try {
    const lock = await pollForLock(path);
    const release = (): void => {
      lock.release();
      endTurn();
    };
    return { fd: lock.fd, release };
  } catch (error) {
    endTurn();
    throw error;
  }
}

/** Blocks the whole process, so `fn` must be short and `path` never taken with `acquireLock`. Calls may nest. */
export function withLockSync<T>(path: string, fn: () => T): T {
  if (heldSync.has(path)) return fn();
  const lock = openLock(path);
  try {
    flock(lock.fd, EXCLUSIVE, path);
    heldSync.add(path);
    return fn();
  } finally {
    heldSync.delete(path);
    lock.release();
  }
}
