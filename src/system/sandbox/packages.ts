// Where package managers keep things in a home: what every command is given, and what only a fetch is.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { dirname, join } from "node:path";
import { entriesOf, textOfFile } from "../files.ts";
import { expandPath, isWithin, type Variables } from "./access.ts";

/**
 * A `fetch` has the network, the registries' logins and the caches to write. A `private-fetch` runs a unit's code, so
 * it has only the network, and what it downloads stays in its checkout's home. `setup` is `setup.run`.
 */
export type Step = "fetch" | "private-fetch" | "setup" | "other";

/** Says where this machine keeps what has a default place in the home. */
export type Locate = (place: string) => string;

/** How a command that may not write a cache uses it. */
type Use =
  /** Its place in the command's home is a link to the cache. */
  | { is: "link" }
  /** That place is a private copy of the top `depth` levels of folders, with links to what is in them. */
  | { is: "layer"; depth: number }
  /** The variable gives the tool an empty cache of its own. */
  | { is: "empty"; variable: string }
  /** The tool starts a cache of its own at that place. */
  | { is: "unlinked" };

interface Cache {
  /** Its default place, from the home. */
  place: string;
  /** The programs that fill it. */
  programs: string[];
  /** For a tool that fails on a cache that it may not write. A step that is not listed has the use of `other`. */
  uses: Partial<Record<Step, Use>>;
}

const LINK: Use = { is: "link" };
const layer = (depth: number): Use => ({ is: "layer", depth });
const empty = (variable: string): Use => ({ is: "empty", variable });

const caches = (programs: string, places: string, uses: Cache["uses"] = {}): Cache[] =>
  places.split(" ").map((place) => ({ place, programs: programs.split(" "), uses }));

export const CACHES: Cache[] = [
  ...caches("npm", ".npm/_cacache", {
    "private-fetch": layer(Infinity),
    setup: LINK,
    other: empty("npm_config_cache"),
  }),
  ...caches("pnpm yarn", ".cache/node/corepack"),
  ...caches("pnpm", ".local/share/pnpm/store .local/share/pnpm/.tools .local/share/pnpm/package-manager-store"),
  // In `global`, pnpm notes the versions of itself that projects pin.
  ...caches("pnpm", ".cache/pnpm .local/share/pnpm/global"),
  ...caches("yarn", ".cache/yarn", {
    "private-fetch": empty("YARN_CACHE_FOLDER"),
    setup: layer(2),
    other: { is: "unlinked" },
  }),
  ...caches("yarn", ".yarn/berry", { "private-fetch": layer(Infinity), other: layer(1) }),
  ...caches("bun", ".bun/install/cache"),
  ...caches("node-gyp", ".cache/node-gyp"),
  ...caches("playwright", ".cache/ms-playwright"),
  ...caches("puppeteer", ".cache/puppeteer"),
  ...caches("cypress", ".cache/Cypress"),
  ...caches("deno", ".cache/deno/remote .cache/deno/npm"),
  ...caches("pip", ".cache/pip", { other: empty("PIP_CACHE_DIR") }),
  ...caches("uv", ".cache/uv", { other: empty("UV_CACHE_DIR") }),
  ...caches("uv", ".local/share/uv/python"),
  ...caches("poetry", ".cache/pypoetry/artifacts .cache/pypoetry/cache", { "private-fetch": layer(Infinity) }),
  ...caches("cargo", ".cargo/registry .cargo/git"),
  ...caches("go", "go/pkg/mod go/pkg/sumdb"),
  ...caches("mvn", ".m2/repository", { "private-fetch": layer(Infinity), other: layer(1) }),
  ...caches("mvnw", ".m2/wrapper", { other: layer(3) }),
  // Gradle reads this one through GRADLE_RO_DEP_CACHE.
  ...caches("gradle", ".gradle/caches/modules-2", { other: { is: "unlinked" } }),
  ...caches("gradle", ".gradle/wrapper/dists", { other: layer(3) }),
  ...caches("gradle", ".gradle/jdks", { other: layer(1) }),
  ...caches("dotnet", ".nuget/packages"),
  ...caches("composer", ".cache/composer"),
  ...caches("sbt", ".cache/coursier .ivy2/cache"),
  ...caches("dart", ".pub-cache/hosted .pub-cache/hosted-hashes"),
];

/** Whether a script calls the program, or a variant of it, as `mvnw` and `cmake3` are. */
export const calls = (script: string, program: string): boolean =>
  RegExp(`(?<![\\w.-])${program}[wd3]?(?![\\w./-])`).test(script);

