// Build caches under real cargo and tsc. Those under make are in test/cache.test.ts.
import { expect, test } from "bun:test";
import { homedir } from "node:os";
import { join } from "node:path";
import { evidenceOf, lands, stopped } from "../test/support/verdicts.ts";
import { bash, call, finishing, installed, report, write } from "../test/support/world.ts";

const refused = (world, id, ...steps) =>
  stopped(world, id, { run_tests: "fail" }, [...steps, report({ evidence: [] })], { expectedEvidence: [] });
const logOf = (world, id) => world.read(`.regulator/${evidenceOf(world, id)[0].log}`);

test.skipIf(!Bun.which("cargo") && !process.env.CI)(
  "cargo rebuilds only the crate that changed, and always that one",
  async () => {
    const manifest = (name) => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n`;
    const twice = (body) => `pub fn twice(n: i32) -> i32 { ${body} }\n`;
    const files = {
      ".gitignore": "target/\nCargo.lock\n",
      "Cargo.toml": `${manifest("app")}[dependencies]\nhalf = { path = "half" }\n`,
      "half/Cargo.toml": manifest("half"),
      "half/src/lib.rs": "pub const ANSWER: i32 = 21;\n",
      "src/lib.rs": twice("n * 2"),
      "tests/twice.rs": "#[test]\nfn doubles() { assert_eq!(app::twice(half::ANSWER), 42); }\n",
    };
    const world = await installed(files, ["--test", "cargo test --offline --tests"]);
    world.env.RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
    world.configure({ cache: ["target/"], checkJobs: 1, setup: undefined });
    await lands(world, "warms", finishing(write("notes.txt", "")));
    await refused(world, "breaks", write("src/lib.rs", twice("n * 3")));
    await lands(world, "after", finishing(write("more.txt", "")));
    await lands(world, "edits", finishing(write("src/lib.rs", twice("n + n"))));
    expect(logOf(world, "edits").match(/Compiling \w+/g)).toEqual(["Compiling app"]);
    await refused(world, "below", write("half/src/lib.rs", "pub const ANSWER: i32 = 22;\n"));
  },
);

test.skipIf(!Bun.which("cargo") && !process.env.CI)("cargo runs only the test files that it is given", async () => {
  const files = { ".gitignore": "target/\nCargo.lock\n", "Cargo.toml": '[workspace]\nmembers = ["a", "b"]\n' };
  for (const name of ["a", "b"]) {
    files[`${name}/Cargo.toml`] = `[package]\nname = "${name}"\nversion = "0.1.0"\n`;
    for (const path of ["src/lib", "tests/other", `tests/of-${name}`])
      files[`${name}/${path}.rs`] = "#[test]\nfn a() {}\n";
  }
  const world = await installed(files, []);
  world.env.RUSTUP_HOME = process.env.RUSTUP_HOME ?? join(homedir(), ".rustup");
  const some = call("run_tests", { paths: ["a/tests/of-a.rs", "b/tests/of-b.rs"] });
  await lands(world, "u", finishing(write("notes.txt", ""), some));
  expect(
    world
      .results("u")
      .slice(1, 3)
      .join()
      .match(/\d+ passed, /g),
  ).toEqual(["2 passed, ", "6 passed, "]);
});

test("tsc's incremental output is not trusted for a source that changed or has gone", async () => {
  const tsc = join(import.meta.dir, "../node_modules/typescript/bin/tsc");
  const twice = (body) => `export const twice = (n: number): number => ${body};\n`;
  const compilerOptions = {
    incremental: true,
    outDir: "dist",
    rootDir: "src",
    tsBuildInfoFile: "dist/.info",
    types: [],
  };
  const files = {
    ".gitignore": "dist/\n",
    "package.json": { type: "module" },
    "tsconfig.json": { compilerOptions, include: ["src"] },
    "src/twice.ts": twice("n * 2"),
    "src/other.ts": "export const other = 1;\n",
    "test/twice.js": 'import { twice } from "../dist/twice.js";\nprocess.exit(twice(21) === 42 ? 0 : 1);\n',
  };
  const world = await installed(files, ["--test", `node "$TSC" --listEmittedFiles && node test/twice.js`]);
  world.env.TSC = tsc;
  world.configure({ cache: ["dist/"], checkJobs: 1, sandbox: { env: ["TSC"] } });
  await lands(world, "warms", finishing(write("notes.txt", "")));
  await refused(world, "breaks", write("src/twice.ts", twice("n * 3")));
  await refused(world, "deletes", bash("rm src/twice.ts"));
  await lands(world, "edits", finishing(write("src/twice.ts", twice("n + n"))));
  expect(logOf(world, "edits").match(/\w+\.js/g)).toEqual(["twice.js"]);
});
