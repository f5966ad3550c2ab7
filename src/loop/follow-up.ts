// A person's words about work that has landed become a new unit, which is told what the first one did.
import { workFrom } from "../definition/contracts.ts";
import { commitBefore } from "../landing/commits.ts";
import { commandsOf } from "../protocol/config.ts";
import type { Contract } from "../protocol/contract.ts";
import { stableId } from "../protocol/ids.ts";
import { clip, joined, listed, now, pathsOf } from "../protocol/text.ts";
import { isUnitId } from "../protocol/unit-id.ts";
import type { UnitRecords } from "../stores/units.ts";
import type { Installation } from "./context.ts";
import { checkWork, recordContracts } from "./contract.ts";
import { authorise } from "./obligation-decisions.ts";

const LONGEST_BACKGROUND = 4000;
const MOST_FILES = 100;

/** The id of its contract is what marks a unit as a follow-up. */
export const contractIdFor = (id: string): string => `follow-up-of-${id}`;

async function backgroundOf({ repo }: Installation, first: UnitRecords, fate?: string): Promise<string> {
  const { id, landed = "" } = first.unit();
  const summary = first.lastReport()?.summary;
  const isInThisClone = (await repo.resolve(`${landed}^`)) !== undefined;
  const files = isInThisClone ? pathsOf(await repo.changes(await commitBefore(repo, landed), landed)) : [];
  return joined(
    "\n",
    `This follows up unit ${id}, which landed as ${landed.slice(0, 12)}. Change only what the words above ask for.`,
    fate && `That landing ${fate}, so its change is not in your files: make again what the words need of it.`,
    `Its objective was: ${clip(first.contract().objective, LONGEST_BACKGROUND)}`,
    summary && `It reported: ${clip(summary, LONGEST_BACKGROUND)}`,
    files.length > 0 && `It changed: ${listed(files, MOST_FILES)}`,
  );
}

/** What a follow-up keeps of the first contract. Its decisions and criteria may be the very thing that is to change. */
function inheritedFrom({ settings }: Installation, first: Contract): Partial<Contract> {
  const { unitType, workload, constraintRefs, expectedEvidence } = first;
  // A program takes no instructions, so an agent follows up its work.
  const kind = settings.termsOf(first).type.runner ? {} : { unitType, workload: { name: workload.name } };
  if (commandsOf(settings.config, "run_tests").length > 0) return { ...kind, constraintRefs };
  // With no test command, the first unit's commands are all that can check the work. They pass by now.
  const commands = expectedEvidence.flatMap(({ check, ...criterion }) => {
    if (check?.kind !== "command" || check.hidden) return [];
    return { ...criterion, check: { ...check, failsBefore: false } };
  });
  return { ...kind, constraintRefs, expectedEvidence: commands };
}

function freeIdFor({ stores, history }: Installation, id: string): string {
  const stem = isUnitId(`${id}-follow-up-99`) ? `${id}-follow-up` : stableId("follow-up", id);
  const isTaken = (other: string): boolean => stores.units.of(other).exists || history.landingsOf(other).length > 0;
  let free = stem;
  for (let number = 2; isTaken(free); number++) free = `${stem}-${number}`;
  return free;
}

/**
 * Records a follow-up of the landed unit `id`. If an earlier follow-up is unfinished, that one is returned instead. It is
 * marked `other` if it was begun for other words, and the caller should then steer it with the new ones.
 */
export async function followUpOf(
  parts: Installation,
  id: string,
  by: string,
  words: string,
  /** What became of the landing, if it no longer stands. */
  fate?: string,
): Promise<{ id: string; is: "for-these-words" | "other" }> {
  const { settings, stores, history } = parts;
  authorise(settings, by, { resolves: { id: `a follow-up of unit ${id}`, severity: "blocking", consumer: "human" } });
  const first = stores.units.of(id);
  const objective = stores.home.secrets.redact(`${words.trim()}\n\n${await backgroundOf(parts, first, fate)}`);
  const earlier = stores.units.openContracts().find((open) => open.id === contractIdFor(id));
  if (earlier) return { id: earlier.unitId, is: earlier.objective === objective ? "for-these-words" : "other" };
  await history.catchUp();
  const unitId = freeIdFor(parts, id);
  const provenance = { createdBy: by || undefined, createdAt: now() };
  const draft = { id: contractIdFor(id), objective, provenance, ...inheritedFrom(parts, first.contract()) };
  const work = workFrom(parts, draft, "unit steer", "task", unitId);
  await recordContracts(parts, await checkWork(parts, [work]));
  return { id: unitId, is: "for-these-words" };
}
