// What each unit changed: its landing, or else its branch or kept ref. Redacted, and cut to a size.

import { messageOf } from "../protocol/errors.ts";
import { freshId, quoted } from "../protocol/text.ts";
import { Git } from "../system/git.ts";
import type { Secrets } from "../system/redact.ts";
import { branchOf, type Repo } from "../system/repo.ts";
import { Slots } from "../system/slots.ts";
import type { Diff, UnitView } from "./shapes.ts";

const CHARACTERS = { most: 100_000, least: 2000, inAll: 8_000_000 };
const AT_ONCE = { commits: 1000, gits: 4 };
const PATCH = ["--patch", "--stat=80", "--stat-count=30", "--no-color", "--no-ext-diff", "--no-textconv"];

export async function diffsOf(
  repo: Repo,
  secrets: Secrets,
  base: string,
  units: UnitView[],
): Promise<Map<string, Diff>> {
  // Git takes a larger file for binary, which bounds the length of a line.
  const git = new Git({ ...repo.git.place, settings: ["core.bigFileThreshold=2m"] });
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
