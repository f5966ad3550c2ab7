// Records units under their contracts. Everything is checked before anything is written.
import { checkSet, type Work } from "../definition/contracts.ts";
import type { Project } from "../definition/project.ts";
import type { Contract } from "../protocol/contract.ts";
import { badInput } from "../protocol/errors.ts";
import { type LeasedUnit, titleOf } from "../stores/units.ts";
import { branchOf } from "../system/repo.ts";
import { isOwedBy } from "./abort.ts";
import { endAttempt } from "./attempt.ts";
import { insistOnLease } from "./lease.ts";

const REPLANNED = "The contract has changed since the last attempt. Any files are as that attempt left them.";

/** The contract to replan an existing unit under, or nothing if the unit simply continues. */
function revisionOf({ stores }: Project, { contract, source, form }: Work): Contract | undefined {
  const records = stores.units.of(contract.unitId);
  const { id, status, version } = records.unit();
  const stored = records.contract();
  if (Bun.deepEquals(stored, form === "contract" ? contract : { ...contract, version })) return undefined;
  if (status === "closed" && form === "markdown") {
    stores.home.warn(`${source}: unit ${id} has closed, so the change to its text is not run. Make it a new item.`);
    return undefined;
  }
  if (status === "closed")
    throw badInput(`${source}: unit ${id} has closed under another contract.`, "Give the new work a new id.");
  if (form !== "contract") return { ...contract, version: version + 1 };
  if (contract.version > version) return contract;
  const remedy = `A contract never changes. To replan the unit, set "version": ${version + 1}.`;
  throw badInput(`${source}: unit ${id} is recorded under version ${version}, and this differs from it.`, remedy);
}

function replan({ stores: { regulatory } }: Project, records: LeasedUnit, contract: Contract): void {
  const { id, next, attempts } = records.unit();
  // First, so that a crash cannot leave the new version held by what the old one owed.
  regulatory.clear(
    (o) => isOwedBy(id, o) || (o.concern === "recovery-decision" && o.affectedUnits?.includes(id) === true),
    `Unit ${id} was replanned as version ${contract.version}.`,
  );
  const briefing = attempts > 0 ? { hint: REPLANNED, mergeBase: true } : {};
  // A question to a person outlives the contract that it was asked under.
  const asking = next.step === "wait" && regulatory.latest(next.obligation)?.interaction;
  endAttempt(records, "interrupted", "The unit was replanned.");
  records.saveContract(contract);
  records.saveChurn({ files: {} });
  records.update({
    status: "contracted",
    version: contract.version,
    title: titleOf(contract),
    spent: 0,
    accepted: [],
    next: asking ? { ...next, briefing } : { step: "dispatch", briefing },
    revision: undefined,
    reason: undefined,
  });
}

/** Units that simply continue are in neither list. */
export interface CheckedWork {
  fresh: Contract[];
  replans: Contract[];
}

/** Throws if this work could not be recorded. */
export async function checkWork(project: Project, work: Work[]): Promise<CheckedWork> {
  const { units } = project.stores;
  checkSet(project, work);
  const branches = new Set(
    (await project.repo.git.run(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/unit"])).split("\n"),
  );
  const [fresh, replans]: [Contract[], Contract[]] = [[], []];
  for (const item of work) {
    const { unitId } = item.contract;
    if (units.of(unitId).exists) replans.push(...[revisionOf(project, item) ?? []].flat());
    else {
      const taken = ["unit", branchOf(unitId)].find((name) => branches.has(name));
      const remedy = `Rename that branch (git branch -m ${taken} NEW-NAME), or give the unit another id.`;
      if (taken) throw badInput(`${item.source}: the branch ${taken} is in the way of unit ${unitId}.`, remedy);
      fresh.push(item.contract);
    }
  }
  return { fresh, replans };
}

export async function contract(project: Project, { fresh, replans }: CheckedWork): Promise<void> {
  for (const next of replans)
    await insistOnLease(project, next.unitId, async (records) => replan(project, records, next));
  for (const next of fresh) project.stores.units.create(next);
}
