import type { Call } from "./invoke.ts";

export async function ui(_call: Call): Promise<undefined> {
  throw new Error("not built yet");
}
