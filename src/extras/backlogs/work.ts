// Turns the items of a run's backlogs into work, and says which earlier work the backlogs no longer hold.
import { resolve } from "node:path";
import { type Work, workFrom } from "../../definition/contracts.ts";
import type { Installation } from "../../loop/context.ts";
import type { Source } from "../../protocol/contract.ts";
import { joined, plural } from "../../protocol/text.ts";
import { statOf } from "../../system/files.ts";
import { type Item, isOpen, type SourcedBacklog } from "./backlog.ts";
import { type Dependencies, dependenciesIn } from "./dependencies.ts";
import { refuseTooManyUnits } from "./limits.ts";
import { followLinks } from "./links.ts";
import type { Facts } from "./matching/comparison.ts";
import { type Match, matchItems } from "./matching/index.ts";
import type { KnownUnits } from "./matching/known-units.ts";
import { warningsOfOpenIssues } from "./open-issues.ts";
import { passedOver, type Skip } from "./skip.ts";
import type { Skipped } from "./sources.ts";
import { readNeighbours } from "./tools/task-file.ts";

const MOST_LINK_WARNINGS = 10;
const HEADING_BELOW_TITLE = /^#{2,6} /;

export interface Outcome {
  work: Work[];
  /** The units in `work` that were aborted. They keep their place in an order, and do not run. */
  aborted: string[];
  skipped: Skipped[];
  notes: string[];
  warnings: string[];
  /** The pictures that the tasks link to. */
  pictures: string[];
}

/** What a unit's contract records of where it came from. */
export function sourceOf({ format, file, command, per, title }: SourcedBacklog, { enclosing, repeats }: Item): Source {
  const section = enclosing?.find((line) => HEADING_BELOW_TITLE.test(line));
  return { format, file, command, per, list: title, section, repeats };
}

/** What was decided about each item of the run. */
class Decisions {
  constructor(
    readonly matches: Map<Item, Match>,
    private readonly dependencies: Dependencies,
  ) {}

  idOf = (item: Item): string => this.matches.get(item)?.id ?? item.id;
  hasLanded = (item: Item): boolean => this.matches.get(item)?.is === "landed";
  isAborted = (item: Item): boolean => this.matches.get(item)?.is === "aborted";

  skipOf(item: Item): Skip | undefined {
    if (this.isAborted(item)) return passedOver("aborted");
    return item.skip ?? this.dependencies.heldBack.get(item);
  }

  /** A landed item is not held back by a skipped one, so it must not name a unit that will never exist. */
  dependsOn(item: Item): string[] {
    const needs = this.dependencies.needs.get(item) ?? [];
    const kept = this.hasLanded(item) ? needs.filter((needed) => !this.skipOf(needed)) : needs;
    return kept.map(this.idOf);
  }
}

function notesOn({ notes = [], items, file }: SourcedBacklog, anyOrder: boolean): string[] {
  const hasOrder = items.some((item) => isOpen(item) && (item.follows?.length ?? 0) > 0);
  if (anyOrder || !hasOrder) return notes;
  return [...notes, `The tasks of ${file ?? "the backlog"} run in order. To run them side by side, add --any-order.`];
}

function firstLinkWarnings(warnings: string[]): string[] {
  const more = warnings.length - MOST_LINK_WARNINGS;
  if (more <= 0) return warnings;
  return [...warnings.slice(0, MOST_LINK_WARNINGS), `The same goes for ${plural(more, "more link")}.`];
}

async function outcomeOf(
  parts: Installation,
  backlog: SourcedBacklog,
  decisions: Decisions,
  anyOrder: boolean,
): Promise<Outcome> {
  const { matches, idOf, hasLanded, isAborted } = decisions;
  const withUnits = backlog.items.filter((item) => isAborted(item) || !decisions.skipOf(item));
  const toRun = withUnits.filter((item) => !hasLanded(item) && !isAborted(item));
  const linked = await followLinks(parts, backlog, toRun);
  const work = withUnits.map((item): Work => {
    const files = linked.files.get(item);
    const toRead = files && joined("\n- ", "Read the files that it links to:", ...files);
    const draft = {
      objective: item.objective,
      context: joined("\n\n", item.context, toRead) || undefined,
      closes: item.closes,
      dependsOn: decisions.dependsOn(item),
      source: sourceOf(backlog, item),
    };
    const made = workFrom(parts, draft, item.place, "backlog", idOf(item));
    return { ...made, hasLanded: hasLanded(item), question: matches.get(item)?.question };
  });
  const skipped = backlog.items.flatMap((item) => {
    const skip = decisions.skipOf(item);
    return skip ? { id: idOf(item), source: item.place, why: skip.why } : [];
  });
  const matchWarnings = withUnits.flatMap((item) => matches.get(item)?.warning ?? []);
  // A file is an export, which may be older than the landings. An issue that says it was reopened has its own warning.
  const liveIssues = withUnits.filter(
    (item) => backlog.file === undefined && item.closes !== undefined && !item.isReopened,
  );
  const issueWarnings = await warningsOfOpenIssues(parts, liveIssues.filter(hasLanded).map(idOf));
  return {
    work,
    aborted: withUnits.filter(isAborted).map(idOf),
    skipped,
    notes: notesOn(backlog, anyOrder),
    warnings: [...(backlog.warnings ?? []), ...matchWarnings, ...issueWarnings, ...firstLinkWarnings(linked.warnings)],
    pictures: linked.pictures,
  };
}

function factsOf({ repo, stores }: Installation, known: KnownUnits): Facts {
  const existence = new Map<string, boolean>();
  return {
    known,
    exists: (file) => existence.getOrInsertComputed(file, () => statOf(resolve(repo.root, file)) !== undefined),
    redact: (text) => stores.home.secrets.redact(text),
  };
}

/** Gives an outcome for each backlog, in their order. */
export async function workIn(
  parts: Installation,
  known: KnownUnits,
  given: SourcedBacklog[],
  anyOrder: boolean,
): Promise<{ outcomes: Outcome[]; gone: Map<string, string> }> {
  refuseTooManyUnits(given.flatMap(({ items }) => items).filter(isOpen).length);
  const { backlogs, matches, gone } = matchItems(given, factsOf(parts, known));
  const taskFiles = backlogs.filter(({ format }) => format === "task-file").flatMap(({ items }) => items);
  const dependencies = dependenciesIn(backlogs, {
    neighbours: await readNeighbours(taskFiles),
    anyOrder,
    hasLanded: (item) => matches.get(item)?.is === "landed",
  });
  for (const [item, { why }] of dependencies.heldBack) {
    const match = matches.get(item);
    if (match?.is === "open") gone.set(match.id, why);
  }
  const decisions = new Decisions(matches, dependencies);
  const outcomes: Outcome[] = [];
  for (const backlog of backlogs) outcomes.push(await outcomeOf(parts, backlog, decisions, anyOrder));
  return { outcomes, gone };
}
