// Prepares a checkout with the project's setup: first what downloads, then what runs the project's code.

import { startOf } from "../../gates/named-files.ts";
import { isUnder } from "../../gates/paths.ts";
import type { Config, Setup } from "../../protocol/config.ts";
import type { Runner } from "../../system/runner.ts";
import type { CommandPlace } from "./command.ts";
import { type Failure, fetchPart, runStep } from "./fetch.ts";
import { partsOf } from "./fetch-kinds.ts";
import { forkIn } from "./fetch-settings.ts";

export interface SetupPlace extends CommandPlace {
  /** The commit that the checkout's change is for. Unless it is given, that is the tip of the base. */
  onto?: string;
  /** The only paths that the checkout holds, besides setup's inputs. */
  sees?: string[];
}

/**
 * In a repository of several projects, each has its part of setup, such as `(cd api && cargo fetch)`. A project that a
 * command does not see has only its manifests there, so its part may fail for want of its sources.
 */
function isForUnseenProject(part: string, sees?: string[]): boolean {
  const folder = startOf(part);
  if (!sees || !folder) return false;
  return !sees.some((path) => path.includes("*") || isUnder(path, folder) || isUnder(folder, path));
}

async function runParts(
  parts: string[],
  { sees }: SetupPlace,
  run: (part: string) => Promise<Failure>,
): Promise<Failure> {
  for (const part of parts) {
    const failure = await run(part);
    if (failure && !isForUnseenProject(part, sees)) return failure;
  }
  return undefined;
}

async function runFetch(config: Config, runner: Runner, script: string, place: SetupPlace): Promise<Failure> {
  const fork = await forkIn(place.checkout, config, place.onto);
  return runParts(partsOf(script), place, (part) => fetchPart({ config, runner, script: part, place, fork }));
}

export async function runSetup(config: Config, runner: Runner, setup: Setup, place: SetupPlace): Promise<Failure> {
  const failure = setup.fetch === undefined ? undefined : await runFetch(config, runner, setup.fetch, place);
  if (failure || setup.run === undefined) return failure;
  const network = setup.network || config.sandbox.network;
  return runParts(partsOf(setup.run), place, (part) =>
    runStep(config, runner, part, { ...place, network, step: "setup" }),
  );
}

/** Brings the lockfile up to date. */
export async function runLock(config: Config, runner: Runner, { lock }: Setup, place: SetupPlace): Promise<Failure> {
  return lock === undefined ? undefined : runFetch(config, runner, lock, place);
}
