import { describe, expect, test } from "bun:test";
import { posix } from "node:path";
import { isYes } from "../src/gates/authority.ts";
import { checkGranted, checkUnprotected } from "../src/gates/paths.ts";
import { grantFor } from "../src/gates/profile.ts";
import { chooseAction, classify, hintFor } from "../src/gates/recovery.ts";
import { Action, CAUSES } from "../src/protocol/execution.ts";
import * as s from "../src/protocol/schema.ts";
import { quoted } from "../src/protocol/text.ts";
import { seeded } from "./support/random.ts";

const CASES = 500;

/** `holds` gets a generator for each seed. A failure names its seed. */
function property(name, holds) {
  test(name, () => {
    for (let seed = 0; seed < CASES; seed++) {
      try {
        holds(seeded(name, seed));
      } catch (cause) {
        throw new Error(`With seed ${seed}: ${cause.message}`, { cause });
      }
    }
  });
}

describe("a validator", () => {
  const KEYS = ["a", "b", "name", "length"];
  const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
  const keyed = (random, make) => Object.fromEntries(random.several(3, () => [random.pick(KEYS), make()]));

  function anySchema(random, { depth = 3, unions = true } = {}) {
    const inner = () => anySchema(random, { depth: depth - 1, unions });
    const field = () => {
      const schema = inner();
      return random.pick([schema, s.optional(schema), s.defaulted(schema, fitting(random, schema.json))]);
    };
    const leaves = [s.string, s.boolean, s.number, s.integer(random.below(3)), s.oneOf("x", "y")];
    const branches = [
      () => s.array(inner(), random.below(2)),
      () => s.record(inner()),
      () => s.object(keyed(random, field)),
      ...(unions ? [() => s.union(inner(), inner())] : []),
    ];
    return depth === 0 || random.chance(20) ? random.pick(leaves) : random.pick(branches)();
  }

  /** A value made from the JSON Schema alone. With `stray`, some of its parts are anything. */
  function fitting(random, json, stray = 0) {
    const make = (part) => fitting(random, part, stray);
    if (random.chance(stray)) return random.pick([-1, 0, 1.5, 2, "", "x", true, [], [0], {}, { other: 1 }]);
    if (json.anyOf) return make(random.pick(json.anyOf));
    if (json.enum) return random.pick(json.enum);
    if (json.items) return Array.from({ length: (json.minItems ?? 0) + random.below(3) }, () => make(json.items));
    if (json.properties) {
      const given = Object.keys(json.properties).filter((key) => json.required?.includes(key) || random.chance(50));
      return Object.fromEntries(given.map((key) => [key, make(json.properties[key])]));
    }
    if (json.additionalProperties) return keyed(random, () => make(json.additionalProperties));
    return { string: "text", boolean: false, number: 0.5, integer: json.minimum }[json.type];
  }

  /** JSON Schema's own rules, for the keywords that the validators use. */
  function conforms(json, value) {
    if (json.anyOf) return json.anyOf.some((option) => conforms(option, value));
    if (json.type === "array")
      return (
        Array.isArray(value) && value.length >= (json.minItems ?? 0) && value.every((v) => conforms(json.items, v))
      );
    if (json.type === "object") {
      const fits = ([key, inner]) => {
        const part = json.properties?.[key] ?? json.additionalProperties;
        return part !== false && conforms(part, inner);
      };
      return isObject(value) && (json.required ?? []).every((key) => key in value) && Object.entries(value).every(fits);
    }
    const isTyped = json.type === "integer" ? Number.isInteger(value) : typeof value === json.type;
    return isTyped && !(value < json.minimum) && (json.enum?.includes(value) ?? true);
  }

  function faultsOf(schema, value) {
    const faults = [];
    schema.read(value, "", faults);
    return faults;
  }

  property("accepts exactly what its JSON Schema accepts", (random) => {
    const schema = anySchema(random);
    const value = fitting(random, schema.json, random.pick([0, 10, 30]));
    expect(faultsOf(schema, value).length === 0).toBe(conforms(schema.json, value));
  });

  property("leaves its input alone, and reads what it has read, once stored, as the same", (random) => {
    const schema = anySchema(random, { unions: false });
    const value = fitting(random, schema.json);
    const copy = structuredClone(value);
    const read = s.parse(schema, value, "first");
    expect(value).toEqual(copy);
    expect(s.parse(schema, JSON.parse(JSON.stringify(read)), "second")).toEqual(read);
  });

  property("names the one field that is wrong by its whole path", (random) => {
    const schema = s.object({ top: anySchema(random, { unions: false }) });
    const value = fitting(random, schema.json);
    let [parent, key, path] = [value, "top", "top"];
    while (typeof parent[key] === "object" && Object.keys(parent[key]).length > 0 && random.chance(80)) {
      parent = parent[key];
      key = random.pick(Object.keys(parent));
      path += Array.isArray(parent) ? `[${key}]` : `.${key}`;
    }
    parent[key] = -1;
    expect(faultsOf(schema, value).map((fault) => fault.split(" must be ")[0])).toEqual([path]);
  });
});

