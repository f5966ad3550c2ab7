import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Setup } from "../protocol/config.ts";
import { quoted } from "../protocol/text.ts";
import { type Folder, type Project, PYTHON, TOOLCHAINS, type Toolchain } from "./toolchains.ts";

type Detected = {
  toolchains: string[];
  test?: string | Record<string, string>;
  checks: Record<string, string>;
  setup?: Setup;
  /** For `sandbox.write`. */
  write: string[];
  notes: string[];
};

/** `folder` is "" for the root, and otherwise ends with a slash. */
type Found = Project & { folder: string; kind?: Toolchain };

const NOT_A_PROJECT =
  /(^|\/)(\.[^/]+|_*(fixtures?|tests?)_*|testdata|examples?|samples?|demos?|templates?|docs?|bench(es|marks?)?|vendor|third[_-]party|node_modules)\//i;

/** Proposes how to set up, test and check the repository. It reads committed paths and runs nothing. */
export async function detect(root: string, tracked: string[]): Promise<Detected> {
  const projects = TOOLCHAINS.flatMap((kind) => projectsOf(kind, root, tracked));
  // Python needs no manifest to have tests.
  if (!projects.some(({ kind }) => kind === PYTHON)) {
    const nearRoot = tracked.filter((path) => /^(tests?\/)?[^/]+$|^src\//.test(path));
    const loose = PYTHON.inspect(open(root, "", nearRoot));
    if (loose) projects.push({ ...loose, folder: "", kind: PYTHON });
  }
  projects.push(...make(open(root, "", tracked), projects));
  const used = projects.filter(({ test, checks = {} }) => test || Object.keys(checks).length > 0);
  const delegated = projects
    .find(({ folder }) => folder === "")
    ?.script?.split(/[\s=;&|()]+/)
    .map((word) => join(word, "/"));
  const tests = used.flatMap((project) =>
    project.test && !delegated?.includes(project.folder)
      ? [[nameOf(project, used), within(project, project.test)]]
      : [],
  );
  const checks = used.flatMap((project) =>
    Object.entries(project.checks ?? {}).map(([name, run]) => [
      project.folder ? `${nameOf(project, used)}-${name}` : name,
      within(project, run),
    ]),
  );
  const named = projects.filter((project) => used.includes(project) || project.install);
  return {
    toolchains: [...new Set(named.map(({ toolchain }) => toolchain))],
    test: tests.length > 1 ? Object.fromEntries(tests) : tests[0]?.[1],
    checks: Object.fromEntries(checks),
    setup: setupFor(projects.filter((project) => project.folder === "" || used.includes(project))),
    write: [...new Set(projects.flatMap(({ write = [] }) => write))],
    notes: [...new Set(projects.flatMap(({ notes = [] }) => notes))],
  };
}

function projectsOf(kind: Toolchain, root: string, tracked: string[]): Found[] {
  const markers = tracked.filter((path) => kind.marker.test(basename(path)) && !NOT_A_PROJECT.test(path));
  const folders = new Set(markers.map((path) => (path.includes("/") ? `${dirname(path)}/` : "")));
  const found: Found[] = [];
  for (const folder of [...folders].sort()) {
    const covered = found.some(
      (outer) => folder.startsWith(outer.folder) && (outer.covers?.(folder.slice(outer.folder.length, -1)) ?? true),
    );
    const project = covered ? undefined : kind.inspect(open(root, folder, tracked));
    if (project) found.push({ ...project, folder, kind });
  }
  return found;
}

function open(root: string, folder: string, tracked: string[]): Folder {
  const files = tracked.filter((path) => path.startsWith(folder)).map((path) => path.slice(folder.length));
  const has = (path: string): boolean => files.includes(path);
  const read = (path: string): string => {
    const file = join(root, folder, path);
    return has(path) && existsSync(file) ? new TextDecoder().decode(readFileSync(file)) : "";
  };
  return { files, has, read };
}

/** A Makefile that calls a toolchain already found would run its tests twice, and may hide the counts. */
function make({ read, files }: Folder, others: Found[]): Found[] {
  const text = read("GNUmakefile") || read("makefile") || read("Makefile");
  const target = ["test", "check"].find((name) => RegExp(`^([\\w-]+ +)*${name}( +[\\w-]+)* *:(?!:?=)`, "m").test(text));
  if (!target) return [];
  const wraps = others.some(({ kind, test }) => test && kind?.called.test(text));
  // Unless it is phony, a target with the name of a folder is up to date, and runs nothing.
  const isShadowed =
    files.some((path) => path.startsWith(`${target}/`)) && !RegExp(`^\\.PHONY.*\\b${target}\\b`, "m").test(text);
  return wraps ? [] : [{ toolchain: "make", folder: "", test: `make ${isShadowed ? "-B " : ""}${target}` }];
}

/** The shortest name that no other project shares. */
function nameOf(project: Found, all: Found[]): string {
  const names = ({ folder, toolchain }: Found): string[] => {
    const path = folder.slice(0, -1).replaceAll("/", "-");
    return folder ? [basename(folder), path, `${path}-${toolchain}`] : [toolchain];
  };
  const taken = all.filter((other) => other !== project).flatMap(names);
  return names(project).find((name) => !taken.includes(name)) ?? `${project.folder}${project.toolchain}`;
}

function within({ folder }: Found, command: string): string {
  if (folder === "") return command;
  const path = folder.slice(0, -1);
  return `cd ${/^\w[\w./-]*$/.test(path) ? path : quoted(`./${path}`)} && ${command}`;
}

function setupFor(projects: Found[]): Setup | undefined {
  const steps = projects.flatMap(({ install, ...project }) => (install ? [{ ...project, ...install }] : []));
  if (steps.length === 0) return undefined;
  const commands = steps.map((step) => within(step, step.run));
  const paths = (key: "inputs" | "keep"): string[] =>
    steps.flatMap((step) => (step[key] ?? []).map((path) => step.folder + path));
  return {
    run: commands.map((command) => (steps.length > 1 ? `(${command})` : command)).join(" && "),
    inputs: paths("inputs"),
    keep: steps.every(({ keep }) => keep) ? paths("keep") : [],
    network: true,
  };
}
