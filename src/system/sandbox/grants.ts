// Decides what a command is given of this machine: paths, the contents of its home, and variables.
import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { entriesOf, namesIn } from "../files.ts";
import {
  type Access,
  type AccessRules,
  accessTo,
  expandPath,
  follow,
  isWithin,
  type Links,
  realPath,
} from "./access.ts";
import type { HomeEntries } from "./home.ts";
import { holdsLogin, withoutLogins, withoutOwnValues } from "./logins.ts";
import { loginsIn, type Machine, writablePaths } from "./machine.ts";
import * as packages from "./packages.ts";

/** What one command asks for. Paths are written as in the settings. */
export interface Asked {
  script: string;
  step: packages.Step;
  read: string[];
  write: string[];
  /** More to write, which gets no link from the command's home. */
  writeUnlinked: string[];
}

/** The places in a home that are always given in a way of their own. */
const MANAGED_PLACES = [...packages.CACHES.map(({ place }) => place), ...packages.BUILD_CACHES, ".gitconfig"];
/** Without it, Maven uses its default place, where the command has its link or its layer. */
const MAVEN_CACHE_SETTING = /<localRepository>[^<]*<\/localRepository>/g;
const OUTSIDE_HOME = /^(\/|\.\.(\/|$))/;

/** A "place" is a path from the home, where a tool keeps something unless it is told otherwise. */
export class Grants {
  readonly rules: AccessRules = new Map();
  readonly links: Links;
  readonly home: HomeEntries = new Map();
  /** The text without its logins of each closed file of settings outside the home, by the file's real path. */
  readonly cleanCopies = new Map<string, string>();
  /** The variables that say where caches and toolchains are. A relative path starts at the command's home. */
  private readonly locations: Record<string, string> = {};
  /** The places of the settings that hold a login, and that this command may therefore not read. */
  private readonly withheld: string[] = [];
  private readonly readable: string[];
  private readonly writable: string[];

  /** A later grant of a path replaces an earlier one, so the order matters. */
  constructor(
    private readonly machine: Machine,
    private readonly asked: Asked,
  ) {
    this.links = new Map(machine.links);
    this.readable = this.expanded(asked.read);
    this.writable = [...writablePaths(machine, asked.write), ...this.expanded(asked.writeUnlinked)];
    this.giveToolchains();
    this.giveCaches();
    this.giveSettings();
    for (const path of this.readable) this.giveToRead(path);
    this.closeLogins();
    this.giveWritable();
    if (![...this.readable, ...this.expanded(asked.write)].includes(machine.root)) this.grant(machine.root, "none");
    for (const path of machine.closed) this.grant(path, "none");
    this.tellLocations();
  }

  /** Gives the real path. */
  grant(path: string, access: Access): string {
    const target = follow(path, this.links);
    this.rules.set(target, access);
    return target;
  }

  /** The variables for a command whose private home is `HOME`. Tools find things at their default places there, unless told. */
  variablesIn(HOME: string, inherited: Record<string, string>): Record<string, string> {
    const leadsOutOfHome = (name: string, value: string): boolean =>
      name.startsWith("GIT_CONFIG") || (packages.MOVING_VARIABLES.includes(name) && value.startsWith("/"));
    const kept = Object.entries(inherited).filter(([name, value]) => !leadsOutOfHome(name, value));
    const locations = Object.entries(this.locations).map(([name, path]) => [name, resolve(HOME, path)]);
    return { ...Object.fromEntries([...kept, ...locations]), HOME, GIT_CONFIG_NOSYSTEM: "1" };
  }

  private expanded(paths: string[]): string[] {
    return paths.map((path) => expandPath(path, this.machine.home, this.machine.root));
  }

  /** Where commands may write, one could have left a link to anything. So nothing there is followed, or granted again. */
  private isWritable(path: string): boolean {
    return this.writable.some((folder) => isWithin(path, folder));
  }

  /** Grants a path, if it exists, and links to it from its place in the command's home. */
  private give(place: string, access: Access, path = this.machine.locate(place)): void {
    if (!existsSync(path)) return;
    const target = this.isWritable(path) ? path : this.grant(path, access);
    if (!OUTSIDE_HOME.test(place)) this.home.set(place, { is: "link", target });
  }

  private giveToolchains(): void {
    const { home, system, toolchains, toolchainLogins } = this.machine;
    for (const path of system) this.rules.set(path, "read");
    // The home may lie in one of the system's folders, such as /opt.
    if (accessTo(realPath(home), this.rules) !== "none") this.grant(home, "none");
    for (const path of toolchains) this.give(relative(realPath(home), path), "read", path);
    for (const path of toolchainLogins) this.rules.set(path, "none");
    for (const place of packages.TOOLS) this.give(place, "read");
  }

