/** Lets a fixed number of tasks run at once, in order of arrival. */
export class Slots {
  private readonly waiting: (() => void)[] = [];
  onFree: () => void = () => {};

  constructor(public free: number) {}

  /** Takes a free slot before it first yields, so that the caller can see it taken. */
  async use<T>(task: () => Promise<T>): Promise<T> {
    if (this.free > 0) this.free--;
    else await new Promise<void>((start) => this.waiting.push(start));
    try {
      return await task();
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else {
        this.free++;
        this.onFree();
      }
    }
  }
}
