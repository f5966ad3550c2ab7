// Whether a route's models can be used. `doctor` also asks each for its window and for a tool call.
import type { Checkup } from "../../protocol/checkup.ts";
import type { Config } from "../../protocol/config.ts";
import type { Fault } from "../../protocol/errors.ts";
import type { Secrets } from "../../system/redact.ts";
import { openPi } from "./agent.ts";
import { SMALL_WINDOW } from "./endpoint.ts";
import { brief, CALL_AS_TEXT, REMEDIES } from "./failure.ts";
import { ls } from "./files.ts";
import { type Candidate, candidateFor, keyOf } from "./models.ts";
import { probe } from "./request.ts";
import { hasCall, textOf } from "./types.ts";

/** Returns what would keep the model from serving a run. */
async function tryModel(config: Config, candidate: Candidate, { passed, warnings }: Checkup): Promise<Fault[]> {
  const { name, model } = candidate;
  const key = await keyOf(config, model, true);
  const pi = await openPi(config, model, "/", []);
  const { reply, failure } = await probe(pi.agent.streamFn, candidate, new AbortController().signal, [ls]);
  pi.dispose();
  const hide = (text: string): string => (key ? text.replaceAll(key, "[key]") : text);

  const { tokens, source } = await candidate.server.window(candidate.window, key);
  const message = `${name}: the context window is ${tokens.toLocaleString("en-US")} tokens, from ${source}`;
  const remedy = "Serve a larger one: llama-server -c, OLLAMA_CONTEXT_LENGTH, vLLM's --max-model-len, lms load.";
  if (tokens >= SMALL_WINDOW) passed.push(message);
  else warnings.push({ message: `${message}. Below 16,384, a unit soon loses sight of its own work.`, remedy });

  if (failure) {
    const fault = { message: hide(`${name} at ${model.baseUrl}: ${failure.message}`), remedy: REMEDIES[failure.kind] };
    if (!["busy", "crowded", "stall"].includes(failure.kind)) return [fault];
    warnings.push(fault);
  } else if (hasCall(reply)) {
    passed.push(`${name} answered with a tool call`);
  } else {
    const said = brief(hide(textOf(reply))) || "nothing";
    const remedy = REMEDIES[CALL_AS_TEXT.test(said) ? "text-calls" : "rejected"];
    warnings.push({ message: `${name} was asked for a tool call and made none. It said: ${said}`, remedy });
  }
  return [];
}

/** One usable model is enough. Without `asks`, nothing is sent. Returns the models that have no price. */
export async function examineRoute(
  config: Config,
  route: string[],
  secrets: Secrets,
  found: Checkup,
  asks: boolean,
): Promise<string[]> {
  const remedy = "Name one: regulator init --model local/NAME --endpoint http://127.0.0.1:8080/v1";
  if (route.length === 0) found.problem("No model is configured.", remedy);
  const candidates = route.map((name) => candidateFor(config, name));
  const usable = candidates.filter(({ problem }) => !problem);
  const down = candidates.flatMap(({ problem }) => problem ?? []);
  for (const candidate of usable) {
    secrets.add((await keyOf(config, candidate.model, false)) ?? "");
    if (asks) down.push(...(await tryModel(config, candidate, found)));
  }
  (down.length === route.length ? found.problems : found.warnings).push(...down);
  return usable.filter(({ priced }) => !priced).map(({ name }) => name);
}
