// Facts for `admit`, with no repository: the test says how each run that it asks for went.

import { admit } from "../../src/kernel/admit.ts";
import { Facts, nameOf } from "../../src/kernel/facts.ts";
import type { Run } from "../../src/protocol/audit.ts";
import { parse } from "../../src/protocol/schema.ts";

/** `changes` gives each path's status. */
export function factsOf(changes: Record<string, string>, more: Record<string, object> = {}) {
  const rules = {
    checks: ["run_tests", "inherited-tests"],
    jobs: [{ suite: "run_tests", check: "run_tests", name: "test", script: "suite" }],
    grant: { readOnly: false, protected: [], locked: [] },
    ...{ carry: [], testFiles: [], changedTests: "hold", refusedWords: [] },
  };
  const diff = {
    changes: Object.entries(changes).map(([path, status]) => ({ path, status, before: "old", after: "new" })),
    ...{ tree: "t", scripts: {}, manifests: {}, leaks: [], words: [], arities: {}, absent: [] },
  };
  const facts = {
    ...{ commit: "c", parent: "p", models: [], runs: [], ...(more.review && { review: more.review }) },
    rules: { ...rules, ...more.rules },
    contract: { unit: "u", id: "tc-u", version: 1, objective: "o", criteria: more.criteria ?? [] },
    claims: { changedTests: [], citedFiles: [], ...more.claims },
    accepted: { checks: more.accepted ?? [], tests: {} },
    diff: { ...diff, ...more.diff },
  };
  return parse(Facts, facts, "facts");
}

/** `resultOf` is given "commit" or "parent", with a "+" if files are laid over it. `asked` lists the runs. */
export function decide(facts: Facts, resultOf: (tree: string, script: string) => string | Partial<Run>) {
  const [runs, asked] = [[...facts.runs], [] as string[]];
  for (;;) {
    const answer = admit({ ...facts, runs });
    if (answer.is !== "incomplete") return { ...answer, asked };
    const on = nameOf(answer.tree);
    const tree = on.replace(/\+.*/, "+");
    for (const job of answer.jobs) {
      const given = resultOf(tree, job.script);
      const { result, ...more } = typeof given === "string" ? { result: given } : given;
      const failed = Number(result === "fail");
      const counts = { passed: 2 - failed, failed, skipped: 0 };
      asked.push(`${tree} ${job.script}`);
      runs.push({
        on,
        run: { ...job, result, counts, exitCode: failed, failing: [], output: "", durationMs: 0, ...more },
      });
    }
  }
}
