import { historiesOf } from "../views/model.ts";
import { otlpOf, spanText, traceOf } from "../views/spans.ts";
import type { Call } from "./invoke.ts";

export async function spans(call: Call): Promise<undefined> {
  const project = await call.project();
  const traces = historiesOf(project, true).map(traceOf);
  const asText = (): string => traces.map((root) => spanText(root)).join("\n\n") || "No units, so no spans.";
  return call.show(otlpOf(traces, project.stores.manifest.createdAt), asText);
}
