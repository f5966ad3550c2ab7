// What colleagues do to a pull request, a unit's branch or a clone. These need only git, and are too slow for `npm test`.
import { describe, expect, test } from "bun:test";
import { BINARY } from "../test/support/binary.ts";
import { BRANCH, published, QUESTION, shared, withForge } from "../test/support/team.ts";
import { bash, finishing, SUITE, write } from "../test/support/world.ts";

const byAttempt = ({ attempt }) =>
  finishing(write(`src/${attempt}.txt`, "x\n"), write(`src/also-${attempt}.txt`, "x\n"));

describe("a pull request", () => {
  test("that a reviewer has amended is built on as they left it, even by a fresh clone", async () => {
    const { world, origin } = await withForge({ style: "squash" }, "remote");
    origin.git("config", "receive.denyNonFastForwards", "false");
    world.scripts.one = byAttempt;
    await world.exits(3, "run", world.contract("one"));
    const reviewer = origin.clone("--branch", BRANCH);
    reviewer.git("rm", "--quiet", "src/also-1.txt");
    reviewer.git("commit", "--quiet", "--amend", "--no-edit");
    reviewer.git("push", "--quiet", "--force");
    await world.exits(0, "unit", "steer", "one", "Add more.");
    await origin.clone().exits(3, "run");
    expect(origin.git("ls-tree", "--name-only", `${BRANCH}:src`)).toBe("1.txt\n2.txt\nalso-2.txt\ndouble.sh");
  });

  test("of an aborted unit is not built on by its replan, which opens another", async () => {
    const { world, origin, opened } = await withForge();
    world.scripts.one = byAttempt;
    await world.exits(3, "run", world.contract("one"));
    await world.exits(0, "unit", "abort", "one");
    expect((await world.exits(3, "run", world.contract("one", { version: 2 }))).all).toContain(
      `push origin :${BRANCH}`,
    );
    origin.git("branch", "-D", BRANCH);
    await world.exits(3, "run");
    expect(origin.git("ls-tree", "--name-only", `${BRANCH}:src`)).toBe("2.txt\nalso-2.txt\ndouble.sh");
    expect(opened()).toHaveLength(2);
  });

  test("that is squashed closes a unit that was stopped, and a new version is then refused", async () => {
    const { world, squash } = await withForge();
    await world.exits(3, "run", world.contract("one"));
    await world.exits(0, "unit", "stop", "one");
    squash();
    await world.exits(2, "run", world.contract("one", { version: 2, objective: "More." }));
    expect((await world.show("one")).unit).toMatchObject({ status: "closed", version: 1 });
  });

  test("that is merged during the next trial closes the unit, whose later work is kept", async () => {
    const { world, origin } = await withForge();
    world.scripts.one = byAttempt;
    await world.exits(3, "run", world.contract("one"));
    const forge = origin.clone();
    // Only the trial holds both files.
    const merge = `test ! -e src/2.txt -o ! -e theirs || git -C '${forge.dir}' push --quiet`;
    const config = JSON.parse(forge.read("regulator/config.json"));
    origin.push({ "regulator/config.json": { ...config, test: `${merge}; ${SUITE}`, sandbox: { mode: "off" } } });
    await world.exits(0, "unit", "steer", "one", "Again.");
    world.intercept = ({ turn }) => {
      if (turn !== 0) return;
      origin.push({ theirs: "" });
      forge.git("pull", "--quiet");
      forge.git("merge", "--squash", `origin/${BRANCH}`);
      forge.git("commit", "--message=Squashed");
    };
    await world.exits(0, "run");
    expect(world.git("ls-tree", "--name-only", "refs/regulator/kept/one:src")).toContain("2.txt");
  });

  test("whose change a reviewer took back is not closed by someone else's commit", async () => {
    const { world, origin } = await withForge();
    await world.exits(3, "run", world.contract("one"));
    const reviewer = origin.clone("--branch", BRANCH);
    reviewer.git("revert", "--no-edit", "--mainline=1", "HEAD");
    reviewer.git("push", "--quiet");
    origin.push({ "unrelated.txt": "x\n" });
    await world.exits(3, "run");
    expect((await world.show("one")).unit.status).toBe("reported");
  });

  test("that a person says was merged in another form is not shown as dropped", async () => {
    const { world, origin, squash } = await withForge();
    await world.exits(3, "run", world.contract("one"));
    origin.push({ "src/one.txt": "polished\n" }, BRANCH);
    squash();
    await world.exits(3, "run");
    await world.exits(0, "obligation", "resolve", (await world.open())[0].id, "--disposition", "verified");
    await world.exits(0, "run");
    expect((await world.show("one")).unit).not.toHaveProperty("fate");
  });
});

describe("shared records", () => {
  test("leave a unit's branch alone while a person has it checked out", async () => {
    const { world, origin } = await shared();
    await world.exits(3, "run", world.contract("asks"));
    const person = origin.clone();
    const [{ id }] = await person.open();
    person.git("switch", "--quiet", "unit/asks");
    await person.exits(0, "answer", id, "Down.");
    await world.exits(0, "run");
    await person.exits(0, "status");
    expect(person.git("status", "--porcelain")).toBe("");
    person.git("switch", "--quiet", "main");
    await person.exits(0, "status");
    expect(person.git("branch", "--list", "unit/*")).toBe("");
  });

  test("hold no failed command's output, and are not rewritten by a colleague's canaries", async () => {
    const { world, origin, record } = await shared();
    world.scripts.asks = () => [bash("echo shell' 'printed; exit 1"), QUESTION];
    await world.exits(3, "run", world.contract("asks", { objective: "Use the host postgres-development." }));
    const person = origin.clone();
    person.put({ ".git/info/exclude": ".env\n", ".env": "DB_PASSWORD=postgres-development\n" });
    await person.exits(0, "answer", (await person.open())[0].id, "Down.");
    expect(record("units/asks/contract.v1.json")).toContain("postgres-development");
    expect(origin.everything()).not.toContain("shell printed");
  });
});

test("from a blobless clone, workers get the files that a colleague pushed meanwhile", async () => {
  const launcher = (home) => `env -i PATH="$PATH" HOME=${home} TMPDIR=${home} GIT_CONFIG_NOSYSTEM=1 ${BINARY} worker`;
  const { world, origin } = await published(({ root }) => ({ workers: { run: launcher(`${root}/node`), jobs: 1 } }));
  origin.git("config", "uploadpack.allowFilter", "true");
  world.intercept = ({ turn }) => turn === 1 && origin.push({ "theirs.txt": "theirs\n" });
  await origin.clone("--filter=blob:none").exits(0, "run", world.contract("one"));
  expect(origin.landed()).toEqual(["one"]);
});
