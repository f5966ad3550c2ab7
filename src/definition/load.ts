// The definition: the seeds, with the project's overrides laid over them.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { IDENTITY_FILES, type IdentityFile, Profile, RegistryRecord, Workload } from "../protocol/definition.ts";
import { badInput } from "../protocol/errors.ts";
import { BudgetPolicy, InteractionPolicy, RecoveryPolicy, RoutingPolicy } from "../protocol/policies.ts";
import { isObject, parse, type Schema } from "../protocol/schema.ts";
import { statOf } from "../system/files.ts";
import { parseJson, readInput } from "../system/input.ts";
import { embedded } from "./embed.ts";

/** Text by path, and what to call the folder in a message. */
export interface Source {
  name: string;
  files: Record<string, string>;
}

export interface Definition {
  /** `embedded`, or the folder that replaced it. */
  source: string;
  identity: Record<IdentityFile, string>;
  recovery: RecoveryPolicy;
  budget: BudgetPolicy;
  routing: RoutingPolicy;
  interaction: InteractionPolicy;
  profiles: Map<string, Profile>;
  workloads: Map<string, Workload>;
  /** Read on demand: a run seldom needs it. */
  registry(): RegistryRecord[];
}

export const isDefinitionFile = (path: string): boolean =>
  /^(identity\/[^/]+\.md|(policies|profiles|workloads|registry)\/[^/]+\.json)$/.test(path);

export async function seedsFrom(dir: string | undefined): Promise<Source> {
  if (dir === undefined) return { name: "embedded", files: embedded("seeds") };
  if (!statOf(join(dir, "policies"))) {
    throw badInput(`${dir} is not a definition.`, `Write one there: regulator definition export ${dir}`);
  }
  const paths = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter(isDefinitionFile).sort();
  const entries = await Promise.all(paths.map(async (path) => [path, await readInput(join(dir, path))]));
  return { name: dir, files: Object.fromEntries(entries) };
}

/** Objects merge recursively; anything else replaces. */
export function merge(under: unknown, over: unknown): unknown {
  if (!isObject(under) || !isObject(over)) return over === undefined ? under : over;
  const own = Object.entries(over).map(([key, value]) => [key, merge(under[key], value)]);
  return { ...under, ...Object.fromEntries(own) };
}

export function loadDefinition(seeds: Source, overrides: Source): Definition {
  function read<T>(schema: Schema<T>, path: string, layers = [seeds, overrides]): T {
    let [value, source] = [undefined as unknown, `${seeds.name}/${path}`];
    for (const { name, files } of layers) {
      if (files[path] === undefined) continue;
      source = `${name}/${path}`;
      value = merge(value, parseJson(files[path], source));
    }
    return parse(schema, value, source, "Correct it, and commit the change.");
  }

  const pathsIn = (folder: string, files: Source["files"]): string[] =>
    Object.keys(files).filter((path) => path.startsWith(`${folder}/`));

  function named<T extends { name: string }>(schema: Schema<T>, folder: string): Map<string, T> {
    const entries = pathsIn(folder, { ...seeds.files, ...overrides.files }).map((path): [string, T] => {
      const record = read(schema, path);
      if (path === `${folder}/${record.name}.json`) return [record.name, record];
      throw badInput(`${path} declares the name "${record.name}".`, "Give the file and its name field the same name.");
    });
    return new Map(entries);
  }

  const policies = ["recovery", "budget", "routing", "interaction"].map((name) => `policies/${name}.json`);
  const stray = pathsIn("policies", overrides.files).find((path) => !policies.includes(path));
  if (stray) throw badInput(`${overrides.name}/${stray} is no policy.`, `Name it one of: ${policies.join(", ")}`);

  const identityOf = (name: string): string =>
    overrides.files[`identity/${name}`] ?? seeds.files[`identity/${name}`] ?? "";
  return {
    source: seeds.name,
    identity: Object.fromEntries(IDENTITY_FILES.map((name) => [name, identityOf(name)])) as Definition["identity"],
    recovery: read(RecoveryPolicy, "policies/recovery.json"),
    budget: read(BudgetPolicy, "policies/budget.json"),
    routing: read(RoutingPolicy, "policies/routing.json"),
    interaction: read(InteractionPolicy, "policies/interaction.json"),
    profiles: named(Profile, "profiles"),
    workloads: named(Workload, "workloads"),
    registry: () => pathsIn("registry", seeds.files).map((path) => read(RegistryRecord, path, [seeds])),
  };
}

export const invariantsOf = ({ identity }: Definition): string[] =>
  [...identity["INVARIANTS.md"].matchAll(/^## +(INV-\d+)/gm)].map(([, id = ""]) => id);
