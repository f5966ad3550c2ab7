// The way in to backlogs/: from the files, folders and commands that a person hands over to the work in them.
// The steps are sources.ts (get the text), formats.ts (cut it into items) and work.ts (make contracts of the items).
import { dirname, isAbsolute, parse as parsePath, resolve } from "node:path";
import { chainInOrder, type Work, workFrom } from "../../definition/contracts.ts";
import type { Listing } from "../../loop/backlog-holds.ts";
import type { Installation } from "../../loop/context.ts";
import type { Per } from "../../protocol/contract.ts";
import { Problem } from "../../protocol/errors.ts";
import { isObject } from "../../protocol/schema.ts";
import { statOf } from "../../system/files.ts";
import { findUndoneAmong } from "../../views/undone-landings.ts";
import type { SourcedBacklog } from "./backlog.ts";
import { jsonIn } from "./json.ts";
import { refuseTooManyUnits } from "./limits.ts";
import { type KnownUnits, loadKnownUnits } from "./matching/known-units.ts";
import { readSources, type SourceText } from "./sources.ts";
import type { Outcome } from "./work.ts";

export interface Sources {
  paths: string[];
  commands?: string[];
  per?: Per;
  /** Replaces the order that each list has. */
  order?: "in-turn" | "any";
}

export type Reading = Outcome & { gone: Listing["gone"] };

type Parsed = { is: "contract"; work: Work } | { is: "backlog"; backlog: SourcedBacklog };

