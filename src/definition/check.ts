// What is wrong with a definition whose files each have the right shape.
import { reasonsOf } from "../gates/decision.ts";
import { checkTool } from "../gates/tools.ts";
import { IDENTITY_FILES, type Profile, type UnitType } from "../protocol/definition.ts";
import { TOOL_EFFECTS } from "../protocol/effects.ts";
import type { Fault } from "../protocol/errors.ts";
import type { Definition } from "./definition.ts";
import { invariantsOf } from "./invariants.ts";

/** What makes a definition unfit to run. It never depends on the date. */
export function definitionFaults(definition: Definition): Fault[] {
  return [
    ...[...definition.profiles.values()].flatMap(profileFaults),
    ...workloadFaults(definition),
    ...budgetFaults(definition),
    ...identityFaults(definition),
  ];
}

const withRemedy = (remedy: string, messages: string[]): Fault[] => messages.map((message) => ({ message, remedy }));

/** What is wrong with granting these tools to the profile. */
function wrongGrants(profile: Profile, tools: string[]): string[] {
  return tools.flatMap((tool) => {
    if (!TOOL_EFFECTS.has(tool)) return [`The ${profile.name} profile is granted ${tool}, which is no tool.`];
    return reasonsOf([checkTool(tool, { ...profile, tools })]);
  });
}

function profileFaults(profile: Profile): Fault[] {
  const messages = wrongGrants(profile, profile.tools);
  if (profile.consent.length > 0 && !profile.tools.includes("ask_human"))
    messages.push(`The ${profile.name} profile has consent prefixes, and no ask_human to ask with.`);
  return withRemedy(`Edit profiles/${profile.name}.json.`, messages);
}

function wrongInUnitType(name: string, type: UnitType, profile: Profile | undefined): string[] {
  if (!profile) return [`The unit type ${name} names the profile ${type.profile}, which does not exist.`];
  const messages = wrongGrants(profile, type.tools);
  const canReport = [...profile.tools, ...type.tools].includes("report_result");
  if (!type.runner && !canReport) messages.push(`A ${name} unit has no report_result to end with.`);
  return messages;
}

function workloadFaults({ workloads, profiles }: Definition): Fault[] {
  const faults: Fault[] = [];
  for (const workload of workloads.values()) {
    for (const [name, type] of Object.entries(workload.unitTypes)) {
      const remedy = `Edit workloads/${workload.name}.json, or profiles/${type.profile}.json.`;
      faults.push(...withRemedy(remedy, wrongInUnitType(name, type, profiles.get(type.profile))));
    }
  }
  return faults;
}

function budgetFaults({ budget, workloads }: Definition): Fault[] {
  const named = Object.keys({ ...budget.budgets.byUnitType, ...budget.models.byUnitType });
  const unknown = named.filter((type) => !workloads.values().some(({ unitTypes }) => unitTypes[type]));
  const messages = unknown.map((type) => `byUnitType names ${type}, which is no unit type.`);
  return withRemedy("Edit policies/budget.json.", messages);
}

function identityFaults(definition: Definition): Fault[] {
  const emptyFiles = IDENTITY_FILES.filter((file) => definition.identity[file].trim() === "");
  const invariants = invariantsOf(definition);
  const repeatedIds = invariants.filter((id, index) => invariants.indexOf(id) !== index);
  return [
    ...emptyFiles.map((file) => ({
      message: `identity/${file} is empty.`,
      remedy: "Restore it from git, or from: regulator definition export DIR",
    })),
    ...repeatedIds.map((id) => ({
      message: `${id} heads two invariants.`,
      remedy: "Renumber one in identity/INVARIANTS.md.",
    })),
  ];
}

export function registryFaults(definition: Definition, today: string): Fault[] {
  const messages: string[] = [];
  for (const { id, limitations, reviewBy } of definition.registry()) {
    if (limitations.length === 0) messages.push(`${id} states no limitation.`);
    if (reviewBy < today) messages.push(`${id} was due for review on ${reviewBy}.`);
  }
  const remedy = "Review it, and edit its record in an exported definition (regulator definition export DIR).";
  return withRemedy(remedy, messages);
}
