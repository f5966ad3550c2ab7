// Makes a throwaway repository from an embedded fixture, for the demo and the evals.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { embedded } from "../definition/embed.ts";
import { Git } from "../system/git.ts";
import { Repo } from "../system/repo.ts";

export function fixture(name: string): Record<string, string> {
  const entries = Object.entries(embedded("fixtures")).filter(([path]) => path.startsWith(`${name}/`));
  return Object.fromEntries(entries.map(([path, text]) => [path.slice(name.length + 1), text]));
}

/** Its commits are made by "demo" and are never signed, whatever the person's own git is set to. */
export async function createRepository(dir: string, files: Record<string, string>): Promise<Repo> {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text);
  }
  const git = new Git({ dir });
  await git.run(["init", "--quiet", "--initial-branch=main"]);
  const settings = { "user.name": "demo", "user.email": "demo@example.com", "commit.gpgsign": "false" };
  for (const setting of Object.entries(settings)) await git.run(["config", ...setting]);
  await git.run(["add", "--all", "--force"]);
  await git.run(["commit", "--quiet", "--message=Start"]);
  return Repo.find(dir);
}
