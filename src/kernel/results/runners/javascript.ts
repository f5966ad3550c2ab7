import { joinTitles, type LineRules, MESSAGE_LINE, type Outcome, type TestResult } from "../runner-reader.ts";

const MARKS: Record<string, Outcome> = { "✓": "passed", "✔": "passed", "✕": "failed", "×": "failed", "✗": "failed" };
const outcomeOf = (mark: string): Outcome => MARKS[mark] ?? "skipped";

/** The titles above a test, in a list that indents each level by two spaces. */
function outline(): { above(indent: string): string[]; enter(indent: string, title: string): unknown } {
  const titles: string[] = [];
  const above = (indent: string): string[] => titles.slice(0, indent.length / 2 - 1);
  return { above, enter: (indent: string, title: string) => titles.splice(0, Infinity, ...above(indent), title) };
}

export const jest: LineRules = (run) => {
  const { above, enter } = outline();
  let file = "";
  let isListing = false;
  run.on(/^ ?(?:PASS|FAIL) +(?:.* )?(\S+\.\w+)(?: \(.*\))?$/, (path) => {
    file = path;
    isListing = true;
  });
  // Older versions count a suite's skipped tests instead of naming them, and write a time with no space: (3ms).
  run.ignore(/^ +○ skipped \d+ tests?$/);
  run.on(/^((?: {2})+)([✓✕○✎]) (?:(?<=○ )skipped |(?<=✎ )todo )?(.*?)(?: \([\d.]+ ?m?s\))?$/, (indent, mark, name) => {
    if (!file) return;
    run.isRunning = true;
    run.add(joinTitles(file, ...above(indent), name), outcomeOf(mark), file);
  });
  run.on(/^ {2}● Test suite failed to run$/, () => run.otherFailure(file, file));
  run.otherFailureAt(/^Jest: .*threshold/);
  run.on(/^ {2}● (?:Console$|Cannot log after|process\.exit called)/, () => (isListing = false));
  run.on(/^ {2}● (.+)/, (name) => {
    isListing = false;
    if (file) run.collectMessage(run.failure(joinTitles(file, ...name.split(" › ")), file));
  });
  run.on(/^((?: {2})+)(\S.*)/, (indent, title) => (isListing ? enter(indent, title) : MESSAGE_LINE));
  run.on(
    /^Test Suites: (?:\d+ failed, )?(?:(\d+) skipped, )?(?:\d+ passed, )?(\d+) of (\d+) total$/,
    (skipped, ran, all) => {
      if (Number(ran) + Number(skipped) < Number(all)) run.otherFailure();
    },
  );
  run.ignore(/^Test Suites: /);
  run.on(/^Tests: +((?:\d+ [a-z]+, )*\d+ total)$|^(No tests) found, exiting with code/, (list, none) => {
    run.finish(list || none);
    file = "";
  });
};

export const vitest: LineRules = (run) => {
  const fileOf = (name: string): string | undefined => /(\S+) > /.exec(name)?.[1];
  let isListingTests = false;
  run.startsAt(/^ RUN {2}v\d+\.\S+ /);
  run.on(
    /^ ([✓×↓□]) +(\S.*? > .*?)(?: \d+ms)?(?: \((?:retry|repeat) x\d+\))*(?: \d+ MB heap used)?((?<=^ ↓.*) \[.*\])?$/,
    (mark, name) => {
      if (run.isRunning) run.add(name, outcomeOf(mark), fileOf(name));
    },
  );
  run.otherFailureAt(/^⎯+ (?:Failed Suites|Unhandled Errors?|Startup Error) |^ERROR: Coverage for /);
  run.on(/^⎯+ Failed Tests /, () => (isListingTests = true));
  run.on(/^ FAIL {2}(.+?)(?: \[ (\S+) \])?$/, (name, file) => {
    if (isListingTests) run.collectMessage(run.failure(name, fileOf(name)));
    else if (run.isRunning) run.otherFailure(name, file || fileOf(name));
  });
  run.ignore(/^⎯/);
  run.on(
    /^ +Tests {2}(no tests|\d+ [a-z\d |]+?)(?: \((\d+)\))?$|^No test files found, exiting with code/,
    (list, all) => {
      const ended = (list.match(/\d+/g) ?? []).reduce((total, count) => total + Number(count), 0);
      if (ended < Number(all)) run.otherFailure();
      run.finish(list);
      isListingTests = false;
    },
  );
};

