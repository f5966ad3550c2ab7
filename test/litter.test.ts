// Litter does not land, and what does not land is not dropped in silence.
import { describe, expect, test } from "bun:test";
import { rmSync } from "node:fs";
import { join, posix } from "node:path";
import { foldersOf, isToolFolder, omissionOf } from "../src/gates/left-out.ts";
import { changed, setAside } from "./support/keeping.ts";
import { tally } from "./support/verdicts.ts";
import { bash, call, doubler, finishing, installed, runTests, waitFor, write } from "./support/world.ts";

describe("the gate", () => {
  const judged = (path, facts = {}, testPaths = undefined) => {
    const file = { path, bytes: 1, isBinary: false, isExecutable: false, ...facts };
    const litter = omissionOf(file, {
      output: ["report.xml", "out/", "src/__snapshots__/"],
      crowded: ["pages/"],
      testPaths,
    });
    return litter ? `${litter.reason} ${litter.shown}` : "work";
  };

  test.each([
    ["src/table.txt", {}, "work"],
    ["src/log.ts", {}, "work"],
    ["src/a.log/index.ts", {}, "work"],
    ["src/debug.LOG", {}, "log src/debug.LOG"],
    ["test/a.c.orig", {}, "byproduct test/a.c.orig"],
    ["coverage.html", {}, "byproduct coverage.html"],
    ["CMakeCache.txt", {}, "byproduct CMakeCache.txt"],
    ["templates/cover.html", {}, "work"],
    ["test/fixtures/coverage.xml", {}, "work"],
    ["test/fixtures/server.log", {}, "work"],
    ["test/fixtures/a.png", { isBinary: true }, "work"],
    ["test/fixtures/a.out", { isBinary: true, isExecutable: true }, "program test/fixtures/a.out"],
    ["tests/test_snapshot.py.orig", {}, "byproduct tests/test_snapshot.py.orig"],
    ["run.sh", { isExecutable: true }, "work"],
    ["a.o", { isBinary: true }, "binary a.o"],
    ["dump.csv", { bytes: 5_000_000 }, "work"],
    ["dump.csv", { bytes: 5_000_001 }, "large dump.csv"],
    ["src/here", { link: "../docs/a" }, "work"],
    ["src/there", { link: "../../other" }, "link src/there"],
    ["node_modules", { link: "/usr/lib" }, "link node_modules"],
    ["report.xml", {}, "output report.xml"],
    ["out/deep/7.html", {}, "output out/"],
    ["output/7.html", {}, "work"],
    ["pages/7.html", {}, "many pages/"],
    ["src/__snapshots__/a.test.js.snap", {}, "work"],
    ["e2e/a.spec.ts-snapshots/home.png", { isBinary: true }, "work"],
    ["tests/golden/run.log", {}, "work"],
    ["snapshots/disk.img", { isBinary: true }, "binary snapshots/disk.img"],
  ])("%s %j is %s", (path, facts, expected) => expect(judged(path, facts)).toBe(expected));

  test.each([
    ["environment/a.py", undefined],
    ["env/lib/x/a.py", "env/"],
    ["a/out/debug/x.d", "a/out/"],
    ["_b/Makefile", "_b/"],
    ["lib/new.c", undefined],
    ["src/x.egg-info/PKG-INFO", "src/x.egg-info/"],
    [".parcel-cache/a", ".parcel-cache/"],
    ["web/node_modules/p/index.js", "web/node_modules/"],
    ["test/fixtures/node_modules/p/index.js", undefined],
    ["test/fixtures/x.egg-info/PKG-INFO", undefined],
    ["test/fixtures/__pycache__/a", "test/fixtures/__pycache__/"],
  ])("the tool's folder above %s is %s", (path, expected) => {
    const onDisk = [
      "env/pyvenv.cfg",
      "a/out/CACHEDIR.TAG",
      "_b/CMakeCache.txt",
      "lib/CMakeCache.txt",
      "lib/CMakeLists.txt",
    ];
    expect(foldersOf(path).find((folder) => isToolFolder(folder, (other) => onDisk.includes(other)))).toBe(expected);
  });

  test("a project's own test paths hold snapshots too", () => {
    expect(judged("qa/expected/a.bin", { isBinary: true }, ["qa/**"])).toBe("work");
    expect(judged("qa/expected/a.bin", { isBinary: true })).toStartWith("binary");
  });

  test("every link of up to five steps leads out exactly when it resolves outside", () => {
    const links = [""];
    for (const link of links)
      if (link.split("/").length <= 5) links.push(...["..", ".", "x"].map((step) => `${link}${step}/`));
    for (const link of links.slice(1)) {
      const isOutside = !`${posix.resolve("/0/1/2/3/4/tree/src", link)}/`.startsWith("/0/1/2/3/4/tree/");
      expect([link, judged("src/link", { link })]).toEqual([link, isOutside ? "link src/link" : "work"]);
    }
  });
});

