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

/** The binary under test. `npm test` has built it; a bare `bun test` builds it when the first file imports this. */
export const BINARY = prebuilt ? resolve(prebuilt) : build();
