import * as s from "../../protocol/schema.ts";
import type { Session, ToolSpec } from "../session.ts";

/** A tool that this host implements. It keeps the name and the arguments of Pi's own. */
interface PiTool extends ToolSpec {
  /** `signal` aborts when a person interrupts the model. */
  act(session: Session, args: unknown, signal?: AbortSignal): Promise<string>;
}

/** An optional whole number. Small models often put one in quotes. */
export function count(minimum = 0): s.Schema<number | undefined> {
  const schema = s.optional(s.integer(minimum));
  const unquote = (value: unknown): unknown => (typeof value === "string" && /^\d+$/.test(value) ? +value : value);
  return { ...schema, json: { type: "integer" }, read: (value, ...rest) => schema.read(unquote(value), ...rest) };
}

export function piTool<Shape extends Record<string, s.Schema<unknown>>>(
  name: string,
  description: string,
  shape: Shape,
  act: (session: Session, args: s.Infer<ReturnType<typeof s.object<Shape>>>, signal?: AbortSignal) => Promise<string>,
  prepare = (args: unknown): unknown => args,
): PiTool {
  const schema = s.object(shape);
  return {
    name,
    description,
    parameters: schema.json,
    act: async (session, args, signal) => act(session, s.parse(schema, prepare(args), `${name} did not run`), signal),
  };
}
