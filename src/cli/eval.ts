import type { Call } from "./invoke.ts";

export async function evaluate(_call: Call): Promise<undefined> {
  throw new Error("not built yet");
}
