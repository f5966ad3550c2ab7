import { describe, expect, onTestFinished, test } from "bun:test";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as s from "../src/protocol/schema.ts";
import { Home, Log } from "../src/stores/files.ts";
import { openStores } from "../src/stores/index.ts";
import { LeaseLost, Leases } from "../src/stores/leases.ts";
import { Outbox } from "../src/stores/outbox.ts";
import { Units } from "../src/stores/units.ts";
import { Secrets } from "../src/system/redact.ts";
import { waitFor } from "./support/world.ts";

const Entry = s.object({ text: s.string });
const AT = "2026-01-01T00:00:00.000Z";
const HOUR = 3_600_000;

function fresh() {
  const dir = mkdtempSync(join(tmpdir(), "regulator-stores-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const warnings: string[] = [];
  const home = new Home(dir, new Secrets(), (warning) => warnings.push(warning));
  return { home, warnings, log: new Log(home, Entry, "log"), path: home.path("log") };
}

/** Runs `body` in another process, with `home`, `log`, `outbox` and `leases` on the same folder. */
function elsewhere({ dir }: Home, body: string) {
  const source = `
    import * as s from "./protocol/schema.ts";
    import { Home, Log } from "./stores/files.ts";
    import { Leases } from "./stores/leases.ts";
    import { Outbox } from "./stores/outbox.ts";
    import { Secrets } from "./system/redact.ts";
    const home = new Home(${JSON.stringify(dir)}, new Secrets(), console.error);
    const [log, outbox, leases] = [new Log(home, s.anyObject, "log"), new Outbox(home), new Leases(home)];
    ${body}`;
  const child = Bun.spawn([process.execPath, "-e", source], { cwd: join(import.meta.dir, "../src"), stdin: "pipe" });
  onTestFinished(() => child.kill());
  return child;
}

describe("a log", () => {
  test.each(["read", "append"])("sets a torn last line aside, byte for byte, at the next %s", (next) => {
    const { log, path, warnings } = fresh();
    log.append({ text: "whole" });
    const torn = Buffer.from('{"text":"é').subarray(0, -1);
    appendFileSync(path, torn);
    if (next === "read") expect(log.all()).toEqual([{ text: "whole" }]);
    log.append({ text: "later" });
    expect(log.all()).toEqual([{ text: "whole" }, { text: "later" }]);
    expect(readFileSync(`${path}.torn`)).toEqual(Buffer.concat([torn, Buffer.from("\n")]));
    expect(warnings).toEqual([expect.stringContaining("log.torn")]);
  });

  test.each(['{"text":', '{"text":7}'])("names the file and line of the damaged record %s, and keeps it", (damage) => {
    const { log, path } = fresh();
    const content = `{"text":"a"}\n\n${damage}\n{"text":"b"}\n`;
    writeFileSync(path, content);
    expect(() => log.all()).toThrow(`${path}, line 3, is damaged`);
    expect(readFileSync(path, "utf8")).toBe(content);
  });

  test("refuses to write a record that it could not read", () => {
    const { log } = fresh();
    expect(() => log.append({ text: 7 })).toThrow("text");
    expect(log.all()).toEqual([]);
  });

  test("is followed from where it was left, through a record larger than one read", () => {
    const { log } = fresh();
    log.append({ text: "first" });
    expect([...log.follow()]).toHaveLength(1);
    const later = [{ text: "é".repeat(1 << 20) }, { text: "last" }];
    for (const record of later) log.append(record);
    expect([...log.follow()]).toEqual(later);
    expect([...log.follow()]).toEqual([]);
  });

  test("takes whole records from several processes, and the outbox takes each line from only one", async () => {
    const { home, log, warnings } = fresh();
    const body = `for (let n = 0; n < 40; n++) {
      log.append({ text: process.pid + " " + n + " " + "x".repeat(20_000) });
      outbox.post({ id: "line-" + n, text: "Once." });
    }`;
    const writers = [1, 2, 3, 4].map(() => elsewhere(home, body));
    await waitFor("the writers", () => log.all() && writers.every(({ exitCode }) => exitCode !== null));
    expect(writers.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0, 0]);
    expect(new Set(log.all().map(({ text }) => text)).size).toBe(160);
    expect(new Outbox(home).lines.all()).toHaveLength(40);
    expect(warnings).toEqual([]);
  });
});

describe("the effect journal", () => {
  const line = { id: "notice", at: AT, text: "Hello." };

  test.each([
    ["before its line", "", ["intended", "absent", "intended", "committed"]],
    ["in the middle of its line", '{"id":"notice","at', ["intended", "absent", "intended", "committed"]],
    ["after its line", `${JSON.stringify(line)}\n`, ["intended", "confirmed"]],
  ])("settles an effect that was cut off %s, so that the line is there once", (_, written, states) => {
    const { home } = fresh();
    new Outbox(home).journal.append({ key: line.id, at: AT, state: "intended", line });
    writeFileSync(home.path("outbox"), written);
    for (const outbox of [new Outbox(home), new Outbox(home)]) {
      expect(outbox.post({ id: line.id, text: line.text })).toBe(false);
      expect(outbox.lines.all()).toEqual([line]);
      expect(outbox.journal.all().map(({ state }) => state)).toEqual(states);
    }
  });
});

describe("a lease", () => {
  test("is held while its process lives, and is free as soon as that dies", async () => {
    const leases = new Leases(fresh().home);
    const holder = elsewhere(leases.home, `leases.acquire("a", ${HOUR}); await Bun.stdin.text();`);
    await waitFor("the lease", () => leases.live("a"));
    expect(leases.acquire("a", HOUR)).toBeUndefined();
    holder.kill("SIGKILL");
    await holder.exited;
    expect(leases.acquire("a", HOUR)).toBeDefined();
    leases.retire();
  });

  test("that expired and was taken can neither write, renew nor release", () => {
    const { home } = fresh();
    const [first, second] = [new Leases(home), new Leases(home)];
    const lost = first.acquire("a", -1);
    const taken = second.acquire("a", HOUR);
    expect(() => new Units(home, first).leased(lost).saveChurn({ files: {} })).toThrow(LeaseLost);
    expect(() => first.renew(lost, HOUR)).toThrow(LeaseLost);
    first.release(lost);
    first.retire();
    expect(second.live("a")).toEqual(taken);
    second.retire();
  });
});

test("records in a newer format are refused by name, and left as they are", () => {
  const { home } = fresh();
  const newer = '{"format":2,"unheardOf":true}';
  writeFileSync(home.path("instance.json"), newer);
  expect(() => openStores(home, {}, "operator", "embedded")).toThrow(/instance\.json is in format 2.*up to format 1/);
  expect(readFileSync(home.path("instance.json"), "utf8")).toBe(newer);
});
