export const now = (): string => new Date().toISOString();

export const sha256 = (content: string | Uint8Array): string => Bun.SHA256.hash(content, "hex");

/** Drops what a terminal would obey: escape sequences, control characters and changes of direction. */
export const printable = (text: string): string =>
  Bun.stripANSI(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");

export function oneLine(text: string, width = 200): string {
  const line = printable(text).replace(/\s+/g, " ").trim();
  return line.length > width ? `${line.slice(0, width - 1).toWellFormed()}…` : line;
}

/** The start and the end of a long text, saying how much was cut. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const head = Math.floor(limit / 3);
  return `${text.slice(0, head)}\n[${text.length - limit} characters cut]\n${text.slice(head - limit)}`.toWellFormed();
}

export const pathsOf = (files: readonly { path: string }[]): string[] => files.map(({ path }) => path);

export function listed(items: readonly string[], most = 10): string {
  const more = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(", ") + more;
}

/** One shell word, whatever the text holds. */
export const quoted = (text: string): string =>
  /^[\w./:=@+-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;

export const plural = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** Joins the parts that are there. */
export const joined = (separator: string, ...parts: (string | false | undefined)[]): string =>
  parts.filter(Boolean).join(separator);

export const minutesAndSeconds = (seconds: number): string =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
