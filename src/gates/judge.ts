// Which files judge a unit's work. It is a list, and nothing is learnt by reading scripts or recipes.

import type { TestFiles } from "../protocol/config.ts";
import type { Job } from "../protocol/runs.ts";
import { listed, quoted } from "../protocol/text.ts";

const SCRIPTS = "js,jsx,cjs,mjs,ts,tsx,cts,mts";

export const DEFAULT_TEST_PATHS: string[] = [
  "**/{test,tests,__tests__,__mocks__,__snapshots__,testdata,*.tests}/**",
  `**/*{.test,_test,-test,.spec,_spec}.{${SCRIPTS}}`,
  "**/{test,test-*}.{js,cjs,mjs}",
  "**/{test_*.py,*_test.py,test.py,tests.py,*_test.go,tests.rs,*_spec.rb,*.bats,*.snap}",
  "**/{test,tests,test_*,test-*,*_test,*_tests,*_unittest}.{c,cc,cpp}",
];

/** Expected values judge a unit as its tests do, whatever `testPaths` says. */
const EXPECTED = ["**/{fixtures,__fixtures__,golden,goldens}/**", "**/*.{golden,golden.*,approved.*}"];

/** The settings of test runners, compilers and linters. */
const SETTINGS = [
  "**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,noxfile.py,.coveragerc}",
  `**/{jest,vitest,ava,playwright}.{config,setup,workspace}.{json,${SCRIPTS}}`,
  "**/{.rspec,spec_helper.rb,karma.conf.js,setuptests.js,setuptests.ts,phpunit.xml,phpunit.xml.dist,.proverc}",
  "**/{.mocharc.*,.taprc,.npmrc,.yarnrc,.yarnrc.yml,bunfig.toml,junit-platform.properties,jasmine.json}",
  "**/{.cargo/config,.cargo/config.toml,.config/nextest.toml,.mvn/maven.config,.mvn/jvm.config}",
  "**/{tsconfig*.json,jsconfig.json,babel.config.*,.babelrc,.babelrc.*,.swcrc,rust-toolchain,rust-toolchain.toml}",
  // Relaxing a linter is to a check what skipping is to a test.
  "**/{eslint.config.*,.eslintrc,.eslintrc.*,.eslintignore,biome.json,biome.jsonc,.golangci.*}",
  "**/{.prettierignore,.prettierrc,.prettierrc.*,prettier.config.*,.rubocop.yml,.shellcheckrc,.clang-tidy}",
  "**/{ruff.toml,.ruff.toml,.flake8,mypy.ini,.pylintrc,pyrightconfig.json,clippy.toml,.clippy.toml}",
  // mise sets the PATH and variables of the commands.
  "**/{mise,.mise}{.toml,.*.toml,/config.toml}",
  // `python -m` prefers a module in the current folder to the real runner.
  "{pytest,unittest}.py",
];

/** Files that say both what the product is made of and how it is tested, and the lockfiles that go with them. */
const BUILD_FILES = [
  "**/{makefile,gnumakefile,makefile.*,*.mk,cmakelists.txt,*.cmake,cmakepresets.json,meson.build,configure.ac}",
  "**/{pom.xml,*.gradle,*.gradle.kts,gradle.properties,gradle.lockfile,libs.versions.toml,build.sbt}",
  "**/{cargo.toml,cargo.lock,build.rs,go.mod,go.sum,go.work,setup.py,setup.cfg,vite.config.*}",
  "**/{rakefile,gemfile,gemfile.lock,composer.json,composer.lock,mix.exs,package.swift,*.csproj,*.sln}",
  "**/{justfile,.justfile,taskfile.yml,taskfile.yaml,build.bazel,build.zig,deno.json,turbo.json}",
];

const matchesAnyCase = (globs: string[], path: string): boolean =>
  matchesAny(
    globs.map((glob) => glob.toLowerCase()),
    path.toLowerCase(),
  );

/** Under `src/` or `lib/`, a folder with one of these short names is part of the product. */
const SPEC_FOLDER = /^((?!(src|lib)\/)[^/]+\/)*(spec|t)\//i;
const RUST_TEST_MODULE = /(^|\/|_)tests?\.rs$/;

export function isTestPath(testPaths: string[] | undefined, path: string): boolean {
  if (matchesAnyCase([...(testPaths ?? DEFAULT_TEST_PATHS), ...EXPECTED], path)) return true;
  return testPaths === undefined && (SPEC_FOLDER.test(path) || RUST_TEST_MODULE.test(path));
}

/** At the root, or in a folder that a command changes to. Deeper down, a folder of such a name is often the product. */
export const TOOLING = /^(scripts|tools|ci)\//i;

const SNAPSHOT = /(^|[/._-])(snap|snapshots?|golden|approved|expected|baselines?|testdata)([/._-]|$)/;

/** Whether a file is a test's expected output. Playwright keeps those in a folder named after the test file. */
export function isSnapshot(path: string, testPaths: string[] = []): boolean {
  if (path.includes("__pycache__/")) return false;
  const test = path.replace(/(\.\w+)-snapshots\/.*/s, "$1");
  return SNAPSHOT.test(path) && (isTestPath(undefined, test) || isTestPath(testPaths, test));
}

