// Pi's file tools over gated operations, which are handed the path that the tool has resolved and will really use.
import { isUtf8 } from "node:buffer";
import { existsSync, statSync } from "node:fs";
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { createEditTool, createLsTool, createReadTool, createWriteTool } from "@mariozechner/pi-coding-agent";
import { SNIFFED_BYTES } from "../../gates/litter.ts";
import * as s from "../../protocol/schema.ts";
import { joined } from "../../protocol/text.ts";
import type { Session } from "../session.ts";
import { replaceIn } from "./replace.ts";
import { count, piTool } from "./tool.ts";
import { textOf } from "./types.ts";

const LARGEST_FILE_MB = 16;

const nothing = async (): Promise<void> => {};

/** Pi leaves `..` in an absolute path. With it gone, the gate and the kernel mean the same file. */
function readable(session: Session, given: string): string {
  const path = resolve(given);
  session.assertReadable(path);
  return path;
}

function writable(session: Session, given: string): string {
  const path = resolve(given);
  session.assertWritable(path);
  return path;
}

/** Opening a FIFO or a device could block for ever. */
function assertRegular(path: string): void {
  const stat = statSync(path, { throwIfNoEntry: false });
  if (stat?.isDirectory()) throw new Error(`${path} is a folder. Name a file in it.`);
  if (stat && !stat.isFile()) throw new Error(`${path} is not a regular file, so the file tools do not open it.`);
}

async function load(path: string): Promise<Buffer> {
  assertRegular(path);
  if (statSync(path).size > LARGEST_FILE_MB * 2 ** 20) {
    throw new Error(`${path} is larger than ${LARGEST_FILE_MB} MB. Use grep or bash on the part you need.`);
  }
  return readFile(path);
}

const notUtf8 = (path: string): Error =>
  new Error(`${path} is not UTF-8, and this would damage it. Change it with bash.`);

async function save(session: Session, given: string, content: string): Promise<void> {
  const path = writable(session, given);
  assertRegular(path);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, content);
}

export const read = piTool(
  "read",
  "Read a text file, up to 2000 lines at a time. offset is the first line, from 1.",
  { path: s.text, offset: count(), limit: count(1) },
  async (session, args) => {
    async function readText(path: string): Promise<Buffer> {
      const bytes = await load(readable(session, path));
      if (bytes.subarray(0, SNIFFED_BYTES).includes(0))
        throw new Error(`${path} is binary, or UTF-16. Look at it with bash.`);
      return bytes;
    }
    const operations = { access: nothing, readFile: readText };
    return textOf(await createReadTool(session.worktree, { operations }).execute("", args));
  },
);

export const write = piTool(
  "write",
  "Create or overwrite a file, with its folders.",
  { path: s.text, content: s.string },
  async (session, args) => {
    let notice: string | false = false;
    async function overwrite(path: string, content: string): Promise<void> {
      const old = await load(writable(session, path)).catch(() => Buffer.of());
      // `read` shows each byte that it cannot decode as U+FFFD.
      if (!isUtf8(old) && content.includes("\uFFFD")) throw notUtf8(path);
      const marks = { "CRLF line endings": "\r\n", "byte order mark": "\uFEFF" };
      const lost = Object.entries(marks).filter(([, mark]) => old.includes(mark) && !content.includes(mark));
      notice = lost.length > 0 && `The file lost its ${lost.map(([name]) => name).join(" and ")}, which edit keeps.`;
      await save(session, path, content);
    }
    // Pi makes the folders before it names the file, so that is left to `save`, after the gate.
    const operations = { mkdir: nothing, writeFile: overwrite };
    return joined("\n", textOf(await createWriteTool(session.worktree, { operations }).execute("", args)), notice);
  },
);

export const edit = piTool(
  "edit",
  "Replace text in a file. Each oldText must match exactly one place in the original, and none may overlap.",
  { path: s.text, edits: s.array(s.object({ oldText: s.string, newText: s.string }), 1) },
  async (session, args) => {
    async function change(path: string): Promise<void> {
      const bytes = await load(readable(session, writable(session, path)));
      if (!isUtf8(bytes)) throw notUtf8(path);
      await save(session, path, replaceIn(bytes.toString(), args.edits));
    }
    // Pi's write tool only resolves the path here, so that every file tool reads a path in the same way.
    const operations = { mkdir: nothing, writeFile: change };
    await createWriteTool(session.worktree, { operations }).execute("", { path: args.path, content: "" });
    return `Replaced ${args.edits.length} block(s) in ${args.path}.`;
  },
  // Pi's own leniency: one replacement outside a list, or the list as a JSON string.
  (args) => createEditTool("/").prepareArguments?.(args),
);

export const ls = piTool(
  "ls",
  "List a folder.",
  { path: s.optional(s.string), limit: count(1) },
  async (session, args) => {
    const operations = {
      exists: (path: string) => existsSync(readable(session, path)),
      stat: (path: string) => statSync(resolve(path)),
      readdir: (path: string) => readdir(resolve(path)),
    };
    return textOf(await createLsTool(session.worktree, { operations }).execute("", args));
  },
);
