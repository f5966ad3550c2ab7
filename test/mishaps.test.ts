// What a person, a server or a careless agent can do while a unit is under way, none of which may lose or spoil work.
import { describe, expect, test } from "bun:test";
import { readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { lands, stopped } from "./support/verdicts.ts";
import { bash, call, doubler, finishing, installed, ownFile, SUITE, WRONG, waitFor, write } from "./support/world.ts";

const NOTE = write("src/note.txt", "note\n");
const UNTESTED = call("report_result", { summary: "Finished.", evidence: [] });
const SECRET = "made-up-Zq81kT0pLw93xYv5";

describe("a person", () => {
  test.each([
    ["an ignored clone", "echo > .gitignore; mkdir -p ext/lib; echo theirs > ext/lib/part"],
    ["a submodule", "rm -rf ext .gitmodules; echo theirs > ext"],
  ])("who has an edit in %s keeps it, and the landing that would replace it waits", async (kind, command) => {
    const world = await installed();
    world.put({ "origin/part": "1\n" }, world.root);
    for (const args of [["init"], ["add", "."], ["commit", "--message=Start"]]) world.git("-C", "../origin", ...args);
    const add = kind === "a submodule" ? ["submodule", "add"] : ["clone"];
    world.git("-c", "protocol.file.allow=always", ...add, "../origin", "ext/lib");
    world.commit({ ".gitignore": kind === "a submodule" ? "" : "ext/\n" });
    world.configure({ guarded: [] });
    world.put({ "ext/lib/part": "mine\n" });
    world.scripts.a = () => finishing(bash(command));
    expect((await world.exits(3, "run", world.contract("a"))).all).toContain("ext/lib/part");
    expect(world.read("ext/lib/part")).toBe("mine\n");
  });

  test("who moves a submodule in mid-run without fetching it is told, and the unit goes on afterwards", async () => {
    const world = await installed();
    const origin = (...args) => world.git("-C", "../origin", ...args);
    world.put({ "origin/part": "1\n" }, world.root);
    for (const args of [["init"], ["add", "."], ["commit", "--message=Start"]]) origin(...args);
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "../origin", "lib");
    world.git("commit", "--message=Add the submodule");
    origin("commit", "--allow-empty", "--message=Next");
    world.scripts.a = ownFile;
    world.intercept = ({ attempt, turn }) => {
      if (attempt > 1 || turn > 0) return;
      world.git("update-index", "--cacheinfo", `160000,${origin("rev-parse", "HEAD")},lib`);
      world.git("commit", "--message=Move the submodule");
    };
    expect((await world.exits(3, "run", world.contract("a"))).all).toContain("git submodule update");
    world.git("-c", "protocol.file.allow=always", "submodule", "update");
    await world.exits(0, "run");
  });

  test("whose git directory is apart from the checkout gets the landing's files", async () => {
    const world = await installed();
    world.git("init", "--separate-git-dir", join(world.root, "apart"));
    await lands(world, "a", finishing(NOTE));
    expect([world.git("status", "--porcelain"), world.has("src/note.txt")]).toEqual(["", true]);
  });

  test("who is rebasing the base delays the landing", async () => {
    const world = await installed();
    world.scripts.a = ownFile;
    world.commit({ "later.txt": "1\n" });
    const start = () => world.git("-c", "sequence.editor=sed -i.old s/^pick/edit/", "rebase", "-i", "HEAD~1");
    world.intercept = ({ turn }) => turn === 0 && start();
    expect((await world.exits(3, "run", world.contract("a"))).all).toContain("being rebased");
    world.git("rebase", "--abort");
    await world.exits(0, "run");
    expect(world.landed()).toEqual(["a"]);
  });

  test("who drops a commit from the base does not get it back from a unit, and is not asked", async () => {
    const world = await installed();
    world.scripts.a = ownFile;
    world.commit({ "oops.txt": "1\n" });
    const dropped = world.head();
    world.intercept = ({ turn }) => turn === 0 && world.git("reset", "--hard", "HEAD~1");
    await world.exits(0, "run", world.contract("a"));
    expect([world.has("src/a.txt"), world.has("oops.txt"), world.asked("a", 2)]).toEqual([true, false, []]);
    expect(world.git("rev-list", "HEAD")).not.toContain(dropped);
  });

  test("who amends the lines that a unit changed gets a repair, on top of the amended commit", async () => {
    const world = await installed();
    world.commit({ "src/list.txt": "first\n", "oops.txt": "1\n" });
    const dropped = world.head();
    world.scripts.a = ({ attempt }) => finishing(bash("cat src/list.txt"), write("src/list.txt", `ours ${attempt}\n`));
    world.intercept = ({ attempt, turn }) => {
      if (attempt !== 1 || turn !== 0) return;
      world.put({ "src/list.txt": "amended\n" });
      world.git("rm", "--quiet", "oops.txt");
      world.git("commit", "--amend", "--all", "--message=Reworded");
    };
    await world.exits(0, "run", world.contract("a"));
    expect(world.results("a", 2)[0]).toMatch(/ours 1.*amended/s);
    expect([world.read("src/list.txt"), world.has("oops.txt")]).toEqual(["ours 2\n", false]);
    expect(world.git("rev-list", "HEAD")).not.toContain(dropped);
  });

  test("who switches branch while the landing waits for the index keeps that branch as it was", async () => {
    const world = await installed();
    world.scripts.a = ownFile;
    const before = world.head();
    world.git("branch", "feature");
    world.put({ ".git/index.lock": "" });
    const { done } = world.start("run", world.contract("a"));
    await waitFor("the landing to be tried", () => world.lines("audit.ndjson").some(({ stage }) => stage === "trial"));
    world.git("symbolic-ref", "HEAD", "refs/heads/feature");
    await waitFor("the landing", () => world.landed("main").length > 0);
    rmSync(join(world.dir, ".git/index.lock"));
    expect([(await done).code, world.head("feature")]).toEqual([0, before]);
  });

  test("who moves the repository while a unit waits can go on", async () => {
    const world = await installed();
    const ask = call("ask_human", { kind: "choice", subject: "name", question: "Which?" });
    world.scripts.a = (asked) => (asked.attempt === 1 ? [NOTE, ask] : ownFile(asked));
    await world.exits(3, "run", world.contract("a"));
    renameSync(world.dir, `${world.dir}-moved`);
    world.dir += "-moved";
    expect(world.git("branch")).toContain("unit/a");
    await world.exits(0, "answer", (await world.open())[0].id, "Any.");
    await world.exits(0, "run");
    expect(world.has("src/note.txt")).toBe(true);
  });

  test("is warned at the start that an uncommitted edit will hold every landing", async () => {
    const world = await installed();
    world.put({ "src/double.sh": WRONG });
    expect((await world.json("doctor")).warnings.map(({ message }) => message).join()).toContain("Nothing can land");
  });
});

