// Tasks as rows with named fields: a tracker's CSV, a Markdown table, or a list in YAML or JSON.
import { badInput } from "../../../protocol/errors.ts";
import { joined, listed, oneLine } from "../../../protocol/text.ts";
import { asUnitId, type Backlog, firstLineOf, type Item, idFromText } from "../backlog.ts";
import { type KeysByField, keysByField } from "../field-names.ts";
import { asSharedText, mostUrgentFirst } from "../fields.ts";
import { refuseTooManyEntries, refuseTooManyUnits } from "../limits.ts";
import { inTurn } from "../order.ts";
import { isOver, passedOver, type Skip } from "../skip.ts";
import { folded } from "../words.ts";
import { type Relations, relationsAmong } from "./relations.ts";
import { warningsOfFinishedRows } from "./seems-finished.ts";
import { type Row, Task } from "./task.ts";

export const QUOTE_TITLE = 'In YAML, put quotes around a title that holds ":" or "#".';
const TICKET_ID = /^[a-z]\w*-\d+$/i;

/** A row need not have an id, so its item's key is its place. */
const keyOf = ({ row }: Task): string => row.place;

/** Jira's, Linear's and a forge's exports have ids such as `APP-12`, and fields that a list kept by hand does not. */
function isTrackersExport(tasks: Task[], { id, number, url, team }: KeysByField): boolean {
  const hasJirasKey = id.some((key) => ["issuekey", "workitemkey"].includes(folded(key)));
  const hasTrackersFields = hasJirasKey || number.length > 0 || url.length > 0 || team.length > 0;
  return hasTrackersFields && tasks.every((task) => TICKET_ID.test(task.id));
}

/** A parent that only groups its children is no unit. Any other parent is one, and waits for its children. */
function onlyGroups(parent: Task, children: Task[]): boolean {
  const areNested = children.some(({ row }) => row.parent === parent.row);
  return parent.isEpic || parent.type === "feature" || parent.details.length === 0 || areNested;
}

/** One list of tasks. */
class List {
  readonly relations: Relations;
  readonly isTracker: boolean;
  readonly hasTitles: boolean;
  private readonly hasOnlyEpics: boolean;
  private readonly outsideBlockers = new Map<Task, string[]>();

  constructor(tasks: Task[], keys: KeysByField) {
    this.relations = relationsAmong(tasks, keys);
    this.isTracker = isTrackersExport(tasks, keys);
    this.hasTitles = keys.title.length > 0 || keys.description.length > 0;
    this.hasOnlyEpics = tasks.every(({ isEpic }) => isEpic);
  }

  itemOf(task: Task): Item {
    const item = this.unlinkedItemOf(task);
    if (isOver(item.skip)) return item;
    const children = this.relations.children.get(task) ?? [];
    if (children.length > 0 && onlyGroups(task, children))
      return { ...item, parts: children.map(keyOf), skip: passedOver("its children are the work") };
    // An export need not say which issues are an epic's.
    if (task.isEpic && this.isTracker && !this.hasOnlyEpics) return { ...item, skip: passedOver("an epic") };
    const parent = this.relations.parents.get(task);
    const blockers = this.relations.blockers.get(task) ?? [];
    // Where "blocked" only repeats what its dependencies say, the task runs once they have.
    const onlyWaits = folded(task.status) === "blocked" && blockers.some(({ skip }) => !isOver(skip));
    return {
      ...item,
      after: [...blockers, ...children].map(keyOf),
      parentsAfter: parent && [this.outsideBlockersOf(parent)],
      skip: onlyWaits ? undefined : item.skip,
    };
  }

  /** What a parent waits for, apart from its own children. */
  private outsideBlockersOf(parent: Task): string[] {
    const { blockers, parents } = this.relations;
    return this.outsideBlockers.getOrInsertComputed(parent, () =>
      (blockers.get(parent) ?? []).filter((blocker) => parents.get(blocker) !== parent).map(keyOf),
    );
  }

  /** A nested task that says nothing of its state has the state of the task that it is nested in. */
  private skipOf(task: Task): Skip | undefined {
    const { skip, status, row } = task;
    if (skip || status !== "" || !row.parent) return skip;
    const parent = this.relations.parents.get(task);
    return parent && this.skipOf(parent);
  }

