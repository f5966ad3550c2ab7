import { isUtf8 } from "node:buffer";
import * as fs from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { badInput, codeOf, messageOf, Problem } from "../protocol/errors.ts";
import { oneLine } from "../protocol/text.ts";

const MAX_INPUT_BYTES = 5 * 1024 * 1024;
const MAX_DEPTH = 64;

/** Runs `read`, and gives nothing if the file is not there. */
export function unlessMissing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw error;
  }
}

export const readIfThere = (path: string): string | undefined => unlessMissing(() => fs.readFileSync(path, "utf8"));
export const namesIn = (dir: string): string[] => unlessMissing(() => fs.readdirSync(dir)) ?? [];
export const statOf = (path: string): fs.Stats | undefined => unlessMissing(() => fs.lstatSync(path));

/** The harness cannot keep its records. Nothing may go on, and no unit is to blame. */
export class StoreProblem extends Problem {}

export const cannotWrite = (path: string, error: unknown): Problem =>
  new StoreProblem(
    `Cannot write ${path}: ${messageOf(error)}`,
    codeOf(error) === "ENOSPC" ? "Free some disk space, then run the command again." : "Mend that, then run it again.",
  );

export function withFile<T>(path: string, flags: string, use: (fd: number) => T): T {
  const fd = fs.openSync(path, flags);
  try {
    return use(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/** What a power cut may do to a write that has returned: nothing, undo it, or leave the file empty. */
export type Risk = "none" | "undone" | "emptied";

/** After a crash the file is either as it was or whole. Waiting for the disk is most of what a write costs. */
export function writeDurably(path: string, content: string, risk: Risk = "none"): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    withFile(draft, "w", (fd) => {
      fs.writeFileSync(fd, content);
      if (risk !== "emptied") fs.fsyncSync(fd);
    });
    fs.renameSync(draft, path);
    if (risk === "none") withFile(dirname(path), "r", fs.fsyncSync);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw cannotWrite(path, error);
  }
}

/** Removes a tree, even one in which a test left read-only folders. */
export function removeTree(path: string): void {
  try {
    fs.rmSync(path, { recursive: true, force: true });
  } catch {
    fs.chmodSync(path, 0o700);
    for (const name of namesIn(path)) removeTree(join(path, name));
    fs.rmdirSync(path);
  }
}

/** Renames, and says whether it could: another process may have been first, or the place is on another disk. */
export function moved(from: string, to: string): boolean {
  try {
    fs.mkdirSync(dirname(to), { recursive: true });
    fs.renameSync(from, to);
    return true;
  } catch {
    return false;
  }
}

/** Copies files with their times, and links as they are. A socket or a pipe holds nothing, and cannot be copied. */
export function copyTree(from: string, to: string): void {
  const filter = (path: string): boolean => !statOf(path)?.isSocket() && !statOf(path)?.isFIFO();
  fs.cpSync(from, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
}

/** Where a write to the absolute `path` really goes, through every symlink, dangling ones included. */
export function realTarget(path: string, hops = 0): string {
  if (hops > 40) throw new Error(`${path} is a loop of symbolic links.`);
  if (path === dirname(path)) return path;
  const real = resolve(realTarget(dirname(path), hops), basename(path));
  if (!statOf(real)?.isSymbolicLink()) return real;
  const link = fs.readlinkSync(real);
  // Not `resolve`, which would cancel `..` against a link before following it.
  return realTarget(link.startsWith("/") ? link : `${dirname(real)}/${link}`, hops + 1);
}

function refuseLarge(bytes: number, name: string): void {
  if (bytes > MAX_INPUT_BYTES) throw badInput(`${name} is larger than 5 MB.`, "Split it into smaller files.");
}

/** A person's file as text, whatever byte-order mark and line endings it was saved with. */
export async function textOf(file: Blob, name: string): Promise<string> {
  refuseLarge(file.size, name);
  const text = (await file.text()).replace(/\r\n?/g, "\n");
  if (text.includes("\0") || (text.includes("\ufffd") && !isUtf8(await file.bytes())))
    throw badInput(`${name} is not UTF-8 text.`, "Save it as UTF-8.");
  return text;
}

/** `-` is standard input, which is read no further than one byte past the limit. */
export async function readInput(path: string, name = path): Promise<string> {
  if (path === "-")
    return textOf(new Blob(await fs.createReadStream("", { fd: 0, end: MAX_INPUT_BYTES }).toArray()), name);
  const stat = unlessMissing(() => fs.statSync(path));
  if (!stat?.isFile()) throw badInput(`${path} is not a file.`, "Check the path.");
  refuseLarge(stat.size, name);
  return textOf(new Blob([fs.readFileSync(path)]), name);
}

const nestsPast = (value: unknown, depth: number): boolean =>
  typeof value === "object" &&
  value !== null &&
  (depth === 0 || Object.values(value).some((inner) => nestsPast(inner, depth - 1)));

/** Bun's JSONC parser does not say where it stopped. Its transpiler reads the same text, and does. */
function placeOfFault(json: string): string {
  try {
    new Bun.Transpiler().transformSync(json, "jsonc" as Bun.JavaScriptLoader);
  } catch (error) {
    const first = error instanceof AggregateError ? error.errors[0] : error;
    if (first?.position) return ` at line ${Math.min(first.position.line, json.split("\n").length - 1)}`;
  }
  return "";
}

/** JSON with comments and trailing commas. */
export function parseJson(text: string, name: string): unknown {
  // Inside brackets, text after the first value is an error instead of being ignored.
  const wrapped = `[${text.trimEnd()}\n]`;
  const tooDeep = badInput(`${name} nests deeper than ${MAX_DEPTH}.`, "Flatten it.");
  let values: unknown;
  try {
    values = Bun.JSONC.parse(wrapped);
  } catch (error) {
    if (error instanceof RangeError) throw tooDeep;
    const why = oneLine(
      messageOf(error).replace("JSONC Parse error: ", "").replace('"]"', "the end of a list or of the file"),
    );
    throw badInput(`${name} is not valid JSON${placeOfFault(wrapped)}: ${why}`, "Correct it and try again.");
  }
  if (!Array.isArray(values) || values.length !== 1) {
    throw badInput(`${name} must hold exactly one JSON value.`, "Correct it and try again.");
  }
  if (nestsPast(values[0], MAX_DEPTH)) throw tooDeep;
  return values[0];
}
