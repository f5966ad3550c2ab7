// What differs between people's machines: where caches are, which sandbox works, and what points at their checkout.
import { afterAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { locationsOf } from "../src/system/sandbox/caches.ts";
import { chooseSandbox } from "../src/system/sandbox/choose.ts";
import { explainDenial } from "../src/system/sandbox/denial.ts";
import { put, removeWorlds, testUnder, world } from "./support/runner.ts";

afterAll(removeWorlds);
const onLinux = test.skipIf(process.platform !== "linux");

function withCheckoutOutside(w) {
  w.git("worktree", "move", w.checkout.dir, join(w.top, "checkout"));
  w.checkout.dir = join(w.top, "checkout");
  return w;
}

test.each([
  ["~/.cache/pnpm", { XDG_CACHE_HOME: "/c" }, ["/c/pnpm"]],
  ["~/.local/share/pnpm/store", { XDG_DATA_HOME: "/d", PNPM_HOME: "/p" }, ["/d/pnpm/store", "/p/store"]],
  ["~/go/pkg/mod", { GOPATH: "/first:/second" }, ["/first/pkg/mod"]],
  ["~/.cache/go-build", { GOCACHE: "off" }, []],
  ["~/.m2/repository", { HOME: "/elsewhere" }, [`${userInfo().homedir}/.m2/repository`]],
  ["~/.cache-other", { XDG_CACHE_HOME: "/c" }, []],
])("%s under %j is also at %j", (path, env, moved) => {
  expect(locationsOf(path, env)).toEqual([path, ...moved]);
});

test("a folder that Node could not make is explained", () => {
  const output = "ENOENT: no such file or directory, mkdir '/home/a/.local/share/pnpm/.tools'";
  expect(explainDenial(output, "bubblewrap", true)).toContain("sandbox.write");
});

for (const mode of ["bubblewrap", "landlock", "off"]) {
  const test = testUnder(mode);

  test("a check finds the unit's code through a variable that names the person's checkout, and keeps its tools", async () => {
    const w = withCheckoutOutside(world("/var/tmp"));
    put(join(w.root, "bin/product"), "#!/bin/sh\necho person");
    put(join(w.checkout.dir, "bin/product"), "#!/bin/sh\necho unit");
    put(join(w.root, "api/env/pyvenv.cfg"), "");
    put(join(w.root, "api/env/bin/runner"), "#!/bin/sh\necho runner");
    put(join(w.root, ".tools/bin/linter"), "#!/bin/sh\necho linter");
    w.env.PATH = [...["bin", "api/env/bin", ".tools/bin"].map((path) => join(w.root, path)), w.env.PATH].join(":");
    const { sh } = await w.runner(mode);
    const script = "product; runner; linter; git log --format=%s";
    expect((await sh(script, { apart: true })).output).toBe("unit\nrunner\nlinter\nFirst\n");
    expect((await sh("product")).output).toBe("person\n");
  });

  test("a check that names a file of the person's checkout reads it only with no sandbox", async () => {
    const w = withCheckoutOutside(world());
    put(join(w.checkout.dir, "file"), "unit\n");
    put(join(w.root, "dist/built"), "built\n");
    const { sh } = await w.runner(mode);
    const { output } = await sh(`cat '${w.root}/file' '${w.root}/dist/built' 2>/dev/null`, { apart: true });
    expect(output).toBe({ bubblewrap: "unit\n", landlock: "", off: "base\nbuilt\n" }[mode]);
  });

  test("a cache that a variable moved is writable", async () => {
    const w = world("/var/tmp");
    Object.assign(w.env, { XDG_CACHE_HOME: join(w.top, "caches"), GOCACHE: join(w.top, "go") });
    const { sh } = await w.runner(mode, { write: ["~/.cache/pnpm", "~/.cache/go-build"] });
    await sh('mkdir -p "$XDG_CACHE_HOME/pnpm/a" "$GOCACHE/a" "$XDG_CACHE_HOME/other"');
    const made = ["caches/pnpm/a", "go/a", "caches/other"].map((path) => existsSync(join(w.top, path)));
    expect(made).toEqual([true, true, mode === "off"]);
  });

  test("$TMPDIR leaves room for a socket's name, however long the person's is", async () => {
    const w = world();
    w.env.TMPDIR = join(w.top, "long".repeat(20));
    const { sh } = await w.runner(mode);
    const listen = `Bun.listen({ unix: process.env.TMPDIR + "/${"s".repeat(50)}", socket: { data() {} } }).stop()`;
    const { output, exitCode } = await sh(`'${process.execPath}' -e '${listen}' && printf %s "$TMPDIR"`);
    expect([exitCode, output.length <= 50]).toEqual([0, true]);
  });
}

test("mise is told to trust the checkout, beside what the person trusts", async () => {
  const w = world();
  w.env.MISE_TRUSTED_CONFIG_PATHS = "/work";
  const { sh } = await w.runner("off");
  expect((await sh('printf %s "$MISE_TRUSTED_CONFIG_PATHS"')).output).toBe(`/work:${w.checkout.dir}`);
});

onLinux("auto passes over Landlock's first version and says why; asked for, it is used", async () => {
  const chosen = (mode, version) => chooseSandbox(mode, "", [], () => version);
  expect(await chosen("auto", 1)).toMatchObject({
    name: "none",
    shortfall: { message: expect.stringContaining("first version"), remedy: "Install bubblewrap." },
  });
  const others = await Promise.all([chosen("auto", 2), chosen("landlock", 1), chosen("required", 1)]);
  expect(others.map(({ name }) => name)).toEqual(["landlock", "landlock", "landlock"]);
});

onLinux.each([
  ["bwrap: setting up uid map: Permission denied", "/etc/apparmor.d"],
  ["bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "/etc/apparmor.d"],
  ["bwrap: No permissions to create new namespace", "user namespaces"],
])("an installed bubblewrap that says %j is not to be installed again", async (said, remedy) => {
  const { top } = world();
  put(join(top, "bin/bwrap"), `#!/bin/sh\necho '${said}' >&2; exit 1`);
  const { shortfall } = await chooseSandbox("auto", join(top, "bin"), [], () => 2);
  expect(shortfall).toEqual({ message: expect.stringContaining(said), remedy: expect.stringContaining(remedy) });
});

test("a missing Python module is not taken for a closed network", () => {
  expect(explainDenial("ModuleNotFoundError: No module named 'x'", "bubblewrap", false)).toBeUndefined();
  expect(explainDenial("getaddrinfo ENOTFOUND example.com", "bubblewrap", false)).toContain("no network");
});
