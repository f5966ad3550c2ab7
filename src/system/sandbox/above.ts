// Tools look for their settings in every folder above their own. Bubblewrap hides those files. Landlock only refuses
// them, and a tool fails on settings that it finds and may not read.

import { dirname, join } from "node:path";
import { textOfFile } from "../files.ts";
import { Git } from "../git.ts";
import { foldersUpTo, isWithin } from "./access.ts";
import { holdsLogin } from "./logins.ts";

/** A tool takes the folder of such a file for the project's root, and lists that folder. */
export const ROOT_MARKERS = ["package.json", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini"];
const OTHER_SETTINGS = `pnpm-workspace.yaml tsconfig.json .editorconfig .gitignore .prettierrc .eslintrc.json .babelrc
  .browserslistrc Cargo.toml go.work mise.toml .mise.toml`.split(/\s+/);

export function filesAbove(dir: string, names: string[]): { path: string; hasLogin: boolean }[] {
  const paths = foldersUpTo("/", dirname(dir)).flatMap((folder) => names.map((name) => join(folder, name)));
  return paths.flatMap((path) => {
    const text = textOfFile(path);
    return text === undefined ? [] : [{ path, hasLogin: holdsLogin(text) }];
  });
}

/** The settings above `dir` that hold no login. Above a worktree for work by hand are the project's own files too. */
export async function readableAbove(dir: string, root: string): Promise<string[]> {
  const stray = filesAbove(dir, [...ROOT_MARKERS, ...OTHER_SETTINGS]).filter(({ hasLogin }) => !hasLogin);
  const own = isWithin(dir, root) ? await new Git({ dir: root }).fields(["ls-files", "-z", "--", ":(glob)*"]) : [];
  return [...stray.map(({ path }) => path), ...own.map((name) => join(root, name))];
}
