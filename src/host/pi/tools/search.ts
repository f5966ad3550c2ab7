// grep and find. Both run git as one of the unit's commands, so they are confined as its shell is.
import { existsSync, realpathSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { truncateHead, truncateLine } from "@mariozechner/pi-coding-agent";
import * as s from "../../../protocol/schema.ts";
import { quoted } from "../../../protocol/text.ts";
import type { CommandResult } from "../../../system/runner.ts";
import { failure, success, type ToolResult } from "../../session.ts";
import { optionalCount, piTool, type Reach } from "./tool.ts";

/** The files that a search covers. */
interface Scope {
  pathspecs: string[];
  /** Ignored files are searched only if the path that was named is itself ignored. */
  includesIgnored: boolean;
}

function git(reach: Reach, args: string[], onLine?: (line: string) => void): Promise<CommandResult> {
  const script = `git -c core.quotePath=false ${args.map(quoted).join(" ")}`;
  return reach.run({ script, onLine, readOnly: true, timeoutMs: reach.config.commandTimeoutMs });
}

async function scopeOf(reach: Reach, path: string, glob: string | undefined): Promise<Scope> {
  // Pi's tools take a path with a leading "@", as its editor writes one.
  const absolute = resolve(reach.worktree, path.replace(/^@/, ""));
  reach.assertReadable(absolute);
  if (!existsSync(absolute)) throw new Error(`Path not found: ${path}`);
  const inside = relative(realpathSync(reach.worktree), realpathSync(absolute)) || ".";
  // Without a sandbox, nothing would keep a wider search out of the folders that a unit may not read.
  if (inside.split("/")[0] === "..") throw new Error(`${path} is outside the worktree. Use ls and read there.`);
  const isFile = await Bun.file(absolute).exists();
  return { pathspecs: pathspecsOf(inside, isFile ? undefined : glob), includesIgnored: await isIgnored(reach, inside) };
}

async function isIgnored(reach: Reach, path: string): Promise<boolean> {
  if (path === ".") return false;
  const { exitCode } = await git(reach, ["check-ignore", "-q", "--no-index", `./${path}`]);
  return exitCode === 0;
}

/** A glob may begin by naming again the folder that is searched, or the end of that folder's path. Gives what follows. */
function remaindersAfter(folder: string, glob: string): string[] {
  const bare = glob.replace(/^(\.\/|\*\*\/)+/, "");
  const names = folder.split("/");
  const prefixes = names.map((_, index) => `${names.slice(index).join("/")}/`);
  return prefixes.filter((prefix) => bare.startsWith(prefix)).map((prefix) => bare.slice(prefix.length));
}

/** A glob matches at any depth under `path`. One that starts with "!" names the files to leave out. */
function pathspecsOf(path: string, glob: string | undefined): string[] {
  const everything = `:(literal)${path}`;
  if (!glob) return [everything];
  const escapedFolder = path.replace(/[*?[\\]/g, "\\$&");
  const globs = Bun.$.braces(glob.replace(/^!/, "")).flatMap((each) => [
    join(escapedFolder, "**", each),
    ...remaindersAfter(path, each).map((remainder) => join(escapedFolder, remainder)),
  ]);
  if (glob.startsWith("!")) return [everything, ...globs.map((each) => `:(exclude,glob)${each}`)];
  return globs.map((each) => `:(glob)${each}`);
}

/** Runs each git command until one prints a line that `keep` accepts, and gives the first `limit` such lines. */
async function search(
  reach: Reach,
  commands: string[][],
  limit: number,
  keep = (_line: string) => true,
): Promise<ToolResult> {
  for (const args of commands) {
    const lines: string[] = [];
    let total = 0;
    const { ending, exitCode, output } = await git(reach, args, (line) => {
      if (line === "" || !keep(line)) return;
      total++;
      if (total <= limit) lines.push(truncateLine(line).text);
    });
    // git grep exits with 1 when nothing matches.
    if (ending !== "exited" || exitCode > 1) return failure(`The search failed: ${output.trim() || ending}`);
    if (total === 0) continue;
    const { content, outputLines } = truncateHead(lines.join("\n"));
    return success(
      outputLines < total ? `${content}\n[${outputLines} of ${total} lines. Narrow the search.]` : content,
    );
  }
  return success("No matches.");
}

export const grep = piTool(
  "grep",
  "Search the worktree's files for a regular expression. Skips ignored files unless path names them.",
  s.object({
    pattern: s.string,
    path: s.optional(s.string),
    glob: s.optional(s.string),
    ignoreCase: s.optional(s.boolean),
    literal: s.optional(s.boolean),
    context: optionalCount(),
    limit: optionalCount(1),
  }),
  async (reach, { pattern, path = ".", glob, ignoreCase, literal, context = 0, limit = 100 }) => {
    const { pathspecs, includesIgnored } = await scopeOf(reach, path, glob);
    // Git takes a file that is marked `-diff`, as many lockfiles are, for a binary. So a named file is read as text.
    const namesFile = await Bun.file(resolve(reach.worktree, path)).exists();
    const flags = ["--no-color", "--line-number", namesFile ? "--text" : "-I", `--context=${context}`];
    if (ignoreCase) flags.push("--ignore-case");
    const ignoring = includesIgnored ? "--no-exclude-standard" : "--exclude-standard";

    function grepFor(syntax: string, expression: string): Promise<ToolResult> {
      const command = (...scope: string[]): string[] => [
        "grep",
        syntax,
        ...flags,
        ...scope,
        "-e",
        expression,
        "--",
        ...pathspecs,
      ];
      // With `--untracked`, git passes over submodules, and tracked files that an ignore rule matches. They come second.
      const commands = [command("--untracked", "--no-recurse-submodules", ignoring), command("--recurse-submodules")];
      const linesPerMatch = 2 * context + 1;
      return search(reach, commands, limit * linesPerMatch);
    }

    if (literal) return grepFor("--fixed-strings", pattern);
    // Models write Perl's syntax. The prefix lets "$" match before a carriage return.
    const result = await grepFor("--perl-regexp", pattern.includes("$") ? `(*ANYCRLF)${pattern}` : pattern);
    const gitLacksPerlSyntax = result.isError && result.text.includes("PCRE");
    return gitLacksPerlSyntax ? grepFor("--extended-regexp", pattern) : result;
  },
);

export const find = piTool(
  "find",
  "List the worktree's files that match a glob such as *.ts. Skips ignored files unless path names them.",
  s.object({ pattern: s.text, path: s.optional(s.string), limit: optionalCount(1) }),
  async (reach, { pattern, path = ".", limit = 1000 }) => {
    const { pathspecs, includesIgnored } = await scopeOf(reach, path, pattern);
    const ignoring = includesIgnored ? [] : ["--exclude-standard"];
    const command = (scope: string): string[] => ["ls-files", "--cached", scope, ...ignoring, "--", ...pathspecs];
    const stillExists = (file: string): boolean => existsSync(join(reach.worktree, file));
    return search(reach, [command("--others"), command("--recurse-submodules")], limit, stillExists);
  },
);
