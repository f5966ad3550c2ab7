import { afterAll, describe, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { detect } from "../src/definition/detect.ts";

const scratch = mkdtempSync(join(tmpdir(), "detect-"));
afterAll(() => rmSync(scratch, { recursive: true }));

async function detectIn(files) {
  const root = mkdtempSync(join(scratch, "repo-"));
  for (const [path, content] of Object.entries(files)) {
    await Bun.write(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  return { root, ...(await detect(root, Object.keys(files))) };
}

const app = { scripts: { test: "jest" }, devDependencies: { jest: "29" } };
const PYTEST = "def test_a(): pass\n";
const UNITTEST = "import unittest\nclass A(unittest.TestCase):\n    def test_a(self): pass\n";

describe("one project", () => {
  test.each([
    ["npm", { "package.json": app, "package-lock.json": "" }, "npm test", /^npm ci/],
    ["npm", { "package.json": `\uFEFF${JSON.stringify(app)}` }, "npm test", /--no-package-lock/],
    ["npm", { "package.json": { scripts: { test: "node --test" }, dependencies: {} } }, "npm test", /^$/],
    ["pnpm", { "package.json": app, "pnpm-lock.yaml": "" }, "pnpm test", /--frozen-lockfile/],
    ["pnpm", { "package.json": { ...app, packageManager: "pnpm@9.0.0" } }, "pnpm test", /--no-lockfile/],
    ["yarn", { "package.json": app, "yarn.lock": "" }, "yarn test", /--frozen-lockfile/],
    ["yarn", { "package.json": app, "yarn.lock": "", ".yarnrc.yml": "" }, "yarn test", /--immutable/],
    ["bun", { "package.json": app, "bun.lock": "" }, "bun run test", /^bun install --frozen/],
    ["bun", { "package.json": {}, "bun.lock": "", "a.test.ts": "" }, "bun test", /^$/],
    ["pytest", { "pyproject.toml": "", "tests/test_a.py": PYTEST }, "python3 -m pytest", /^$/],
    ["pytest", { "test_a.py": PYTEST }, "python3 -m pytest", /^$/],
    ["unittest", { "tests/test_a.py": UNITTEST }, "python3 -m unittest discover -s tests", /^$/],
    ["unittest", { "tests/test_a.py": UNITTEST, "tests/__init__.py": "" }, "python3 -m unittest discover", /^$/],
    [
      "uv",
      { "pyproject.toml": '[dependency-groups]\nci = ["pytest"]', "uv.lock": "", "test_a.py": PYTEST },
      "uv run --no-sync python -m pytest",
      /^uv sync .*--group ci$/,
    ],
    [
      "cargo",
      { "Cargo.toml": '[dependencies]\na = "1"', "sub/Cargo.toml": "" },
      "cargo test --workspace --no-fail-fast --offline",
      /^cargo fetch/,
    ],
    ["cargo", { "Cargo.toml": "[dependencies]\n" }, "cargo test --workspace --no-fail-fast --offline", /^$/],
    ["go", { "go.mod": "require a v1.0.0" }, "go test -v ./...", /^go mod download/],
    ["go", { "go.mod": "require a v1.0.0", "vendor/modules.txt": "" }, "go test -v ./...", /^$/],
    ["make", { Makefile: "test := 1\nall check: a\n\t./a" }, "make check", /^$/],
    ["maven", { "pom.xml": "", mvnw: "", "core/pom.xml": "" }, "./mvnw --batch-mode --offline test", /^\.\/mvnw/],
    ["gradle", { "build.gradle.kts": "" }, "gradle --no-daemon --console=plain --offline cleanTest test", /gradle/],
  ])("%s (case %#) gets its test command and only the setup it needs", async (toolchain, files, command, setup) => {
    const found = await detectIn(files);
    expect([found.toolchains, found.test]).toEqual([[toolchain], command]);
    expect(found.setup?.run ?? "").toMatch(setup);
  });

  test("npm's placeholder, a broken manifest and an empty repository have no test", async () => {
    const placeholder = { scripts: { test: 'echo "Error: no test specified" && exit 1' } };
    for (const files of [{ "package.json": placeholder }, { "package.json": "{" }, { "package.json": "null" }, {}]) {
      expect((await detectIn(files)).test).toBeUndefined();
    }
  });

  test("a script that rewrites files, even through another, is not a check", async () => {
    const scripts = { lint: "npm run style", style: "eslint --fix .", typecheck: "tsc --noEmit" };
    const found = await detectIn({ "package.json": { scripts } });
    expect(found.checks).toEqual({ typecheck: "npm run typecheck" });
    expect(found.notes).toEqual([expect.stringContaining("lint")]);
  });

  test("an install that builds the project's own code is never reused", async () => {
    const found = await detectIn({ "package.json": { ...app, scripts: { test: "jest", prepare: "tsc" } } });
    expect(found.setup.keep).toEqual([]);
  });

  test.skipIf(!Bun.which("python3"))("a src layout imports the checkout's code, not an installed copy", async () => {
    const found = await detectIn({
      "pyproject.toml": "",
      "src/sums/__init__.py": "print('from the checkout')",
      "tests/test_a.py": `import sums\n${UNITTEST}`,
    });
    const installed = await detectIn({ "sums/__init__.py": "print('from elsewhere')" });
    const env = { PATH: process.env.PATH, HOME: scratch, PYTHONPATH: installed.root };
    const run = Bun.spawnSync(["sh", "-c", found.test], { cwd: found.root, env });
    expect([run.exitCode, `${run.stdout}`]).toEqual([0, "from the checkout\n"]);
  });
});

describe("several projects", () => {
  test("workspaces are one project, whose install depends on every manifest", async () => {
    const found = await detectIn({
      "package.json": { workspaces: ["packages/*"] },
      "package-lock.json": "",
      "packages/a/package.json": app,
    });
    expect(found.test).toBe("npm test --workspaces --if-present");
    expect(found.write).toEqual(["~/.npm"]);
    expect(found.setup).toMatchObject({
      inputs: ["package.json", "packages/a/package.json", "package-lock.json"],
      keep: ["node_modules/", "packages/a/node_modules/"],
      network: true,
    });
  });

  test("a monorepo gets a named command for each project, and none for fixtures, examples or docs", async () => {
    const found = await detectIn({
      "services/api/pyproject.toml": "",
      "services/api/tests/test_a.py": PYTEST,
      "web/package.json": { ...app, scripts: { test: "jest", lint: "eslint ." } },
      "web/test/fixtures/a/package.json": app,
      "examples/a/go.mod": "",
      "docs/package.json": app,
    });
    expect(found.test).toEqual({ api: "cd services/api && python3 -m pytest", web: "cd web && npm test" });
    expect(found.checks).toEqual({ "web-lint": "cd web && npm run lint" });
    expect(found.setup).toMatchObject({ inputs: ["web/package.json"], keep: ["web/node_modules/"] });
  });

  test("Python tests in another project's fixtures do not make a project", async () => {
    expect((await detectIn({ "package.json": app, "test/fixtures/a/test_a.py": PYTEST })).test).toBe("npm test");
  });

  test("folders with the same name get different names", async () => {
    expect(Object.keys((await detectIn({ "a/api/go.mod": "", "b/api/go.mod": "" })).test)).toEqual(["a-api", "b-api"]);
  });

  test("a folder's name stays text in a command", async () => {
    const found = await detectIn({ "-it's $HOME/go.mod": "" });
    const run = Bun.spawnSync(["sh", "-c", `go() { ls; }; ${found.test}`], { cwd: found.root });
    expect(`${run.stdout}`).toBe("go.mod\n");
  });

  test("a root script that runs a subfolder's tests gets its install, and does not double them", async () => {
    const found = await detectIn({
      "package.json": { scripts: { test: "npm --prefix web test" } },
      "web/package.json": app,
    });
    expect([found.test, found.setup.keep]).toEqual(["npm test", ["web/node_modules/"]]);
  });

  test("a Makefile adds a command only when it does not wrap a toolchain", async () => {
    expect((await detectIn({ "go.mod": "", Makefile: "test:\n\t$(GO) test ./..." })).test).toBe("go test -v ./...");
    expect((await detectIn({ "go.mod": "", Makefile: "test:\n\t./e2e.sh" })).test).toEqual({
      go: "go test -v ./...",
      make: "make test",
    });
  });
});
