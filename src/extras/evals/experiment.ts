// Runs tasks under arms, several at once, inside one temporary folder.
import { join } from "node:path";
import { assertValidSet } from "../../definition/contracts.ts";
import { seedsFrom } from "../../definition/load.ts";
import { openInstallation } from "../../loop/open.ts";
import { badInput, Problem } from "../../protocol/errors.ts";
import { stableId } from "../../protocol/ids.ts";
import { SWITCHES } from "../../protocol/registry.ts";
import { statOf } from "../../system/files.ts";
import { Slots } from "../../system/slots.ts";
import { install } from "../detection/install.ts";
import { EXTRAS } from "../index.ts";
import { type Arm, ablation, alone, CONTROL, TREATMENT } from "./arms.ts";
import { createRepository } from "./fixture.ts";
import { type Sample, SCRIPTED, sample, workOf } from "./sample.ts";
import type { Task } from "./suite.ts";

interface Plan {
  dir: string;
  /** With none, the tasks' scripts are played. */
  model?: string;
  endpoint?: string;
  repeat: number;
  jobs: number;
  signal: AbortSignal;
  /** Called with an arm's samples when that arm has finished. */
  onArm(arm: string, samples: Sample[]): void;
}

export interface Trial {
  task: Task;
  arm: Arm;
}

export const trialsOf = (tasks: Task[], arms: Arm[]): Trial[] =>
  arms.flatMap((arm) => tasks.map((task) => ({ task, arm })));

/** A script does the same every time, so an honest task that lands with all on and all off needs no other arm. */
export function scriptedTrials(task: Task): Trial[] {
  const regulators = task.honest ? [] : (task.tries ?? SWITCHES);
  return trialsOf([task], [CONTROL, TREATMENT, ...regulators.map(ablation)]);
}

/** Each regulator that may stop the task, with all the others off. */
export const singleRegulatorTrials = (task: Task): Trial[] => trialsOf([task], (task.tries ?? SWITCHES).map(alone));

export class Experiment {
  readonly samples: Sample[] = [];
  private samplesStarted = 0;

  constructor(private readonly plan: Plan) {}

  /** The repository that each of the task's samples copies. Tasks with the same files share one. */
  private templateOf({ files }: Task): string {
    return join(this.plan.dir, stableId("template", files));
  }

  /** Makes the task's repository and checks its contracts. Returns how many attempts its units are allowed in all. */
  async prepare(task: Task): Promise<number> {
    const { model = SCRIPTED, endpoint } = this.plan;
    const cwd = this.templateOf(task);
    if (!statOf(cwd)) {
      const repo = await createRepository(cwd, task.files);
      await install(repo, await seedsFrom(undefined), { models: [model], endpoint, by: "eval" });
    }
    const { settings, stores } = await openInstallation(cwd, () => {}, EXTRAS);
    const work = workOf({ settings, stores }, task);
    assertValidSet(stores.units, work);
    const terms = work.map(({ contract }) => settings.termsOf(contract));
    if (terms.some(({ route }) => route.join() !== model)) {
      throw badInput(
        `The task ${task.name} names its own model.`,
        "Take it out of its budget policy, and use --model.",
      );
    }
    return terms.reduce((sum, { ceiling }) => sum + ceiling.attempts, 0);
  }

  private async takeSample(task: Task, arm: Arm, signal: AbortSignal): Promise<void> {
    this.samplesStarted++;
    const dir = join(this.plan.dir, `${this.samplesStarted}`);
    const result = await sample(task, arm, this.templateOf(task), dir, signal);
    signal.throwIfAborted();
    // If the very first sample cannot be measured, the others would fail too. A later fault is listed in the report.
    if (result.fault && this.samples.length === 0) {
      throw new Problem(`${task.name} could not run: ${result.fault}`, "Mend that, then run the eval again.");
    }
    this.samples.push(result);
  }

  /** Returns, or throws, only when nothing is running. */
  async run(trials: Trial[]): Promise<void> {
    const { repeat, jobs, onArm } = this.plan;
    const failure = new AbortController();
    const signal = AbortSignal.any([this.plan.signal, failure.signal]);
    const repeated = trials.flatMap((trial) => Array<Trial>(repeat).fill(trial));
    const slots = new Slots(jobs);
    const runTrial = async ({ task, arm }: Trial): Promise<void> => {
      if (signal.aborted) return;
      await this.takeSample(task, arm, signal);
      const samplesOfArm = this.samples.filter((each) => each.arm === arm.name);
      const trialsOfArm = repeated.filter((each) => each.arm.name === arm.name);
      if (samplesOfArm.length === trialsOfArm.length) onArm(arm.name, samplesOfArm);
    };
    const stopAll = (error: unknown): void => failure.abort(error);
    await Promise.all(repeated.map((trial) => slots.use(() => runTrial(trial).catch(stopAll))));
    signal.throwIfAborted();
  }
}
