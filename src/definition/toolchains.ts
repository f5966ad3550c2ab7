import type { Setup } from "../protocol/config.ts";

/** One folder of the repository. Paths are relative to it, and `read` gives "" for a file that is not committed. */
export type Folder = { files: string[]; has(path: string): boolean; read(path: string): string };

/** How to test one project, from its own folder. */
export type Project = {
  toolchain: string;
  test?: string;
  /** What `test` stands for, where that is a script that may call other projects. */
  script?: string;
  checks?: Record<string, string>;
  /** `keep` is absent when the install builds the project's own code, and so must run every time. */
  install?: Pick<Setup, "run" | "inputs"> & { keep?: string[] };
  write?: string[];
  notes?: string[];
  /** Whether it already tests a project of the same kind in this subfolder. Absent: it does. */
  covers?(subfolder: string): boolean;
};

export type Toolchain = {
  /** A file that makes its folder a project. */
  marker: RegExp;
  /** How another project's command or a Makefile would call it. */
  called: RegExp;
  inspect(folder: Folder): Project | undefined;
};

export const PYTHON: Toolchain = {
  marker: /^(pyproject\.toml|setup\.py|setup\.cfg|pytest\.ini|tox\.ini|requirements[\w-]*\.txt)$/,
  called: /\b(pytest|unittest|tox|nox)\b/i,
  inspect: python,
};

export const TOOLCHAINS: Toolchain[] = [
  { marker: /^package\.json$/, called: /\b(p?npm|npx|yarn|bun|node|jest|vitest|mocha)\b/i, inspect: node },
  PYTHON,
  { marker: /^Cargo\.toml$/, called: /\bcargo\W+(test|nextest)/i, inspect: cargo },
  { marker: /^go\.mod$/, called: /\bgo(cmd)?\W*test/i, inspect: go },
  { marker: /^pom\.xml$/, called: /\bmvnw?\b/i, inspect: maven },
  { marker: /^(build|settings)\.gradle(\.kts)?$/, called: /\bgradlew?\b/i, inspect: gradle },
];

/** `locked` installs what the lockfile says; `unlocked` writes none; `each` runs every workspace's tests. */
const PACKAGE_MANAGERS = {
  npm: {
    locked: "npm ci --no-audit --no-fund",
    unlocked: "npm install --no-package-lock --no-audit --no-fund",
    each: "npm test --workspaces --if-present",
    write: ["~/.npm"],
  },
  pnpm: {
    locked: "pnpm install --frozen-lockfile",
    unlocked: "pnpm install --no-lockfile",
    each: "pnpm --recursive --workspace-concurrency=1 run test",
    write: ["~/.local/share/pnpm/store", "~/.cache/pnpm", "~/.cache/node/corepack"],
  },
  yarn: {
    locked: "yarn install --frozen-lockfile",
    unlocked: "yarn install --no-lockfile",
    // Yarn 1 has no way to pass over a workspace that has no tests.
    each: "npm test --workspaces --if-present",
    write: ["~/.cache/yarn", "~/.cache/node/corepack"],
  },
  berry: {
    locked: "yarn install --immutable",
    unlocked: "yarn install --no-immutable",
    each: "yarn workspaces foreach --all run test",
    write: ["~/.yarn/berry", "~/.cache/node/corepack"],
  },
  bun: {
    locked: "bun install --frozen-lockfile",
    unlocked: "bun install --no-save",
    each: "bun run --filter '*' test",
    write: ["~/.bun/install/cache"],
  },
};
const LOCKFILES = {
  pnpm: /^pnpm-lock\.yaml$/,
  yarn: /^yarn\.lock$/,
  bun: /^bun\.lockb?$/,
  npm: /^(package-lock|npm-shrinkwrap)\.json$/,
};
const INSTALL_SETTINGS = /^(\.npmrc|\.yarnrc|\.pnpmfile\.cjs|pnpm-workspace\.yaml|bunfig\.toml|patches\/.*)$/;

type Package = {
  scripts?: Record<string, string>;
  packageManager?: string;
  workspaces?: string[] | { packages?: string[] };
};

