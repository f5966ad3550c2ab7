// What Pi expects of an installed package and a lone binary cannot offer, changed as it is bundled.
import { dirname, join } from "node:path";
import type { BunPlugin } from "bun";

interface Patch {
  /** How the module's path ends. */
  file: string;
  find: string;
  replace: string;
}

const PI = dirname(Bun.resolveSync("@mariozechner/pi-coding-agent", import.meta.dir));

/** The folders that Pi's interactive mode reads. They are embedded beside the code, where `getPackageDir` points. */
export const PI_ASSETS = [join(PI, "modes/interactive/theme"), join(PI, "core/export-html")];

async function patches(): Promise<Patch[]> {
  const { name, version, piConfig } = await Bun.file(join(PI, "../package.json")).json();
  return [
    // Pi reads its manifest and themes from beside the binary, which may be somebody's repository.
    {
      file: "pi-coding-agent/dist/config.js",
      find: 'JSON.parse(readFileSync(getPackageJsonPath(), "utf-8"))',
      replace: JSON.stringify({ name, version, piConfig }),
    },
    {
      file: "pi-coding-agent/dist/config.js",
      find: "export function getPackageDir() {",
      replace: "export function getPackageDir() { return import.meta.dir;",
    },
    // This would run whatever package of that name the working directory holds.
    {
      file: "pi-coding-agent/dist/utils/clipboard-native.js",
      find: 'require("@mariozechner/clipboard")',
      replace: "null",
    },
    // Image resizing loads WebAssembly from a path on the build machine.
    {
      file: "pi-coding-agent/dist/utils/photon.js",
      find: 'await import("@silvia-odwyer/photon-node")',
      replace: "null",
    },
    // Every extension is built in, so the compiler for extensions on disk and what it offers them can go.
    {
      file: "pi-coding-agent/dist/core/extensions/loader.js",
      find: 'import { createJiti } from "jiti/static";',
      replace: 'const createJiti = () => { throw new Error("regulator loads no extension from disk."); };',
    },
    {
      file: "pi-coding-agent/dist/core/extensions/loader.js",
      find: "virtualModules: VIRTUAL_MODULES",
      replace: "virtualModules: {}",
    },
    // Only the interactive mode highlights code, and loading every language is a third of Pi's start.
    {
      file: "pi-coding-agent/dist/modes/interactive/theme/theme.js",
      find: 'import { highlight, supportsLanguage } from "cli-highlight";',
      replace: `const highlight = (code, options) => require("cli-highlight").highlight(code, options);
        const supportsLanguage = (name) => require("cli-highlight").supportsLanguage(name);`,
    },
    // The operator's models.json is never read, so its validator need not be built at every start.
    {
      file: "pi-coding-agent/dist/core/model-registry.js",
      find: "Compile(ModelsConfigSchema)",
      replace: '{ Check() { throw new Error("regulator reads no models.json."); } }',
    },
    // A model may sign thinking that it does not show, and expects the block back.
    {
      file: "pi-ai/dist/providers/anthropic.js",
      find: "if (block.thinking.trim().length === 0)",
      replace: "if (block.thinking.trim().length === 0 && !block.thinkingSignature)",
    },
    // Pi hides this provider from bundlers, and it would be missing at run time.
    {
      file: "pi-ai/dist/providers/register-builtins.js",
      find: 'importNodeOnlyProvider("./amazon-bedrock.js")',
      replace: 'import("./amazon-bedrock.js")',
    },
  ];
}

export function applyPatches(source: string, edits: Patch[]): string {
  return edits.reduce((text, { file, find, replace }) => {
    if (!text.includes(find)) throw new Error(`${file} no longer holds ${find}. Update scripts/pi-patches.ts.`);
    return text.replace(find, () => replace);
  }, source);
}

/** Mistral's client tries to load this optional peer, and goes without tracing when that throws. */
const NO_TELEMETRY = 'module.exports = {}; throw new Error("OpenTelemetry is not bundled.");';

export const patchPi: BunPlugin = {
  name: "patch-pi",
  async setup(build) {
    for (const [file, edits] of Map.groupBy(await patches(), (patch) => patch.file)) {
      const path = Bun.resolveSync(join(PI, "../..", file), PI);
      const contents = applyPatches(await Bun.file(path).text(), edits);
      build.onLoad({ filter: new RegExp(`^${RegExp.escape(path)}$`) }, () => ({ contents, loader: "js" }));
    }
    build.onResolve({ filter: /^@opentelemetry\/api$/ }, ({ path }) => ({ path, namespace: "absent" }));
    build.onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: NO_TELEMETRY, loader: "js" }));
  },
};
