// The outbox and the effect journal. A line is journaled as intended, written, then journaled as committed; after a
// crash the outbox itself is asked whether the line arrived. So each line is written exactly once.
import { releaseCommand } from "../gates/ways-out.ts";
import { stableId } from "../protocol/ids.ts";
import { EffectEntry, type Obligation, OutboxLine, questionIn } from "../protocol/regulatory.ts";
import { clip, joined, now, printable } from "../protocol/text.ts";
import { type Home, Log } from "./files.ts";

const HOUR_MS = 3_600_000;

export class Outbox {
  readonly lines: Log<OutboxLine>;
  readonly journal: Log<EffectEntry>;
  private readonly written = new Set<string>();
  private readonly unconfirmed = new Map<string, OutboxLine>();

  constructor(private readonly home: Home) {
    this.lines = new Log(home, OutboxLine, "outbox");
    this.journal = new Log(home, EffectEntry, "effects.ndjson");
  }

  private writeJournaled(line: OutboxLine): void {
    this.journal.append({ key: line.id, at: now(), state: "intended", line });
    this.lines.append(line);
    this.journal.append({ key: line.id, at: now(), state: "committed" });
  }

  private markWritten(key: string): void {
    this.unconfirmed.delete(key);
    this.written.add(key);
  }

  /** Finds out whether each line that was only intended arrived, and writes it if not. It runs before any new line. */
  reconcile(): void {
    this.home.locked(() => {
      for (const { key, state, line } of this.journal.follow()) {
        if (state === "intended" && line) this.unconfirmed.set(key, line);
        if (state === "committed" || state === "confirmed") this.markWritten(key);
      }
      for (const [key, line] of this.unconfirmed) {
        const arrived = this.lines.all(key).some(({ id }) => id === key);
        this.journal.append({ key, at: now(), state: arrived ? "confirmed" : "absent" });
        if (!arrived) this.writeJournaled(line);
        this.markWritten(key);
      }
    });
  }

  /** False if a line with this id was written before. */
  post(line: Omit<OutboxLine, "at">): boolean {
    return this.home.locked(() => {
      this.reconcile();
      if (this.written.has(line.id)) return false;
      this.writeJournaled({ ...line, at: now(), text: printable(line.text) });
      return true;
    });
  }

  /** Posts at most one line an hour about `subject`, for what is tried again and again and fails in the same way. */
  tellOfOutage(subject: string, line: Omit<OutboxLine, "at" | "id">, at = now()): boolean {
    return this.post({ ...line, id: stableId("outage", subject, Math.floor(Date.parse(at) / HOUR_MS)) });
  }

  /** Tells a person of an obligation, unless the recovery policy is about to close it. Rounds after the first are reminders. */
  deliver(obligation: Obligation, round = 0): boolean {
    const { id, at, unit, concern, subject, detail, clearedBy } = obligation;
    if (clearedBy === "recovery") return false;
    const command = releaseCommand(obligation);
    const headline = joined(" ", round > 0 && "Reminder:", unit && `${unit}:`, subject);
    const text = joined(
      "\n",
      headline,
      questionIn(obligation),
      detail && clip(detail, 1500),
      concern === "acceptance" && `Read the diff: regulator unit diff ${unit}`,
      `Next: ${command}`,
    );
    const line = { text, unit, obligation: id, concern, command };
    if (obligation.retried && round === 0) {
      const outage = obligation.holds === "all" ? subject : `${unit}: ${subject}`;
      return this.tellOfOutage(outage, line, at);
    }
    return this.post({ ...line, id: `deliver:${id}:${round}` });
  }
}
