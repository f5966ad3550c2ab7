// Takes files out of a worktree, and loses none that may be work.
import { join } from "node:path";
import { isToolFile, isToolFolder } from "../gates/left-out.ts";
import { isUnderAny } from "../gates/paths.ts";
import { type Config, setupOf } from "../protocol/config.ts";
import { freshId } from "../protocol/ids.ts";
import { listed, pathsOf } from "../protocol/text.ts";
import { withNamesEscaped } from "../system/contents.ts";
import { copyTree, namesIn, removeTree, statOf, tryRename } from "../system/files.ts";
import { onPaths } from "../system/staging.ts";
import { isNew, type StatusEntry } from "../system/status.ts";
import { isAsSetupLeftIt, mergingIn, notesOf } from "./notes.ts";
import type { Workspace } from "./workspace.ts";

/** The folders that setup and builds fill, and can fill again. */
export const installedFolders = (config: Config): string[] => [...(setupOf(config)?.keep ?? []), ...config.cache];

/** The files at or under `path`. The folders of tools and of setup are given whole, and end in a slash. */
export function filesAt(workspace: Workspace, path: string): string[] {
  const { dir, settings } = workspace;
  if (!statOf(join(dir, path.replace(/\/$/, "")))?.isDirectory()) return [path];
  const folder = join(path, "/");
  const exists = (other: string): boolean => statOf(join(dir, other)) !== undefined;
  if (isUnderAny(folder, installedFolders(settings.config)) || isToolFolder(folder, exists)) return [folder];
  return namesIn(join(dir, folder)).flatMap((name) =>
    name === ".git" ? folder + name : filesAt(workspace, folder + name),
  );
}

/** Gives the test, for what `filesAt` lists, of whether it is a tool's or is as setup wrote it. */
export function disposableIn(workspace: Workspace): (file: string) => boolean {
  const { setupWrote } = notesOf(workspace);
  return (file) => file.endsWith("/") || isToolFile(file) || isAsSetupLeftIt(workspace.dir, setupWrote, file);
}

/** Takes those files and folders out of the worktree. What is disposable is deleted, and the rest is kept and named. */
export function setAside(workspace: Workspace, entries: { path: string; shown?: string }[]): void {
  if (entries.length === 0) return;
  const { dir, unitId, stores } = workspace;
  const aside = stores.home.path("set-aside", freshId(unitId));
  const isDisposable = disposableIn(workspace);
  const named = new Set<string>();
  for (const entry of entries) {
    const whole = entry.path.replace(/\/$/, "");
    const paths = statOf(join(dir, whole)) ? [whole] : withNamesEscaped(dir, whole);
    for (const path of paths) {
      const files = filesAt(workspace, path);
      const disposable = files.filter(isDisposable);
      for (const file of disposable) removeTree(join(dir, file));
      if (disposable.length < files.length) {
        if (!tryRename(join(dir, path), join(aside, path))) copyTree(join(dir, path), join(aside, path));
        named.add(entry.shown ?? entry.path);
      }
      removeTree(join(dir, path));
    }
  }
  if (named.size > 0)
    stores.home.warn(`${unitId} left what did not land: ${listed([...named])}. It is kept at ${aside}`);
}

/** Makes those paths as the last commit, or the merge under way, has them. What they held is lost. */
export async function restore(workspace: Workspace, entries: StatusEntry[]): Promise<void> {
  for (const { path } of entries.filter(isNew)) removeTree(join(workspace.dir, path));
  const source = mergingIn(workspace) ? [] : ["--source=HEAD", "--staged"];
  await onPaths(workspace.git, ["restore", "--worktree", ...source], pathsOf(entries.filter((entry) => !isNew(entry))));
}

/** The same, but what they held is set aside. */
export function putBack(workspace: Workspace, entries: StatusEntry[]): Promise<void> {
  const present = entries.filter(({ state }) => state !== "deleted");
  setAside(workspace, present);
  return restore(workspace, entries);
}
