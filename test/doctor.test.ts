// What doctor finds out by trying, and what stops a run before an agent starts.
import { expect, test } from "bun:test";
import { chmodSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { lands, tally } from "./support/verdicts.ts";
import { bash, doubler, finishing, installed, ownFile, SUITE } from "./support/world.ts";

const linux = test.skipIf(process.platform !== "linux");
const remedies = async (world) => (await world.json("doctor")).problems.map(({ remedy }) => remedy).join("\n");
const warnings = async (world) => JSON.stringify((await world.json("doctor")).warnings);

linux("a variable and an address that help only together are both named, and nothing else", async () => {
  const server = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: { open: (client) => void client.end(), data() {} },
  });
  try {
    const connects = "bash -c ': </dev/tcp/127.0.0.1/$DB_PORT'\n";
    const world = await installed({ ...doubler(), "test/db.case": connects });
    Object.assign(world.env, { DB_PORT: `${server.port}`, UNRELATED: "1" });
    expect(await remedies(world)).toEndWith(
      `add "DB_PORT" to sandbox.env, and add "127.0.0.1:${server.port}" to sandbox.allow.`,
    );
  } finally {
    server.stop(true);
  }
});

linux("a folder to read and one to write are narrowed down, and the person's home is not written", async () => {
  const world = await installed();
  world.put({ "data/rates": "", "other/file": "" }, world.home);
  world.put({ "out/keep": "" }, world.root);
  const writes = `echo > ~/other/file; echo > ${world.root}/out/log\n`;
  world.commit({ "test/reads.case": "cat ~/data/rates\n", "test/writes.case": writes });
  expect(await remedies(world)).toEndWith('add "~/data" to sandbox.read, and add "../out" to sandbox.write.');
  expect(world.read(join(world.home, "other/file"))).toBe("");
});

const isRoot = process.getuid() === 0;
/** Root may read any folder, except in a namespace where it goes by another number. */
const AS_A_USER = ["unshare", "--map-user=1000", "--map-group=1000"];
const canBeRefused = Bun.which("unshare") && (!isRoot || Bun.spawnSync([...AS_A_USER, "true"]).success);

test.skipIf(!canBeRefused)("folders that the person may not read stop neither the search nor a run", async () => {
  const world = await installed();
  if (isRoot) {
    world.put({ "as-a-user": `#!/bin/sh\nexec ${AS_A_USER.join(" ")} '${world.binary}' "$@"\n` }, world.root);
    world.binary = join(world.root, "as-a-user");
    chmodSync(world.binary, 0o755);
  }
  const inHome = [".npm/_cacache/index-v5", ".m2", ".gradle/caches", ".cargo", ".cache", ".config/pip", "theirs"];
  const others = ["../theirs", "ignored", "untracked", "src/untracked"];
  const closed = [...inHome.map((path) => join(world.home, path)), ...others.map((path) => join(world.dir, path))];
  for (const folder of closed) mkdirSync(folder, { recursive: true });
  world.put({ "data/rates": "" }, world.home);
  world.env.PATH += `:${world.root}/theirs/bin:${world.root}/theirs`;
  world.commit({ "test/reads.case": "cat ~/data/rates\n", ".gitignore": "ignored/\n" });
  try {
    for (const folder of closed) chmodSync(folder, 0);
    expect(await remedies(world)).toEndWith('add "~/data" to sandbox.read.');
    world.configure({ sandbox: { read: ["~/data", "../theirs"] } });
    await lands(world, "a", finishing(bash("echo a > src/a.txt")));
    for (const command of ["status", "gc", "verify"]) await world.exits(0, command);
  } finally {
    for (const folder of closed) chmodSync(folder, 0o755);
  }
});

linux("a setup that needs a login is told to fetch, and what an earlier release opened is warned of", async () => {
  const world = await installed();
  world.put({ ".npmrc": "_authToken=made-up\n" }, world.home);
  world.configure({ setup: { run: "grep -q made-up ~/.npmrc", network: true }, sandbox: { write: ["~/.npm"] } });
  expect(await remedies(world)).toEndWith("regulator init --detect.");
  expect(await warnings(world)).toMatch(/every install script.*package caches: ~\/.npm/);
});

