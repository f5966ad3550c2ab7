// The repository's objects and refs. Nothing here changes a working tree.
import type { Change } from "../protocol/change.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import { readIfThere, statOf } from "./files.ts";
import { Git, type GitPipe, gitFailed } from "./git.ts";

/** How long the git that resolves names waits for another. */
const RESOLVER_IDLE_MS = 5000;
const REMEMBERED = { answers: 256, characters: 100_000 };

/** A failure that no unit caused and every unit would meet. */
export class EnvironmentProblem extends Problem {}

/** Nothing can run the checks. */
export class CheckerDown extends EnvironmentProblem {}

export const branchOf = (unitId: string): string => `unit/${unitId}`;

/** A folder of the person's checkout, even if `cwd` is in a unit's worktree or in the records. */
function personsFolderFor(cwd: string): string {
  // The folder that holds a repository's worktrees has a file with that repository's path.
  const stateFolder = /^.*?\/repository-[0-9a-f]{12}(?=\/worktrees\/)/.exec(cwd)?.[0];
  const recorded = stateFolder ? readIfThere(`${stateFolder}/repository`) : undefined;
  return recorded || cwd.replace(/\/\.regulator(\/.*)?$/, "");
}

const STATUSES: Record<string, Change["status"]> = { A: "added", D: "deleted" };

export class Repo {
  readonly git: Git;
  private readonly answers = new Map<string, string | undefined>();
  private resolver?: Promise<GitPipe & { idle: Timer }>;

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
    const dir = personsFolderFor(cwd);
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

  private async startResolver(): Promise<GitPipe & { idle: Timer }> {
    const git = await this.git.converse(["cat-file", "--batch-check=%(objectname)"]);
    const started = this.resolver;
    const retire = (): void => {
      if (this.resolver === started) this.resolver = undefined;
      git.end();
    };
    void git.ended.then(retire);
    return { ...git, idle: setTimeout(retire, RESOLVER_IDLE_MS).unref() };
  }

  /** The id that a name has now, if any. One git answers all of these, since a unit asks dozens of times. */
  async resolve(name: string): Promise<string | undefined> {
    if (name.includes("\n")) return undefined;
    this.resolver ??= this.startResolver();
    const { ask, ended, idle } = await this.resolver;
    idle.refresh();
    const answer = await ask(name);
    if (answer === undefined) throw gitFailed(["cat-file"], (await ended).stderr);
    return /^\w+$/.test(answer) ? answer : undefined;
  }

  async idOf(name: string): Promise<string> {
    const id = await this.resolve(name);
    if (!id) throw gitFailed(["cat-file"], `${name} does not exist.`);
    return id;
  }

  treeOf(commit: string): Promise<string> {
    return this.idOf(`${commit}^{tree}`);
  }

  tipOf(branch: string): Promise<string | undefined> {
    return this.resolve(`refs/heads/${branch}`);
  }

  /** For a question about object ids, whose answer cannot change. */
  private async remembered(question: string, ask: () => Promise<string | undefined>): Promise<string | undefined> {
    if (this.answers.has(question)) return this.answers.get(question);
    const answer = await ask();
    if (this.answers.size >= REMEMBERED.answers) this.answers.clear();
    if ((answer ?? "").length <= REMEMBERED.characters) this.answers.set(question, answer);
    return answer;
  }

  /** A line in `format` for each ref that is, or is under, `pattern`. */
  async refs(pattern: string, format = "%(refname)"): Promise<string[]> {
    return (await this.git.run(["for-each-ref", `--format=${format}`, pattern])).split("\n").filter(Boolean);
  }

  /** The paths of a commit's files: all of them, or those in `places`. */
  filesAt(commit: string, ...places: string[]): Promise<string[]> {
    return this.git.fields(["ls-tree", "-r", "-z", "--name-only", commit, "--", ...places]);
  }

  async changes(from: string, to: string): Promise<Change[]> {
    const trees = await Promise.all([this.treeOf(from), this.treeOf(to)]);
    const args = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", ...trees];
    const raw = (await this.remembered(trees.join(" "), () => this.git.run(args))) ?? "";
    const entries = raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) (\w)\0([^\0]+)\0/g);
    return [...entries].map(([, oldMode, newMode, oldObject, newObject, letter = "", path = ""]) => ({
      status: STATUSES[letter] ?? "modified",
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

  /** `commit` is an id, never a ref. */
  read(commit: string, path: string): Promise<string | undefined> {
    const name = `${commit}:${path}`;
    return this.remembered(name, async () => (await this.blobs([name]))[0]?.text());
  }

  /** The merged tree, and any paths that conflict. The merge obeys the `.gitattributes` of the checkout that `git` is in. */
  async merge(ours: string, theirs: string, git = this.git): Promise<{ tree: string; conflicts?: string[] }> {
    const args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
    const { code, stdout, stderr } = await git.attempt(args);
    const [tree, ...paths] = stdout.toString().split("\0").filter(Boolean);
    // A bad ref also exits 1, but prints no tree.
    if (code > 1 || !tree) throw gitFailed(args, stderr);
    return code === 0 ? { tree } : { tree, conflicts: paths };
  }
}