/** A layer of a whole cache takes time to make, so a private fetch gets one only for the programs that it calls. */
export function useOf({ programs, uses }: Cache, step: Step, script: string): Use {
  const isForOthers = step === "private-fetch" && !programs.some((program) => calls(script, program));
  return uses[isForOthers ? "other" : step] ?? uses.other ?? LINK;
}

/** Cargo locks this file while it downloads, so every fetch must share it with the person's own Cargo. */
export const CARGO_LOCK = ".cargo/.package-cache";

/** What compilers keep in the home, by content. Each checkout has its own, which the pool keeps warm. */
export const BUILD_CACHES = [".cache/go-build", ".cache/ccache", ".cache/zig"];

/** Toolchains that a program on the PATH finds through the home. */
export const TOOLS = `.rustup .local/lib .local/share/mise .local/share/gem .gem/ruby .tool-versions .python-version
  .asdfrc .m2/toolchains.xml`.split(/\s+/);

/** A fetch reads these whole. Other commands get them without their logins. */
export const SETTINGS = `.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .config/pnpm/config.yaml .pip/pip.conf
  .config/pip/pip.conf .config/uv/uv.toml .config/pypoetry/config.toml .cargo/config .cargo/config.toml .config/go/env
  .m2/settings.xml .gradle/gradle.properties .gradle/init.gradle .gradle/init.gradle.kts .gradle/init.d
  .config/mise/config.toml /etc/environment /etc/gitconfig /etc/npmrc /etc/yarnrc /etc/pip.conf
  /etc/xdg/pip/pip.conf /etc/uv/uv.toml /etc/conda/.condarc /etc/conda/condarc /etc/maven/settings.xml`.split(/\s+/);

/** The same for files in a toolchain, from the folder above its `bin`. */
export const IN_TOOLCHAINS = `etc/npmrc etc/yarnrc etc/gitconfig lib/node_modules/npm/npmrc pip.conf .condarc condarc
  conf/settings.xml gradle.properties init.d go.env`.split(/\s+/);

/** Only a fetch reads these. */
export const LOGINS =
  `.netrc .cargo/credentials .cargo/credentials.toml .config/pnpm/auth.ini .config/pypoetry/auth.toml
  .local/share/uv/credentials .m2/settings-security.xml .nuget/NuGet/NuGet.Config .gem/credentials .bundle/config .config/composer/auth.json`.split(
    /\s+/,
  );

/** Each default place, and a variable that moves it with all that is under it. The last that applies decides. */
export const MOVED_BY: [place: string, variable: string][] = [
  [".cache", "XDG_CACHE_HOME"],
  [".config", "XDG_CONFIG_HOME"],
  [".local/share", "XDG_DATA_HOME"],
  [".npm", "NPM_CONFIG_CACHE"],
  [".npm", "npm_config_cache"],
  [".npmrc", "NPM_CONFIG_USERCONFIG"],
  [".npmrc", "npm_config_userconfig"],
  [".cache/node/corepack", "COREPACK_HOME"],
  [".local/share/pnpm", "PNPM_HOME"],
  [".local/share/pnpm/store", "npm_config_store_dir"],
  [".local/share/pnpm/store", "pnpm_config_store_dir"],
  [".cache/yarn", "YARN_CACHE_FOLDER"],
  [".yarn/berry", "YARN_GLOBAL_FOLDER"],
  [".bun", "BUN_INSTALL"],
  [".bun/install/cache", "BUN_INSTALL_CACHE_DIR"],
  [".cache/ms-playwright", "PLAYWRIGHT_BROWSERS_PATH"],
  [".cache/pip", "PIP_CACHE_DIR"],
  [".config/pip/pip.conf", "PIP_CONFIG_FILE"],
  [".cache/uv", "UV_CACHE_DIR"],
  [".config/uv/uv.toml", "UV_CONFIG_FILE"],
  [".local/share/uv/python", "UV_PYTHON_INSTALL_DIR"],
  [".cache/pypoetry", "POETRY_CACHE_DIR"],
  [".config/pypoetry", "POETRY_CONFIG_DIR"],
  [".cargo", "CARGO_HOME"],
  [".rustup", "RUSTUP_HOME"],
  [".cache/go-build", "GOCACHE"],
  ["go", "GOPATH"],
  ["go/pkg/mod", "GOMODCACHE"],
  [".gradle", "GRADLE_USER_HOME"],
  [".local/share/mise", "MISE_DATA_DIR"],
  [".cache/mise", "MISE_CACHE_DIR"],
  [".config/mise", "MISE_CONFIG_DIR"],
  [".netrc", "NETRC"],
];

