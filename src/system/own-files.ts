// The only commits that are made in a person's own checkout: `init`'s files, and an accepted identity change.
import { mkdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { SIGNING_TIMEOUT_MS, signingFailed } from "./commits.ts";
import { namesIn, unlessMissing } from "./files.ts";
import { gitFailed } from "./git.ts";
import type { Repo } from "./repo.ts";

/** Removes the folders above `path` that hold nothing, up to `root`. */
export function removeEmptyFolders(root: string, path: string): void {
  for (let folder = dirname(path); folder !== "."; folder = dirname(folder)) {
    if (namesIn(join(root, folder)).length > 0) return;
    unlessMissing(() => rmdirSync(join(root, folder)));
  }
}

/** Commits exactly these files, whatever else is staged. If it cannot, they are left as they were. */
export async function commitFiles(repo: Repo, files: Record<string, string>, message: string): Promise<void> {
  const paths = Object.keys(files);
  const before = paths.map((path) => ({ path, content: unlessMissing(() => readFileSync(join(repo.root, path))) }));
  try {
    for (const [path, content] of Object.entries(files)) {
      mkdirSync(dirname(join(repo.root, path)), { recursive: true });
      writeFileSync(join(repo.root, path), content);
    }
    await repo.git.run(["add", "--force", "--sparse", "--", ...paths]);
    const args = ["commit", "--quiet", "--only", "--allow-empty", "--cleanup=whitespace", "--file=-", "--", ...paths];
    const { code, stderr } = await repo.git.attempt(args, { input: message, timeoutMs: SIGNING_TIMEOUT_MS });
    if (code !== 0) throw repo.isOn("commit.gpgsign") ? signingFailed(stderr) : gitFailed(args, stderr);
  } catch (error) {
    for (const { path, content } of before) {
      if (content) writeFileSync(join(repo.root, path), content);
      else rmSync(join(repo.root, path), { force: true });
      removeEmptyFolders(repo.root, path);
    }
    await repo.git.attempt(["reset", "--quiet", "--", ...paths]);
    throw error;
  }
}