test("installed packages are never advised for carrying, and a stash with secrets is warned of", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "node_modules/\ntmp/\n.env\n" });
  world.put({ ".env": "A=1\n" });
  world.git("stash", "--all");
  world.put({ "node_modules/a/index.js": "", "tmp/keep": "" });
  // Reading a pipe would never end.
  await Bun.$`mkfifo ${world.dir}/tmp/pipe`;
  world.commit({ "test/needs.case": "test -e node_modules/a\n" });
  const { stdout } = await world.exits(0, "doctor");
  expect(stdout).toContain("stash@{0} holds .env");
  expect(stdout).not.toContain("to carry");
});

test("a test that passes by chance while access is open is flaky, and no access is advised", async () => {
  const world = await installed();
  const runs = tally(world);
  world.configure({ sandbox: runs.sandbox });
  world.commit({ "test/third.case": `${runs.mark}; [ $(($(wc -l < ${runs.file}) % 3)) = 0 ]\n` });
  world.env.UNRELATED = "1";
  expect((await world.exits(0, "doctor")).stdout).toContain("so it is flaky");
});

test("an old failure that no access mends is a warning, and several projects are told of sees", async () => {
  const world = await installed({ ...doubler(), "test/old.case": "false\n", "web/all.sh": "true\n" });
  world.configure({ test: { root: SUITE, web: "cd web && sh all.sh" } });
  const { ok, warnings } = await world.json("doctor");
  expect(ok).toBe(true);
  expect(warnings.map(({ message, remedy }) => message + remedy).join()).toMatch(/"sees":\["web\/"\].*test\/old.case/);
});

test.skipIf(!Bun.which("python3"))("an installed copy stops a run only if the tests load it", async () => {
  const files = { "lib/calc/__init__.py": "ANSWER = 42\n", "src/keep": "" };
  const check = "python3 -c 'from calc import ANSWER'";
  const world = await installed(files, ["--test", check]);
  const python = (...args) => `${Bun.spawnSync(["python3", ...args]).stdout}`.trim();
  python("-m", "venv", "--without-pip", join(world.home, "env"));
  const version = python("-c", "import sys; print('%d.%d' % sys.version_info[:2])");
  world.put({ "calc/__init__.py": "ANSWER = 42\n" }, join(world.home, `env/lib/python${version}/site-packages`));
  world.env.PATH = `${world.home}/env/bin:${world.env.PATH}`;
  world.scripts.u = ownFile;
  expect((await world.exits(2, "run", world.contract("u"))).stderr).toContain("would pass broken code");
  expect(world.requests).toEqual([]);
  world.git("branch", "other");
  expect((await world.exits(2, "land", "other")).stderr).toContain("would pass broken code");
  world.configure({ test: `PYTHONPATH=lib ${check}` });
  await world.exits(0, "run", world.contract("u"));
});

/** Stands for a system with neither sandbox: bwrap fails, and a seccomp filter answers ENOSYS for Landlock. */
const WITHOUT_LANDLOCK = `#!/usr/bin/env python3
import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50026), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
prctl = ctypes.CDLL(None).prctl
prctl(38, 1, 0, 0, 0), prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)
os.execv(os.environ["BINARY"], ["regulator", *sys.argv[1:]])
`;

linux("with no sandbox to be had, no agent starts until a person turns it off", async () => {
  const world = await installed();
  world.put({ "bin/bwrap": "#!/bin/sh\nexit 1\n", "bin/bare": WITHOUT_LANDLOCK }, world.root);
  for (const name of ["bwrap", "bare"]) chmodSync(join(world.root, "bin", name), 0o755);
  Object.assign(world.env, { BINARY: world.binary, PATH: `${world.root}/bin:${world.env.PATH}` });
  world.binary = join(world.root, "bin/bare");
  world.scripts.u = ownFile;
  expect((await world.exits(2, "run", world.contract("u"))).stderr).toContain("init --sandbox off");
  expect(world.requests).toEqual([]);
  await world.exits(0, "demo", join(world.root, "demo"));
  await world.exits(0, "init", "--sandbox", "off");
  await world.exits(0, "run", world.contract("u"));
});
