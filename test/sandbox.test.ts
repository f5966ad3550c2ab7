// What a command may read and write. Each guarantee is also tried with the sandbox off, where it must not hold.

import { afterAll, expect, test } from "bun:test";
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { Problem } from "../src/protocol/errors.ts";
import { realPath } from "../src/system/sandbox/access.ts";
import { ceilingsOf } from "../src/system/sandbox/ceilings.ts";
import { moveShownBranch } from "../src/system/sandbox/git-view.ts";
import { landlock } from "../src/system/sandbox/landlock.ts";
import { stateFolder } from "../src/system/state-folder.ts";
import { supervise } from "../src/system/supervise.ts";
import { put, removeWorlds, sleeper, testUnder, world } from "./support/runner.ts";
import { waitFor } from "./support/wait.ts";

afterAll(removeWorlds);
const LINUX = process.platform === "linux";
const scratchOf = (w) => join(w.env.TMPDIR, `regulator-${process.getuid()}`);
const cat = (paths) => `cat ${paths.map((path) => `'${path}'`).join(" ")} 2>/dev/null`;

function plantHidden(w) {
  const inHome = [".ssh/id", ".pgpass", "notes.txt", "other/.env", ".local/share/keyrings/login", ".netrc"];
  const besideTools = [".cargo/credentials.toml", ".kit/token", ".kit/state/login", "project/src/a", "project/.env"];
  for (const folder of [".cargo", ".kit", ".local", "project"]) {
    put(join(w.home, folder, "bin/tool"), "");
    w.env.PATH += `:${join(w.home, folder, "bin")}`;
  }
  const config = join(w.home, "other/.git/config");
  w.env.PYTHONPATH = join(w.home, "other");
  w.env.REGULATOR_SIGNING_KEY = join(w.home, ".kit/bin/key");
  const paths = [
    ...[...inHome, ...besideTools].map((path) => join(w.home, path)),
    ...[".regulator/audit.ndjson", ".env", ".git/git-crypt/keys/default"].map((path) => join(w.root, path)),
    join(w.checkout.dir, "../u2/file"),
    join(w.top, "neighbour/file"),
    join(scratchOf(w), "repository/0/tree/file"),
    w.env.REGULATOR_SIGNING_KEY,
  ];
  for (const path of paths) put(path, "HIDDEN\n");
  put(config, "url = https://me:HIDDEN@git.invalid/\n");
  return [...paths, config];
}

