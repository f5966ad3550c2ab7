// Making and checking contracts, without running them: `contract new`, `contract check` and `plan`.
import { join, relative, resolve } from "node:path";
import { idFromText } from "../extras/backlogs/backlog.ts";
import type { Reading } from "../extras/backlogs/read.ts";
import { checkWork } from "../loop/contract.ts";
import { writeDrafts } from "../loop/drafts.ts";
import { type Contract, titleOf } from "../protocol/contract.ts";
import { badInput, EXIT, type ExitCode, Problem } from "../protocol/errors.ts";
import { joined, listed, plural, quoted } from "../protocol/text.ts";
import { table } from "../views/terminal.ts";
import { findUndoneAmong } from "../views/undone-landings.ts";
import type { Call } from "./call.ts";
import { recordWork } from "./record-work.ts";
import { exitCodeFor, printSummary } from "./summary.ts";
import { runUnits } from "./with-loop.ts";
import { describeSkipped, idsLandedAlready, idsOf, readNamedWork, taskFromFlags } from "./work-from-flags.ts";
import { writeNewFiles } from "./write-new-files.ts";

const MOST_SKIPPED_IDS = 20;

const contractTemplate = (objective: string): string => `{
  // Only "objective" is required. The unit's id is this file's name.
  "objective": ${JSON.stringify(objective)},
  // Raise it when you change the contract of a unit that has run.
  "version": 1,
  "dependsOn": [],
  "fixed": [
    // { "id": "f-api", "subject": "the public API", "decision": "It does not change." },
  ],
  "delegated": [
    // { "id": "d-helpers", "subject": "private helpers", "bounds": "No new dependencies." },
  ],
  "unresolved": [
    // { "id": "u-unicode", "subject": "non-ASCII input", "reason": "Not decided.", "handling": "defer" },
  ],
  "expectedEvidence": [
    { "id": "e-tests", "description": "The project's tests pass.", "class": "test" },
    // { "id": "e-works", "class": "command", "check": { "kind": "command", "run": "./try.sh", "failsBefore": true } },
  ],
}
`;

export async function create(call: Call): Promise<void> {
  const content = contractTemplate(call.flagText("task") ?? "Say what must be true when this is done.");
  if (call.arg === "") return call.print(content.trimEnd());
  const path = /\.jsonc?$/.test(call.arg) ? call.arg : `${call.arg}.json`;
  writeNewFiles([{ path, content }]);
  call.print(`Wrote ${path}. Edit it, then: regulator run ${quoted(path)}`);
}

function contractRow(contract: Contract): string[] {
  const { unitId, unitType, dependsOn } = contract;
  const after = dependsOn.length > 0 ? `  (after ${listed(dependsOn)})` : "";
  return [unitId, unitType, titleOf(contract) + after];
}

const contractsTable = (contracts: Contract[]): string => table(contracts.map(contractRow));

/** The units that a run would hold for a person: those whose tasks raise a question, or have gone. */
function unitsToHold({ work, gone }: Reading): { id: string; why: string }[] {
  const held: { id: string; why: string }[] = [];
  for (const { contract, question } of work) if (question) held.push({ id: contract.unitId, why: question });
  for (const [id, how] of gone) held.push({ id, why: `Its task ${how}` });
  return held;
}

export async function check(call: Call): Promise<void> {
  const installation = await call.open();
  const reading = await readNamedWork(call, installation);
  if (!reading) throw badInput("WORK is missing.", "Name a file or a folder, or - for standard input.");
  await checkWork(installation, reading.work);
  const contracts = reading.work.map(({ contract }) => contract);
  const held = unitsToHold(reading);
  const undone = await findUndoneAmong(installation, idsOf(reading));
  call.printResult({ contracts, skipped: reading.skipped, landed: idsLandedAlready(reading), held }, () =>
    joined(
      "\n",
      contractsTable(contracts),
      ...describeSkipped(reading, undone, MOST_SKIPPED_IDS),
      ...held.map(({ id, why }) => `Held for a person: ${id}. ${why}`),
      `${plural(contracts.length, "valid contract")}.`,
    ),
  );
}

export async function plan(call: Call): Promise<ExitCode> {
  const installation = await call.open();
  const { repo, stores } = installation;
  const goal = call.arg.trim();
  const id = `plan-${idFromText(goal)}`;
  const out = call.flagText("out") ?? join("plans", id);
  await recordWork(call, installation, [taskFromFlags(call, installation, { objective: goal, unitType: "plan" }, id)]);
  const records = stores.units.of(id);
  records.setDraftsFolder(relative(repo.root, resolve(out)) || ".");

  const usage = await runUnits(call, installation, [id], {});
  if (exitCodeFor(stores, [id]) !== EXIT.done) {
    call.printNotice(`Once it is released, regulator run goes on, and writes the drafts to ${out}.`);
    return printSummary(call, stores, [id], usage);
  }

  const contracts = records.drafts();
  if (!contracts)
    throw new Problem("The plan ended without drafting a contract.", `See why: regulator unit show ${id}`);
  const [fileInTheWay] = writeDrafts(repo.root, records);
  if (fileInTheWay) throw badInput(`${fileInTheWay} already exists.`, "Move it, or choose another place with --out.");
  const nextStep = `Nothing has run. Review the drafts, then: regulator run ${quoted(out)}`;
  call.printResult({ out, contracts }, () => `${contractsTable(contracts)}\n\n${nextStep}`);
  return EXIT.done;
}
