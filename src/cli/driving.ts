// What every command that drives units shares: the checks before, the loop, Ctrl-C, and the summary after.

import type { Settings } from "../definition/settings.ts";
import { createDispatcher, kindOf } from "../host/dispatcher.ts";
import type { Installation, Loop, Using } from "../loop/context.ts";
import { type LoopOptions, openLoop } from "../loop/open.ts";
import { readinessFaults, readinessWarnings } from "../loop/readiness.ts";
import { recover } from "../loop/scheduler.ts";
import { standingOf } from "../loop/standing.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Fault } from "../protocol/errors.ts";
import { badInput, EXIT, type ExitCode } from "../protocol/errors.ts";
import type { Usage } from "../protocol/execution.ts";
import { listed } from "../protocol/text.ts";
import type { Stores } from "../stores/index.ts";
import { isByHand } from "../stores/leases.ts";
import type { Secrets } from "../system/redact.ts";
import { overviewOf, viewUnit } from "../views/model.ts";
import { overviewText } from "../views/text.ts";
import type { Call } from "./call.ts";
import { Display } from "./progress.ts";

/** How long an interrupted run waits for a step that cannot be interrupted. Leaving early is no worse than a crash. */
const GRACE_MS = 5000;

export const hostOf = (call: Call): string => call.text("host") ?? (process.env.REGULATOR_HOST || "pi");

export interface RouteState {
  problems: Fault[];
  warnings: Fault[];
  unpriced: string[];
}

/** What can be known of a route without sending a request. One usable model is enough. */
export async function examineRoute(
  { config, folder }: Settings,
  secrets: Secrets,
  route: string[],
): Promise<RouteState> {
  if (route.length === 0) {
    const remedy = "Name one: regulator init --model local/NAME --endpoint http://127.0.0.1:8080/v1";
    return { problems: [{ message: "No model is configured.", remedy }], warnings: [], unpriced: [] };
  }
  const models = await (await import("../host/pi/index.ts")).describeRoute(config, route);
  for (const { key = "" } of models) secrets.add(key);
  const faults = models.flatMap(({ problem }) =>
    problem ? [{ message: problem.message, remedy: problem.remedy }] : [],
  );
  const unpriced = models.filter(({ priced, problem }) => !priced && !problem).map(({ model }) => model);
  const remedy = `Add one under providers in ${folder}/config.json.`;
  const warnings = unpriced.map((model) => ({
    message: `${model} has no price, so no cost ceiling can stop it.`,
    remedy,
  }));
  return faults.length === models.length
    ? { problems: faults, warnings, unpriced }
    : { problems: [], warnings: [...faults, ...warnings], unpriced };
}

/** Refuses, before anything is recorded, a run that could not work. `contracts` are those that may be dispatched. */
export async function assertReady(
  call: Call,
  parts: Using<"repo" | "settings" | "stores" | "team">,
  contracts: Contract[],
): Promise<void> {
  const { repo, settings, stores } = parts;
  const kind = kindOf(settings.config, hostOf(call));
  const terms = contracts
    .filter(({ reverts }) => !reverts)
    .map((contract) => settings.termsOf(contract))
    .filter(({ type }) => !type.runner);
  const routes = new Map(kind === "pi" ? terms.map(({ route }) => [route.join(), route]) : []);
  const { models: reviewers } = settings.config.review;
  if (reviewers.length > 0 && terms.length > 0) routes.set(reviewers.join(), reviewers);
  const [faults, surprises, states] = await Promise.all([
    readinessFaults(parts),
    readinessWarnings(repo, settings.config),
    Promise.all([...routes.values()].map((route) => examineRoute(settings, stores.home.secrets, route))),
  ]);
  const [fault] = [...faults, ...states.flatMap(({ problems }) => problems)];
  if (fault) throw badInput(fault.message, fault.remedy);
  const unmetered = kind === "pi" ? states.flatMap(({ unpriced }) => unpriced)[0] : `the host ${hostOf(call)}`;
  if (call.has("max-cost") && unmetered) {
    throw badInput(
      `--max-cost cannot be held: ${unmetered} has no price.`,
      `Give a price under providers in ${settings.folder}/config.json, or use --deadline.`,
    );
  }
  await parts.team?.records?.hold();
  const warnings = [...surprises, ...states.flatMap((state) => state.warnings)];
  for (const message of new Set(warnings.map((warning) => warning.message))) call.tell(`warning: ${message}`);
}

