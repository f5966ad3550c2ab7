// Runs the project's commands on the base, and says what they need when they fail, and when they prove too little.
import { startOf } from "../../gates/named-files.ts";
import { onlyNamedTestsFail, passesAsBase } from "../../gates/old-failures.ts";
import { describeRuns, headline } from "../../gates/runs.ts";
import { byCheckout } from "../../kernel/runs/trees.ts";
import type { Installation } from "../../loop/context.ts";
import { openChecks } from "../../loop/open.ts";
import type { Evidence } from "../../protocol/audit.ts";
import type { Checkup } from "../../protocol/checkup.ts";
import { type Job, jobsOf } from "../../protocol/runs.ts";
import { clip, joined, listed, now } from "../../protocol/text.ts";
import type { Search } from "./candidates.ts";
import { examineConfinement } from "./confinement.ts";
import { OWN_CODE_FIRST } from "./copies.ts";
import { describeNeeds, type Finding, findNeeds } from "./needs.ts";
import { trial } from "./trial.ts";

/** What ends sooner than this is not announced. */
const PROGRESS_MS = { first: 2000, later: 30_000 };

type Tell = (text: string) => void;

async function withProgress<T>(tell: Tell, doing: () => string, work: Promise<T>): Promise<T> {
  const started = Date.now();
  const show = (): void => tell(`${doing()} (${Math.round((Date.now() - started) / 1000)} s so far)`);
  const timers = [setTimeout(show, PROGRESS_MS.first), setInterval(show, PROGRESS_MS.later)];
  return work.finally(() => timers.forEach(clearTimeout));
}

function examineResults({ name, suite, counts, tests = [], changed = [] }: Evidence, found: Checkup): void {
  if (changed.length > 0) {
    const message = `${name} changes files on the base, so no unit is held to them: ${listed(changed)}`;
    found.warn(message, "Run it, and commit what it changes. Or have git ignore those files.");
  }
  if (suite !== "run_tests") return;
  if (!counts) {
    const message = `${name} prints no count that regulator reads, so a skipped test can go unseen.`;
    found.warn(message, "Have it print TAP, if it can.");
  } else if (counts.passed > 0 && !tests.some(({ result }) => result === "passed")) {
    const message = `${name} counts its tests and does not name them, so one can be swapped for another unseen.`;
    found.warn(message, "For a command that names them: regulator init --detect");
  }
}

/** Commands that each start in a folder of their own are likely to test projects that do not depend on each other. */
function suggestSees(jobs: Job[], folder: string, found: Checkup): void {
  const tests = jobs.filter(({ suite }) => suite === "run_tests");
  const job = tests.find((job) => !job.sees && startOf(job.script));
  if (!job || new Set(tests.map(({ script }) => startOf(script))).size < 2) return;
  const entry = JSON.stringify({ run: job.script, sees: [`${startOf(job.script)}/`] });
  const remedy = `Say what each command sees, shared folders included, in ${folder}/config.json: "${job.name}": ${entry}`;
  found.warn("This repository has several projects, and every change runs the tests of all of them.", remedy);
}

async function examineWorkers(parts: Installation, found: Checkup): Promise<void> {
  const { repo, settings, stores } = parts;
  if (!settings.config.workers) return;
  const { tryWorker } = await import("../../extras/workers/index.ts");
  const site = { ...settings.config.workers, repo, home: stores.home };
  const [run] = await tryWorker(site, settings.config, await parts.base.tip());
  const said = `The worker ${run?.worker} took a job. Its sandbox is ${run?.sandbox}.`;
  if (run?.sandbox === "bubblewrap") found.passed.push(said);
  else found.warn(said, 'Install bubblewrap on the workers, and leave sandbox.mode at "auto".');
}

