// Clean checkouts for the host checks. They are outside the repository, where no tool finds the base's packages.
import { existsSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import type { Project } from "../definition/project.ts";
import { isUnderAny } from "../gates/paths.ts";
import type { Run } from "../protocol/audit.ts";
import { setupOf } from "../protocol/config.ts";
import { sha256 } from "../protocol/text.ts";
import { carry, gitIn, link, populateSubmodules, resetTo } from "../system/checkout.ts";
import { namesIn, readIfThere, removeTree, writeDurably } from "../system/files.ts";
import { type Lock, tryLock } from "../system/lock.ts";
import type { Checkout, Runner } from "../system/runner.ts";
import { scratchFolder } from "../system/sandbox/temp.ts";
import { Slots } from "../system/slots.ts";
import { Interrupted, runSetup } from "./command.ts";
import { recordKept, restoreKept, setupKey } from "./kept.ts";

interface Slot extends Checkout {
  /** The record of its kept folders. */
  kept: string;
  lock: Lock;
}

export interface Loan {
  revision: string;
  /** A commit that has landed. Only what setup made from such a commit is kept for other units. */
  base: string;
  signal?: AbortSignal;
  setupLog: string;
}

export class Pool {
  readonly size: number;
  private readonly slots: Slots;
  private readonly dir: string;
  /** Setups seen to leave files outside `keep`, which therefore run every time. */
  private readonly unkeepable = new Set<string>();

  constructor(
    private readonly project: Project,
    private readonly runner: Runner,
  ) {
    this.size = project.config.checkJobs ?? availableParallelism();
    this.slots = new Slots(this.size);
    const pools = join(scratchFolder(tmpdir()), "checkouts");
    this.dir = join(pools, sha256(project.repo.root).slice(0, 16));
    if (!existsSync(join(this.dir, "repository"))) writeDurably(join(this.dir, "repository"), project.repo.root);
    const orphan = namesIn(pools).find((name) => !existsSync(readIfThere(join(pools, name, "repository")) ?? pools));
    // One for each run is enough to keep up with repositories that are deleted.
    if (orphan) removeTree(join(pools, orphan));
  }

  /** Lends a checkout of `revision`. If its setup failed, `task` is given that run. */
  use<T>(loan: Loan, task: (checkout: Checkout, setupFailure?: Run) => Promise<T>): Promise<T> {
    return this.slots.use(async () => {
      if (loan.signal?.aborted) throw new Interrupted();
      const slot = this.claim();
      try {
        return await task(slot, await this.prepare(slot, loan));
      } finally {
        slot.lock.release();
      }
    });
  }

  private claim(): Slot {
    for (let number = 0; ; number++) {
      const lock = tryLock(join(this.dir, `${number}.lock`));
      const home = join(this.dir, `${number}`);
      if (lock) return { dir: join(home, "tree"), gitDir: join(home, "git"), kept: join(home, "kept"), lock };
    }
  }

  private async fill(slot: Slot, commit: string, keep: string[]): Promise<void> {
    const { repo, config } = this.project;
    const reset = (): Promise<void> => {
      link(slot, repo.commonDir, commit);
      // A checkout that a power cut spoils is made again.
      return resetTo(gitIn(slot, slot.lock.fd, ["core.fsync=none"]), commit, keep);
    };
    await reset().catch(() => {
      // Whatever a test or a crash left that git cannot clear goes with the tree.
      const debris = namesIn(slot.dir).filter(
        (name) =>
          !isUnderAny(
            name,
            keep.map((path) => path.split("/")[0] ?? ""),
          ),
      );
      for (const path of [slot.gitDir, ...debris.map((name) => join(slot.dir, name))]) removeTree(path);
      return reset();
    });
    await populateSubmodules(slot, repo.root, slot.lock.fd);
    carry(slot, repo.root, config.carry);
  }

  private async prepare(slot: Slot, { revision, base, signal, setupLog }: Loan): Promise<Run | undefined> {
    const { project, runner } = this;
    const setup = setupOf(project.config);
    const afresh = async (commit: string): Promise<Run | undefined> => {
      removeTree(slot.kept);
      await this.fill(slot, commit, []);
      return setup && runSetup(project, runner, setup, { checkout: slot, signal, logFile: setupLog });
    };
    if (!setup?.keep.length) return afresh(revision);

    const key = await setupKey(project, setup, revision);
    if (!restoreKept(slot.kept, key, slot.dir, setup.keep)) {
      if (this.unkeepable.has(key) || key !== (await setupKey(project, setup, base))) return afresh(revision);
      const failure = await afresh(base);
      if (failure || !(await this.leftOnly(slot, [...setup.keep, ...project.config.carry]))) {
        this.unkeepable.add(key);
        return base === revision ? failure : afresh(revision);
      }
      recordKept(slot.kept, key, slot.dir, setup.keep);
    }
    await this.fill(slot, revision, setup.keep);
    return undefined;
  }

  private async leftOnly(slot: Slot, allowed: string[]): Promise<boolean> {
    const left = await gitIn(slot).fields(["ls-files", "-z", "--others", "--modified"]);
    return left.every((path) => isUnderAny(path, allowed));
  }
}
