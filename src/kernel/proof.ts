// Whether anything fails on the base and passes with the unit. That shows that the tests depend on the change, and no more.
import { isTestPath, narrowJobs } from "../gates/judge.ts";
import { holdsTests } from "../gates/manifests.ts";
import type { Finding, Job, Proof } from "../protocol/audit.ts";
import { acceptanceJobs, type Facts, type Overlay, runsOn, type Tree, testJobs } from "./facts.ts";
import { mendsRedTests } from "./inherited.ts";

const NONE =
  "Nothing fails on the base and passes with this unit. Add a test that fails without your change. " +
  "If no test can show it, give the reason as the report's unproved.";

/** The first of `jobs` that fails on `tree` and passes on the commit. */
function turned(facts: Facts, tree: Tree, jobs: Job[]): Job | undefined {
  return runsOn(facts, tree, jobs).find((before) => {
    // A command that the base lacks counts as failing there, as does a run that exits 0 and counts failures.
    const broke = before.result === "fail" || before.inconclusive === "missing-command";
    const failed = before.counts?.failed ?? 0;
    const [after] = broke || failed > 0 ? runsOn(facts, { of: "commit" }, [before]) : [];
    return after?.result === "pass" && (broke || (after.counts?.failed ?? 0) < failed);
  });
}

/** Lays the unit's tests, with their helpers and settings, over the base's code. */
function byOwnTests(facts: Facts): Job | undefined {
  const { rules, diff } = facts;
  const tests = diff.changes.filter(({ path }) => isTestPath(rules.testPaths, path));
  const overlay: Overlay = [
    ...Object.entries(diff.ownTests),
    ...tests.map(({ path, after }): Overlay[0] => [path, after]),
  ];
  const written = tests.filter(({ status }) => status !== "deleted").map(({ path }) => path);
  written.push(...Object.keys(diff.ownTests).filter(holdsTests));
  if (written.length === 0 || tests.length === diff.changes.length) return undefined;
  const tree: Tree = { of: "parent", overlay };
  const { jobs, unmatched } = narrowJobs(rules.testFiles, written);
  const allPass = unmatched.length === 0 && runsOn(facts, tree, jobs).every(({ result }) => result === "pass");
  return turned(facts, tree, jobs) ?? (allPass ? undefined : turned(facts, tree, testJobs(rules)));
}

/** What shows it, in words. What costs no further run is tried first. */
function shownBy(facts: Facts): string | undefined {
  if (mendsRedTests(facts) && turned(facts, { of: "parent" }, testJobs(facts.rules)))
    return "tests that were red on the base pass";
  const own = byOwnTests(facts);
  if (own) return `with the unit's tests laid over the base's code, ${own.name} fails`;
  const accepting = turned(facts, { of: "parent" }, acceptanceJobs(facts.contract.criteria));
  return accepting && `${accepting.name} fails on the base`;
}

/** Asked only of a unit that fails no other check. */
export function judgeProof(facts: Facts): { proof: Proof; finding: Finding } {
  const { rules, claims, diff } = facts;
  const shown = diff.changes.length > 0 ? shownBy(facts) : undefined;
  const proof = shown ? "fail-to-pass" : "none";
  const finding: Finding = { name: "proof", result: "pass", detail: shown ? `${proof}: ${shown}` : proof };
  if (shown || !rules.needsProof) return { proof, finding };
  const result = claims.unproved ? "pending" : "fail";
  return { proof, finding: { ...finding, result, detail: claims.unproved ?? NONE, acceptable: true } };
}
