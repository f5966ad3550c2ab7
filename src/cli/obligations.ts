// Reading, opening and deciding obligations: `obligations`, `obligation …`, `answer`, `signal`, and the proposals of `identity`.
import { isYes } from "../gates/authority.ts";
import type { Installation } from "../loop/context.ts";
import { decideProposal } from "../loop/identity-decisions.ts";
import * as people from "../loop/obligation-decisions.ts";
import { IDENTITY_FILES } from "../protocol/definition.ts";
import { freshId } from "../protocol/ids.ts";
import { Consumer, Disposition, MessageKind, type Obligation, Severity } from "../protocol/regulatory.ts";
import * as s from "../protocol/schema.ts";
import { UnitId } from "../protocol/unit-id.ts";
import type { Stores } from "../stores/index.ts";
import { readInput } from "../system/input.ts";
import { viewObligation, viewUnit } from "../views/model.ts";
import { obligationInFull, obligationText } from "../views/obligation-text.ts";
import { hasEnded, needsPerson } from "../views/states.ts";
import { textAfterId } from "./arguments.ts";
import type { Call } from "./call.ts";

/** Opens the installation, and finds the obligation that the first argument names. */
async function openObligation(call: Call): Promise<{ installation: Installation; obligation: Obligation; by: string }> {
  const installation = await call.open();
  return { installation, obligation: installation.stores.regulatory.find(call.arg), by: call.by(installation) };
}

export async function list(call: Call): Promise<void> {
  const { regulatory } = (await call.open()).stores;
  const obligations = (call.has("all") ? regulatory.all() : regulatory.open()).map(viewObligation);
  call.printResult(obligations, () =>
    obligations.length > 0 ? obligations.map(obligationText).join("\n") : "Nothing waits for you.",
  );
}

export async function show(call: Call): Promise<void> {
  const { obligation } = await openObligation(call);
  const view = viewObligation(obligation);
  call.printResult(view, () => obligationInFull(view, { wholeDetail: true }));
}

function isConsentRefused(obligation: Obligation): boolean {
  if (obligation.concern !== "interaction" || obligation.interaction.kind !== "consent") return false;
  return !isYes(obligation.closing?.answer);
}

/** What became of the obligation and of the units that waited on it, and what to type next. */
function describeOutcome(stores: Stores, id: string, unitsThatWaited: string[]): string {
  const { units, regulatory } = stores;
  const obligation = regulatory.find(id);
  if (obligation.successor) {
    const successor = viewObligation(regulatory.find(obligation.successor));
    return `${id} is ${obligation.status}, and goes on as:\n${obligationText(successor)}`;
  }
  const lines = [`${id} is ${obligation.status}.`];
  if (isConsentRefused(obligation)) lines.push('That is a no: only the answer "yes" is consent.');
  const waited = unitsThatWaited.map((unit) => viewUnit(stores, units.of(unit).unit()));
  const cannotGoOn = waited.filter((unit) => hasEnded(unit) || needsPerson(unit));
  for (const unit of cannotGoOn) lines.push(`${unit.id}: ${unit.reason}`);
  const isNothingToRun = waited.length > 0 && cannotGoOn.length === waited.length;
  if (obligation.blocks && !isNothingToRun) lines.push("To go on: regulator run");
  return lines.join("\n");
}

export async function answer(call: Call): Promise<void> {
  const text = await textAfterId(call);
  const { installation, obligation, by } = await openObligation(call);
  const unitsThatWaited = await people.answer(installation, obligation, by, text);
  call.print(describeOutcome(installation.stores, obligation.id, unitsThatWaited));
}

export async function resolve(call: Call): Promise<void> {
  const disposition = call.checkedFlag("disposition", Disposition);
  const { installation, obligation, by } = await openObligation(call);
  const decision = { by, disposition, rationale: call.flagText("rationale") };
  const unitsThatWaited = await people.resolve(installation, obligation, decision);
  call.print(describeOutcome(installation.stores, obligation.id, unitsThatWaited));
}

export async function acknowledge(call: Call): Promise<void> {
  const { installation, obligation, by } = await openObligation(call);
  people.acknowledge(installation, obligation, by, call.flagText("rationale"));
  call.print(`${obligation.id} is acknowledged. It stays open, with no more reminders.`);
}

export async function escalate(call: Call): Promise<void> {
  const consumer = call.checkedFlag("to", s.defaulted(Consumer, "human"));
  const { installation, obligation, by } = await openObligation(call);
  people.escalate(installation, obligation, by, consumer, call.flagText("rationale"));
  call.print(describeOutcome(installation.stores, obligation.id, []));
}

export async function signal(call: Call): Promise<void> {
  const kind = call.checked(MessageKind, "KIND", call.arg);
  const subject = call.checkedFlag("subject", s.text);
  const severity = call.checkedFlag("severity", Severity);
  const unit = call.checkedFlag("unit", s.optional(UnitId));
  const installation = await call.open();
  const { regulatory, units } = installation.stores;
  if (unit !== undefined && !units.of(unit).exists)
    call.printNotice(`warning: there is no unit ${unit} yet. This applies to it once there is.`);
  const id = freshId("msg");
  const by = call.by(installation) || undefined;
  const opened = regulatory.send({
    id,
    kind,
    from: "outside",
    by,
    unit,
    subject,
    severity,
    detail: call.flagText("detail"),
  });
  if (opened) {
    const obligation = viewObligation(regulatory.find(opened.id));
    call.printResult({ id, obligation }, () => obligationText(obligation));
  } else {
    call.printResult({ id }, () => `Recorded as ${id}. It opens no obligation.`);
  }
}

export async function acceptProposal(call: Call): Promise<void> {
  const file = call.checkedFlag("file", s.oneOf(...IDENTITY_FILES));
  const rationale = call.checkedFlag("rationale", s.text);
  const content = call.checked(s.text, "--from", await readInput(call.checkedFlag("from", s.text)));
  const { installation, obligation: proposal, by } = await openObligation(call);
  await decideProposal(installation, proposal, by, rationale, { file, content });
  call.print(`Committed ${installation.settings.folder}/identity/${file}. ${proposal.id} is resolved.`);
}

export async function rejectProposal(call: Call): Promise<void> {
  const { installation, obligation: proposal, by } = await openObligation(call);
  await decideProposal(installation, proposal, by, call.flagText("rationale"));
  call.print(`${proposal.id} is rejected. Nothing has changed.`);
}
