// One row, read as a task by what its fields mean.
import { isObject } from "../../../protocol/schema.ts";
import { clip } from "../../../protocol/text.ts";
import type { Field, KeysByField } from "../field-names.ts";
import { asList, asText, type PlacedFields } from "../fields.ts";
import { isOver, passedOver, type Skip, TICKED } from "../skip.ts";
import { folded, isOpenStatus, skipForStatus, wordSet } from "../words.ts";

/** A row of a table, or a record of a list in JSON or YAML. */
export interface Row extends PlacedFields {
  /** The record that it is nested in. */
  parent?: Row;
  /** The name of the list that holds it, such as `todo`, which stands in for a status. */
  column?: string;
  /** What the heading above its table says. */
  skip?: Skip;
}

/** A record with more fields than this is a tracker's, and its unknown fields are bookkeeping. */
const MOST_FIELDS_SHOWN = 20;
const LONGEST_FIELD = 4000;
const EPIC = wordSet("epic, épica, épico, initiative, эпик, エピック, 에픽");
/** These say where a card is on a board, and a card need not be moved when it is finished. */
const PLACE_ON_BOARD = wordSet("column, section/column, list");
const YES = /^(true|y(es)?|x|1|100 ?%|ja|oui|s[ií]m?|да|是)$/i;
/** Such as `2027-01-05`, `5/Jan/27`, `Tue Jan 5`, `January 5, 2027` or `2027`. */
const DATE = /^\d+[-/.]\w+[-/.]\d|^\w{3} \w{3} \d|^\w{3,9} \d{1,2},? \d{4}|^\d{4}$/i;
const NO_REFERENCE = /^(|none|null|n\/a|[-–—])$/i;

/** Like `asText`, but a value with a structure of its own is written as YAML. */
function fullTextOf(value: unknown): string {
  const isFlat = asList(value).every((entry) => !isObject(entry) && !Array.isArray(entry));
  return asText(isFlat ? value : Bun.YAML.stringify(value, null, 2));
}

/** Anything else, such as `50%` or `not yet`, leaves the task open. */
function meansYes(value: unknown): boolean {
  const text = asText(value);
  return value === true || YES.test(text) || DATE.test(text) || isOver(skipForStatus(text));
}

const isFilled = (value: unknown): boolean => value !== undefined && value !== null && value !== "";

export class Task {
  readonly title: string;
  /** Empty if the row has none. */
  readonly id: string;

  constructor(
    readonly row: Row,
    private readonly keys: KeysByField,
  ) {
    this.title = this.text("title");
    const issueNumber = /\/issues\/(\d+)$/.exec(this.text("url"))?.[1];
    this.id = issueNumber ? `issue-${issueNumber}` : this.text("id").replace(/^#/, "");
  }

  private filledKeyOf(field: Field): string | undefined {
    return this.keys[field].find((key) => isFilled(this.row.fields[key]));
  }

  value(field: Field): unknown {
    const key = this.filledKeyOf(field);
    return key === undefined ? undefined : this.row.fields[key];
  }

  text(field: Field): string {
    return asText(this.value(field));
  }

  /** The ids, titles or labels under every key that holds the field. */
  namesIn(field: Field): string[] {
    const values = this.keys[field].flatMap((key) => asList(this.row.fields[key]));
    return values.map(asText).filter((text) => !NO_REFERENCE.test(text));
  }

  /** Empty if the row has none. */
  get status(): string {
    const own = this.text("status");
    return own === "" ? (this.row.column ?? "") : own;
  }

  get hasOpenStatus(): boolean {
    return isOpenStatus(this.status) || isOpenStatus(this.text("category"));
  }

  /** False if the row has no status, or only a place on a board. */
  get statesStatus(): boolean {
    const key = this.filledKeyOf("status");
    return key === undefined ? this.row.column !== undefined : !PLACE_ON_BOARD.has(folded(key));
  }

  /** The key of the field that says the task has ended, if one does. */
  get endedKey(): string | undefined {
    return this.keys.ended.find((key) => meansYes(this.row.fields[key]));
  }

  get type(): string {
    return folded(this.text("type"));
  }

  get isEpic(): boolean {
    if (this.type !== "") return EPIC.has(this.type);
    // A forge has no types, so a label or the title's first word stands in.
    const firstWord = /\p{L}+/u.exec(this.title)?.[0] ?? "";
    const labels = this.namesIn("labels").flatMap((text) => text.split(/[,;:]/));
    return [firstWord, ...labels].some((word) => EPIC.has(folded(word)));
  }

  /** What the row's own fields say. */
  get skip(): Skip | undefined {
    const { fields } = this.row;
    const byStatus = this.row.skip ?? skipForStatus(this.status);
    if (byStatus) return byStatus;
    // A board's own status may lag behind the state of its issue, which is in another column.
    const byOtherStatus = this.keys.status.map((key) => skipForStatus(asText(fields[key]))).find(isOver);
    if (byOtherStatus) return byOtherStatus;
    if (meansYes(this.value("done")) || isOver(skipForStatus(this.text("category")))) return TICKED;
    const { endedKey } = this;
    if (endedKey === undefined) return undefined;
    // An issue that was reopened may keep the date on which it was resolved. An archived one keeps its last status.
    if (this.statesStatus && this.hasOpenStatus && folded(endedKey) !== "archived") return undefined;
    return passedOver(endedKey.toLowerCase());
  }

  /** The paragraphs of the objective after the title. */
  get details(): string[] {
    const descriptions = this.keys.description.map((key) => fullTextOf(this.row.fields[key]));
    const labelled = (label: string, field: Field): string => {
      const text = fullTextOf(this.value(field));
      return text === "" ? "" : `${label}:\n${text}`;
    };
    const rest = [
      labelled("Design", "design"),
      labelled("Acceptance criteria", "criteria"),
      labelled("Steps", "steps"),
    ];
    return [...descriptions, ...rest].filter((text) => text !== "");
  }

  /** A line for each field that is not used here, since it may mean something to the agent. */
  get otherFields(): string {
    const entries = Object.entries(this.row.fields);
    if (entries.length > MOST_FIELDS_SHOWN) return "";
    // The team, the labels and any second title are shown too.
    const usedKeys = { ...this.keys, title: [this.filledKeyOf("title")], team: [], labels: [] };
    const used = new Set(Object.values(usedKeys).flat());
    const lines = entries.flatMap(([key, value]) => {
      const text = used.has(key) ? "" : fullTextOf(value);
      return text === "" ? [] : `${key}: ${clip(text, LONGEST_FIELD)}`;
    });
    return lines.join("\n");
  }
}