  private objectiveOf(task: Task): string {
    if (this.hasTitles) return joined("\n\n", task.title, ...task.details);
    // Where no field is a title, as in a table of bug reports, all the fields are the task.
    return joined("\n\n", task.id, task.otherFields, ...task.details);
  }

  private unlinkedItemOf(task: Task): Item {
    const { place } = task.row;
    const objective = this.objectiveOf(task);
    const skip = this.skipOf(task);
    if (objective === "" && !skip) throw badInput(`${place} has no title.`, `Give it one. ${QUOTE_TITLE}`);
    const parent = this.relations.parents.get(task);
    const parentTitle = asSharedText(parent?.title);
    const naming =
      task.id === ""
        ? { id: idFromText(firstLineOf(objective)), enclosing: parentTitle === "" ? [] : [parentTitle] }
        : { id: asUnitId(task.id) };
    const item = { ...naming, key: keyOf(task), objective, place, skip };
    if (isOver(skip)) return item;
    const parentDetails = asSharedText(parent?.details.join("\n\n"));
    return { ...item, context: joined("\n\n", parentTitle, parentDetails, this.hasTitles && task.otherFields) };
  }
}

/** An export may hold a row twice, as when it was joined with another table. A copy stands for the first. */
function withCopiesSkipped(items: Item[]): Item[] {
  const firsts = new Map<string, Item>();
  return items.map((item) => {
    if (item.skip) return item;
    const first = firsts.getOrInsert(`${item.id}\n${item.enclosing}\n${item.objective}`, item);
    return first === item ? item : { ...item, parts: [first.place], skip: passedOver("listed twice") };
  });
}

/** The tools that keep lists with these fields take one task at a time, from the top, or one group at a time. */
function isTakenInTurn({ group, done, after }: KeysByField): boolean {
  return after.length === 0 && (group.length > 0 || done.includes("passes") || done.includes("completed"));
}

function inTurnByGroup(items: Item[], tasks: Task[]): Item[] {
  const groups = new Map(tasks.map((task) => [task.row.place, task.text("group")]));
  return inTurn(items, (item, previous) => {
    const group = groups.get(item.place);
    const isInGroup = group !== "" && group !== "0";
    return isInGroup && group === groups.get(previous.place);
  });
}

function warningsFor(list: List, open: Task[], name: string): string[] {
  const warnings: string[] = [];
  const withUnknownStatus = open.filter((task) => task.status !== "" && !task.hasOpenStatus);
  const statuses = [...new Set(withUnknownStatus.map(({ status }) => `"${oneLine(status, 40)}"`))];
  if (statuses.length > 0)
    warnings.push(
      `${name}: these statuses are taken as unfinished: ${listed(statuses)}. Leave out any task that is not.`,
    );
  const unknownNames = [...list.relations.unknownNames];
  if (unknownNames.length > 0)
    warnings.push(`${name}: nothing waits for ${listed(unknownNames)}, named as a dependency and not in the list.`);
  if (!list.hasTitles && open.length > 0)
    warnings.push(`${name} has no titles, so all the fields of a row are its task. To choose, call a column "Title".`);
  return warnings;
}

export function readRows(rows: Row[], name: string): Backlog {
  refuseTooManyEntries(rows.length, name);
  const keys = keysByField(new Set(rows.flatMap(({ fields }) => Object.keys(fields))));
  const tasks = rows.map((row) => new Task(row, keys));
  const list = new List(tasks, keys);
  const open = tasks.filter((task) => !task.skip && !list.relations.children.has(task));
  refuseTooManyUnits(open.length);
  const ranked = mostUrgentFirst(tasks, (task) => task.value("priority"));
  const items = withCopiesSkipped(ranked.map((task) => list.itemOf(task)));
  return {
    format: "records",
    idScope: list.isTracker ? "global" : "local",
    items: isTakenInTurn(keys) ? inTurnByGroup(items, tasks) : items,
    warnings: [...warningsFor(list, open, name), ...warningsOfFinishedRows(open, keys, name)],
  };
}
