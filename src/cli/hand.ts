// Work by hand: `unit start`, `session` and `unit finish`.
import { describeSetupFailure } from "../checks/command.ts";
import { Workspace } from "../checks/workspace.ts";
import { readWork } from "../definition/contracts.ts";
import type { Project } from "../definition/project.ts";
import { LACKS } from "../host/coverage.ts";
import { terminalDispatcher } from "../host/dispatcher.ts";
import { openWorktree, questionOf } from "../loop/attempt.ts";
import type { Loop } from "../loop/context.ts";
import { checkWork, contract } from "../loop/contracting.ts";
import { HAND_LEASE_MS, handIn, takeInHand } from "../loop/hand.ts";
import { insistOnLease } from "../loop/lease.ts";
import { needsAttempt } from "../loop/people.ts";
import { advance } from "../loop/unit.ts";
import { badInput, EXIT, type ExitCode } from "../protocol/errors.ts";
import type { Usage } from "../protocol/execution.ts";
import { Claims } from "../protocol/report.ts";
import { joined, listed } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { statOf } from "../system/files.ts";
import { assertReady, driving, summarise } from "./driving.ts";
import type { Call } from "./invoke.ts";
import { taskFrom } from "./run.ts";

const LACKED = Object.keys(LACKS.hand);

/** Under the lease. A unit that is in mid-attempt or refused afterwards, whatever happened, stays with the person. */
function inHand(
  call: Call,
  project: Project,
  id: string,
  work: (records: LeasedUnit, lost: AbortSignal) => Promise<void>,
): Promise<void> {
  const keep = (records: LeasedUnit): void => {
    if (["session", "route"].includes(records.unit().next.step))
      project.stores.leases.handOver(records.lease, call.by(project), HAND_LEASE_MS);
  };
  return insistOnLease(project, id, (records, lost) => work(records, lost).finally(() => keep(records)), true);
}

/** Verifies and lands what was handed in. If it is refused, says why, and readies a conflict to be resolved. */
async function settle(call: Call, loop: Loop, records: LeasedUnit, lost: AbortSignal): Promise<void> {
  await advance(loop, records, lost, needsAttempt);
  const { next } = records.unit();
  if (next.step !== "route") return;
  const { project } = loop;
  const workspace = new Workspace(project, records.contract());
  const conflicts = await openWorktree(workspace, project.baseRef, { mergeBase: next.failure.cause === "conflict" });
  call.tell(joined("\n", next.failure.detail, conflicts, `Mend it in ${workspace.dir}`));
}

/** A refusal is a failure, though the unit stays with the person. */
function conclude(call: Call, project: Project, id: string, usage: Usage): ExitCode {
  const code = summarise(call, project, [id], usage);
  return project.stores.units.of(id).unit().next.step === "route" ? EXIT.failed : code;
}

/** The unit that `unit start` names: one on record, a contract file, or a new one. */
async function unitToStart(call: Call, project: Project): Promise<string> {
  const { units } = project.stores;
  const isFile = /\.(jsonc?|md)$/.test(call.arg) && statOf(call.arg) && !units.of(call.arg).exists;
  if (!isFile && !call.has("task") && units.ids().some((id) => id.startsWith(call.arg))) return units.find(call.arg).id;
  const objective = call.text("task") ?? `Work by hand on ${call.arg}`;
  const [work, another] = isFile ? await readWork(project, [call.arg]) : [taskFrom(call, project, objective, call.arg)];
  if (!work || another) throw badInput(`${call.arg} must hold exactly one unit.`, "Pass one contract.");
  await contract(project, await checkWork(project, [work]));
  return work.contract.unitId;
}

export async function start(call: Call): Promise<undefined> {
  const project = await call.project();
  await assertReady(call, project, []);
  const id = await unitToStart(call, project);
  await driving(call, project, 1, {}, (loop) =>
    inHand(call, project, id, async (records) => {
      const broken = await (await takeInHand(loop, records, LACKED)).setUp(loop.verifier.runner, loop.signal, true);
      if (broken) call.tell(describeSetupFailure(broken));
    }),
  );
  call.tell(`Work in this folder, or with Pi (regulator session ${id}). Then: regulator unit finish ${id}`);
  return call.say(project.stores.home.path("worktrees", id));
}

export async function session(call: Call): Promise<ExitCode> {
  const project = await call.project();
  const known = project.stores.units.find(call.arg);
  const { id } = known;
  if (!process.stdin.isTTY || !process.stdout.isTTY)
    throw badInput("session needs a terminal.", "Without one, use: regulator run");
  await assertReady(call, project, [known.contract()]);
  const usage = await driving(call, project, 1, { dispatcher: terminalDispatcher }, (loop) =>
    inHand(call, project, id, async (records, signal) => {
      await takeInHand(loop, records, []);
      const unit = records.unit();
      const { next, version, attempts: attempt } = unit;
      const hint = "briefing" in next ? next.briefing.hint : undefined;
      const request = { contract: records.contract(), attempt, lease: records.lease, hint, signal };
      await loop.dispatcher.dispatch({
        ...request,
        onTool: () => {},
        onUsage: (used) => loop.progress.spend(id, used),
      });
      if (!records.report(version, attempt) && !questionOf(project, unit)) return;
      records.update({ next: { step: "verify" } });
      await settle(call, loop, records, signal);
    }),
  );
  const code = conclude(call, project, id, usage);
  return known.unit().next.step === "session" ? EXIT.done : code;
}

export async function finish(call: Call): Promise<ExitCode> {
  const project = await call.project();
  const { id, title, next } = project.stores.units.find(call.arg).unit();
  const changedTests = call.list("changed-test").map((path) => ({ path, reason: "Changed by hand." }));
  const claims = call.checked(Claims, "--summary", { summary: call.text("summary") ?? title, changedTests });
  await assertReady(call, project, []);
  const usage = await driving(call, project, 1, {}, (loop) =>
    inHand(call, project, id, async (records, lost) => {
      if (!["none", "land", "verify"].includes(next.step)) {
        const leftOut = await handIn(records, await takeInHand(loop, records, LACKED), claims);
        if (leftOut.length > 0) call.tell(`Not committed: ${listed(leftOut)}`);
      }
      await settle(call, loop, records, lost);
    }),
  );
  return conclude(call, project, id, usage);
}
