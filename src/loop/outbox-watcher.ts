// The outbox watcher: it reminds, and forwards each line at least once.
import { stillBlocks } from "../gates/routing.ts";
import type { OutboxLine } from "../protocol/regulatory.ts";
import * as s from "../protocol/schema.ts";
import { Log } from "../stores/files.ts";
import type { Stores } from "../stores/index.ts";
import { acquireLock } from "../system/lock-queue.ts";

/** Each forwarded line is noted by its id, so that a person may trim the outbox, and clones may order its lines differently. */
const Forwarded = s.object({ id: s.text });
/** The last line that was forwarded, in records from before each was noted. It is read, and never written. */
const Cursor = s.object({ last: s.text });

/** An obligation that blocks, and that nobody has acknowledged, is delivered again after each interval. */
export function remind({ regulatory, outbox }: Stores, afterMs: number): void {
  outbox.reconcile();
  for (const obligation of regulatory.open()) {
    const intervalsPassed = Math.floor((Date.now() - Date.parse(obligation.at)) / afterMs);
    outbox.deliver(obligation);
    const needsReminder = intervalsPassed > 0 && obligation.status === "open" && stillBlocks(obligation, Date.now());
    if (needsReminder) outbox.deliver(obligation, intervalsPassed);
  }
}

/** Hands over the lines that are new to `reader`. A line counts as forwarded only once `take` has returned. */
export async function forward(
  { home, outbox }: Stores,
  reader: string,
  take: (line: OutboxLine) => Promise<void>,
): Promise<void> {
  const lock = await acquireLock(home.path("locks", `outbox-${reader}`));
  try {
    const log = new Log(home, Forwarded, `outbox.${reader}.ndjson`);
    const forwarded = new Set(log.all().map(({ id }) => id));
    const cursor = home.read(Cursor, `outbox.${reader}.json`);
    const lines = outbox.lines.all();
    const firstAfterCursor = lines.findIndex(({ id }) => id === cursor?.last) + 1;
    for (const line of lines.slice(firstAfterCursor)) {
      if (forwarded.has(line.id)) continue;
      await take(line);
      log.append({ id: line.id });
    }
  } finally {
    lock.release();
  }
}
