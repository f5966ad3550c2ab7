// Progress on standard error: plain lines, and on a terminal a live table under them.
import type { RunEvent } from "../protocol/events.ts";
import { addUsage, NO_USAGE, type Usage } from "../protocol/execution.ts";
import { oneLine } from "../protocol/text.ts";
import { spendText, table } from "../views/text.ts";
import type { Call } from "./call.ts";

const REDRAW_MS = 200;

interface Row {
  attempt: number;
  doing: string;
  usage: Usage;
  since: number;
}

function elapsed(since: number): string {
  const seconds = Math.floor((Date.now() - since) / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

export class Display {
  /** What this run has spent. */
  usage = NO_USAGE;
  private readonly rows = new Map<string, Row>();
  private readonly since = Date.now();
  private readonly plain: Call["tell"];
  private readonly timer?: Timer;
  private closed = 0;
  private drawn = 0;

  constructor(
    private readonly call: Call,
    private readonly total: number,
  ) {
    this.plain = call.tell;
    if (!process.stderr.isTTY || process.env.TERM === "dumb" || call.name === "session") return;
    this.timer = setInterval(() => this.draw(), REDRAW_MS);
    call.tell = (text) => this.draw(`${call.clean(text)}\n`);
  }

  take(event: RunEvent): void {
    const row = this.rows.get(event.unit ?? "");
    if (event.kind === "note") this.call.tell(event.unit ? `${event.unit}: ${event.text}` : event.text);
    if (event.kind === "step")
      this.rows.set(event.unit, {
        usage: NO_USAGE,
        since: event.at,
        ...row,
        attempt: event.attempt,
        doing: event.doing,
      });
    if (event.kind === "rest" && this.rows.delete(event.unit) && event.closed) this.closed++;
    if (event.kind !== "turn" || !event.usage) return;
    if (row) row.usage = addUsage(row.usage, event.usage);
    this.usage = addUsage(this.usage, event.usage);
  }

  private lines(): string[] {
    const { columns, rows: height } = process.stderr;
    const rows = [...this.rows].slice(0, Math.max(1, (height || 24) - 5));
    const cells = rows.map(([id, row]) => [
      oneLine(id, 28),
      oneLine(row.doing, 14),
      `${row.attempt}`,
      spendText(row.usage),
      elapsed(row.since),
    ]);
    const [head = "", ...body] = table([
      ["UNIT", "STEP".padEnd(14), "TRY", "SPEND".padEnd(19), "TIME"],
      ...cells,
    ]).split("\n");
    const foot = `${this.closed} of ${this.total} closed, ${this.rows.size} under way; ${spendText(this.usage)}; ${elapsed(this.since)}`;
    // A line that wrapped would make the next redraw erase too little.
    const fit = (line: string): string => line.slice(0, (columns || 80) - 1);
    const dim = (line: string): string => (process.env.NO_COLOR ? fit(line) : `\x1b[2m${fit(line)}\x1b[0m`);
    return ["", dim(head), ...body.map(fit), dim(foot)];
  }

  private draw(above = "", lines = this.lines()): void {
    const erase = this.drawn > 0 ? `\r\x1b[${this.drawn}A\x1b[J` : "";
    this.call.write(process.stderr, erase + above + lines.map((line) => `${line}\n`).join(""));
    this.drawn = lines.length;
  }

  end(): void {
    clearInterval(this.timer);
    if (this.timer) this.draw("", []);
    this.call.tell = this.plain;
  }
}
