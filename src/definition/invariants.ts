import type { Standards } from "./load.ts";

export const invariantsOf = ({ identity }: Standards): string[] =>
  [...identity["INVARIANTS.md"].matchAll(/^## +(INV-\d+)/gm)].map(([, id = ""]) => id);
