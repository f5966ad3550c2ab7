// The whole definition: the standards that the kernel reads, the policies and the registry.

import { badInput } from "../protocol/errors.ts";
import { BudgetPolicy, InteractionPolicy, RecoveryPolicy, RoutingPolicy } from "../protocol/policies.ts";
import { RegistryRecord } from "../protocol/registry.ts";
import { loadStandards, pathsIn, readLayered, type Source, type Standards } from "./load.ts";
import { refuseRepeatedSettings } from "./repeated-keys.ts";

export interface Definition extends Standards {
  /** `embedded`, or the folder that replaced it. */
  source: string;
  recovery: RecoveryPolicy;
  budget: BudgetPolicy;
  routing: RoutingPolicy;
  interaction: InteractionPolicy;
  /** Read on demand: a run seldom needs it. */
  registry(): RegistryRecord[];
}

export function loadDefinition(seeds: Source, overrides: Source): Definition {
  const policies = ["recovery", "budget", "routing", "interaction"].map((name) => `policies/${name}.json`);
  const stray = pathsIn("policies", overrides.files).find((path) => !policies.includes(path));
  if (stray) throw badInput(`${overrides.name}/${stray} is no policy.`, `Name it one of: ${policies.join(", ")}`);
  const layers = [seeds, overrides];
  if (seeds.name !== "embedded") refuseRepeatedSettings(seeds);
  refuseRepeatedSettings(overrides);
  return {
    source: seeds.name,
    recovery: readLayered(RecoveryPolicy, "policies/recovery.json", layers),
    budget: readLayered(BudgetPolicy, "policies/budget.json", layers),
    routing: readLayered(RoutingPolicy, "policies/routing.json", layers),
    interaction: readLayered(InteractionPolicy, "policies/interaction.json", layers),
    ...loadStandards(seeds, overrides),
    registry: () => pathsIn("registry", seeds.files).map((path) => readLayered(RegistryRecord, path, [seeds])),
  };
}
