import { afterAll, expect, test } from "bun:test";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../src/protocol/errors.ts";
import { put, removeWorlds, sleeper, testUnder, world } from "./support/runner.ts";

afterAll(removeWorlds);
const LINUX = process.platform === "linux";
const scratchOf = (w) => join(w.env.TMPDIR, `regulator-${process.getuid()}`);

function plantHidden(w) {
  const inHome = [".ssh/id", ".aws/credentials", ".config/gcloud/db", ".git-credentials", ".pi/agent/auth.json"];
  w.env.GOOGLE_APPLICATION_CREDENTIALS = join(w.top, "account.json");
  symlinkSync(join(w.top, "kube"), join(w.home, ".kube"));
  const paths = [
    ...inHome.map((path) => join(w.home, path)),
    ...[".regulator/audit.ndjson", ".regulator/worktrees/u2/file"].map((path) => join(w.root, path)),
    join(w.home, ".local/state/regulator/repository-0/worktrees/u3/file"),
    join(w.top, "account.json"),
    join(w.top, "kube/config"),
    join(scratchOf(w), "repository/0/tree/file"),
  ];
  for (const path of paths) put(path, "HIDDEN\n");
  return paths;
}

// Each guarantee is also tried with the sandbox off, where it must not hold.
for (const mode of ["bubblewrap", "landlock", "off"]) {
  const test = testUnder(mode);
  const confined = mode !== "off";
  const not = (holds) => (holds ? "cannot" : "can");

  // bubblewrap replaces /tmp, so a repository there takes another route.
  for (const parent of ["/tmp", "/var/tmp"]) {
    test(`a command ${not(confined)} write outside its checkout, under ${parent}`, async () => {
      const w = world(parent);
      const { sh } = await w.runner(mode);
      const outside = [w.root, w.home, join(w.root, ".git"), w.checkout.gitDir, join(w.root, ".regulator")];
      for (const folder of outside) {
        const { denial } = await sh(`echo x > '${folder}/new'`);
        expect([folder, existsSync(join(folder, "new")), Boolean(denial)]).toEqual([folder, !confined, confined]);
      }
      await sh(`ln -s '${w.root}/file' link; echo changed > link`);
      expect(readFileSync(join(w.root, "file"), "utf8")).toBe(confined ? "base\n" : "changed\n");
    });

    test(`a command ${not(confined)} read records or credentials, and the file tools cannot, under ${parent}`, async () => {
      const w = world(parent);
      const hidden = plantHidden(w);
      const { sh, canRead } = await w.runner(mode);
      const { output } = await sh(`cat ${hidden.map((path) => `'${path}'`).join(" ")} ~/.kube/config`);
      expect(output.match(/HIDDEN/g)?.length ?? 0).toBe(confined ? 0 : hidden.length + 1);
      const open = [join(w.checkout.dir, "file"), join(w.root, "file"), join(w.home, ".sshfs"), "/etc/hosts"];
      const all = [...hidden, "/proc/1/environ", `${w.checkout.dir}0/file`, ...open];
      expect(all.filter((path) => canRead(path, w.checkout))).toEqual(open);
    });
  }

  test(`git reads, and ${not(confined)} write`, async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const read = await sh("echo more >> file; git log --format=%s; git status --short; git diff --name-only");
    expect([read.output, read.denial]).toEqual(["First\n M file\nfile\n", undefined]);
    for (const script of ["git branch stray", "git commit -qam Second", "git config a.b c"]) {
      const { exitCode, denial = "" } = await sh(script);
      expect([script, exitCode !== 0, denial.includes("`commit` tool")]).toEqual([script, confined, confined]);
    }
  });

  test(`a command ${not(mode === "bubblewrap")} connect out until the network is allowed`, async () => {
    const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
    try {
      const w = world();
      const [closed, open] = [await w.runner(mode), await w.runner(mode, { network: true })];
      const connect = `bash -c ': </dev/tcp/127.0.0.1/${server.port}'`;
      const { exitCode, denial = "" } = await closed.sh(connect);
      expect([exitCode !== 0, denial.includes("sandbox.network")]).toEqual(Array(2).fill(mode === "bubblewrap"));
      expect((await open.sh(connect)).exitCode).toBe(0);
      expect((await closed.sh(connect, { network: true })).exitCode).toBe(0);
    } finally {
      server.stop(true);
    }
  });

  if (!LINUX) continue;

  test(`a daemon ${not(mode === "bubblewrap")} outlive its command, and never holds up the result`, async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const { command, pids, started, ended } = sleeper();
    const running = sh(`setsid ${command} & until [ -e go ]; do sleep 0.01; done; echo done`);
    await started();
    put(join(w.checkout.dir, "go"), "");
    expect((await running).output).toBe("done\n");
    if (mode === "bubblewrap") return ended();
    expect(pids().map((pid) => process.kill(pid))).toHaveLength(1);
  });

  test(`a command ${not(confined)} read the variables of a process outside`, async () => {
    const { sh } = await world().runner(mode);
    const other = Bun.spawn(["/bin/sh", "-c", "echo; read _"], { env: { KEY: "HIDDEN" }, stdin: "pipe" });
    await other.stdout.getReader().read();
    const { output } = await sh(`cat /proc/${other.pid}/environ`);
    other.kill();
    expect(output.includes("HIDDEN")).toBe(!confined);
  });
}

