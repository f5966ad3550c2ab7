// `verify` reads git alone: it opens no records, and works in any clone that has fetched the notes.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Pool } from "../checks/pool.ts";
import { committedFolder, configIn } from "../definition/settings.ts";
import { NOTES } from "../kernel/receipts.ts";
import { type Rerun, verify as verifyRange } from "../kernel/verify.ts";
import { runnerFor } from "../loop/open.ts";
import { badInput, EXIT, type ExitCode } from "../protocol/errors.ts";
import { joined, listed, oneLine } from "../protocol/text.ts";
import { statOf } from "../system/files.ts";
import { Secrets } from "../system/redact.ts";
import { Repo } from "../system/repo.ts";
import { scratchFolder, withTempFolder } from "../system/sandbox/temp.ts";
import { table } from "../views/text.ts";
import type { Call } from "./call.ts";

/** A base branch that was made without the settings is run under those of `HEAD`, as it was when the commit landed. */
const rerunIn =
  (repo: Repo, logs: string, lacked: Set<string>): Rerun =>
  async (parent) => {
    const folder = (await committedFolder(repo, parent)) ?? (await committedFolder(repo));
    if (!folder)
      throw badInput(`Neither ${parent.slice(0, 8)} nor HEAD names the commands to run.`, "Leave --rerun out.");
    const config = configIn(folder);
    for (const path of config.carry) if (!statOf(join(repo.root, path))) lacked.add(path);
    const pool = new Pool(repo, await runnerFor(repo, config, new Secrets()), logs);
    return { config, runJobs: (jobs, commit) => pool.run({ commit, landed: parent, jobs, config }) };
  };

export const verify = (call: Call): Promise<ExitCode> => verifyCommits(call, call.args[0]);

export async function verifyCommits(call: Call, range?: string): Promise<ExitCode> {
  const repo = await Repo.find(process.cwd());
  if (!(await repo.git.succeeds(["rev-list", "--max-count=0", "--end-of-options", range || "HEAD", "--"])))
    throw badInput(`${range || "HEAD"} names no commits here.`, "Give a range as git takes it, such as v1.2..HEAD.");
  const lacked = new Set<string>();
  const commits = await withTempFolder(scratchFolder(tmpdir()), (logs) =>
    verifyRange(repo, range, call.has("rerun") ? rerunIn(repo, logs, lacked) : undefined),
  );
  const ok = commits.every(({ result }) => result === "verified" || result === "by-hand");
  if (!ok && lacked.size > 0)
    call.tell(`The commands may need what "carry" names, and this clone lacks: ${listed([...lacked])}`);
  const tally = [...Map.groupBy(commits, ({ result }) => result)].map(([result, { length }]) => `${length} ${result}`);
  const rows = commits.map(({ commit, result, unit = "", detail = "" }) => [
    commit.slice(0, 8),
    result,
    unit,
    oneLine(detail),
  ]);
  call.show({ ok, commits }, () =>
    joined(
      "\n",
      table(rows),
      tally.join(", ") || (range ? `${range} holds no commit.` : "No commit on the first-parent line has a receipt."),
      commits.some(({ result }) => result === "no-receipt") &&
        `A clone has no receipts until it fetches them: git fetch origin ${NOTES}:${NOTES}`,
    ),
  );
  return ok ? EXIT.done : EXIT.failed;
}
