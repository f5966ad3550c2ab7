// Builds one binary, then runs the test files side by side against it: bun scripts/test.ts [FILE…]
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { basename, join } from "node:path";
import { build, ROOT } from "./build.ts";

// The tests spend much of their time waiting for processes, so there are more workers than cores.
const WORKERS = Math.min(2 * availableParallelism(), 16);

/** These start first, so that the run does not end with one of them going on alone. */
const SLOWEST = ["verification", "landing", "workers", "mishaps", "models", "field-cases", "backlog", "team"];

const folder = mkdtempSync(join(tmpdir(), "regulator-binary-"));
try {
  const outfile = process.env.REGULATOR_TEST_BINARY ?? join(folder, "regulator");
  if (!process.env.REGULATOR_TEST_BINARY) await build({ outfile });
  const timings = join(folder, "timings.json");
  const files = [...new Bun.Glob("test/*.test.ts").scanSync(ROOT)];
  const isSlow = (file: string): boolean => SLOWEST.includes(basename(file, ".test.ts"));
  await Bun.write(
    timings,
    JSON.stringify({ version: 1, files: Object.fromEntries(files.map((file) => [file, isSlow(file) ? 2 : 1])) }),
  );
  const flags = ["--timeout", "300000", `--parallel=${WORKERS}`, `--timings=${timings}`];
  const argv = [process.execPath, "test", ...flags, ...process.argv.slice(2)];
  const env = { ...process.env, REGULATOR_TEST_BINARY: outfile };
  process.exitCode = await Bun.spawn(argv, { env, stdio: ["inherit", "inherit", "inherit"] }).exited;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
