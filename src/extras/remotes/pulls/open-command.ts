// Runs `landing.pullRequest`, the operator's command that opens a pull request. The command outlives a kill of this
// process and leaves its answer in files, so that the next run can read what happened and need not open a second one.
//
// In `.regulator/pulls/UNIT/`: `title` says that the command is prepared, `out` and `err` that it has started, and
// `code` that it has ended.
import { clip, joined, oneLine } from "../../../protocol/text.ts";
import type { Home } from "../../../stores/files.ts";
import { readIfThere, removeTree, writeDurably } from "../../../system/files.ts";
import { isLocked, tryLock } from "../../../system/lock.ts";
import type { Repo } from "../../../system/repo.ts";
import { killGroup } from "../../../system/supervise.ts";
import { TIMEOUT_MS } from "../command.ts";
import { variablesOf } from "../forge.ts";
import { bodyFileOf, writeBody } from "./body.ts";

/** Runs the script `$2` and records it in the folder `$1`. Descriptor 3 is a lock, held until the code is written. */
const RECORDER = '(script=$2; set --; eval "$script") 3>&- >"$1/out" 2>"$1/err"; echo $? >"$1/code"';

export type Answer = { is: "opened"; url: string } | { is: "failed"; words: string } | { is: "unknown" };

export const forgetOpening = (home: Home, unit: string): void => removeTree(home.path("pulls", unit));

export async function prepareOpening(repo: Repo, home: Home, unit: string, head: string): Promise<void> {
  forgetOpening(home, unit);
  const { title } = await writeBody(repo, home, unit, head);
  writeDurably(home.path("pulls", unit, "title"), title);
}

async function waitForEarlierCommand(lockFile: string): Promise<void> {
  const deadline = Date.now() + TIMEOUT_MS;
  while (isLocked(lockFile) && Date.now() < deadline) await Bun.sleep(100);
}

/**
 * A forge may open a pull request and still answer with an error. The next try is then refused, and the tools give no
 * exit code for that, so it is known by their words. Only some of them go on to give the URL.
 */
function answerInFailure(words: string): Answer {
  const rest = /(?:pull|merge) request\b.*\balready exists(.*(?:\n.*)?)/i.exec(words)?.[1];
  if (rest === undefined) return { is: "failed", words };
  const url = /https?:\/\/\S+\/\d+\b/.exec(rest)?.[0];
  return url ? { is: "opened", url } : { is: "unknown" };
}

function readAnswer(home: Home, unit: string): Answer {
  const read = (name: string): string => home.secrets.redact(readIfThere(home.path("pulls", unit, name)) ?? "").trim();
  const code = read("code");
  if (code === "") return { is: "unknown" };
  if (code !== "0")
    return answerInFailure(clip(joined("\n", `It exited with ${code}.`, read("out"), read("err")), 4000));
  const lastLine = oneLine(read("out").split("\n").at(-1) ?? "", 500);
  return { is: "opened", url: lastLine === "" ? "(the command printed no URL)" : lastLine };
}

/** Runs the command if it was prepared in this clone and has not started, and gives its answer. */
export async function openOnce(
  { root }: Repo,
  home: Home,
  unit: string,
  script: string,
  base: string,
): Promise<Answer> {
  const folder = home.path("pulls", unit);
  const lockFile = home.path("locks", `pull-${unit}`);
  await waitForEarlierCommand(lockFile);
  const title = readIfThere(`${folder}/title`);
  const hasStarted = readIfThere(`${folder}/out`) !== undefined;
  const lock = title && !hasStarted ? tryLock(lockFile) : undefined;
  if (lock) {
    const variables = {
      ...variablesOf(unit, base),
      REGULATOR_TITLE: title,
      REGULATOR_BODY_FILE: bodyFileOf(home, unit),
    };
    const env = { ...process.env, ...variables };
    const stdio: ["ignore", "ignore", "ignore", number] = ["ignore", "ignore", "ignore", lock.fd];
    const child = Bun.spawn(["sh", "-c", RECORDER, "sh", folder, script], { cwd: root, env, detached: true, stdio });
    const timer = setTimeout(killGroup, TIMEOUT_MS, child.pid);
    await child.exited;
    clearTimeout(timer);
    lock.release();
  }
  return readAnswer(home, unit);
}
