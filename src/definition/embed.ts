import { readdirSync, readFileSync } from "node:fs";
import { join, relative } from "node:path";

/** Every file of a folder that ships inside the binary, as text by relative path, in path order. */
export function embedded(folder: "seeds" | "fixtures"): Record<string, string> {
  // The build puts these folders beside the bundled code, in the binary's own read-only file system.
  const root = join(import.meta.dir, Bun.isStandaloneExecutable ? "." : "../..", folder);
  const files = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
  return Object.fromEntries(files.map((file) => [relative(root, file), readFileSync(file, "utf8")]));
}
