// The go/no-go before a run: everything that would stop one, and what would merely surprise.

import { connect } from "node:net";
import { join, resolve } from "node:path";
import type { Fault } from "../definition/check.ts";
import type { Settings } from "../definition/settings.ts";
import { isEnvFile } from "../gates/canaries.ts";
import { isUnderAny } from "../gates/paths.ts";
import { releaseCommand } from "../gates/release.ts";
import { describeRuns, headline } from "../gates/runs.ts";
import { LACKS } from "../host/coverage.ts";
import { kindOf } from "../host/dispatcher.ts";
import type { Installation, Using } from "../loop/context.ts";
import { openChecks } from "../loop/open.ts";
import { readinessFaults, readinessWarnings } from "../loop/readiness.ts";
import { type Evidence, jobsOf } from "../protocol/audit.ts";
import type { SandboxName } from "../protocol/config.ts";
import { EXIT, type ExitCode, Problem } from "../protocol/errors.ts";
import { clip, joined, now } from "../protocol/text.ts";
import { PI_PIN } from "../protocol/version.ts";
import { statOf } from "../system/files.ts";
import type { Secrets } from "../system/redact.ts";
import { notEnforced } from "../system/sandbox/limits.ts";
import type { Call } from "./call.ts";
import { faultText } from "./definition.ts";
import { examineRoute, hostOf } from "./driving.ts";

const CONNECT_TIMEOUT_MS = 3000;
const IGNORED = ["--others", "--ignored", "--exclude-standard", "--directory"];
const WEAKNESSES = {
  none: "No sandbox confines commands: the harness guards against mistakes, not malice.",
  landlock: "Landlock does not close the network.",
};

class Findings {
  sandbox: SandboxName = "none";
  readonly problems: Fault[] = [];
  readonly warnings: Fault[] = [];
  readonly passed: string[] = [];
  /** The session-side regulators that the host does not enforce. */
  readonly lacks: string[] = [];

  problem(message: string, remedy: string): void {
    this.problems.push({ message, remedy });
  }

  warn(message: string, remedy: string): void {
    this.warnings.push({ message, remedy });
  }
}

function accepts(url: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(url);
  const socket = connect({
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port) || (protocol === "https:" ? 443 : 80),
  });
  return new Promise<boolean>((settle) => {
    socket.on("connect", () => settle(true)).on("error", () => settle(false));
    setTimeout(() => settle(false), CONNECT_TIMEOUT_MS).unref();
  }).finally(() => socket.destroy());
}

/** It connects to each configured endpoint, and sends no request: a wrong key or model name shows only in a run. */
async function examineModels(settings: Settings, secrets: Secrets, found: Findings): Promise<void> {
  const { models, providers } = settings.config;
  const state = await examineRoute(settings, secrets, models);
  found.problems.push(...state.problems);
  found.warnings.push(...state.warnings);
  if (models.length === 0) return;
  const { bundledPiVersion } = await import("../host/pi/index.ts");
  if (bundledPiVersion === PI_PIN) found.passed.push(`Pi ${PI_PIN}, as pinned`);
  else found.problem(`Pi is ${bundledPiVersion}, and the pin is ${PI_PIN}.`, "Rebuild: npm ci && npm run build");
  const down: Fault[] = [];
  const remedy = "Start the server, or: regulator init --model MODEL --endpoint URL";
  for (const model of models) {
    const url = providers[model.split("/")[0] ?? ""]?.baseUrl;
    if (!url) continue;
    if (await accepts(url)) found.passed.push(`${model}: ${url} accepts connections`);
    else down.push({ message: `${model}: nothing answers at ${url}.`, remedy });
  }
  const viaProxy =
    Boolean(process.env.HTTPS_PROXY ?? process.env.https_proxy) &&
    down.every(({ message }) => message.includes("https:"));
  (down.length === models.length && !viaProxy ? found.problems : found.warnings).push(...down);
}

async function examineHost(
  { settings, stores }: Using<"settings" | "stores">,
  name: string,
  found: Findings,
): Promise<void> {
  const kind = kindOf(settings.config, name);
  if (kind === "pi") await examineModels(settings, stores.home.secrets, found);
  for (const [id, effect] of Object.entries(LACKS[kind])) {
    found.lacks.push(id);
    found.warn(`A unit under ${name} lacks ${id}: ${effect}.`, "For every gate, use --host pi.");
  }
}

