import { afterAll, expect, test } from "bun:test";
import { copyFileSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { version } from "../package.json";
import { licencesOf } from "../scripts/licences.ts";
import { applyPatches } from "../scripts/pi-patches.ts";
import { embedded } from "../src/definition/embed.ts";
import { BINARY } from "./support/binary.ts";

const ROOT = resolve(import.meta.dir, "..");
const root = mkdtempSync(join(tmpdir(), "regulator-packaging-"));
afterAll(() => rmSync(root, { recursive: true, force: true }));

const folder = () => mkdtempSync(join(root, "folder-"));

const alone = join(folder(), "regulator");
copyFileSync(BINARY, alone);

/** git, the shell and the everyday text tools, and no runtime for JavaScript. */
const PATH = folder();
for (const name of "git sh bash bwrap env cat sed grep awk tr cut sort head tail wc rm mv mkdir ls diff".split(" ")) {
  const path = Bun.which(name);
  if (path) symlinkSync(path, join(PATH, name));
}

async function run(argv, { cwd = folder(), env = {} } = {}) {
  const child = Bun.spawn(argv, {
    cwd,
    env: { PATH, HOME: folder(), TMPDIR: folder(), GIT_CONFIG_NOSYSTEM: "1", ...env },
    stderr: "pipe",
  });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { code, stdout, output: stdout + stderr };
}

async function landedUnits(repository) {
  const format = "--format=%(trailers:key=Regulator-Unit,valueonly)";
  const { stdout } = await run(["git", "log", "--first-parent", "--merges", format], { cwd: repository });
  return stdout.split("\n").filter(Boolean);
}

const [unshare, ip] = ["unshare", "ip"].map((name) => Bun.which(name, { PATH: `${process.env.PATH}:/usr/sbin:/sbin` }));
const offline = (...argv) => [
  unshare ?? "unshare",
  ...(process.getuid() === 0 ? [] : ["--map-root-user"]),
  ...["--net", "sh", "-c", '"$0" link set lo up && exec "$@"', ip ?? "ip", ...argv],
];
const hasNamespaces = Boolean(unshare && ip) && (await run(offline("sh", "-c", ":"))).code === 0;

test.skipIf(!hasNamespaces && !process.env.CI)(
  "the lone binary lands units with only loopback, an empty home, and no Bun or Node",
  async () => {
    const links = await run(offline(ip, "-oneline", "link", "show", "up"));
    expect(links.stdout.match(/^\d+: \S+:/gm)).toEqual(["1: lo:"]);
    const repository = join(folder(), "demo");
    const result = await run(offline(alone, "demo", repository));
    expect(result).toMatchObject({ code: 0 });
    expect(await landedUnits(repository)).not.toEqual([]);
  },
);

/** A folder whose every file, if Bun or Pi took it up, would leave a mark. */
async function foreignFolder() {
  const cwd = folder();
  const marks = folder();
  const mark = (name) => `require("node:fs").writeFileSync(${JSON.stringify(join(marks, name))}, "");`;
  await Bun.write(join(cwd, "bunfig.toml"), 'preload = ["./preload.cjs"]');
  await Bun.write(join(cwd, "preload.cjs"), mark("preload"));
  await Bun.write(join(cwd, ".env"), `GIT_TRACE=${join(marks, "dotenv")}`);
  await Bun.write(join(cwd, "package.json"), "not JSON");
  for (const name of ["@mariozechner/clipboard", "@silvia-odwyer/photon-node", "@opentelemetry/api", "koffi"]) {
    await Bun.write(join(cwd, "node_modules", name, "index.js"), mark(name.replace("/", "-")));
  }
  return { cwd, marks };
}

test("nothing in the working directory is run or loaded, even with a display", async () => {
  const { cwd, marks } = await foreignFolder();
  copyFileSync(BINARY, join(cwd, "regulator"));
  const result = await run([join(cwd, "regulator"), "demo", join(folder(), "demo")], { cwd, env: { DISPLAY: ":99" } });
  expect(result).toMatchObject({ code: 0 });
  expect(readdirSync(marks)).toEqual([]);
});

test("Bun's own variables cannot make the binary run a file", async () => {
  const { cwd, marks } = await foreignFolder();
  const preloaded = await run([alone, "--version"], { cwd, env: { BUN_OPTIONS: "--preload ./preload.cjs" } });
  const asBun = await run([alone, "./preload.cjs"], { cwd, env: { BUN_BE_BUN: "1" } });
  expect(readdirSync(marks)).toEqual([]);
  expect([preloaded.code, asBun.code]).not.toContain(0);
});

test("the binary knows its version and no path of the machine that built it", async () => {
  expect((await run([alone, "--version"])).stdout).toContain(version);
  expect(Buffer.from(await Bun.file(alone).arrayBuffer()).includes(join(ROOT, "node_modules"))).toBe(false);
});

test("the binary holds the seeds as they are in the source", async () => {
  const exported = join(folder(), "definition");
  expect(await run([alone, "definition", "export", exported])).toMatchObject({ code: 0 });
  const seeds = Object.entries(embedded("seeds"));
  expect(seeds).not.toEqual([]);
  for (const [path, text] of seeds) expect(await Bun.file(join(exported, path)).text()).toBe(text);
});

test("the build fails when a patch to Pi no longer applies", () => {
  const patch = { file: "config.js", find: "old()", replace: "$&" };
  expect(applyPatches("a(); old();", [patch])).toBe("a(); $&;");
  expect(() => applyPatches("a();", [patch])).toThrow("config.js no longer holds old()");
});

test("the licence file covers Bun and exactly the packages whose modules are bundled", async () => {
  const modules = join(folder(), "node_modules");
  const nested = join(modules, "outer/node_modules/@scope/inner");
  await Bun.write(join(modules, "outer/package.json"), JSON.stringify({ name: "outer", version: "1.0.0" }));
  await Bun.write(join(nested, "package.json"), JSON.stringify({ name: "inner", version: "2.0.0", license: "ISC" }));
  await Bun.write(join(nested, "LICENSE.md"), "The inner terms.");
  const text = licencesOf([join(nested, "a.js"), join(nested, "lib/b.js"), join(ROOT, "src/main.ts")]);
  expect(text.match(/(?<=^={80}\n).+(?=\n={80})/gm)).toEqual([expect.stringMatching(/^Bun /), "inner 2.0.0 (ISC)"]);
  expect(text).toContain("The inner terms.");
  expect(() => licencesOf([join(modules, "outer/index.js")])).toThrow("outer is bundled but states no licence");
});