export interface Limits extends Partial<Pick<LoopOptions, "jobs" | "alone" | "maxCost" | "dispatcher">> {
  deadlineMs?: number;
}

/** Lends `work` a loop, and returns what it spent. Ctrl-C interrupts it, and a second one does not wait. */
export async function driving(
  call: Call,
  installation: Installation,
  total: number,
  limits: Limits,
  work: (loop: Loop, stop: () => void) => Promise<unknown>,
): Promise<Usage> {
  const dispatcher: LoopOptions["dispatcher"] = (workshop) => createDispatcher(workshop, hostOf(call));
  const display = new Display(call, total);
  const interrupt = new AbortController();
  let grace: Timer | undefined;
  const stop = (why: string): void => {
    if (interrupt.signal.aborted) process.exit(EXIT.failed);
    call.tell(`${why} Nothing is lost: "regulator run" goes on from here.`);
    interrupt.abort();
    grace = setTimeout(() => process.exit(EXIT.failed), GRACE_MS).unref();
  };
  const onSignal = (): void => stop("Interrupted.");
  const signals = ["SIGINT", "SIGTERM", ...(call.outlivesTerminal ? [] : ["SIGHUP"])];
  for (const name of signals) process.on(name, onSignal);
  const deadline = limits.deadlineMs && setTimeout(() => stop("The deadline has passed."), limits.deadlineMs);
  try {
    const loop = await openLoop(installation, {
      jobs: 1,
      alone: true,
      dispatcher,
      ...limits,
      listen: (event) => display.take(event),
      signal: interrupt.signal,
    });
    if (loop.runner.shortfall && ["auto", "required"].includes(loop.settings.config.sandbox.mode)) {
      call.tell(`warning: ${loop.runner.shortfall.message} See: regulator doctor`);
    }
    await recover(loop);
    await loop.team?.begin();
    await work(loop, loop.stop);
    return display.usage;
  } finally {
    for (const timer of [deadline, grace]) clearTimeout(timer);
    for (const name of signals) process.off(name, onSignal);
    display.end();
  }
}

/** 0 exactly when every unit is closed. 3 if one waits on a person, even through the units that it depends on. */
export function exitCodeFor(stores: Stores, ids: string[]): ExitCode {
  const { units, leases } = stores;
  const unclosed = new Set(ids.filter((id) => units.of(id).unit().status !== "closed"));
  for (const id of unclosed) {
    const unit = units.of(id).unit();
    const lease = leases.live(id);
    if (viewUnit(stores, unit).heldBy || (lease && isByHand(lease))) return EXIT.waiting;
    const standing = standingOf(stores, unit);
    if (standing.is === "behind") for (const ahead of standing.units) unclosed.add(ahead);
  }
  return unclosed.size > 0 ? EXIT.failed : EXIT.done;
}

export function summarise(call: Call, stores: Stores, ids: string[], usage: Usage): ExitCode {
  const overview = overviewOf(stores, ids);
  const stranded = overview.units.flatMap(({ id, stranded = [] }) =>
    stranded.length > 0
      ? `${id} wrote what cannot land (ignored by git, or a nested repository): ${listed(stranded)}`
      : [],
  );
  call.show({ ...overview, usage }, () => [...stranded, overviewText(overview, usage)].join("\n\n"));
  return exitCodeFor(stores, ids);
}
