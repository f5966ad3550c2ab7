// What must be true of git, the settings and the base before any unit starts.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { definitionFaults } from "../definition/check.ts";
import { editsIn } from "../landing/checkout.ts";
import { signingKey } from "../landing/signing.ts";
import { Checkup } from "../protocol/checkup.ts";
import type { Config } from "../protocol/config.ts";
import { type Fault, Problem } from "../protocol/errors.ts";
import { listed, pathsOf } from "../protocol/text.ts";
import { makeCommit } from "../system/commits.ts";
import { readIfThere } from "../system/files.ts";
import type { Git } from "../system/git.ts";
import { checkoutOf } from "../system/places.ts";
import type { Repo } from "../system/repo.ts";
import { statusIn } from "../system/status.ts";
import type { Using } from "./context.ts";

/** The first git whose `merge-tree` writes trees. */
const OLDEST_GIT = "2.38";

export async function gitVersionFaults(git: Git): Promise<Fault[]> {
  const version = /\d+\.\d+/.exec(await git.run(["version"]))?.[0] ?? "0.0";
  if (Bun.semver.order(`${version}.0`, `${OLDEST_GIT}.0`) >= 0) return [];
  return [{ message: `git is version ${version}, and regulator needs ${OLDEST_GIT}.`, remedy: "Install a newer git." }];
}

export async function gitIdentityFaults(repo: Repo): Promise<Fault[]> {
  if (repo.userName && (await repo.git.succeeds(["var", "GIT_COMMITTER_IDENT"]))) return [];
  const remedy = 'Run: git config user.name "Your Name" && git config user.email you@example.com';
  return [{ message: "git has no user.name or user.email to commit with.", remedy }];
}

/** Tries each required filter on one file that uses it. */
async function filterFaults(repo: Repo): Promise<Fault[]> {
  const required = [...repo.settings.keys()].filter((key) => /^filter\..+\.required$/.test(key) && repo.isOn(key));
  const faults: Fault[] = [];
  for (const name of required.map((key) => key.slice("filter.".length, -".required".length))) {
    const [path] = await repo.git.fields(["ls-files", "-z", "--", `:(attr:filter=${name})`]);
    if (!path || (await repo.git.succeeds(["cat-file", "--filters", `:0:${path}`]))) continue;
    faults.push({
      message: `The required git filter "${name}" fails on ${path}.`,
      remedy: "Install it (for lfs: git lfs install).",
    });
  }
  return faults;
}

/** A signer that fails or hangs would do so at every commit of a session, while the model is being paid. */
async function commitSignerFaults(repo: Repo): Promise<Fault[]> {
  try {
    if (repo.isOn("commit.gpgsign")) await makeCommit(repo, await repo.treeOf("HEAD"), [], "Try the signer");
    return [];
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return [{ message: error.message, remedy: error.remedy }];
  }
}

/** Without the key that signs receipts nothing could land, so it is looked for before any model is paid. */
function signingKeyFaults({ signers }: Config): Fault[] {
  try {
    if (signers) signingKey(signers);
    return [];
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return [{ message: error.message, remedy: error.remedy }];
  }
}

async function uncommittedSettingsFaults(repo: Repo, folder: string): Promise<Fault[]> {
  const { pending: edits } = await statusIn(repo.git, ["-uall", "--", `${folder}/`]);
  if (edits.length === 0) return [];
  const message = `${folder}/ has uncommitted changes, and only what is committed counts: ${listed(pathsOf(edits))}`;
  return [{ message, remedy: `Commit them: git add ${folder} && git commit -m "Configure regulator"` }];
}

async function baseBranchFaults(repo: Repo, base: string): Promise<Fault[]> {
  if (await repo.tipOf(base)) return [];
  return [{ message: `The base branch ${base} does not exist here.`, remedy: "Create it: regulator init" }];
}

function warnOfIncompleteClone({ repo, settings }: Using<"repo" | "settings">, found: Checkup): void {
  for (const path of settings.config.carry.filter((path) => !existsSync(join(repo.root, path))))
    found.warn(`${path} is in "carry", and is not here.`, "Create it, or take it out.");
  const usesLfs = readIfThere(join(repo.root, ".gitattributes"))?.includes("filter=lfs");
  if (usesLfs && !repo.settings.has("filter.lfs.clean"))
    found.warn("This repository uses Git LFS, which is not set up: units see pointer files.", "Run: git lfs install");
  if (existsSync(join(repo.commonDir, "shallow"))) {
    const message = "This clone is shallow, so a task that landed before its oldest commit would run again.";
    found.warn(message, "Run: git fetch --unshallow");
  }
}

/** The upstream branch of `base`, if it has commits that `base` lacks. */
async function upstreamAheadOf({ git }: Repo, base: string): Promise<string | undefined> {
  const line = await git.run([
    "for-each-ref",
    "--format=%(upstream:trackshort) %(upstream:short)",
    `refs/heads/${base}`,
  ]);
  const [tracking, upstream] = line.split(" ");
  const isBehindOrDiverged = tracking === "<" || tracking === "<>";
  return isBehindOrDiverged ? upstream : undefined;
}

async function hasNewerSettings({ git }: Repo, base: string, folder: string): Promise<boolean> {
  const { stdout } = await git.attempt(["rev-list", "-1", `refs/heads/${base}`, "^HEAD", "--", folder]);
  return stdout.length > 0;
}

async function warnOfLocalBase({ repo, settings }: Using<"repo" | "settings">, found: Checkup): Promise<void> {
  const { base, remote } = settings.config;
  if (remote) return;
  const [checkout, edits, upstream] = await Promise.all([
    checkoutOf(repo, base),
    editsIn(repo.git).catch(() => []),
    upstreamAheadOf(repo, base),
  ]);
  if (upstream) {
    const message = `${base} is behind ${upstream}, so units start from old code.`;
    found.warn(message, "Pull, or land on the remote itself: regulator init --remote NAME");
  }
  const isOnBase = checkout === repo.root;
  if (!isOnBase && (await hasNewerSettings(repo, base, settings.folder))) {
    const message = `${base} has newer settings than the branch that you are on, and those of your branch count.`;
    found.warn(message, `Switch to ${base}, or merge it in.`);
  }
  if (isOnBase && edits.length > 0)
    found.warn(`Nothing can land while ${base} has uncommitted changes: ${listed(edits)}`, "Commit or stash them.");
}

/** Adds to `found` the problems that stop a run, and warnings of what does not stop one and may surprise. */
export async function examineReadiness(
  parts: Using<"repo" | "settings" | "team">,
  found = new Checkup(),
): Promise<Checkup> {
  const { repo, settings, team } = parts;
  const faults = Promise.all([
    gitVersionFaults(repo.git),
    gitIdentityFaults(repo),
    filterFaults(repo),
    commitSignerFaults(repo),
    signingKeyFaults(settings.config),
    uncommittedSettingsFaults(repo, settings.folder),
    team?.faults ?? baseBranchFaults(repo, settings.config.base),
  ]);
  warnOfIncompleteClone(parts, found);
  const [problems] = await Promise.all([faults, warnOfLocalBase(parts, found)]);
  found.problems.push(...problems.flat(), ...definitionFaults(settings.definition));
  return found;
}