/** What to do about a failure that no access mends. */
async function usualRemedy(
  { repo, settings }: Installation,
  run: Evidence,
  isEditableClosed: boolean,
): Promise<string> {
  const { config, folder } = settings;
  const closed = await repo.git.fields(["--literal-pathspecs", "ls-files", "-z", "--", folder, ...config.protected]);
  const named = run.failing.length > 0 ? [] : closed.filter((path) => run.output.includes(path));
  if (named.length > 0)
    return `It names ${listed(named)}, which is protected, so no unit may mend it. Have the tool ignore it (as in .prettierignore), or mend it yourself, and commit.`;
  return joined(
    " ",
    isEditableClosed && `Your checkout is installed as editable, and commands are kept from it. ${OWN_CODE_FIRST}`,
    `Correct ${folder}/config.json, or mend the base: regulator run --task "Fix the failing tests"`,
    run.suite === "run_tests" &&
      onlyNamedTestsFail(run) &&
      "\nOr let these tests go on failing: regulator init --known-failures",
  );
}

/** Tries the job with more access. What a worker lacks cannot be found out here. */
async function searchNeeds(
  parts: Installation,
  job: Job,
  run: Evidence,
  isConfined: boolean,
  tell: Tell,
): Promise<Finding> {
  const { repo, settings } = parts;
  const { config } = settings;
  if (config.workers) return { is: "no-help" };
  const tip = await parts.base.tip();
  let doing = "";
  const search: Search = {
    repo,
    config,
    isConfined,
    attempt: (opened) => trial(parts, job, tip, opened),
    tell(text) {
      doing = text;
    },
  };
  return withProgress(tell, () => `${run.name} failed. Trying it again ${doing}`, findNeeds(search, run));
}

async function reportFailure(
  parts: Installation,
  run: Evidence,
  finding: Finding,
  isEditableClosed: boolean,
  found: Checkup,
): Promise<void> {
  const { config, folder } = parts.settings;
  const failure = `In a clean checkout of ${config.base}, ${clip(describeRuns([run]), 2500)}`;
  if (finding.is === "flaky") {
    found.warn(`${headline(run)}, and passed when it was run again, so it is flaky.`, "Mend it, or set flakyRetries.");
  } else if (finding.is === "needs") {
    const outcome = finding.passes ? "It passes with more access" : "It does better with more access";
    found.problem(failure, `${outcome}. In ${folder}/config.json, ${describeNeeds(finding)}.`);
  } else if (passesAsBase(run, config.knownFailures)) {
    found.warn(
      `On ${config.base}, ${headline(run)}. Units may land with these old failures.`,
      "Mend them when you can.",
    );
    examineResults(run, found);
  } else found.problem(failure, await usualRemedy(parts, run, isEditableClosed));
}

export async function examineBase(parts: Installation, found: Checkup, tell: Tell): Promise<void> {
  const { config, folder } = parts.settings;
  const { runner, verifier } = await openChecks(parts);
  const tip = await parts.base.tip();
  const jobs = jobsOf(config);
  const isConfined = runner.sandbox !== "none";
  found.sandbox = runner.sandbox;
  if (runner.shortfall && (isConfined || config.sandbox.mode === "off")) found.warnings.push(runner.shortfall);
  await examineWorkers(parts, found);
  if (!jobs.some(({ suite }) => suite === "run_tests")) {
    found.warn("No test is configured, so each task needs --accept CMD.", "Name one: regulator init --test CMD");
  }
  suggestSees(jobs, folder, found);
  const { isEditable } = await examineConfinement(parts, found);
  // Bubblewrap leads an editable install to the code being checked, and Landlock can only refuse it.
  const isEditableClosed = isEditable && runner.sandbox === "landlock";

  const runs = await byCheckout(jobs, (group) => {
    const doing = `Running ${listed(group.map(({ name }) => name))} in a clean checkout of ${config.base}`;
    return withProgress(tell, () => doing, verifier.baseline(group, tip, undefined, now()));
  });
  const firstFailedSetup = runs.find(({ inconclusive }) => inconclusive === "setup");
  for (const [index, run] of runs.entries()) {
    if (run.result === "pass") {
      found.passed.push(`${headline(run)} in a clean checkout of ${config.base}`);
      examineResults(run, found);
    } else if (run.inconclusive !== "setup" || run === firstFailedSetup) {
      const finding = await searchNeeds(parts, jobs[index] as Job, run, isConfined, tell);
      await reportFailure(parts, run, finding, isEditableClosed, found);
    }
  }
}
