import { afterAll, expect, test } from "bun:test";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { isLocked, tryLock } from "../src/system/lock.ts";
import { acquireLock, withLockSync } from "../src/system/lock-queue.ts";

const dir = mkdtempSync(join(tmpdir(), "lock-"));
afterAll(() => rmSync(dir, { recursive: true }));
const fresh = () => join(dir, crypto.randomUUID());

function elsewhere(path, body) {
  const load = (name) => `await import(${JSON.stringify(join(import.meta.dir, "../src/system", name))})`;
  const code = `const lock = { ...${load("lock.ts")}, ...${load("lock-queue.ts")} }; const path = ${JSON.stringify(path)}; ${body}`;
  return Bun.spawn([process.execPath, "-e", code], { cwd: dir, stdin: "pipe" });
}
const ready = (child) => child.stdout.getReader().read();

test("a lock has one holder until it is released", () => {
  const path = join(fresh(), "in-a-new-folder");
  const lock = tryLock(path);
  expect([tryLock(path), isLocked(path)]).toEqual([undefined, true]);
  lock.release();
  expect(isLocked(path)).toBe(false);
  const next = tryLock(path);
  lock.release();
  expect(isLocked(path)).toBe(true);
  next.release();
});

test("asking about a lock creates nothing", () => {
  const path = fresh();
  expect([isLocked(path), existsSync(path)]).toEqual([false, false]);
});

test("a waiter gets the lock of a holder that is killed", async () => {
  const path = fresh();
  const holder = elsewhere(path, "lock.tryLock(path); console.log('held'); await Bun.stdin.text()");
  await ready(holder);
  const waiting = acquireLock(path);
  expect(await Promise.race([waiting, Bun.sleep(20).then(() => "waiting")])).toBe("waiting");
  holder.kill("SIGKILL");
  (await waiting).release();
  expect(isLocked(path)).toBe(false);
}, 30_000);

test("waiters in one process are served in order, one at a time", async () => {
  const path = fresh();
  const events = [];
  const take = async (n) => {
    const lock = await acquireLock(path);
    events.push(n);
    await Bun.sleep(1);
    events.push(n);
    lock.release();
  };
  await Promise.all([1, 2, 3, 4].map(take));
  expect(events).toEqual([1, 1, 2, 2, 3, 3, 4, 4]);
});

test("a waiter that fails does not hold up the next", async () => {
  const file = fresh();
  writeFileSync(file, "");
  const results = await Promise.allSettled([acquireLock(join(file, "a")), acquireLock(join(file, "a"))]);
  expect(results.map(({ status }) => status)).toEqual(["rejected", "rejected"]);
});

test("a process that only asks is never taken for a holder", async () => {
  const path = fresh();
  writeFileSync(path, "");
  const asker = elsewhere(path, "console.log('asking'); for (;;) lock.isLocked(path)");
  try {
    await ready(asker);
    let mistakes = 0;
    for (let n = 0; n < 2000; n++) {
      if (isLocked(path)) mistakes++;
      const lock = tryLock(path);
      if (!lock) mistakes++;
      lock?.release();
    }
    expect(mistakes).toBe(0);
  } finally {
    asker.kill("SIGKILL");
  }
}, 30_000);

test("no update is lost between processes under withLockSync", async () => {
  const path = fresh();
  writeFileSync(path, "0");
  const count = `const fs = require("node:fs");
    for (let n = 0; n < 200; n++)
      lock.withLockSync(path + ".lock", () => fs.writeFileSync(path, String(Number(fs.readFileSync(path, "utf8")) + 1)))`;
  await Promise.all([1, 2, 3].map(() => elsewhere(path, count).exited));
  expect(readFileSync(path, "utf8")).toBe("600");
}, 30_000);

test("withLockSync nests, and releases after a throw", () => {
  const path = fresh();
  expect(withLockSync(path, () => [withLockSync(path, () => 7), isLocked(path)])).toEqual([7, true]);
  expect(() => withLockSync(path, () => JSON.parse("{"))).toThrow();
  expect(isLocked(path)).toBe(false);
});
