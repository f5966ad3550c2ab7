import { afterAll, setDefaultTimeout } from "bun:test";
import { rmSync } from "node:fs";

// Bun applies this to the first file only, so `npm test` also passes --timeout.
setDefaultTimeout(120_000);

/** Folders to remove once every test file has run. */
export const leftovers: string[] = [];

afterAll(() => {
  for (const folder of leftovers) rmSync(folder, { recursive: true, force: true });
});
