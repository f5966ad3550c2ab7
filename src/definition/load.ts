// Reads the definition's files: the seeds, with the project's overrides laid over them.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { IDENTITY_FILES, type IdentityFile, Profile, type UnitType, Workload } from "../protocol/definition.ts";
import { badInput } from "../protocol/errors.ts";
import { isObject, parse, type Schema } from "../protocol/schema.ts";
import { listed } from "../protocol/text.ts";
import { statOf } from "../system/files.ts";
import { parseJson, readInput } from "../system/input.ts";
import { embedded } from "./embed.ts";

/** Text by path, and what to call the folder in a message. */
export interface Source {
  name: string;
  files: Record<string, string>;
}

/** The part of the definition that says how each type of unit is judged. The kernel reads no more. */
export interface Standards {
  identity: Record<IdentityFile, string>;
  profiles: Map<string, Profile>;
  workloads: Map<string, Workload>;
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

/** One file, with each layer's copy laid over the last. */
export function readLayered<T>(schema: Schema<T>, path: string, layers: Source[]): T {
  let value: unknown;
  let source = `${layers[0]?.name}/${path}`;
  for (const { name, files } of layers) {
    if (files[path] === undefined) continue;
    source = `${name}/${path}`;
    value = merge(value, parseJson(files[path], source));
  }
  return parse(schema, value, source, "Correct it, and commit the change.");
}

export const pathsIn = (folder: string, files: Source["files"]): string[] =>
  Object.keys(files).filter((path) => path.startsWith(`${folder}/`));

export function loadStandards(seeds: Source, overrides: Source): Standards {
  const files = { ...seeds.files, ...overrides.files };
  function named<T extends { name: string }>(schema: Schema<T>, folder: string): Map<string, T> {
    const entries = pathsIn(folder, files).map((path): [string, T] => {
      const record = readLayered(schema, path, [seeds, overrides]);
      if (path === `${folder}/${record.name}.json`) return [record.name, record];
      throw badInput(`${path} declares the name "${record.name}".`, "Give the file and its name field the same name.");
    });
    return new Map(entries);
  }
  const identity = Object.fromEntries(IDENTITY_FILES.map((name) => [name, files[`identity/${name}`] ?? ""]));
  return {
    identity: identity as Standards["identity"],
    profiles: named(Profile, "profiles"),
    workloads: named(Workload, "workloads"),
  };
}

export function unitTypeOf(
  { workloads, profiles }: Standards,
  { workload: { name }, unitType }: { workload: { name: string }; unitType: string },
): { type: UnitType; profile: Profile } {
  const workload = workloads.get(name);
  if (!workload) throw badInput(`There is no workload "${name}".`, `Use one of: ${listed([...workloads.keys()])}`);
  const type = workload.unitTypes[unitType];
  const profile = type && profiles.get(type.profile);
  if (type && profile) return { type, profile };
  const types = listed(Object.keys(workload.unitTypes));
  throw badInput(`unitType "${unitType}" is not in the ${name} workload.`, `Use one of: ${types}`);
}
