// TAP, and the other form in which Node's runner prints the same tree of tests.
import {
  cleanName,
  joinTitles,
  type LineRules,
  type Outcome,
  type RunnerReader,
  type TestResult,
} from "../runner-reader.ts";

const NODE_FILE = /^(?:\S*\/)?(?:(?:tests?|__tests__)\/\S+|test|test-\S+|\S+[._-](?:test|spec))\.[cm]?[jt]s$/;
const DEEPEST = 100;

/**
 * Both forms give a group's result after those of its members, and indent the members further. The function that this
 * makes records a test, or else puts a group's name before those of its members.
 */
function tree(run: RunnerReader): (indent: number, name: string, result: Outcome) => TestResult | undefined {
  const open: { indent: number; first: number }[] = [];
  return (spaces, name, result) => {
    const indent = Math.min(spaces, DEEPEST);
    let first = run.tests.length;
    while ((open.at(-1)?.indent ?? -1) > indent) first = open.pop()?.first ?? first;
    if (open.at(-1)?.indent !== indent) open.push({ indent, first });
    if (indent === 0) open.length = 0;
    const members = run.tests.slice(Math.max(first, run.finished));
    if (members.length === 0) return run.add(name, result);
    for (const member of members) member.name = cleanName(joinTitles(name, member.name));
    if (result === "failed" && !members.some((member) => member.result === "failed")) run.otherFailure();
    return undefined;
  };
}

/** Node lists a file as one test if the file reported none of its own, or crashed. */
function markFile(run: RunnerReader, test: TestResult | undefined): void {
  if (!test || !NODE_FILE.test(test.name)) return;
  test.file = test.name;
  if (test.result !== "failed") return;
  test.failedToLoad = true;
  run.otherFailure();
}

export const tap: LineRules = (run) => {
  const place = tree(run);
  let planned: number | undefined;
  let points = 0;
  let last: TestResult | undefined;
  let comment = "";
  /** Tape names a test in a comment, and each point after it is one assertion. */
  let assertions: [test: string, TestResult][] = [];

  function close(plan: number): void {
    if (points < plan) run.otherFailure();
    run.finish();
    planned = undefined;
    points = 0;
  }

  function point(indent: string, not: string, number: string, text: string): void {
    const followsTap = run.isRunning || planned !== undefined || points > 0;
    // Other programs print "ok" too. A bare one counts only at the top level of TAP that has begun.
    const isBare = !number && !not && !text.startsWith("- ");
    if (isBare && (!followsTap || indent)) return;
    if (!followsTap && !indent && Number(number) > 1) return;
    if (planned !== undefined && !run.isRunning) run.start();
    const [name = "", directive] = text.replace(/^-(?: |$)/, "").split(/(?<!\\)# *(skip|todo)/i);
    const outcome = not ? "failed" : "passed";
    const title = name.replace(/ # time=.*/, "").replace(/\\([#\\])/g, "$1");
    last = place(indent.length, title, directive ? "skipped" : outcome);
    run.collectMessage(last);
    if (last && not && /"(before|after) (all|each)" hook/.test(name)) run.otherFailure();
    if (indent) return;
    if (run.previous.startsWith("# Subtest: ")) markFile(run, last);
    else if (last) assertions.push([comment, last]);
    if (++points === planned) close(points);
  }

  run.on(/^( *)(not )?ok(?: (\d+))?(?: (?![ \t])(.*))?$/, point);
  run.on(/^TAP version \d+$/, () => {
    run.start();
    planned = undefined;
    points = 0;
    assertions = [];
  });
  run.on(/^1\.\.(\d{1,9})(?: #.*)?$/, (plan) => {
    if (planned !== undefined && run.isRunning) close(planned);
    if (run.tests.length === run.finished) points = 0;
    if (points > 0 || plan === "0") close(Number(plan));
    else planned = Number(plan);
  });
  run.otherFailureAt(/^ *Bail out!/);
  run.on(/^ +type: 'suite'$/, () => {
    // A suite with no tests in it is no test.
    if (last?.result === "failed") run.otherFailure();
    else if (last && last === run.tests.at(-1) && run.isRunning) run.tests.pop();
  });
  run.on(/^ +location: '(.+):\d+:\d+'$/, (file) => {
    if (last) last.file = file;
  });
  run.on(/^ +(?:(?:error|message): (?:\|-?|(.*))|operator: .*)$/, (error) => run.collectMessage(last, error));
  run.ignore(/^ +(?:---|\.\.\.|(?:stack|code|name): .*|1\.\.\d+|# Subtest: .*)$/);
  run.on(/^# pass {2}\d+$/, () => {
    for (const [name, test] of assertions.splice(0)) test.name = cleanName(joinTitles(name, test.name));
  });
  run.on(/^# (\S.*)/, (text) => (comment = text));
};

export const node: LineRules = (run) => {
  const place = tree(run);
  let isRepeating = false;

  function point(indent: string, mark: string, name: string, directive: string): void {
    if (isRepeating && mark === "✖") {
      const test = run.failureWithoutMessage((full) => full === name || full.endsWith(` > ${name}`));
      if (test) test.file = /^test at (.+):\d+:\d+$/.exec(run.previous)?.[1];
      run.collectMessage(test);
      return;
    }
    isRepeating = false;
    const outcome = mark === "✖" ? "failed" : "passed";
    const test = place(indent.length, name, directive || mark === "﹣" ? "skipped" : outcome);
    if (!indent) markFile(run, test);
  }

  run.on(/^( *)([✔✖﹣⚠▶]) (.*) \([\d.]+ms\)( # .*)?$/, point);
  // A test that was cancelled before it began has no time.
  run.on(/^( *)(✖) (?!failing tests:$)(.*)()$/, point);
  run.on(/^ℹ duration_ms /, () => /^ℹ todo \d+$/.test(run.previous) && run.finish());
  run.on(/^✖ failing tests:$/, () => (isRepeating = true));
  run.on(/^(?:▶|>) /, () => (isRepeating = false));
  run.ignore(/^test at /);
};
