// Tools look for their settings in every folder above their own. Bubblewrap hides those files. Landlock only refuses
// them, and a tool fails on settings that it finds and may not read.

import { dirname, join } from "node:path";
import { textOfFile } from "../files.ts";
import { Git } from "../git.ts";
import { foldersUpTo, isWithin } from "./access.ts";
import { findBubblewrap } from "./choose.ts";
import { holdsLogin } from "./logins.ts";

/** A tool takes the folder of such a file for the project's root, and lists that folder. */
const ROOT_MARKERS = ["package.json", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini"];
const OTHER_SETTINGS = `pnpm-workspace.yaml tsconfig.json .editorconfig .gitignore .prettierrc .eslintrc.json .babelrc
  .browserslistrc Cargo.toml go.work mise.toml .mise.toml`.split(/\s+/);
/** Yarn and Cargo read these in every folder above, and people keep logins in them. */
const REGISTRY_SETTINGS = [".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config", ".cargo/config.toml"];

function filesAbove(dir: string, names: string[]): { path: string; hasLogin: boolean }[] {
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

/** Whether tools below `dir` would fail, since only Landlock is to be had and must refuse them a login or a folder's listing. */
export function hindersTools(dir: string, PATH = ""): boolean {
  const hasRootMarker = filesAbove(dir, ROOT_MARKERS).length > 0;
  const hasLogin = filesAbove(dir, REGISTRY_SETTINGS).some((file) => file.hasLogin);
  return (hasRootMarker || hasLogin) && process.platform === "linux" && "lack" in findBubblewrap("auto", PATH);
}
