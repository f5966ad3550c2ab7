// What this clone has to push, divided so that a remote which refuses one batch can still take the others.
import type { Git } from "../../../system/git.ts";
import { type Files, isCommonLog, unitFinderFor, unitOfFile, wholeLinesOf } from "./files.ts";

/** A line that is added to a common log. `position` is its place among all the lines that this clone adds to that log. */
type AddedLine = { path: string; text: string; position: number };

/** `common` is what no one unit owns, `records` one unit's files and lines, and `work` one unit's branch. */
export interface Batch {
  kind: "common" | "records" | "work";
  unit?: string;
  files: Files;
  lines: AddedLine[];
  /** For `work`, the commit that has to travel with the files. */
  head?: string;
}

export const nameOf = ({ kind, unit }: Batch): string => `${kind} of ${unit}`;

/** The common batch comes first, since the units' records may refer to what is in it. */
export function batchesOf(toPush: Files, theirs: Files): Batch[] {
  const common: Batch = { kind: "common", files: new Map(), lines: [] };
  const byUnit = new Map<string, Batch>();
  const batchFor = (unit: string | undefined): Batch =>
    unit ? byUnit.getOrInsertComputed(unit, () => ({ kind: "records", unit, files: new Map(), lines: [] })) : common;
  const unitOfLine = unitFinderFor(new Map([...theirs, ...toPush]));
  for (const [path, text] of toPush) {
    const added = isCommonLog(path) ? wholeLinesOf(text.slice(theirs.get(path)?.length ?? 0)) : [];
    if (added.length === 0) batchFor(unitOfFile(path)).files.set(path, text);
    for (const [position, line] of added.entries())
      batchFor(unitOfLine(line)).lines.push({ path, text: line, position });
  }
  return [common, ...byUnit.values()].filter(({ files, lines }) => files.size > 0 || lines.length > 0);
}

/** The whole new text of each file that these batches change. */
function changedFiles(batches: Batch[], theirs: Files): Files {
  const files = new Map(batches.flatMap((batch) => [...batch.files]));
  const lines = batches.flatMap((batch) => batch.lines).sort((a, b) => a.position - b.position);
  for (const [path, added] of Map.groupBy(lines, (line) => line.path))
    files.set(path, (theirs.get(path) ?? "") + added.map(({ text }) => text).join(""));
  return files;
}

/** The remote's records, as fetched. `commit` is undefined until some clone has pushed. */
export type Fetched = { commit: string | undefined; files: Files };

/** Points `ref` at a new commit that adds the batches to the remote's records, and gives that commit. */
export async function commitBatches(git: Git, ref: string, remote: Fetched, batches: Batch[]): Promise<string> {
  const data = (text: string): string => `data ${Buffer.byteLength(text)}\n${text}`;
  const committer = await git.run(["var", "GIT_COMMITTER_IDENT"]);
  const commands = [`commit ${ref}`, `committer ${committer}`, data("Share the records\n")];
  if (remote.commit) commands.push(`from ${remote.commit}`);
  // A unit's work is a parent, so that it travels with the file that names it.
  for (const { head } of batches) if (head) commands.push(`merge ${head}`);
  for (const [path, text] of changedFiles(batches, remote.files))
    commands.push(text === "" ? `D ${path}` : `M 100644 inline ${path}\n${data(text)}`);
  await git.run(["fast-import", "--quiet", "--force"], { input: `${commands.join("\n")}\n` });
  return git.run(["rev-parse", "--verify", ref]);
}
