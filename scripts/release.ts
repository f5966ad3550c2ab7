// Builds every platform's binary, with checksums, licences and a parts list: bun scripts/release.ts [--outdir DIR]
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { $ } from "bun";
import lock from "../package-lock.json";
import { build, ROOT } from "./build.ts";
import { licencesOf } from "./licences.ts";
import { sbomOf } from "./sbom.ts";

const RUNTIMES = {
  "linux-x64": "@oven/bun-linux-x64",
  "linux-arm64": "@oven/bun-linux-aarch64",
  "darwin-x64": "@oven/bun-darwin-x64",
  "darwin-arm64": "@oven/bun-darwin-aarch64",
} as const;
type Platform = keyof typeof RUNTIMES;

const LICENCES = "THIRD-PARTY-LICENCES.txt";
const SBOM = "regulator.cdx.json";

/** Unpacks a platform's Bun into `folder`, once it is known to be the one that the lockfile names. */
async function fetchRuntime(platform: Platform, folder: string): Promise<string> {
  const name = RUNTIMES[platform];
  const { version, integrity } = lock.packages[`node_modules/${name}`];
  const tarball = join(folder, (await $`npm pack --silent ${name}@${version}`.cwd(folder).text()).trim());
  const found = `sha512-${Bun.CryptoHasher.hash("sha512", await Bun.file(tarball).bytes(), "base64")}`;
  if (found !== integrity) throw new Error(`${name}@${version} does not match its checksum in package-lock.json.`);
  await $`tar -xzf ${tarball} -C ${folder} package/bin/bun`;
  return join(folder, "package/bin/bun");
}

async function release(outdir: string): Promise<void> {
  mkdirSync(outdir, { recursive: true });
  const files: string[] = [];
  const modules: string[] = [];
  for (const platform of Object.keys(RUNTIMES) as Platform[]) {
    const folder = mkdtempSync(join(tmpdir(), "regulator-runtime-"));
    try {
      const cross = { target: `bun-${platform}` as const, executablePath: await fetchRuntime(platform, folder) };
      files.push(`regulator-${platform}`);
      modules.push(...(await build({ outfile: join(outdir, `regulator-${platform}`), cross })));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }
  await Bun.write(join(outdir, LICENCES), licencesOf(modules));
  await Bun.write(join(outdir, SBOM), sbomOf(modules));

  let sums = "";
  for (const name of [...files, LICENCES, SBOM]) {
    sums += `${Bun.CryptoHasher.hash("sha256", await Bun.file(join(outdir, name)).bytes(), "hex")}  ${name}\n`;
  }
  await Bun.write(join(outdir, "SHA256SUMS"), sums);
  console.log(`Wrote to ${outdir}:\n${sums}`);
}

const { values } = parseArgs({ options: { outdir: { type: "string", default: join(ROOT, "dist/release") } } });
await release(resolve(values.outdir));
