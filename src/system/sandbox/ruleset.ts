// Turns the rules into a Landlock ruleset. The guard does this, and then puts itself under it.
import { closeSync, constants, existsSync, openSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { entriesOf } from "../files.ts";
import { type Access, type AccessRules, accessTo, isWithin } from "./access.ts";
import { O_PATH, syscall } from "./syscalls.ts";

// The numbers of linux/landlock.h, the same on x64 and arm64.
const PATH_BENEATH = 1;
const EXECUTE = 1 << 0;
const WRITE_FILE = 1 << 1;
const READ_FILE = 1 << 2;
const READ_DIR = 1 << 3;
const MAKE_DEVICE = (1 << 6) | (1 << 11);
const REFER = 1 << 13;
const TRUNCATE = 1 << 14;
const RESOLVE_UNIX = 1 << 16;
const SCOPE_SOCKETS_AND_SIGNALS = 3n;

const FIRST_VERSIONS_RIGHTS = REFER - 1;
const FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | RESOLVE_UNIX;
const RIGHTS: Record<Access, number> = { none: 0, read: EXECUTE | READ_FILE | READ_DIR, write: ~MAKE_DEVICE };

/** Landlock only allows, so a path with a stricter one beneath it is granted entry by entry, around that one. */
function* grants(path: string, rights: number, stricter: string[]): Generator<[path: string, rights: number]> {
  if (stricter.includes(path)) return;
  const beneath = stricter.filter((other) => isWithin(other, path));
  if (beneath.length === 0) return yield [path, rights];
  // The right to list holds for everything under a folder too.
  if (beneath.every((other) => !statSync(other).isDirectory())) yield [path, READ_DIR];
  for (const { name } of entriesOf(path)) yield* grants(join(path, name), rights, beneath);
}

/** A grant that fails, for a path that has just gone or is closed to this user, only leaves the command with less. */
function allow(ruleset: number, path: string, rights: number): void {
  let fd: number;
  try {
    // A link is not followed: its target has rights of its own.
    fd = openSync(path, O_PATH | constants.O_NOFOLLOW);
  } catch {
    return;
  }
  const add = (allowed: number): boolean =>
    syscall("landlock_add_rule", ruleset, PATH_BENEATH, new Int32Array([allowed, 0, fd]), 0) === 0;
  // The kernel refuses a folder's rights on a file.
  if (!add(rights)) add(rights & FILE_RIGHTS);
  closeSync(fd);
}

/** Gives its descriptor, or a negative number if the kernel refuses. */
export function createRuleset(abi: number, all: AccessRules): number {
  let handled = FIRST_VERSIONS_RIGHTS;
  if (abi >= 2) handled |= REFER;
  if (abi >= 3) handled |= TRUNCATE;
  if (abi >= 9) handled |= RESOLVE_UNIX;
  const attributes = new BigUint64Array([BigInt(handled), 0n, abi >= 6 ? SCOPE_SOCKETS_AND_SIGNALS : 0n]);
  const ruleset = syscall("landlock_create_ruleset", attributes, attributes.byteLength, 0);
  const rules = [...all].filter(([path]) => existsSync(path));
  for (const [top, access] of rules) {
    const isInherited = top !== "/" && access === accessTo(dirname(top), all);
    if (access === "none" || isInherited) continue;
    const stricter = rules.filter(([, other]) => other !== access && other !== "write").map(([path]) => path);
    for (const [path, rights] of grants(top, RIGHTS[access] & handled, stricter)) allow(ruleset, path, rights);
  }
  return ruleset;
}
