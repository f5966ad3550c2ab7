// A task that is put into a numbered plan changes the numbers below it, and so the ids. History keeps no unit's text,
// but a unit's id starts with the number that its task had.
import { firstLineOf, hasIdFromText, type Item, idFromText } from "../backlog.ts";
import { numberingOf } from "../markdown/numbering.ts";
import { meansStep, meansTask } from "../words.ts";

/** Such as `2.1` or `3b`. */
const NUMBER_IN_TEXT = /\d+(?:\.\d+)*[a-z]?/;
/** The same number in a slug, where it may run on into a number that starts the title. */
const NUMBER_IN_ID = /\d+(?:-\d+)*[a-z]?/;
const DIGESTS = /(-[0-9a-f]{6})+(\.[0-9a-f]{6})?$/;
/** A slug is cut short, and a longer number leaves less of its end. */
const SLUG_THAT_IS_KEPT = 20;

export const isNumbered = (item: Item): boolean =>
  hasIdFromText(item) && numberingOf(firstLineOf(item.objective)) !== undefined;

export const withoutNumber = (text: string): string => text.replace(NUMBER_IN_TEXT, "");

/** The same for all the ids that one line gets under different numbers. */
export const slugWithoutNumber = (id: string): string =>
  id.replace(DIGESTS, "").replace(NUMBER_IN_ID, "").slice(0, SLUG_THAT_IS_KEPT);

/** False for a title such as "Task 2", which says nothing of what the task is. */
export const hasWordsAfterNumber = ({ objective }: Item): boolean =>
  /\d.*\p{L}{2}/u.test(firstLineOf(objective).slice(0, 200));

/** False for `Node 22` or `BUG-7`, where another number may well mean another task. Spec Kit writes `T012`. */
export function isNumberOnlyAPlace({ objective }: Item): boolean {
  const word = numberingOf(firstLineOf(objective))?.word ?? "";
  return word === "" || word === "t" || word === "phase" || (word !== "ticket" && meansTask(word)) || meansStep(word);
}

/** The item with the number that would have given it this unit's id. Undefined if no other number would have. */
export function asNumberedFor(unitId: string, item: Item): Item | undefined {
  if (unitId.startsWith(item.id) || !isNumbered(item)) return undefined;
  const parts = NUMBER_IN_ID.exec(unitId)?.[0].split("-") ?? [];
  for (let length = 1; length <= parts.length; length++) {
    const objective = item.objective.replace(NUMBER_IN_TEXT, parts.slice(0, length).join("."));
    const id = idFromText(firstLineOf(objective));
    if (unitId.startsWith(id)) return { ...item, id, objective };
  }
  return undefined;
}
