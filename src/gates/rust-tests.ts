// Rust keeps unit tests beside the code: modules under `#[cfg(test)]`, and functions under `#[test]`.

/** Comments, raw strings, strings and characters. Their braces do not count. */
const NOT_CODE = /\/\/.*|\/\*[\s\S]*?\*\/|\b[bc]?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'/g;
/** A top-level module or function that has attributes, up to its opening brace. */
const ITEM = /^((?:#\[(?:[^[\]]|\[[^[\]]*\])*\]\s*){1,20})(?:pub\S* )?(?:mod|(?:async )?fn) [^{;]{1,1000}\{/gm;
const FOR_TESTS = /#\[(cfg\((all\()?test\b|(\w+::)?test\b)/;

/** Where the block that is open at `start` ends. */
function endOfBlock(code: string, start: number): number {
  let depth = 1;
  let at = start;
  for (; at < code.length && depth > 0; at++) {
    if (code[at] === "{") depth++;
    if (code[at] === "}") depth--;
  }
  return at;
}

function separate(source: string): { product: string; tests: string[] } {
  const code = source.replace(NOT_CODE, (text) => " ".repeat(text.length));
  const tests: string[] = [];
  let product = "";
  let end = 0;
  for (const { 0: opening, 1: attributes = "", index } of code.matchAll(ITEM)) {
    if (index < end || !FOR_TESTS.test(attributes)) continue;
    product += source.slice(end, index).trimEnd();
    end = endOfBlock(code, index + opening.length);
    tests.push(source.slice(index, end));
  }
  return { product: product + source.slice(end), tests };
}

/** The unit's code with the base's tests, laid out as rustfmt would. Nothing if it still has all of them. */
export function inheritRustTests(base: string, own: string): string | undefined {
  const inherited = separate(base).tests;
  const { product, tests } = separate(own);
  if (inherited.every((test) => tests.includes(test))) return undefined;
  return `${[product.trim(), ...inherited].join("\n\n").trimStart()}\n`;
}
