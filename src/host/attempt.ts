// One attempt at a unit, from top to bottom. Its parts are in attempt/, and attempt/calls.ts takes each tool call.
import { describeSetupFailure } from "../gates/runs.ts";
import type { DispatchRequest } from "../protocol/dispatch.ts";
import { THINKING } from "../protocol/events.ts";
import { joined } from "../protocol/text.ts";
import { open } from "../worktree/open.ts";
import { installPackages, noteOutput } from "../worktree/setup.ts";
import { snapshot } from "../worktree/snapshot.ts";
import { ToolCalls } from "./attempt/calls.ts";
import { type Briefing, Conversation } from "./attempt/conversation.ts";
import { type Attempt, beginAttempt, finishAttempt, termsFor } from "./attempt/parts.ts";
import { sessionOf } from "./attempt/session-of.ts";
import { taskOf } from "./prompt/contract.ts";
import { isIdentityCut, LONGEST_IDENTITY } from "./prompt/identity.ts";
import { systemPrompt } from "./prompt/system.ts";
import type { Session } from "./session.ts";
import { toolsFor } from "./tools/index.ts";
import type { Workshop } from "./workshop.ts";

/** Does the work. An agent is given only the session. A program or a revert, which has no model, uses the attempt. */
type Drive = (session: Session, attempt: Attempt) => Promise<void>;

/** Returns once nothing is running. `isAttended` lifts the limit on time, for a person at the terminal. */
export async function runAttempt(
  workshop: Workshop,
  request: DispatchRequest,
  drive: Drive,
  { isAttended = false } = {},
): Promise<void> {
  const terms = termsFor(workshop, request);
  if (isAttended) terms.ceiling = { ...terms.ceiling, wallClockMs: Infinity };
  const attempt = beginAttempt(workshop, request, terms, "author");
  const calls = new ToolCalls(attempt, toolsFor(attempt, request.judge));
  try {
    const briefing = await attempt.meter.offTheClock(async () => {
      const setupFailure = await prepareWorktree(attempt);
      return writeBriefing(attempt, request, setupFailure);
    });
    const session = sessionOf(attempt, calls, new Conversation(attempt, briefing));
    if (!attempt.recorder.hasEnded) await drive(session, attempt);
  } finally {
    await finishAttempt(attempt, calls.allFinished);
    await attempt.access.removeTempFolder();
  }
  attempt.recorder.throwIfWriteFailed();
  await commitUnreportedWork(attempt);
}

/** Opens the worktree and installs its dependencies. If that fails, returns what to tell the model. */
async function prepareWorktree({ workshop, workspace, recorder }: Attempt): Promise<string | undefined> {
  await open(workspace);
  // A read-only unit runs nothing, so it needs nothing installed.
  if (workspace.grant.readOnly) return undefined;
  await noteOutput(workspace, workshop.verifier, recorder.signal);
  const failedRun = await installPackages(workspace, workshop.runner, recorder.signal);
  if (!failedRun) return undefined;
  const failure = describeSetupFailure(failedRun);
  // With no commit of the unit's to blame, setup is broken for every unit.
  const hasNoCommits = await workshop.base.contains(workspace.ref);
  if (hasNoCommits) recorder.fail("environment", failure, { shared: true });
  return failure;
}

async function writeBriefing(attempt: Attempt, request: DispatchRequest, setupFailure?: string): Promise<Briefing> {
  const { workshop, contract, number, workspace, recorder, handover } = attempt;
  const { secrets } = workshop.stores.home;
  if (isIdentityCut(workshop.settings.definition)) {
    const subject = `The identity files are longer than ${LONGEST_IDENTITY} characters, and were cut.`;
    recorder.send({ kind: "operational-signal", from: "S1", severity: "advisory", subject });
  }
  const opening = joined(
    "\n",
    `Unit ${contract.unitId}, attempt ${number}`,
    request.hint ?? taskOf(contract),
    request.notes,
    await handover.takeOver(workspace),
    setupFailure,
  );
  const briefing = {
    systemPrompt: secrets.redact(await systemPrompt(workshop, contract, workspace.grant)),
    opening: secrets.redact(opening),
  };
  recorder.transcribe({ role: "system", content: briefing.systemPrompt });
  recorder.announce(THINKING);
  return briefing;
}

/** A copy of the repository has the branch and not the worktree. Work that cannot be committed stays in the worktree. */
async function commitUnreportedWork({ records, contract, number, workspace }: Attempt): Promise<void> {
  const hasReported = records.report(contract.version, number) !== undefined;
  if (!hasReported) await Promise.allSettled([snapshot(workspace)]);
}
