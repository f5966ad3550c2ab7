// The merge queue. Trials are stacked (base+A, base+A+B, …) and run side by side. Only the front is ever decided,
// and only while the base is still the commit that its trial was built on; anything else is tried again.
import { Interrupted } from "../checks/command.ts";
import type { Verifier } from "../checks/verifier.ts";
import type { Evidence } from "../protocol/audit.ts";
import { advanceBase, type Delay } from "./landing.ts";
import { type Candidate, conflictIn, judgeTrial, type Merge, mergeOnto, type Refusal, runTrial } from "./trial.ts";

export type Outcome = { is: "landed"; commit?: string } | Refusal | Delay | { is: "withdrawn" };

interface Trial {
  onto: string;
  merge: Merge;
  runs: Promise<Evidence[]>;
  done: boolean;
  cancel: AbortController;
}

interface Entry {
  candidate: Candidate;
  outcome: PromiseWithResolvers<Outcome>;
  trial?: Trial;
}

export class MergeQueue {
  private entries: Entry[] = [];
  private change = Promise.withResolvers<void>();
  private turning = false;

  constructor(private readonly verifier: Verifier) {}

  submit(candidate: Candidate): Promise<Outcome> {
    const entry: Entry = { candidate, outcome: Promise.withResolvers() };
    this.entries.push(entry);
    this.change.resolve();
    if (!this.turning) void this.turn();
    return entry.outcome.promise;
  }

  private async turn(): Promise<void> {
    this.turning = true;
    let base: string | undefined;
    for (let front = this.entries[0]; front; front = this.entries[0]) {
      this.change = Promise.withResolvers();
      try {
        base ??= (await this.verifier.project.base()).commit;
        const trial = await this.stack(front, base);
        if (!trial.done) {
          await this.change.promise;
          continue;
        }
        const outcome = await this.decide(front.candidate, trial);
        base = outcome?.is === "landed" && trial.merge.is === "merged" ? outcome.commit : undefined;
        if (!outcome) continue;
        front.outcome.resolve(outcome);
      } catch (error) {
        front.outcome.reject(error);
      }
      this.entries.shift()?.trial?.cancel.abort();
    }
    this.turning = false;
  }

  /** Gives each entry near the front a trial on top of those ahead of it, and returns the front's. */
  private async stack(front: Entry, base: string): Promise<Trial> {
    const first = await this.tryOn(front, base);
    let ahead = first;
    for (const entry of this.entries.slice(1, this.verifier.pool.size)) {
      // An error is the entry's own to meet, once it is at the front.
      const trial = await this.tryOn(entry, ahead.merge.is === "merged" ? ahead.merge.commit : ahead.onto).catch(
        () => {},
      );
      if (!trial) break;
      ahead = trial;
    }
    return first;
  }

  private async tryOn(entry: Entry, onto: string): Promise<Trial> {
    const { candidate } = entry;
    if (candidate.signal.aborted) throw new Interrupted();
    if (entry.trial?.onto === onto) return entry.trial;
    entry.trial?.cancel.abort();
    entry.trial = undefined;
    const merge = await mergeOnto(this.verifier, candidate, onto);
    const cancel = new AbortController();
    const signal = AbortSignal.any([candidate.signal, cancel.signal]);
    const runs =
      merge.is === "merged" ? runTrial(this.verifier, candidate, merge.commit, onto, signal) : Promise.resolve([]);
    const trial = { onto, merge, runs, cancel, done: false };
    const finish = (): void => {
      trial.done = true;
      this.change.resolve();
    };
    runs.then(finish, finish);
    entry.trial = trial;
    return trial;
  }

  /** Gives nothing if the base has moved since the trial was built. */
  private async decide(candidate: Candidate, { onto, merge, runs }: Trial): Promise<Outcome | undefined> {
    const { project } = this.verifier;
    let outcome: Outcome;
    if (merge.is === "present") outcome = { is: "landed", commit: merge.commit };
    else if (merge.is === "conflicted") outcome = conflictIn(merge.paths);
    else {
      const objection = await judgeTrial(this.verifier, candidate, await runs, onto);
      if (!objection) return advanceBase(project, onto, merge.commit, candidate.mayLand);
      outcome = objection;
    }
    return (await project.base()).commit === onto ? outcome : undefined;
  }
}