describe("the path gates", () => {
  const NAMES = ["src", "src2", "Src", "vendor", "pay", "regulator", ".git", "a b", "é"];
  const anyPath = (random, most = 3) =>
    [random.pick(NAMES), ...random.several(most, () => random.pick(NAMES))].join("/");
  const anyPrefixes = (random) => random.several(2, () => anyPath(random, 1) + random.pick(["", "/"]));
  const covers = (prefixes, path) => prefixes.some((prefix) => `${path}/`.startsWith(posix.join(prefix, "/")));
  const lower = (texts) => texts.map((text) => text.toLowerCase());
  const mayWrite = (path, grant) => checkUnprotected(path, grant).allowed && checkGranted(path, grant).allowed;

  function anyGrant(random) {
    const some = () => (random.chance(50) ? [anyPath(random, 0), ...anyPrefixes(random)] : undefined);
    const profile = { readOnly: random.chance(15), writable: some(), consent: anyPrefixes(random) };
    const config = { writable: some(), protected: anyPrefixes(random) };
    const consented = profile.consent.filter(() => random.chance(50));
    return { profile, config, consented, grant: grantFor(profile, config, "regulator", consented) };
  }

  property("allow what is granted or consented to, unless it is protected or the profile is read-only", (random) => {
    const { profile, config, consented, grant } = anyGrant(random);
    const writable = config.writable ?? profile.writable;
    const closed = ["regulator", ".git", ...config.protected, ...profile.consent.filter((p) => !consented.includes(p))];
    for (const path of random.several(20, () => anyPath(random))) {
      const isOpen = !profile.readOnly && !covers(lower(closed), path.toLowerCase());
      expect(mayWrite(path, grant), path).toBe(isOpen && (!writable || covers([...writable, ...consented], path)));
    }
  });

  property("judge every spelling of a path alike, and allow none that leaves the worktree", (random) => {
    const [{ grant }, path] = [anyGrant(random), anyPath(random)];
    for (const spelling of [
      `./${path}`,
      path.replaceAll("/", "//"),
      path.replaceAll("/", "/./"),
      path.normalize("NFD"),
    ])
      expect(mayWrite(spelling, grant)).toBe(mayWrite(path, grant));
    for (const outside of [`/${path}`, `../${path}`, `${path}/../../../../../x`])
      expect(mayWrite(outside, grant)).toBe(false);
  });
});

describe("the recovery lattice", () => {
  const anyActions = (random) => Array.from({ length: 1 + random.below(3) }, () => random.pick(Action.json.enum));

  property(
    "takes the Nth action, repeats the last, and spends no attempt past the ceiling but on a conflict",
    (random) => {
      const [cause, actions, left] = [random.pick(CAUSES), anyActions(random), random.below(4) - 1];
      const others = CAUSES.filter((other) => other !== cause).map((other) => ({
        cause: other,
        actions: anyActions(random),
      }));
      const policy = random.chance(50)
        ? { rules: [...others, { cause, actions }], fallback: anyActions(random) }
        : { rules: others, fallback: actions };
      for (const [index, action] of [...actions, actions.at(-1), actions.at(-1)].entries()) {
        const isBarred = left < 1 && cause !== "conflict" && ["retry", "repair"].includes(action);
        expect(chooseAction(policy, cause, index + 1, left)).toBe(isBarred ? "escalate" : action);
      }
    },
  );

  property("ranks a fatal error, oscillation, a spent budget and what was left failing, in that order", (random) => {
    const failing = (source, cause, fatal?) => ({ source, failure: { cause, detail: source }, fatal });
    const mended = random.several(2, () => [failing("run_checks", "check-failure"), { source: "run_checks" }]).flat();
    const ranks = ["environment", "oscillation", "budget-exhausted", "timeout"].filter(() => random.chance(40));
    const observations = [
      ...(ranks.includes("environment") ? [failing("host", "environment", true)] : []),
      ...(ranks.includes("timeout") ? [failing("run_tests", "timeout")] : []),
      ...random.several(1, () => [failing("read", "tool-error"), { source: "tools" }]).flat(),
      ...mended,
    ];
    const [oscillation, exhausted] = ["oscillation", "budget-exhausted"].map((cause) => ranks.find((c) => c === cause));
    expect(classify({ observations, oscillation, exhausted }).cause).toBe(ranks[0] ?? "no-report");
  });

  test("gives each cause a hint of its own, with the failing output", () => {
    const hints = CAUSES.map((cause) => hintFor({ cause, detail: "not ok 2" }));
    expect(new Set(hints).size).toBe(CAUSES.length);
    for (const hint of hints) expect(hint).toContain("not ok 2");
  });
});

property("a yes with any other word is not consent", (random) => {
  const yes = random.pick(["yes", "Yes.", "YES!", " y\n"]);
  const [word, gap] = [random.pick(["no", "not", "but", "if", "?", "terday"]), random.pick(["", " ", ", ", "\n"])];
  expect([yes, yes + gap + word, word + gap + yes, word, gap].map(isYes)).toEqual([true, false, false, false, false]);
});

test("a criterion in a suggested command reaches the program as one word, whatever it holds", () => {
  const random = seeded("quoted");
  const words = Array.from({ length: CASES }, () =>
    random.several(6, () => random.pick([..."ab '\"$`\\*;~#\n"])).join(""),
  );
  const { stdout } = Bun.spawnSync(["sh", "-c", `printf '%s|' ${words.map(quoted).join(" ")}`], { env: {} });
  expect(stdout.toString().split("|")).toEqual([...words, ""]);
});
