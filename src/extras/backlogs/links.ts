// The files that a task links to, and whether its unit will have them. A unit sees only what is committed on the base.
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import type { Using } from "../../loop/context.ts";
import { oneLine } from "../../protocol/text.ts";
import { statOf } from "../../system/files.ts";
import type { Item, SourcedBacklog } from "./backlog.ts";
import { SPEC_DOCUMENTS } from "./sources.ts";

const LONGEST_TEXT = 50_000;
const MOST_LINKS = 50;
const LONGEST_PATH_BYTES = 255;

const PICTURE = /\.(png|jpe?g|gif|webp)$/i;
const DOCUMENT_OR_PICTURE = /^[\w./-]+\.(md|png|jpe?g|gif|webp|pdf)$/i;
const HTML_PICTURE = /<img [^<>]{0,500}?src=["']([^"']{1,1000})/gi;
const KIRO_FILE = /#\[\[file:([^\]\n]{1,1000})\]\]/g;
const URL_START = /^([a-z][\w+.-]*:|\/\/)/i;

type Parts = Using<"repo" | "base">;

/**
 * A `mention` is a path in backquotes. It may be of a file that the task is to make, so it need not exist. A `document`
 * only lies beside the backlog.
 */
type Link = { target: string; kind: "link" | "picture" | "mention" | "document" };

/** `path` is from the repository's root. `why` goes on from "which". */
type Target = { is: "readable"; path: string } | { is: "unreadable"; why: string } | { is: "no-file" };

function linksIn(markdown: string): Link[] {
  if (!/[[`<]/.test(markdown)) return [];
  const text = markdown.slice(0, LONGEST_TEXT);
  const links: Link[] = [];
  /** The renderer wants text for each element, and what it makes of that text is not used. */
  const add = (target: string, kind: Link["kind"]): string => {
    links.push({ target, kind });
    return kind;
  };
  Bun.markdown.render(
    text,
    {
      link: (_, { href }) => add(href, "link"),
      image: (_, { src }) => add(src, "picture"),
      codespan: (code) => (DOCUMENT_OR_PICTURE.test(code) ? add(code, "mention") : ""),
    },
    { noIndentedCodeBlocks: true, noHtmlBlocks: true },
  );
  for (const [, src = ""] of text.matchAll(HTML_PICTURE)) add(src, "picture");
  for (const [, path = ""] of text.matchAll(KIRO_FILE)) add(path, "link");
  return links.slice(0, MOST_LINKS);
}

/** Unlike `decodeURIComponent`, this leaves a stray `%` as it is. */
const percentDecoded = (text: string): string =>
  new URLSearchParams(`path=${text.replace(/[+&]/g, encodeURIComponent)}`).get("path") ?? text;

/** Without any fragment, query or line numbers. Undefined for a target that is hardly a file, as in `a[0](x)`. */
function fileNameIn(target: string): string | undefined {
  const name = percentDecoded(target.replace(/[#?].*/s, "")).replace(/:\d+(-\d+)?$/, "");
  const hasFolderOrEnding = /[./]/.test(name);
  const isValid = !/\p{Cc}/u.test(name) && Buffer.byteLength(name) <= LONGEST_PATH_BYTES;
  return hasFolderOrEnding && isValid ? name : undefined;
}

/** A link is tried from the backlog's folder, and then from the repository's root. */
async function findTarget({ repo, base }: Parts, tip: string, folder: string, { target, kind }: Link): Promise<Target> {
  if (kind === "picture" && /^https?:/.test(target)) return { is: "unreadable", why: "is a picture on the web" };
  const name = URL_START.test(target) ? undefined : fileNameIn(target);
  if (name === undefined) return { is: "no-file" };
  const fromFolder = relative(repo.root, resolve(repo.root, folder, name));
  const fromRoot = relative(repo.root, join(repo.root, name));
  for (const path of [fromFolder, fromRoot]) {
    if (path.startsWith("..")) continue;
    if (await repo.resolve(`${tip}:${path}`)) return { is: "readable", path };
    if (statOf(join(repo.root, path))) return { is: "unreadable", why: `is not committed on ${base.name}` };
  }
  if (kind === "mention") return { is: "no-file" };
  return { is: "unreadable", why: fromFolder.startsWith("..") ? "is not in the repository" : "does not exist" };
}

/** Each task of a tasks.md is taken to link to the documents beside that file. */
function documentsBeside(root: string, file: string): Link[] {
  if (basename(file) !== "tasks.md" || isAbsolute(file)) return [];
  const present = SPEC_DOCUMENTS.filter((name) => statOf(join(root, dirname(file), name)));
  return present.map((target) => ({ target, kind: "document" }));
}

async function warningsOfEdits({ repo, base }: Parts, tip: string, paths: Set<string>): Promise<string[]> {
  if (paths.size === 0) return [];
  const edited = await repo.git.fields(["diff", "--name-only", "--no-renames", "-z", tip, "--"]);
  return edited
    .filter((path) => paths.has(path))
    .map(
      (path) => `Units are told to read ${path}, whose text here is not that on ${base.name}, which is what they see.`,
    );
}

export interface Linked {
  /** For each item that links to any, the files that its unit can read. */
  files: Map<Item, string[]>;
  pictures: string[];
  warnings: string[];
}

export async function followLinks(
  parts: Parts,
  { file = "", linkDefinitions = "" }: Pick<SourcedBacklog, "file" | "linkDefinitions">,
  items: Item[],
): Promise<Linked> {
  const documents = documentsBeside(parts.repo.root, file);
  // Many items share one context, and link to the same files.
  const linksByText = new Map<string, Link[]>();
  const targets = new Map<string, Target>();
  const linksOf = (text = ""): Link[] =>
    linksByText.getOrInsertComputed(text, () => linksIn(text.includes("]") ? `${linkDefinitions}\n\n${text}` : text));

  const files = new Map<Item, string[]>();
  const warnings: string[] = [];
  let tip: string | undefined;
  for (const item of items) {
    const paths = new Set<string>();
    for (const link of [...linksOf(item.objective), ...linksOf(item.context), ...documents]) {
      const key = `${link.kind} ${link.target}`;
      let target = targets.get(key);
      if (!target) {
        tip ??= await parts.base.tip();
        target = await findTarget(parts, tip, dirname(file), link);
        targets.set(key, target);
        if (target.is === "unreadable") {
          const found = link.kind === "document" ? `${file} is beside` : `${item.place} links to`;
          warnings.push(`${found} ${oneLine(link.target)}, which ${target.why}, so no unit can see it.`);
        }
      }
      if (target.is === "readable") paths.add(target.path);
    }
    if (paths.size > 0) files.set(item, [...paths]);
  }
  const readable = new Set([...files.values()].flat());
  if (tip !== undefined) warnings.push(...(await warningsOfEdits(parts, tip, readable)));
  return { files, warnings, pictures: [...readable].filter((path) => PICTURE.test(path)) };
}
