// A process can only put itself under Landlock, so the binary runs itself again, restricts itself and becomes the
// command. This file is all that the second run loads.
import { dlopen, type Library, ptr } from "bun:ffi";
import { LIBC } from "../libc.ts";
import type { Launch } from "../supervise.ts";

const CALLS = { syscall: { args: ["i64", "i64", "i64", "i64", "i64", "i64"], returns: "i32" } } as const;
const NUMBERS = {
  x64: { close: 3, sigaction: 13, sigprocmask: 14, execve: 59, capget: 125, capset: 126, prctl: 157 },
  arm64: { close: 57, sigaction: 134, sigprocmask: 135, execve: 221, capget: 90, capset: 91, prctl: 167 },
};
const RESTRICT_SELF = 446;
const RULESET_FD = 3;
const NO_NEW_PRIVILEGES = 38;
const SET_MASK = 2;
const CAPABILITIES_V3 = 0x20080522;
/** CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE, as under bubblewrap. */
const ROOT_KEEPS = 0b100_1111_1011;

let library: Library<typeof CALLS> | undefined;

export function syscall(number: number, ...args: (number | NodeJS.TypedArray)[]): number {
  library ??= dlopen(LIBC, CALLS);
  const [a = 0, b = 0, c = 0, d = 0, e = 0] = args.map((arg) => (typeof arg === "number" ? arg : ptr(arg)));
  return library.symbols.syscall(number, a, b, c, d, e);
}

/**
 * How to reach `confine`. It starts in `/` with the command's variables packed into one, because Bun would obey
 * `BUN_*` variables and, run from source, the unit's `bunfig.toml` and `.env` before anything was confined.
 */
export function confineCommand({ argv, cwd, env }: Launch): Launch {
  const entry = Bun.main.startsWith("/$bunfs/") ? "__confine" : import.meta.path;
  return { argv: [process.execPath, entry, cwd, ...argv], cwd: "/", env: { COMMAND_ENV: JSON.stringify(env) } };
}

/** A C array of strings, in one buffer so that no string is collected while the array is in use. */
function cStrings(strings: string[]): BigUint64Array {
  const start = (strings.length + 1) * 8;
  const bytes = Buffer.from(new ArrayBuffer(start + Buffer.byteLength(strings.join("\0")) + 1));
  const table = new BigUint64Array(bytes.buffer, 0, strings.length + 1);
  let offset = start;
  for (const [index, text] of strings.entries()) {
    table[index] = BigInt(ptr(bytes) + offset);
    offset += bytes.write(text, offset) + 1;
  }
  return table;
}

function fail(step: string): never {
  console.error(`regulator: the command was not run, because Landlock could not ${step}.`);
  process.exit(126);
}

/** Becomes `argv` in `cwd`, under the ruleset on descriptor 3. */
export function confine([cwd = "/", ...argv]: string[]): never {
  const call = process.arch === "arm64" ? NUMBERS.arm64 : NUMBERS.x64;
  const variables: Record<string, string> = JSON.parse(process.env.COMMAND_ENV ?? "{}");
  const env = cStrings(Object.entries(variables).map(([name, value]) => `${name}=${value}`));
  const args = cStrings(["/bin/sh", "-c", 'cd -- "$1" && shift && exec "$@"', "sh", cwd, ...argv]);

  // With all its capabilities, root can read another process's environment in spite of Landlock.
  const header = new Uint32Array([CAPABILITIES_V3, 0]);
  const held = new Uint32Array(6);
  syscall(call.capget, header, held);
  const kept = held.map((set, index) => (index < 3 ? set & ROOT_KEEPS : 0));
  if (syscall(call.capset, header, kept) !== 0) fail("drop capabilities");
  if (syscall(call.prctl, NO_NEW_PRIVILEGES, 1) !== 0) fail("give up new privileges");
  if (syscall(RESTRICT_SELF, RULESET_FD) !== 0) fail("apply its rules");
  syscall(call.close, RULESET_FD);

  // Bun ignores these two, SIGPIPE and SIGXFSZ, and both that and the signal mask survive an exec.
  const zeros = new BigUint64Array(4);
  for (const signal of [13, 25]) syscall(call.sigaction, signal, zeros, 0, 8);
  syscall(call.sigprocmask, SET_MASK, zeros, 0, 8);
  syscall(call.execve, Buffer.from("/bin/sh\0"), args, env);
  return fail("start /bin/sh");
}

if (import.meta.main) confine(process.argv.slice(2));
