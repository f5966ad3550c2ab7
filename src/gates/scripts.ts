import { isMakefile, parse } from "./manifests.ts";

type Read = (path: string) => Promise<string | undefined>;
type Search = { read: Read; found: Set<string>; followed: Set<string> };

const SHELL_TOKEN = /(?:[^\s;&|()'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[;&|()\n]/g;
/** Words that come before the program that a command really runs. */
const PRELUDE =
  /^(\w+=.*|-.*|\d+[smh]?|[!{]|if|then|else|do|env|exec|time|timeout|nice|cross-env|npx|bunx|c8|nyc|uv|poetry|coverage|run)$/s;
/** Each interpreter, with the flags after which a file is only data. */
const INTERPRETERS: [program: RegExp, runsNoFile: RegExp][] = [
  [/^((ba|da|z)?sh|\.|source)$/, /^-[a-z]*n/],
  [/^python[\d.]*$/, /^-[A-Za-z]*[mc]$/],
  [/^(node|bun|tsx|ts-node|ruby|perl)$/, /^(-[cep]|--check|--eval|--print)$/],
];
const PRELOAD = /^(-r|--require|--import|--loader|--preload)$/;
const TAKES_VALUE = /^(-[a-z]*o|-[WX]|--env-file|--conditions|--test-reporter)$/;
const JOINED_VALUE =
  /^(--(?:require|import|loader|preload|dir|directory|prefix|cwd|workspace|file|makefile)(?==)|-C|-f(?=.*\.))=?(.+)/;
const FOLDER_FLAG = /^(-C|--directory|--prefix|--dir|--cwd|-w|--workspace)$/;

/** A script in a folder for the project's own tooling. Under `src/` or `lib/`, a folder of that name is the product. */
export const isTooling = (path: string): boolean =>
  /^(?!(.*\/)?(src|lib)\/(.*\/)?(scripts|tools|ci)\/)(.*\/)?(scripts|tools|ci)\/(.*\/)?([^./]+|.+\.((ba|z)?sh|py|[cm]?[jt]s|rb|pl|awk|mk))$/.test(
    path,
  );

/**
 * The files that `commands` run, and the tooling scripts that those mention. Anything else that they run in turn may be
 * the product, and is left out. With `named`, tooling that the commands only mention counts too.
 */
export async function scriptsRun(commands: string[], read: Read, named = false): Promise<string[]> {
  const search: Search = { read, found: new Set(), followed: new Set() };
  for (const command of commands) await searchShell(command, "", search);
  if (named) await searchNames(commands.join("\n"), "", search);
  // A set's loop also visits what is added meanwhile.
  for (const path of search.found)
    if (isInside(path)) await searchNames((await read(path)) ?? "", resolve(path, ".."), search);
  return [...search.found].filter(isInside);
}

async function searchNames(text: string, folder: string, { read, found }: Search): Promise<void> {
  const words = text.replace(/^\s*#.*|\$\w+/gm, " ").match(/[\w./-]+/g) ?? [];
  const names = words.filter((word) => word.includes("/")).map((word) => word.replace(/^\//, ""));
  const paths = new Set(names.flatMap((name) => [resolve("", name), resolve(folder, name)]));
  for (const path of paths) if (isInside(path) && isTooling(path) && (await read(path)) !== undefined) found.add(path);
}

async function searchShell(script: string, start: string, search: Search): Promise<void> {
  const outer: string[] = [];
  let folder = start;
  let words: string[] = [];
  for (const token of [...(script.replaceAll("\\\n", "").match(SHELL_TOKEN) ?? []), ";"]) {
    if (!/^[;&|()\n]$/.test(token)) {
      words.push(token.replace(/'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/g, "$1$2$3"));
      continue;
    }
    const [program = "", ...args] = words.slice(words.findIndex((word) => !PRELUDE.test(word)));
    if (program === "cd") folder = resolve(folder, args[0] ?? "/");
    else await searchCommand(program, args, folder, search);
    if (token === "(") outer.push(folder);
    if (token === ")") folder = outer.pop() ?? folder;
    words = [];
  }
}

async function searchCommand(program: string, words: string[], folder: string, search: Search): Promise<void> {
  const args = words.flatMap((word) => JOINED_VALUE.exec(word)?.slice(1) ?? word);
  const valuesOf = (flag: RegExp): string[] => args.filter((_, at) => flag.test(args[at - 1] ?? ""));
  const operands = (flag: RegExp): string[] =>
    args.filter((arg, at) => arg[0] !== "-" && !flag.test(args[at - 1] ?? ""));
  const name = fileName(program);
  const files = [
    ...(/\/|\.py$/.test(program) ? [program] : []),
    ...(/^(node|bun|tsx|mocha|tape)$/.test(name) ? valuesOf(PRELOAD) : []),
  ];

  const target = valuesOf(FOLDER_FLAG).reduce(resolve, folder);
  if (/^g?make$/.test(name)) {
    const named = valuesOf(/^(-f|--file|--makefile)$/);
    // Absent names count too: adding one would take precedence over the Makefile.
    for (const file of named.length > 0 ? named : ["GNUmakefile", "makefile", "Makefile"])
      await searchMakefile(file, target, search);
  }
  if (/^(npm|pnpm|yarn|bun)$/.test(name)) {
    const [first = "", second = ""] = operands(FOLDER_FLAG);
    const script = /^run(-script)?$/.test(first) ? second : first;
    // `bun test` is Bun's own runner, not the script of that name.
    if (name !== "bun" || first !== "test") await searchPackage(script === "t" ? "test" : script, target, search);
  }

  const runsNoFile = INTERPRETERS.find(([interpreter]) => interpreter.test(name))?.[1];
  if (runsNoFile) {
    const rest = operands(RegExp(`${PRELOAD.source}|${TAKES_VALUE.source}`)).filter((arg) => arg !== "run");
    const flags = rest[0] === undefined ? args : args.slice(0, args.indexOf(rest[0]));
    if (name.endsWith("sh") && flags.some((flag) => /^-[a-z]*c$/.test(flag)))
      await searchShell(rest[0] ?? "", folder, search);
    else if (!flags.some((flag) => runsNoFile.test(flag))) {
      if (name === "node" && rest[0]) files.push(`${rest[0]}.js`);
      files.push(...(flags.includes("--test") ? rest : rest.slice(0, 1)));
    }
  }
  for (const path of files.map((file) => resolve(folder, file)).filter(isInside)) {
    if ((await search.read(path)) !== undefined) search.found.add(path);
  }
}

/** Make reads an `include` from the folder that it runs in. */
async function searchMakefile(file: string, folder: string, search: Search): Promise<void> {
  const path = resolve(folder, file);
  if (!isInside(path) || search.found.has(path)) return;
  search.found.add(path);
  const included = (await search.read(path))?.match(/(?<=^ *[-s]?include\s).*/gm) ?? [];
  for (const name of included.flatMap((line) => line.split(/\s+/)).filter(isMakefile))
    await searchMakefile(name, folder, search);
}

async function searchPackage(script: string, folder: string, search: Search): Promise<void> {
  const manifest = resolve(folder, "package.json");
  if (!isInside(manifest) || search.followed.has(`${manifest} ${script}`)) return;
  search.followed.add(`${manifest} ${script}`);
  const { scripts } = parse(JSON, (await search.read(manifest)) ?? "") ?? {};
  for (const [name, command] of Object.entries(scripts ?? {})) {
    if ([`pre${script}`, script, `post${script}`].includes(name)) await searchShell(String(command), folder, search);
  }
}

const fileName = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
const isInside = (path: string): boolean => !/^(\/|\.\.(\/|$)|$)/.test(path);

function resolve(folder: string, path: string): string {
  if (folder.startsWith("/") || path.startsWith("/")) return "/";
  const segments: string[] = [];
  for (const segment of `${folder}/${path.replace(/^\$\{?PWD\}?\//, "")}`.split("/")) {
    if (segment === ".." && (segments.at(-1) ?? "..") !== "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  return segments.join("/");
}
