// A CycloneDX 1.6 list of what a binary holds: Bun's runtime, and each package that some bundled module came from.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import manifest from "../package.json";
import lock from "../package-lock.json";
import { packagesOf } from "./licences.ts";

const locked: Record<string, { version?: string; integrity?: string }> = lock.packages;

function componentOf(folder: string) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const purl = `pkg:npm/${name.replace("@", "%40")}@${version}`;
  const integrity = locked[folder.slice(folder.indexOf("node_modules/"))]?.integrity;
  const digest = integrity?.startsWith("sha512-") && Buffer.from(integrity.slice("sha512-".length), "base64");
  return {
    type: "library",
    "bom-ref": purl,
    name,
    version,
    purl,
    ...(typeof license === "string" && { licenses: [{ license: { name: license } }] }),
    ...(digest && { hashes: [{ alg: "SHA-512", content: digest.toString("hex") }] }),
  };
}

/** It has no date and no serial number, so that one commit always gives the same file. */
export function sbomOf(modules: string[]): string {
  const packages = new Map(
    packagesOf(modules)
      .map(componentOf)
      .map((component) => [component.purl, component]),
  );
  const bun = { type: "platform", name: "bun", version: Bun.version, purl: `pkg:npm/bun@${Bun.version}` };
  const bom = {
    bomFormat: "CycloneDX",
    specVersion: "1.6",
    version: 1,
    metadata: { component: { type: "application", name: manifest.name, version: manifest.version } },
    components: [bun, ...[...packages.keys()].sort().map((purl) => packages.get(purl))],
  };
  return `${JSON.stringify(bom, null, 2)}\n`;
}
