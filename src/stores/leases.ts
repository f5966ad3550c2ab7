// A lease is a claim on a unit. A process proves that it is alive by holding a lock named after it, so a dead
// holder's lease is free at once; expiry is for a holder that is alive and silent.

import { rmSync } from "node:fs";
import { basename } from "node:path";
import { Problem } from "../protocol/errors.ts";
import { Lease } from "../protocol/execution.ts";
import { freshId } from "../protocol/ids.ts";
import { namesIn, statOf } from "../system/files.ts";
import { isLocked, type Lock, tryLock } from "../system/lock.ts";
import type { Home } from "./files.ts";

const BY_HAND = "hand:";
const PROCESS = "pid-";

export const isByHand = (lease: Pick<Lease, "owner">): boolean => lease.owner.startsWith(BY_HAND);

/** The person who works the unit by hand, if anyone does. */
export const personOf = (lease: Lease): string | undefined =>
  isByHand(lease) ? lease.owner.slice(BY_HAND.length) : undefined;

export class LeaseLost extends Problem {
  constructor(unit: string) {
    super(`Another process has taken over unit ${unit}.`, "See where it stands: regulator status");
  }
}

export class Leases {
  private readonly owner = freshId(`${PROCESS}${process.pid}`);
  private aliveLock?: Lock;
  /** The run in another clone that holds the shared records. It has a lease of its own on each unit that it works. */
  elsewhere?: string;

  constructor(private readonly home: Home) {}

  /** The lock that shows this process alive. Its git commands inherit it, so that it outlasts them. */
  get lifeFd(): number | undefined {
    return this.aliveLock?.fd;
  }

  /** Takes this process's lock. If it dies before `retire`, the file stays, unlocked, and tells the next run so. */
  enlist(): void {
    this.aliveLock ??= this.home.locked(() => tryLock(this.home.path("locks", this.owner)));
  }

  /** The lock files of the processes that have enlisted and not retired, alive or dead. */
  private processLocks(): string[] {
    const names = namesIn(this.home.path("locks")).filter((name) => name.startsWith(PROCESS));
    return names.map((name) => this.home.path("locks", name));
  }

  private deadProcessLocks(): string[] {
    return this.processLocks().filter((path) => !isLocked(path));
  }

  /** Whether any process is at work here. */
  isBusy = (): boolean => this.processLocks().some((path) => isLocked(path));

  /** When the oldest of the processes that died had enlisted. With none, Infinity. */
  deadSince(): number {
    return Math.min(...this.deadProcessLocks().map((path) => statOf(path)?.mtimeMs ?? Infinity));
  }

  private stored(unit: string): Lease | undefined {
    return this.home.read(Lease, `leases/${unit}.json`, "emptied");
  }

  private save(lease: Omit<Lease, "expiresAt">, ttlMs: number): Lease {
    const saved = { ...lease, expiresAt: new Date(Date.now() + ttlMs).toISOString() };
    // A process's lease is void after a power cut, so only a person's is worth waiting for the disk.
    this.home.write(Lease, `leases/${lease.unit}.json`, saved, isByHand(saved) ? "none" : "emptied");
    return saved;
  }

  /** The unit's lease, unless it has expired or its process has died. */
  live(unit: string): Lease | undefined {
    const lease = this.stored(unit);
    if (!lease || Date.parse(lease.expiresAt) <= Date.now()) return undefined;
    // A person, or a run in another clone, has no lock here to ask.
    if (lease.clone || isByHand(lease)) return lease;
    return isLocked(this.home.path("locks", lease.owner)) ? lease : undefined;
  }

  all(): Lease[] {
    const files = namesIn(this.home.path("leases")).filter((name) => name.endsWith(".json"));
    return files.flatMap((name) => this.live(basename(name, ".json")) ?? []);
  }

  /** Returns nothing while someone else holds the unit. With `fromHand`, a person's lease is taken over. */
  acquire(unit: string, ttlMs: number, fromHand = false): Lease | undefined {
    return this.home.locked(() => {
      const holder = this.live(unit);
      const isFree = !holder || (fromHand && isByHand(holder));
      if (!isFree) return undefined;
      this.enlist();
      return this.save({ unit, owner: this.owner, token: crypto.randomUUID() }, ttlMs);
    });
  }

  holds(lease: Lease): boolean {
    return this.stored(lease.unit)?.token === lease.token;
  }

  /** Runs a write only if nobody has taken the unit since `lease` was given. */
  fenced<T>(lease: Lease, write: () => T): T {
    return this.home.locked(() => {
      if (!this.holds(lease)) throw new LeaseLost(lease.unit);
      return write();
    });
  }

  renew(lease: Lease, ttlMs: number): void {
    this.fenced(lease, () => this.save(lease, ttlMs));
  }

  /** Leaves the unit with a person, under a lease that outlives this process. */
  handOver(lease: Lease, person: string, ttlMs: number): void {
    this.fenced(lease, () => this.save({ ...lease, owner: BY_HAND + person, token: crypto.randomUUID() }, ttlMs));
  }

  /** Another clone was first to claim the unit. A holder here is fenced out. */
  grantElsewhere(lease: Omit<Lease, "token">): void {
    this.home.locked(() =>
      this.home.write(Lease, `leases/${lease.unit}.json`, { ...lease, token: crypto.randomUUID() }),
    );
  }

  revoke(unit: string): void {
    this.home.locked(() => rmSync(this.home.path("leases", `${unit}.json`), { force: true }));
  }

  release(lease: Lease): void {
    this.home.locked(() => {
      if (this.holds(lease)) this.revoke(lease.unit);
    });
  }

  /** Removes what dead processes left. */
  sweep(): void {
    this.home.locked(() => {
      for (const name of namesIn(this.home.path("leases"))) {
        const isLive = name.endsWith(".json") && this.live(basename(name, ".json")) !== undefined;
        if (!isLive) rmSync(this.home.path("leases", name));
      }
      for (const path of this.deadProcessLocks()) rmSync(path);
    });
  }

  /** Gives up this process's lock, once it holds no more leases. */
  retire(): void {
    if (!this.aliveLock) return;
    this.aliveLock.release();
    this.aliveLock = undefined;
    this.sweep();
  }
}
