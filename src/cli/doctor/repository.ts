import { join, resolve } from "node:path";
import { isEnvFile } from "../../gates/canaries.ts";
import { isUnderAny } from "../../gates/paths.ts";
import { releaseCommand } from "../../gates/release.ts";
import type { Using } from "../../loop/context.ts";
import type { Checkup } from "../../protocol/checkup.ts";
import { ignoredIn } from "../../system/checkout.ts";
import { statOf } from "../../system/files.ts";

export async function examineRepository(
  { repo, settings, stores }: Using<"repo" | "settings" | "stores">,
  found: Checkup,
): Promise<void> {
  const { config, folder, definition } = settings;
  // The last value is the harness's own, which turns hooks off.
  const chosen = (await repo.git.fields(["config", "-z", "--type=path", "--get-all", "core.hooksPath"])).at(-2);
  const hooks = resolve(repo.root, chosen ?? join(repo.commonDir, "hooks"));
  if ([join(hooks, "pre-commit"), join(repo.root, ".husky"), join(repo.root, ".pre-commit-config.yaml")].some(statOf)) {
    const remedy = `Add what they run to "checks" in ${folder}/config.json: regulator init --check NAME=CMD`;
    found.warn("This repository has pre-commit hooks, and the harness runs no hooks.", remedy);
  }
  const ignored = await ignoredIn(repo.git);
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
