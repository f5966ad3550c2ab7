// `run --every`: reads its sources again at each interval, and ends only when it is told to or at its deadline.
import type { Installation, Loop } from "../loop/context.ts";
import { Scheduler } from "../loop/scheduler.ts";
import { closeMergedAndListUnfinished, refreshBase, tryAgain } from "../loop/service.ts";
import { badInput, EXIT, type ExitCode, explanationOf, Problem } from "../protocol/errors.ts";
import { StoreProblem } from "../system/files.ts";
import { unlessAborted } from "../system/slots.ts";
import { findUndoneAmong } from "../views/undone-landings.ts";
import type { Call } from "./call.ts";
import { assertReady } from "./preflight.ts";
import { recordNamedWork } from "./record-work.ts";
import { printSummary } from "./summary.ts";
import { type RunOptions, withLoop } from "./with-loop.ts";

/** How long a service that is told to end waits for a reading that is under way. */
const LAST_READING_MS = 2000;

interface Service {
  call: Call;
  installation: Installation;
  intervalMs: number;
  /** Every unit that the service has given its scheduler. */
  unitIds: Set<string>;
}

/** An outage may be over by the next interval. Records that cannot be kept, and our own bugs, end the service. */
const mayBeOutage = (error: unknown): error is Problem => error instanceof Problem && !(error instanceof StoreProblem);

/** Makes `call.printNotice` drop a line that it was given in this interval or the last. */
function dropRepeatedLines(call: Call): { beginNextInterval(): void } {
  const { printNotice } = call;
  let inLastInterval = new Set<string>();
  let inThisInterval = new Set<string>();
  call.printNotice = (text) => {
    if (!inLastInterval.has(text) && !inThisInterval.has(text)) printNotice(text);
    inThisInterval.add(text);
  };
  return {
    beginNextInterval() {
      inLastInterval = inThisInterval;
      inThisInterval = new Set();
    },
  };
}

/** The shared records may be out of reach, or held by another run. Tries at each interval until `giveUpAt`. */
async function waitUntilReady({ call, installation, intervalMs }: Service, giveUpAt: number): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return await assertReady(call, installation, []);
    } catch (error) {
      if (!mayBeOutage(error) || error.exitCode === EXIT.badInput) throw error;
      if (Date.now() + intervalMs >= giveUpAt) throw error;
      if (tries === 1) call.printNotice(`warning: ${error.message} Trying again at each interval.`);
      await Bun.sleep(intervalMs);
    }
  }
}

/** Gives the scheduler its units, and at each interval those that are new or can go on. */
async function feedScheduler(service: Service, loop: Loop, scheduler: Scheduler): Promise<void> {
  const { call, installation, intervalMs, unitIds } = service;
  const repeatedLines = dropRepeatedLines(call);
  let hasReadSources = false;

  function reportOutage(error: unknown): undefined {
    if (!mayBeOutage(error)) throw error;
    const text = `${explanationOf(error)}\nThe service tries again at each interval.`;
    call.printNotice(`warning: ${text}`);
    loop.stores.outbox.tellOfOutage("service", { text, concern: "operational-signal", command: "regulator run" });
  }

  async function readSources(): Promise<string[]> {
    const ids = await recordNamedWork(call, installation);
    hasReadSources = true;
    return ids;
  }

  /** A file that is wrong from the start is the person's slip. A command that fails may be meeting an outage. */
  const readFirstTime = (): Promise<string[] | undefined> =>
    call.has("from") ? readSources().catch(reportOutage) : readSources();

  async function readAgain(): Promise<string[] | undefined> {
    const isRemoteReached = (await refreshBase(loop).catch(reportOutage)) === true;
    const ids = await readSources().catch(reportOutage);
    // After the reading, so that a unit whose task has gone is held before the end of an outage releases it.
    await tryAgain(loop, scheduler, isRemoteReached).catch(reportOutage);
    return ids;
  }

  for (let interval = 1; !loop.signal.aborted; interval++) {
    const nextReadingAt = Date.now() + intervalMs;
    const listed = interval === 1 ? await readFirstTime() : await readAgain();
    // Until the sources have been read once, the task of any unit on record may have gone.
    const onRecord = hasReadSources ? await closeMergedAndListUnfinished(loop).catch(reportOutage) : [];
    const ids = [...new Set([...(listed ?? []), ...(onRecord ?? [])])];
    for (const id of ids) unitIds.add(id);
    await scheduler.takeUp(ids).catch(reportOutage);
    await unlessAborted(Bun.sleep(Math.max(0, nextReadingAt - Date.now())), loop.signal);
    repeatedLines.beginNextInterval();
  }
}

async function scheduleUntilStopped(service: Service, loop: Loop, stop: () => void): Promise<void> {
  const scheduler = new Scheduler(loop, [], stop);
  const feeding = feedScheduler(service, loop, scheduler).finally(stop);
  // A failure to feed stops the scheduler, and is thrown by the last line.
  feeding.catch(() => {});
  await scheduler.run();
  // A command that hangs must not keep the service from giving the records back.
  await unlessAborted(feeding, AbortSignal.timeout(LAST_READING_MS));
}

export async function runAsService(
  call: Call,
  installation: Installation,
  options: RunOptions,
  intervalMs: number,
): Promise<ExitCode> {
  if (call.args.includes("-"))
    throw badInput("--every cannot read standard input again.", "Name the command that feeds it: --from CMD");
  const service: Service = { call, installation, intervalMs, unitIds: new Set() };
  const endsAt = Date.now() + (options.deadlineMs ?? Infinity);
  await waitUntilReady(service, endsAt);
  const timeLeftMs = endsAt === Infinity ? undefined : Math.max(1, endsAt - Date.now());
  installation.stores.regulatory.retries = true;
  const usage = await withLoop(
    call,
    installation,
    () => service.unitIds.size,
    { ...options, deadlineMs: timeLeftMs, alone: false, isService: true },
    (loop, stop) => scheduleUntilStopped(service, loop, stop),
  );
  const ids = [...service.unitIds];
  return printSummary(call, installation.stores, ids, usage, await findUndoneAmong(installation, ids));
}
