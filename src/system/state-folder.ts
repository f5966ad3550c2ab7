// Where the harness keeps what must be outside every repository, and outlast a restart.
import { accessSync, constants, mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { filesAbove, ROOT_MARKERS } from "./sandbox/above.ts";
import { isWithin, realPath, type Variables } from "./sandbox/access.ts";
import { findBubblewrap } from "./sandbox/choose.ts";
import { scratchFolder } from "./sandbox/temp.ts";

/** Yarn and Cargo read these in every folder above, and people keep logins in them. */
const REGISTRY_SETTINGS = [".npmrc", ".yarnrc", ".yarnrc.yml", ".cargo/config", ".cargo/config.toml"];

/** Whether tools below `dir` would fail, since only Landlock is to be had and must refuse them a login or a folder's listing. */
function hindersTools(dir: string, PATH = ""): boolean {
  const hasRootMarker = filesAbove(dir, ROOT_MARKERS).length > 0;
  const hasLogin = filesAbove(dir, REGISTRY_SETTINGS).some((file) => file.hasLogin);
  return (hasRootMarker || hasLogin) && process.platform === "linux" && "lack" in findBubblewrap("auto", PATH);
}

/** This user's folder for all worktrees. /var/tmp serves when the home is read-only, is inside the repository, or hinders tools. */
export function stateFolder(root: string, { XDG_STATE_HOME, HOME, PATH }: Variables = process.env): string {
  const state = XDG_STATE_HOME?.startsWith("/") ? XDG_STATE_HOME : join(HOME || homedir(), ".local", "state");
  try {
    const folder = realPath(join(state, "regulator"));
    if (isWithin(folder, root) || hindersTools(folder, PATH)) return scratchFolder("/var/tmp");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    accessSync(folder, constants.W_OK);
    return folder;
  } catch {
    return scratchFolder("/var/tmp");
  }
}
