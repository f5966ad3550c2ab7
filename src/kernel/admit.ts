// The one decision. It does no I/O: when it needs a run that the facts lack, it says which, and is asked again.
import { reasonsOf } from "../gates/decision.ts";
import { checkUnprotected, checkWritable, isUnderAny } from "../gates/paths.ts";
import { describeRuns, headline } from "../gates/runs.ts";
import { isFailing } from "../gates/verdict.ts";
import type { CheckName, Finding, JobRun, Proof } from "../protocol/audit.ts";
import { SUITES } from "../protocol/config.ts";
import type { Expectation } from "../protocol/contract.ts";
import { clip, joined, listed, plural } from "../protocol/text.ts";
import { acceptanceJobs, type Facts, findingOf, type Incomplete, runsOn, unlessIncomplete } from "./facts.ts";
import { inheritedTests } from "./inherited.ts";
import { judgeProof } from "./proof.ts";

/** Shows that `admit` passed these facts. The class is not exported, so nothing else can make one. */
class Receipt {
  readonly #facts: Facts;

  constructor(
    facts: Facts,
    readonly proof: Proof,
  ) {
    this.#facts = facts;
  }

  get facts(): Facts {
    return this.#facts;
  }
}

export type { Receipt };

interface Judged {
  findings: Finding[];
  proof: Proof;
  /** Nothing fails but the review, which is missing or refuses. */
  byReview?: boolean;
}

export type Admission =
  | (Judged & { is: "admitted"; receipt: Receipt })
  /** `pending` fails no check, and waits for a person. */
  | (Judged & { is: "refused" | "pending" });

/** Every check must pass, and inconclusive is not a pass. */
export function admit(facts: Facts): Admission | Incomplete {
  return unlessIncomplete(() => {
    const checks = findingsOf(facts);
    if (checks.some(isFailing)) return { is: "refused", findings: checks, proof: "none" };
    const { proof, finding } = judgeProof(facts);
    const findings = [...checks, lift(facts, finding)];
    if (findings.some(isFailing)) return { is: "refused", findings, proof };
    findings.push(...review(facts).map((finding) => lift(facts, finding)));
    if (findings.some(isFailing)) return { is: "refused", findings, proof, byReview: true };
    if (findings.some(({ result }) => result === "pending")) return { is: "pending", findings, proof };
    return { is: "admitted", findings, proof, receipt: new Receipt(facts, proof) };
  });
}

/** A person's acceptance lifts only the checks that allow one. */
const lift = ({ accepted }: Facts, finding: Finding): Finding =>
  finding.acceptable && finding.result !== "pass" && accepted.checks.includes(finding.name)
    ? { ...finding, result: "accepted" }
    : finding;

function findingsOf(facts: Facts): Finding[] {
  const { rules, contract } = facts;
  const suites = SUITES.filter((suite) => rules.checks.includes(suite));
  const jobs = rules.jobs.filter(({ suite }) => suites.some((wanted) => wanted === suite));
  const runs = runsOn(facts, { of: "commit" }, [...jobs, ...acceptanceJobs(contract.criteria)]);
  const ofSuites = suites.map((name) =>
    findingOfRuns(
      name,
      runs.filter(({ suite }) => suite === name),
    ),
  );
  const findings = [
    ...ofSuites,
    ...contract.criteria.flatMap((criterion) => findingsOfCriterion(facts, criterion)),
    ...rules.checks.flatMap((name) => ON_THE_DIFF[name]?.(facts) ?? []),
    canaries(facts),
  ].map((finding) => lift(facts, finding));
  // With the unit's own suites red there is nothing to compare, and it is refused already.
  if (!rules.checks.includes("inherited-tests") || ofSuites.some(isFailing)) return findings;
  return [...findings, lift(facts, inheritedTests(facts, !findings.some(isFailing)))];
}

function findingOfRuns(name: string, runs: JobRun[]): Finding {
  const worst = runs.find(({ result }) => result === "fail") ?? runs.find(({ result }) => result === "inconclusive");
  return { name, result: worst?.result ?? "pass", detail: describeRuns(runs) || "nothing is configured" };
}

