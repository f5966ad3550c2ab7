// What the model is shown of a conversation that has outgrown its context. No model is asked to summarise.
import type { Message } from "./types.ts";

/** A cautious figure: code takes more tokens than prose. */
export const BYTES_PER_TOKEN = 3.5;

const CLIPPED = "\n[The rest was cut to fit the context. Ask for less at a time.]";

export const bytesOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

export const sizeOf = (messages: Message[]): number =>
  messages.reduce((sum, message) => sum + bytesOf(message.content), 0);

function clip(message: Message, length: number): Message {
  if (message.role !== "toolResult") return message;
  const text = message.content.map((part) => (part.type === "text" ? part.text : "")).join("");
  if (text.length <= length) return message;
  return { ...message, content: [{ type: "text", text: text.slice(0, length) + CLIPPED }] };
}

/** The latest whole turns within `bytes`, so that no result loses its call; failing that, the last one clipped. */
function latestTurns(turns: Message[], bytes: number): Message[] {
  let size = sizeOf(turns);
  for (const [index, message] of turns.entries()) {
    if (size <= bytes && message.role !== "toolResult") return turns.slice(index);
    size -= sizeOf([message]);
  }
  const last = turns.slice(turns.findLastIndex((message) => message.role !== "toolResult"));
  const clipped = last.map((message) => clip(message, Math.floor(bytes / last.length / 2)));
  return sizeOf(clipped) <= bytes ? clipped : [];
}

/** Pi keeps every message. This stands between those and the request. */
export class Compaction {
  /** What is shown in place of every message up to and including `through`. */
  private head: Message[] = [];
  private through: Message | undefined;

  constructor(private readonly recap: () => Promise<string>) {}

  view(messages: Message[]): Message[] {
    const index = this.through ? messages.lastIndexOf(this.through) : -1;
    return index < 0 ? messages : [...this.head, ...messages.slice(index + 1)];
  }

  /** Keeps at most `bytes` of the latest turns, after a recap. Returns false when that would drop nothing. */
  async shrink(messages: Message[], bytes: number): Promise<boolean> {
    const turns = this.view(messages).slice(1);
    if (sizeOf(turns) <= bytes) return false;
    const recap: Message = { role: "user", content: await this.recap(), timestamp: Date.now() };
    this.head = [recap, ...latestTurns(turns, bytes)];
    this.through = messages.at(-1);
    return true;
  }
}
