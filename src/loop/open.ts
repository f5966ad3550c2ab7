// Puts a loop together for one command, with the limits that a person set on it.
import { Verifier } from "../checks/verifier.ts";
import type { Project } from "../definition/project.ts";
import type { Dispatcher } from "../protocol/dispatch.ts";
import { Slots } from "../system/slots.ts";
import type { Loop, Progress } from "./context.ts";
import { MergeQueue } from "./queue.ts";

export interface LoopOptions {
  progress: Progress;
  dispatcher(verifier: Verifier): Dispatcher;
  jobs: number;
  alone: boolean;
  maxCost?: number;
  signal?: AbortSignal;
}

/** `stop` interrupts everything that the loop is running. */
export async function openLoop(project: Project, options: LoopOptions): Promise<Loop & { stop(): void }> {
  const { progress, jobs, alone, maxCost = Infinity } = options;
  const [stopper, purse] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([stopper.signal, ...(options.signal ? [options.signal] : [])]);
  const verifier = await Verifier.create(project, signal);
  let cost = 0;
  const spend: Progress["spend"] = (unit, usage) => {
    progress.spend(unit, usage);
    cost += usage.cost;
    if (cost < maxCost || purse.signal.aborted) return;
    progress.note(`The run has spent its $${maxCost}. Sessions stop; what is verified still lands.`);
    purse.abort();
  };
  return {
    project,
    verifier,
    signal,
    alone,
    dispatcher: options.dispatcher(verifier),
    queue: new MergeQueue(verifier),
    progress: {
      step: (unit, doing) => progress.step(unit, doing),
      note: (text, unit) => progress.note(text, unit),
      spend,
    },
    sessions: new Slots(jobs),
    outOfMoney: purse.signal,
    stop: () => stopper.abort(),
  };
}
