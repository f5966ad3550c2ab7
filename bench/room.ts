// The control room in Chromium, timed inside the page until the browser has painted what was asked for.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { amount, type Measure, medians } from "./figures.ts";
import type { Scene } from "./scene.ts";

const QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update";
const DIFF_LINES = 5000;
const TRANSCRIPT_BYTES = 10e6;

/** Lands `u2`, whose diff changes every other line, and so has the most runs of like lines that it can. */
async function addLargest(scene: Scene): Promise<void> {
  const file = (word: string): string =>
    Array.from({ length: (DIFF_LINES * 2) / 3 }, (_, n) => `const value${n} = ${n % 2 ? word : "same"}(${n});\n`).join(
      "",
    );
  scene.put("repo/large.js", file("before"));
  await scene.shell("git add large.js; git commit -qm Large");
  scene.change = () => ({ tool: "write", args: { path: "large.js", content: file("after") } });
  await scene.runUnits(1, 1);
  const turn = [
    { role: "assistant", content: [{ type: "toolCall", name: "bash", arguments: { command: "cat some.log" } }] },
    { role: "toolResult", content: [{ type: "text", text: "A line of a command's output.\n".repeat(20) }] },
  ];
  const text = turn.map((message) => `${JSON.stringify(message)}\n`).join("");
  const transcript = join(scene.dir, ".regulator/units/u2/transcript.a1.ndjson");
  appendFileSync(transcript, text.repeat(Math.ceil(TRANSCRIPT_BYTES / text.length)));
}

/** A script that does `act`, and gives the milliseconds from `since` to the frame after `selector` first matches. */
const until = (selector: string, act = "", since = "performance.now()"): string => `(async () => {
  const since = ${since}, frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
  ${act};
  while (!document.querySelector(${JSON.stringify(selector)})) await new Promise((go) => setTimeout(go, 5));
  await frame();
  return performance.now() - since;
})()`;

export const room =
  (withHistory: (binary: string, count: number) => Promise<Scene>): Measure =>
  async (binary) => {
    using scene = await withHistory(binary, 999);
    await addLargest(scene);
    const options = { cwd: scene.dir, env: scene.env, stderr: "ignore" } as const;
    await using server = Bun.spawn([binary, "ui", "--port", "0"], options);
    const url = new TextDecoder().decode((await server.stdout.getReader().read()).value).trim();
    const argv = [...QUIET.split(" "), ...(process.getuid?.() === 0 ? ["--no-sandbox"] : [])];
    const backend = { type: "chrome", url: false, path: Bun.which("chromium") ?? undefined, argv } as const;
    using view = new Bun.WebView({ width: 1280, height: 800, backend });
    const timeOf = async (script: string): Promise<number> => Number(await view.evaluate(script));
    const search = `const box = document.querySelector("input"); box.value = "old500";
      box.dispatchEvent(new Event("input", { bubbles: true }))`;
    const [load = 0, open = 0, find = 0] = await medians(
      7,
      async () => {
        for (const address of ["about:blank", url]) await view.navigate(address);
        return timeOf(until(".tiles", "", "0"));
      },
      () => timeOf(until("dialog .diff ins", 'location.hash = "#unit/u2"')),
      async () => {
        await timeOf(until("dialog:not([open])", 'location.hash = ""'));
        return timeOf(until('[data-key="old500"]', search));
      },
    );
    return [
      amount("The control room with 1,000 units: load the overview", load, 1000, " ms"),
      amount("Open a unit with a 5,000-line diff and a 10 MB transcript", open, 1000, " ms"),
      amount("Search the 1,000 units", find, 100, " ms"),
    ];
  };
