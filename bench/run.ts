// Builds the binary and measures it: npm run bench [-- NAME…]. Exits 1 if a figure misses its target.
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, cpus, tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "../scripts/build.ts";
import { MEASURES } from "./measures.ts";

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(MEASURES);
const folder = mkdtempSync(join(tmpdir(), "regulator-bench-"));
const binary = join(folder, "regulator");
try {
  await build({ outfile: binary });
  console.log(
    `${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform}, Bun ${Bun.version}. The model is scripted.\n`,
  );
  console.log("| What | Measured | Baseline | Result | Target |\n| --- | --- | --- | --- | --- |");
  for (const name of names) {
    const measure = MEASURES[name];
    if (!measure) throw new Error(`There is no measure "${name}". Choose from: ${Object.keys(MEASURES).join(", ")}`);
    for (const { what, measured, baseline, value, limit, unit = "×" } of await measure(binary)) {
      const result = `${Number(value.toPrecision(unit === "×" && value > 1 ? 4 : 3))}${unit}${value > limit ? ", missed" : ""}`;
      console.log(`| ${what} | ${measured} | ${baseline} | ${result} | ≤ ${limit}${unit} |`);
      if (value > limit) process.exitCode = 1;
    }
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
