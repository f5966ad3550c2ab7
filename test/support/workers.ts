// What the tests of workers share, whichever launcher they use.
import { readFileSync } from "node:fs";
import { namesIn } from "../../src/system/files.ts";
import { SUITE, type World } from "./world.ts";

/** The ids of the live processes whose command line holds `word`. */
export const processesWith = (word: string) =>
  namesIn("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(word);
    } catch {
      return false;
    }
  });

/** The runs that were made, and not reused. */
export const runsOf = (world: World) =>
  world.lines("audit.ndjson").filter(({ type, reused }) => type === "evidence" && !reused);

/** A suite that, while `condition` holds, waits in a process that `isWaiting` finds. */
export function stalling(condition: string) {
  const [mark, rest] = [crypto.randomUUID(), "waits"];
  return {
    test: `if ${condition}; then mark=${mark}; sh -c 'sleep 600; :' "$mark-${rest}"; fi; ${SUITE}`,
    isWaiting: () => processesWith(`${mark}-${rest}`).length > 0,
  };
}
