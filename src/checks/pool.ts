// Runs orders on this machine, in clean checkouts outside the repository, where no tool finds the person's packages.

import { mkdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { runJob } from "../kernel/runs/command.ts";
import type { Asker, Checked, Checker, Order } from "../protocol/checker.ts";
import type { Config } from "../protocol/config.ts";
import { Interrupted } from "../protocol/errors.ts";
import { type Emit, step } from "../protocol/events.ts";
import { freshId } from "../protocol/ids.ts";
import type { Repo } from "../system/repo.ts";
import type { Runner } from "../system/runner.ts";
import { Slots, unlessAborted } from "../system/slots.ts";
import { type Builds, buildsOf, hasBuilt, saveBuilds, shrinkPool } from "./builds.ts";
import { layHiddenFiles } from "./hidden.ts";
import { prepare } from "./prepare.ts";
import { claim, openPool, type Slot } from "./slot.ts";

interface Ran {
  results: Checked[];
  /** The builds, if they are worth saving as the run left them. */
  toSave?: Builds;
}

/** A build that failed can leave half a file, which the next takes for finished. */
function isBuildWhole({ commit, landed }: Order, { result, counts }: Checked): boolean {
  if (result === "pass") return true;
  // A red base has been built whole if its run got as far as counting failed tests.
  return commit === landed && result === "fail" && (counts?.failed ?? 0) > 0;
}

export class Pool implements Checker {
  readonly kind: string;
  private readonly slots: Slots;
  /** The settings of the last order. */
  private config?: Config;
  /** Ends when the builds are saved whose sessions have had their answers. */
  private saving = Promise.resolve();

  /** Each command's whole output is kept in the folder `logs` under `records`. */
  constructor(
    private readonly repo: Repo,
    private readonly runner: Runner,
    private readonly records: string,
    readonly capacity = availableParallelism(),
    private readonly emit: Emit = () => {},
    /** For `doctor`, whose runner has other settings than its order. Nothing that it makes is kept. */
    private readonly isExperiment = false,
  ) {
    this.kind = runner.sandbox;
    this.slots = new Slots(capacity);
    mkdirSync(join(records, "logs"), { recursive: true });
    openPool(repo);
  }

  /** Tests, checks and acceptance commands each get a clean checkout, so that none passes or fails on what another left. */
  async run(order: Order, signal?: AbortSignal, asker?: Asker): Promise<Checked[]> {
    const results: Checked[] = [];
    for (const group of Map.groupBy(order.jobs.entries(), ([, { suite }]) => suite).values()) {
      const ran = await this.runTogether({ ...order, jobs: group.map(([, job]) => job) }, signal, asker);
      for (const [index, [place]] of group.entries()) results[place] = ran[index] as Checked;
    }
    return results;
  }

  /** A session has its answer before the build is saved, since the model's next turn takes longer than that. */
  private async runTogether(order: Order, signal?: AbortSignal, asker: Asker = {}): Promise<Checked[]> {
    const { unit, attempt = 0, stage } = asker;
    this.config = order.config;
    // The checkout that is being saved has the latest build, so it is worth waiting for.
    await unlessAborted(this.saving, signal);
    const early = Promise.withResolvers<Checked[]>();
    const isQueued = this.slots.free === 0 && unit !== undefined;
    if (isQueued) this.emit(step(unit, attempt, "queued for a check"));
    const whole: Promise<Checked[]> = this.slots.use(async () => {
      if (signal?.aborted) throw new Interrupted();
      if (isQueued) this.emit(step(unit, attempt, "running a check"));
      const slot = claim(this.repo);
      try {
        const { results, toSave } = await this.runUncrowded(slot, order, signal);
        if (toSave && stage === "session") {
          this.saving = Promise.allSettled([this.saving, whole]).then(() => {});
          early.resolve(results);
        }
        if (toSave) await saveBuilds(toSave, slot);
        return results;
      } finally {
        slot.lock.release();
      }
    }, signal);
    return Promise.race([early.promise, whole]);
  }

  async tidyUp(): Promise<void> {
    const { repo, config } = this;
    await this.saving;
    if (!config) return;
    const ref = config.remote ? `refs/remotes/${config.remote}/${config.base}` : `refs/heads/${config.base}`;
    const landed = await repo.resolve(ref);
    if (landed) await shrinkPool(repo, config, landed, this.capacity);
  }

  /** What failed for want of memory or processes, which another unit's command had taken, is run once more. */
  private async runUncrowded(slot: Slot, order: Order, signal?: AbortSignal): Promise<Ran> {
    let wasCrowded = false;
    const run: Runner["run"] = async (command) => {
      const result = await this.runner.run(command);
      if (result.crowded) wasCrowded = true;
      return result;
    };
    const first = await this.runIn(slot, { ...this.runner, run }, order, signal);
    return wasCrowded ? this.runIn(slot, this.runner, order, signal) : first;
  }

  private async runIn(slot: Slot, runner: Runner, order: Order, signal?: AbortSignal): Promise<Ran> {
    const { repo, records } = this;
    const { sandbox } = runner;
    const { config, jobs } = order;
    const mayKeep = !this.isExperiment;
    const setupLog = `logs/${freshId("setup")}.log`;
    const builds = await buildsOf(repo, config, slot, order);
    const failedSetup = await prepare({ repo, runner, slot, order, builds, signal }, join(records, setupLog), mayKeep);
    if (failedSetup) return { results: jobs.map(() => ({ ...failedSetup, log: setupLog, sandbox })) };
    layHiddenFiles(slot.dir, order.hidden ?? []);
    const results: Checked[] = [];
    for (const job of jobs) {
      const log = `logs/${freshId("run")}.log`;
      const site = {
        checkout: slot,
        signal,
        logFile: join(records, log),
        sharedFoldersReadOnly: order.hidden !== undefined,
      };
      const run = await runJob(config, runner, job, site);
      results.push({ ...run, log, sandbox });
    }
    // What an acceptance command leaves is no part of the project.
    const areSuites = jobs.every(({ suite }) => suite !== undefined);
    const isWorthSaving = mayKeep && areSuites && results.every((run) => isBuildWhole(order, run)) && hasBuilt(builds);
    return { results, toSave: isWorthSaving ? builds : undefined };
  }
}
