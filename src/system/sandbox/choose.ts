import type { SandboxName, SandboxSettings } from "../../protocol/config.ts";
import { Problem } from "../../protocol/errors.ts";
import type { Launch } from "../supervise.ts";
import type { Rules } from "./access.ts";
import { bubblewrap, probeBubblewrap } from "./bubblewrap.ts";
import { landlock, landlockAbi } from "./ruleset.ts";

export interface Sandbox {
  name: SandboxName;
  wrap(plain: Launch, rules: Rules, network: boolean): Launch;
}

const REMEDIES = {
  bubblewrap: "Install bubblewrap and allow user namespaces",
  landlock: "Use Linux 5.13 or later with Landlock enabled",
  required: "Install bubblewrap, or use Linux 5.13 or later with Landlock enabled",
};

/** The strongest sandbox that `mode` permits and that works here. */
export async function chooseSandbox(mode: SandboxSettings["mode"], PATH: string, needed: string[]): Promise<Sandbox> {
  const linux = process.platform === "linux";
  const causes = linux ? [] : ["it needs Linux"];
  if (linux && mode !== "off" && mode !== "landlock") {
    const bwrap = Bun.which("bwrap", { PATH });
    const cause = bwrap ? await probeBubblewrap(bwrap) : "bwrap is not on the PATH";
    if (cause) causes.push(cause);
    else if (bwrap) return { name: "bubblewrap", wrap: bubblewrap(bwrap, needed) };
  }
  if (linux && mode !== "off" && mode !== "bubblewrap") {
    const abi = landlockAbi();
    if (abi >= 1) return { name: "landlock", wrap: landlock(abi) };
    causes.push("the kernel does not offer Landlock");
  }
  if (mode === "auto" || mode === "off") return { name: "none", wrap: (plain) => plain };
  throw new Problem(
    `sandbox.mode is "${mode}", but that sandbox does not work here: ${causes.join("; ")}.`,
    `${REMEDIES[mode]}, or set sandbox.mode to "auto" in config.json.`,
  );
}
