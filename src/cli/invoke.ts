// Parses one command's arguments, calls the command, and turns any error into a message and an exit code.
import { type ParseArgsOptionsConfig, parseArgs } from "node:util";
import { badInput, codeOf, EXIT, type ExitCode, messageOf, Problem } from "../protocol/errors.ts";
import { oneLine } from "../protocol/text.ts";
import { ignoresHangups } from "../system/libc.ts";
import { withFullDiskNamed } from "../system/places.ts";
import { Call } from "./call.ts";
import { COMMANDS, type Subcommand } from "./commands.ts";
import { commandsIn, usageOf } from "./help.ts";

const misused = (name: string, message: string): Problem => badInput(message, `See: regulator ${name} --help`);

/** Turns the command table's `--name`, `--name VALUE` and `--name VALUE…` into options for `parseArgs`. */
function optionsOf({ flags = {} }: Subcommand): ParseArgsOptionsConfig {
  const options: ParseArgsOptionsConfig = { directory: { type: "string", short: "C" }, definition: { type: "string" } };
  for (const usage of Object.keys(flags)) {
    const [flag = "", value] = usage.slice("--".length).split(" ");
    options[flag] = value === undefined ? { type: "boolean" } : { type: "string", multiple: value.endsWith("…") };
  }
  return options;
}

/** `given` is the whole argument, which may be a person's words that only start with a dash. */
function unknownOption(name: string, { args }: Subcommand, given: string): Problem {
  const message = `Unknown option '${oneLine(given, 60)}'.`;
  if (args === undefined) return misused(name, message);
  return badInput(message, `If it is no option, put -- before it, after any options. See: regulator ${name} --help`);
}

/** `parseArgs` would let the last of a repeated flag win, and words its own refusal of an unknown flag for programmers. */
function checkFlagNames(name: string, command: Subcommand, options: ParseArgsOptionsConfig, argv: string[]): void {
  const seen = new Set<string>();
  for (const token of parseArgs({ args: argv, options, strict: false, tokens: true }).tokens) {
    if (token.kind !== "option") continue;
    // What follows `=` may be a secret.
    if (!Object.hasOwn(options, token.name))
      throw unknownOption(name, command, argv[token.index]?.split("=")[0] ?? token.rawName);
    if (seen.has(token.name) && !options[token.name]?.multiple)
      throw misused(name, `${token.rawName} may be given only once.`);
    seen.add(token.name);
  }
}

function checkArgumentCount(name: string, { args: usage }: Subcommand, given: string[]): void {
  const expected = usage?.split(" ") ?? [];
  const required = expected.filter((arg) => !arg.startsWith("["));
  if (given.length < required.length)
    throw misused(name, `${required[given.length]} is missing. Usage: ${usageOf(name)}`);
  const takesAnyNumber = expected.some((arg) => arg.includes("…"));
  if (!takesAnyNumber && given.length > expected.length)
    throw misused(name, `"${given[expected.length]}" is one argument too many. Usage: ${usageOf(name)}`);
}

export function parseCall(name: string, command: Subcommand, argv: string[]): Call {
  const options = optionsOf(command);
  checkFlagNames(name, command, options, argv);
  let parsed: ReturnType<typeof parseArgs>;
  try {
    parsed = parseArgs({ args: argv, options, allowPositionals: true });
  } catch (error) {
    throw misused(name, messageOf(error));
  }
  checkArgumentCount(name, command, parsed.positionals);
  return new Call(name, parsed.positionals, parsed.values);
}

function unknownCommand([first, second]: string[]): Problem {
  const secondWords = commandsIn(first).map((name) => name.split(" ")[1]);
  if (secondWords.length === 0) return badInput(`"${first}" is not a command.`, "List them: regulator --help");
  const cause = second ? `"${first} ${second}" is not a command.` : `"${first}" needs a second word.`;
  return badInput(cause, `After ${first} comes one of: ${secondWords.join(", ")}`);
}

function changeDirectory(dir: string): void {
  try {
    process.chdir(dir);
  } catch (error) {
    throw badInput(`Cannot enter ${dir} (${codeOf(error)}).`, "Check the path after -C.");
  }
}

async function runCommand(command: Subcommand, call: Call): Promise<ExitCode> {
  const rationale = call.flagText("rationale");
  if (rationale) call.ownWords("--rationale", rationale);
  const dir = call.flagText("directory");
  if (dir !== undefined) changeDirectory(dir);
  // Pi's libraries listen for a hang-up, which undoes `nohup`, and end the process unless someone else listens too.
  call.outlivesTerminal = ignoresHangups();
  if (call.outlivesTerminal) process.on("SIGHUP", () => {});
  const handler = await command.load();
  try {
    const code = await handler(call);
    return typeof code === "number" ? code : EXIT.done;
  } finally {
    await call.shareRecords();
  }
}

function asProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const isFromSystemCall = codeOf(error) !== undefined;
  if (isFromSystemCall) return new Problem(messageOf(error), "Mend that, then run the command again.");
  return new Problem(messageOf(error), "This is a bug in regulator. Running the command again is safe.");
}

/** With no `name`, `argv` begins with the words that name no command. */
export async function invoke(name: string | undefined, argv: string[]): Promise<ExitCode> {
  // Until the arguments are parsed, an empty call serves to print an error.
  let call = new Call("", [], {});
  // A reader that has gone, as `head` does, is no reason to stop a run.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
  try {
    const command = name === undefined ? undefined : COMMANDS[name];
    if (name === undefined || command === undefined) throw unknownCommand(argv);
    call = parseCall(name, command, argv);
    return await runCommand(command, call);
  } catch (error) {
    const { message, remedy, exitCode } = asProblem(withFullDiskNamed(error, process.cwd()));
    call.printNotice(`regulator: ${message}\n${remedy}`);
    return exitCode;
  } finally {
    await call.end().catch(() => {});
  }
}