function examineCounts({ name, counts }: Evidence, found: Findings): void {
  if (!counts) {
    const message = `${name} prints no count that regulator reads, so a skipped test can go unseen.`;
    found.warn(message, "Have it print TAP, if it can.");
  } else if (counts.failed) {
    const message = `${name} exits 0 though it counts failures, so a unit need not mend them to land.`;
    found.warn(message, "Have it exit non-zero when a test fails.");
  }
}

async function examineBase(parts: Installation, found: Findings): Promise<void> {
  const { config, folder } = parts.settings;
  const { runner, verifier } = await openChecks(parts);
  found.sandbox = runner.sandbox;
  if (found.sandbox !== "bubblewrap") {
    found.warn(WEAKNESSES[found.sandbox], 'On Linux, install bubblewrap, and leave sandbox.mode at "auto".');
  }
  const jobs = jobsOf(config);
  if (!jobs.some(({ suite }) => suite === "run_tests")) {
    found.warn("No test is configured, so each task needs --accept CMD.", "Name one: regulator init --test CMD");
  }
  const remedy = `Correct ${folder}/config.json, or mend the base: regulator run --task "Fix the failing tests"`;
  for (const run of await verifier.baseline(jobs, await parts.base.tip(), undefined, now())) {
    if (run.result === "pass") {
      found.passed.push(`${headline(run)} in a clean checkout of ${config.base}`);
      if (run.suite === "run_tests") examineCounts(run, found);
    } else {
      found.problem(`In a clean checkout of ${config.base}, ${clip(describeRuns([run]), 2500)}`, remedy);
    }
  }
}

async function examineRepository(
  { repo, settings, stores }: Using<"repo" | "settings" | "stores">,
  found: Findings,
): Promise<void> {
  const { config, folder, definition } = settings;
  // The last value is the harness's own, which turns hooks off.
  const chosen = (await repo.git.fields(["config", "-z", "--type=path", "--get-all", "core.hooksPath"])).at(-2);
  const hooks = resolve(repo.root, chosen ?? join(repo.commonDir, "hooks"));
  if ([join(hooks, "pre-commit"), join(repo.root, ".husky"), join(repo.root, ".pre-commit-config.yaml")].some(statOf)) {
    const remedy = `Add what they run to "checks" in ${folder}/config.json: regulator init --check NAME=CMD`;
    found.warn("This repository has pre-commit hooks, and the harness runs no hooks.", remedy);
  }
  const ignored = await repo.git.fields(["ls-files", "-z", ...IGNORED]);
  for (const path of ignored.filter((name) => isEnvFile(name) && !isUnderAny(name, config.carry))) {
    const remedy = `If the tests need it, add it to "carry" in ${folder}/config.json.`;
    found.warn(`${path} is ignored, so no checkout has it.`, remedy);
  }
  for (const obligation of stores.regulatory.open()) {
    const { id, subject, blocks, holds, clearedBy } = obligation;
    const stopsAll = blocks && holds === "all" && !clearedBy;
    found[stopsAll ? "problem" : "warn"](`${id} is open: ${subject}`, releaseCommand(obligation));
  }
  if (!definition.interaction.people.some(({ name }) => name === repo.userName)) {
    const remedy = `Add yourself to "people" in ${folder}/policies/interaction.json.`;
    found.warn(`You (${repo.userName}) may not answer or release units.`, remedy);
  }
}

export async function doctor(call: Call): Promise<ExitCode> {
  const found = new Findings();
  const note = (error: unknown): undefined => {
    if (!(error instanceof Problem)) throw error;
    found.problem(error.message, error.remedy);
  };
  const parts = await call.open().catch(note);
  if (parts) {
    found.problems.push(...(await readinessFaults(parts)));
    found.warnings.push(...(await readinessWarnings(parts.repo, parts.settings.config)));
    if (found.problems.length === 0) found.passed.push("git, the settings and the definition");
    await examineHost(parts, hostOf(call), found).catch(note);
    await examineBase(parts, found).catch(note);
    await examineRepository(parts, found).catch(note);
  }
  const ok = found.problems.length === 0;
  const limits = notEnforced(found.sandbox);
  call.show({ ok, ...found, notEnforced: limits }, () =>
    joined(
      "\n",
      parts && joined("\n  - ", `sandbox: ${found.sandbox}. What it does not stop:`, ...limits),
      ...found.passed.map((line) => `ok: ${line}`),
      ...found.warnings.map((fault) => faultText("warning", fault)),
      ...found.problems.map((fault) => faultText("problem", fault)),
      ok ? "Ready." : "Not ready.",
    ),
  );
  return ok ? EXIT.done : EXIT.failed;
}
