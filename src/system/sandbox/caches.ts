// `sandbox.write` is committed, so it names each cache at its default place. A machine may keep it elsewhere.
import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import type { Variables } from "./access.ts";

/** Each default place, and a variable that moves it with all that is under it. */
const MOVED_BY: [place: string, variable: string][] = [
  ["~/.cache", "XDG_CACHE_HOME"],
  ["~/.local/share", "XDG_DATA_HOME"],
  ["~/.npm", "NPM_CONFIG_CACHE"],
  ["~/.npm", "npm_config_cache"],
  ["~/.cache/node/corepack", "COREPACK_HOME"],
  ["~/.local/share/pnpm", "PNPM_HOME"],
  ["~/.local/share/pnpm/store", "npm_config_store_dir"],
  ["~/.cache/yarn", "YARN_CACHE_FOLDER"],
  ["~/.yarn/berry", "YARN_GLOBAL_FOLDER"],
  ["~/.bun", "BUN_INSTALL"],
  ["~/.bun/install/cache", "BUN_INSTALL_CACHE_DIR"],
  ["~/.cache/pip", "PIP_CACHE_DIR"],
  ["~/.cache/uv", "UV_CACHE_DIR"],
  ["~/.cargo", "CARGO_HOME"],
  ["~/.cache/go-build", "GOCACHE"],
  ["~/go", "GOPATH"],
  ["~/go/pkg/mod", "GOMODCACHE"],
  ["~/.gradle", "GRADLE_USER_HOME"],
];

/** `path`, and each place to which this machine's variables move it. Not every tool obeys them, so `path` stays. */
export function locationsOf(path: string, env: Variables): string[] {
  const moved = MOVED_BY.flatMap(([place, variable]) => {
    // GOPATH is a list, and Go writes to its first entry.
    const [folder] = env[variable]?.split(":") ?? [];
    return folder?.startsWith("/") && `${path}/`.startsWith(`${place}/`) ? folder + path.slice(place.length) : [];
  });
  return [path, ...moved, ...(/^~\/\.(m2|gradle)(\/|$)/.test(path) ? inAccountHome(path) : [])];
}

/** Java takes the home from the account, not from $HOME. In a container they often differ, or there is no account. */
function inAccountHome(path: string): string[] {
  try {
    return [userInfo().homedir].filter(existsSync).map((home) => home + path.slice(1));
  } catch {
    return [];
  }
}
