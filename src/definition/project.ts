// A repository with regulator installed: its committed settings, read once, and its stores.
import { join } from "node:path";
import { consentedPrefixes } from "../gates/authority.ts";
import { FOLDERS, type Grant, grantFor } from "../gates/paths.ts";
import type { Suite } from "../protocol/config.ts";
import { Config, commandsOf } from "../protocol/config.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Profile, Switch, UnitType } from "../protocol/definition.ts";
import { badInput } from "../protocol/errors.ts";
import type { Ceiling } from "../protocol/policies.ts";
import { parse } from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import { Home } from "../stores/files.ts";
import { openStores, refuseNewerFormat, type Stores } from "../stores/index.ts";
import { parseJson, textOf } from "../system/files.ts";
import { Secrets } from "../system/redact.ts";
import { Repo, type Tip } from "../system/repo.ts";
import { type Definition, isDefinitionFile, loadDefinition, type Source, seedsFrom } from "./load.ts";
import { canaries, keyVariables } from "./secrets.ts";

export interface ProjectOptions {
  cwd: string;
  /** A folder that replaces the embedded definition. */
  definition?: string;
  warn(message: string): void;
  /** Set by an eval, and by nothing else. */
  off?: Switch[];
}

/** What a contract runs under. */
export interface Terms {
  type: UnitType;
  profile: Profile;
  ceiling: Ceiling;
  route: string[];
  /** The suites that the unit can run itself. */
  runnable: Suite[];
}

/** The files of `regulator/` or `vsm/` at `HEAD`, or nothing before `init`. */
export async function committedFolder(repo: Repo): Promise<Source | undefined> {
  const listing = await repo.git.attempt(["ls-tree", "-r", "-z", "--name-only", "HEAD", "--", ...FOLDERS]);
  if (listing.code !== 0) {
    throw badInput("This repository has no commit.", 'Make one: git add -A && git commit -m "Start"');
  }
  const paths = listing.stdout.toString().split("\0");
  const [name, other] = FOLDERS.filter((folder) => paths.includes(`${folder}/config.json`));
  if (other) throw badInput(`Both ${name}/ and ${other}/ hold a config.json.`, "Remove one, and commit that.");
  if (!name) return undefined;
  const inFolder = paths.filter((path) => path.startsWith(`${name}/`)).map((path) => path.slice(name.length + 1));
  const wanted = inFolder.filter((path) => path === "config.json" || isDefinitionFile(path));
  const blobs = await repo.blobs(wanted.map((path) => `HEAD:${name}/${path}`));
  const texts = await Promise.all(wanted.map((path, index) => textOf(blobs[index] ?? new Blob(), `${name}/${path}`)));
  return { name, files: Object.fromEntries(wanted.map((path, index) => [path, texts[index] ?? ""])) };
}

export function readConfig(json: unknown, source: string): Config {
  refuseNewerFormat(json, source);
  return parse(Config, json, source, "Correct it, and commit the change.");
}

export class Project {
  private constructor(
    readonly repo: Repo,
    /** `regulator` or `vsm`. */
    readonly folder: string,
    readonly config: Config,
    readonly definition: Definition,
    readonly stores: Stores,
    readonly secrets: Secrets,
    private readonly off: Switch[],
  ) {}

  static async open({ cwd, definition: dir, warn, off = [] }: ProjectOptions): Promise<Project> {
    const repo = await Repo.find(cwd);
    const [folder, seeds, envFiles] = await Promise.all([
      committedFolder(repo),
      seedsFrom(dir),
      repo.git.fields(["ls-files", "-z", "--", "*.env", "*.env.*"]),
    ]);
    if (!folder) throw badInput("regulator is not installed at this commit.", "Install it: regulator init");
    const source = `${folder.name}/config.json`;
    const config = readConfig(parseJson(folder.files["config.json"] ?? "", source), source);
    const definition = loadDefinition(seeds, folder);
    const secrets = off.includes("canary-watch") ? new Secrets() : await canaries(repo.root, envFiles, config);
    const home = new Home(join(repo.root, ".regulator"), secrets, warn);
    const stores = openStores(home, definition.routing, repo.userName ?? "", definition.source);
    return new Project(repo, folder.name, config, definition, stores, secrets, off);
  }

  enforces(regulator: Switch): boolean {
    return !this.off.includes(regulator);
  }

  get keyVariables(): string[] {
    return keyVariables(this.config);
  }

  get baseRef(): string {
    return `refs/heads/${this.config.base}`;
  }

  mergeBaseOf(revision: string): Promise<string> {
    return this.repo.git.run(["merge-base", this.baseRef, revision]);
  }

  async base(): Promise<Tip> {
    const { base } = this.config;
    const tip = await this.repo.tipOf(base);
    if (tip) return tip;
    throw badInput(`The base branch ${base} does not exist here.`, "Create it: regulator init");
  }

  termsOf({ workload: wanted, unitType }: Pick<Contract, "workload" | "unitType">): Terms {
    const { workloads, profiles, budget } = this.definition;
    const workload = workloads.get(wanted.name);
    if (!workload)
      throw badInput(`There is no workload "${wanted.name}".`, `Use one of: ${listed([...workloads.keys()])}`);
    const type = workload.unitTypes[unitType];
    const profile = type && profiles.get(type.profile);
    if (!type || !profile) {
      const types = listed(Object.keys(workload.unitTypes));
      throw badInput(`unitType "${unitType}" is not in the ${workload.name} workload.`, `Use one of: ${types}`);
    }
    const suites: Suite[] = ["run_tests", "run_checks"];
    return {
      type,
      profile: { ...profile, tools: [...profile.tools, ...type.tools] },
      ceiling: { ...budget.budgets.default, ...budget.budgets.byUnitType[unitType] },
      route: budget.models.byUnitType[unitType] ?? this.config.models,
      runnable: suites.filter((suite) => profile.tools.includes(suite) && commandsOf(this.config, suite).length > 0),
    };
  }

  grantOf(contract: Contract): Grant {
    const { profile } = this.termsOf(contract);
    const asked = profile.consent.length > 0 ? this.stores.regulatory.of(contract.unitId) : [];
    return grantFor(profile, this.config, this.folder, consentedPrefixes(asked, contract.version));
  }
}