export const bun: LineRules = (run) => {
  const WORDS: Record<string, Outcome> = { "(pass)": "passed", "(fail)": "failed" };
  let file = "";
  let error: string | undefined;
  let totals: string[] = [];
  run.startsAt(/^bun test v\d/);
  run.on(/^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$/, (path) => (file = path));
  // What follows repeats tests that were listed under their files.
  run.on(/^\d+ tests? (?:skipped|todo|failed):$/, () => (file = ""));
  run.on(/^(\((?:pass|fail|skip|todo)\)|[✓✗»✎]) (.*?)(?: \(attempt \d+\))?(?: \[[\d.]+m?s\])?$/, (mark, name) => {
    if (file) run.collectMessage(run.add(joinTitles(file, name), WORDS[mark] ?? outcomeOf(mark), file), error);
    error = undefined;
  });
  run.on(/^# Unhandled error between tests$/, () => run.otherFailure(file, file));
  run.endsAt(/^No tests found!$|^error: 0 test files matching /);
  run.on(/^(\w*[eE]rror: .*|Expected.*|Received.*)/, (line) => (error = `${error ?? ""}\n${line}`.slice(0, 1000)));
  run.on(/^ *(\d+ (?:pass|fail|skip|todo))$/, (count) => {
    // The totals are a line each, and start with the passes.
    totals = count.endsWith("pass") ? [count] : [...totals.slice(0, 3), count];
  });
  run.on(/^Ran \d+ tests? across \d+ files?\./, () => run.finish(totals.splice(0).join()));
  run.ignore(/^/);
};

export const mocha: LineRules = (run) => {
  const { above, enter } = outline();
  /** The list numbers each failure, and the details after the totals repeat the number. */
  const numbered = new Map<string, TestResult>();
  let failuresLeft = 0;
  let isInSuite = false;
  /** A failure's details begin with a line for each of its titles, and a colon. */
  let heading: { number: string; titles: string[] } | undefined;
  let explained: TestResult | undefined;

  function readHeading({ number, titles }: NonNullable<typeof heading>, title: string): void {
    titles.push(title.replace(/:$/, ""));
    const isComplete = title.endsWith(":") || titles.length > 20;
    heading = isComplete ? undefined : { number, titles };
    if (!isComplete) return;
    failuresLeft--;
    const name = joinTitles(...titles);
    if (/"(before|after) (all|each)" hook|Uncaught error outside test suite/.test(name)) run.otherFailure();
    explained = numbered.get(number) ?? run.addAfterTotals(name);
    numbered.delete(number);
    run.collectMessage(explained);
  }

  function readLine(indent: string, number: string, mark: string, text: string): unknown {
    if (failuresLeft > 0 && number && indent.length === 2) return readHeading({ number, titles: [] }, text);
    if (heading) return readHeading(heading, text);
    // The list shares its lines with whatever the tests print.
    const fitsOutline = indent.length % 2 === 0 && above(indent).length >= indent.length / 2 - 1;
    if (failuresLeft > 0 || !fitsOutline) return MESSAGE_LINE;
    const name = joinTitles(...above(indent), text.replace(/ \(\d+ms\)$/, ""));
    if (indent.length === 2 && (mark || number)) isInSuite = false;
    if (mark) return run.add(name, outcomeOf(mark));
    if (number) return numbered.set(number, run.add(name, "failed"));
    // Mocha prints a blank line after each outermost suite. Inside one, any other line at that depth is the product's.
    const isPrinted = indent.length === 2 && isInSuite && !run.followsBlank;
    if (indent.length === 2) isInSuite = true;
    if (!isPrinted && !/^at |[,{[]$/.test(text)) enter(indent, text);
    return MESSAGE_LINE;
  }

  run.on(/^ {2}(\d+ passing) \(\d+m?[smh]\)$|^Error: No test files found/, (list) => {
    run.finish(list);
    failuresLeft = 0;
    isInSuite = false;
    heading = undefined;
  });
  run.on(/^ {2}(\d+) (pending|failing)$/, (count, word) => {
    if (!/\d (?:passing \(\w+\)|pending)$/.test(run.previous)) return;
    run.finish(`${count} ${word}`);
    if (word === "failing") failuresLeft = Number(count);
  });
  run.on(/^ +at Context\.\S+ \((?:file:\/\/)?(.+):\d+:\d+\)$/, (file) => {
    if (explained) explained.file ??= file;
  });
  run.on(/^( {2,40})(?:(\d+)\) |([✓✔-]) )?(\S.*)/, readLine);
};

export const ava: LineRules = (run) => {
  /** A failure is first listed with its message straight after its title. The title alone heads its details. */
  let untitled: TestResult[] = [];
  run.on(/^ {2}✔ (\[expected fail\] )?(.*?)(?: \([\dms. ]+\))?$/, (known, name) =>
    run.add(name, known ? "skipped" : "passed"),
  );
  run.on(/^ {2}- \[(?:skip|todo)\] (.*)/, (name) => run.add(name, "skipped"));
  run.on(/^ {2}✘ \[fail\]: (.*)/, (text) => (untitled = [...untitled.slice(-50), run.add(text, "failed")]));
  run.endsAt(/^ {2}(\d+ (?:tests? (?:passed|failed|skipped|todo)|known failures?))$/);
  run.otherFailureAt(/^ {2}\d+ (?:uncaught exception|unhandled rejection|hooks? failed|tests? remained pending)/);
  run.ignore(/^ {2}─$/);
  run.on(/^ {2}(\S.*)/, (title) => {
    const [next] = untitled;
    if (!next || !`${next.name} `.startsWith(`${title} `)) return MESSAGE_LINE;
    next.name = title;
    return run.collectMessage(untitled.shift());
  });
};

export const playwright: LineRules = (run) => {
  let section = "";
  run.startsAt(/^Running \d+ tests? using \d+ workers?/);
  run.on(/^ {2}(\d+) (passed|failed|skipped|flaky|did not run|interrupted)(?: \(.*\))?$/, (count, word) => {
    if (run.isRunning || run.isLatest) run.finish(`${count} ${word}`);
    section = word;
  });
  run.otherFailureAt(/^ {2}\d+ errors? (?:was|were) not a part of any test/);
  run.on(/^ {4}(\[.*?\] › )?(\S+):\d+:\d+ › (.*?)(?: ─*)?$/, (project, file, name) => {
    if (section === "failed") run.addAfterTotals(`${project}${file} › ${name}`, file);
  });
};

export const jasmine: LineRules = (run) => {
  let section = "";
  run.on(/^(Failures|Pending):$/, (name) => (section = name));
  run.on(/^\d+\) (.+)/, (name) => {
    if (section === "Failures") run.collectMessage(run.add(name, "failed"));
  });
  run.otherFailureAt(/^Suite error: /);
  run.endsAt(/^(\d+ specs?, \d+ failures?(?:, \d+ pending specs?)?)$|^No specs found$/);
};
