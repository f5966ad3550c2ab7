export type Decision = { allowed: true } | { allowed: false; reason: string };

export const allow: Decision = { allowed: true };
export const refuse = (reason: string): Decision => ({ allowed: false, reason });

/** Refuses with every fault at once, so that one correction is enough. */
export const refuseAny = (faults: string[]): Decision => (faults.length ? refuse(faults.join("\n")) : allow);

export const reasonsOf = (decisions: Decision[]): string[] =>
  decisions.flatMap((decision) => (decision.allowed ? [] : [decision.reason]));

export function enforce(decision: Decision): void {
  if (!decision.allowed) throw new Error(decision.reason);
}
