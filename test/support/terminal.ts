// The binary on a pseudo-terminal of 80 columns.
import { onTestFinished } from "bun:test";
import { BINARY } from "./binary.ts";
import { type World, waitFor } from "./world.ts";

export function onTerminal(world: World, args: string[], { rows = 24, env = {} } = {}) {
  const chunks: Uint8Array[] = [];
  const closed = Promise.withResolvers<void>();
  const child = Bun.spawn([BINARY, ...args], {
    cwd: world.dir,
    env: { ...world.env, TERM: "xterm-256color", ...env },
    terminal: { cols: 80, rows, data: (_, data) => void chunks.push(data.slice()), exit: () => closed.resolve() },
  });
  onTestFinished(() => child.kill("SIGKILL"));
  const raw = () => Buffer.concat(chunks).toString();
  return {
    raw,
    exited: Promise.all([child.exited, closed.promise]).then(([code]) => code),
    shows: (text: string) => waitFor(`"${text}" on the terminal`, () => Bun.stripANSI(raw()).includes(text)),
    type: (keys: string) => child.terminal.write(keys),
  };
}
