import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { leftovers } from "./preload.ts";

function build() {
  const folder = mkdtempSync(join(tmpdir(), "regulator-binary-"));
  leftovers.push(folder);
  const outfile = join(folder, "regulator");
  const script = join(import.meta.dir, "../../scripts/build.ts");
  const { success, stderr } = Bun.spawnSync([process.execPath, script, "--outfile", outfile]);
  if (!success) throw new Error(`The build failed:\n${stderr}`);
  return outfile;
}

const prebuilt = process.env.REGULATOR_TEST_BINARY;

/** The binary under test. Test files share one process, so it is built once, when the first of them imports it. */
export const BINARY = prebuilt ? resolve(prebuilt) : build();
