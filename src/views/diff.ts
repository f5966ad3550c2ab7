// What each unit changed: its landing, or else its branch or kept ref. Redacted, and cut to a size.

import { changeSoFar, PATCH } from "../checks/change.ts";
import type { Using } from "../loop/context.ts";
import { messageOf, Problem } from "../protocol/errors.ts";
import type { Unit } from "../protocol/execution.ts";
import { freshId, quoted } from "../protocol/text.ts";
import { readIfThere } from "../system/files.ts";
import { Git } from "../system/git.ts";
import type { Secrets } from "../system/redact.ts";
import { branchOf, type Repo } from "../system/repo.ts";
import { Slots } from "../system/slots.ts";
import type { Diff, UnitView } from "./shapes.ts";

const CHARACTERS = { most: 100_000, least: 2000, inAll: 8_000_000 };
const AT_ONCE = { commits: 1000, gits: 4 };

export type Sources = Using<"repo" | "settings" | "stores" | "base" | "workspaceOf">;

/** Git takes a larger file for binary, which bounds the length of a line. */
const gitOf = ({ git }: Repo): Git => new Git({ ...git.place, settings: ["core.bigFileThreshold=2m"] });

/** The unit's change as one of its attempts left it, or as it stands if that is the latest. */
export async function eachLineOfDiff(
  sources: Sources,
  unit: Pick<Unit, "id" | "attempts" | "landed" | "kept">,
  attempt: number,
  see: (line: string) => void,
): Promise<void> {
  const { repo, stores, base, workspaceOf } = sources;
  const { id, attempts, landed, kept } = unit;
  const records = stores.units.of(id);
  const workspace = workspaceOf(records.contract());
  const diff = (...ends: string[]): Promise<void> => gitOf(repo).eachLine(["diff", ...PATCH, ...ends, "--"], see);
  if (attempt < attempts) {
    const saved = readIfThere(records.patchPath(attempt));
    if (saved !== undefined) return saved ? saved.split("\n").forEach(see) : undefined;
    const reported = records.reports().find((report) => report.attempt === attempt)?.revision;
    if (reported) return diff(`${landed ? `${landed}^` : await base.tip()}...${reported}`);
    throw new Problem(`What attempt ${attempt} left is not on record.`, `See the latest: regulator unit diff ${id}`);
  }
  if (landed) return diff(`${landed}^`, landed);
  if (workspace.exists) return diff(...(await changeSoFar(workspace, await base.tip())));
  const ref = (await repo.tipOf(branchOf(id))) ? workspace.ref : kept;
  if (ref) await diff(`${await base.tip()}...${ref}`);
}

export async function diffsOf(
  repo: Repo,
  secrets: Secrets,
  base: string,
  units: UnitView[],
): Promise<Map<string, Diff>> {
  const git = gitOf(repo);
  const limit = Math.max(CHARACTERS.least, Math.min(CHARACTERS.most, CHARACTERS.inAll / units.length));
  const diffs = new Map<string, Diff>();
  const start = (id: string, command: string): Diff => diffs.getOrInsert(id, { command, text: "", linesCut: 0 });

  function add(diff: Diff | undefined, line: string): void {
    if (!diff) return;
    if (diff.linesCut > 0 || diff.text.length + line.length > limit) diff.linesCut++;
    else diff.text += `${secrets.redact(line)}\n`;
  }

  // One git reads many landings. No file can hold the random mark that parts them.
  async function ofLandings(some: UnitView[]): Promise<void> {
    const mark = freshId("landing");
    const byMark = new Map(
      some.map(({ id, landed }) => [mark + landed, start(id, `git show --first-parent ${landed}`)]),
    );
    const log = ["log", "--no-walk", "--ignore-missing", "--diff-merges=first-parent", `--format=tformat:${mark}%H`];
    let diff: Diff | undefined;
    await git.eachLine(
      [...log, ...PATCH, "--end-of-options", ...some.flatMap(({ landed }) => landed ?? []), "--"],
      (line) => {
        if (line.startsWith(mark)) diff = byMark.get(line);
        else if (diff?.text || !["", "---"].includes(line)) add(diff, line);
      },
    );
  }

  async function ofUnlanded({ id, kept, standing }: UnitView): Promise<void> {
    const ref = standing === "finished" ? kept : branchOf(id);
    if (!ref) return;
    const diff = start(id, `git diff ${quoted(base)}...${ref}`);
    const range = `refs/heads/${base}...${ref === kept ? ref : `refs/heads/${ref}`}`;
    // The ref may have been deleted, by a person or by a landing just now.
    await git
      .eachLine(["diff", ...PATCH, range, "--"], (line) => add(diff, line))
      .catch((error) => add(diff, messageOf(error)));
  }

  const slots = new Slots(AT_ONCE.gits);
  const landed = units.filter((unit) => unit.landed);
  const batches = Map.groupBy(landed, (_, index) => Math.floor(index / AT_ONCE.commits));
  await Promise.all([
    ...batches.values().map((some) => slots.use(() => ofLandings(some))),
    ...units.filter((unit) => !unit.landed && unit.attempts > 0).map((unit) => slots.use(() => ofUnlanded(unit))),
  ]);
  return diffs;
}
