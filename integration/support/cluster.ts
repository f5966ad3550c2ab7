// Real Slurm and real ssh, in a network namespace that reaches nothing else. Only a launcher enters it.
import { onTestFinished } from "bun:test";
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { removeTree } from "../../src/system/files.ts";
import { BINARY } from "../../test/support/binary.ts";
import { type World, waitFor } from "../../test/support/world.ts";

const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
/** Slurm resolves no address, not even loopback's, on a machine with no other interface. */
const NETWORK =
  "ip link set lo up; ip link add v0 type veth peer v1; ip addr add 192.0.2.1/24 dev v0; ip link set v0 up";

/** Whether this machine lacks root or one of `programs`. Under CI nothing is skipped. */
export const lacks = (...programs: string[]) =>
  !process.env.CI && (process.getuid?.() !== 0 || !programs.every((name) => Bun.which(name, { PATH })));

class Network {
  readonly dir = mkdtempSync("/var/tmp/regulator-cluster-");
  readonly env = { PATH, HOME: this.dir, SLURM_CONF: join(this.dir, "slurm.conf") };
  private readonly machines: Bun.Subprocess[] = [];
  private readonly holder = this.spawn(["unshare", "--net", "sh", "-ec", `${NETWORK}; echo up; exec cat`]);
  /** Put before a command, it runs that in the network. */
  readonly enter = `nsenter --net=/proc/${this.holder.pid}/ns/net`;

  private spawn(argv: string[]) {
    const child = Bun.spawn(argv, { env: this.env, stdio: ["pipe", "pipe", "inherit"] });
    this.machines.push(child);
    return child;
  }

  static async open() {
    const network = new Network();
    onTestFinished(async () => {
      for (const machine of network.machines) machine.kill("SIGKILL");
      await Promise.all(network.machines.map(({ exited }) => exited));
      removeTree(network.dir);
    });
    if ((await network.holder.stdout.getReader().read()).done) throw new Error("No network namespace could be made.");
    return network;
  }

  /** A machine with its own name, processes and temp folder, which sees none of the world's files. Killing it ends all. */
  boot(name: string, world: World, script: string) {
    const prepare = `hostname ${name}; mount -t tmpfs none ${world.root}; mount -t tmpfs none /run; mount -t tmpfs none ${this.dir}/tmp`;
    mkdirSync(join(this.dir, "tmp"), { recursive: true });
    const apart = ["unshare", "--uts", "--pid", "--mount-proc", "--kill-child"];
    // It ends with its input too, in case the test itself is killed.
    return this.spawn([...this.enter.split(" "), ...apart, "sh", "-ec", `${prepare}; ${script} & cat`]);
  }

  async shell(script: string) {
    const child = Bun.spawn(["sh", "-c", script], { env: this.env, stderr: "ignore" });
    return (await child.stdout.text()).trim();
  }
}

/** Two nodes, each with room for one job. */
export async function slurm(world: World) {
  const network = await Network.open();
  const { dir, enter, env } = network;
  const settings = `ClusterName=test SlurmctldHost=head(127.0.0.1) SlurmUser=root AuthType=auth/none CredType=cred/none
    ProctrackType=proctrack/linuxproc SlurmdParameters=config_overrides SelectType=select/cons_tres SelectTypeParameters=CR_CPU
    MpiDefault=none MailProg=/bin/true SlurmdTimeout=15 KillWait=2 SchedulerParameters=sched_interval=1
    StateSaveLocation=/run SlurmdSpoolDir=/run SlurmctldLogFile=${dir}/head.log SlurmdLogFile=${dir}/%n.log`;
  const names = ["node1", "node2"];
  const lines = names.map((name, index) => `NodeName=${name} NodeAddr=127.0.0.1 Port=${7001 + index} CPUs=1`);
  writeFileSync(
    env.SLURM_CONF,
    [...settings.split(/\s+/), ...lines, "PartitionName=all Nodes=ALL Default=YES\n"].join("\n"),
  );
  network.boot("head", world, "slurmctld -D > /dev/null 2>&1");
  const nodes = Object.fromEntries(
    names.map((name) => [name, network.boot(name, world, `slurmd -D -N ${name} > /dev/null 2>&1`)]),
  );
  await waitFor("two idle nodes", async () => (await network.shell(`${enter} sinfo -h -o '%D %t'`)) === "2 idle");
  world.env.SLURM_CONF = env.SLURM_CONF;
  return {
    nodes,
    /** A folder that the nodes can read. */
    dir,
    launcher: (flags = "") => `${enter} srun --ntasks=1 --export=HOME,PATH,TMPDIR=${dir}/tmp ${flags} ${BINARY} worker`,
    /** Each job that is not over, as its state and its node. */
    jobs: async () =>
      (await network.shell(`${enter} squeue -h -o '%T %N' || echo unknown`)).split("\n").filter(Boolean),
  };
}

/** One machine that greets each login, on both streams. */
export async function ssh(world: World) {
  const network = await Network.open();
  const { dir, enter } = network;
  await network.shell(`for key in host user; do ssh-keygen -q -N '' -t ed25519 -f ${dir}/$key; done`);
  const files = {
    passwd: `root:x:0:0::${dir}/tmp:/bin/sh\nsshd:x:100:65534::/run/sshd:/bin/false\n`,
    shadow: "root:*:::::::\n",
    banner: "Authorised use only.\n",
    known: `127.0.0.1 ${readFileSync(join(dir, "host.pub"))}`,
    sshd: `ListenAddress 127.0.0.1\nHostKey ${dir}/host\nAuthorizedKeysFile ${dir}/user.pub\nStrictModes no\nPasswordAuthentication no
      Banner ${dir}/banner\nSetEnv TMPDIR=${dir}/tmp\nForceCommand printf 'Welcome to build1'; eval "$SSH_ORIGINAL_COMMAND"\n`,
    ssh: `BatchMode yes\nIdentitiesOnly yes\nIdentityAgent none\nIdentityFile ${dir}/user\nUserKnownHostsFile ${dir}/known\n`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const own = `for file in passwd shadow; do mount --bind ${dir}/$file /etc/$file; done; mkdir /run/sshd`;
  const client = `${enter} ssh -F ${dir}/ssh`;
  async function boot() {
    const machine = network.boot("build1", world, `${own}; /usr/sbin/sshd -D -f ${dir}/sshd -E ${dir}/sshd.log`);
    await waitFor("sshd", async () => (await network.shell(`${client} root@127.0.0.1 echo up`)).endsWith("up"));
    return machine;
  }
  return { boot, launcher: (flags = "-T") => `${client} ${flags} root@127.0.0.1 ${BINARY} worker` };
}