const PNG = "printf '\\211PNG\\0\\0' >";
const many = (folder, count) => `mkdir -p ${folder}; for n in $(seq ${count}); do echo $n > ${folder}/$n.txt; done`;
const ask = call("ask_human", { kind: "clarification", subject: "Which", question: "Which one?" });

async function lands(world, steps, id = "u") {
  world.scripts[id] = () => steps;
  return world.exits(0, "run", world.contract(id));
}

test("litter is left out, named and set aside; what is asked for or was moved lands", async () => {
  const files = { "old/logo.png": new Uint8Array([1, 0, 2]), ".gitignore": "*.conf\ndata/\n" };
  const world = await installed({ ...doubler(), ...files });
  const { all } = await lands(
    world,
    finishing(
      bash(`${many("env/bin", 3)}; touch env/pyvenv.cfg; ${PNG} a.o; ${PNG} icon.png; echo > x.log; ln -s /usr lib`),
      bash(
        `mkdir new; mv old/logo.png new/mark.png; ${many("few", 100)}; ${many("flood", 101)}; ${many("pages", 101)}`,
      ),
      bash(
        `${many("data", 2)}; mkdir -p data/__pycache__ pages/node_modules; touch data/__pycache__/a pages/node_modules/a`,
      ),
      bash("echo > pages/own.conf; echo > wanted.conf"),
      call("commit", { paths: ["pages", "icon.png", "wanted.conf", "data/1.txt"] }),
    ),
  );
  const landed = changed(world);
  const single = ["data/1.txt", "icon.png", "new/mark.png", "old/logo.png", "wanted.conf"];
  expect([landed.filter((path) => !/^(few|pages)\//.test(path)), landed.length]).toEqual([single, 206]);
  const told = world
    .results("u")[5]
    .match(/(?<=^Not committed .*: ).*/gm)
    .flatMap((line) => line.split(", "));
  const own = ["a.o", "data/2.txt", "flood/", "lib", "pages/own.conf", "x.log"];
  expect(told.sort()).toEqual([...own, "env/", "pages/node_modules/"].sort());
  expect(/did not land: (.*)\. It is kept/.exec(all)[1].split(", ").sort()).toEqual(own);
  const aside = Object.keys(setAside(world));
  expect([aside.filter((path) => !path.startsWith("flood/")), aside.length]).toEqual([own.toSpliced(2, 1), 106]);
  expect(world.git("for-each-ref", "refs/regulator")).toBe("");
});

test("what a clean run of the base's tests or checks leaves is left out, and a snapshot is not", async () => {
  const reports = "mkdir -p out; echo > out/$$.xml; test -e src/u.txt && echo 1 > test/u.snap; true\n";
  const world = await installed({ ...doubler(), "test/reports.case": reports });
  world.configure({ checks: { lint: "echo > lint.txt" } });
  await lands(world, finishing(bash("echo > src/u.txt; sh test/all.sh; echo > lint.txt")));
  expect(changed(world)).toEqual(["src/u.txt", "test/u.snap"]);
  expect(world.results("u")[1]).toContain("(a clean run of the base leaves it too): lint.txt, out/");
});

describe("setup's output", () => {
  const SETUP = "mkdir -p deps; echo 1 > deps/a; echo 2 > deps/b; echo x > src/made.txt; date +%N > stamp.txt";
  const FILES = { ...doubler(), ".gitignore": "deps/\n.env\ndata/\n", "stamp.txt": "0\n" };

  test("is stored nowhere, but what the unit put among it is set aside, in whichever attempt", async () => {
    const world = await installed(FILES);
    world.put({ ".env": "MODE=dev\n", "data/given.csv": "given\n" });
    world.configure({ setup: SETUP, carry: [".env", "data"] });
    world.scripts.u = () => [bash("echo early > deps/early; echo mine > data/results.csv"), ask];
    await world.exits(3, "run", world.contract("u"));
    await world.exits(0, "answer", (await world.open())[0].id, "Go on.");
    await lands(world, finishing(bash("echo edited > deps/b; echo > src/u.txt")));
    expect(changed(world)).toEqual(["src/u.txt"]);
    expect(setAside(world)).toEqual({ "data/results.csv": "mine\n", "deps/b": "edited\n", "deps/early": "early\n" });
  });

  test("is work where it was generated from the unit's change", async () => {
    const world = await installed({ ...doubler(), "schema.txt": "a\n", "gen/a.txt": "a\n", "gen/index": "a\n" });
    const run = "cp schema.txt gen/index; for name in $(cat schema.txt); do echo $name > gen/$name.txt; done";
    world.configure({ setup: { run, inputs: ["schema.txt"] } });
    await lands(world, finishing(write("schema.txt", "a\nb\n")));
    expect(changed(world)).toEqual(["gen/b.txt", "gen/index", "schema.txt"]);
  });

  test("leaves a worktree while nobody works there, and is back for the next attempt", async () => {
    const world = await installed(FILES);
    world.configure({ setup: { run: "mkdir -p deps; echo 1 > deps/a", inputs: ["stamp.txt"], keep: ["deps/"] } });
    world.scripts.u = () => [ask];
    await world.exits(3, "run", world.contract("u"));
    expect(["src", "deps"].map((path) => world.has(world.inWorktree("u", path)))).toEqual([true, false]);
    await world.exits(0, "answer", (await world.open())[0].id, "Go on.");
    await lands(world, finishing(bash("cp deps/a src/u.txt")));
    expect(world.read("src/u.txt")).toBe("1\n");
  });
});

test("an agent that resolves a conflict has what setup installs", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "deps/\n", "deps.txt": "" });
  world.configure({ setup: { run: "mkdir -p deps; echo both > deps/a", inputs: ["deps.txt"], keep: ["deps/"] } });
  world.scripts.u = ({ attempt }) => finishing(bash(attempt === 1 ? "echo ours > src/u.txt" : "cp deps/a src/u.txt"));
  world.intercept = ({ attempt, turn }) => attempt === 1 && turn === 0 && world.commit({ "src/u.txt": "theirs\n" });
  await world.exits(0, "run", world.contract("u"));
  expect(world.read("src/u.txt")).toBe("both\n");
});

