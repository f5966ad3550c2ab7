import type { SandboxName } from "../../protocol/config.ts";

const CONFINED = [
  "A command can read any file of yours that is not hidden, including git's configuration and package managers' credentials such as ~/.npmrc. The agent's shell can read the base checkout and its .env files too.",
  "Folders in sandbox.write are shared: one unit can leave something there for another unit, or for you, to run.",
];
const BY_GROUP = "A process that leaves its process group, as a daemon does, outlives the command.";
const ALWAYS = [
  "CPU, memory, disk space and the number of processes are not limited.",
  "A password inside an allowed variable, such as a proxy or mirror URL, reaches the command.",
];

const LIMITS: Record<SandboxName, string[]> = {
  bubblewrap: [
    ...CONFINED,
    "A command can connect to a Unix socket that it can see. Those of Docker, Podman, containerd, D-Bus and systemd under /run are hidden; others are not.",
    "Where the network is allowed (sandbox.network, setup.network, a command host), all of it is, this machine's own services included.",
  ],
  landlock: [
    "The network is open, whatever sandbox.network says.",
    ...CONFINED,
    "A command can connect to Unix sockets, such as Docker's or systemd's, and have that service act outside the sandbox.",
    "The names of hidden files, and other processes' command lines, can be read.",
    "The mode, owner and times of your files can be changed, and your terminals and /dev/shm can be read and written.",
    "Before Linux 6.2 any file of yours can be truncated, and before 6.12 any process of yours can be signalled.",
    BY_GROUP,
  ],
  none: [
    "A command can write whatever you can, including the base checkout, git's refs and the records that judge it. The harness's checks then guard against mistakes, not malice.",
    "A command can read whatever you can, including the records, your credentials and the provider keys in the harness's own environment. Only the file tools keep the read limits.",
    "The network is open, whatever sandbox.network says.",
    BY_GROUP,
  ],
};

/** What a command can still do under `sandbox`. */
export const notEnforced = (sandbox: SandboxName): string[] => [...LIMITS[sandbox], ...ALWAYS];
