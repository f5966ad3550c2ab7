// Hears a pull request's reviewers and keeps its body true, through the operator's commands. If a command fails, the
// unit goes on as if there were no such command, and a person is told.
import { checkAuthority } from "../../../gates/authority.ts";
import type { Using } from "../../../loop/context.ts";
import { isLeftToItsAuthor } from "../../../loop/persons-branch.ts";
import { awaitedBy } from "../../../loop/release.ts";
import { Problem } from "../../../protocol/errors.ts";
import type { PullRequest, Steer } from "../../../protocol/execution.ts";
import { parse } from "../../../protocol/schema.ts";
import type { LeasedUnit, UnitRecords } from "../../../stores/units.ts";
import { StoreProblem } from "../../../system/files.ts";
import { parseJson } from "../../../system/input.ts";
import { outputOf } from "../command.ts";
import { Feedback, newSteers } from "../feedback.ts";
import { variablesOf } from "../forge.ts";
import { bodyFileOf, writeBody } from "./body.ts";

type Parts = Using<"repo" | "settings" | "stores">;

/** An error that is not the command's own is thrown on. */
function tellOfFailure({ stores: { home, outbox } }: Parts, unit: string, subject: string, error: unknown): void {
  if (!(error instanceof Problem) || error instanceof StoreProblem) throw error;
  const text = `${unit}: ${subject}: ${error.message}`;
  home.warn(text);
  outbox.tellOfOutage(subject, { text, unit, concern: "landing", command: "regulator run" });
}

/** As `unit steer` does, a comment releases a unit that waits, if its author may decide what the unit waits on. */
function releaseIfCommentedOn({ settings, stores: { regulatory } }: Parts, records: UnitRecords): void {
  const unit = records.unit();
  if (unit.next.step !== "wait") return;
  const awaited = awaitedBy(regulatory, unit);
  if (!awaited || awaited.closing || awaited.holds !== "unit") return;
  const { people } = settings.definition.interaction;
  const answersIt = ({ comment, at, by }: Steer): boolean =>
    comment !== undefined && at > awaited.at && checkAuthority(people, by, { resolves: awaited }).allowed;
  const steer = records.unheard().find(answersIt);
  if (steer)
    regulatory.close(awaited.id, { status: "resolved", by: steer.by, disposition: "rework", rationale: steer.text });
}

async function readFeedback(parts: Parts, script: string, unit: string, url: string): Promise<Feedback | undefined> {
  try {
    const output = await outputOf(script, parts.repo.root, variablesOf(unit, parts.settings.config.base, url));
    return parse(Feedback, parseJson(output, "Its output"), "Its output");
  } catch (error) {
    tellOfFailure(parts, unit, "landing.feedback failed, so reviewers are not heard", error);
    return undefined;
  }
}

/** Runs `landing.feedback`, and turns new comments into steers. That needs no lease. */
export async function hearReviewers(parts: Parts, records: UnitRecords): Promise<Feedback | undefined> {
  const { settings, stores } = parts;
  const script = settings.config.landing.feedback;
  const { id, pullRequest } = records.unit();
  if (!script || pullRequest?.stage !== "open") return undefined;
  const { url = "" } = pullRequest;
  const feedback = await readFeedback(parts, script, id, url);
  // What is said on closing a pull request asks for no more work.
  if (feedback?.state !== "open" || isLeftToItsAuthor(records)) return feedback;
  stores.home.locked(() => {
    const { people } = settings.definition.interaction;
    const steers = newSteers(feedback.comments, stores.home.secrets.redact(url), people, records.steers.all());
    for (const steer of steers) records.steers.append(steer);
  });
  releaseIfCommentedOn(parts, records);
  return feedback;
}

export const isBodyStale = ({ settings }: Parts, { stage, head, described }: PullRequest): boolean =>
  settings.config.landing.update !== undefined && stage === "open" && described !== head;

/** Runs `landing.update`, unless it has already succeeded for this head. */
export async function refreshBody(parts: Parts, records: LeasedUnit, pullRequest: PullRequest): Promise<void> {
  const { repo, settings, stores } = parts;
  const { base, landing } = settings.config;
  if (!landing.update || !isBodyStale(parts, pullRequest)) return;
  try {
    const { title } = await writeBody(repo, stores.home, records.id, pullRequest.head);
    await outputOf(landing.update, repo.root, {
      ...variablesOf(records.id, base, pullRequest.url),
      REGULATOR_TITLE: title,
      REGULATOR_BODY_FILE: bodyFileOf(stores.home, records.id),
    });
    records.apply({ is: "pull-request-changed", pullRequest: { ...pullRequest, described: pullRequest.head } });
  } catch (error) {
    tellOfFailure(parts, records.id, "landing.update failed, so a pull request's body is out of date", error);
  }
}
