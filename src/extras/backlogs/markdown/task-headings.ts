// Which headings of a Markdown file are tasks.
import { isMost } from "../backlog.ts";
import { meansFinished, meansStep, meansTask, meansUnfinished } from "../words.ts";
import { areSpecKitTasks, numberingOf } from "./numbering.ts";
import { hasTasks, isTask, markOf, pathTo, type Section, tasksIn, titleOf, titleOfEntry } from "./section.ts";

/** Beside tasks that have boxes, this many other lists are checklists. More than that are tasks with no number. */
const MOST_CHECKLISTS = 2;

const wordBeforeNumber = (section: Section): string => numberingOf(titleOf(section))?.word ?? "";
const isCalledTask = (section: Section): boolean => meansTask(wordBeforeNumber(section));
const isCalledStep = (section: Section): boolean => meansStep(wordBeforeNumber(section));
const isWithin = (section: Section, tasks: Set<Section>): boolean => pathTo(section).some((outer) => tasks.has(outer));

/** In any language, steps are a word and a number that starts from 1 under each heading. */
function hasSteps({ entries }: Section): boolean {
  const [first, second] = entries.filter(isTask).map((entry) => numberingOf(titleOfEntry(entry)));
  return first?.digits === "1" && first.word !== "" && !meansTask(first.word) && second?.word === first.word;
}

/** The highest level that has two headings. What is above that level is the file's title. */
export function topLevelOf(sections: Section[]): number {
  const levels = sections.map(({ level }) => level);
  const repeated = [1, 2, 3, 4, 5, 6].find((level) => levels.indexOf(level) < levels.lastIndexOf(level));
  return repeated ?? levels.at(-1) ?? 0;
}

/** The outermost sections below the title that pass the test. */
function outermost(sections: Section[], test: (section: Section) => boolean): Set<Section> {
  const topLevel = topLevelOf(sections);
  const found = new Set<Section>();
  for (const section of sections)
    if (section.level >= topLevel && !isWithin(section, found) && test(section)) found.add(section);
  return found;
}

function unnumberedTasks(sections: Section[], numbered: Set<Section>): Set<Section> {
  const withBoxes = sections.filter(hasTasks);
  const others = withBoxes.filter((section) => !isWithin(section, numbered));
  const doNumberedHaveBoxes = others.length < withBoxes.length;
  if (!doNumberedHaveBoxes || others.length <= MOST_CHECKLISTS) return new Set();
  const aboveNumbered = new Set([...numbered].flatMap(({ above }) => above));
  return new Set(others.filter((section) => section.level > 0 && !aboveNumbered.has(section)));
}

/** The headings that are tasks, if the file is a plan of such tasks with their steps under them. */
export function taskHeadingsOf(sections: Section[]): Set<Section> | undefined {
  const boxes = tasksIn(sections);
  if (areSpecKitTasks(boxes.map(titleOfEntry))) return undefined;
  const holdMostBoxes = (tasks: Set<Section>): boolean =>
    isMost(tasksIn(sections.filter((section) => isWithin(section, tasks))).length, boxes.length);

  const calledTask = outermost(sections, isCalledTask);
  if (calledTask.size > 1 || holdMostBoxes(calledTask)) return calledTask.union(unnumberedTasks(sections, calledTask));
  const title = sections.find(({ level }) => level === 1);
  if (title && isCalledTask(title) && holdMostBoxes(new Set([title]))) return new Set([title]);
  const calledStep = outermost(sections, isCalledStep);
  if (calledStep.size > 1 && holdMostBoxes(calledStep)) return calledStep;
  const withSteps = outermost(sections, hasSteps);
  if (withSteps.size > 1 && holdMostBoxes(withSteps)) return withSteps;
  return boxes.length === 0 ? headingsWithBoxes(sections) : undefined;
}

/** A board may put a box on its columns, or only on what is done. Such boxes do not say which headings are tasks. */
function headingsWithBoxes(sections: Section[]): Set<Section> | undefined {
  const isColumn = (section: Section): boolean => {
    const name = titleOf(section).replace(/^\[.?\] /, "");
    return meansUnfinished(name) || meansFinished(name);
  };
  const boxed = outermost(sections, (section) => markOf(section) !== undefined && !isColumn(section));
  const levels = new Set([...boxed].map(({ level }) => level));
  const hasOpenBox = boxed.values().some((section) => markOf(section) === "");
  const areAllBoxed = sections.every((section) => boxed.has(section) || !levels.has(section.level));
  return boxed.size > 0 && (hasOpenBox || areAllBoxed) ? boxed : undefined;
}

/** Gives the heading of the task that a section is part of, if it is part of one. */
export type TaskOf = (section: Section) => Section | undefined;

/** For a plan whose tasks `taskHeadingsOf` has found. */
export function nearestOf(tasks: Set<Section>): TaskOf {
  return (section) => pathTo(section).findLast((outer) => tasks.has(outer));
}

/**
 * For `--per heading`. A section is part of the numbered task above it, or else of the nearest heading with boxes. In
 * a file that has neither, each heading of the top level is a task.
 */
export function anyHeadingIn(sections: Section[]): TaskOf {
  const topLevel = topLevelOf(sections);
  const numbered = outermost(sections, (section) => isCalledTask(section) || isCalledStep(section));
  // Criteria make a task of a heading, but not of the file's title.
  const hasBoxes = (section: Section): boolean =>
    section.level < topLevel ? hasTasks(section) : section.entries.length > 0;
  const withBoxes = new Set(sections.filter(hasBoxes));
  const tasks = withBoxes.size === 0 && numbered.size === 0 ? outermost(sections, () => true) : numbered;
  return (section) => {
    const path = [...section.above.filter(({ level }) => level >= topLevel), section];
    return path.find((outer) => tasks.has(outer)) ?? path.findLast((outer) => withBoxes.has(outer));
  };
}
