// Has commands run on a commit, and records each run as evidence. A tree that has passed is not tested twice.
import type { Settings } from "../definition/settings.ts";
import { oldFailuresIn } from "../gates/old-failures.ts";
import type { Given } from "../kernel/facts.ts";
import { type RunRequest, Runs, type Tree } from "../kernel/runs/runs.ts";
import { byCheckout, commitLimitedTo, commitOf } from "../kernel/runs/trees.ts";
import type { Evidence } from "../protocol/audit.ts";
import type { Checked, Checker } from "../protocol/checker.ts";
import { SUITES } from "../protocol/config.ts";
import { isSealed } from "../protocol/criteria.ts";
import { Interrupted } from "../protocol/errors.ts";
import type { Cause } from "../protocol/execution.ts";
import { freshId } from "../protocol/ids.ts";
import { type Job, type JobRun, jobsOf } from "../protocol/runs.ts";
import { now, sha256 } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Repo } from "../system/repo.ts";
import { unlessAborted } from "../system/slots.ts";
import { concealed, unsealed } from "./hidden.ts";
import { preparationKey, toolchainKey } from "./installed.ts";
import { RunMemory } from "./memory.ts";
import { Solitude } from "./solitude.ts";

export interface Occasion
  extends Pick<Evidence, "stage" | "unit" | "attempt" | "revision">,
    Pick<RunRequest, "repeat" | "alone"> {
  signal?: AbortSignal;
  /** A run from before this time is not reused. */
  since?: string;
}

function stageOf({ of, overlay = [], isMutant }: Tree, own: Evidence["stage"]): Evidence["stage"] {
  if (isMutant) return "mutant";
  if (of === "parent") return overlay.length > 0 ? "proof" : "base";
  return overlay.length > 0 ? "inherited" : own;
}

export class Verifier {
  /** By key. A second caller waits for the first's run, and reuses it if it can. */
  private readonly underWay = new Map<string, Promise<unknown>>();
  private readonly solitude = new Solitude();
  private readonly memory: RunMemory;

  constructor(
    readonly checker: Checker,
    private readonly repo: Repo,
    private readonly settings: Settings,
    private readonly stores: Pick<Stores, "home" | "audit">,
    /** The tip of the base. It is never taken from a caller, whose "base" may be a trial that has not landed. */
    private readonly landed: () => Promise<string>,
  ) {
    this.memory = new RunMemory(stores.home);
  }

  /** The kernel's runs for one decision, made here. */
  runsFor(given: Pick<Given, "commit" | "parent">, occasion: Omit<Occasion, "revision">): Runs {
    return new Runs(async (tree, jobs, { anew, ...manner }) => {
      const stage = stageOf(tree, occasion.stage);
      const revision = await commitOf(this.repo, given, tree);
      // A run on the base is no one unit's evidence.
      const asker = stage === "base" ? { signal: occasion.signal } : occasion;
      return this.run(jobs, { ...asker, ...manner, stage, revision, since: anew ? now() : undefined });
    });
  }

  /** One piece of evidence for each job, in order. */
  run(jobs: Job[], occasion: Occasion): Promise<Evidence[]> {
    return byCheckout(jobs, (group) => this.runTogether(group, occasion));
  }

  /** The commit that the jobs see, and a key for each. A hidden check's script is a hash of its command and files. */
  private async keysOf(group: Job[], revision: string, repeat?: number): Promise<{ commit: string; keys: string[] }> {
    const { repo, checker } = this;
    const { config } = this.settings;
    const commit = await commitLimitedTo(repo, config, revision, group[0]?.sees);
    const scripts = group.map(({ script, suite }) => [script, suite]);
    const shared = [
      await repo.treeOf(commit),
      preparationKey(repo, config),
      toolchainKey(config),
      checker.kind,
      config.junit,
      scripts,
      repeat,
    ];
    return { commit, keys: group.map((_, index) => sha256(JSON.stringify([...shared, index]))) };
  }

