// Builds one binary, then runs the test files side by side against it: bun scripts/test.ts [FILE…]
import { mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "./build.ts";

// The tests spend much of their time waiting for processes, so there are more workers than cores.
const WORKERS = Math.min(2 * availableParallelism(), 16);

const folder = mkdtempSync(join(tmpdir(), "regulator-binary-"));
try {
  const outfile = process.env.REGULATOR_TEST_BINARY ?? join(folder, "regulator");
  if (!process.env.REGULATOR_TEST_BINARY) await build({ outfile });
  const argv = [process.execPath, "test", "--timeout", "300000", `--parallel=${WORKERS}`, ...process.argv.slice(2)];
  const env = { ...process.env, REGULATOR_TEST_BINARY: outfile };
  process.exitCode = await Bun.spawn(argv, { env, stdio: ["inherit", "inherit", "inherit"] }).exited;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
