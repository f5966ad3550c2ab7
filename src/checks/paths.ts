// The checks that need only the list of changed paths.
import { checkGranted, checkUnprotected, isUnderAny } from "../gates/paths.ts";
import type { Finding } from "../protocol/audit.ts";
import { plural } from "../protocol/text.ts";
import { findingOf, reasonsOf, type Subject } from "./subject.ts";

export function identityUntouched({ verifier, contract, changes }: Subject): Finding {
  const grant = verifier.project.grantOf(contract);
  return findingOf("identity-untouched", reasonsOf(changes.map(({ path }) => checkUnprotected(path, grant))));
}

export function scope({ verifier: { project }, contract, changes }: Subject): Finding {
  const grant = project.grantOf(contract);
  const refused = changes.flatMap(({ path }) =>
    reasonsOf([checkUnprotected(path, grant), checkGranted(path, grant)]).slice(0, 1),
  );
  const carried = changes.filter(({ path, status }) => status === "added" && isUnderAny(path, project.config.carry));
  return findingOf("scope", [
    ...refused,
    ...carried.map(({ path }) => `${path} is a carried file, and is never committed.`),
  ]);
}

export function changed({ changes }: Subject): Finding {
  const faults = changes.length === 0 ? ["The unit changed nothing. If nothing needs changing, call ask_human."] : [];
  return { ...findingOf("changed", faults, plural(changes.length, "file")), acceptable: true };
}
