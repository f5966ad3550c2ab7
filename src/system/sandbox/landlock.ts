import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { namesIn, removeTree } from "../files.ts";
import type { Launch } from "../supervise.ts";
import type { AccessRules, Confinement } from "./access.ts";
import { type Allowed, guarded } from "./guarded.ts";
import { syscall } from "./syscalls.ts";

const DEVICES = ["null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm"];

/** The kernel's Landlock version, or a number below 1 without it. */
export const landlockAbi = (): number => syscall("landlock_create_ruleset", 0, 0, 1);

/** Maven stops at settings that it may not read. This makes, at `copy`, its folder of settings without the logins. */
function copyMavenSettings(settings: string, text: string, copy: string): void {
  removeTree(copy);
  mkdirSync(copy);
  writeFileSync(join(copy, basename(settings)), text);
  for (const name of namesIn(dirname(settings)))
    if (name !== basename(settings)) symlinkSync(join(dirname(settings), name), join(copy, name));
}

/** Java ignores $TMPDIR and $HOME, and Landlock has no private /tmp or list of accounts to offer it. */
function javaOptions({ TMPDIR = "", HOME, JAVA_TOOL_OPTIONS = "" }: Launch["env"], given: Confinement): string {
  const options = [`-Djava.io.tmpdir="${TMPDIR}"`, `-Duser.home="${HOME}"`];
  const maven = [...given.cleanCopies].findLast(([path]) => basename(path) === "settings.xml");
  if (maven) {
    copyMavenSettings(...maven, join(TMPDIR, ".maven"));
    options.push(`-Dmaven.conf="${join(TMPDIR, ".maven")}"`);
  }
  return [...options, JAVA_TOOL_OPTIONS].join(" ");
}

/** `folder` is the harness's own, for as long as the command runs. */
export function landlock(abi: number, plain: Launch, given: Confinement, allowed: Allowed[], folder: string): Launch {
  const rules: AccessRules = new Map([["/proc", "read"], ["/dev", "none"], ...given.rules]);
  for (const name of DEVICES) rules.set(`/dev/${name}`, "write");
  const env = { ...plain.env, JAVA_TOOL_OPTIONS: javaOptions(plain.env, given) };
  const { network, writesCaches } = given;
  const policy = { abi, writesCaches, allowed: network === "open" ? network : allowed, rules: [...rules] };
  return guarded({ ...plain, env }, { under: "landlock", ...policy }, folder);
}
