import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { readIfThere } from "../files.ts";
import type { Launch } from "../supervise.ts";
import { type AccessRules, accessTo, type Confinement, isWithin, type Links, realPath } from "./access.ts";
import { type Allowed, guarded, type Policy } from "./guarded.ts";

/** The capabilities that root keeps. The rest are dropped, since CAP_SYS_ADMIN could undo the mounts. */
const ROOT_KEEPS = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];

function isolation(hasNetwork: boolean): string[] {
  const capabilities = ["--cap-drop", "ALL", ...ROOT_KEEPS.flatMap((name) => ["--cap-add", `CAP_${name}`])];
  const args = ["--die-with-parent", "--unshare-pid", "--unshare-ipc"];
  if (!hasNetwork) args.push("--unshare-net");
  if (process.getuid?.() === 0) args.push(...capabilities);
  return args;
}

const KERNEL_FOLDERS = ["--dev", "/dev", "--proc", "/proc"];

const probes = new Map<string, string | undefined>();

/** Why bubblewrap cannot confine here, if it cannot. Being installed says little: containers often forbid it. */
export function whyBubblewrapFails(bwrap: string): string | undefined {
  return probes.getOrInsertComputed(bwrap, () => {
    const argv = [bwrap, ...isolation(false), "--ro-bind", "/", "/", ...KERNEL_FOLDERS, "/bin/sh", "-c", ":"];
    const { exitCode, stderr } = Bun.spawnSync(argv, { cwd: "/", env: {}, timeout: 10_000 });
    return exitCode === 0 ? undefined : stderr.toString().trim() || `bwrap exited with ${exitCode}`;
  });
}

/**
 * Mounts that give each path its access, parents first. Each costs time, so one that changes nothing is left out.
 * `replaced` gives the file to show in the place of each of some paths.
 */
function mounts(rules: AccessRules, links: Links, replaced: Map<string, string>, tmp: string): string[] {
  const mounted: AccessRules = new Map();
  const args = accessTo("/tmp", rules) === "none" ? ["--bind", tmp, "/tmp"] : [];
  // An empty folder can be made read-only only once all that is mounted in it is there.
  const remounts: string[] = [];
  for (const [path, access] of [...rules].sort(([a], [b]) => a.length - b.length)) {
    if (access === accessTo(path, mounted) || replaced.has(path) || !existsSync(path)) continue;
    mounted.set(path, access);
    if (access === "write") args.push(isWithin(path, "/dev") ? "--dev-bind" : "--bind", path, path);
    else if (access === "read") args.push("--ro-bind", path, path);
    else if (!statSync(path).isDirectory()) args.push("--ro-bind", "/dev/null", path);
    else {
      args.push("--tmpfs", path);
      remounts.push("--remount-ro", path);
    }
    if (path === "/") args.push(...KERNEL_FOLDERS);
  }
  for (const [path, file] of replaced) args.push("--ro-bind", file, path);
  const taken = [...mounted.keys(), ...replaced.keys()];
  for (const [link, target] of links) {
    if (accessTo(link, mounted) !== "none" || taken.some((path) => isWithin(path, link))) continue;
    args.push("--symlink", target, link);
    taken.push(link);
  }
  if (!mounted.has("/")) remounts.push("--remount-ro", "/");
  return [...KERNEL_FOLDERS, ...args, ...remounts];
}

const HOME_FIELD = 5;

/** Java and others take the home from /etc/passwd. An account that a directory service holds is not in the file at all. */
function accounts({ USER = "user", HOME }: Launch["env"]): string {
  const uid = `${process.getuid?.()}`;
  const all = (readIfThere("/etc/passwd") ?? "").split("\n").map((line) => line.split(":"));
  const own = all.find((fields) => fields[2] === uid) ?? [USER, "x", uid, `${process.getgid?.()}`, "", "", "/bin/sh"];
  const others = all.filter((fields) => fields !== own);
  return [own.with(HOME_FIELD, HOME ?? "/"), ...others].map((fields) => fields.join(":")).join("\n");
}

/** A mount that is read-only does not keep a command from a socket in it, as a database under /opt may have. */
function showsSocket(rules: AccessRules): boolean {
  const bound = new Set(readIfThere("/proc/net/unix")?.match(/(?<= )\/.*/g));
  return [...bound].some((path) => accessTo(path, rules) === "read");
}

/**
 * The hosts file for a closed network, if it must differ. The allowed names are in it. A test may look for its own
 * server under the machine's name, and only loopback is there.
 */
export function hostsFor(allowed: Allowed[], before: string, own: string): string | undefined {
  const namesOwn = (line: string): boolean => line.toLowerCase().split(/\s+/).includes(own);
  const isLoopback = (line: string): boolean => /^(127\.|::1\s)/.test(line);
  const lines = before.split("\n").filter((line) => !namesOwn(line) || isLoopback(line));
  if (!lines.some(namesOwn) && !allowed.some(({ host }) => host === own)) lines.push(`127.0.0.1 ${own}`);
  for (const { host, ip } of allowed) if (host !== ip) lines.push(`${ip} ${host}`);
  const after = lines.join("\n");
  return after === before ? undefined : `${after}\n`;
}

/** Writes into `folder` the files that the command sees in the place of others, and gives each by the path that it replaces. */
function writeReplacements(plain: Launch, given: Confinement, allowed: Allowed[], folder: string): Map<string, string> {
  const texts = new Map(given.cleanCopies).set(realPath("/etc/passwd"), accounts(plain.env));
  const hosts = hostsFor(allowed, readIfThere("/etc/hosts") ?? "", hostname().toLowerCase());
  if (hosts && given.network !== "open") texts.set(realPath("/etc/hosts"), hosts);
  const files = new Map<string, string>();
  for (const [path, text] of texts) {
    if (!existsSync(path)) continue;
    const file = join(folder, `replacement-${files.size}`);
    writeFileSync(file, text);
    files.set(path, file);
  }
  return files;
}

/** `folder` is the harness's own, for as long as the command runs. */
export function bubblewrap(
  bwrap: string,
  plain: Launch,
  given: Confinement,
  allowed: Allowed[],
  folder: string,
): Launch {
  const { rules, links, network, notesRefusals } = given;
  const isOpen = network === "open";
  // What the command sees as /tmp lies beside its $TMPDIR, and lasts as long.
  const tmp = join(plain.env.TMPDIR ?? "", "../tmp");
  mkdirSync(tmp, { recursive: true });
  const filesystem = mounts(rules, links, writeReplacements(plain, given, allowed, folder), tmp);
  const argv = [bwrap, ...isolation(isOpen), ...filesystem, "--chdir", plain.cwd, "--", ...plain.argv];
  // Until the command is confined, nothing may be found relative to the unit's files.
  const launch = { argv, cwd: "/", env: plain.env };
  const needsGuard = notesRefusals || (!isOpen && network.length > 0) || showsSocket(rules);
  if (!needsGuard) return launch;
  const withPrivateFolders: Policy["rules"] = [["/tmp", "write"], ["/dev/shm", "write"], ...rules];
  return guarded(
    launch,
    { under: "bubblewrap", allowed: isOpen ? "open" : allowed, rules: withPrivateFolders },
    folder,
  );
}