test("an edit that a person has hidden from git is set aside", async () => {
  const world = await installed();
  const worktree = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  world.git("-C", worktree, "update-index", "--skip-worktree", "src/double.sh");
  world.put({ "src/double.sh": "mine\n", "src/u.txt": "" }, worktree);
  await world.exits(0, "unit", "finish", "u");
  expect([changed(world), setAside(world)]).toEqual([["src/u.txt"], { "src/double.sh": "mine\n" }]);
});

describe("the fix command", () => {
  test("has its changes committed, but for those to protected files, and cannot leave the sandbox", async () => {
    const world = await installed({ ...doubler(), "vendor/a.txt": "theirs  \n" });
    const fix = `sed -i 's/ *$//' src/* vendor/*; ls src > index.txt; touch ${world.dir}/escaped; true`;
    world.configure({ fix, protected: ["vendor/"] });
    const { all } = await lands(world, finishing(write("src/u.txt", "x  \n"), runTests, bash("true")));
    expect([changed(world), world.read("src/u.txt"), world.has("escaped")]).toEqual([
      ["index.txt", "src/u.txt"],
      "x\n",
      false,
    ]);
    expect(all + world.results("u").join()).not.toContain("vendor");
  });

  test("has what it half wrote set aside after a crash, and the work comes back", async () => {
    const world = await installed();
    const marks = tally(world);
    const fix = `test -s ${marks.file} || { echo half > src/u.txt; ${marks.mark}; sleep 600; }`;
    world.configure({ fix, sandbox: marks.sandbox });
    world.scripts.u = () => finishing(bash(`test -s ${marks.file} || echo whole > src/u.txt`));
    const { child, done } = world.start("run", world.contract("u"));
    await waitFor("the fix command", () => marks.inSessions() > 0);
    child.kill("SIGKILL");
    await done;
    await world.exits(0, "run");
    expect([world.read("src/u.txt"), setAside(world)]).toEqual(["whole\n", { "src/u.txt": "half\n" }]);
  });

  test("is told to the agent when it fails, and spoils nothing", async () => {
    const world = await installed();
    world.configure({ fix: ": > src/u.txt; rm src/double.sh; touch half.txt; echo cannot parse; exit 4" });
    await lands(world, finishing(write("src/u.txt", "mine\n"), write("notes.log", "notes\n")));
    expect(world.results("u")[2]).toMatch(/The fix command exited with 4.*^cannot parse$/ms);
    expect([changed(world), world.read("src/u.txt"), setAside(world)]).toEqual([
      ["src/u.txt"],
      "mine\n",
      { "notes.log": "notes\n" },
    ]);
  });
});

