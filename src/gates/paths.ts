import { allow, type Decision, refuse } from "./decision.ts";

export const FOLDERS = ["regulator", "vsm"] as const;

/** Where one unit may write. Paths are relative to its checkout. */
export interface Grant {
  readOnly: boolean;
  protected: string[];
  /** Absent: all that is not protected. */
  writable?: string[];
  /** Closed until a person says yes. */
  locked: string[];
}

const segments = (path: string): string[] =>
  path
    .normalize("NFC")
    .split("/")
    .filter((part) => part !== "" && part !== ".");

/** Compares whole segments: `src` covers `src/a` and not `src2/a`. */
export function isUnder(path: string, prefix: string): boolean {
  const parts = segments(path);
  return segments(prefix).every((part, index) => part === parts[index]);
}

export const isUnderAny = (path: string, prefixes: readonly string[]): boolean =>
  prefixes.some((prefix) => isUnder(path, prefix));

/** Closed paths ignore case, because on macOS `Vendor/a` is `vendor/a`. */
const closedBy = (path: string, prefixes: string[]): string | undefined =>
  prefixes.find((prefix) => isUnder(path.toLowerCase(), prefix.toLowerCase()));

export function checkUnprotected(path: string, grant: Grant): Decision {
  const prefix = closedBy(path, grant.protected);
  if (prefix === undefined) return allow;
  return refuse(`${path} is protected (${prefix}). Leave it as it is; if it must change, call propose_policy_change.`);
}

export function checkGranted(path: string, grant: Grant): Decision {
  if (path.startsWith("/") || segments(path).includes("..")) {
    return refuse(`${path} is outside this unit's worktree. Write only inside it.`);
  }
  if (grant.readOnly) return refuse(`${path} cannot be written: this unit is read-only.`);
  const locked = closedBy(path, grant.locked);
  if (locked !== undefined) {
    return refuse(`${path} needs a person's consent (${locked}). Call ask_human with kind "consent" first.`);
  }
  if (!grant.writable || isUnderAny(path, grant.writable)) return allow;
  return refuse(`${path} is outside the write grant. This unit may write only: ${grant.writable.join(", ")}.`);
}

export function checkWritable(path: string, grant: Grant): Decision {
  const unprotected = checkUnprotected(path, grant);
  return unprotected.allowed ? checkGranted(path, grant) : unprotected;
}
