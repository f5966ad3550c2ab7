// The flags that make a package's test script name every test, and go on after one fails.
import { joined } from "../../protocol/text.ts";
import { sample } from "./folder.ts";
import type { Package, Scripts } from "./node-packages.ts";

/** Words that start another program, and hand it the arguments that follow. */
const LAUNCHER = /^(\w+=\S*|-\S+|cross-env|env|npx|yarn|pnpm|exec|c8|nyc|node)$/;
/** A command that only calls a script, as `npm run unit` does. It captures the tool and the script's name. */
export const CALLS_SCRIPT = /^(p?npm|yarn|bun)(?: run)? (\S+)$/;
/** These start jest, which then watches for changes unless CI is set. */
export const JEST_WRAPPER = /\b(react-scripts|craco|react-app-rewired) test\b/;
/** After any of these, a flag at the end of a command would not reach the program that the command starts. */
const DIVERTS_FLAGS = /[|&<>()#]| --( |$)/;

/** Only npm keeps for itself the flags that come before `--`. */
function passedThrough(tool: string | undefined, flags: string): string {
  return tool === "npm" && flags !== "" ? `-- ${flags}` : flags;
}

/** `command` has a package manager run a script, and the flags are for the script. */
export function withFlags(command: string, ...flags: string[]): string {
  const [tool] = command.split(" ");
  return joined(" ", command, passedThrough(tool, joined(" ", ...flags)));
}

/** Quoted text is blanked, so that what it holds is not taken for the shell's syntax. */
function lastCommandOf(script: string): string {
  const commands = script.replace(/"[^"]*"|'[^']*'/g, "_").split(/&&|;/);
  return (commands.at(-1) ?? "").trim();
}

/** `mocha`, for `c8 node_modules/.bin/_mocha --bail`. */
function programOf(command: string): string {
  const path = command.split(/\s+/).find((word) => !LAUNCHER.test(word)) ?? "";
  return path.replace(/^.*\/_?|\.m?js$/g, "");
}

function mochaFlags({ folder, manifest }: Package, command: string): string {
  const files = sample(folder, /^(\.mocharc\.\w+|test\/mocha\.opts)$/);
  const settings = `${command} ${JSON.stringify(manifest.mocha)} ${files}`;
  // Some versions of Mocha refuse a flag that is given twice.
  const asksForSpec = / (--reporter|-R)[ =]spec( |$)/.test(command);
  const choosesAnother = !asksForSpec && /\breporter\b| -R/.test(settings);
  const stopsAtFailure = /\bbail\b| -b\b/.test(settings);
  return joined(" ", choosesAnother && "--reporter=spec", stopsAtFailure && "--no-bail");
}

function flagsForScript(owner: Package, scripts: Scripts, name: string): string {
  // A script is taken out as it is followed, so that one which calls itself ends.
  const { [name]: script = "", ...others } = scripts;
  const command = lastCommandOf(`${script}`);
  if (DIVERTS_FLAGS.test(command)) return "";
  const [, tool, called = ""] = CALLS_SCRIPT.exec(command) ?? [];
  if (others[called]) return passedThrough(tool, flagsForScript(owner, others, called));
  const program = programOf(command);
  if (program === "jest" || command.search(JEST_WRAPPER) === 0) return "--verbose";
  // A second reporter would print every test a second time.
  if (program === "vitest") return command.includes("--reporter") ? "" : "--reporter=verbose";
  if (program === "mocha") return mochaFlags(owner, command);
  return "";
}

/**
 * The flags for a package's test script, or for `script` in its place. Flags are added to a script's end, so there are
 * some only where its last command is a runner that takes them.
 */
export function namingFlags(owner: Package, script = owner.scripts.test ?? ""): string {
  return flagsForScript(owner, { ...owner.scripts, test: script }, "test");
}
