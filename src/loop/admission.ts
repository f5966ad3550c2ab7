// Puts a unit's commit to the kernel: at its closeout, for the hint, and at its trial, for the receipt.
import { refusedWords } from "../gates/glossary.ts";
import { isReadOnly } from "../gates/paths.ts";
import { contradictedClaims, isFailing } from "../gates/verdict.ts";
import { readDiff } from "../kernel/diff.ts";
import { type Examined, examine } from "../kernel/examine.ts";
import type { Facts, Given } from "../kernel/facts.ts";
import { type Finding, type JobRun, jobsOf, type Verdict } from "../protocol/audit.ts";
import { objectiveHash } from "../protocol/contract.ts";
import type { Report } from "../protocol/report.ts";
import { now } from "../protocol/text.ts";
import type { LeasedUnit } from "../stores/units.ts";
import type { Using } from "./context.ts";

export interface Inquiry {
  stage: Verdict["stage"];
  commit: string;
  parent: string;
  report: Report;
  signal: AbortSignal;
}

const RESULTS = { admitted: "pass", refused: "fail", pending: "pending" } as const;
const OVERLAID = { commit: "inherited", parent: "proof" } as const;

function givenFor({ settings, stores }: Using<"settings" | "stores">, records: LeasedUnit, inquiry: Inquiry): Given {
  const { stage, commit, parent, report } = inquiry;
  const { config, definition, gates } = settings;
  const { accepted, acceptedTests = {} } = records.unit();
  const contract = records.contract();
  const { type, profile } = settings.termsOf(contract);
  const checks = gates[stage](type, contract, !isReadOnly(profile));
  const { unitId: unit, id, version, expectedEvidence: criteria } = contract;
  const { carry, testPaths, testFiles, changedTests } = config;
  const words = checks.includes("glossary-lint") ? refusedWords(definition.identity["GLOSSARY.md"]) : [];
  const grant = settings.grantOf(contract, stores.regulatory);
  const needsProof = config.proof === "require" && contract.proof !== "waived" && !isReadOnly(profile);
  const citedFiles = report.evidence.filter((citation) => citation.class === "file").map(({ ref }) => ref);
  return {
    commit,
    parent,
    rules: {
      checks,
      jobs: jobsOf(config),
      grant,
      carry,
      testPaths,
      testFiles,
      changedTests,
      refusedWords: words,
      needsProof,
    },
    contract: { unit, id, version, objective: objectiveHash(contract), criteria },
    claims: { changedTests: report.changedTests, citedFiles, unproved: report.unproved?.trim() || undefined },
    accepted: { checks: accepted, tests: acceptedTests },
    models: records.models(),
  };
}

/** Gives the kernel's answer, having recorded it as the verdict. */
export async function ask(
  loop: Using<"repo" | "settings" | "stores" | "verifier">,
  records: LeasedUnit,
  inquiry: Inquiry,
): Promise<Examined> {
  const { repo, stores, verifier } = loop;
  const { stage, commit, parent, report, signal } = inquiry;
  const about = { unit: records.id, attempt: report.attempt };
  const given = givenFor(loop, records, inquiry);
  const decide = (facts: Facts, since?: string): Promise<Examined> =>
    examine(repo, facts, (jobs, revision, { of, overlay }) =>
      of === "parent" && !overlay
        ? verifier.baseline(jobs, revision, signal, since)
        : verifier.run(jobs, { ...about, stage: overlay ? OVERLAID[of] : stage, revision, signal }),
    );
  const began = now();
  let answer = await decide({ ...given, diff: await readDiff(repo, stores.home.secrets, given), runs: [] });
  // A refusal that compares the unit with the base must not rest on a remembered pass.
  if (answer.is === "refused")
    answer = await decide({ ...answer.facts, runs: answer.facts.runs.filter(({ on }) => on !== "parent") }, began);

  const { is, findings: checks } = answer;
  const contradicted = contradictedClaims(report.evidence, checks);
  const verdict = { ...about, stage, revision: commit, base: parent, result: RESULTS[is], checks, contradicted };
  records.fenced(() => stores.audit.append({ type: "verdict", at: now(), ...verdict }));
  return answer;
}

export const isUnmet = (finding: Finding): boolean => isFailing(finding) || finding.result === "pending";

export const describeFindings = (findings: Finding[]): string =>
  findings.map(({ name, detail }) => `${name}: ${detail}`).join("\n\n");

/** The runs on the commit itself that did not pass. */
export const failedRuns = ({ runs }: Facts): JobRun[] =>
  runs.filter(({ on, run }) => on === "commit" && run.result !== "pass").map(({ run }) => run);
