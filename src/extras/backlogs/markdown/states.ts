// What a task's own entry or heading says about its state.
import { passedOver, type Skip, setAside, TICKED, unwanted } from "../skip.ts";
import { meansFinished, skipForStatus, TICK } from "../words.ts";
import { type Entry, hasKirosMark, isTicked, markOf, type Section, titleOf, titleOfEntry } from "./section.ts";

/** Such as `**Status:** Done`. */
const STATUS_LINE = /^[^\w\n]{0,8}status[*_ ]{0,4}:[* ]*(.*)/im;
/** Kiro puts a star after the box of an optional task, or after its number. */
const OPTIONAL = /^\\?\*( |\d[^*]*$)|^[\d.]+\\?\* /;
/** All that comes before a title's words, such as `✅ Task 3: `. */
const BEFORE_WORDS = /^\P{L}*(\p{L}+[ -]?\d\P{L}*)?/u;
/** `(done)`, `[done]` or ` - done` at the end of a title. */
const SUFFIX = /[([]([^()[\]]+)[)\]]\W*$| [-–—] ([^-–—]+)$/;

function skipForStatusLineIn(text: string): Skip | undefined {
  const status = STATUS_LINE.exec(text)?.[1] ?? "";
  const firstWord = /\p{L}+/u.exec(status)?.[0] ?? "";
  return skipForStatus(status) ?? skipForStatus(firstWord);
}

/** `~~old~~ → new` is a task whose wording was changed. */
function isStruckOut(title: string): boolean {
  const start = /^(?:([\w.-]+) )?~~/.exec(title);
  if (!start || /~~ *(→|->|=>)/.test(title)) return false;
  // Only a number, such as `2.1` or `BUG-7`, may stand before what is struck out.
  const [, firstWord] = start;
  return firstWord === undefined || /\d/.test(firstWord.slice(firstWord.lastIndexOf("-") + 1));
}

/** Outside a plan of Kiro's, a mark other than a tick has no fixed meaning, so its task is set aside. */
export function skipForEntry(entry: Entry, isKiroPlan: boolean): Skip | undefined {
  const title = titleOfEntry(entry);
  if (entry.isCriterion) return passedOver("a criterion");
  if (isTicked(entry)) return TICKED;
  if (OPTIONAL.test(title)) return unwanted("optional");
  if (isStruckOut(title)) return unwanted("struck out");
  // A box gives the state itself. A status line under a box may describe the data that the task is about.
  if (!entry.isBox) return skipForStatusLineIn(entry.lines.slice(1).join("\n"));
  if (entry.mark === "" || (isKiroPlan && hasKirosMark(entry.mark, title))) return undefined;
  return setAside(`marked [${entry.mark}]`);
}

/** A tick counts before the title's words or after them. In "Show a ✓ beside each row" it does not. */
function hasTick(title: string): boolean {
  if (TICK.test(BEFORE_WORDS.exec(title)?.[0] ?? "")) return true;
  const afterLastTick = title.split(TICK).slice(1).at(-1);
  if (afterLastTick === undefined) return false;
  return !/\p{L}/u.test(afterLastTick) || skipForStatus(afterLastTick) !== undefined;
}

/** A heading may have a box, a tick, a line through it, a status at its end, or a status line soon after it. */
export function skipForHeading(section: Section): Skip | undefined {
  const title = titleOf(section);
  const mark = markOf(section) ?? "";
  if (isTicked({ mark }) || hasTick(title)) return TICKED;
  if (mark !== "") return setAside(`marked [${mark}]`);
  if (/^~~.*~~/.test(title)) return unwanted("struck out");
  const [, inBrackets, afterDash] = SUFFIX.exec(title) ?? [];
  const suffix = inBrackets ?? afterDash ?? "";
  // "(review)" may be part of the title, and "(REVIEW)" is a status.
  const isStatusInCapitals = suffix === suffix.toUpperCase() && skipForStatus(suffix) !== undefined;
  if (meansFinished(suffix) || isStatusInCapitals) return skipForStatus(suffix.trim());
  const proseBeforeCode = section.prose.slice(0, 400).replace(/(```|~~~).*/s, "");
  return skipForStatusLineIn(proseBeforeCode);
}
