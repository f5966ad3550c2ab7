// While commands run in a checkout, its `.git` leads to a stand-in: the project's branches and tags, the configuration
// without its logins, and a folder for hooks that nothing runs. The harness names the real git directory itself.
import { existsSync, mkdirSync, readFileSync, statSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { type Checkout, gitIn, submodulesOf } from "../checkout.ts";
import { readIfThere, removeTree, writeDurably } from "../files.ts";
import { type Access, realPath } from "./access.ts";

const PROJECTS_REFS = ["refs/heads", "refs/tags", "refs/remotes"];
/** The branches of units, here and on a remote. */
const UNITS_REF = /^refs\/(heads\/unit|remotes\/[^/]+\/regulator)\//;
/** What a checkout has of its own, besides HEAD. */
const OWN_FILES = ["index", "MERGE_HEAD"];
/** Git replaces these files whole, and a sandbox's grant would stay with the old one. So they are copied. */
const COPIED_FILES = ["shallow", "info/exclude", "info/attributes"];

/** The refs that a command sees. The stash, the notes and the harness's own refs are not among them. */
export interface ShownRefs {
  /** The texts of the files `HEAD` and `packed-refs`. */
  head: string;
  packed: string;
}

export const commonDirOf = ({ gitDir }: Checkout): string =>
  resolve(gitDir, readIfThere(join(gitDir, "commondir"))?.trim() ?? ".");
const viewOf = ({ gitDir }: Checkout): string => join(gitDir, "view");
/** It lies beside the stand-in, so that commands cannot write it. */
const refsFolderOf = ({ gitDir }: Checkout): string => join(gitDir, "view-refs");
const usesReftable = (checkout: Checkout): boolean => existsSync(join(commonDirOf(checkout), "reftable"));

async function headOf(checkout: Checkout): Promise<string> {
  if (!usesReftable(checkout)) return readFileSync(join(checkout.gitDir, "HEAD"), "utf8");
  const git = gitIn(checkout);
  const { code, stdout } = await git.attempt(["symbolic-ref", "--quiet", "HEAD"]);
  return code === 0 ? `ref: ${stdout}` : `${await git.run(["rev-parse", "HEAD"])}\n`;
}

export async function refsShownIn(checkout: Checkout): Promise<ShownRefs> {
  const head = await headOf(checkout);
  const branch = /^ref: (.+)/.exec(head)?.[1];
  const listing = await gitIn(checkout).run(["for-each-ref", "--format=%(objectname) %(refname)", ...PROJECTS_REFS]);
  const isShown = (ref: string): boolean => ref === branch || !UNITS_REF.test(ref);
  const lines = [...listing.matchAll(/^\w+ (.+)$/gm)].filter(([, ref = ""]) => isShown(ref));
  return { head, packed: lines.map(([line]) => `${line}\n`).join("") };
}

/** A folder of objects, and those that it borrows from, as after `git clone --reference`. */
function withAlternates(objects: string, depth = 5): string[] {
  const borrowed = depth > 0 ? (readIfThere(join(objects, "info/alternates"))?.match(/^[^#\n].*/gm) ?? []) : [];
  return [objects, ...borrowed.flatMap((path) => withAlternates(resolve(objects, path), depth - 1))];
}

/** What a command needs of a checkout's repository. */
export function gitPaths(checkout: Checkout): [string, Access][] {
  const readable = withAlternates(join(commonDirOf(checkout), "objects"));
  return [...readable.map((path): [string, Access] => [path, "read"]), [viewOf(checkout), "write"]];
}

/** The checkout, and its submodules at any depth. */
export async function withSubmodules(checkout: Checkout): Promise<Checkout[]> {
  // A unit may have put a link that leads out of the checkout in a submodule's place.
  const modules = (await submodulesOf(checkout).catch(() => [])).map(({ module }) => module);
  const filled = modules.filter(({ dir, gitDir }) => existsSync(join(gitDir, "HEAD")) && existsSync(dir));
  return [checkout, ...(await Promise.all(filled.map(withSubmodules))).flat()];
}

/** The harness commits while an agent program runs, and that program's git must then find the branch moved. */
export function moveShownBranch(checkout: Checkout, ref: string, commit: string): void {
  const folder = refsFolderOf(checkout);
  if (existsSync(folder)) writeDurably(join(folder, ref.replace(/^refs\//, "")), `${commit}\n`, "emptied");
}

/** Git goes by the index's time. Not `copyFileSync`, which truncates the new file, so that ext4 writes it to disk at once. */
function copyWithTimes(from: string, to: string): void {
  const { atime, mtime } = statSync(from);
  writeFileSync(to, readFileSync(from), { flag: "wx" });
  utimesSync(to, atime, mtime);
}

/** With no sandbox, nothing can be hidden, and a command may commit to its branch. */
export function showView(checkout: Checkout, refs: ShownRefs, settings: string, isConfined: boolean): void {
  const { dir, gitDir } = checkout;
  const common = commonDirOf(checkout);
  const view = viewOf(checkout);
  removeTree(view);
  for (const folder of ["hooks", "info"]) mkdirSync(join(view, folder), { recursive: true });
  writeFileSync(join(view, "HEAD"), refs.head);
  writeFileSync(join(view, "packed-refs"), refs.packed);
  writeFileSync(join(view, "config"), settings);
  for (const name of COPIED_FILES.filter((name) => existsSync(join(common, name))))
    copyWithTimes(join(common, name), join(view, name));
  // What a check stages is thrown away. An agent would take it for its work, so it gets the real files, to read.
  const isCheck = !refs.head.startsWith("ref: ");
  for (const name of OWN_FILES.filter((name) => existsSync(join(gitDir, name))))
    (isCheck && isConfined ? copyWithTimes : symlinkSync)(join(gitDir, name), join(view, name));
  if (isConfined) {
    // Git refuses to clone from objects that are behind a link.
    mkdirSync(join(view, "objects/info"), { recursive: true });
    writeFileSync(join(view, "objects/info/alternates"), `${join(common, "objects")}\n`);
  } else symlinkSync(join(common, "objects"), join(view, "objects"));
  const hasRealRefs = !isConfined && !usesReftable(checkout);
  removeTree(refsFolderOf(checkout));
  mkdirSync(refsFolderOf(checkout));
  symlinkSync(hasRealRefs ? join(common, "refs") : refsFolderOf(checkout), join(view, "refs"));
  removeTree(join(dir, ".git"));
  symlinkSync(view, join(dir, ".git"));
}

export function hideView(checkout: Checkout): void {
  const { dir, gitDir } = checkout;
  removeTree(viewOf(checkout));
  removeTree(refsFolderOf(checkout));
  // The command may have removed a submodule, or put a link in its place.
  if (!existsSync(dir) || realPath(dir) !== dir) return;
  removeTree(join(dir, ".git"));
  writeFileSync(join(dir, ".git"), `gitdir: ${gitDir}\n`, { flag: "wx" });
}
