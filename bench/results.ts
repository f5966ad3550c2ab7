// Reading and judging a large suite's results. Each size runs in a process of its own, so that its memory is its own.
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compare, talliesOf } from "../src/gates/verdict.ts";
import { openResults } from "../src/kernel/results/index.ts";
import type { Run } from "../src/protocol/runs.ts";
import { Capture } from "../src/system/capture.ts";
import { amount, type Measure, medians, ratio } from "./figures.ts";

const BATCH = 500;
const FORMS = ["TAP", "JUnit XML"];

/** One run in which every hundredth test fails. */
function read(dir: string, form: string, size: number): Run {
  const reader = openResults(dir, ["report.xml"]);
  const capture = new Capture((text) => text, { onLine: (line) => reader.line(line) });
  const isTap = form === "TAP";
  const write = (text: string): void =>
    isTap ? capture.write(Buffer.from(text)) : writeFileSync(join(dir, "report.xml"), text, { flag: "a" });
  function entry(number: number): string {
    const [name, fails] = [`adds up the lines of order ${number}`, number % 100 === 0];
    if (isTap)
      return `# Subtest: ${name}\n${fails ? "not " : ""}ok ${number} - ${name}\n  ---\n  duration_ms: 1\n  ...\n`;
    return `<testcase classname="shop.Orders" name="${name}">${fails ? '<failure message="wrong"/>' : ""}</testcase>\n`;
  }
  write(isTap ? "TAP version 13\n" : "<testsuite>");
  for (let done = 0; done < size; done += BATCH)
    write(Array.from({ length: BATCH }, (_, at) => entry(done + at + 1)).join(""));
  write(isTap ? `1..${size}\n` : "</testsuite>");
  capture.end();
  const { counts, tests } = reader.end();
  if (tests.length !== size) throw new Error(`${tests.length} of ${size} results were read.`);
  return { result: "fail", exitCode: 1, counts, tests, failing: [], output: "", durationMs: 0 };
}

export const results: Measure = async () => {
  const figures = [];
  for (const form of FORMS) {
    let mostMb = 0;
    const timed = (size: number) => async (): Promise<number> => {
      // Through a shell that stays, since a child's peak starts from the size of the process that spawned it.
      const command = [process.execPath, import.meta.path, form, `${size}`];
      const { ms, mb } = await Bun.$`sh -c '"$@"; exit' sh ${command}`.json();
      mostMb = Math.max(mostMb, mb);
      return ms;
    };
    const [large = 0, small = 0] = await medians(3, timed(100_000), timed(10_000));
    figures.push(
      ratio(`Reading and judging 100,000 results in ${form}, against 10,000`, large, small, 12),
      amount("The same, peak memory", mostMb, 200, " MB"),
    );
  }
  return figures;
};

if (import.meta.main) {
  const [form = "", size] = process.argv.slice(2);
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "regulator-bench-")));
  const start = performance.now();
  const base = talliesOf([read(dir, form, Number(size))]);
  const own = talliesOf([read(dir, form, Number(size))]);
  compare(base, own, own);
  console.log(JSON.stringify({ ms: performance.now() - start, mb: process.resourceUsage().maxRSS / 1000 }));
  rmSync(dir, { recursive: true });
}
