// What a clean checkout holds: carried files, submodules, and nothing that another command left.

import { describe, expect, test } from "bun:test";
import { testUnder } from "./support/runner.ts";
import { lands } from "./support/verdicts.ts";
import { bash, doubler, emptyWorld, finishing, installed, ownFile, runTests, SUITE, write } from "./support/world.ts";

test("a carried folder brings its ignored files, and its tracked ones stay the unit's", async () => {
  const suite = { "test/rate.case": "grep 2 data/rate && test -e data/model.big\n" };
  const world = await installed({ ...doubler(), ...suite, ".gitignore": "*.big\n", "data/rate": "2\n" });
  world.put({ "data/model.big": "local\n" });
  world.configure({ carry: ["data/"] });
  world.scripts.u = ({ attempt }) =>
    attempt === 1 ? [write("data/rate", "3\n"), runTests] : finishing(bash("echo 2 >> data/rate"));
  await world.exits(0, "run", world.contract("u"));
  expect([await world.decisions("u"), world.read("data/rate")]).toEqual([["check-failure → repair"], "3\n2\n"]);
});

test("a check does not see what the test command wrote", async () => {
  const flags = ["--test", `cp src/spec src/made && ${SUITE}`, "--check", "fresh=cmp src/spec src/made"];
  const world = await installed({ ...doubler(), "src/spec": "a\n", "src/made": "a\n" }, flags);
  await world.exits(0, "unit", "start", "u");
  world.put({ "src/spec": "b\n" }, world.inWorktree("u"));
  expect((await world.exits(1, "unit", "finish", "u")).all).toContain("fresh failed");
});

describe("a submodule", () => {
  async function withSubmodule() {
    const world = emptyWorld();
    world.commit(doubler());
    world.git("clone", "--quiet", ".", "../lib");
    world.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../lib", "lib");
    world.git("commit", "--message=Add lib");
    await world.init("--test", SUITE);
    return world;
  }

  test("can be moved on by hand, and removed by an agent", async () => {
    const world = await withSubmodule();
    const next = world.git("-C", "lib", "commit-tree", "-p", "HEAD", "-m", "Next", "HEAD^{tree}");
    await world.exits(0, "unit", "start", "bump");
    world.git("-C", world.inWorktree("bump", "lib"), "checkout", "--quiet", next);
    world.git("-C", world.inWorktree("bump"), "add", "lib");
    await world.exits(0, "unit", "finish", "bump");
    expect(world.head("HEAD:lib")).toBe(next);
    world.configure({ guarded: [] });
    world.scripts.drop = () => finishing(bash("rm -rf lib .gitmodules"));
    await world.exits(0, "run", world.contract("drop"));
    expect(world.git("ls-tree", "HEAD", "lib", ".gitmodules")).toBe("");
  });

  test("that is marked update = none stays empty", async () => {
    const world = await withSubmodule();
    world.git("config", "--file=.gitmodules", "submodule.lib.update", "none");
    world.git("commit", "--all", "--message=Optional");
    world.git("submodule", "deinit", "--force", "lib");
    world.scripts.u = ownFile;
    await world.exits(0, "run", world.contract("u"));
    expect(world.git("diff", "--name-only", "HEAD^", "HEAD")).toBe("src/u.txt");
  });
});

test("an ignored file that the tests need is named by doctor, and by verify in a clone that lacks it", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "generated.sh\n" }, ["--test", "sh src/generated.sh"]);
  world.put({ "src/generated.sh": "true\n" });
  expect((await world.run("doctor")).all).toContain('add "src/generated.sh" to carry');
  world.configure({ carry: ["src/generated.sh"] });
  world.scripts.a = () => finishing(write("src/a.txt", "a\n"));
  await world.exits(0, "run", world.contract("a"));
  world.git("clean", "-fX", "src");
  expect((await world.exits(1, "verify", "--rerun")).stderr).toContain("this clone lacks: src/generated.sh");
});

test("the setup of a project that a command does not see may fail, and that of its own may not", async () => {
  const world = await installed({ "api/manifest": "", "api/source": "", "web/manifest": "", "web/source": "" });
  const run = "(cd api && cat source > made) && (cd web && cat source > made && test ! -s made)";
  const command = (name) => ({ run: `cd ${name} && test -e made`, sees: [`${name}/`] });
  world.commit({ ".gitignore": "made\n" });
  world.configure({
    test: { web: command("web"), api: command("api") },
    setup: { run, inputs: ["api/manifest", "web/manifest"], keep: ["api/made", "web/made"] },
  });
  await lands(world, "u", finishing(write("web/page", "")));
  await world.exits(0, "verify", "--rerun");
  world.git("switch", "--create", "breaks");
  world.commit({ "web/source": "broken\n" });
  expect((await world.exits(1, "land", "--check", "HEAD")).all).toContain("web could not run, because setup failed");
});

for (const mode of ["bubblewrap", "landlock"]) {
  testUnder(mode)(
    "an agent's temporary files last from one command to the next, and no longer than its attempt",
    async () => {
      const world = await installed();
      world.configure({ sandbox: { mode } });
      const files = mode === "bubblewrap" ? "$TMPDIR/saved /tmp/saved" : "$TMPDIR/saved";
      const steps = [bash(`echo $TMPDIR | tee ${files}`), bash(`cat ${files} | uniq`), write("src/new", "")];
      await lands(world, "u", finishing(...steps));
      const [written, read] = world.results("u");
      expect([read, world.has(written)]).toEqual([written, false]);
    },
  );
}

test("setup runs again if a test has changed what it left in the home", async () => {
  const test = "echo used >> ~/made && grep -q fresh ~/made";
  const world = await installed({ ...doubler(), ".gitignore": "deps/\n" }, ["--test", test]);
  const setup = { run: "mkdir -p deps; echo fresh > ~/made", inputs: [".gitignore"], keep: ["deps/"] };
  world.configure({ setup, checkJobs: 1 });
  await lands(world, "u", finishing(write("src/new", "")));
});