const ON_THE_DIFF: Partial<Record<CheckName, (facts: Facts) => Finding>> = {
  "identity-untouched": ({ diff, rules }) =>
    findingOf("identity-untouched", reasonsOf(diff.changes.map(({ path }) => checkUnprotected(path, rules.grant)))),

  scope({ diff: { changes }, rules }) {
    const carried = changes.filter(({ path, status }) => status === "added" && isUnderAny(path, rules.carry));
    return findingOf("scope", [
      ...reasonsOf(changes.map(({ path }) => checkWritable(path, rules.grant))),
      ...carried.map(({ path }) => `${path} is a carried file, and is never committed.`),
    ]);
  },

  changed({ diff: { changes } }) {
    const faults = changes.length === 0 ? ["The unit changed nothing. If nothing needs changing, call ask_human."] : [];
    return { ...findingOf("changed", faults, plural(changes.length, "file")), acceptable: true };
  },

  "glossary-lint"({ diff: { words } }) {
    const faults = words.flatMap(({ file, word }) =>
      file ? `A comment added to ${file} uses "${word}", which the glossary refuses.` : [],
    );
    if (faults.length > 0 || words.length === 0) return findingOf("glossary-lint", [...new Set(faults)]);
    const detail = `Commit messages use: ${words.map(({ word }) => word).join(", ")}`;
    return { name: "glossary-lint", result: "advisory", detail };
  },
};

/** It comes last, so it can refuse a unit and never pass one that the checks failed. */
function review({ rules, review: given }: Facts): Finding[] {
  const { models, person } = rules.review;
  const found = (result: Finding["result"], detail: string): Finding[] => [
    { name: "review", result, detail, acceptable: true },
  ];
  const problems = given?.findings.map(({ path, line, problem }) =>
    joined(": ", path && joined(":", path, line?.toString()), problem),
  );
  const said = clip(problems?.join("\n") ?? "", 12_000);
  if (models.length > 0 && !given) return found("inconclusive", "The reviewer has given no verdict.");
  if (given?.verdict === "refuse") return found("fail", said);
  const approval = given && joined("\n", `approved by ${listed(given.models)}`, said);
  if (person) return found("pending", joined("\n", "A person reviews every unit.", approval));
  return approval ? found("pass", approval) : [];
}

function canaries({ diff }: Facts): Finding {
  const advice = "Removing it in a later commit is not enough: a person must rewrite the branch or abort the unit.";
  return findingOf(
    "canaries",
    diff.leaks.map((commit) => `Commit ${commit} adds a credential. ${advice}`),
  );
}

function findingsOfCriterion(facts: Facts, criterion: Expectation): Finding[] {
  return judge(facts, criterion).map((finding) => ({
    ...finding,
    criterion: true,
    result: criterion.required || finding.result === "pass" ? finding.result : "advisory",
  }));
}

/** A criterion that the suites or `inherited-tests` already cover gets no separate finding. */
function judge(facts: Facts, criterion: Expectation): Finding[] {
  const { rules, diff, claims } = facts;
  const { id, check, class: kind, description, required } = criterion;
  if (check?.kind === "export-signature" && rules.checks.includes("export-signature")) {
    const arity = diff.arities[id];
    if (arity === undefined)
      return [findingOf(id, [`${check.module} declares and exports no function ${check.export}.`])];
    const takes = `${check.export} in ${check.module} takes ${plural(arity, "parameter")}`;
    return [findingOf(id, arity === check.arity ? [] : [`${takes}, and the contract fixes ${check.arity}.`], takes)];
  }
  if (check?.kind === "command") {
    const jobs = acceptanceJobs([criterion]);
    const runs = runsOn(facts, { of: "commit" }, jobs);
    const finding = findingOfRuns(id, runs);
    // Go and cargo exit 0 when a filter matches no test. A command that fails on the base has checked something else.
    const ranNone = runs.some(({ counts }) => counts && counts.passed + counts.failed + counts.skipped === 0);
    if (finding.result === "pass" && ranNone && runsOn(facts, { of: "parent" }, jobs)[0]?.result === "pass")
      return [findingOf(id, [`${check.run} ran no test.`])];
    if (check.hidden && finding.result === "fail")
      return [findingOf(id, [`This hidden check failed. ${description}`.trim()])];
    if (finding.result !== "pass" || !check.failsBefore) return [finding];
    const vacuous = runsOn(facts, { of: "parent" }, jobs)
      .filter(({ result, inconclusive }) => result !== "fail" && inconclusive !== "missing-command")
      .map(
        (run) => `${check.hidden ? id : check.run} must fail on the base to show anything. There, ${headline(run)}.`,
      );
    return [findingOf(id, vacuous, finding.detail)];
  }
  if (check || kind === "test" || kind === "command" || !required) return [];
  if (kind === "file" && claims.citedFiles.length > 0) {
    const faults = diff.absent.map((path) => `The report cites ${path}, which is not in the commit.`);
    return [findingOf(id, faults, claims.citedFiles.join(", "))];
  }
  return [{ name: id, result: "pending", detail: description, acceptable: true }];
}
