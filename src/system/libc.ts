import { dlopen, type Library, read } from "bun:ffi";
import { messageOf, Problem } from "../protocol/errors.ts";

const MAC = process.platform === "darwin";
export const LIBC = MAC ? "/usr/lib/libSystem.B.dylib" : "libc.so.6";

const CALLS = {
  flock: { args: ["i32", "i32"], returns: "i32" },
  signal: { args: ["i32", "i64"], returns: "i64" },
  pipe: { args: ["ptr"], returns: "i32" },
} as const;
const ERRNO = { [MAC ? "__error" : "__errno_location"]: { args: [], returns: "ptr" } } as const;

let library: Library<typeof CALLS> | undefined;
let errnoLibrary: Library<typeof ERRNO> | undefined;

/** The C calls that Bun does not offer. */
export function libc(): Library<typeof CALLS>["symbols"] {
  try {
    // Loading a library can change errno, so its reader is loaded before any call is made.
    errnoLibrary ??= dlopen(LIBC, ERRNO);
    library ??= dlopen(LIBC, CALLS);
    return library.symbols;
  } catch (error) {
    const remedy = "Bun reserves more address space than it uses: lift ulimit -d and -v, and cap memory with a cgroup.";
    throw new Problem(`Cannot call the C library: ${messageOf(error)}`, remedy);
  }
}

/** Why the last call through `libc()` failed. */
export function errno(): number {
  const address = Object.values(errnoLibrary?.symbols ?? {})[0]?.();
  return address ? read.i32(address) : 0;
}

/** A real pipe. Bun's own are sockets, through which a command cannot open `/dev/stdout`. */
export function pipe(): [read: number, write: number] {
  const ends = new Int32Array(2);
  if (libc().pipe(ends) !== 0) throw new Error(`Cannot create a pipe (errno ${errno()}).`);
  return [...ends] as [number, number];
}

/** Whether this process was started with hang-ups ignored, as by `nohup`. Ask before anything installs a handler. */
export function ignoresHangups(): boolean {
  const [SIGHUP, SIG_IGN] = [1, 1n];
  const before = libc().signal(SIGHUP, SIG_IGN);
  libc().signal(SIGHUP, before);
  return before === SIG_IGN;
}
