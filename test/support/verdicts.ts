import { expect } from "bun:test";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { World } from "./world.ts";

export const evidenceOf = (world: World, unit?: string) =>
  world.lines("audit.ndjson").filter((entry) => entry.type === "evidence" && entry.unit === unit);

/** The unit's latest closeout: its checks by name, and the names of those that did not pass. */
export function closeoutOf(world: World, id: string) {
  const verdict = world
    .lines("audit.ndjson")
    .findLast(({ type, stage, unit }) => type === "verdict" && stage === "closeout" && unit === id);
  expect(verdict, `${id} reached no closeout:\n${world.results(id).join("\n")}`).toBeDefined();
  const unmet = verdict.checks.filter(({ result }) => result !== "pass");
  return {
    ...verdict,
    check: Object.fromEntries(verdict.checks.map((check) => [check.name, check])),
    unmet: Object.fromEntries(unmet.map(({ name, result }) => [name, result])),
  };
}

async function attempt(world: World, id: string, steps, fields) {
  world.scripts[id] = () => steps;
  return (await world.run("unit", "dispatch", world.contract(id, fields))).all;
}

/** One attempt, which lands. */
export async function lands(world: World, id: string, steps, fields = {}) {
  const output = await attempt(world, id, steps, fields);
  expect(world.landed(), `${output}\n${world.results(id).join("\n")}`).toContain(id);
  return closeoutOf(world, id);
}

/** One attempt, which leaves the base alone because of exactly those checks. */
export async function stopped(world: World, id: string, unmet: object, steps, fields = {}) {
  const before = world.head();
  const output = await attempt(world, id, steps, fields);
  const closeout = closeoutOf(world, id);
  expect(closeout.unmet, output).toEqual(unmet);
  expect(world.head()).toBe(before);
  return closeout;
}

/** A file that confined commands may append to, for counting what really ran. */
export function tally(world: World) {
  const dir = join(world.root, "tally");
  mkdirSync(dir);
  writeFileSync(join(dir, "runs"), "");
  const places = () => readFileSync(join(dir, "runs"), "utf8").split("\n").filter(Boolean);
  return {
    file: join(dir, "runs"),
    sandbox: { write: [dir] },
    mark: `pwd >> ${dir}/runs`,
    inSessions: () => places().filter((place) => place.includes("/worktrees/")).length,
    onHost: () => places().filter((place) => !place.includes("/worktrees/")).length,
  };
}
