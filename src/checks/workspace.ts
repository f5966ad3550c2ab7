// A unit's worktree under its grant. The harness makes the commits, so a unit needs no write access to git.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Settings } from "../definition/settings.ts";
import { checkUnprotected, type Grant, isUnderAny } from "../gates/paths.ts";
import type { Run } from "../protocol/audit.ts";
import { setupOf } from "../protocol/config.ts";
import { Contract } from "../protocol/contract.ts";
import { Problem } from "../protocol/errors.ts";
import * as s from "../protocol/schema.ts";
import { defused, listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import { carry, gitIn, populateSubmodules, submodulesOf } from "../system/checkout.ts";
import { copyTree, moved, readIfThere, removeTree, statOf, writeDurably } from "../system/files.ts";
import { gitDirOf } from "../system/places.ts";
import type { Repo } from "../system/repo.ts";
import type { Runner } from "../system/runner.ts";
import { type Pending, Worktree } from "../system/worktree.ts";
import { runSetup } from "./command.ts";
import { setupKey } from "./kept.ts";
import { seedBuildFolders } from "./pool.ts";

const CACHES = /(^|\/)(node_modules|__pycache__|\.pytest_cache)\//;
const MARKER = /^(<{7}|>{7})( |\r?$)/m;
const LARGEST_HASHED = 8 << 20;
/** Beside the worktree's index, so that a branch can be taken up even if the records are deleted. */
const CONTRACT_COPY = "regulator-contract.json";

export function contractLeftBy(repo: Repo, unitId: string): Contract | undefined {
  const file = join(gitDirOf(repo, unitId), CONTRACT_COPY);
  const json = readIfThere(file);
  return json ? s.parse(Contract, JSON.parse(json), file) : undefined;
}

/** Kept in the worktree's git directory, which a confined unit cannot write. */
const Notes = s.object({
  /** What setup left: a new file for good, and a tracked one while it has this content. */
  leftovers: s.defaulted(s.record(s.string), {}),
  /** While such a run is under way, what was pending before it. */
  before: s.optional(s.array(s.string)),
  setupKey: s.optional(s.string),
  conflicted: s.list(s.string),
  /** Paths that look like a cache and are the unit's work, such as a test's fixture. */
  claimed: s.list(s.string),
});

export interface Committed {
  head: string;
  paths: string[];
  leftOut: { path: string; why: string }[];
}

export class Workspace extends Worktree {
  private notes = s.parse(Notes, {}, "notes");

  constructor(
    repo: Repo,
    tip: () => Promise<string>,
    private readonly settings: Settings,
    private readonly stores: Pick<Stores, "home" | "leases" | "regulatory">,
    private readonly contract: Contract,
  ) {
    super(repo, contract.unitId, tip, stores.leases.lifeFd);
  }

  get grant(): Grant {
    return this.settings.grantOf(this.contract, this.stores.regulatory);
  }

  private note(changes: Partial<typeof this.notes>): void {
    this.notes = { ...this.notes, ...changes };
    writeDurably(join(this.gitDir, "regulator.json"), JSON.stringify(this.notes), "emptied");
  }

  override async open(): Promise<void> {
    await super.open();
    const [copy, contract] = [join(this.gitDir, CONTRACT_COPY), JSON.stringify(this.contract)];
    if (readIfThere(copy) !== contract) writeDurably(copy, contract, "emptied");
    const file = join(this.gitDir, "regulator.json");
    this.notes = s.parse(Notes, JSON.parse(readIfThere(file) || "{}"), file);
    if (this.notes.before) await this.noteLeftovers();
  }

  contentOf(path: string): string {
    const stat = statOf(join(this.dir, path));
    if (!stat?.isFile()) return "none";
    return stat.size > LARGEST_HASHED
      ? `${stat.size} ${stat.mtimeMs}`
      : `${Bun.hash(readFileSync(join(this.dir, path)))}`;
  }

  /** Installed packages, caches and carried files are nobody's work: they are neither committed nor kept. */
  isFurniture({ path, state }: Pending): boolean {
    const { config } = this.settings;
    const isCache = CACHES.test(path) && !isUnderAny(path, this.notes.claimed);
    return (
      state === "untracked" &&
      (isCache || isUnderAny(path, [...config.carry, ...config.cache, ...(setupOf(config)?.keep ?? [])]))
    );
  }

  isLeftover({ path }: Pending): boolean {
    const content = this.notes.leftovers[path];
    return content === "" || (content !== undefined && content === this.contentOf(path));
  }

  /** The unit takes these paths as its own work. */
  claim(paths: string[]): void {
    const entries = Object.entries(this.notes.leftovers);
    const rest = entries.filter(([path]) => !isUnderAny(path, paths));
    const claimed = paths.filter((path) => CACHES.test(`${path}/`));
    if (rest.length === entries.length && claimed.length === 0) return;
    const leftovers = Object.assign(Object.create(null), Object.fromEntries(rest));
    this.note({ leftovers, claimed: [...new Set([...this.notes.claimed, ...claimed])] });
  }

  private whyLeftOut(entry: Pending, grant: Grant): string | undefined {
    if (this.isFurniture(entry))
      return isUnderAny(entry.path, this.settings.config.carry) ? "a carried file" : "a cache";
    if (entry.path.endsWith("/")) return "a nested repository";
    if (entry.state !== "conflicted" && !this.settings.gates.commit(entry.path, grant).allowed)
      return checkUnprotected(entry.path, grant).allowed ? "outside the write grant" : "protected";
    return this.isLeftover(entry) ? "left by setup; name it in commit's paths to include it" : undefined;
  }

  /** Commits what is pending and allowed. It throws while a conflicted path still has markers. */
  async commit(message: string): Promise<Committed> {
    const { repo, merging, grant } = this;
    const { head, pending } = await this.status();
    const conflicted = [
      ...(merging ? this.notes.conflicted : []),
      ...pending.filter(({ state }) => state === "conflicted").map(({ path }) => path),
    ];
    const marked = [...new Set(conflicted)].filter(
      (path) => statOf(join(this.dir, path))?.isFile() && MARKER.test(readFileSync(join(this.dir, path), "utf8")),
    );
    if (marked.length > 0) throw new Problem(`Conflict markers remain in ${listed(marked)}.`, "Resolve them first.");

    // What a merge staged is the base's own work, protected or not.
    const judged = pending
      .filter(({ dirty }) => dirty || !merging)
      .map((entry) => ({ ...entry, why: this.whyLeftOut(entry, grant) }));
    const taken = judged.filter(({ why }) => !why);
    const leftOut = judged.flatMap(({ path, why }) => (why ? [{ path, why }] : []));
    if (taken.length === 0 && !merging) return { head, paths: [], leftOut };
    await this.onPaths(
      ["reset", "--quiet"],
      judged.filter(({ why, staged }) => why && staged && !merging),
    );
    const tree = await this.stage(taken);
    if (!merging && tree === (await repo.treeOf(head))) return { head, paths: [], leftOut };
    const commit = await repo.commit(
      tree,
      merging ? [head, merging] : [head],
      defused(this.stores.home.secrets.redact(message)),
    );
    await this.git.run(["update-ref", this.ref, commit, head]);
    if (merging) await this.git.run(["merge", "--quit"]);
    return { head: commit, paths: taken.map(({ path }) => path), leftOut };
  }

  /** Runs setup on a worktree that was just committed, and notes what it leaves behind. */
  private async noting<T>({ leftOut }: Committed, run: () => Promise<T>): Promise<T> {
    this.note({ before: leftOut.filter(({ path }) => !CACHES.test(path)).map(({ path }) => path) });
    try {
      return await run();
    } finally {
      await this.noteLeftovers();
    }
  }

  private async noteLeftovers(): Promise<void> {
    const { leftovers } = this.notes;
    const before = new Set(this.notes.before);
    for (const entry of (await this.status()).pending) {
      const isNew = !before.has(entry.path) || entry.path in leftovers;
      if (isNew && entry.dirty && !this.isFurniture(entry))
        leftovers[entry.path] = entry.state === "untracked" ? "" : this.contentOf(entry.path);
    }
    this.note({ leftovers, before: undefined });
  }

  /** Carries files in and runs setup, unless it has run on the same inputs. Gives the run if it failed. */
  async setUp(runner: Runner, signal: AbortSignal, starting: boolean, committed?: Committed): Promise<Run | undefined> {
    const { config } = this.settings;
    const setup = setupOf(config);
    if (starting) carry(this, this.repo.root, config.carry);
    if (starting && config.cache.length > 0)
      await seedBuildFolders(this.repo, config, this.dir, this.ref, await this.tip());
    if (!setup || (this.merging && !committed)) return undefined;
    const state = committed ?? (await this.commit("Save work in progress"));
    // What setup makes may hold the worktree's path, as a Python environment does.
    const key = this.dir + (await setupKey(this.repo, config, setup, state.head));
    if (key === this.notes.setupKey && !(starting && setup.inputs.length === 0)) return undefined;
    const failure = await this.noting(state, () => runSetup(config, runner, setup, { checkout: this, signal }));
    this.note({ setupKey: failure ? undefined : key });
    return failure;
  }

  /** Keeps under the ref whatever is in the worktree and is not in `landed`. Says whether there was any. */
  async keepRest(landed?: string): Promise<boolean> {
    const { head, pending } = await this.status();
    const rest = pending.filter((entry) => !this.isFurniture(entry));
    const nested = rest.filter(({ path }) => path.endsWith("/"));
    for (const { path } of nested) this.setAside(path);
    if (rest.length === nested.length && head === landed) return false;
    await this.keep(head, rest);
    return true;
  }

  /** No ref can hold the files of another repository, so they are moved to where a person will find them. */
  private setAside(path: string): void {
    const { home } = this.stores;
    const aside = home.path("set-aside", `${this.unitId}-${Date.now()}`, path);
    if (!moved(join(this.dir, path), aside)) copyTree(join(this.dir, path), aside);
    home.warn(`${this.unitId} changed ${path}, a repository of its own, which cannot land. It is kept at ${aside}.`);
  }

  override async discard(): Promise<void> {
    for (const { path, commit, module } of this.exists ? await submodulesOf(this) : []) {
      if (!statOf(module.dir)) continue;
      const { stdout } = await gitIn(module).attempt(["status", "--porcelain=v2", "--branch", "--ignore-submodules"]);
      const changes = stdout
        .toString()
        .split("\n")
        .filter((line) => /^[12u?] |^# branch\.oid/.test(line));
      if (changes.some((line) => line !== `# branch.oid ${commit}`)) this.setAside(path);
    }
    await super.discard();
  }

  /** Puts paths back as the last commit, or the merge under way, has them. */
  async restore(paths: Pending[]): Promise<void> {
    for (const { path, state } of paths) if (state === "untracked") removeTree(join(this.dir, path));
    const source = this.merging ? [] : ["--source=HEAD", "--staged"];
    await this.onPaths(
      ["restore", "--worktree", ...source],
      paths.filter(({ state }) => state !== "untracked"),
    );
  }

  /** A rename on the base, or a change of settings, can put the unit's earlier work where it may no longer write. */
  private async putBackForbidden(base: string): Promise<string[]> {
    const { grant } = this;
    const changed = await this.git.fields(["diff-index", "--cached", "--name-only", "--no-renames", "-z", base]);
    const forbidden = changed.filter((path) => !this.settings.gates.commit(path, grant).allowed);
    await this.onPaths(
      ["reset", "--quiet", base],
      forbidden.map((path) => ({ path })),
    );
    await this.restore((await this.status()).pending.filter(({ path, dirty }) => dirty && forbidden.includes(path)));
    return forbidden;
  }

  /** Merges the base in. Gives the paths that are left with conflicts, and those put back as the base has them. */
  async mergeIn(): Promise<{ conflicted: string[]; putBack: string[] }> {
    if (this.merging) return { conflicted: this.notes.conflicted, putBack: [] };
    const { head, leftOut } = await this.commit("Save work in progress");
    const base = await this.graft(await this.tip(), head);
    if (await this.repo.contains(head, base)) return { conflicted: [], putBack: [] };
    if (leftOut.length > 0) {
      await this.keepRest(head);
      await this.restore((await this.status()).pending.filter((entry) => !this.isFurniture(entry)));
    }
    await this.startMerge(base);
    const putBack = await this.putBackForbidden(base);
    const conflicted = (await this.status()).pending
      .filter(({ state }) => state === "conflicted")
      .map(({ path }) => path);
    this.note({ conflicted, setupKey: leftOut.length > 0 ? undefined : this.notes.setupKey });
    if (conflicted.length === 0) await this.commit(`Merge ${this.settings.config.base}`);
    await populateSubmodules(this, this.repo.root);
    return { conflicted, putBack };
  }
}
