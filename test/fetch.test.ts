// A fetch that runs build files has the logins and the person's caches only for what has landed.
import { expect, test } from "bun:test";
import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { builtByPoetry, kindOf, partsOf } from "../src/kernel/runs/fetch-kinds.ts";
import { testUnder } from "./support/runner.ts";
import { lands } from "./support/verdicts.ts";
import { bash, doubler, finishing, installed, runTests, write } from "./support/world.ts";

/** Runs the build file and the sources, as Maven's plugins can. Each download holds the login that was in reach. */
const MAVEN = `#!/bin/sh
download() { mkdir -p ~/.m2/repository/org/$1 && grep -o made-up ~/.m2/settings.xml > ~/.m2/repository/org/$1/jar || true; }
. ./pom.xml; . ./src/plugin
`;

for (const mode of ["bubblewrap", "landlock"]) {
  testUnder(mode)("a unit's build files get no login, and what they fetch stays with its checkout", async () => {
    const files = { ...doubler(), "pom.xml": "download private\n", "src/plugin": "" };
    const world = await installed(files, ["--test", "cd ~/.m2/repository/org && test -s private/jar"]);
    const settings = "<servers><server><password>made-up</password></server></servers>";
    world.put({ "bin/mvn": MAVEN, ".m2/settings.xml": settings }, world.home);
    chmodSync(join(world.home, "bin/mvn"), 0o755);
    world.env.PATH = `${world.home}/bin:${world.env.PATH}`;
    world.configure({ setup: { fetch: "mvn", inputs: ["pom.xml"] }, sandbox: { mode }, knownFailures: [], junit: [] });
    const cached = () => readdirSync(join(world.home, ".m2/repository/org"));

    const run = "test -e ~/.m2/repository/org/added/jar && test ! -s ~/.m2/repository/org/added/jar";
    world.scripts.adds = () => finishing(write("pom.xml", "download private; download added\n"));
    await world.exits(0, "run", "--task", "adds", "--id", "adds", "--accept", run);
    expect(cached()).toEqual(["private"]);

    await lands(world, "sources", finishing(write("src/plugin", "download planted\n")));
    expect(cached()).toEqual(["added", "private"]);
  });
}

testUnder("bubblewrap")(
  "in a clone without the base's branch, a stranger's settings do not steer the fetch",
  async () => {
    const world = await installed({ ...doubler(), ".npmrc": "true\n" });
    const cache = join(world.home, ".npm/_cacache");
    world.put({ mine: "" }, cache);
    world.configure({ setup: { fetch: "sh .npmrc && touch ~/.npm/_cacache/fetched" }, guarded: [] });
    const onto = world.head();
    world.git("checkout", "--quiet", "--detach");
    world.git("branch", "-D", "main");
    world.commit({ ".npmrc": "touch ~/.npm/_cacache/planted\n" });
    await world.exits(0, "land", "--check", "HEAD", "--onto", onto);
    expect(readdirSync(cache).sort()).toEqual(["fetched", "mine"]);
  },
);

test("each project's part of a fetch is known by the programs that it calls", () => {
  const kinds = (script) => partsOf(script).map(kindOf);
  expect(kinds("(npm ci) && (cd api && ./mvnw test $(cat flags)) && (cmake -B build)")).toEqual([
    "download-or-build",
    "build-into-caches",
    "build",
  ]);
  expect(kinds("(cd a); export B=1; (npm ci) && (gradle fetchAll)")).toEqual(["build"]);
  expect(kinds("yarn install --mode=skip-build")).toEqual(["yarn-install"]);
  expect(kinds("poetry lock")).toEqual(["build"]);
  expect(kinds("POETRY_INSTALLER_ONLY_BINARY=:all: poetry install")).toEqual(["poetry-install"]);
});

test("Poetry builds what has no wheel, and what does not come from a registry", () => {
  const entry = (name, file, type) =>
    `[[package]]\nname = "${name}"\nfiles = [{ file = "${file}" }]\n${type ? `source = { type = "${type}" }\n` : ""}`;
  const entries = [
    ["a", "a.whl"],
    ["b", "b.whl", "legacy"],
    ["c", "c.tar.gz"],
    ["d", "d.whl", "git"],
  ];
  const built = builtByPoetry(entries.map((each) => entry(...each)).join(""));
  expect(built.map((json) => JSON.parse(json).name)).toEqual(["c", "d"]);
});

test("Poetry also builds what the fetch names, though it has a wheel", () => {
  const lockfile = '[[package]]\nname = "my-lib"\nfiles = [{ file = "my_lib-1.whl" }]\n';
  const built = (names) => builtByPoetry(lockfile, `POETRY_INSTALLER_NO_BINARY='${names}' poetry install`).length;
  expect([built("other,My_Lib"), built("other")]).toEqual([1, 0]);
});

testUnder("bubblewrap")("a lockfile that git ignores cannot have Poetry build with the logins", async () => {
  const world = await installed({ ...doubler(), ".gitignore": "poetry.lock\nsaw\n", "inputs.txt": "" });
  world.put({ "bin/poetry": "#!/bin/sh\ncat ~/.netrc > saw; true\n", ".netrc": "machine made-up\n" }, world.home);
  chmodSync(join(world.home, "bin/poetry"), 0o755);
  world.env.PATH = `${world.home}/bin:${world.env.PATH}`;
  world.configure({ setup: { fetch: "POETRY_INSTALLER_ONLY_BINARY=:all: poetry install", inputs: ["inputs.txt"] } });
  const look = bash("echo saw: $(cat saw).");
  const lockfile = write("poetry.lock", '[[package]]\nname = "own"\nsource = { type = "directory" }\n');
  await lands(world, "u1", finishing(look, lockfile, write("inputs.txt", "own\n"), runTests, look));
  expect(
    world
      .results("u1")
      .join()
      .match(/saw:[^.]*\./g),
  ).toEqual(["saw: machine made-up.", "saw: ."]);
});
