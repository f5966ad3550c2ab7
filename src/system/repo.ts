// The repository's objects and refs. Nothing here touches a working tree.
import type { Change } from "../protocol/audit.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import { readIfThere, statOf } from "./files.ts";
import { Git, gitFailed } from "./git.ts";

export const SIGNING_TIMEOUT_MS = 30_000;
const REMEMBERED_TREES = 512;
const REMEMBERED_FILES = 64;
const TIP = "%(refname) %(objectname) %(tree) %(worktreepath)";

/** A failure that no unit caused and every unit would meet. */
export class EnvironmentProblem extends Problem {}

/** Nothing can run the checks. */
export class CheckerDown extends EnvironmentProblem {}

export const signingFailed = (stderr: string): Problem =>
  new EnvironmentProblem(
    `Commit signing failed: ${stderr.trim() || `the signer did not answer in ${SIGNING_TIMEOUT_MS / 1000} s`}`,
    "Unlock the signing key so that it works without a prompt, or turn commit.gpgsign off.",
  );

export interface Tip {
  commit: string;
  /** The working tree that has the branch checked out. */
  checkedOutAt?: string;
}

export const branchOf = (unitId: string): string => `unit/${unitId}`;

export class Repo {
  readonly git: Git;
  private readonly files = new Map<string, Blob | undefined>();
  private readonly trees = new Map<string, string>();

  private constructor(
    readonly root: string,
    readonly gitDir: string,
    readonly commonDir: string,
    readonly settings: Map<string, string>,
  ) {
    this.git = new Git({ dir: root, gitDir });
  }

  /** From inside a unit's worktree, this finds the checkout that the unit belongs to. */
  static async find(cwd: string): Promise<Repo> {
    const place = /^.*?\/repository-[0-9a-f]{12}(?=\/worktrees\/)/.exec(cwd)?.[0];
    const dir = (place && readIfThere(`${place}/repository`)) || cwd.replace(/\/\.regulator(\/.*)?$/, "");
    if (!statOf(dir)) throw badInput(`The repository is no longer at ${dir}.`, "Run this command where it now is.");
    const git = new Git({ dir });
    const [found, config] = await Promise.all([
      git.attempt(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"]),
      git.attempt(["config", "--list", "-z"]),
    ]);
    const [root, gitDir, commonDir] = found.stdout.toString().split("\n");
    if (found.code !== 0 || !root || !gitDir || !commonDir) {
      if (!found.stderr.includes("not a git repository")) throw gitFailed(["rev-parse"], found.stderr);
      throw badInput(`${cwd} is not a git repository.`, "Go to one, or make one: git init, then commit your files.");
    }
    const settings = new Map<string, string>();
    for (const [, key = "", value] of config.stdout.toString().matchAll(/([^\n\0]+)(?:\n([^\0]*))?\0/g)) {
      settings.set(key, value ?? "true");
    }
    return new Repo(root, gitDir, commonDir, settings);
  }

  isOn(setting: string): boolean {
    return /^(true|yes|on|1)$/i.test(this.settings.get(setting) ?? "");
  }

  get userName(): string | undefined {
    return this.settings.get("user.name") ?? process.env.GIT_AUTHOR_NAME;
  }

  private remember(commit: string, tree: string): string {
    if (this.trees.size >= REMEMBERED_TREES) this.trees.clear();
    this.trees.set(commit, tree);
    return tree;
  }

  async treeOf(commit: string): Promise<string> {
    return this.trees.get(commit) ?? this.remember(commit, await this.git.run(["rev-parse", `${commit}^{tree}`]));
  }

  /** A line in `format` for each ref that is, or is under, `pattern`. */
  async refs(pattern: string, format = "%(refname)"): Promise<string[]> {
    return (await this.git.run(["for-each-ref", `--format=${format}`, pattern])).split("\n").filter(Boolean);
  }

  /** The paths of a commit's files: all of them, or those in `places`. */
  filesAt(commit: string, ...places: string[]): Promise<string[]> {
    return this.git.fields(["ls-tree", "-r", "-z", "--name-only", commit, "--", ...places]);
  }

  async tipOf(branch: string): Promise<Tip | undefined> {
    const ref = `refs/heads/${branch}`;
    const listing = await this.git.run(["for-each-ref", `--format=${TIP}`, ref]);
    const [name, commit, tree, ...place] = listing.split(" ");
    if (name !== ref || !commit || !tree) return undefined;
    this.remember(commit, tree);
    const dir = place.join(" ") || undefined;
    // Git guesses the main working tree from its git directory, which is wrong after `--separate-git-dir`.
    return { commit, checkedOutAt: dir === this.gitDir.replace(/\/\.git$/, "") ? this.root : dir };
  }

  async contains(commit: string, ancestor: string): Promise<boolean> {
    const { code, stderr } = await this.git.attempt(["merge-base", "--is-ancestor", ancestor, commit]);
    if (code > 1) throw gitFailed(["merge-base"], stderr);
    return code === 0;
  }

  async changes(from: string, to: string): Promise<Change[]> {
    const raw = await this.git.run(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
    const entries = raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) (\w)\0([^\0]+)\0/g);
    return [...entries].map(([, oldMode, newMode, oldObject, newObject, letter, path = ""]) => ({
      status: ({ A: "added", D: "deleted" } as const)[letter as "A" | "D"] ?? "modified",
      path,
      before: `${oldMode} ${oldObject}`,
      after: `${newMode} ${newObject}`,
    }));
  }

