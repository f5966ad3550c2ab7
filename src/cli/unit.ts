// One unit's steps, taken one at a time.
import { readWork } from "../definition/contracts.ts";
import type { Project } from "../definition/project.ts";
import { abort as abortNow } from "../loop/abort.ts";
import { insistOnLease } from "../loop/lease.ts";
import { abortUnit, accept as acceptCriterion, auditAgain, needsAttempt } from "../loop/people.ts";
import { route as routeFailure } from "../loop/route.ts";
import { advance } from "../loop/unit.ts";
import { badInput, EXIT, type ExitCode, Problem } from "../protocol/errors.ts";
import type { Unit } from "../protocol/execution.ts";
import { listed } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import { viewObligation } from "../views/model.ts";
import { obligationText } from "../views/text.ts";
import { assertReady, driving, summarise } from "./driving.ts";
import type { Call } from "./invoke.ts";
import { takeOn } from "./run.ts";

async function named(call: Call): Promise<[Project, string]> {
  const project = await call.project();
  return [project, project.stores.units.find(call.arg).id];
}

async function takeOneOn(call: Call, project: Project, path: string): Promise<string> {
  const work = await readWork(project, [path]);
  if (work.length !== 1)
    throw badInput(`${path} holds ${work.length} units, and this takes one.`, `Use: regulator run ${path}`);
  return (await takeOn(call, project, work))[0] ?? "";
}

export async function dispatch(call: Call): Promise<ExitCode> {
  const project = await call.project();
  const id = await takeOneOn(call, project, call.arg);
  let attempted = false;
  const isOver = (unit: Unit): boolean => {
    attempted ||= unit.next.step === "verify";
    return attempted && needsAttempt(unit);
  };
  const usage = await driving(call, project, 1, {}, (loop) =>
    insistOnLease(project, id, (records, lost) => advance(loop, records, lost, isOver)),
  );
  return summarise(call, project, [id], usage);
}

export async function route(call: Call): Promise<ExitCode> {
  const [project, id] = await named(call);
  const work = async (records: LeasedUnit): Promise<ExitCode> => {
    const { next: failed, status } = records.unit();
    if (failed.step !== "route")
      throw new Problem(`Unit ${id} is ${status}, with no failure to route.`, `See: regulator unit show ${id}`);
    call.say(`${id}: ${await routeFailure(project, records, failed.failure)}`);
    const { next } = records.unit();
    if (next.step === "abort") call.say(`${id}: ${(await abortNow(project, records, next.reason)).reason}`);
    const owed = next.step === "wait" && project.stores.regulatory.get(next.obligation);
    if (owed) call.say(obligationText(viewObligation(owed)));
    return owed ? EXIT.waiting : EXIT.done;
  };
  // Routing work that was handed in and refused gives it back to the agents.
  return insistOnLease(project, id, work, project.stores.units.of(id).unit().next.step === "route");
}

export async function close(call: Call): Promise<ExitCode> {
  const [project, id] = await named(call);
  await assertReady(call, project, []);
  const usage = await driving(call, project, 1, {}, (loop) =>
    insistOnLease(project, id, async (records, lost) => {
      auditAgain(project, records);
      await advance(loop, records, lost, needsAttempt);
    }),
  );
  return summarise(call, project, [id], usage);
}

export async function abort(call: Call): Promise<undefined> {
  const [project, id] = await named(call);
  const { reason } = await abortUnit(project, id, call.by(project), call.text("rationale"));
  return call.say(`${id}: ${reason}`);
}

export async function accept(call: Call): Promise<undefined> {
  const [project, id] = await named(call);
  const [criterion = "", accepted] = [call.args[1], !call.has("reject")];
  const left = await acceptCriterion(project, id, criterion, accepted, call.by(project), call.text("rationale"));
  if (!accepted) return call.say(`Rejected ${criterion}. To have it repaired: regulator run`);
  return call.say(
    `Accepted ${criterion}. ${left.length > 0 ? `Still unmet: ${listed(left)}` : "To land it: regulator run"}`,
  );
}
