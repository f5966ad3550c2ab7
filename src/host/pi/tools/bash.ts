import * as s from "../../../protocol/schema.ts";
import { failure, success } from "../../session.ts";
import { piTool } from "./tool.ts";

export const bash = piTool(
  "bash",
  "Run a shell command at the root of the worktree. timeout is in seconds. Background processes end with it. Git can only read: no stash, checkout or mv.",
  s.object({ command: s.text, timeout: s.optional(s.number) }),
  async (reach, { command, timeout = 0 }, signal) => {
    const askedMs = timeout === 0 ? Infinity : Math.ceil(timeout * 1000);
    const timeoutMs = Math.min(askedMs, reach.config.commandTimeoutMs);
    const shell = Bun.which("bash") ?? "sh";
    const { ending, exitCode, output } = await reach.run({ script: command, shell, timeoutMs, signal });
    const printed = output.trimEnd() || "(no output)";
    if (ending === "timeout") return failure(`${printed}\nCommand timed out after ${timeoutMs / 1000} seconds.`);
    if (ending === "aborted") return failure(`${printed}\nCommand was interrupted.`);
    if (exitCode !== 0) return failure(`${printed}\nCommand exited with code ${exitCode}.`);
    return success(printed);
  },
);