  /** The contents of objects such as `HEAD:a.txt`, in order; nothing for one that is not a file. */
  async blobs(names: string[], flags: string[] = []): Promise<(Blob | undefined)[]> {
    if (names.length === 0) return [];
    const input = names.map((name) => `${name.includes("\n") ? "-" : name}\n`).join("");
    const { code, stdout, stderr } = await this.git.attempt(["cat-file", "--batch", ...flags], { input });
    if (code !== 0) throw gitFailed(["cat-file"], stderr);
    let at = 0;
    return names.map(() => {
      const start = stdout.indexOf("\n", at) + 1;
      const [, type, size] = /^(?:\w+ )?(\w+) (\d+)\n$/.exec(stdout.toString("utf8", at, start)) ?? [];
      at = size ? start + Number(size) + 1 : start;
      return type === "blob" ? new Blob([stdout.subarray(start, at - 1)]) : undefined;
    });
  }

  /** The text of each file, through links that stay inside the commit; "" for anything else. */
  async textsAt(commit: string, paths: string[]): Promise<string[]> {
    const names = paths.map((path) => `${commit}:${path}`);
    return Promise.all((await this.blobs(names, ["--follow-symlinks"])).map((blob) => blob?.text() ?? ""));
  }

  /** `commit` is an id, never a ref, so the answer cannot change. */
  async read(commit: string, path: string): Promise<string | undefined> {
    const name = `${commit}:${path}`;
    if (this.files.size >= REMEMBERED_FILES) this.files.clear();
    if (!this.files.has(name)) this.files.set(name, (await this.blobs([name]))[0]);
    return this.files.get(name)?.text();
  }

  /** The merged tree, or the paths that conflict. A bad ref also exits 1, but prints no tree. */
  async merge(ours: string, theirs: string): Promise<{ tree: string; conflicts?: string[] }> {
    const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    const { code, stdout, stderr } = await this.git.attempt(args);
    const [tree, ...paths] = stdout.toString().split("\0").filter(Boolean);
    if (code > 1 || !tree) throw gitFailed(args, stderr);
    return code === 0 ? { tree } : { tree, conflicts: paths };
  }

  /** A commit that may land is signed when git is set to sign. */
  async commit(tree: string, parents: string[], message: string, mayLand = true): Promise<string> {
    const signed = mayLand && this.isOn("commit.gpgsign");
    const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), signed ? "-S" : "--no-gpg-sign"];
    const options = { input: `${message.replaceAll("\0", "")}\n`, timeoutMs: signed ? SIGNING_TIMEOUT_MS : undefined };
    const { code, stdout, stderr } = await this.git.attempt(args, options);
    if (code !== 0) throw signed ? signingFailed(stderr) : gitFailed(args, stderr);
    const commit = stdout.toString().trim();
    this.remember(commit, tree);
    return commit;
  }
}
