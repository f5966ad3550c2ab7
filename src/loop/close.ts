// A verified unit lands, says what it was unsure of, and closes.

import { exemptPaths } from "../checks/criteria.ts";
import type { Project } from "../definition/project.ts";
import { isReadOnly } from "../gates/paths.ts";
import { quoted } from "../gates/release.ts";
import type { Contract } from "../protocol/contract.ts";
import { messageOf } from "../protocol/errors.ts";
import type { Report } from "../protocol/report.ts";
import { clip, joined, oneLine, printable, stableId } from "../protocol/text.ts";
import { type LeasedUnit, titleOf } from "../stores/units.ts";
import { StoreProblem } from "../system/files.ts";
import { Worktree } from "../system/worktree.ts";
import { retire } from "./abort.ts";
import { block } from "./attempt.ts";
import type { Loop } from "./context.ts";
import type { Delay } from "./landing.ts";
import { raiseReportSignals, sendFinding } from "./signals.ts";
import { vetoOn } from "./standing.ts";

/** A summary is quoted wherever git or a forge could take a line of it for a trailer or the end of the message. */
function mergeMessage(contract: Contract, { summary }: Report): string {
  const body = clip(printable(summary).trim(), 8000).replace(/^(?=[ \t]*(\w+-[\w-]+[ \t]*:|---))/gm, "> ");
  const trailers = `Regulator-Unit: ${contract.unitId}\nRegulator-Contract: ${oneLine(contract.id)} v${contract.version}`;
  return [oneLine(`Land: ${titleOf(contract)}`, 100), body, trailers].join("\n\n");
}

function delay({ stores: { regulatory } }: Project, records: LeasedUnit, { subject, detail }: Delay): void {
  const { id: unit, attempts: attempt } = records.unit();
  const earlier = regulatory.of(unit).filter(({ concern }) => concern === "landing");
  const id =
    earlier.find((o) => !o.closing && o.subject === subject)?.id ?? stableId("ob", "landing", unit, earlier.length);
  regulatory.clear((o) => earlier.includes(o) && o.id !== id, "The landing now waits for something else.");
  regulatory.raise({ id, concern: "landing", clearedBy: "landing", unit, attempt, subject, detail });
  records.update({ next: { step: "land", obligation: id }, reason: subject });
}

async function close({ project, progress }: Loop, records: LeasedUnit, report: Report, landed?: string): Promise<void> {
  const { id, revision } = records.unit();
  records.fenced(() => raiseReportSignals(project, report));
  project.stores.regulatory.clear((o) => o.unit === id && o.clearedBy === "landing", "It landed.", "fixed");
  const kept = await retire(project, records, revision).catch((error) => {
    if (error instanceof StoreProblem) throw error;
    // The work is on the base, so nothing that goes wrong here may send the unit back.
    progress.note(`its worktree could not be removed: ${messageOf(error)}`, id);
    return undefined;
  });
  records.update({ status: "closed", next: { step: "none" }, landed, reason: undefined });
  const done = landed ? `landed on ${project.config.base} as ${landed.slice(0, 8)}` : "closed, with nothing to merge";
  progress.note(joined("; ", done, kept && `what was left out is kept at ${kept}`), id);
}

/** A merge would bring back commits that a person took off the base. They are asked, once. */
async function askAboutRewrite(project: Project, records: LeasedUnit): Promise<boolean> {
  const { config, repo, stores } = project;
  const worktree = new Worktree(repo, records.id);
  const dropped = await worktree.droppedBase(project.baseRef);
  const id = stableId("ob", "rewritten", records.id, dropped);
  if (!dropped || stores.regulatory.latest(id)?.closing) return false;
  const subject = `${config.base} was rewritten, and this unit would bring back commits that it dropped`;
  const rebase = `git -C ${quoted(worktree.dir)} rebase --onto ${quoted(config.base)} ${dropped.slice(0, 12)}`;
  const detail = `To leave them out, first run: ${rebase}\nOnce this is resolved, its branch is checked again and lands.`;
  stores.regulatory.raise({ id, concern: "landing", unit: records.id, subject, detail });
  records.update({ status: "blocked", next: { step: "wait", obligation: id, briefing: {} }, reason: subject });
  return true;
}

/** Says whether the unit may take another step in this run. */
export async function land(loop: Loop, records: LeasedUnit, signal: AbortSignal): Promise<boolean> {
  const { project, progress } = loop;
  const { leases, regulatory } = project.stores;
  const unit = records.unit();
  const contract = records.contract();
  const report = records.lastReport();
  if (!report || !unit.revision) throw new Error(`Unit ${unit.id} has no verified report to land.`);
  if (isReadOnly(project.termsOf(contract).profile) && project.enforces("scope")) {
    await close(loop, records, report);
    return false;
  }

  if (await askAboutRewrite(project, records)) return false;
  progress.step(unit, "landing");
  const outcome = await loop.queue.submit({
    contract,
    attempt: unit.attempts,
    revision: unit.revision,
    message: project.secrets.redact(mergeMessage(contract, report)),
    changesTests:
      report.changedTests.length + exemptPaths(contract).length > 0 || unit.accepted.includes("inherited-tests"),
    signal,
    mayLand: () => !signal.aborted && leases.holds(records.lease) && !vetoOn(project, contract, "close"),
  });
  switch (outcome.is) {
    case "landed":
      await close(loop, records, report, outcome.commit);
      return false;
    case "delayed":
      records.fenced(() => delay(project, records, outcome));
      progress.note(`verified, and waits to land: ${outcome.subject}`, unit.id);
      return false;
    case "refused": {
      const { cause, detail } = outcome.failure;
      const subject = "It conflicts with the base";
      regulatory.clear((o) => o.unit === unit.id && o.clearedBy === "landing", "A later trial failed.");
      if (cause === "conflict")
        sendFinding(project, unit, { kind: "coordination-signal", from: "S2", subject, detail });
      block(records, outcome.failure);
      return true;
    }
    case "withdrawn":
      return false;
  }
}
