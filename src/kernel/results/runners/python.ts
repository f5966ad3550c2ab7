import { type LineRules, MESSAGE_LINE, type Outcome, type TestResult } from "../runner-reader.ts";

const ID = String.raw`[^\s:][^:]*::[^\s[]+(?:\[.*?\])?`;
const WORD = "PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|SUBFAILED";
/** After its word, a result may have a reason, and the progress or the time. */
const RESULT = String.raw`(${WORD})(?: *[([].*[)\]])?(?: +[\d.]+[mu]?s)?$`;
const TOTAL = String.raw`\d+ (?:(?:subtests )?(?:x?passed|x?failed|skipped)|deselected|errors?|warnings?|rerun)`;

const PYTEST = {
  start: /^=+ test session starts =+$/,
  end: RegExp(String.raw`^(=+ )?(no tests ran|${TOTAL}(?:, ${TOTAL})*|.* collected.*) in \d+\.\d+ ?s`),
  summary: RegExp(String.raw`^(?:FAILED|ERROR|SUBFAILED.*?[)\]]) (${ID})(?: - (.*))?$`),
  parallel: RegExp(String.raw`^\[gw\d+\] (?:\[.*?\] )?(${WORD}) (${ID})$`),
  /** Tried before `test`, which would end an id at a `] ` inside its parameters. */
  testWithResult: RegExp(String.raw`^(${ID}) (?:<- \S+ )?${RESULT}`),
  test: RegExp(`^(${ID})(?: (?:.*?${RESULT}|.*)|$)`),
  result: RegExp(`^${RESULT}`),
};

export const pytest: LineRules = (run) => {
  /** How many runs are open. A test's output may hold a whole run of pytest, which does not count. */
  let depth = 0;
  let section = "";
  /** The test whose result is still to come, since its own output got in between. */
  let current = "";
  let explained: TestResult | undefined;
  const fileOf = (id: string): string | undefined => id.split("::")[0];

  function record(id: string, word: string): void {
    current = word ? "" : id;
    if (!id || !word || depth > 1 || section) return;
    const outcome: Outcome = /FAILED|ERROR/.test(word) ? "failed" : "skipped";
    run.add(id, word === "PASSED" ? "passed" : outcome, fileOf(id));
  }

  function end(frame: string, list: string): void {
    // A run that began with a heading ends with one.
    if (depth > 0 && !frame) return;
    depth = Math.max(0, depth - 1);
    if (depth === 0) run.finish(list.replace(/\d+ subtests passed/, "") || "none");
    section = "";
  }

  run.on(PYTEST.start, () => {
    if (depth === 0) run.start();
    depth++;
  });
  run.on(PYTEST.end, end);
  run.on(/^=+ (FAILURES|ERRORS|PASSES|warnings summary|short test summary info) =+$/, (name) => (section = name));
  run.on(/^_+ ERROR collecting (.+?) _+$|^ERROR (\S+\.py)(?: - .*)?$/, (inHeading, inSummary) => {
    const file = inHeading || inSummary;
    if (depth <= 1) run.otherFailure(file, file);
  });
  run.on(PYTEST.summary, (id, message) => {
    const test = depth > 1 ? undefined : run.failure(id, fileOf(id));
    if (test && message) test.message ??= message;
  });
  run.on(/^!+ (?:Interrupted|stopping after|Keyboard|_pytest|xdist)|^INTERNALERROR>|^FAIL Required test cov/, () => {
    if (depth <= 1) run.otherFailure();
  });
  run.on(
    /^_+ (?:ERROR at \w+ of )?(.+?) _+$/,
    (title) =>
      (explained = run.failureWithoutMessage((id) => id.replaceAll("::", ".").endsWith(`.${title}`)) ?? explained),
  );
  run.on(/^E {3}(.*)/, (line) => (explained?.message ? MESSAGE_LINE : run.collectMessage(explained, line)));
  run.on(PYTEST.parallel, (word, id) => record(id, word));
  run.on(PYTEST.result, (word) => record(current, word));
  for (const line of [PYTEST.testWithResult, PYTEST.test])
    run.on(line, (id, word) => run.isRunning && record(id, word));
  run.ignore(/^/);
};

export const unittest: LineRules = (run) => {
  let current = "";
  /** Before Python 3.11, the part in brackets stops at the class. */
  const nameOf = (method: string, place: string): string =>
    place.endsWith(`.${method}`) ? place : `${place}.${method}`;
  const fileOf = (name: string): string => `${name.split(".").slice(0, -2).join("/")}.py`;

  function record(word: string): void {
    if (current && word) run.add(current, word === "ok" ? "passed" : "skipped", fileOf(current));
    if (word) current = "";
  }

  run.on(/^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)/, (method, place) => {
    if (!/^={70}$/.test(run.previous)) return;
    const name = nameOf(method, place);
    if (/^unittest\.loader\.|\.(setUp|tearDown)(Class|Module)$/.test(name)) run.otherFailure();
    const test = run.add(name, "failed", fileOf(name));
    if (name.startsWith("unittest.loader.")) test.failedToLoad = true;
    current = "";
  });
  run.on(/^(\w+) \(([\w.]+)\)(?: \.\.\.(?: (ok$|skipped |expected failure$)|.*)|$)/, (method, place, word) => {
    current = nameOf(method, place);
    record(word);
  });
  run.on(/(?:^| \.\.\. )(ok$|skipped ['"]|expected failure$)/, record);
  run.on(/^([\w.]*(?:Error|Exception)\b.*)/, (line) => run.collectMessage(run.tests.at(-1), line));
  run.ignore(/^[=-]{70}$/);
  run.on(/^(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$/, (list) => {
    const [ran] = /^Ran \d+ tests?(?= in [\d.]+s$)/.exec(run.previous) ?? [];
    if (ran) run.finish(`${ran},${list}`);
  });
};
