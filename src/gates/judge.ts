// Which files judge a unit's work: the tests, and their runner's configuration.
import type { Job } from "../protocol/audit.ts";
import type { TestFiles } from "../protocol/config.ts";
import { listed, quoted } from "../protocol/text.ts";

const JS = "{js,jsx,cjs,mjs,ts,tsx,cts,mts}";

const RUNNER_CONFIG = [
  "**/{conftest.py,pytest.ini,.pytest.ini,pytest.toml,.pytest.toml,tox.ini,noxfile.py}",
  `**/{jest,vitest,ava,playwright}.{config,setup,workspace}.{json,${JS.slice(1)}`,
  "**/{.rspec,spec_helper.rb,karma.conf.js,setupTests.js,setupTests.ts}",
  "**/{.mocharc.*,.taprc,.npmrc,.yarnrc,.yarnrc.yml,bunfig.toml,junit-platform.properties}",
  "**/{.cargo/config,.cargo/config.toml,.config/nextest.toml,.mvn/maven.config,.mvn/jvm.config}",
  // Relaxing a linter is to a check what skipping is to a test.
  "**/{eslint.config.*,.eslintrc,.eslintrc.*,.eslintignore,biome.json,biome.jsonc,.golangci.*}",
  "**/{.prettierignore,.prettierrc,.prettierrc.*,prettier.config.*}",
  "**/{ruff.toml,.ruff.toml,.flake8,mypy.ini,.pylintrc,clippy.toml}",
  // mise sets the PATH and variables of the commands.
  "**/{mise,.mise}{.toml,.*.toml,/config.toml}",
  // `python -m` prefers a module in the current folder to the real runner.
  "{pytest,unittest}.py",
];

export const DEFAULT_TEST_PATHS: string[] = [
  "**/{test,tests,__tests__,__mocks__,__snapshots__,testdata}/**",
  `**/*{.test,_test,-test,.spec,_spec}.${JS}`,
  "**/{test,test-*}.{js,cjs,mjs}",
  "**/{test_*.py,*_test.py,test.py,tests.py,*_test.go,tests.rs,*_spec.rb,*.bats,*.snap}",
  "**/{test,tests,test_*,test-*,*_test,*_tests,*_unittest}.{c,cc,cpp}",
  ...RUNNER_CONFIG,
];

/** Expected values judge a unit as its tests do, whatever `testPaths` says. */
const EXPECTED = ["**/{fixtures,__fixtures__,golden,goldens}/**", "**/*.{golden,golden.*,approved.*}"];

export const isTestPath = (testPaths: string[] | undefined, path: string): boolean =>
  matchesAny(testPaths ?? DEFAULT_TEST_PATHS, path) || matchesAny(EXPECTED, path);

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

/** Whether adding this file can change which tests run, or how. */
export const isRunnerConfig = (path: string): boolean => matchesAny(RUNNER_CONFIG, path);

/** The commands that run those of `paths` which can be run alone. Each path goes to the first entry that matches it. */
export function narrowJobs(testFiles: TestFiles[], paths: string[]): { jobs: Job[]; unmatched: string[] } {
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
