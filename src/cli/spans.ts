import type { Call } from "./invoke.ts";

export async function spans(_call: Call): Promise<undefined> {
  throw new Error("not built yet");
}