for (const mode of ["bubblewrap", "landlock", "off"]) {
  const test = testUnder(mode);
  const confined = mode !== "off";
  const not = (holds) => (holds ? "cannot" : "can");

  // bubblewrap replaces /tmp, so a repository there takes another route.
  for (const parent of ["/tmp", "/var/tmp"]) {
    test(`a command ${not(confined)} write outside its checkout, under ${parent}`, async () => {
      const w = world(parent);
      const cache = join(w.home, "go/pkg/mod");
      mkdirSync(cache, { recursive: true });
      const { sh } = await w.runner(mode);
      const outside = [w.root, w.home, cache, join(w.root, ".git"), join(w.root, ".git/refs"), w.checkout.gitDir];
      await sh(outside.map((folder) => `echo x > '${folder}/new'`).join("\n"));
      expect(outside.filter((folder) => existsSync(join(folder, "new")))).toEqual(confined ? [] : outside);
      await sh(`ln -s '${w.root}/file' link; echo changed > link`);
      expect(readFileSync(join(w.root, "file"), "utf8")).toBe(confined ? "base\n" : "changed\n");
    });

    test(`a command ${not(confined)} read what it was not given, and the file tools cannot, under ${parent}`, async () => {
      const w = world(parent);
      const hidden = plantHidden(w);
      const { sh, canRead } = await w.runner(mode);
      expect((await sh(`ls '${w.home}' '${w.root}'`)).output.includes("notes.txt")).toBe(!confined);
      expect((await sh(cat(hidden))).output.match(/HIDDEN/g)?.length ?? 0).toBe(confined ? 0 : hidden.length);
      const open = [join(w.checkout.dir, "file"), join(w.home, ".kit/bin/tool"), "/etc/hosts"];
      const all = [...hidden, "/proc/1/environ", `${w.checkout.dir}0/file`, join(w.root, "file"), ...open];
      expect(all.filter((path) => canRead(path, w.checkout))).toEqual(open);
    });
  }

  test(`git reads, and ${not(confined)} write history`, async () => {
    const w = world();
    w.git("pack-refs", "--all");
    const { sh } = await w.runner(mode);
    const read = await sh("echo more >> file; git log --format=%s main; git status --short; git config user.name");
    expect(read.output).toBe("First\n M file\ntester\n");
    for (const script of ["git branch stray", "git commit -qam Second"])
      expect([script, (await sh(script)).exitCode !== 0]).toEqual([script, confined]);
  });

  test("hooks can be installed, change nothing of the person's, and git shows no password", async () => {
    const w = world();
    w.git("remote", "add", "origin", "https://me:HIDDEN@git.invalid/a.git");
    w.git("config", "http.extraheader", "Authorization: HIDDEN");
    const before = [readFileSync(join(w.root, ".git/config")), readdirSync(join(w.root, ".git/hooks"))];
    const { sh } = await w.runner(mode);
    const script = "cp file .git/hooks/pre-commit && git config core.hooksPath a && git remote get-url origin";
    expect((await sh(script)).output).toBe("https://git.invalid/a.git\n");
    expect((await sh("git config --list")).output).not.toMatch(/HIDDEN|hookspath/);
    expect((await sh(cat([join(w.root, ".git/config")]))).output.includes("HIDDEN")).toBe(!confined);
    expect([readFileSync(join(w.root, ".git/config")), readdirSync(join(w.root, ".git/hooks"))]).toEqual(before);
    expect(readFileSync(join(w.checkout.dir, ".git"), "utf8")).toBe(`gitdir: ${w.checkout.gitDir}\n`);
  });

  test("a neighbour that sandbox.read names is beside the checkout, for as long as the command runs", async () => {
    const w = world();
    for (const name of ["libs/toolbox", "libs/other"]) put(join(w.top, name, "file"), `${name}\n`);
    const { sh } = await w.runner(mode, { read: ["../libs/toolbox"] });
    const { output } = await sh("cat ../libs/toolbox/file ../libs/other/file 2>/dev/null");
    expect(output).toBe(confined ? "libs/toolbox\n" : "libs/toolbox\nlibs/other\n");
    expect(readdirSync(dirname(w.checkout.dir))).toEqual(["u1"]);
  });

  if (!LINUX) continue;

  test(`a daemon ${not(confined)} outlive its command, and never holds up the result`, async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const { command, pids, started, ended } = sleeper();
    const running = sh(`(setsid ${command} &); until [ -e go ]; do sleep 0.01; done; echo done`);
    await started();
    put(join(w.checkout.dir, "go"), "");
    expect((await running).output).toBe("done\n");
    if (confined) return ended();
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

  test("a command past its memory is ended with that cause, and its neighbour is not", async () => {
    const w = world();
    const { sh } = await w.runner(mode, { memoryMb: 40 });
    const neighbour = sh("until [ -e go ]; do sleep 0.05; done");
    // It holds 60 MB, for 20 seconds at most.
    const hog = await sh("head -c 60000000 /dev/zero | tr '\\0' x | tail -n 1 | sleep 20");
    put(join(w.checkout.dir, "go"), "");
    expect(hog).toMatchObject({ ending: "exited", exitCode: 137, output: expect.stringContaining("40 MB of memory") });
    expect((await neighbour).exitCode).toBe(0);
  });
}

for (const mode of ["bubblewrap", "landlock"]) {
  const test = testUnder(mode);

  test("no link or environment that a unit lands in the person's checkout opens anything", async () => {
    const w = world();
    const [key, settings] = [join(w.home, ".ssh/id"), join(w.root, "api/.env")];
    for (const path of [key, settings, join(w.root, "api/pyvenv.cfg")]) put(path, "HIDDEN\n");
    mkdirSync(join(w.root, "api/bin"));
    symlinkSync(key, join(w.root, "api/bin/python"));
    w.git("add", "api/pyvenv.cfg", "api/bin");
    w.env.PATH += `:${w.root}/api/bin`;
    expect((await (await w.runner(mode)).sh(cat([key, settings]))).output).toBe("");
  });

  test("git shows the project's branches and tags, and neither the stash nor the harness's refs", async () => {
    const w = world();
    w.git("-C", w.checkout.dir, "switch", "-qc", "unit/u1");
    put(join(w.root, ".env"), "HIDDEN\n");
    w.git("stash", "--all");
    for (const ref of ["tags/v1", "heads/unit/packed", "regulator/records"]) w.git("update-ref", `refs/${ref}`, "HEAD");
    w.git("pack-refs", "--all");
    for (const ref of ["heads/unit/loose", "remotes/origin/regulator/u2", "notes/regulator"])
      w.git("update-ref", `refs/${ref}`, "HEAD");
    const { sh } = await w.runner(mode);
    const { output } = await sh(
      "git for-each-ref --format='%(refname:short)'; git log --all --reflog -p --format= -SHIDDEN",
    );
    expect(output).toBe("main\nu1\nunit/u1\nv1\n");
  });

  test("a check can clone and stage, and the repository is as it was", async () => {
    const w = world();
    w.git("-C", w.checkout.dir, "switch", "--detach");
    const objects = w.git("count-objects");
    const { sh } = await w.runner(mode);
    const { output } = await sh("git clone -q . $TMPDIR/copy && echo new > new && git add new && git status -s");
    expect([output, w.git("-C", w.checkout.dir, "status", "-s")]).toEqual(["A  new\n", "?? new"]);
    expect(w.git("count-objects")).toBe(objects);
  });

  test("a neighbour's .env files and mise's variables are closed, and a setting that is no login is whole", async () => {
    const w = world();
    for (const path of [".env", "api/.env.local", "api/code"]) put(join(w.top, "other", path), `in ${path}\n`);
    put(join(w.home, ".config/mise/config.toml"), '[env]\nHOOK = "in env"\n[tools]\nnode = "in tools"\n');
    put(join(w.home, ".config/uv/uv.toml"), 'authenticate = "always"\n');
    const { sh } = await w.runner(mode, { read: ["../other"] });
    const { output } = await sh(`cd ${w.top}/other; cat .env api/.env.local api/code ~/.config/*/*.toml 2>&-`);
    expect(output.match(/in [\w./]+|always/g)).toEqual(["in api/code", "in tools", "always"]);
  });

  test("a command that goes on running sees the harness's commits to its own branch", async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    const running = sh(": > started; until [ -e go ]; do sleep 0.01; done; git log --format=%s");
    await waitFor("the command", () => existsSync(join(w.checkout.dir, "started")));
    w.git(`--git-dir=${w.checkout.gitDir}`, "commit", "-qm", "Second", "--allow-empty");
    moveShownBranch(w.checkout, "refs/heads/u1", w.git("rev-parse", "u1"));
    put(join(w.checkout.dir, "go"), "");
    expect((await running).output).toBe("Second\nFirst\n");
  });

  test("the logins in a toolchain's own settings are for a fetch alone, and the rest is for all", async () => {
    const w = world();
    const paths = ["conf/settings.xml", "etc/npmrc"].map((name) => join(w.home, "maven", name));
    for (const name of ["mvn", "m2.conf"]) put(join(w.home, "maven/bin", name), "");
    put(paths[0], "<mirror>near</mirror><servers><server><password>HIDDEN</password></server></servers>\n");
    put(paths[1], "_authToken=HIDDEN\n");
    w.env.PATH = `${w.home}/maven/bin:${w.env.PATH}`;
    const { sh, canRead } = await w.runner(mode);
    const { output } = await sh(`${cat(paths)} "$TMPDIR/.maven/settings.xml"`);
    expect([output.includes("HIDDEN"), output.includes("near")]).toEqual([false, true]);
    expect(paths.filter((path) => canRead(path, w.checkout))).toEqual([]);
    expect((await sh(cat(paths), { step: "fetch" })).output.match(/HIDDEN/g)).toHaveLength(2);
  });

  test("modes and times change only where a command may write", async () => {
    const w = world();
    const [closed, readable] = [join(w.home, "notes"), join(w.home, "go/pkg/mod/file")];
    for (const path of [closed, readable]) put(path, "");
    const stamps = () => [closed, readable].map((path) => statSync(path).ctimeMs);
    const before = stamps();
    const { sh } = await w.runner(mode);
    await sh(`for path in '${closed}' '${readable}'; do
      ln -sf "$path" link; chmod 600 "$path" link; touch -cd 2001-01-01 "$path" link; chown "$(id -u)" "$path" link
    done; touch - 1< '${readable}'`);
    expect(stamps()).toEqual(before);
    const own = await sh(`set -e; mkdir a; cp file a/é; chmod -R 700 a; touch -d @1000 a/é; chown -R "$(id -u)" a
      ln -s é a/link; touch -hd @2000 a/link; cp -a a b; tar c b | tar xC "$TMPDIR"; stat -c '%a %Y' "$TMPDIR"/b/é b/link`);
    expect(own.output).toBe("700 1000\n777 2000\n");
  });

  test("ordinary work goes unhindered", async () => {
    const w = world();
    const { sh } = await w.runner(mode, { read: [process.execPath] });
    const result = await sh(`set -e; mkdir -p a/b; echo x > a/b/c; mv a/b/c "$TMPDIR"; rm -r a; mkfifo fifo
      ls ~ /usr /etc > /dev/null; head -c1 /dev/urandom > "$(mktemp)"; rm "$(mktemp -p /dev/shm)"
      : <> /dev/ptmx; id -un > /dev/null; '${process.execPath}' -e 'console.log("ran")'`);
    expect([result.output, result.exitCode]).toEqual(["ran\n", 0]);
  });

  test("the home is the checkout's own, and lasts from one command to the next", async () => {
    const w = world();
    const { sh } = await w.runner(mode);
    await sh("mkdir -p ~/.config && echo mine > ~/.config/tool");
    expect((await sh("cat ~/.config/tool")).output).toBe("mine\n");
    expect((await sh("cat ~/.config/tool", { step: "fetch" })).exitCode).toBe(1);
    expect(existsSync(join(w.home, ".config"))).toBe(false);
  });

  test("a link that a command leaves in its home does not lead the harness out of it", async () => {
    const w = world();
    put(join(w.home, ".cargo/config.toml"), "[net]\n");
    put(join(w.home, "mine/config.toml"), "mine\n");
    const { sh } = await w.runner(mode);
    await sh(`rm -r ~/.cargo; ln -s '${w.home}/mine' ~/.cargo; ln -sf '${w.home}/mine/config.toml' ~/.gitconfig`);
    expect((await sh("cat ~/.cargo/config.toml")).output).toBe("[net]\n");
    expect(readFileSync(join(w.home, "mine/config.toml"), "utf8")).toBe("mine\n");
  });

  test("only a fetch has the logins and writes the caches, and it cannot link out of them", async () => {
    const w = world();
    put(join(w.home, ".npmrc"), "registry=https://r.invalid/\n//r.invalid/:_authToken=HIDDEN\n");
    put(join(w.home, ".netrc"), "machine r.invalid password HIDDEN\n");
    put(join(w.home, ".npm/_cacache/old"), "old\n");
    Object.assign(w.env, { NPM_TOKEN: "HIDDEN", PIP_INDEX_URL: "https://me:HIDDEN@r.invalid/" });
    const { sh } = await w.runner(mode);
    const look = `cat ~/.npmrc ~/.netrc ~/.npm/_cacache/old; echo $NPM_TOKEN $PIP_INDEX_URL
      echo new > ~/.npm/_cacache/new; ln ~/.npm/_cacache/old linked`;
    for (const step of [undefined, "setup"]) {
      const { output } = await sh(`${look}; ${cat([join(w.home, ".npmrc")])}`, { step });
      expect(output).toMatch(/^registry=https:\/\/r.invalid\/$[\s\S]*^old\nhttps:\/\/r.invalid\/$/m);
      expect(output).not.toContain("HIDDEN");
    }
    expect(readdirSync(join(w.home, ".npm/_cacache"))).toEqual(["old"]);
    expect((await sh(look, { step: "fetch" })).output.match(/HIDDEN/g)).toHaveLength(4);
    expect(readdirSync(join(w.home, ".npm/_cacache")).sort()).toEqual(["new", "old"]);
    expect(statSync(join(w.home, ".npm/_cacache/old")).nlink).toBe(1);
  });

  test("setup can add to a layer over a cache, and the cache stays as it was", async () => {
    const w = world();
    const archive = join(w.home, ".cache/yarn/v6");
    put(join(archive, "old/file"), "old\n");
    const { sh } = await w.runner(mode);
    const script = "cd ~/.cache/yarn/v6 && mkdir new && cat old/file && ! (echo x > old/file) 2>/dev/null";
    expect(await sh(script, { step: "setup" })).toMatchObject({ exitCode: 0, output: "old\n" });
    expect(readdirSync(archive)).toEqual(["old"]);
  });

  test("toolchains are found through links, in environments, and among a package's neighbours", async () => {
    const w = world();
    const share = join(w.home, ".local/share");
    put(join(share, "pythons/3.12/bin/python"), '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/word"');
    put(join(share, "pythons/3.12/lib/word"), "python\n");
    put(join(share, "tools/a/pyvenv.cfg"), "");
    put(join(share, "tools/a/bin/a"), `#!/bin/sh\n'${share}/tools/a/bin/python'`);
    put(join(share, "js/node_modules/b/cli"), `#!/bin/sh\ncat '${share}/js/node_modules/c/word'`);
    put(join(share, "js/node_modules/c/word"), "node\n");
    put(join(w.home, "sdk/include/word"), "header\n");
    mkdirSync(join(w.home, ".local/bin"));
    symlinkSync("3.12", join(share, "pythons/3"));
    symlinkSync(join(share, "pythons/3/bin/python"), join(share, "tools/a/bin/python"));
    symlinkSync("../share/tools/a/bin/a", join(w.home, ".local/bin/a"));
    symlinkSync("../share/js/node_modules/b/cli", join(w.home, ".local/bin/b"));
    symlinkSync(w.home, join(w.top, "link"));
    const PATH = `${w.top}/link/.local/bin:${w.env.PATH}`;
    Object.assign(w.env, { HOME: join(w.top, "link"), PATH, CFLAGS: `-O2 -I${w.home}/sdk/include` });
    const { sh } = await w.runner(mode);
    expect((await sh("a; b; cat ~/sdk/include/word")).output).toBe("python\nnode\nheader\n");
  });

  test("sandbox.read and sandbox.write open a folder, and the records and the person's checkout stay closed", async () => {
    const w = world();
    plantHidden(w);
    expect((await (await w.runner(mode, { read: ["~/project"] })).sh("cat ~/project/src/a")).output).toBe("HIDDEN\n");
    await (await w.runner(mode, { write: ["~/new/er"] })).sh("echo x > ~/new/er/file");
    expect(existsSync(join(w.home, "new/er/file"))).toBe(true);
    const { sh } = await w.runner(mode, { write: [w.top] });
    expect((await sh(`echo x > '${w.top}/neighbour/new'`)).exitCode).toBe(0);
    expect((await sh(cat([".env", ".regulator/audit.ndjson"].map((path) => join(w.root, path))))).output).toBe("");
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

  test("a checkout whose .git a command replaced is linked to its own again", async () => {
    const w = world();
    await (await w.runner(mode)).sh("rm .git; git init -q");
    expect(lstatSync(join(w.checkout.dir, ".git")).isFile()).toBe(true);
  });
}

testUnder("bubblewrap")("/tmp is writable and private, and the account's home is the command's", async () => {
  const w = world();
  const { sh } = await w.runner("bubblewrap");
  const script = `echo x > ${w.top}.file && [ "$(getent passwd "$(id -u)" | cut -d: -f6)" = "$HOME" ]`;
  expect((await sh(script)).exitCode).toBe(0);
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

testUnder("landlock")("a stray file of settings above the checkout can be read, unless it holds a login", async () => {
  const w = world();
  put(join(w.home, "package.json"), "{}");
  put(join(w.home, "pyproject.toml"), 'password = "HIDDEN"');
  const { sh } = await w.runner("landlock");
  expect((await sh(cat(["package.json", "pyproject.toml"].map((name) => join(w.home, name))))).output).toBe("{}");
});

test.skipIf(!LINUX)("without bubblewrap, worktrees are not put below what Landlock must refuse a tool", () => {
  for (const [name, text] of [
    ["package.json", "{}"],
    [".cargo/config.toml", 'token = "HIDDEN"'],
  ]) {
    const w = world();
    const isInHome = (PATH) => stateFolder(w.root, { HOME: w.home, PATH }).startsWith(w.home);
    expect(isInHome("")).toBe(true);
    put(join(w.home, name), text);
    put(join(w.top, "bin/bwrap"), "#!/bin/sh\n");
    expect([isInHome(""), isInHome(join(w.top, "bin"))]).toEqual([false, true]);
  }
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

test("with neither back end, auto has no sandbox and required refuses", async () => {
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

testUnder("landlock")("under the Landlock of Linux 6.1, only a file that may be written can be cut short", async () => {
  const w = world();
  const [closed, readable, own] = [join(w.home, "notes"), join(w.root, "file"), join(w.checkout.dir, "file")];
  put(closed, "base\n");
  const script = `for (@ARGV) { truncate $_, 2; sysopen F, $_, O_RDONLY | O_TRUNC; sysopen F, $_, 3 | O_TRUNC }
    open F, ">", "new" or die; sysopen F, "new", O_RDWR | O_TRUNC or die`;
  const readOnly = ["/usr", "/etc", realPath("/lib"), w.root].map((path) => [path, "read"]);
  const given = { rules: new Map([...readOnly, [w.checkout.dir, "write"]]), cleanCopies: new Map(), network: [] };
  const plain = {
    argv: ["/usr/bin/perl", "-MFcntl", "-e", script, closed, readable, own],
    cwd: w.checkout.dir,
    env: {},
  };
  const outcome = await supervise(landlock(2, plain, given, [], w.top), { ceilings: ceilingsOf() }, () => {});
  expect(outcome.exitCode).toBe(0);
  expect([closed, readable, own].map((path) => readFileSync(path, "utf8"))).toEqual(["base\n", "base\n", "ba"]);
});