for (const mode of ["bubblewrap", "landlock"]) {
  const test = testUnder(mode);

  test("ordinary work goes unhindered", async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const serve = `const s = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("served") });
      console.log(await (await fetch(s.url)).text()); s.stop(true)`;
    const result = await sh(`set -e; mkdir -p a/b; echo x > a/b/c; mv a/b/c "$TMPDIR"; rm -r a; mkfifo fifo
      ls .. ../.. ../../.. ~ / > /dev/null; head -c1 /dev/urandom > "$(mktemp)"; rm "$(mktemp -p /dev/shm)"
      : <> /dev/ptmx; '${process.execPath}' -e '${serve}'`);
    expect([result.output, result.exitCode, result.denial]).toEqual(["served\n", 0, undefined]);
  });

  test("sandbox.write opens a folder, creating it, and keeps what is hidden or read-only inside it", async () => {
    const w = world();
    plantHidden(w);
    const script = "echo x > ~/.cache/tool/new";
    put(join(w.home, ".cache/tool/old"), "");
    expect((await (await w.runner(mode)).sh(script)).denial).toContain("sandbox.write");
    expect((await (await w.runner(mode, { write: ["~/new/er"] })).sh("echo x > ~/new/er/file")).exitCode).toBe(0);
    const { sh } = await w.runner(mode, { write: [w.top] });
    expect((await sh(script)).exitCode).toBe(0);
    expect((await sh("cat ~/.ssh/id")).exitCode).toBe(1);
    expect((await sh(`echo x >> '${w.root}/file'`)).exitCode).not.toBe(0);
    const impossible = await w.runner(mode, { write: ["~/.gitconfig/folder"] });
    expect(await impossible.sh(":").catch((error) => error)).toBeInstanceOf(Problem);
  });

  test("one command can be given more to read or write, or a read-only checkout", async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const prompt = join(w.root, ".regulator/prompt");
    put(prompt, "text");
    expect((await sh(`cat '${prompt}'; : > ~/state/a`, { read: [prompt], write: ["~/state"] })).output).toBe("text");
    expect((await sh(`cat '${prompt}' || echo x > ~/state/a`)).exitCode).not.toBe(0);
    expect((await sh("cat file; echo x > file", { readOnly: true })).output).toStartWith("base\n");
    expect(readFileSync(join(w.checkout.dir, "file"), "utf8")).toBe("base\n");
  });

  test("a verification checkout is writable, with its git directory read-only beside it", async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const checkout = { dir: join(scratchOf(w), "repository/0/tree"), gitDir: join(scratchOf(w), "repository/0/git") };
    put(join(checkout.dir, ".git"), `gitdir: ${checkout.gitDir}\n`);
    put(join(checkout.gitDir, "commondir"), join(w.root, ".git"));
    put(join(checkout.gitDir, "HEAD"), w.git("rev-parse", "HEAD"));
    expect((await sh("echo x > new && git log --format=%s", { checkout })).output).toBe("First\n");
    expect((await sh("echo x > ../git/HEAD", { checkout })).exitCode).not.toBe(0);
  });

  test("a home and a toolchain behind links in /tmp work, and the links reveal nothing", async () => {
    const [w, tools] = [world(), world()];
    plantHidden(w);
    put(join(tools.top, "bin/tool"), "#!/bin/sh\necho ran");
    symlinkSync(w.home, join(tools.top, "link"));
    Object.assign(w.env, { HOME: join(tools.top, "link"), PATH: `${tools.top}/bin:${w.env.PATH}` });
    const { sh } = await w.runner(mode);
    expect((await sh("tool; git config user.name; cat ~/.ssh/id 2>/dev/null")).output).toBe("ran\ntester\n");
  });
}

testUnder("bubblewrap")("/tmp is writable and private", async () => {
  const w = world();
  const { sh } = await w.runner("bubblewrap");
  expect((await sh(`echo x > ${w.top}.file`)).exitCode).toBe(0);
  expect(existsSync(`${w.top}.file`)).toBe(false);
  expect((await w.runner("auto")).sandbox).toBe("bubblewrap");
});

testUnder("landlock")("a checkout's Bun settings run nothing before the command is confined", async () => {
  const w = world();
  const preload = join(w.checkout.dir, "preload.js");
  put(preload, "console.log('preloaded')");
  put(join(w.checkout.dir, "bunfig.toml"), 'preload = ["./preload.js"]');
  put(join(w.checkout.dir, ".env"), "LOADED=yes");
  const { sh } = await w.runner("landlock");
  const env = { BUN_OPTIONS: `--preload "${preload}"` };
  expect((await sh('echo "$LOADED$BUN_OPTIONS"', { env })).output).toBe(`${env.BUN_OPTIONS}\n`);
});

testUnder("landlock")("auto and required fall to it when bwrap is missing or fails", async () => {
  const w = world();
  w.env.PATH = join(w.top, "bin");
  expect((await w.runner("auto")).sandbox).toBe("landlock");
  put(join(w.top, "bin/bwrap"), "#!/bin/sh\necho 'no user namespaces' >&2; exit 1");
  expect((await w.runner("required")).sandbox).toBe("landlock");
  const problem = await w.runner("bubblewrap").catch((error) => error);
  expect(problem.message).toContain("no user namespaces");
  expect(problem.remedy).toContain("sandbox.mode");
});

test("with neither back end, auto runs unconfined and required refuses", async () => {
  const w = world();
  const platform = Object.getOwnPropertyDescriptor(process, "platform");
  Object.defineProperty(process, "platform", { value: "darwin", configurable: true });
  try {
    expect((await w.runner("auto")).sandbox).toBe("none");
    expect(await w.runner("required").catch((error) => error)).toBeInstanceOf(Problem);
  } finally {
    Object.defineProperty(process, "platform", platform);
  }
});
