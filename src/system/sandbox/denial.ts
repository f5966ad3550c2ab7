import type { SandboxName } from "../../protocol/config.ts";

/** Node reports a folder that it may not make as missing. */
const REFUSED = /Read-only file system|EROFS|ENOENT: [^,]+, mkdir|Permission denied|EACCES|insufficient permission/i;
const GIT = /\.git\/|(index|HEAD)\.lock|cannot lock ref|could not lock config|repository database/;
const CONNECTION =
  /\b(ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED)\b|Network is unreachable|Connection refused|name resolution|(Could not|Couldn't|Failed to) (resolve (host|proxy)|connect)/i;
/** A shell says this of a script that is not executable. */
const NOT_EXECUTABLE = /sh: (line )?(\d+: )?\.\/\S+: Permission denied$/;

/** A guess from the output, since neither back end reports what it refused. */
export function explainDenial(output: string, sandbox: SandboxName, network: boolean): string | undefined {
  if (sandbox === "none") return undefined;
  const refusals = output.split("\n").filter((line) => REFUSED.test(line) && !NOT_EXECUTABLE.test(line));
  const hints: string[] = [];
  if (refusals.some((line) => GIT.test(line))) {
    hints.push("Git is read-only in the sandbox. Edit the files and use the `commit` tool: the harness commits.");
  }
  if (refusals.some((line) => !GIT.test(line))) {
    hints.push(
      "The sandbox may have denied a path. Write inside the checkout or under $TMPDIR; records and credentials " +
        "cannot be read. A person can allow another folder with `sandbox.write` in config.json.",
    );
  }
  if (sandbox === "bubblewrap" && !network && CONNECTION.test(output)) {
    hints.push(
      "The sandbox has no network, and its loopback reaches only servers that the same command starts. Use what is " +
        "installed. A person can allow connections with `sandbox.network` (for setup, `setup.network`) in config.json.",
    );
  }
  return hints.join("\n") || undefined;
}
