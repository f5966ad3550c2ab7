// The checks that read what a branch added.
import { commentOn, refusedWords, wordsIn } from "../gates/glossary.ts";
import type { Finding } from "../protocol/audit.ts";
import { findingOf, type Subject } from "./subject.ts";

const PATCH = ["--patch", "--unified=0", "--no-ext-diff", "--no-textconv", "--no-prefix"];

/** Every commit counts, because every commit would land. Changing a line that already held one adds nothing. */
export async function canaries({ verifier: { project }, occasion: { base, revision } }: Subject): Promise<Finding> {
  const found = new Set<string>();
  let [commit, inPatch, removed] = ["", false, new Set<string>()];
  const see = (line: string): void => {
    if (line.startsWith("\0")) [commit, inPatch, removed] = [line.slice(1), false, new Set()];
    else if (line.startsWith("diff --")) [inPatch, removed] = [true, new Set()];
    for (const secret of project.secrets.foundIn(inPatch && !/^[+-]/.test(line) ? "" : line)) {
      if (inPatch && line.startsWith("-")) removed.add(secret);
      else if (!removed.has(secret)) found.add(commit);
    }
  };
  const log = [
    "log",
    "--format=%x00%h%n%w(0,1,1)%B",
    "--cc",
    "--text",
    "--no-renames",
    ...PATCH,
    `${base}..${revision}`,
  ];
  if (!project.secrets.isEmpty) await project.repo.git.eachLine(log, see);
  const advice = "Removing it in a later commit is not enough: a person must rewrite the branch or abort the unit.";
  return findingOf(
    "canaries",
    [...found].map((id) => `Commit ${id} adds a credential. ${advice}`),
  );
}

export async function glossaryLint({ verifier: { project }, occasion: { base, revision } }: Subject): Promise<Finding> {
  const words = refusedWords(project.definition.identity["GLOSSARY.md"]);
  const faults = new Set<string>();
  if (words.length === 0) return findingOf("glossary-lint", []);
  let file = "";
  await project.repo.git.eachLine(["diff-tree", "-r", "--find-renames", ...PATCH, base, revision], (line) => {
    if (line.startsWith("+++ ")) file = line.slice(4).trim();
    else if (line.startsWith("+") && !/\.(md|txt|csv)$/i.test(file)) {
      for (const word of wordsIn(commentOn(line.slice(1)), words)) {
        faults.add(`A comment added to ${file} uses "${word}", which the glossary refuses.`);
      }
    }
  });
  const inMessages = wordsIn(await project.repo.git.run(["log", "--format=%B", `${base}..${revision}`]), words);
  if (faults.size > 0 || inMessages.length === 0) return findingOf("glossary-lint", [...faults]);
  return { name: "glossary-lint", result: "advisory", detail: `Commit messages use: ${inMessages.join(", ")}` };
}
