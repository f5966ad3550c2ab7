// What the control room's tests share, with and without a browser.
import { call, waitFor } from "./world.ts";

export const SECRET = "sk-live-7Hq2mZx9Lw4Rt8Vb3Nc6";

export const asking = (question: string) => call("ask_human", { kind: "clarification", subject: "rounding", question });

export async function served(w) {
  const ui = w.start("ui", "--port", "0");
  await waitFor("the address", () => ui.output.stdout.endsWith("\n"));
  return { ...ui, url: ui.output.stdout.trim() };
}