const NOTHING: Outcome = { work: [], aborted: [], skipped: [], notes: [], warnings: [], pictures: [] };
const MAY_HAVE_LINK = /\]\(|<img /;

async function parseSource(parts: Installation, source: SourceText, per: Per | undefined): Promise<Parsed> {
  const { name, text, file, command } = source;
  if (command !== undefined && text.trim() === "")
    return { is: "backlog", backlog: { format: "text", idScope: "local", items: [], command } };
  const json = jsonIn(source);
  if (isObject(json) && "objective" in json)
    return { is: "contract", work: workFrom(parts, json, name, "contract", parsePath(name).name) };
  // A run of contracts alone does not pay for loading the readers.
  const { readJson, readText } = await import("./formats.ts");
  const backlog = json === undefined ? readText({ ...source, per }) : readJson(json, name);
  return { is: "backlog", backlog: { ...backlog, file, command, per } };
}

/** A task that comes from no backlog is recorded as it was given, and its links are only checked. */
export async function withLinksChecked(parts: Installation, work: Work): Promise<Outcome> {
  const { unitId: id, objective, context } = work.contract;
  if (!MAY_HAVE_LINK.test(`${objective}${context}`)) return { ...NOTHING, work: [work] };
  const { followLinks } = await import("./links.ts");
  const { warnings, pictures } = await followLinks(parts, {}, [{ id, objective, context, place: work.source }]);
  return { ...NOTHING, work: [work], warnings, pictures };
}

const idOf = ({ contract }: Work): string => contract.unitId;

/** Both are as `recordedPathOf` gives them, so the repository's root is the empty string. */
function isWithin(folder: string, file: string): boolean {
  if (folder === "") return !isAbsolute(file);
  return file.startsWith(`${folder}/`);
}

/** The unfinished units whose files were in these folders and are there no longer, each with its file. */
function* unitsOfMissingFiles(root: string, folders: string[], known: KnownUnits): Generator<[string, string]> {
  if (folders.length === 0) return;
  for (const { id, contract } of known.unfinished()) {
    const file = contract?.source?.file;
    if (!file || !folders.some((folder) => isWithin(folder, file))) continue;
    if (!statOf(resolve(root, file))) yield [id, file];
  }
}

async function inTurn(parts: Installation, work: Work[]): Promise<Work[]> {
  const undone = await findUndoneAmong(parts, work.filter(({ hasLanded }) => hasLanded).map(idOf));
  return chainInOrder(work, new Set(undone.keys()));
}

async function combine(parts: Installation, outcomes: Outcome[], order: Sources["order"]): Promise<Outcome> {
  const given = outcomes.flatMap(({ work }) => work);
  const aborted = new Set(outcomes.flatMap((outcome) => outcome.aborted));
  const ordered = order === "in-turn" ? await inTurn(parts, given) : given;
  const work = ordered.filter((each) => !aborted.has(idOf(each)));
  refuseTooManyUnits(work.length);
  return {
    work,
    aborted: [],
    skipped: outcomes.flatMap(({ skipped }) => skipped),
    notes: [...new Set(outcomes.flatMap(({ notes }) => notes))],
    warnings: [...new Set(outcomes.flatMap(({ warnings }) => warnings))],
    pictures: [...new Set(outcomes.flatMap(({ pictures }) => pictures))],
  };
}

/** Reads contract files, backlogs, and folders of them. It records nothing. */
export async function readAll(parts: Installation, sources: Sources, loaded?: KnownUnits): Promise<Reading> {
  const { paths, commands = [], per, order } = sources;
  const { texts, folders, skipped } = await readSources(parts.repo.root, paths, commands);
  const parsed: Parsed[] = [];
  for (const text of texts) parsed.push(await parseSource(parts, text, per));

  const backlogs = parsed.flatMap((each) => (each.is === "backlog" ? each.backlog : []));
  let ofBacklogs: Outcome[] = [];
  let gone: Listing["gone"] = new Map();
  if (backlogs.length > 0) {
    const known = loaded ?? (await loadKnownUnits(parts));
    const { workIn } = await import("./work.ts");
    ({ outcomes: ofBacklogs, gone } = await workIn(parts, known, backlogs, order === "any"));
    const listed = new Set(ofBacklogs.flatMap(({ work }) => work.map(idOf)));
    for (const [id, file] of unitsOfMissingFiles(parts.repo.root, folders, known))
      if (!listed.has(id) && !gone.has(id)) gone.set(id, `was in ${file}, which has gone`);
  }

  // Contracts and backlogs keep the order in which they were given.
  const outcomes: Outcome[] = [{ ...NOTHING, skipped }];
  for (const each of parsed) {
    if (each.is === "contract") outcomes.push(await withLinksChecked(parts, each.work));
    else outcomes.push(ofBacklogs.shift() ?? NOTHING);
  }
  return { ...(await combine(parts, outcomes, order)), gone };
}

export async function readWork(parts: Installation, paths: string[]): Promise<Work[]> {
  const { work, warnings } = await readAll(parts, { paths });
  for (const warning of warnings) parts.stores.home.warn(warning);
  return work;
}

/** A missing file may have been a temporary export, or be in another clone. Only one that git once had was deleted. */
async function wasDeleted({ repo, base }: Installation, file: string): Promise<boolean> {
  if (isAbsolute(file)) return false;
  const tip = await base.tip();
  if (await repo.resolve(`${tip}:${file}`)) return false;
  const lastCommit = await repo.git.run(["log", "-1", "--format=%H", tip, "--", file]);
  return lastCommit.trim() !== "";
}

/**
 * Undefined if the unit has this text and context already. It keeps its dependencies, since the flags that ordered it are
 * not recorded, and a new item that it follows has no unit.
 */
function asEditOfUnit({ stores }: Installation, work: Work): Work | undefined {
  const { objective, context, dependsOn } = stores.units.of(idOf(work)).contract();
  if (work.contract.objective === objective && work.contract.context === context) return undefined;
  return { ...work, contract: { ...work.contract, dependsOn } };
}

/** `edited` is the work of the units whose items have other text or context now. */
type Rereading = Listing & { edited: Work[] };

/** For a run that names no source: reads again the files that its unfinished units came from. */
export async function rereadSources(parts: Installation): Promise<Rereading> {
  const fromFiles = parts.stores.units.openContracts().flatMap(({ unitId, source }) => {
    return source?.file ? { unitId, file: source.file, per: source.per } : [];
  });
  const listing: Rereading = { listed: [], gone: new Map(), edited: [] };
  if (fromFiles.length === 0) return listing;
  const known = await loadKnownUnits(parts);
  // The files of one folder are read together, since task files depend on each other.
  for (const units of Map.groupBy(fromFiles, ({ file, per }) => `${per} ${dirname(file)}`).values()) {
    const paths: string[] = [];
    for (const [file, unitsOfFile] of Map.groupBy(units, (unit) => unit.file)) {
      const path = resolve(parts.repo.root, file);
      if (statOf(path)) paths.push(path);
      else if (await wasDeleted(parts, file))
        for (const { unitId } of unitsOfFile) listing.gone.set(unitId, `was in ${file}, which has been deleted`);
    }
    try {
      const { work, gone } = await readAll(parts, { paths, per: units[0]?.per, order: "any" }, known);
      const ids = new Set(units.map(({ unitId }) => unitId));
      for (const [id, why] of gone) if (ids.has(id)) listing.gone.set(id, why);
      const ofUnits = work.filter((each) => ids.has(idOf(each)));
      listing.listed.push(...ofUnits.map(idOf));
      listing.edited.push(...ofUnits.flatMap((each) => asEditOfUnit(parts, each) ?? []));
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      parts.stores.home.warn(`${error.message} Its units go on as they were recorded.`);
    }
  }
  return listing;
}
