import { existsSync, lstatSync, readlinkSync, statSync } from "node:fs";
import type { Launch } from "../supervise.ts";
import { type AccessRules, accessTo, isWithin, real } from "./access.ts";

/** Links to make inside a hidden folder, each to its target. */
export type Links = Map<string, string>;

/** The capabilities that root keeps. The rest are dropped, since CAP_SYS_ADMIN could undo the mounts. */
const ROOT_KEEPS = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];

function isolation(network: boolean): string[] {
  const capabilities = ["--cap-drop", "ALL", ...ROOT_KEEPS.flatMap((name) => ["--cap-add", `CAP_${name}`])];
  return [
    ...["--die-with-parent", "--unshare-pid", "--unshare-ipc", ...(network ? [] : ["--unshare-net"])],
    ...(process.getuid?.() === 0 ? capabilities : []),
    ...["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp"],
  ];
}

/** Why bubblewrap cannot confine here, if it cannot. Being installed says little: containers often forbid it. */
export async function probeBubblewrap(bwrap: string): Promise<string | undefined> {
  const argv = [bwrap, ...isolation(false), "/bin/sh", "-c", ":"];
  const child = Bun.spawn(argv, { cwd: "/", env: {}, stdout: "ignore", stderr: "pipe", timeout: 10_000 });
  const [exitCode, message] = await Promise.all([child.exited, child.stderr.text()]);
  return exitCode === 0 ? undefined : message.trim() || `bwrap exited with ${exitCode}`;
}

/** A read-only mount does not stop a connection to a socket, and these services would act outside the sandbox. */
function serviceSockets(): string[] {
  const services = ["docker.sock", "podman", "containerd", "dbus", "bus", "systemd/private", "gnupg", "keyring"];
  return ["/run", `/run/user/${process.getuid?.()}`].flatMap((folder) => services.map((name) => `${folder}/${name}`));
}

/** The entries of the host's /tmp that hold any of `paths`, and so must show through the private one. */
function entriesOfTmp(paths: string[]): string[] {
  const found = paths.filter((path) => path.startsWith("/") && existsSync(path));
  return [...new Set([...found, ...found.map(real)].flatMap((path) => path.match(/^\/tmp\/[^/]+/) ?? []))];
}

/** Mounts that give each path its access, parents first. Each costs time, so one that changes nothing is left out. */
function mounts(rules: AccessRules, links: Links): string[] {
  const made: AccessRules = new Map([["/tmp", "none"]]);
  const args: string[] = [];
  const seals: string[] = [];
  for (const [path, access] of [...rules].sort(([a], [b]) => a.length - b.length)) {
    if (access === accessTo(path, made) || !existsSync(path)) continue;
    made.set(path, access);
    if (access === "write") args.push(isWithin(path, "/dev") ? "--dev-bind" : "--bind", path, path);
    else if (access === "read") args.push("--ro-bind", path, path);
    else if (!statSync(path).isDirectory()) args.push("--ro-bind", "/dev/null", path);
    else {
      args.push("--tmpfs", path);
      seals.push("--remount-ro", path);
    }
  }
  const isFree = (link: string): boolean =>
    accessTo(link, made) === "none" && ![...made.keys()].some((path) => isWithin(path, link));
  for (const [link, target] of links) if (isFree(link)) args.push("--symlink", target, link);
  return [...args, ...seals];
}

/** `needed` are paths that commands may depend on, such as the home and toolchains. */
export function bubblewrap(
  bwrap: string,
  needed: string[],
): (plain: Launch, rules: AccessRules, network: boolean, links: Links) => Launch {
  const own: AccessRules = new Map();
  const linksInTmp: string[] = [];
  for (const path of serviceSockets()) if (existsSync(path)) own.set(real(path), "none");
  for (const path of entriesOfTmp(needed)) {
    // Binding a link would show its target a second time, with nothing hidden.
    if (lstatSync(path).isSymbolicLink()) linksInTmp.push("--symlink", readlinkSync(path), path);
    else own.set(path, "read");
  }
  const filesystem = (rules: AccessRules, links: Links): string[] => [
    ...linksInTmp,
    ...mounts(new Map([...own, ...rules]), links),
  ];
  return ({ argv, cwd, env }, rules, network, links) => ({
    argv: [bwrap, ...isolation(network), ...filesystem(rules, links), "--chdir", cwd, "--", ...argv],
    // Until it is confined, nothing may be found relative to the unit's files.
    cwd: "/",
    env,
  });
}
