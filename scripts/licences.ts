// The licences of what a binary holds: Bun's runtime, and each package that some bundled module came from.
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const RULE = "=".repeat(80);

const section = (title: string, text: string): string => `${RULE}\n${title}\n${RULE}\n\n${text.trim()}\n`;

function packageSection(folder: string): string {
  const { name, version, license, licenses, author, repository } = JSON.parse(
    readFileSync(join(folder, "package.json"), "utf8"),
  );
  const declared = license ?? licenses?.map((entry: { type: string }) => entry.type).join(" or ");
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /^(licen[cs]e|copying|notice|copyright)/i.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), "utf8"));
  if (!declared && texts.length === 0) throw new Error(`${name} is bundled but states no licence.`);
  const credit = [author?.name ?? author, repository?.url ?? repository].filter(Boolean).join("\n");
  const text = texts.join("\n") || `The package declares this licence and ships no file for it.\n${credit}`;
  return section(`${name} ${version} (${declared ?? "see below"})`, text);
}

/** The folder of each package that one of these modules came from. */
export const packagesOf = (modules: string[]): string[] => [
  ...new Set(modules.flatMap((path) => path.match(/^.*\/node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [])),
];

export function licencesOf(modules: string[]): string {
  const packages = new Set(packagesOf(modules).map(packageSection));
  // Bun's statement of its own licence, and of the libraries linked into it, ships with its type definitions.
  const types = dirname(Bun.resolveSync("bun-types/package.json", import.meta.dir));
  const source = `From bun-types ${JSON.parse(readFileSync(join(types, "package.json"), "utf8")).version}:`;
  const bun = readFileSync(join(types, "docs/project/license.mdx"), "utf8").replace(/^---[\s\S]*?---/, "");
  return [
    "The regulator binary holds the following software by others.\n",
    section(`Bun ${Bun.version} (MIT, with the libraries below)`, `${source}${bun}`),
    ...[...packages].sort(),
  ].join("\n");
}
