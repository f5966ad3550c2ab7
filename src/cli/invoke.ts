// Parses one command's arguments, calls it, and turns any error into a message and an exit code.

import { resolve } from "node:path";
import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { Project } from "../definition/project.ts";
import { badInput, codeOf, EXIT, type ExitCode, messageOf, Problem } from "../protocol/errors.ts";
import { parse, type Schema } from "../protocol/schema.ts";
import { printable } from "../protocol/text.ts";
import { COMMANDS, type Command } from "./commands.ts";
import { commandsIn, usageOf } from "./help.ts";

export type Handler = (call: Call) => Promise<ExitCode | undefined>;

type Values = Record<string, string | boolean | (string | boolean)[] | undefined>;

/** One command's arguments, and its way to the project and the terminal. */
export class Call {
  private opened?: Project;
  private written: Promise<unknown> = Promise.resolve();
  /** Where progress and warnings go. A live table replaces it while it is drawn. */
  tell = (text: string): void => this.write(process.stderr, `${this.clean(text)}\n`);

  constructor(
    readonly name: string,
    readonly args: string[],
    private readonly values: Values,
  ) {}

  /** The first argument, which the command's usage has already required. */
  get arg(): string {
    return this.args[0] ?? "";
  }

  has(flag: string): boolean {
    return this.values[flag] !== undefined;
  }

  text(flag: string): string | undefined {
    return this.values[flag] as string | undefined;
  }

  list(flag: string): string[] {
    return (this.values[flag] as string[] | undefined) ?? [];
  }

  checked<T>(schema: Schema<T>, what: string, value: unknown): T {
    return parse(schema, value, what, `See: regulator ${this.name} --help`);
  }

  flag<T>(flag: string, schema: Schema<T>): T {
    const text = this.text(flag);
    const isNumber = ["integer", "number"].includes(String(schema.json.type)) && /^\d*\.?\d+$/.test(text ?? "");
    return this.checked(schema, `--${flag}`, isNumber ? Number(text) : text);
  }

  get definition(): string | undefined {
    const dir = this.text("definition");
    return dir === undefined ? dir : resolve(dir);
  }

  async project(): Promise<Project> {
    const warn = (message: string): void => this.tell(`warning: ${message}`);
    this.opened ??= await Project.open({ cwd: process.cwd(), definition: this.definition, warn });
    return this.opened;
  }

  by({ repo }: Pick<Project, "repo">): string {
    return this.text("by") ?? repo.userName ?? "";
  }

  /** Others' text stays text on a terminal. */
  clean(text: string): string {
    return printable(this.opened?.secrets.redact(text) ?? text);
  }

  /** Exiting would drop what a slow reader has not taken yet, so `end` waits for every write. */
  write(stream: NodeJS.WriteStream, text: string): void {
    const { written } = this;
    this.written = new Promise((done) => stream.write(text, done)).then(() => written);
  }

  say(text: string): undefined {
    if (text) this.write(process.stdout, `${this.clean(text)}\n`);
  }

  /** The result, as JSON if that was asked for. */
  show(result: unknown, asText: () => string): undefined {
    if (!this.has("json")) return this.say(asText());
    this.write(process.stdout, `${this.opened?.secrets.stringify(result) ?? JSON.stringify(result)}\n`);
  }

  async end(): Promise<void> {
    await this.written;
    this.opened?.stores.leases.retire();
  }
}

export function parseCall(name: string, { flags = {}, args = "" }: Command, argv: string[]): Call {
  const options: ParseArgsOptionsConfig = { directory: { type: "string", short: "C" }, definition: { type: "string" } };
  for (const [flag = "", value] of Object.keys(flags).map((usage) => usage.slice(2).split(" "))) {
    options[flag] = { type: value ? "string" : "boolean", multiple: value?.endsWith("…") ?? false };
  }
  const help = `See: regulator ${name} --help`;
  try {
    const { values, positionals, tokens } = parseArgs({ args: argv, options, allowPositionals: true, tokens: true });
    const single = tokens.flatMap((token) => (token.kind === "option" && !options[token.name]?.multiple ? token : []));
    const twice = single.find((token) => single.some((other) => other !== token && other.name === token.name));
    if (twice) throw new Error(`${twice.rawName} may be given only once.`);
    const expected = args.split(" ").filter(Boolean);
    const missing = expected.filter((arg) => !arg.startsWith("["))[positionals.length];
    const extra = args.includes("…") ? undefined : positionals[expected.length];
    if (missing) throw new Error(`${missing} is missing. Usage: ${usageOf(name)}`);
    if (extra !== undefined) throw new Error(`"${extra}" is one argument too many. Usage: ${usageOf(name)}`);
    return new Call(name, positionals, values);
  } catch (error) {
    throw badInput(messageOf(error).replace(/\. To specify a positional.*/s, "."), help);
  }
}

function unknownCommand([first, second]: string[]): Problem {
  const group = commandsIn(first).map((name) => name.split(" ")[1]);
  if (group.length === 0) return badInput(`"${first}" is not a command.`, "List them: regulator --help");
  const cause = second ? `"${first} ${second}" is not a command.` : `"${first}" needs a second word.`;
  return badInput(cause, `After ${first} comes one of: ${group.join(", ")}`);
}

function enter(dir: string | undefined): void {
  try {
    if (dir !== undefined) process.chdir(dir);
  } catch (error) {
    throw badInput(`Cannot enter ${dir} (${codeOf(error)}).`, "Check the path after -C.");
  }
}

export async function invoke(name: string | undefined, argv: string[]): Promise<ExitCode> {
  let call = new Call("", [], {});
  // A reader that has gone, as `head` does, is no reason to stop a run.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  try {
    const command = COMMANDS[name ?? ""];
    if (!name || !command) throw unknownCommand(argv);
    call = parseCall(name, command, argv);
    enter(call.text("directory"));
    return (await (await command.load())(call)) ?? EXIT.done;
  } catch (error) {
    const known = error instanceof Problem;
    const otherwise = codeOf(error)
      ? "Mend that, then run the command again."
      : "This is a bug in regulator. Running the command again is safe.";
    call.tell(`regulator: ${messageOf(error)}\n${known ? error.remedy : otherwise}`);
    return known ? error.exitCode : EXIT.failed;
  } finally {
    await call.end().catch(() => {});
  }
}