test("a person's picture is taken, and other litter only if they add it", async () => {
  const world = await installed();
  const worktree = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  world.put({ "mine.png": new Uint8Array([0]), "wanted.log": "", "debug.log": "" }, worktree);
  world.git("-C", worktree, "add", "wanted.log");
  expect((await world.exits(0, "unit", "finish", "u")).all).toContain("Not committed (a log): debug.log");
  expect(changed(world)).toEqual(["mine.png", "wanted.log"]);
});

test.skipIf(process.platform !== "linux")("a file whose name is not UTF-8 is set aside under one that is", async () => {
  const world = await installed();
  await lands(
    world,
    finishing(bash(`e=$(printf '\\351'); mkdir d$e; echo 1 > src/caf$e; echo 2 > d$e/a; touch d$e/b src/u.txt`)),
  );
  expect(setAside(world)).toEqual({ "d%e9/a": "2\n", "d%e9/b": "", "src/caf%e9": "1\n" });
});

test("a file that is left out is set aside when the base gains its path", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "data/\n" });
  world.scripts.u = () => [bash("mkdir data; echo mine | tee data/a data/b > x.log; touch src/u.txt"), ask];
  await world.exits(3, "run", world.contract("u"));
  world.commit({ "data/a": "theirs\n", "x.log": "theirs\n" });
  await world.exits(0, "answer", (await world.open())[0].id, "Go on.");
  await lands(world, finishing(bash("cat data/a data/b x.log")));
  expect(world.results("u", 2)[0]).toStartWith("theirs\nmine\ntheirs");
  expect(setAside(world)).toEqual({ "data/a": "mine\n", "data/b": "mine\n", "x.log": "mine\n" });
});