  /** Commands that share a checkout are reused all together or not at all, since one may need another's output. */
  private async runTogether(group: Job[], occasion: Occasion): Promise<Evidence[]> {
    const { stage, revision, repeat, signal, since = "" } = occasion;
    const { knownFailures } = this.settings.config;
    const { commit, keys } = await this.keysOf(group, revision, repeat);
    const [key = ""] = keys;
    for (let other = this.underWay.get(key); other; other = this.underWay.get(key)) {
      await unlessAborted(other, signal);
      if (signal?.aborted) throw new Interrupted();
    }
    const earlier = keys.map((each) => this.memory.recall(each, stage, since, knownFailures));
    if (earlier.every((run) => run !== undefined)) {
      const reuse = (run: Evidence, job: Job): Evidence =>
        stage === "base" ? { ...run, ...job } : this.record(job, { ...run, reused: run.id }, occasion);
      return earlier.map((run, index) => reuse(run, group[index] as Job));
    }

    const finished = Promise.withResolvers<void>();
    this.underWay.set(key, finished.promise);
    try {
      const results = await this.solitude.use(
        occasion.alone === true,
        () => this.order(group, commit, occasion),
        signal,
      );
      return results.map((run, index) => {
        const runKey = keys[index] as string;
        const judged = { ...this.memory.withSharedResults(run), ...this.memory.flakiness(runKey, run) };
        const evidence = this.record(group[index] as Job, judged, occasion);
        this.memory.remember(runKey, evidence, knownFailures);
        return evidence;
      });
    } finally {
      this.underWay.delete(key);
      finished.resolve();
    }
  }

  private async order(jobs: Job[], commit: string, occasion: Occasion): Promise<Checked[]> {
    const { signal } = occasion;
    const order = { commit, landed: await this.landed(), jobs, config: this.settings.config };
    const seal = jobs.map(({ script }) => script).find(isSealed);
    if (!seal) return this.checker.run(order, signal, occasion);
    const { run: script, files: hidden } = unsealed(this.stores.home, seal);
    const opened = { ...order, jobs: jobs.map((job) => ({ ...job, script })), hidden };
    return (await this.checker.run(opened, signal, occasion)).map(concealed);
  }

  private record(
    { suite, check, name, script }: Job,
    run: Checked & { reused?: string },
    occasion: Occasion,
  ): Evidence {
    const { stage, unit, attempt, revision } = occasion;
    const about = { id: freshId("ev"), at: now(), stage, unit, attempt, revision };
    const evidence: Evidence = { ...run, suite, check, name, script, ...about, type: "evidence" };
    this.stores.audit.append({ ...evidence, tests: undefined });
    return evidence;
  }

  /** The last runs of these jobs on the base's tip, as far as there are any. It runs nothing. */
  private async lastOnBase(jobs: Job[]): Promise<Evidence[]> {
    const tip = await this.landed();
    return byCheckout(jobs, async (group) => {
      const { keys } = await this.keysOf(group, tip);
      return keys.flatMap((key) => this.memory.last(key) ?? []);
    });
  }

  /** The tests that are known to fail on the base, and that a unit need not mend. */
  async oldFailures(): Promise<string[]> {
    const { config } = this.settings;
    const runs = await this.lastOnBase(jobsOf(config, ["run_tests"]));
    return runs.flatMap((run) => oldFailuresIn(run, config.knownFailures));
  }

  /** How a commit of the base does on its own. */
  baseline(jobs: Job[], revision: string, signal?: AbortSignal, since?: string): Promise<Evidence[]> {
    return this.run(jobs, { stage: "base", revision, signal, since });
  }

  /** The same for the whole of each suite that one of `jobs` is in. An acceptance command is not expected to pass there. */
  suitesOn(revision: string, jobs: Job[], signal: AbortSignal, since: string): Promise<Evidence[]> {
    const suites = SUITES.filter((suite) => jobs.some((job) => job.suite === suite));
    return this.baseline(jobsOf(this.settings.config, suites), revision, signal, since);
  }

  /** How long a command last took on the base. */
  durationOf(script: string): number | undefined {
    return this.memory.durations.get(script);
  }

  /** The cause of the runs that did not pass. A missing program or a broken setup is the unit's unless the base has it too. */
  async causeOf(runs: JobRun[], base: string, signal: AbortSignal): Promise<Cause> {
    const bad = runs.filter(({ result }) => result !== "pass");
    if (bad.length === 0 || bad.some(({ result }) => result === "fail")) return "check-failure";
    if (bad.some(({ inconclusive }) => inconclusive === "timeout")) return "timeout";
    const unready = bad.filter(
      ({ suite, inconclusive }) => inconclusive === "setup" || (inconclusive === "missing-command" && suite),
    );
    const jobs = unready.map(({ suite, check, name, script, sees }) => ({ suite, check, name, script, sees }));
    const before = await this.baseline(jobs, base, signal, now());
    const baseHasItToo = before.some((run, index) => run.inconclusive === unready[index]?.inconclusive);
    return baseHasItToo ? "environment" : "check-failure";
  }
}