  private giveCaches(): void {
    const { step, script } = this.asked;
    const access = step === "fetch" ? "write" : "read";
    this.give(packages.CARGO_LOCK, access);
    for (const cache of packages.CACHES) {
      const path = this.machine.locate(cache.place);
      this.give(cache.place, access);
      if (step === "fetch" || !existsSync(path) || this.isWritable(path)) continue;
      const use = packages.useOf(cache, step, script);
      if (use.is === "empty") this.locations[use.variable] = `.cache/own/${use.variable}`;
      if (use.is === "layer") this.home.set(cache.place, { is: "layer", target: realPath(path), depth: use.depth });
      if (use.is === "unlinked") this.home.delete(cache.place);
    }
  }

  private giveSettings(): void {
    const { locate, toolchainSettings } = this.machine;
    const isFetch = this.asked.step === "fetch";
    for (const [place, text] of packages.settingsFiles(locate, [...packages.SETTINGS, ...toolchainSettings])) {
      const path = locate(place);
      if (this.isWritable(path)) continue;
      const withoutOwn = withoutOwnValues(place, text);
      const isWhole = isFetch || this.readable.includes(path) || (withoutOwn === text && !holdsLogin(text));
      const shown = isWhole ? text : withoutLogins(withoutOwn);
      if (isWhole) this.grant(path, "read");
      else this.withheld.push(place);
      if (!OUTSIDE_HOME.test(place)) this.home.set(place, { is: "file", text: shown.replace(MAVEN_CACHE_SETTING, "") });
      else if (!isWhole) this.cleanCopies.set(realPath(path), shown);
    }
    if (isFetch) for (const place of packages.LOGINS) this.give(place, "read");
  }

  private giveToRead(path: string): void {
    const { home } = this.machine;
    if (!existsSync(path)) return;
    if (accessTo(realPath(path), this.rules) !== "write") this.grant(path, "read");
    if (isWithin(path, home)) this.linkInHome(relative(home, path));
    else if (isWithin(home, path)) this.linkInHome("");
  }

  /** A folder that holds a cache's place is linked entry by entry, so that the home stays writable around the entries. */
  private linkInHome(place: string): void {
    if (this.home.has(place) || MANAGED_PLACES.includes(place)) return;
    const path = join(this.machine.home, place);
    const holdsManagedPlace = place === "" || MANAGED_PLACES.some((managed) => isWithin(managed, place));
    if (holdsManagedPlace) for (const { name } of entriesOf(path)) this.linkInHome(join(place, name));
    else this.home.set(place, { is: "link", target: path });
  }

  /** A login stays closed in a folder that is open, unless `sandbox.read` names that very file. */
  private closeLogins(): void {
    const ofRegistries = this.asked.step === "fetch" ? [] : [...packages.LOGINS, ...this.withheld];
    const logins = [...ofRegistries.map(this.machine.locate), ...this.readable.flatMap(loginsIn)];
    for (const path of logins) if (existsSync(path) && !this.readable.includes(path)) this.grant(path, "none");
  }

  private giveWritable(): void {
    const { home, locate } = this.machine;
    for (const path of this.writable) {
      const target = this.grant(path, "write");
      for (const other of this.rules.keys()) if (other !== target && isWithin(other, target)) this.rules.delete(other);
    }
    for (const path of this.expanded(this.asked.write).filter((path) => isWithin(path, home))) {
      const places = path === home ? namesIn(home) : [relative(home, path)];
      for (const place of places) this.home.set(place, { is: "link", target: locate(place) });
    }
  }

  private tellLocations(): void {
    const { locations } = this;
    const { locate } = this.machine;
    for (const [place, variable] of packages.MOVED_BY) {
      const hasOwnCopy = this.home.get(place)?.is === "layer" || this.withheld.some((file) => isWithin(file, place));
      if (packages.PINNED.includes(variable) && !hasOwnCopy && existsSync(locate(place)))
        locations[variable] = locate(place);
    }
    const jars = locate(".gradle/caches/modules-2");
    if (existsSync(jars) && accessTo(realPath(jars), this.rules) === "read")
      locations.GRADLE_RO_DEP_CACHE = dirname(jars);
    // From a worktree under the home, mise finds the person's settings again, and takes them for a stranger's project.
    locations.MISE_IGNORED_CONFIG_PATHS = locate(".config/mise");
    // For root, Yarn 1 ignores $HOME, and follows only this.
    if (process.getuid?.() === 0) locations.XDG_CACHE_HOME = ".cache";
    if (locations.pnpm_config_store_dir) this.tellPnpmStore(locations.pnpm_config_store_dir);
  }

  /** Unless told where its store is, pnpm makes a new one wherever it cannot link to the old. Before 11 it reads this file. */
  private tellPnpmStore(store: string): void {
    const settings = this.home.get(".config/pnpm/rc");
    const text = settings?.is === "file" ? settings.text : "";
    this.home.set(".config/pnpm/rc", { is: "file", text: `${text}\nstore-dir=${store}\n` });
  }
}