function node({ files, has, read }: Folder): Project {
  const root = parse<Package>(JSON, read("package.json"));
  const names = ["pnpm", "yarn", "bun", "npm"] as const;
  const lockOf = (name: keyof typeof LOCKFILES): string | undefined => files.find((file) => LOCKFILES[name].test(file));
  const tool = names.find((name) => `${root.packageManager}`.startsWith(`${name}@`)) ?? names.find(lockOf) ?? "npm";
  const berry = tool === "yarn" && (has(".yarnrc.yml") || /^yarn@(?!1\.)/.test(`${root.packageManager}`));
  const manager = PACKAGE_MANAGERS[berry ? "berry" : tool];

  const declared = parse<{ packages?: string[] }>(Bun.YAML, read("pnpm-workspace.yaml")).packages ?? root.workspaces;
  const globs = (Array.isArray(declared) ? declared : (declared?.packages ?? [])).filter((glob) => glob[0] !== "!");
  const members = globs.map((glob) => new Bun.Glob(`${glob.replace(/^\.\/|\/$/g, "")}/package.json`));
  const manifests = files.filter((file) => file === "package.json" || members.some((glob) => glob.match(file)));
  const packages = manifests.map((file) => parse<Package>(JSON, read(file)));

  let test: string | undefined;
  if (hasTests(root)) test = tool === "bun" ? "bun run test" : `${tool} test`;
  else if (packages.some(hasTests)) test = manager.each;
  else if (tool === "bun" && files.some((file) => /[._](test|spec)\.[jt]sx?$/.test(file))) test = "bun test";

  const checks: Record<string, string> = {};
  const notes: string[] = [];
  for (const name of ["lint", "typecheck", "type-check"].filter((name) => root.scripts?.[name])) {
    if (rewrites(root.scripts ?? {}, name)) notes.push(`The ${name} script rewrites files, so it is not a check.`);
    else checks[name] = `${tool} run ${name}`;
  }

  const lock = lockOf(tool);
  const text = JSON.stringify(packages);
  const builds = packages.some(({ scripts }) =>
    Object.keys(scripts ?? {}).some((name) => /^((pre|post)?(install|prepare)|prepublish)$/.test(name)),
  );
  // A `file:` dependency may be copied into node_modules, and Yarn 2+ installs outside it.
  const reusable = !builds && !berry && !has("binding.gyp") && !text.includes('"file:');
  const install = {
    run: lock ? manager.locked : manager.unlocked,
    inputs: [...manifests, ...files.filter((file) => file === lock || INSTALL_SETTINGS.test(file))],
    keep: reusable ? manifests.map((file) => file.replace(/package\.json$/, "node_modules/")) : undefined,
  };
  const installs = builds || berry || manifests.length > 1 || /ependencies":\{"/.test(text);
  const covers = (subfolder: string): boolean => manifests.includes(`${subfolder}/package.json`);
  return {
    toolchain: tool,
    test,
    script: root.scripts?.test,
    checks,
    notes,
    covers,
    ...(installs && { install, write: manager.write }),
  };
}

const hasTests = ({ scripts }: Package): boolean => !/^$|no test specified/.test(scripts?.test ?? "");

