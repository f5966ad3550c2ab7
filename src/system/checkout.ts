// Checkouts are linked to the repository by the files that gitrepository-layout(5) describes. Writing them, unlike
// `git worktree add`, can be repeated after a crash, races with nothing, and lets a tree be reused under another name.
import { cpSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { badInput } from "../protocol/errors.ts";
import { sha256 } from "../protocol/text.ts";
import { namesIn, readIfThere, realTarget, removeTree, statOf, textOfFile, writeDurably } from "./files.ts";
import { Git, OWN_CHECKOUT } from "./git.ts";
import { EnvironmentProblem, Repo } from "./repo.ts";

/** A working tree, and the git directory that the harness knows to be its own. */
export interface Checkout {
  dir: string;
  gitDir: string;
}

const UPDATE = "Run: git submodule update --init --recursive";

/**
 * A file in a checkout's git directory, which names its disk if that keeps the executable bit. `core.fileMode` cannot say,
 * since it is about the disk of the person's checkout.
 */
const KEEPS_MODES = "keeps-modes";

export function gitIn(checkout: Checkout, lockFd?: number, settings: string[] = []): Git {
  const modes = existsSync(join(checkout.gitDir, KEEPS_MODES)) ? ["core.fileMode=true"] : [];
  return new Git({ ...checkout, settings: [...OWN_CHECKOUT, ...modes, ...settings], lockFd });
}

/** Writes the checkout's `.git`, first with the executable bit and then without, to learn if the disk tells them apart. */
function writeGitFile({ dir, gitDir }: Checkout): void {
  const file = join(dir, ".git");
  const content = `gitdir: ${gitDir}\n`;
  const disk = `${statOf(dir)?.dev}`;
  const stat = statOf(file);
  const isRight = stat?.isFile() && stat.size === Buffer.byteLength(content) && textOfFile(file) === content;
  if (isRight && readIfThere(join(gitDir, KEEPS_MODES)) === disk) return;
  const [withBit, without] = [0o755, 0o644].map((mode) => {
    removeTree(file);
    writeFileSync(file, content, { mode });
    return statOf(file)?.mode;
  });
  if (withBit === without) removeTree(join(gitDir, KEEPS_MODES));
  else writeFileSync(join(gitDir, KEEPS_MODES), disk);
}

/** Only the checkout's holder calls this, so any git lock found here was left by a process that died. */
export function linkCheckout({ dir, gitDir }: Checkout, commonDir: string, head: string): void {
  // Other gits list every worktree and die on an empty `commondir`, so it appears whole.
  // Inside the repository it is relative, so that the repository can be moved.
  const common = dirname(dirname(gitDir)) === commonDir ? "../.." : commonDir;
  if (readIfThere(join(gitDir, "commondir")) !== common) writeDurably(join(gitDir, "commondir"), common, "undone");
  if (!readIfThere(join(gitDir, "HEAD"))) writeFileSync(join(gitDir, "HEAD"), `${head}\n`);
  if (existsSync(join(commonDir, "reftable"))) mkdirSync(join(gitDir, "reftable"), { recursive: true });
  // git-crypt looks for its keys in the git directory of the checkout that it runs in.
  if (existsSync(join(commonDir, "git-crypt")) && !statOf(join(gitDir, "git-crypt")))
    symlinkSync(join(common, "git-crypt"), join(gitDir, "git-crypt"));
  for (const folder of [gitDir, join(gitDir, "reftable")]) {
    for (const name of namesIn(folder)) if (name.endsWith(".lock")) removeTree(join(folder, name));
  }
  mkdirSync(dir, { recursive: true });
  writeGitFile({ dir, gitDir });
}

/** Makes a checkout hold exactly `commit`, but for the folders to keep. */
export async function resetTo(git: Git, commit: string, keep: string[] = []): Promise<void> {
  const spared = keep.map((path) => `--exclude=/${path.replace(/^\.\/|\/$/g, "").replace(/[*?[\\]/g, "\\$&")}`);
  const clean = ["clean", "-ffdxq", ...spared];
  // Attributes decide the bytes that git writes, yet it does not write a file again when only they have changed.
  // The same goes for git-crypt's keys, which a lock or an unlock changes.
  const { gitDir = "" } = git.place;
  const stamp = join(gitDir, "crypt-keys");
  const keyNames = namesIn(join(gitDir, "git-crypt", "keys"));
  const keys = keyNames.sort().join();
  const hasSameKeys = keys === (readIfThere(stamp) ?? "");
  const compareAttributes = ["diff-index", "--cached", "--quiet", commit, "--", ":(glob)**/.gitattributes"];
  if (!hasSameKeys || !(await git.succeeds(compareAttributes))) {
    await git.run(["read-tree", "--empty"]);
    await git.run(clean);
    writeFileSync(stamp, keys);
  }
  await git.run(["checkout", "--quiet", "--force", "--detach", commit]);
  await git.run(clean);
}

export async function submodulesOf(checkout: Checkout): Promise<{ path: string; commit: string; module: Checkout }[]> {
  if (!existsSync(join(checkout.dir, ".gitmodules"))) return [];
  return (await gitIn(checkout).fields(["ls-files", "--stage", "-z"])).flatMap((entry) => {
    const [, commit, path] = /^160000 (\w+) 0\t(.+)$/s.exec(entry) ?? [];
    if (!commit || !path) return [];
    return {
      path,
      commit,
      module: { dir: pathInside(checkout, path), gitDir: join(checkout.gitDir, "modules", sha256(path)) },
    };
  });
}

/** What git ignores there. A folder that is ignored whole is one entry, ending in a slash. */
export const ignoredIn = (git: Git): Promise<string[]> =>
  git.fields(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);

/** Whether `.gitmodules` says `update = none` of it, so that `git submodule update` passes it over too. */
async function isLeftEmpty(checkout: Checkout, path: string): Promise<boolean> {
  const settings = await gitIn(checkout).fields(["config", "--blob=:.gitmodules", "--list", "-z"]);
  const module = settings.find((entry) => entry.endsWith(`.path\n${path}`))?.replace(/\.path\n.*/s, "");
  return settings.includes(`${module}.update\nnone`);
}

/** Fills each submodule from the copy in the base checkout at `source`, so that nothing is fetched. */
export async function populateSubmodules(checkout: Checkout, source: string, lockFd?: number): Promise<void> {
  for (const { path, commit, module } of await submodulesOf(checkout)) {
    const origin = join(source, path);
    if (!existsSync(join(origin, ".git"))) {
      if (await isLeftEmpty(checkout, path)) continue;
      throw new EnvironmentProblem(`The submodule ${path} is empty.`, UPDATE);
    }
    linkCheckout(module, (await Repo.find(origin)).commonDir, commit);
    const git = gitIn(module, lockFd);
    if (!(await git.succeeds(["cat-file", "-e", commit])))
      throw new EnvironmentProblem(`The submodule ${path} lacks the commit ${commit.slice(0, 8)}.`, UPDATE);
    await resetTo(git, commit);
    await populateSubmodules(module, origin, lockFd);
  }
}

/** The harness is not confined, so it never writes through a link that leads out of a checkout. */
export function pathInside({ dir }: Checkout, path: string): string {
  const target = realTarget(join(dir, path));
  if (target.startsWith(`${dir}/`)) return target;
  throw badInput(`${path} is a link that leads out of the checkout.`, "Replace the link with a real file or folder.");
}

/** Copies those paths from the person's checkout, except the files that one of `commits` tracks: those are the unit's. */
export async function copyCarried(checkout: Checkout, repo: Repo, paths: string[], commits: string[]): Promise<void> {
  const present = paths
    .map((path) => join(path, ".").replace(/\/$/, ""))
    .filter((path) => existsSync(join(repo.root, path)));
  if (present.length === 0) return;
  const tracked = (await Promise.all(commits.map((commit) => repo.filesAt(commit, ...present)))).flat();
  const copy = (path: string): void => {
    if (tracked.includes(path)) return;
    if (tracked.some((file) => file.startsWith(`${path}/`))) {
      for (const name of namesIn(join(repo.root, path))) copy(`${path}/${name}`);
      return;
    }
    const target = pathInside(checkout, path);
    removeTree(target);
    cpSync(join(repo.root, path), target, { recursive: true, dereference: true, filter: existsSync });
  };
  present.forEach(copy);
}
