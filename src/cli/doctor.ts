// The go/no-go before a run: everything that would stop one, and what would merely surprise.
import type { Settings } from "../definition/settings.ts";
import { LACKS } from "../host/coverage.ts";
import { kindOf } from "../host/dispatcher.ts";
import type { Using } from "../loop/context.ts";
import { readinessFaults, readinessWarnings } from "../loop/readiness.ts";
import { EXIT, type ExitCode, Problem } from "../protocol/errors.ts";
import { joined } from "../protocol/text.ts";
import { PI_PIN } from "../protocol/version.ts";
import type { Secrets } from "../system/redact.ts";
import { notEnforced } from "../system/sandbox/limits.ts";
import type { Call } from "./call.ts";
import { faultText } from "./definition.ts";
import { examineBase } from "./doctor/base.ts";
import { Findings } from "./doctor/findings.ts";
import { examineRepository } from "./doctor/repository.ts";
import { examineRoute, hostOf } from "./ready.ts";

async function examineModels(settings: Settings, secrets: Secrets, found: Findings): Promise<void> {
  const { models } = settings.config;
  const state = await examineRoute(settings, secrets, models);
  found.problems.push(...state.problems);
  found.warnings.push(...state.warnings);
  if (models.length === 0) return;
  const { bundledPiVersion, probeRoute } = await import("../host/pi/index.ts");
  if (bundledPiVersion === PI_PIN) found.passed.push(`Pi ${PI_PIN}, as pinned`);
  else found.problem(`Pi is ${bundledPiVersion}, and the pin is ${PI_PIN}.`, "Rebuild: npm ci && npm run build");
  await probeRoute(settings.config, found);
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

export async function doctor(call: Call): Promise<ExitCode> {
  const found = new Findings();
  const note = (error: unknown): undefined => {
    if (!(error instanceof Problem)) throw error;
    found.problem(error.message, error.remedy);
  };
  const parts = await call.open().catch(note);
  if (parts) {
    found.problems.push(...(await readinessFaults(parts)));
    found.warnings.push(...(await readinessWarnings(parts)));
    const fetched = found.problems.length === 0 ? await parts.team?.fetch() : undefined;
    if (fetched?.is === "failed") found.problem(`${parts.base.name} cannot be fetched: ${fetched.words}`, "Mend that.");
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
