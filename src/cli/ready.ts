// Refuses a run that could not work, before anything is recorded.
import type { Settings } from "../definition/settings.ts";
import { kindOf } from "../host/dispatcher.ts";
import type { Using } from "../loop/context.ts";
import { readinessFaults, readinessWarnings } from "../loop/readiness.ts";
import type { Contract } from "../protocol/contract.ts";
import type { Fault } from "../protocol/errors.ts";
import { badInput } from "../protocol/errors.ts";
import type { Secrets } from "../system/redact.ts";
import type { Call } from "./call.ts";

export const hostOf = (call: Call): string => call.text("host") ?? (process.env.REGULATOR_HOST || "pi");

interface RouteState {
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

/**  `contracts` are those that may be dispatched. */
export async function assertReady(
  call: Call,
  parts: Using<"repo" | "settings" | "stores" | "team">,
  contracts: Contract[],
): Promise<void> {
  const { settings, stores } = parts;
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
    readinessWarnings(parts),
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
