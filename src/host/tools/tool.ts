import type { Committed } from "../../checks/workspace.ts";
import type { Decision } from "../../gates/decision.ts";
import { parse, type Schema } from "../../protocol/schema.ts";
import { listed } from "../../protocol/text.ts";
import type { Attempt } from "../attempt.ts";
import type { ToolSpec } from "../session.ts";

/** A control-plane tool. Every host serves these same definitions. What `run` throws, the model is told. */
export interface Tool extends ToolSpec {
  run(attempt: Attempt, args: unknown): Promise<string>;
}

export function tool<Args>(
  name: string,
  description: string,
  schema: Schema<Args>,
  run: (attempt: Attempt, args: Args) => Promise<string> | string,
): Tool {
  return {
    name,
    description,
    parameters: schema.json,
    run: async (attempt, args) =>
      run(attempt, parse(schema, args ?? {}, `${name} did not run`, "Correct the arguments and call it again.")),
  };
}

export function enforce(decision: Decision): void {
  if (!decision.allowed) throw new Error(decision.reason);
}

export function describeLeftOut({ leftOut }: Committed): string {
  const groups = Map.groupBy(leftOut, ({ why }) => why);
  groups.delete("a cache");
  return [...groups]
    .map(([why, group]) => `Not committed (${why}): ${listed(group.map(({ path }) => path))}`)
    .join("\n");
}
