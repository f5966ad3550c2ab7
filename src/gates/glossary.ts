/** The list items under a "Refused words" heading, each up to a colon or a parenthesis. */
export function refusedWords(glossary: string): string[] {
  const section = /^#+ *Refused words.*$([\s\S]*?)(?=^#|(?![\s\S]))/im.exec(glossary)?.[1] ?? "";
  return [...section.matchAll(/^[-*+] +([^:(\r\n]+)/gm)].map(([, word = ""]) => word.replace(/[`*"]/g, "").trim());
}

/** The comment on a line of code, in the syntax of most languages. Quoted strings are not comments. */
export function commentOn(line: string): string {
  const code = line.replace(/(?<!\w)("[^"]*"|'[^']*'|`[^`]*`)/g, "");
  return /(?:^\s*\* |(?:^|\s)(?:\/\/|\/\*|#(?=\s)|-- |<!--))(.*)/.exec(code)?.[1] ?? "";
}

export const wordsIn = (text: string, words: string[]): string[] =>
  words.filter((word) => new RegExp(`(?<![\\p{L}\\d_])${RegExp.escape(word)}(?![\\p{L}\\d_])`, "iu").test(text));
