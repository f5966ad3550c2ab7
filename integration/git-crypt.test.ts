// A repository that real git-crypt encrypts, with its default key and a named one.
import { describe, expect, test } from "bun:test";
import { setAside } from "../test/support/keeping.ts";
import { bash, call, doubler, emptyWorld, finishing, SUITE, write } from "../test/support/world.ts";

const LINES = "one\ntwo\nthree\nfour\nfive\n";

async function encrypted() {
  const world = emptyWorld();
  world.commit(doubler());
  world.git("crypt", "init");
  world.git("crypt", "init", "--key-name", "ops");
  world.commit({
    ".gitattributes": "vault/** filter=git-crypt diff=git-crypt\nops/** filter=git-crypt-ops diff=git-crypt-ops\n",
    "vault/list.txt": LINES,
    "ops/list.txt": LINES,
  });
  return world;
}

const isEncrypted = (world, path) => world.git("cat-file", "blob", `HEAD:${path}`).startsWith("\0GITCRYPT\0");

describe.skipIf(!Bun.which("git-crypt") && !process.env.CI)("git-crypt", () => {
  test("agents and tests see plain text, git stores none, and no command can read a key", async () => {
    const world = await encrypted();
    world.commit({ "test/plain.case": "grep -q three vault/list.txt && grep -q three ops/list.txt\n" });
    await world.init("--test", SUITE);
    const keys = `${world.dir}/.git/git-crypt/keys/* "$(git rev-parse --git-dir)"/git-crypt/keys/*`;
    world.scripts.u = () =>
      finishing(
        bash(`cat vault/list.txt ops/list.txt; cat ${keys} 2>/dev/null | head -c 12`),
        write("vault/new.txt", "pomegranate\n"),
        bash("echo pomegranate >> ops/list.txt; touch vault/list.txt; git status --short; echo status $?"),
      );
    await world.exits(0, "run", world.contract("u"));
    expect(world.results("u")[0].trim()).toBe((LINES + LINES).trim());
    expect(world.results("u")[2]).toContain("status 0");
    expect([world.read("vault/new.txt"), world.read("ops/list.txt")]).toEqual([
      "pomegranate\n",
      `${LINES}pomegranate\n`,
    ]);
    expect(["vault/new.txt", "ops/list.txt"].map((path) => isEncrypted(world, path))).toEqual([true, true]);
    expect(world.git("cat-file", "--batch-all-objects", "--batch")).not.toContain("pomegranate");
    expect([(await world.show("u")).unit.tests.stillFailing, world.git("status", "--porcelain")]).toEqual([[], ""]);
    await world.exits(0, "verify", "--rerun");

    world.git("rm", "--quiet", "test/plain.case");
    world.commit({ "test/locked.case": "! grep -q three vault/list.txt\n" });
    world.git("crypt", "lock", "--all");
    world.scripts.v = () => finishing(bash("grep -c three vault/list.txt"), write("src/v.txt", ""));
    await world.exits(0, "run", world.contract("v"));
    expect([world.results("v")[0][0], (await world.show("v")).unit.tests.stillFailing]).toEqual(["0", []]);
  });

  test("a file that leaves an encrypted folder lands only once it is encrypted again", async () => {
    const world = await encrypted();
    await world.init("--test", SUITE);
    const steps = [bash("mv vault safe"), bash("echo 'safe/** filter=git-crypt' >> .gitattributes")];
    world.scripts.u = ({ attempt }) => finishing(steps[attempt - 1]);
    await world.exits(0, "run", world.contract("u"));
    expect(world.asked("u", 2)[0].body).toContain("would land as plain text: safe/list.txt");
    expect(isEncrypted(world, "safe/list.txt")).toBe(true);
  });

  test("a reviewer is shown the change to an encrypted file as plain text", async () => {
    const world = await encrypted();
    await world.init("--test", SUITE);
    world.configure({ review: { when: "always" } });
    world.scripts.u = () =>
      finishing(
        bash("sed -i s/three/quince/ vault/list.txt; printf 'sloe\\0' >> ops/list.txt"),
        write("ops/new.txt", "medlar\n"),
      );
    const openings = [];
    world.scripts["review:u"] = ({ opening }) => {
      openings.push(opening);
      return [call("report_review", { verdict: "approve" })];
    };
    await world.exits(0, "run", world.contract("u"));
    expect(openings[0]).toContain("-three\n+quince\n");
    expect(openings[0]).toContain("+medlar");
    expect(openings[0]).not.toContain("sloe");
    expect(world.git("cat-file", "--batch-all-objects", "--batch")).not.toContain("quince");
  });

  test("when the base changes an encrypted file too, both changes are kept, and a real conflict has markers", async () => {
    const world = await encrypted();
    await world.init("--test", SUITE);
    const edit = bash("sed -i s/one/ours/ vault/list.txt ops/list.txt");
    const resolve = [bash("cat ops/list.txt"), write("ops/list.txt", "both\n")];
    world.scripts.u = ({ attempt }) => (attempt === 1 ? finishing(edit) : finishing(...resolve));
    const theirs = {
      "vault/list.txt": LINES.replace("five", "theirs"),
      "ops/list.txt": LINES.replace("one", "theirs"),
    };
    world.intercept = ({ attempt, turn }) => attempt === 1 && turn === 0 && world.commit(theirs);
    await world.exits(0, "run", world.contract("u"));
    expect(world.results("u", 2)[0]).toStartWith("<<<<<<< unit\nours\n=======\ntheirs\n>>>>>>> base\ntwo");
    expect([world.read("vault/list.txt"), isEncrypted(world, "vault/list.txt")]).toEqual([
      "ours\ntwo\nthree\nfour\ntheirs\n",
      true,
    ]);
  });

  test("in a locked clone other work lands, and a file that should be encrypted does not land in the clear", async () => {
    const world = await encrypted();
    world.git("crypt", "lock", "--all");
    await world.init("--test", SUITE);
    world.scripts.u = () => finishing(write("vault/new.txt", "pomegranate\n"), write("src/u.txt", ""));
    await world.exits(0, "run", world.contract("u"));
    expect(world.results("u")[2]).toMatch(/git-crypt is locked.*: vault\/new\.txt/);
    expect([world.has("src/u.txt"), setAside(world)]).toEqual([true, { "vault/new.txt": "pomegranate\n" }]);
    expect(world.git("cat-file", "--batch-all-objects", "--batch")).not.toContain("pomegranate");
  });
});