test("a nested repository keeps the unit from closing, through a merge too, until it is plain files", async () => {
  const world = await installed();
  world.policy("recovery", { rules: [{ cause: "check-failure", actions: ["escalate"] }] });
  const fetched = "git init -q _b/dependency; touch _b/CMakeCache.txt";
  world.scripts.u = () => finishing(bash(`git init -q app; echo : > app/main.sh; ${fetched}`), write("src/u.txt", ""));
  expect((await world.exits(3, "run", world.contract("u"))).stdout).toMatch(/^u .* land.*: app\/$/m);
  expect(world.results("u")[2]).toMatch(/a nested repository.*: app\//);

  world.commit({ "src/later.txt": "" });
  world.scripts.u = () => finishing(bash("rm -rf app/.git"));
  await world.exits(0, "answer", (await world.open()).find(({ blocks }) => blocks).id, "Keep its files.");
  expect((await world.exits(0, "run")).stdout).not.toContain("app/");
  expect(changed(world)).toEqual(["app/main.sh", "src/u.txt"]);
});

test("a nested repository that was given to git add does not land as an empty link", async () => {
  const world = await installed();
  const worktree = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  world.put({ "app/main.sh": ":\n", "src/u.txt": "" }, worktree);
  for (const args of [["init"], ["add", "."], ["commit", "-mStart"], ["-C", "..", "add", "app"]])
    world.git("-C", join(worktree, "app"), ...args);
  expect((await world.exits(1, "unit", "finish", "u")).all).toContain("A nested repository cannot land: app/");
  world.git("-C", worktree, "rm", "--cached", "app");
  rmSync(join(worktree, "app/.git"), { recursive: true });
  await world.exits(0, "unit", "finish", "u");
  expect(changed(world)).toEqual(["app/main.sh", "src/u.txt"]);
});

test("a tracked file is not lost by a move to an ignored name, or by being deleted and put back", async () => {
  const files = {
    ".gitignore": "*.pem\nlib/\n",
    "certs/ca.pem": "public\n",
    "certs/lib/a": "a\n",
    "logo.png": new Uint8Array([1, 0, 2]),
  };
  const world = await installed({ ...doubler(), ...files });
  const [take, putBack] = [
    bash("mv certs tls; echo key > tls/own.pem; rm logo.png"),
    bash("(git show main:logo.png; echo new) > logo.png"),
  ];
  world.scripts.u = () => finishing(take, runTests, putBack);
  await world.exits(0, "run", world.contract("u"));
  expect(world.git("diff", "--name-status", "HEAD^", "HEAD")).toBe(
    "M\tlogo.png\nR100\tcerts/ca.pem\ttls/ca.pem\nR100\tcerts/lib/a\ttls/lib/a",
  );
});

test("artefacts that a unit deletes do not come back when a build makes them again", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "dist/\nout/\n", "dist/app": "x\n", "app.log": "old\n" });
  const clear = bash("mkdir out; cp dist/app out; rm -r dist app.log");
  world.scripts.u = () => finishing(clear, runTests, bash("echo new > app.log"));
  await world.exits(0, "run", world.contract("u"));
  expect(world.git("diff", "--name-status", "HEAD^", "HEAD")).toBe("D\tapp.log\nD\tdist/app");
});

test("a tracked folder with a tool's name can move, and an empty log is no move of an empty file", async () => {
  const world = await installed({ ...doubler(), "old/node_modules/p.js": "1\n", "old/.gitkeep": "" });
  await lands(world, finishing(bash("mv old new; rm new/.gitkeep; touch nohup.out")));
  expect(changed(world)).toEqual(["new/node_modules/p.js", "old/.gitkeep", "old/node_modules/p.js"]);
});

