// The files that a command names. Only its words are looked at: what those files name in turn is not followed.

import type { Job } from "../protocol/runs.ts";
import { TOOLING } from "./judge.ts";

const WORD = /'[^']*'|"[^"]*"|[^\s;&|()<>=,'"`]+/g;
const INTERPRETER = /^(\.|source|(ba|da|z)?sh|python[\d.]*|node|bun|tsx|ruby|perl|php)$/;
const SETTINGS_OPTION = /^-(f|r|-config|-require|-import|-preload)$/;
const COMPILED = /\.(go|rs|java|kt|c|cc|cpp|h|hpp)$/;
const SOURCE = /\.([cm]?[jt]sx?|py|go|rs|rb|php|java|kt|c|cc|cpp|h|hpp|sh|pl)$/;

function wordsOf(script: string): string[] {
  return (script.match(WORD) ?? []).flatMap((word) => {
    if (!/^['"]/.test(word)) return word;
    const inner = word.slice(1, -1);
    // A quoted word may be a path with spaces, or a command of its own.
    return inner.includes(" ") ? [inner, ...wordsOf(inner)] : inner;
  });
}

const asPath = (word: string): string => word.replace(/^(\$\{?PWD\}?\/|\.\/)/, "").replace(/\/$/, "");

/** An acceptance command often tries the product. So a file that it names judges only if running it is all that it does. */
const runsOnlyThat = (words: string[], at: number): boolean =>
  words.length === 1 || (words.length === 2 && INTERPRETER.test(words[at - 1] ?? ""));

/** A test or a check often names the product's source, to build or examine it. That does not make the source a judge. */
function usesAsJudge(suite: Job["suite"], words: string[], at: number, path: string): boolean {
  if (!SOURCE.test(path)) return true;
  if (SETTINGS_OPTION.test(words[at - 1] ?? "")) return true;
  if (suite === "run_tests" && /(test|spec|check)[^/]*$/i.test(path)) return true;
  if (words[at]?.startsWith("./") && !COMPILED.test(path)) return true;
  // Options may stand between an interpreter and its file.
  const program = words.slice(0, at).findLast((word) => !word.startsWith("-") && word !== "pipefail");
  return program === undefined || INTERPRETER.test(program);
}

/** Whether the command names `path` as part of its judging. */
export function isNamedBy({ suite, script }: Pick<Job, "suite" | "script">, path: string): boolean {
  const words = wordsOf(script);
  // Any word may be a folder that the command has changed to.
  const folders = ["", ...words.map((word) => `${asPath(word)}/`)].filter((folder) => path.startsWith(folder));
  return words.some((word, at) => {
    const named = asPath(word);
    if (words[at - 1] === "cd" && path.startsWith(`${named}/`)) return TOOLING.test(path.slice(named.length + 1));
    if (!folders.some((folder) => folder + named === path)) return false;
    return suite ? usesAsJudge(suite, words, at, path) : runsOnlyThat(words, at);
  });
}

/** Whether it is one plain command that names one of the `added` files, and none of the `old` ones or their folders. */
export function namesOnlyAdded(script: string, added: string[], old: string[]): boolean {
  if (/[;&|\n]/.test(script.replace(/^cd \S+ && /, ""))) return false;
  const words = wordsOf(script).map((word) => asPath(word.replace(/::.*/, "")));
  // Python names a file as a module, with dots.
  const asModule = (path: string): string => path.replace(/\.py$/, ".").replaceAll("/", ".");
  const isNamed = (path: string): boolean =>
    words.some((word) => `/${path}`.endsWith(`/${word}`) || `${word}.`.startsWith(asModule(path)));
  const isInNamedFolder = (path: string): boolean =>
    words.some((word, at) => words[at - 1] !== "cd" && `/${path}`.includes(`/${word}/`));
  return added.some(isNamed) && !old.some((path) => isNamed(path) || isInNamedFolder(path));
}

/** The folder that a command first changes to, as in `cd api && pytest`. */
export const startOf = (script: string): string | undefined =>
  /^\(?cd '?(?:\.\/)?(\w[^'&;|]*?)\/?'? *(?:&&|\|\|)/.exec(script)?.[1];
