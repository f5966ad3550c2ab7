// The two kinds of store file: one JSON record, and a log of them.
// Both are validated on write and on read, redacted, and safe between processes.
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../protocol/errors.ts";
import type { Schema } from "../protocol/schema.ts";
import { cannotWrite, type Risk, readIfThere, StoreProblem, statOf, withFile, writeDurably } from "../system/files.ts";
import { withLockSync } from "../system/lock-queue.ts";
import type { Secrets } from "../system/redact.ts";

const NEWLINE = 10;
const CHUNK_BYTES = 1 << 20;

function decode<T>(schema: Schema<T>, json: string, where: string): T {
  const faults: string[] = [];
  try {
    const record = schema.read(JSON.parse(json), "", faults);
    if (faults.length === 0) return record;
  } catch (error) {
    faults.push(messageOf(error));
  }
  throw new StoreProblem(
    `${where} is damaged: ${faults[0]}`,
    "Correct that record, or restore the file from a backup.",
  );
}

/** The folder `.regulator/`. */
export class Home {
  constructor(
    readonly dir: string,
    readonly secrets: Secrets,
    readonly warn: (message: string) => void,
  ) {}

  path(...parts: string[]): string {
    return join(this.dir, ...parts);
  }

  /** Keeps every other process out of the stores while `change` reads and writes them. */
  locked<T>(change: () => T): T {
    return withLockSync(this.path("locks", "stores"), change);
  }

  /** A record as one line of JSON, with secrets redacted. Throws if that could not be read back. */
  encode<T>(schema: Schema<T>, record: T, name: string): string {
    const json = this.secrets.stringify(record);
    decode(schema, json, `A record meant for ${name}`);
    return `${json}\n`;
  }

  /** `risk` is what the file's writer allowed a power cut to do to it. */
  read<T>(schema: Schema<T>, name: string, risk?: Risk): T | undefined {
    const json = readIfThere(this.path(name));
    if (json === undefined) return undefined;
    const wasEmptiedByPowerCut = json === "" && risk === "emptied";
    return wasEmptiedByPowerCut ? undefined : decode(schema, json, this.path(name));
  }

  write<T>(schema: Schema<T>, name: string, record: T, risk?: Risk): void {
    writeDurably(this.path(name), this.encode(schema, record, name), risk);
  }
}

/** How much of a log has been read. */
interface Position {
  bytes: number;
  lines: number;
}

/** An append-only NDJSON file. */
export class Log<T> {
  private readonly path: string;
  private readonly followed: Position = { bytes: 0, lines: 0 };

  constructor(
    private readonly home: Home,
    private readonly schema: Schema<T>,
    private readonly name: string,
    private readonly options = { waitsForDisk: true },
  ) {
    this.path = home.path(name);
  }

  append(record: T): void {
    const line = this.home.encode(this.schema, record, this.name);
    this.home.locked(() => {
      const size = this.setAsideTornLine();
      const isNew = size === 0;
      try {
        if (isNew) fs.mkdirSync(dirname(this.path), { recursive: true });
        withFile(this.path, "a", (fd) => {
          fs.writeFileSync(fd, line);
          if (this.options.waitsForDisk) fs.fsyncSync(fd);
        });
        if (isNew) withFile(dirname(this.path), "r", fs.fsyncSync);
      } catch (error) {
        // Takes back whatever part of the line was written.
        if (statOf(this.path)?.isFile()) fs.truncateSync(this.path, size);
        throw cannotWrite(this.path, error);
      }
    });
  }

  /** With `containing`, only lines that hold that text, or are plainly damaged, are parsed. */
  all(containing?: string): T[] {
    return [...this.scan({ bytes: 0, lines: 0 }, containing)];
  }

  /** The records written, by any process, since the last call. */
  follow(): Iterable<T> {
    return this.scan(this.followed);
  }

  /** The records in the last `bytes` of the file. */
  tail(bytes: number): T[] {
    const start = Math.max(0, (statOf(this.path)?.size ?? 0) - bytes);
    const partialLineBytes = start > 0 ? this.slice(start, bytes).indexOf(NEWLINE) + 1 : 0;
    return [...this.scan({ bytes: start + partialLineBytes, lines: 0 })];
  }

  /** Yields the records after `position`, and moves `position` past each one. */
  private *scan(position: Position, containing = ""): Generator<T> {
    if ((statOf(this.path)?.size ?? 0) <= position.bytes) return;
    const size = this.home.locked(() => this.setAsideTornLine());
    let chunkBytes = CHUNK_BYTES;
    while (position.bytes < size) {
      const chunk = this.slice(position.bytes, Math.min(chunkBytes, size - position.bytes));
      const wholeLinesEnd = chunk.lastIndexOf(NEWLINE) + 1;
      const isLineLongerThanChunk = wholeLinesEnd === 0;
      if (isLineLongerThanChunk) chunkBytes *= 2;
      let start = 0;
      while (start < wholeLinesEnd) {
        const end = chunk.indexOf(NEWLINE, start) + 1;
        const record = this.recordIn(chunk.toString("utf8", start, end), position.lines + 1, containing);
        position.bytes += end - start;
        position.lines++;
        start = end;
        if (record) yield record;
      }
    }
  }

  private recordIn(line: string, lineNumber: number, containing: string): T | undefined {
    if (line === "\n") return undefined;
    const looksIntact = line.startsWith("{") && line.endsWith("}\n");
    if (looksIntact && !line.includes(containing)) return undefined;
    return decode(this.schema, line, `${this.path}, line ${lineNumber},`);
  }

  private slice(start: number, length: number): Buffer {
    const buffer = Buffer.allocUnsafe(length);
    const read = withFile(this.path, "r", (fd) => fs.readSync(fd, buffer, 0, length, start));
    return buffer.subarray(0, read);
  }

  /** A last line with no newline was cut short by a crash. Returns the size of what is whole. */
  private setAsideTornLine(): number {
    const size = statOf(this.path)?.size ?? 0;
    if (size === 0 || this.slice(size - 1, 1)[0] === NEWLINE) return size;
    const content = fs.readFileSync(this.path);
    const whole = content.lastIndexOf(NEWLINE) + 1;
    fs.appendFileSync(`${this.path}.torn`, Buffer.concat([content.subarray(whole), Buffer.of(NEWLINE)]));
    fs.truncateSync(this.path, whole);
    this.home.warn(`${this.path} ended in a torn line, which is now set aside in ${this.name}.torn.`);
    return whole;
  }
}
