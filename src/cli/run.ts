// `run` and `unit drive`.
import { badInput, type ExitCode } from "../protocol/errors.ts";
import * as s from "../protocol/schema.ts";
import { findUndoneAmong } from "../views/undone-landings.ts";
import { timerFlag } from "./arguments.ts";
import type { Call } from "./call.ts";
import { recordNamedWork } from "./record-work.ts";
import { runAsService } from "./service.ts";
import { printSummary } from "./summary.ts";
import { runUnits } from "./with-loop.ts";

const DEFAULT_JOBS = 4;

export async function run(call: Call): Promise<ExitCode> {
  const jobs = call.checkedFlag("jobs", s.defaulted(s.integer(1), DEFAULT_JOBS));
  const maxCost = call.checkedFlag("max-cost", s.optional(s.number));
  if (maxCost === 0) throw badInput("--max-cost 0 would allow no request.", "Give an amount above 0.");
  const deadlineMs = timerFlag(call, "deadline");
  const intervalMs = timerFlag(call, "every");
  const installation = await call.open();
  if (intervalMs !== undefined) return runAsService(call, installation, { jobs, maxCost, deadlineMs }, intervalMs);
  const ids = await recordNamedWork(call, installation);
  // Before the run, so that one in which nothing has landed earlier does not search history.
  const undone = await findUndoneAmong(installation, ids);
  const usage = await runUnits(call, installation, ids, { jobs, maxCost, deadlineMs, alone: ids.length === 1 });
  return printSummary(call, installation.stores, ids, usage, undone);
}
