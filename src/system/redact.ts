/** What replaces a secret. A tool call that contains it was copied from redacted output, and is refused. */
export const REDACTED = "[redacted by regulator]";

/** The values that no model, log, span or outbox may see. They are held in memory only. */
export class Secrets {
  private values: string[] = [];

  get isEmpty(): boolean {
    return this.values.length === 0;
  }

  /** Longest first, so that a secret which contains another is still hidden whole. */
  add(secret: string): void {
    const lines = secret.split(/\r?\n/).filter((line) => line.length >= 16 && !line.startsWith("-----"));
    const forms = [...lines, ...lines.map((line) => JSON.stringify(line).slice(1, -1))];
    this.values = [...new Set([...this.values, ...forms])].sort((a, b) => b.length - a.length);
  }

  foundIn(text: string): string[] {
    return this.values.filter((value) => text.includes(value));
  }

  redact = (text: string): string => this.values.reduce((rest, value) => rest.replaceAll(value, REDACTED), text);

  /** The JSON of `value`, with every string in it redacted. */
  stringify(value: unknown): string {
    if (this.isEmpty) return JSON.stringify(value);
    return JSON.stringify(value, (_key, inner: unknown) => (typeof inner === "string" ? this.redact(inner) : inner));
  }
}