export type Role = "settings" | "build" | "test" | "tooling";

/** The part that a file plays in judging a unit, if any. */
export function roleOf(testPaths: string[] | undefined, path: string): Role | undefined {
  if (matchesAnyCase(["**/testdata/**", ...EXPECTED], path)) return "test";
  if (matchesAnyCase(SETTINGS, path)) return "settings";
  if (matchesAnyCase(BUILD_FILES, path)) return "build";
  if (isTestPath(testPaths, path)) return "test";
  return TOOLING.test(path) ? "tooling" : undefined;
}

const CI = [
  ".{github/workflows,github/actions,gitea/workflows,forgejo/workflows,gitlab/ci,circleci,buildkite,woodpecker}/**",
  "{.gitlab-ci,.travis,.drone,.woodpecker,.cirrus,azure-pipelines*,bitbucket-pipelines,appveyor,.appveyor}.{yml,yaml}",
  "**/Jenkinsfile",
];
const GIT = ["**/.{husky,githooks,hooks}/**", "{.pre-commit-config,lefthook,.lefthook}.{yml,yaml}", ".gitmodules"];
const EDITORS = ["**/.{vscode,idea,zed,devcontainer}/**", "**/{.envrc,.devcontainer.json}"];
const AGENTS = [
  "**/.{claude,codex,cursor,gemini,opencode,pi,windsurf,agents,kiro/hooks,kiro/settings,kiro/steering}/**",
  "**/{.mcp.json,opencode.json,opencode.jsonc,.aider.conf.yml,.cursorrules,.windsurfrules,.clinerules,.clinerules/**}",
  "**/{AGENTS.md,CLAUDE.md,CLAUDE.local.md,GEMINI.md}",
  "{agents,claude,gemini}.md",
  ".github/{copilot-instructions.md,instructions/**,agents/**,prompts/**,hooks/**}",
];

/** These can make a package manager run any program, or send a login anywhere. Once they have landed, a fetch obeys them. */
export const PACKAGE_MANAGER_SETTINGS: string[] = [
  ...[".npmrc", ".pnpmfile.*", ".yarnrc", ".yarnrc.yml", ".yarn/releases/**", ".yarn/plugins/**", ".corepack.env"],
  ...["bunfig.toml", ".cargo/config*", "rust-toolchain*", "uv.toml", "poetry.toml", ".poetry/**"],
  ...["mise*.toml", ".mise*.toml", ".mise/**", ".config/mise**"],
].map((glob) => `**/${glob}`);

/** What CI, git, an editor, a package manager or another agent would run or obey. */
export const DEFAULT_GUARDED: string[] = [
  ...CI,
  ...GIT,
  ...EDITORS,
  ...PACKAGE_MANAGER_SETTINGS,
  "**/.cargo/**",
  ...AGENTS,
];

export function isGuarded(guarded: string[], path: string): boolean {
  // On macOS `.VSCode` is `.vscode`.
  const names = [path, path.toLowerCase()];
  // A link can stand where a guarded folder would be, or the folder above one, such as `.github`.
  const inside = names.map((name) => `${name}/any`);
  if (path.startsWith(".")) inside.push(`${path}/workflows/any`, `${path}/ci/any`);
  return [...names, ...inside].some((name) => matchesAny(guarded, name));
}

const compiled = new Map<string, (path: string) => boolean>();

/** Each entry is a glob, and also the literal name of a file or folder. */
export function matchesAny(globs: string[], path: string): boolean {
  return globs.some((entry) => (compiled.get(entry) ?? compile(entry))(path));
}

function compile(entry: string): (path: string) => boolean {
  const name = entry.replace(/^\.\/|\/$/g, "");
  // Unescaped, a leading "!" would match every other path.
  const glob = new Bun.Glob(name.replace(/^!/, "\\!") + (entry.endsWith("/") ? "/**" : ""));
  const matches = (path: string): boolean => `${path}/`.startsWith(`${name}/`) || glob.match(path);
  compiled.set(entry, matches);
  return matches;
}

/** The commands that run those of `paths` which can be run alone. Each path goes to the first entry that matches it. */
export function jobsForFiles(testFiles: TestFiles[], paths: string[]): { jobs: Job[]; unmatched: string[] } {
  const folderOf = (entry: TestFiles): string => `${entry.in ?? "."}/`.replace(/\/+$/, "/").replace(/^\.\//, "");
  const takes = (entry: TestFiles, path: string): boolean =>
    path.startsWith(folderOf(entry)) && matchesAny(entry.match, path.slice(folderOf(entry).length));
  const groups = Map.groupBy(paths, (path) => testFiles.find((entry) => takes(entry, path)));
  const jobs = [...groups].flatMap(([entry, files]): Job[] => {
    if (!entry) return [];
    const folder = folderOf(entry);
    const words = files.map((path) => quoted(path.slice(folder.length).replace(/^-/, "./-"))).join(" ");
    const run = entry.run.replaceAll("{files}", () => words);
    const script = folder ? `cd ${quoted(`./${folder}`)} || exit; ${run}` : run;
    return [{ suite: "run_tests", check: "run_tests", name: listed(files, 3), script }];
  });
  return { jobs, unmatched: groups.get(undefined) ?? [] };
}
