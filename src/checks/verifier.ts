// Runs commands on a commit in a clean checkout, and records each run as evidence. A tree is not tested twice.
import { mkdirSync } from "node:fs";
import type { Project } from "../definition/project.ts";
import { Evidence, type Run } from "../protocol/audit.ts";
import type { Cause } from "../protocol/execution.ts";
import { freshId, now, sha256 } from "../protocol/text.ts";
import { createRunner, type Runner } from "../system/runner.ts";
import { type Job, runJob } from "./command.ts";
import { preparationKey } from "./kept.ts";
import { Pool } from "./pool.ts";

const REMEMBERED_BASELINES = 64;

export interface Occasion extends Pick<Evidence, "stage" | "unit" | "attempt" | "revision"> {
  /** The landed commit that `revision` grew from. */
  base: string;
  signal?: AbortSignal;
  /** Runs even what has passed before. */
  fresh?: boolean;
}

export class Verifier {
  readonly pool: Pool;
  private readonly baselines = new Map<string, Promise<Evidence[]>>();

  private constructor(
    readonly project: Project,
    readonly runner: Runner,
    /** Ends the runs on the base, which units share. */
    private readonly signal?: AbortSignal,
  ) {
    this.pool = new Pool(project, runner);
    mkdirSync(project.stores.home.path("logs"), { recursive: true });
  }

  static async create(project: Project, signal?: AbortSignal): Promise<Verifier> {
    const { config, repo, secrets } = project;
    const settings = project.enforces("sandbox") ? config.sandbox : { ...config.sandbox, mode: "off" as const };
    const { root, commonDir } = repo;
    const options = { settings, root, commonDir, secrets: project.keyVariables, redact: secrets.redact };
    return new Verifier(project, await createRunner(options), signal);
  }

  /** One piece of evidence for each job, in order. */
  async run(jobs: Job[], occasion: Occasion): Promise<Evidence[]> {
    const { project, runner } = this;
    const { home, audit } = project.stores;
    const { stage, unit, attempt, revision, signal } = occasion;
    const shared = [await project.repo.treeOf(revision), preparationKey(project), runner.sandbox];
    const passFile = ({ check, script }: Job): string =>
      `passes/${sha256(JSON.stringify([...shared, script, check === "run_tests"]))}.json`;
    const record = (job: Job, run: Run & Pick<Evidence, "log" | "reused">): Evidence => {
      const about = { id: freshId("ev"), at: now(), stage, unit, attempt, revision, sandbox: runner.sandbox };
      const evidence: Evidence = { ...run, ...job, ...about, type: "evidence" };
      audit.append(evidence);
      if (evidence.result === "pass" && !evidence.reused) home.write(Evidence, passFile(job), evidence, "emptied");
      return evidence;
    };
    const passOf = (job: Job): Evidence | undefined =>
      occasion.fresh ? undefined : home.read(Evidence, passFile(job), "emptied");
    const reuse = (job: Job, pass: Evidence): Evidence => record(job, { ...pass, reused: pass.id });

    const passes = jobs.flatMap((job) => passOf(job) ?? []);
    if (passes.length === jobs.length) return jobs.map((job, index) => reuse(job, passes[index] as Evidence));

    const setupLog = `logs/${freshId("setup")}.log`;
    return this.pool.use({ ...occasion, setupLog: home.path(setupLog) }, async (checkout, setupFailure) => {
      const evidence: Evidence[] = [];
      for (const job of jobs) {
        const pass = passOf(job);
        const log = `logs/${freshId("run")}.log`;
        const place = { checkout, signal, logFile: home.path(log) };
        if (pass) evidence.push(reuse(job, pass));
        else if (setupFailure) evidence.push(record(job, { ...setupFailure, log: setupLog }));
        else evidence.push(record(job, { ...(await runJob(project, runner, job, place)), log }));
      }
      return evidence;
    });
  }

  /** How a landed commit does on its own. A failure is remembered for this process only. */
  async baseline(jobs: Job[], base: string): Promise<Evidence[]> {
    const keyOf = (job: Job): string => JSON.stringify([base, job.check, job.name, job.script]);
    if (this.baselines.size > REMEMBERED_BASELINES) this.baselines.clear();
    const unknown = jobs
      .map(({ check, name, script }) => ({ check, name, script }))
      .filter((job) => !this.baselines.has(keyOf(job)));
    const runs = this.run(unknown, { stage: "base", revision: base, base, signal: this.signal });
    unknown.forEach((job, index) => {
      this.baselines.set(
        keyOf(job),
        runs.then((all) => all.slice(index, index + 1)),
      );
    });
    const [found] = await Promise.all([Promise.all(jobs.map((job) => this.baselines.get(keyOf(job)) ?? [])), runs]);
    // A setup that failed may work next time, and until it does no count is known.
    if (found.flat().some(({ inconclusive }) => inconclusive === "setup")) this.baselines.clear();
    return found.flat();
  }

  /** Why runs that did not pass did not. A missing program or a broken setup is the unit's unless the base has it too. */
  async causeOf(runs: (Job & Run)[], base: string): Promise<Cause> {
    const bad = runs.filter(({ result }) => result !== "pass");
    if (bad.length === 0 || bad.some(({ result }) => result === "fail")) return "check-failure";
    if (bad.some(({ inconclusive }) => inconclusive === "timeout")) return "timeout";
    const unready = bad.filter(
      ({ check, inconclusive }) =>
        inconclusive === "setup" || (inconclusive === "missing-command" && check.startsWith("run_")),
    );
    const before = await this.baseline(unready, base);
    return before.some((run, index) => run.inconclusive === unready[index]?.inconclusive)
      ? "environment"
      : "check-failure";
  }
}