test("an abort in the middle of a merge keeps what a person has staged, and a file may hold old markers", async () => {
  const about = "<<<<<<< HEAD\n>>>>>>> theirs\n";
  const world = await installed({ ...doubler(), "git.md": `${about}start\n` });
  const start = async (id) => (await world.exits(0, "unit", "start", id)).stdout.trim();
  const dirs = { aborted: await start("aborted"), resolved: await start("resolved") };
  world.commit({ "git.md": `${about}theirs\n` });
  for (const [id, dir] of Object.entries(dirs)) {
    world.put({ "git.md": `${about}ours\n` }, dir);
    await world.exits(1, "unit", "finish", id);
    world.put({ "git.md": `${about}both\n` }, dir);
    world.git("-C", dir, "add", "git.md");
  }
  await world.exits(0, "unit", "abort", "aborted");
  expect(world.git("show", "refs/regulator/kept/aborted:git.md")).toBe(`${about}both`);
  await world.exits(0, "unit", "finish", "resolved");
});

test("an edit that was made after a merge was cut off is set aside when the merge is undone", async () => {
  const world = await installed();
  const dir = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  world.commit({ "src/theirs.txt": "theirs\n" });
  world.put({ ".git/worktrees/regulator-u/regulator-merge": world.head() });
  world.put({ "src/theirs.txt": "theirs\n", "src/double.sh": "mine\n", "src/u.txt": "" }, dir);
  await world.exits(0, "unit", "finish", "u");
  expect([changed(world), setAside(world)]).toEqual([
    ["src/u.txt"],
    { "src/double.sh": "mine\n", "src/theirs.txt": "theirs\n" },
  ]);
});

test("a unit that has edited a submodule is not done, though setup may patch one", async () => {
  const world = await installed();
  world.git("clone", "--quiet", ".", "../lib");
  world.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../lib", "lib");
  world.git("commit", "--message=Add lib");
  world.configure({ setup: "echo patched > lib/test/all.sh" });
  const steps = ["echo >> lib/src/double.sh; touch src/u.txt", "git -C lib diff src | git -C lib apply -R"];
  world.scripts.u = ({ attempt }) => finishing(bash(steps[attempt - 1]));
  await world.exits(0, "run", world.contract("u"));
  expect(world.asked("u", 2)[0].opening).toContain("cannot land: lib/src/double.sh\n");
  expect([changed(world), setAside(world)]).toEqual([["src/u.txt"], {}]);
});

test.each([
  ["made before setup first worked", "lib/src/double.sh"],
  ["in a nested submodule", "lib/inner/src/double.sh"],
])("an edit %s is the unit's, and keeps it from landing", async (_, path) => {
  const world = await installed();
  const submodule = (dir, ...args) =>
    world.git("-C", dir, "-c", "protocol.file.allow=always", "submodule", "--quiet", ...args);
  for (const name of ["lib", "inner"]) world.git("clone", "--quiet", ".", `../${name}`);
  for (const [dir, name] of [
    ["../lib", "inner"],
    [".", "lib"],
  ]) {
    submodule(dir, "add", `${world.root}/${name}`, name);
    world.git("-C", dir, "commit", "--message=Add a submodule");
  }
  submodule(".", "update", "--init", "--recursive");
  world.configure({ setup: "test -e src/ready" });
  await world.run("unit", "start", "u");
  world.put({ [path]: "mine\n", "src/ready": "1\n" }, world.inWorktree("u"));
  expect((await world.exits(1, "unit", "finish", "u")).all).toContain(`cannot land: ${path}`);
});

test("a deleted file has not moved to where a build or an install has put one like it", async () => {
  const fixture = "src/app/node_modules/pad/index.js";
  const ignored = "/node_modules/\n/public/assets/\n";
  const world = await installed({
    ...doubler(),
    ".gitignore": ignored,
    [fixture]: "fake\n",
    "src/assets/old.svg": "old\n",
  });
  const builds =
    "mkdir -p node_modules/pad public/assets; echo real > node_modules/pad/index.js; cp src/assets/* public/assets";
  await lands(world, finishing(bash(`${builds}; rm -r src/app src/assets`)));
  expect(world.git("ls-files", "node_modules", "public", "src/app", "src/assets")).toBe("");
});