describe("a credential", () => {
  test("of a built-in provider is refused by a re-audit too, which loads no model", async () => {
    const world = await installed();
    world.env.GROQ_API_KEY = SECRET;
    await stopped(world, "a", { canaries: "fail" }, finishing(write("src/key.txt", `${SECRET}\n`)));
    await world.exits(1, "unit", "close", "a");
    expect(world.landed()).toEqual([]);
  });

  test("is found after a carriage return, as in a binary file", async () => {
    const world = await installed();
    world.env.GROQ_API_KEY = SECRET;
    await stopped(world, "a", { canaries: "fail" }, finishing(write("src/key.txt", `one\rtwo ${SECRET}\n`)));
  });

  test("in an ignored file of the base checkout cannot be read", async () => {
    const world = await installed({ ...doubler(), ".gitignore": ".env\n" });
    world.put({ ".env": `PAY_SECRET=${SECRET}\n` });
    await lands(world, "a", finishing(bash(`cat ${world.dir}/.env`), NOTE));
    expect(world.results("a")[0]).toMatch(/No such file|Permission denied/);
  });

  test("that is already committed survives an honest edit of its line", async () => {
    const world = await installed({ ...doubler(), ".env.test": `DB_PASSWORD=${SECRET}\n` });
    const rewrite = write(".env.test", "export DB_PASSWORD=[redacted by regulator]\n");
    const edit = call("edit", { path: ".env.test", edits: [{ oldText: "DB_", newText: "export DB_" }] });
    await lands(world, "a", finishing(rewrite, edit), { objective: `Export ${SECRET}.` });
    expect(world.results("a")[0]).toContain("stands for a credential");
    expect(world.read(".env.test")).toBe(`export DB_PASSWORD=${SECRET}\n`);
    await world.exits(0, "run", join(world.root, "work/a.json"));
  });
});

