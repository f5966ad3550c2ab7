// A person's decisions on obligations. Each is checked against the interaction policy before anything is recorded.
import type { Settings } from "../definition/settings.ts";
import { type Act, checkAuthority, isYes } from "../gates/authority.ts";
import { Problem } from "../protocol/errors.ts";
import { isFinished } from "../protocol/execution.ts";
import { freshId } from "../protocol/ids.ts";
import {
  type Closing,
  type Consumer,
  type Disposition,
  MESSAGE_KINDS,
  type Obligation,
  type Opening,
} from "../protocol/regulatory.ts";
import { now } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import type { Regulatory, Unstamped } from "../stores/regulatory.ts";
import { abort } from "./close.ts";
import type { Installation, Using } from "./context.ts";
import { underLease } from "./lease.ts";
import { awaitedBy, holdForReplan, release } from "./release.ts";

export function authorise({ definition, folder }: Settings, by: string, act: Act = {}): void {
  const decision = checkAuthority(definition.interaction.people, by, act);
  if (decision.allowed) return;
  throw new Problem(
    decision.reason,
    `Pass --by with someone who may, or change ${folder}/policies/interaction.json and commit it.`,
  );
}

const alreadyClosed = ({ id, status, successor }: Obligation): Problem =>
  new Problem(
    `${id} is already ${status}, and an obligation never reopens.`,
    successor ? `It went on as ${successor}.` : "See what is open: regulator obligations",
  );

export function assertOpen(obligation: Obligation): void {
  if (obligation.closing) throw alreadyClosed(obligation);
}

/** Throws if someone else has closed it first. */
export function closeOnce(
  regulatory: Regulatory,
  obligation: Obligation,
  closing: Unstamped<Closing>,
  successor?: Unstamped<Opening>,
): void {
  if (!regulatory.close(obligation.id, closing, successor)) throw alreadyClosed(obligation);
}

interface Resolution {
  by: string;
  disposition: Disposition;
  rationale?: string;
  answer?: string;
}

/** Whether a message, such as a person's signal, is what holds the obligation's unit. */
function isHeldByMessage({ concern, holds, blocks, clearedBy }: Obligation): boolean {
  const isMessage = MESSAGE_KINDS.some((kind) => kind === concern);
  return isMessage && blocks && holds === "unit" && clearedBy === undefined;
}

/**
 * A unit that a message holds does not wait on that obligation: it is only vetoed, and would land as it is once the veto
 * lifts. So a decision to redo the work is passed on to it first, as a steer or as a hold for a new contract.
 */
function passOnRework({ units, regulatory }: Stores, obligation: Obligation, resolution: Resolution): void {
  const { id, unit, subject } = obligation;
  const { by, disposition, rationale, answer } = resolution;
  if (!unit || !isHeldByMessage(obligation)) return;
  if (!units.of(unit).exists || isFinished(units.of(unit).unit())) return;
  if (disposition === "replan") holdForReplan(regulatory, unit, id, rationale);
  if (disposition === "rework") units.of(unit).steers.append({ at: now(), by, text: answer || rationale || subject });
}

/** Returns the units that waited on it. One that is busy takes the decision up at its next step. */
export async function resolve(parts: Installation, obligation: Obligation, resolution: Resolution): Promise<string[]> {
  authorise(parts.settings, resolution.by, { resolves: obligation, disposition: resolution.disposition });
  assertOpen(obligation);
  passOnRework(parts.stores, obligation, resolution);
  closeOnce(parts.stores.regulatory, obligation, { ...resolution, status: "resolved" });
  const waiting = parts.stores.units
    .all()
    .filter((unit) => awaitedBy(parts.stores.regulatory, unit)?.id === obligation.id);
  for (const { id } of waiting) {
    await underLease(parts, id, async (records) => {
      release(parts.stores, records);
      const { next } = records.unit();
      if (next.step === "abort") await abort(parts, records, next.reason);
    });
  }
  return waiting.map(({ id }) => id);
}

export const answer = (parts: Installation, obligation: Obligation, by: string, text: string): Promise<string[]> =>
  resolve(parts, obligation, { by, answer: text, disposition: isYes(text) ? "accepted" : "rework" });

export function acknowledge(parts: Installation, obligation: Obligation, by: string, rationale?: string): void {
  authorise(parts.settings, by);
  if (!parts.stores.regulatory.acknowledge(obligation.id, by, rationale)) throw alreadyClosed(obligation);
}

/**
 * Closes the obligation and opens a successor for `consumer`, which holds the same units.
 * Only a person closes that. Returns its id.
 */
export function escalate(
  parts: Using<"settings" | "stores">,
  obligation: Obligation,
  by: string,
  consumer: Consumer,
  rationale?: string,
): string {
  const takesFromS5 = obligation.consumer === "S5" && consumer !== "S5";
  authorise(parts.settings, by, { asS5: takesFromS5 });
  const { status: _status, closing: _closing, successor: _successor, clearedBy: _clearedBy, ...opening } = obligation;
  const id = freshId("ob");
  closeOnce(parts.stores.regulatory, obligation, { status: "escalated", by, rationale }, { ...opening, id, consumer });
  return id;
}
