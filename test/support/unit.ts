// Runs one unit through the binary in a new repository, with an empty home and a scripted model.
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Asked, startScriptedModel } from "../../src/evals/scripted-model.ts";
import { BINARY } from "./binary.ts";
import { leftovers } from "./preload.ts";

export const write = (path, content) => ({ tool: "write", args: { path, content } });
export const bash = (command) => ({ tool: "bash", args: { command } });

/** The calls that take a unit from anywhere to an accepted report. */
export const FINISH = [
  write("done.txt", "done\n"),
  { tool: "run_tests" },
  { tool: "report_result", args: { summary: "Done.", evidence: [{ class: "test", ref: "run_tests" }] } },
];

async function put(folder, files = {}) {
  for (const [path, content] of Object.entries(files)) await Bun.write(join(folder, path), content);
}

/** The model plays `steps` by turn, or calls `reply`. `provider` adds to the settings of the provider `local`. */
export async function runUnit({ steps = [], reply = ({ turn }) => steps[turn], ...options }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "regulator-unit-")));
  leftovers.push(root);
  const dir = join(root, "repo");
  const home = join(root, "home");
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", ...options.env };
  async function call(...command) {
    const child = Bun.spawn(command, { cwd: dir, env, stdout: "pipe", stderr: "pipe" });
    const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
    return { code, stdout, output: stdout + stderr };
  }
  async function prepare(...command) {
    const { code, output } = await call(...command);
    if (code !== 0) throw new Error(output);
  }

  const asked: Asked[] = [];
  const { url, stop } = startScriptedModel((request) => {
    asked.push(request);
    return reply(request);
  });
  try {
    await put(home, { ".gitconfig": "[user]\nname = tester\nemail = tester@example.com\n", ...options.home });
    await put(dir, { "README.md": "A project.\n", ...options.files });
    await prepare("sh", "-c", "git init -qb main && git add -A && git commit -qm Start");
    await prepare(BINARY, "init", "--test", "true", "--model", "local/scripted", "--endpoint", url);
    const config = await Bun.file(join(dir, "regulator/config.json")).json();
    const providers = { local: { ...config.providers.local, ...options.provider }, ...options.config?.providers };
    await put(dir, { "regulator/config.json": JSON.stringify({ ...config, ...options.config, providers }) });
    const budget = { name: "budget", version: 2, budgets: { default: options.budget } };
    if (options.budget) await put(dir, { "regulator/policies/budget.json": JSON.stringify(budget) });
    await prepare("sh", "-c", "git add -A && git commit -qm Configure");
    await put(root, { "work.json": JSON.stringify({ objective: "Do the work.", ...options.contract }) });
    const { code, output } = await call(BINARY, "run", join(root, "work.json"));
    const unit = async () => JSON.parse((await call(BINARY, "unit", "show", "work", "--json")).stdout);
    return { code, output, asked, dir, home, url, unit };
  } finally {
    stop();
  }
}
