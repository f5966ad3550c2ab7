// Which failures are not a unit's, because the base has them too.

import type { Config } from "../protocol/config.ts";
import type { Run } from "../protocol/runs.ts";
import { failuresOf } from "./verdict.ts";

type Known = Config["knownFailures"];

/** This many old failures are allowed in a suite of any size. */
const ALWAYS_FEW = 3;
/** A shell gives this exit code, or a higher one, for a program that a signal ended. */
const KILLED = 129;

/** Whether named tests are all that failed in a run, which otherwise ended normally. */
export function onlyNamedTestsFail(run: Run): boolean {
  const named = failuresOf(run).length;
  // Mocha exits with the number of its failures.
  const wasKilled = run.exitCode >= KILLED && run.exitCode !== named;
  if (run.result !== "fail" || run.broken || wasKilled) return false;
  return named > 0 && named >= (run.counts?.failed ?? 0);
}

/** In a list of names, `*` stands for any text. Nothing else is special, since names hold brackets and braces. */
export function isListed(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => pattern === name || (pattern.includes("*") && fits(pattern.split("*"), name)));
}

/** Whether `name` is these pieces in order, with any text between them. */
function fits([first = "", ...pieces]: string[], name: string): boolean {
  const last = pieces.pop() ?? "";
  let at = first.length;
  for (const piece of pieces) {
    const found = name.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return name.startsWith(first) && name.endsWith(last) && at <= name.length - last.length;
}

/** The tests that may go on failing, given the base's run of one command. */
export function oldFailuresIn(base: Run, known: Known): string[] {
  const failures = failuresOf(base);
  if (known !== "base") return failures.filter((name) => isListed(known, name));
  const passed = base.counts?.passed ?? 0;
  const failed = new Set(failures).size;
  const isFew = failed <= Math.max(ALWAYS_FEW, (passed + failed) / 10);
  return onlyNamedTestsFail(base) && passed > 0 && isFew ? failures : [];
}

/** The run's failures, less one for each of the `old` ones. Tests can share a name. */
export function newFailuresIn(run: Run, old: string[]): string[] {
  const allowed = Map.groupBy(old, (name) => name);
  return failuresOf(run).filter((name) => allowed.get(name)?.pop() === undefined);
}

export const passesExceptFor = (run: Run, old: string[]): boolean =>
  run.result === "pass" || (onlyNamedTestsFail(run) && newFailuresIn(run, old).length === 0);

/** Whether a unit could pass this command without first mending the base. Only tests can be old failures. */
export const passesAsBase = (base: Run & { suite?: string }, known: Known): boolean =>
  passesExceptFor(base, base.suite === "run_tests" ? oldFailuresIn(base, known) : []);
