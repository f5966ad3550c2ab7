// What `doctor` finds out about each model of a route: its window, and whether a tool call comes back.
import type { Config } from "../../protocol/config.ts";
import type { Fault } from "../../protocol/errors.ts";
import { openPi } from "./agent.ts";
import { SMALL_WINDOW } from "./endpoint.ts";
import { brief, CALL_AS_TEXT, REMEDIES } from "./failure.ts";
import { ls } from "./files.ts";
import { type Candidate, candidateFor, keyOf } from "./models.ts";
import { probe } from "./request.ts";
import { hasCall, textOf } from "./types.ts";

type Findings = { passed: string[]; warnings: Fault[]; problems: Fault[] };

/** Returns what would keep the model from serving a run. */
async function examine(config: Config, candidate: Candidate, { passed, warnings }: Findings): Promise<Fault[]> {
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

/** One model that answers is enough. */
export async function probeRoute(config: Config, found: Findings): Promise<void> {
  const usable = config.models.map((name) => candidateFor(config, name)).filter(({ problem }) => !problem);
  const down: Fault[] = [];
  for (const candidate of usable) down.push(...(await examine(config, candidate, found)));
  (down.length === usable.length ? found.problems : found.warnings).push(...down);
}
