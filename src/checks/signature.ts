// The export-signature check: a function still exists, and declares as many parameters as the contract fixes.
import { quoted } from "../gates/release.ts";
import type { Finding } from "../protocol/audit.ts";
import type { ContractCheck } from "../protocol/contract.ts";
import { plural } from "../protocol/text.ts";
import { findingOf, type Subject } from "./subject.ts";

type Signature = Extract<ContractCheck, { kind: "export-signature" }>;

const MARK = "export-signature:";

/** Counts the list that `source` starts with. Unlike a function's `length`, this includes optional parameters. */
export function countParameters(source: string): number {
  const bare = source.replace(/"(?:\\.|[^"\\])*"|(?<![&<])'(?:\\.|[^'\\])*'|\/\*[\s\S]*?\*\/|(?:\/\/|# ).*|[=-]>/g, "");
  const parameters = [""];
  let depth = 0;
  for (const token of bare) {
    if ("([{".includes(token) && depth++ === 0) continue;
    if (")]}".includes(token) && --depth === 0) break;
    if (token === "," && depth === 1) parameters.push("");
    else parameters[parameters.length - 1] += token;
  }
  // A comma between a type's angle brackets splits nothing.
  const whole = parameters.join("\0").replace(/(?<=\w)<[^()=]*?>/g, "");
  return whole.split("\0").filter((parameter) => !/^\s*(|void|\*|\/)\s*$/.test(parameter)).length;
}

/** JavaScript is asked what it really exports: the harness's own runtime imports it, confined like a test. */
async function exported({ verifier, occasion }: Subject, id: string, check: Signature): Promise<string | undefined> {
  const program = `const module = await import(process.cwd() + "/" + ${JSON.stringify(check.module)});
const value = module[${JSON.stringify(check.export)}] ?? module.default?.[${JSON.stringify(check.export)}];
if (typeof value === "function") console.log("\\n${MARK}" + value.toString().replace(/\\s+/g, " ").slice(0, 350));
process.exit(0);`;
  const script = `BUN_BE_BUN=1 ${quoted(process.execPath)} --no-install --config=/dev/null -e ${quoted(program)}`;
  const [run] = await verifier.run([{ check: id, name: `read ${check.export}`, script }], occasion);
  const source = run?.result === "pass" ? run.output.split(`${MARK}`).slice(1).at(-1) : undefined;
  return source?.replace(/^(?:async )?([\w$]+) ?=>.*/, "($1)").replace(/^[^(]*/, "");
}

/** In other languages, the last declaration of that name at the start of a line. */
async function declared({ verifier, occasion }: Subject, check: Signature): Promise<string | undefined> {
  const source = (await verifier.project.repo.read(occasion.revision, check.module)) ?? "";
  const name = RegExp.escape(check.export);
  const declaration = new RegExp(`^(?:[\\w*&:<>\\[\\]()]+[ \\t*]+)+${name}\\s*(?:<[^(]*>|\\[[^(]*\\])?(?=\\()`, "gm");
  const last = [...source.matchAll(declaration)].filter(([text]) => !/^(\*|print|return|assert)\b/.test(text)).at(-1);
  return last && source.slice(last.index + last[0].length);
}

export async function exportSignature(subject: Subject, id: string, check: Signature): Promise<Finding> {
  const isScript = /\.[cm]?[jt]sx?$/.test(check.module);
  const list = await (isScript ? exported(subject, id, check) : declared(subject, check));
  if (!list) return findingOf(id, [`${check.module} does not load, or has no function ${check.export}.`]);
  const arity = countParameters(list);
  const takes = `${check.export} in ${check.module} takes ${plural(arity, "parameter")}`;
  return findingOf(id, arity === check.arity ? [] : [`${takes}, and the contract fixes ${check.arity}.`], takes);
}
