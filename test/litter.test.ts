// Litter does not land, and what cannot land is not dropped in silence.
import { describe, expect, test } from "bun:test";
import { readdirSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { sortNewFile } from "../src/gates/litter.ts";
import { bash, call, doubler, finishing, installed, report, runTests, write } from "./support/world.ts";

describe("the gate", () => {
  const ON_DISK = [
    "env/pyvenv.cfg",
    "env/lib/x/CACHEDIR.TAG",
    "a/out/CACHEDIR.TAG",
    "_b/CMakeCache.txt",
    "CMakeCache.txt",
  ];
  const sorted = (path, facts = {}, testPaths = undefined) => {
    const file = { path, isBinary: false, isMoved: false, maker: "shell" as const, ...facts };
    const answer = sortNewFile(file, (other) => ON_DISK.includes(other), testPaths);
    return answer.is === "work" ? "work" : `${answer.kind} ${answer.named}`;
  };

  test.each([
    ["src/table.txt", {}, "work"],
    ["src/log.ts", {}, "work"],
    ["src/a.log/index.ts", {}, "work"],
    ["environment/a.py", {}, "work"],
    ["src/debug.LOG", {}, "log src/debug.LOG"],
    ["test/a.c.orig", {}, "byproduct test/a.c.orig"],
    ["coverage.html", {}, "byproduct coverage.html"],
    ["templates/cover.html", {}, "work"],
    ["test/fixtures/coverage.xml", {}, "work"],
    ["a.out", { isBinary: true }, "binary a.out"],
    ["test/a.out", { isBinary: true }, "binary test/a.out"],
    ["env/lib/x/a.py", {}, "folder env/"],
    ["env/src/package/", {}, "folder env/"],
    ["env/lib/__init__.py", { isMoved: true }, "folder env/"],
    ["env/tests/a.snap", {}, "folder env/"],
    ["a/out/debug/x.d", {}, "folder a/out/"],
    ["_b/Makefile", { maker: "flood" }, "folder _b/"],
    ["CMakeCache.txt", {}, "folder CMakeCache.txt"],
    ["src/x.egg-info/PKG-INFO", {}, "folder src/x.egg-info/"],
    ["src/here", { link: "../docs/a" }, "work"],
    ["src/there", { link: "../../other" }, "link src/there"],
    ["node_modules", { link: "/usr/lib" }, "link node_modules"],
    ["report.xml", { maker: "tests" }, "tests report.xml"],
    ["out/7.html", { maker: "flood" }, "flood out/"],
    ["7.html", { maker: "flood" }, "flood 7.html"],
    ["app/", { maker: "flood" }, "work"],
    ["img/logo.png", { isBinary: true, isMoved: true, maker: "flood" }, "work"],
    ["src/__snapshots__/a.test.js.snap", { maker: "tests" }, "work"],
    ["e2e/a.spec.ts-snapshots/home.png", { isBinary: true }, "work"],
    ["tests/golden/run.log", { maker: "flood" }, "work"],
    ["snapshots/disk.img", { isBinary: true }, "binary snapshots/disk.img"],
  ])("%s %j is %s", (path, facts, expected) => expect(sorted(path, facts)).toBe(expected));

  test("a project's own test paths hold snapshots too", () => {
    expect(sorted("t/expected/a.bin", { isBinary: true }, ["t/**"])).toBe("work");
    expect(sorted("t/expected/a.bin", { isBinary: true })).toStartWith("binary");
  });

  test("every link of up to five steps leads out exactly when it resolves outside", () => {
    const links = [""];
    for (const link of links)
      if (link.split("/").length <= 5) links.push(...["..", ".", "x"].map((step) => `${link}${step}/`));
    for (const link of links.slice(1)) {
      const isOutside = !`${posix.resolve("/0/1/2/3/4/tree/src", link)}/`.startsWith("/0/1/2/3/4/tree/");
      expect([link, sorted("src/link", { link })]).toEqual([link, isOutside ? "link src/link" : "work"]);
    }
  });
});

const PNG = "printf '\\211PNG\\0\\0' >";
const many = (folder, count) => `mkdir -p ${folder}; for n in $(seq ${count}); do echo $n > ${folder}/$n.txt; done`;
const changed = (world) => world.git("diff", "--name-only", "--no-renames", "HEAD^", "HEAD").split("\n");
const suiteRuns = (world) => world.lines("audit.ndjson").filter(({ stage, reused }) => stage === "session" && !reused);

async function lands(world, steps, id = "u") {
  world.scripts[id] = () => steps;
  return world.exits(0, "run", world.contract(id));
}

test("the shell's litter is left out, named, and kept under a ref; what is claimed, moved or written lands", async () => {
  const world = await installed({ ...doubler(), "old/logo.png": new Uint8Array([1, 0, 2]) });
  await lands(
    world,
    finishing(
      bash(`${many("env/bin", 3)}; touch env/pyvenv.cfg; ${PNG} a.out; ${PNG} icon.png; echo > x.log; ln -s /usr lib`),
      bash(`mkdir new; mv old/logo.png new/mark.png; ${many("few", 50)}`),
      bash(many("flood", 51)),
      bash(many("pages", 51)),
      write("test/sample.log", "A fixture.\n"),
      call("commit", { message: "Add the pages", paths: ["pages", "icon.png"] }),
    ),
  );
  const landed = changed(world);
  const single = ["icon.png", "new/mark.png", "old/logo.png", "test/sample.log"];
  expect([landed.filter((path) => !/^(few|pages)\//.test(path)), landed.length]).toEqual([single, 105]);
  expect(world.results("u")[6].match(/(?<=^Not committed .*: ).*/gm)).toEqual([
    "a.out",
    "env/",
    "flood/",
    "lib",
    "x.log",
  ]);
  expect(world.git("show", "refs/regulator/kept/u:flood/51.txt")).toBe("51");
});

describe("a file that a clean run of the tests also leaves", () => {
  const REPORTS = "mkdir -p out; test -e out/r.xml || echo same > out/r.xml\n";

  test("is known from the base's run, even one that an earlier process made, and costs no run", async () => {
    const world = await installed({ ...doubler(), "test/reports.case": REPORTS });
    await lands(world, finishing(write("src/first.txt", "")), "first");
    await lands(world, finishing(bash("sh test/all.sh; echo > out/mine.txt")));
    expect([changed(world), suiteRuns(world).length]).toEqual([["out/mine.txt"], 2]);
    expect(world.results("u")[1]).toContain("(a clean run of the tests leaves it too): out/r.xml");
  });

  test("is taken back when the unit's own new test makes it, unless the test only rewrote it", async () => {
    const world = await installed();
    const script = "echo same > r.xml; mkdir -p test/snapshots; echo 1 > test/snapshots/a; touch -c src/made.sh\n";
    const steps = [write("test/new.case", script), bash("echo : > src/made.sh; sh test/all.sh")];
    await lands(world, [...steps, call("commit", { message: "All" }), runTests, bash("sh test/all.sh"), report()]);
    expect(changed(world)).toEqual(["src/made.sh", "test/new.case", "test/snapshots/a"]);
  });
});

test("a person's files are taken as they are, and an agent's litter only if they add it", async () => {
  const world = await installed();
  const ask = call("ask_human", { kind: "clarification", subject: "Which", question: "Which one?" });
  world.scripts.u = () => [bash(`${PNG} a.out; ${PNG} wanted.png`), ask];
  await world.exits(3, "run", world.contract("u"));
  await world.exits(0, "answer", (await world.open())[0].id, "Leave it to me.");
  const worktree = (await world.exits(0, "unit", "start", "u")).stdout.trim();
  world.put({ "mine.png": new Uint8Array([0]), "mine.log": "" }, worktree);
  world.git("-C", worktree, "add", "wanted.png");
  expect((await world.exits(0, "unit", "finish", "u")).all).toContain("a.out (binary)");
  expect(changed(world)).toEqual(["mine.log", "mine.png", "wanted.png"]);
});

test("an ignored file that the unit wrote is named in the summary, and set aside", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "*.conf\n" });
  const steps = [write("a.conf", "mine\n"), write("gone.conf", ""), bash("rm gone.conf; echo > scratch.conf")];
  const { stdout } = await lands(world, finishing(...steps, write("src/u.txt", "")));
  expect(stdout).toMatch(/^u wrote what cannot land .*: a\.conf$/m);
  const [folder] = readdirSync(join(world.dir, ".regulator/set-aside"));
  expect(world.read(`.regulator/set-aside/${folder}/a.conf`)).toBe("mine\n");
});

test("a nested repository keeps the unit from closing, through a merge too, until it is plain files", async () => {
  const world = await installed();
  world.policy("recovery", { rules: [{ cause: "check-failure", actions: ["escalate"] }] });
  const fetched = "git init -q _b/dependency; touch _b/CMakeCache.txt";
  world.scripts.u = () => finishing(bash(`git init -q app; echo : > app/main.sh; ${fetched}`), write("src/u.txt", ""));
  expect((await world.exits(3, "run", world.contract("u"))).stdout).toMatch(/^u wrote what cannot land .*: app\/$/m);
  expect(world.results("u")[2]).toMatch(/a nested repository.*: app\//);

  world.commit({ "src/later.txt": "" });
  world.scripts.u = () => finishing(bash("rm -rf app/.git"));
  await world.exits(0, "answer", (await world.open()).find(({ blocks }) => blocks).id, "Keep its files.");
  expect((await world.exits(0, "run")).stdout).not.toContain("cannot land");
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
