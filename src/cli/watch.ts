import { forward, remind } from "../loop/delivery.ts";
import { messageOf, Problem } from "../protocol/errors.ts";
import type { OutboxLine } from "../protocol/regulatory.ts";
import type { Call } from "./call.ts";

const POLL_MS = 1000;
const RETRY_MS = 30_000;
const EXEC_TIMEOUT_MS = 120_000;

class NotTaken extends Problem {}

/** The command is the operator's own, so it is not confined. The line reaches it as input, never as shell text. */
async function pipeTo(script: string, line: OutboxLine): Promise<void> {
  const stdin = Buffer.from(`${JSON.stringify(line)}\n`);
  const code = await Bun.spawn(["sh", "-c", script], { stdio: [stdin, "inherit", "inherit"], timeout: EXEC_TIMEOUT_MS })
    .exited;
  if (code !== 0)
    throw new NotTaken(
      `The --exec command exited with ${code} on ${line.id}.`,
      "Mend it. That line will be sent again.",
    );
}

export async function watch(call: Call): Promise<undefined> {
  const { settings, stores } = await call.open();
  const script = call.text("exec");
  for (; ; await Bun.sleep(POLL_MS)) {
    remind(stores, settings.definition.interaction.reminderAfterMs);
    try {
      if (script) await forward(stores, "forwarded", (line) => pipeTo(script, line));
      else await forward(stores, "printed", async ({ at, text }) => call.say(`${at} ${text}\n`));
    } catch (error) {
      if (call.has("once") || !(error instanceof NotTaken)) throw error;
      call.tell(`warning: ${messageOf(error)} Trying again in ${RETRY_MS / 1000} s.`);
      await Bun.sleep(RETRY_MS);
    }
    if (call.has("once")) return undefined;
  }
}
