// The files that a call's result may show, so that a later attempt can tell whether that result is still true.
import { existsSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { contentOf } from "../../system/contents.ts";

/** A mark of each file's content, by its path in the worktree. */
export type Contents = Record<string, string>;

const MOST_NAMES = 100;
const SHELL_WORD = /[^\s"'`;|&<>()=]+/g;
/** The file's name at the start of a line that grep has printed. */
const MATCHED_FILE = /^[^:\n]+(?=:\d+:)/gm;

/** Nothing unless `name` leads to a readable place in the worktree. It may be any word that a model wrote. */
function contentIn(dir: string, name: string): string | undefined {
  try {
    const path = resolve(dir, name);
    if (!existsSync(path)) return undefined;
    const inside = relative(realpathSync(dir), realpathSync(path));
    return inside.split("/")[0] === ".." ? undefined : contentOf(join(dir, inside));
  } catch {
    return undefined;
  }
}

/** The files that a call's path, command or result names, as they are now. */
export function contentsNamed(dir: string, target: string, result: string): Contents {
  const names = new Set([target, ...(target.match(SHELL_WORD) ?? []), ...(result.match(MATCHED_FILE) ?? [])]);
  const entries = [...names].slice(0, MOST_NAMES).flatMap((name) => {
    const content = contentIn(dir, name);
    return content === undefined ? [] : [[name, content] as const];
  });
  return Object.fromEntries(entries);
}

export const areUnchanged = (dir: string, contents: Contents): boolean =>
  Object.entries(contents).every(([name, content]) => contentIn(dir, name) === content);
