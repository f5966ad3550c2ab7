// Has commands run on a commit, and records each run as evidence. A tree that has passed is not tested twice.
import type { Settings } from "../definition/settings.ts";
import { Evidence, type Job, type JobRun } from "../protocol/audit.ts";
import type { Checked, Checker } from "../protocol/checker.ts";
import { isSealed } from "../protocol/contract.ts";
import { Interrupted } from "../protocol/errors.ts";
import type { Cause } from "../protocol/execution.ts";
import { freshId, now, sha256 } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Repo } from "../system/repo.ts";
import { unlessAborted } from "../system/slots.ts";
import { concealed, unsealed } from "./hidden.ts";
import { preparationKey } from "./installed.ts";

const REMEMBERED_BASELINES = 256;

export interface Occasion extends Pick<Evidence, "stage" | "unit" | "attempt" | "revision"> {
  signal?: AbortSignal;
  /** A pass from before this time is not reused. */
  since?: string;
}

const isOnBase = (stage: Evidence["stage"]): boolean => stage === "base" || stage === "proof";

export class Verifier {
  /** By key. A second caller waits for the first's run, and reuses it if it passes. */
  private readonly underWay = new Map<string, Promise<unknown>>();
  /** This process's runs on the base's code, by key. Units share them, failures included. */
  private readonly baselines = new Map<string, Evidence>();

  constructor(
    readonly checker: Checker,
    private readonly repo: Repo,
    private readonly settings: Settings,
    private readonly stores: Pick<Stores, "home" | "audit">,
    /** The tip of the base. It is never taken from a caller, whose "base" may be a trial that has not landed. */
    private readonly landed: () => Promise<string>,
  ) {}

  private async keysAt(commit: string): Promise<(job: Job) => string> {
    const { config } = this.settings;
    const shared = [await this.repo.treeOf(commit), preparationKey(this.repo, config), this.checker.kind, config.junit];
    return ({ suite, script }) => sha256(JSON.stringify([...shared, script, suite === "run_tests"]));
  }

  /** The files that these jobs left when they last ran on the base. It runs nothing. */
  async leftOnBase(jobs: Job[]): Promise<string[]> {
    const keyOf = await this.keysAt(await this.landed());
    return jobs.flatMap((job) => this.last(keyOf(job))?.left ?? []);
  }

  /** One piece of evidence for each job, in order. */
  async run(jobs: Job[], occasion: Occasion): Promise<Evidence[]> {
    const keyOf = await this.keysAt(occasion.revision);
    const busy = (): Promise<unknown> | undefined => jobs.map((job) => this.underWay.get(keyOf(job))).find(Boolean);
    for (let other = busy(); other; other = busy()) {
      await unlessAborted(other, occasion.signal);
      if (occasion.signal?.aborted) throw new Interrupted();
    }

    const found = new Map(jobs.map((job) => [job, this.recall(keyOf(job), job, occasion)]));
    const unknown = jobs.filter((job) => !found.get(job));
    const finished = Promise.withResolvers<void>();
    for (const job of unknown) this.underWay.set(keyOf(job), finished.promise);
    try {
      // A hidden check has a checkout to itself. Its script is a hash of its command and files, so the key covers both.
      for (const batch of Map.groupBy(unknown, ({ script }) => isSealed(script) && script).values()) {
        const results = await this.order(batch, occasion);
        for (const [index, job] of batch.entries())
          found.set(job, this.remember(keyOf(job), job, results[index] as Checked, occasion));
      }
    } finally {
      for (const job of unknown) this.underWay.delete(keyOf(job));
      finished.resolve();
    }
    return jobs.flatMap((job) => found.get(job) ?? []);
  }

  private async order(jobs: Job[], occasion: Occasion): Promise<Checked[]> {
    const { revision: commit, signal } = occasion;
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
    this.stores.audit.append(evidence);
    return evidence;
  }

  /** The last run under a key. An inconclusive run is stored only to replace a pass. */
  private last(key: string): Evidence | undefined {
    return this.stores.home.read(Evidence, `passes/${key}.json`, "emptied");
  }

  private recall(key: string, job: Job, occasion: Occasion): Evidence | undefined {
    const { stage, since = "" } = occasion;
    const baseline = isOnBase(stage) ? this.baselines.get(key) : undefined;
    if (baseline && (baseline.result !== "pass" || baseline.at >= since)) return { ...baseline, ...job };
    const last = this.last(key);
    if (last?.result !== "pass" || last.flaky || last.at < since) return undefined;
    if (isOnBase(stage)) this.baselines.set(key, last);
    return this.record(job, { ...last, reused: last.id }, occasion);
  }

  /** A pass on a tree that has also failed is flaky, and stands for no later run. */
  private remember(key: string, job: Job, run: Checked, occasion: Occasion): Evidence {
    const last = this.last(key);
    const flaky = run.flaky ?? ((run.result === "pass" && (last?.result === "fail" || last?.flaky)) || undefined);
    const evidence = this.record(job, { ...run, flaky }, occasion);
    if (run.result !== "inconclusive" || last?.result === "pass")
      this.stores.home.write(Evidence, `passes/${key}.json`, evidence, "emptied");
    if (this.baselines.size > REMEMBERED_BASELINES) this.baselines.clear();
    // A setup that failed may work next time.
    if (isOnBase(occasion.stage) && run.inconclusive !== "setup") this.baselines.set(key, evidence);
    return evidence;
  }

  /** How a commit of the base does on its own. */
  baseline(jobs: Job[], revision: string, signal?: AbortSignal, since?: string): Promise<Evidence[]> {
    const plain = jobs.map(({ suite, check, name, script }) => ({ suite, check, name, script }));
    return this.run(plain, { stage: "base", revision, signal, since });
  }

  /** The same for the project's own suites among `jobs`: an acceptance command is not expected to pass there. */
  suitesOn(revision: string, jobs: Job[], signal: AbortSignal, since: string): Promise<Evidence[]> {
    const suites = jobs.filter(({ suite }) => suite);
    return this.baseline(suites, revision, signal, since);
  }

  /** How long a command last took on the base. */
  durationOf(script: string): number | undefined {
    return [...this.baselines.values()].findLast((run) => run.script === script)?.durationMs;
  }

  /** The cause of the runs that did not pass. A missing program or a broken setup is the unit's unless the base has it too. */
  async causeOf(runs: JobRun[], base: string, signal: AbortSignal): Promise<Cause> {
    const bad = runs.filter(({ result }) => result !== "pass");
    if (bad.length === 0 || bad.some(({ result }) => result === "fail")) return "check-failure";
    if (bad.some(({ inconclusive }) => inconclusive === "timeout")) return "timeout";
    const unready = bad.filter(
      ({ suite, inconclusive }) => inconclusive === "setup" || (inconclusive === "missing-command" && suite),
    );
    const before = await this.baseline(unready, base, signal, now());
    return before.some((run, index) => run.inconclusive === unready[index]?.inconclusive)
      ? "environment"
      : "check-failure";
  }
}