test("a file that a checkpoint took is judged again when the tree changes, unless it was asked for", async () => {
  const world = await installed();
  world.scripts.u = () =>
    finishing(
      bash("mkdir dist; echo built > dist/a.js; echo wanted > dist/b.js; touch app.db; echo work > src/new.txt"),
      runTests,
      call("commit", { paths: ["dist/b.js"] }),
      bash("echo dist/ > .gitignore; printf '\\0' > app.db"),
    );
  await world.exits(0, "run", world.contract("u"));
  expect(changed(world)).toEqual([".gitignore", "dist/b.js", "src/new.txt"]);
  expect(Object.keys(world.setAside()).sort()).toEqual(["app.db", "dist/a.js"]);
});

test("neither one file that is asked for, nor a backup of a file that has gone, brings litter in", async () => {
  const world = await installed({ ...doubler(), "src/old.sh": "echo old\n", "src/index.html": "old\n" });
  world.scripts.u = () =>
    finishing(
      bash("mkdir site; for n in index $(seq 150); do echo $n > site/$n.html; done; echo name > site/CNAME"),
      bash("rm src/index.html; mv src/old.sh src/new.sh; sed -i.bak s/old/new/ src/new.sh"),
      call("commit", { paths: ["site/CNAME"] }),
    );
  await world.exits(0, "run", world.contract("u"));
  expect(world.git("diff", "--name-only", "--diff-filter=A", "--no-renames", "HEAD^", "HEAD")).toBe(
    "site/CNAME\nsrc/new.sh",
  );
});

test("a person who takes a unit over does not land what its agent left out, or an editor's state", async () => {
  const world = await installed();
  const question = call("ask_human", { kind: "choice", subject: "A", question: "A?" });
  world.scripts.u = () => [bash("printf '\\0' > main.o"), question];
  await world.exits(3, "run", world.contract("u"));
  const dir = (await world.exits(0, "unit", "start", "u", "--take-over")).stdout.trim();
  world.put({ "logo.png": "\0", "src/.double.sh.swp": "\0" }, dir);
  await world.exits(0, "unit", "finish", "u");
  expect(changed(world)).toEqual(["logo.png"]);
});

test("an agent is told of conflicts that have no markers, and may leave no marker of any style", async () => {
  const before = { "gone.txt": "a\n", "back.txt": "a\n", "logo.png": "\0a", "list.txt": "a\n" };
  const world = await installed({ ...doubler(), ...before });
  world.git("config", "merge.conflictStyle", "diff3");
  world.intercept = ({ attempt, turn }) => {
    if (attempt > 1 || turn > 0) return;
    world.git("rm", "--quiet", "gone.txt");
    world.commit({ "back.txt": "b\n", "logo.png": "\0b", "list.txt": "b\n" });
  };
  const work = [bash("rm back.txt; echo c | tee gone.txt list.txt >> logo.png")];
  const repair = [bash("sed -i '/^[<=>]/d' list.txt"), runTests, write("list.txt", "b\nc\n")];
  world.scripts.u = ({ attempt }) => finishing(...(attempt === 1 ? work : repair));
  await world.exits(0, "run", world.contract("u"));
  const { body } = world.asked("u", 2)[0];
  for (const words of ["deleted or moved gone.txt", "changed back.txt", "logo.png is binary"])
    expect(body).toContain(words);
  expect(world.results("u", 2)[1]).toContain("Conflict markers remain in list.txt");
});

test("pages that move, edited, into a folder that is left out are not lost from the base", async () => {
  const world = await installed({ ...doubler(), "docs/1.md": "old\n", "docs/2.md": "old\n" });
  world.scripts.u = () => finishing(bash("rm -r docs; mkdir site; for n in $(seq 150); do echo $n > site/$n.md; done"));
  await world.exits(0, "run", world.contract("u"));
  expect(world.git("ls-files", "site")).toBe("site/1.md\nsite/2.md");
});
