// The state of the base, which decides whether a backlog may run wide, one unit at a time, or not at all.
import { describeRuns, headline, jobsOf } from "../checks/command.ts";
import type { Project } from "../definition/project.ts";
import type { Unit } from "../protocol/execution.ts";
import { freshId, stableId } from "../protocol/text.ts";
import type { Loop } from "./context.ts";

export interface Health {
  revision: string;
  /** What fails, when the base is red. */
  failing?: string;
}

/** After this long, a person wonders why nothing has started. */
const SILENCE_MS = 3000;
const STOP = { concern: "recovery-decision", consumer: "S3" } as const;

/** Tests the base. If no unit could pass there, it opens the one obligation that stops them all. */
export async function examineBase({ project, verifier, progress, alone }: Loop): Promise<Health> {
  const { commit: revision } = await project.base();
  const notice = setTimeout(() => progress.note(`Testing ${project.config.base} before a unit starts.`), SILENCE_MS);
  const jobs = jobsOf(project.config, ["run_tests", "run_checks"]);
  const runs = await verifier.baseline(jobs, revision).finally(() => clearTimeout(notice));
  const bad = runs.filter(({ result }) => result !== "pass");
  if (bad.length === 0) return { revision };
  const failing = bad.map(headline).join("; ");
  // A unit that is run on its own may be the one that adds the missing program.
  if (bad.some(({ inconclusive }) => inconclusive === "setup" || (inconclusive === "missing-command" && !alone))) {
    const subject = `No unit can pass: on ${project.config.base}, ${failing}`;
    project.stores.regulatory.raise({
      ...STOP,
      id: freshId("ob"),
      holds: "all",
      clearedBy: "next-run",
      subject,
      detail: describeRuns(bad),
    });
  } else progress.note(`${project.config.base} is red: ${failing}`);
  return { revision, failing };
}

/** A unit ended without mending a red base, and every other would fail the same way. */
export function holdBacklog(project: Project, { revision, failing }: Health, unit: Unit): void {
  project.stores.regulatory.raise({
    ...STOP,
    id: stableId("ob", "red", revision, unit.id, unit.attempts),
    unit: unit.id,
    revision,
    holds: "backlog",
    clearedBy: "moved-base",
    subject: `${project.config.base} is red, and this unit did not mend it: ${failing}`,
    detail: 'The other units wait until the base moves. Commit a fix, or run one: regulator run --task "Fix the tests"',
  });
}

export async function releaseBacklog(project: Project): Promise<void> {
  const { regulatory } = project.stores;
  if (!regulatory.open().some(({ clearedBy }) => clearedBy === "moved-base")) return;
  const { commit } = await project.base();
  regulatory.clear(
    ({ clearedBy, revision }) => clearedBy === "moved-base" && revision !== commit,
    "The base has moved.",
  );
}
