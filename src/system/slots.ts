import { Interrupted } from "../protocol/errors.ts";

/** Waits for work that others share, and that so goes on when `signal` ends the wait. */
export async function unlessAborted(work: Promise<unknown>, signal?: AbortSignal): Promise<void> {
  const { promise: aborted, resolve } = Promise.withResolvers<unknown>();
  signal?.addEventListener("abort", resolve);
  if (!signal?.aborted) await Promise.race([work, aborted]);
  signal?.removeEventListener("abort", resolve);
}

export interface Reservation {
  /** It may be called more than once. */
  end(): void;
}

/** Lets a fixed number of tasks run at once, in order of arrival. */
export class Slots {
  private readonly waiting = new Set<() => void>();
  onFree: () => void = () => {};

  constructor(public free: number) {}

  private queue(signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) throw new Interrupted();
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    this.waiting.add(resolve);
    signal?.addEventListener("abort", () => {
      if (this.waiting.delete(resolve)) reject(new Interrupted());
    });
    return promise;
  }

  /** Takes a free slot before it first yields, so that the caller can see it taken. */
  async use<T>(task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.free > 0) this.free--;
    else await this.queue(signal);
    try {
      return await task();
    } finally {
      this.release();
    }
  }

  /** Keeps a slot from other tasks, if one is free, until the reservation is ended or `ms` have passed. */
  reserve(ms: number): Reservation {
    let isHeld = this.free > 0;
    if (isHeld) this.free--;
    const end = (): void => {
      clearTimeout(timer);
      if (isHeld) this.release();
      isHeld = false;
    };
    const timer = setTimeout(end, ms);
    return { end };
  }

  /** Hands the slot to the first that waits, or else frees it. */
  private release(): void {
    const [next] = this.waiting;
    if (next) {
      this.waiting.delete(next);
      next();
    } else {
      this.free++;
      this.onFree();
    }
  }
}
