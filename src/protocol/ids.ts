import { sha256 } from "./text.ts";

/** An id that is the same whenever the same thing is recorded, so that a step run twice records it once. */
export const stableId = (prefix: string, ...parts: unknown[]): string =>
  `${prefix}-${sha256(JSON.stringify(parts)).slice(0, 10)}`;

export const freshId = (prefix: string): string => stableId(prefix, crypto.randomUUID());
