// A transcript as people read it: what the agent was told, said, ran and got.
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { isObject } from "../protocol/schema.ts";
import { statOf } from "../system/files.ts";
import type { Remark } from "./shapes.ts";

const textOf = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/** Short arguments share the tool's line. One of several lines, such as a file's content, goes under it. */
function callText(name: unknown, args: unknown): string {
  const given = Object.entries(isObject(args) ? args : {}).map(([key, value]) => [key, textOf(value)] as const);
  const said = given.map(([key, text]) => (text.includes("\n") ? `\n${key}:\n${text.trimEnd()}` : `  ${key}: ${text}`));
  return name + said.join("");
}

/** An entry is one of Pi's messages, a line of an agent program's output, or a plain program's run. */
function remarksIn(entry: Record<string, unknown>): Remark[] {
  const { role, content, isError, errorMessage, line, script, output } = entry;
  if (role === "system") return [];
  if (line !== undefined) return [{ is: "said", text: textOf(line) }];
  if (script !== undefined)
    return [
      { is: "ran", text: textOf(script) },
      { is: "got", text: textOf(output) },
    ];
  const answer = role === "toolResult" && (isError ? "failed" : "got");
  const is = answer || (role === "user" ? "told" : "said");
  const parts: Record<string, unknown>[] = Array.isArray(content) ? content.filter(isObject) : [{ text: content }];
  const remarks = parts.map((part): Remark => {
    if (part.type === "toolCall") return { is: "ran", text: callText(part.name, part.arguments) };
    return part.type === "thinking" ? { is: "thought", text: textOf(part.thinking) } : { is, text: textOf(part.text) };
  });
  return [...remarks, { is: "failed", text: textOf(errorMessage) }];
}

/** Reads a transcript as it grows. It takes no lock and mends nothing, since a session may be writing it. */
export class Conversation {
  /** Reading may start in mid-line, and that line is passed over. */
  constructor(
    private readonly path: string,
    private position = 0,
  ) {}

  get exists(): boolean {
    return Boolean(statOf(this.path)?.size);
  }

  /** What has been written since the last call. A last line that is not whole yet is left for the next. */
  async *more(): AsyncGenerator<Remark> {
    const size = statOf(this.path)?.size ?? 0;
    if (size <= this.position) return;
    // As latin1, a line's length is its size in bytes.
    for await (const line of createInterface(
      createReadStream(this.path, { start: this.position, end: size - 1, encoding: "latin1" }),
    )) {
      const end = this.position + line.length + 1;
      if (end > size) return;
      this.position = end;
      const [entry] = Bun.JSONL.parseChunk(Buffer.from(line, "latin1")).values;
      if (isObject(entry)) yield* remarksIn(entry).filter(({ text }) => text.trim());
    }
  }
}

export const remarkText = ({ is, text }: Remark): string =>
  is.padEnd(8) + text.trimEnd().replaceAll("\n", `\n${" ".repeat(8)}`);