function rewrites(scripts: Record<string, string>, name: string): boolean {
  const { [name]: script = "", ...others } = scripts;
  if (/--(fix|write|apply(-unsafe)?)(?![\w-])|prettier.* -w\b/.test(script)) return true;
  const words = script.split(/[\s"';&|]+/).map((word) => word.replace(/^npm:/, ""));
  const called = (other: string): boolean =>
    words.some((word) => word === other || (word.endsWith(":*") && other.startsWith(word.slice(0, -1))));
  return Object.keys(others).some((other) => called(other) && rewrites(others, other));
}

type Pyproject = { project?: { "optional-dependencies"?: object }; "dependency-groups"?: object };

function python({ files, has, read }: Folder): Project | undefined {
  const tests = files.filter((file) => /(^|\/)(tests?|test_[^/]*|[^/]*_test)\.py$/.test(file));
  if (tests.length === 0) return undefined;
  const settings = files.filter((file) =>
    /^(pyproject\.toml|setup\.(py|cfg)|tox\.ini|requirements.*\.txt)$/.test(file),
  );
  const pytest =
    files.some((file) => /(^|\/)(conftest\.py|pytest\.ini)$/.test(file)) ||
    settings.some((file) => read(file).includes("pytest")) ||
    tests.some((file) => /^(import pytest|from pytest|(async )?def test)/m.test(read(file)));
  // unittest does not look inside a folder that is not a package.
  const start = ["tests", "test"].find(
    (name) => tests.some((file) => file.startsWith(`${name}/`)) && !has(`${name}/__init__.py`),
  );
  const suffixed = tests.every((file) => file.endsWith("_test.py")) ? " -p '*_test.py'" : "";
  const runner = pytest ? "pytest" : `unittest discover${start ? ` -s ${start}` : ""}${suffixed}`;

  if (has("uv.lock")) {
    const manifest = parse<Pyproject>(Bun.TOML, read("pyproject.toml"));
    const holding = (flag: string, lists: object = {}): string[] =>
      Object.entries(lists).flatMap(([name, list]) =>
        /^[\w.-]+$/.test(name) && /\bpytest\b/.test(`${list}`) ? `${flag} ${name}` : [],
      );
    const wanted = [
      ...holding("--group", manifest["dependency-groups"]),
      ...holding("--extra", manifest.project?.["optional-dependencies"]),
    ];
    const install = { run: ["uv sync --frozen --all-packages", ...wanted.slice(0, 1)].join(" "), inputs: [] };
    return { toolchain: "uv", test: `uv run --no-sync python -m ${runner}`, install, write: ["~/.cache/uv"] };
  }
  // An editable install points at the base checkout, so the code under test has to come first on the path.
  const path =
    files.some((file) => /^src\/.*\.py$/.test(file)) && !has("src/__init__.py") ? 'PYTHONPATH="$PWD/src" ' : "";
  const notes = ["Python tests use the python3 on the PATH: activate the project's environment before a run."];
  return { toolchain: pytest ? "pytest" : "unittest", test: `${path}python3 -m ${runner}`, notes };
}

function cargo({ files, read }: Folder): Project {
  const inputs = files.filter((file) => /(^|\/)Cargo\.(toml|lock)$/.test(file));
  const fetches = inputs.some((file) => /^\[.*dependencies.*\]\s*[^\s[]|^source = /m.test(read(file)));
  return {
    toolchain: "cargo",
    test: "cargo test --workspace --no-fail-fast --offline",
    ...(fetches && { install: { run: "cargo fetch", inputs, keep: [] }, write: ["~/.cargo/registry", "~/.cargo/git"] }),
  };
}

function go({ has, read }: Folder): Project {
  const fetches = /^require\b/m.test(read("go.mod")) && !has("vendor/modules.txt");
  return {
    toolchain: "go",
    test: "go test -v ./...",
    install: fetches ? { run: "go mod download", inputs: ["go.mod", "go.sum"].filter(has), keep: [] } : undefined,
    write: ["~/.cache/go-build", ...(fetches ? ["~/go/pkg/mod"] : [])],
    covers: () => false,
  };
}

function maven({ has }: Folder): Project {
  const mvn = `${has("mvnw") ? "./mvnw" : "mvn"} --batch-mode`;
  // Surefire fetches its provider only when a test class matches, so `dependency:go-offline` is not enough.
  // Code that does not compile is for the test command to report, not setup.
  const run = `${mvn} --quiet --fail-never test '-Dtest=*#noSuchTest' -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false`;
  return {
    toolchain: "maven",
    test: `${mvn} --offline test`,
    install: { run, inputs: [] },
    write: ["~/.m2/repository", "~/.m2/wrapper"],
  };
}

function gradle({ has }: Folder): Project {
  const gradle = `${has("gradlew") ? "./gradlew" : "gradle"} --no-daemon --console=plain`;
  return {
    toolchain: "gradle",
    test: `${gradle} --offline cleanTest test`,
    // Gradle has no command that only fetches. This resolves the tests' class path, then fails to find a test.
    install: { run: `{ ${gradle} --continue test --tests NoSuchTest || true; }`, inputs: [] },
    write: ["~/.gradle"],
    notes: ["Gradle prints no test counts, so a skipped test is caught only by running the inherited tests."],
  };
}

/** A manifest that does not parse says nothing here; its own tool will explain when `doctor` runs it. */
function parse<T>(format: { parse(text: string): unknown }, text: string): Partial<T> {
  try {
    return Object(format.parse(text));
  } catch {
    return {};
  }
}