export const MOVING_VARIABLES = MOVED_BY.map(([, variable]) => variable);

/** Each default place, and a line in a file of settings that moves it. A variable counts for more. */
const MOVED_IN: [place: string, file: string, line: RegExp][] = [
  [".npm", ".npmrc", /^cache *= *(.+)/m],
  [".local/share/pnpm/store", ".config/pnpm/rc", /^store-dir *= *(.+)/m],
  [".local/share/pnpm/store", ".npmrc", /^store-dir *= *(.+)/m],
  ["go", ".config/go/env", /^GOPATH=([^:\n]+)/m],
  ["go/pkg/mod", ".config/go/env", /^GOMODCACHE=(.+)/m],
  [".m2/repository", ".m2/settings.xml", /<localRepository>\s*([^<]+)/],
];

/** These tools write the path into what they build. So they are told the real one, which is the same in every checkout. */
export const PINNED =
  `PNPM_HOME pnpm_config_store_dir YARN_GLOBAL_FOLDER UV_PYTHON_INSTALL_DIR CARGO_HOME RUSTUP_HOME GOMODCACHE
  MISE_DATA_DIR`.split(/\s+/);

/** Java takes the home from the account, not from $HOME. In a container they often differ, or there is no account. */
function accountHome(): string | undefined {
  try {
    return userInfo().homedir;
  } catch {
    return undefined;
  }
}

/** Where Yarn 1 keeps root's cache, unless a variable moves it. */
const ROOTS_YARN_CACHE = "/usr/local/share/.cache/yarn";

export function locator(home: string, env: Variables): Locate {
  const moves: [place: string, to: string][] = [];
  const locate = (place: string): string => {
    const [from, to] = moves.findLast(([from]) => isWithin(place, from)) ?? [];
    return from && to ? to + place.slice(from.length) : expandPath(place, home, home);
  };
  for (const place of [".m2", ".gradle"].filter((place) => !existsSync(join(home, place)))) {
    const other = join(accountHome() ?? home, place);
    if (existsSync(other)) moves.push([place, other]);
  }
  const isRootsHome = process.getuid?.() === 0 && home === accountHome();
  if (isRootsHome && !env.XDG_CACHE_HOME && existsSync(ROOTS_YARN_CACHE)) moves.push([".cache/yarn", ROOTS_YARN_CACHE]);
  for (const [place, variable] of MOVED_BY) {
    // GOPATH is a list, and Go writes to its first entry.
    const [to] = env[variable]?.split(":") ?? [];
    if (to?.startsWith("/")) moves.push([place, expandPath(to, home, home)]);
  }
  for (const [place, file, line] of MOVED_IN) {
    const text = textOfFile(locate(file))?.replace(/<!--[\s\S]*?-->/g, "") ?? "";
    const [, to] = line.exec(text.replace(/\$\{(HOME|user\.home)\}/g, "~")) ?? [];
    if (to && !moves.some(([moved]) => moved === place)) moves.push([place, expandPath(to.trim(), home, home)]);
  }
  moves.sort(([a], [b]) => a.length - b.length);
  return locate;
}

/** The files at those places. A place that is a folder stands for the files in it. */
export function settingsFiles(locate: Locate, places: string[]): [place: string, text: string][] {
  return places.flatMap((place): [string, string][] => {
    if (!existsSync(locate(place))) return [];
    const text = textOfFile(locate(place));
    if (text !== undefined) return [[place, text]];
    const inside = entriesOf(locate(place)).map(({ name }) => join(place, name));
    return settingsFiles(locate, inside);
  });
}

/** Creates the caches of the programs that are installed, or that the script calls, so that a fetch can fill them. */
export function createCaches(locate: Locate, script: string, PATH?: string): void {
  const isUsed = (program: string): boolean => calls(script, program) || Bun.which(program, { PATH }) !== null;
  try {
    for (const { place, programs } of CACHES)
      if (!existsSync(locate(place)) && programs.some(isUsed)) mkdirSync(locate(place), { recursive: true });
    const lock = locate(CARGO_LOCK);
    if (existsSync(dirname(lock))) writeFileSync(lock, "", { flag: "a" });
  } catch {
    // Where the home is read-only, the tool itself says what it lacks.
  }
}

/** What `go env -w` has set. The variable of the same name replaces it. */
export const goFlagsInFile = (locate: Locate): string | undefined =>
  /^GOFLAGS=(.+)/m.exec(textOfFile(locate(".config/go/env")) ?? "")?.[1];
