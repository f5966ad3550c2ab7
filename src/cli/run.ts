import { idFor } from "../definition/backlog.ts";
import { readWork, type Work, workFrom } from "../definition/contracts.ts";
import type { Project } from "../definition/project.ts";
import { checkWork, contract } from "../loop/contracting.ts";
import { Scheduler } from "../loop/scheduler.ts";
import { badInput, type ExitCode } from "../protocol/errors.ts";
import { isFinished, type Usage } from "../protocol/execution.ts";
import * as s from "../protocol/schema.ts";
import { assertReady, driving, type Limits, summarise } from "./driving.ts";
import type { Call } from "./invoke.ts";

const USUAL_JOBS = 4;
const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const TERM = /(\d+(?:\.\d+)?)(ms|[smhd])/g;

const millisecondsOf = (text: string): number =>
  [...text.matchAll(TERM)].reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);

/** A timer cannot be set further off than 24 days. */
const Duration = s.stringThat(
  "a time such as 45s, 90m or 1h30m, of 24d at most",
  (text) => text.replace(TERM, "") === "" && millisecondsOf(text) > 0 && millisecondsOf(text) < 2 ** 31,
);

export function taskFrom(call: Call, project: Project, objective: string, id?: string, unitType?: string): Work {
  const draft = { objective: objective.trim(), unitType };
  const unitId = id ?? idFor(draft.objective);
  const commands = call
    .list("accept")
    .map((run, index) => ({ id: `accept-${index + 1}`, class: "command", check: { kind: "command", run } }));
  const exempt = call.has("exempt")
    ? [{ id: "exempt", class: "test", check: { kind: "inherited-tests", exempt: call.list("exempt") } }]
    : [];
  return workFrom(project, draft, "--task", "task", unitId, [...commands, ...exempt]);
}

async function workOf(call: Call, project: Project): Promise<Work[] | undefined> {
  const task = call.text("task");
  const stray = ["id", "type", "accept", "exempt"].find((flag) => call.has(flag));
  if (task === undefined && stray) throw badInput(`--${stray} describes a task, and there is none.`, 'Add --task "…".');
  if (task !== undefined && call.args.length > 0) {
    throw badInput(
      `--task cannot be combined with ${call.arg}.`,
      "Quote the whole task, or run the files on their own.",
    );
  }
  if (task !== undefined) return [taskFrom(call, project, task, call.text("id"), call.text("type"))];
  return call.args.length > 0 ? readWork(project, call.args) : undefined;
}

/** Checks and records the work. With none, it gives every unit that is not finished. */
export async function takeOn(call: Call, project: Project, work: Work[] | undefined): Promise<string[]> {
  const { units } = project.stores;
  const { fresh, replans } = await checkWork(project, work ?? []);
  const ids =
    work?.map(({ contract: { unitId } }) => unitId) ??
    units
      .all()
      .filter((unit) => !isFinished(unit))
      .map(({ id }) => id);
  const known = ids.map((id) => units.of(id)).filter((records) => records.exists);
  const unverified = known.filter((records) => !["none", "land", "verify"].includes(records.unit().next.step));
  await assertReady(call, project, [...fresh, ...replans, ...unverified.map((records) => records.contract())]);
  await contract(project, { fresh, replans });
  return ids;
}

export function runUnits(call: Call, project: Project, ids: string[], limits: Limits): Promise<Usage> {
  const left = ids.filter((id) => !isFinished(project.stores.units.of(id).unit()));
  return driving(call, project, left.length, limits, (loop, stop) => new Scheduler(loop, left, stop).run());
}

export async function run(call: Call): Promise<ExitCode> {
  const jobs = call.flag("jobs", s.defaulted(s.integer(1), USUAL_JOBS));
  const maxCost = call.flag("max-cost", s.optional(s.number));
  if (maxCost === 0) throw badInput("--max-cost 0 would allow no request.", "Give an amount above 0.");
  const deadline = call.flag("deadline", s.optional(Duration));
  const project = await call.project();
  const work = await workOf(call, project);
  const ids = await takeOn(call, project, work);
  const limits = {
    jobs,
    maxCost,
    alone: work?.length === 1,
    deadlineMs: deadline ? millisecondsOf(deadline) : undefined,
  };
  return summarise(call, project, ids, await runUnits(call, project, ids, limits));
}
