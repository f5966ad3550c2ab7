// A git remote, reached with the operator's own git configuration. Nothing here ever forces a push.
import { join } from "node:path";
import { NOTES } from "../../kernel/receipts.ts";
import { clip } from "../../protocol/text.ts";
import { clearDeadLocks } from "../../system/dead-locks.ts";
import { statOf } from "../../system/files.ts";
import { Git } from "../../system/git.ts";
import { acquireLock } from "../../system/lock-queue.ts";
import type { Repo } from "../../system/repo.ts";

export const RECORDS = "refs/regulator/records";
/** Where the remote's receipts and records are fetched to. */
export const FETCHED = { notes: "refs/regulator/fetched/notes", records: "refs/regulator/fetched/records" };
/** A server that accepts the connection and then says nothing is given up on after this long. */
const STALL_S = 45;
const LOGIN_OR_HINT = /(?<=:\/\/)[^/\s]+@|^hint:.*\n/gm;

export type Reply = { is: "done" } | { is: "failed"; words: string };

/** The remote's branch that holds a unit's pull request. */
export const pullBranchOf = (unit: string): string => `regulator/${unit}`;

export class Origin {
  lastFetch: Reply = { is: "done" };
  private readonly git: Git;

  constructor(
    private readonly repo: Repo,
    readonly name: string,
    readonly base: string,
  ) {
    this.git = new Git({ ...repo.git.place, settings: ["http.lowSpeedLimit=1", `http.lowSpeedTime=${STALL_S}`] });
  }

  trackingRefOf(branch: string): string {
    return `refs/remotes/${this.name}/${branch}`;
  }

  /** The commit that a ref or an id names, if this clone has that commit. */
  commitAt(name: string): Promise<string | undefined> {
    return this.repo.resolve(`${name}^{commit}`);
  }

  /** A branch of the remote, as last fetched. */
  tipOf(branch: string): Promise<string | undefined> {
    return this.commitAt(this.trackingRefOf(branch));
  }

  /** The head of a unit's pull request, as last fetched. */
  headOf(unit: string): Promise<string | undefined> {
    return this.tipOf(pullBranchOf(unit));
  }

  private async runGit(args: string[]): Promise<Reply> {
    const { code, stderr } = await this.git.attempt(args);
    if (code === 0) return { is: "done" };
    const words = stderr.replace(LOGIN_OR_HINT, "").trim();
    return { is: "failed", words: words === "" ? "It timed out." : clip(words, 4000) };
  }

  /** The base, the pull requests' branches, the receipts and the records. Only the base has to exist. */
  private async fetchOnce(): Promise<Reply> {
    const flags = ["--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules"];
    // A shallow clone could not tell which units have landed.
    if (statOf(join(this.repo.commonDir, "shallow"))) flags.push("--unshallow");
    const branches = [this.base, pullBranchOf("*")].map(
      (branch) => `+refs/heads/${branch}:${this.trackingRefOf(branch)}`,
    );
    // Git lets a ref be missing only if it is asked for by a pattern.
    const optional = [`+${NOTES}*:${FETCHED.notes}*`, `+${RECORDS}*:${FETCHED.records}*`];
    this.lastFetch = await this.runGit(["fetch", ...flags, "--", this.name, ...branches, ...optional]);
    return this.lastFetch;
  }

  async fetch(): Promise<Reply> {
    const { commonDir } = this.repo;
    const lock = await acquireLock(join(commonDir, "regulator-fetch"));
    try {
      const began = Date.now();
      const first = await this.fetchOnce();
      const hasStalled = Date.now() - began > STALL_S * 1000;
      if (first.is === "done" || hasStalled) return first;
      // Another git may have been fetching the same refs, or have died doing so.
      const refLocks = new Bun.Glob("refs/{remotes,regulator}/**/*.lock");
      await clearDeadLocks([...refLocks.scanSync({ cwd: commonDir, absolute: true })], 0);
      return await this.fetchOnce();
    } finally {
      lock.release();
    }
  }

  async push(commit: string, ref: string): Promise<Reply> {
    const { settings, commonDir } = this.repo;
    // No hook runs, so what Git LFS's hook would upload is uploaded here.
    if (settings.has("filter.lfs.clean") && statOf(join(commonDir, "lfs/objects"))) {
      const uploaded = await this.runGit(["lfs", "push", this.name, commit]);
      if (uploaded.is === "failed") return uploaded;
    }
    const flags = ["--quiet", "--no-follow-tags", "--recurse-submodules=no"];
    // With no destination, git would take one from the operator's `remote.NAME.push`, and any force with it.
    return this.runGit(["push", ...flags, "--", this.name, `${commit}:${ref}`]);
  }
}
