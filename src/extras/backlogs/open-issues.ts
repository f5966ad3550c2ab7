// A forge closes an issue once the landing reaches it. So an issue that is open after that may have been reopened.
import type { Using } from "../../loop/context.ts";
import { listed } from "../../protocol/text.ts";

type Parts = Using<"repo" | "base" | "settings" | "history">;

/** Those of the landed units whose landings the forge has. Until then it is ordinary for their issues to be open. */
async function pushedAmong({ repo, base, settings, history }: Parts, ids: string[]): Promise<string[]> {
  if (settings.config.remote) return ids;
  const range = `${base.name}@{upstream}..refs/heads/${base.name}`;
  const { code, stdout } = await repo.git.attempt(["rev-list", "--first-parent", range, "--"]);
  if (code !== 0) return [];
  const unpushed = new Set(stdout.toString().split("\n"));
  return ids.filter((id) => history.landingsOf(id).some(({ commit }) => !unpushed.has(commit)));
}

/** `ids` are the landed units whose issues a forge has just listed as open. */
export async function warningsOfOpenIssues(parts: Parts, ids: string[]): Promise<string[]> {
  const pushed = ids.length > 0 ? await pushedAmong(parts, ids) : [];
  if (pushed.length === 0) return [];
  return [
    `These issues are open though their landings were pushed, and are not run again: ${listed(pushed)}. Close each one, or edit its text to say what is left.`,
  ];
}