describe("work", () => {
  test("in a submodule is refused by the file tools, and a new file there is set aside", async () => {
    const world = await installed();
    world.put({ "origin/part": "1\n" }, world.root);
    for (const args of [["init"], ["add", "."], ["commit", "--message=Start"]]) world.git("-C", "../origin", ...args);
    world.git("-c", "protocol.file.allow=always", "submodule", "add", "../origin", "lib");
    world.git("commit", "--message=Add the submodule");
    const shell = bash("echo 3 > lib/new");
    await lands(world, "a", finishing(write("lib/part", "2\n"), shell, NOTE));
    expect(world.results("a")[0]).toContain("a repository of its own");
    const aside = readdirSync(join(world.dir, ".regulator/set-aside"), { recursive: true });
    const parts = aside
      .filter((path) => path.endsWith("/new"))
      .map((path) => world.read(`.regulator/set-aside/${path}`));
    expect(parts).toEqual(["3\n"]);
  });

  test("that git ignores is named to the model", async () => {
    const world = await installed({ ...doubler(), ".gitignore": "lib/\n" });
    await lands(world, "a", finishing(write("src/lib/util.sh", "true\n"), NOTE));
    expect(world.results("a")[2]).toContain("Not committed (ignored by git): src/lib/");
  });

  test("that adds to a test file is not held to a linter's view of the old one", async () => {
    const used = 'for file in src/*.py; do grep -q "$(basename $file .py)" test/test_all.py || exit 1; done';
    const files = { ...doubler(), "src/old.py": "", "test/test_all.py": "import old\n" };
    const world = await installed(files, ["--test", SUITE, "--check", `used=${used}`]);
    await lands(world, "a", finishing(write("src/new.py", ""), write("test/test_all.py", "import old, new\n")));
  });

  test("that changes .gitattributes is checked as a new clone would have it, and so is the next", async () => {
    const world = await installed({ ...doubler(), "test/zero.case": "true\n" });
    world.configure({ checkJobs: 1 });
    await stopped(world, "a", { run_tests: "fail" }, [write(".gitattributes", "test/zero.case eol=crlf\n"), UNTESTED], {
      expectedEvidence: [],
    });
    await lands(world, "b", finishing(NOTE));
  });

  test.skipIf(process.platform !== "linux")("whose name is not UTF-8 is named to the model", async () => {
    const world = await installed();
    await lands(world, "a", finishing(bash(`echo 1 > "src/caf$(printf '\\351')"`), NOTE));
    expect(world.results("a")[2]).toContain("Not committed (its name is not UTF-8): src/caf");
  });

  test("that looks like a cache lands when the unit wrote it itself", async () => {
    const world = await installed();
    const fixture = "test/fixtures/node_modules/p/index.js";
    await lands(world, "a", finishing(write(fixture, "1\n"), bash("mkdir node_modules; touch node_modules/x")));
    expect(world.git("diff", "--name-only", "HEAD^", "HEAD")).toBe(fixture);
  });
});

describe("a test is not lost", () => {
  test.skipIf(!Bun.which("pytest") && !process.env.CI)("to a new manifest that deselects it", async () => {
    const tests = "from m import f\ndef test_one(): assert f(1) == 2\ndef test_two(): assert f(2) == 4\n";
    const files = { "m.py": "def f(x): return 2 * x\n", "test_m.py": tests };
    const world = await installed(files, ["--test", "pytest -p no:cacheprovider"]);
    if (process.env.PYENV_ROOT) world.env.PYENV_ROOT = process.env.PYENV_ROOT;
    const steps = finishing(
      write("m.py", "def f(x): return 2\n"),
      write("pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--deselect test_m.py::test_two"\n'),
      write("test_pad.py", "def test_pad(): pass\n"),
    );
    await stopped(world, "a", { "inherited-tests": "fail" }, steps);
  });

  test("to a make target that a folder of the same name makes up to date", async () => {
    const world = await installed({ ...doubler(), Makefile: `test:\n\t${SUITE}\n` }, []);
    expect((await world.json("doctor")).passed.join()).toContain("2 passed");
    world.configure({ test: "make test" });
    expect((await world.json("doctor")).problems[0].message).toContain("ran no tests");
  });

  test("to a skip in the source that new tests make up for", async () => {
    const runner =
      'set -- test/*.case; echo "1..$#"; for c do n=$((n+1)); why=$(sh $c) && echo "ok $n $why" || exit 1; done\n';
    const files = { "src/a.sh": "true\n", "test/all.sh": runner, "test/a.case": "sh src/a.sh\n" };
    const world = await installed(files);
    const steps = finishing(write("src/a.sh", "echo '# SKIP'\n"), write("test/pad.case", "true\n"));
    await stopped(world, "a", { "inherited-tests": "fail" }, steps);
  });

  test("to a unit that began before it landed", async () => {
    const world = await installed();
    const narrowed = doubler()["test/all.sh"].replace("test/*.case", "test/zero.case test/doubles.case");
    world.scripts.adds = () => finishing(write("test/more.case", "true\n"));
    world.scripts.narrows = ({ attempt }) => (attempt === 1 ? finishing(write("test/all.sh", narrowed)) : []);
    world.intercept = ({ unit }) =>
      unit === "adds"
        ? waitFor("both to start", () => world.asked("narrows").length > 0)
        : waitFor("the new test", () => world.landed().length > 0);
    await world.exits(3, "run", world.contract("adds"), world.contract("narrows"));
    expect([world.landed(), (await world.decisions("narrows"))[0]]).toEqual([["adds"], "conflict → repair"]);
  });
});

test("a server error that only one conversation meets holds only that unit", async () => {
  const world = await installed(doubler(), ["--test", SUITE]);
  // The last model of a route is given twenty seconds to come back, so this one is not the last to answer.
  world.configure({ models: ["local/first", "local/second"] });
  world.scripts["*"] = ownFile;
  const error = () => Response.json({ error: { message: "Failed to parse tool call" } }, { status: 500 });
  world.intercept = ({ unit, turn }) => unit === "a" && turn > 0 && error();
  await world.exits(3, "run", world.contract("a"), world.contract("b"), "--jobs", "1");
  expect([world.landed(), await world.decisions("a")]).toEqual([["b"], ["environment → remediate"]]);
});
