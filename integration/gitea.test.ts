// docs/teams.md, followed on a real Gitea with the real `tea`. Only the model is scripted.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "bun:test";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { BINARY } from "../test/support/binary.ts";
import { bash, emptyWorld, finishing, installed, ownFile, type World, waitFor, write } from "../test/support/world.ts";
import { startGitea } from "./support/gitea.ts";

const PAGE = readFileSync(join(import.meta.dir, "../docs/teams.md"), "utf8");
const blocks = (language: string) =>
  [...PAGE.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, text]) => text);
const [SET_UP, WORK] = blocks("sh");
const lacks = (...programs: string[]) => !programs.every((name) => Bun.which(name));

async function shell(world: World, script: string) {
  const child = Bun.spawn(["sh", "-ec", script], { cwd: world.dir, env: world.env, stderr: "pipe" });
  onTestFinished(() => child.kill("SIGKILL"));
  const [code, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  expect(code, `${script}\n${stderr}${stdout}`).toBe(0);
  return stdout;
}

test.skipIf(lacks("actionlint"))("both workflows pass actionlint", async () => {
  const world = emptyWorld();
  const [backlog, verify] = blocks("yaml");
  world.put({ "backlog.yml": backlog, "verify.yml": verify, "broken.yml": verify.replace("head_ref", "head") });
  await shell(world, "actionlint backlog.yml verify.yml; ! actionlint broken.yml");
});

describe.skipIf(lacks("gitea", "tea"))("on Gitea, with tea", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  beforeAll(async () => {
    gitea = await startGitea();
  });
  afterAll(() => gitea?.stop());

  async function hosted(name: string, settings = {}) {
    const [world, forge] = [await installed(), await gitea.createRepository(name)];
    world.scripts["*"] = ownFile;
    world.configure(settings);
    gitea.logIn(world);
    world.git("remote", "add", "origin", forge.url);
    world.git("push", "--quiet", "origin", "main");
    await waitFor("the branch", () => forge.api("GET", "branches/main").catch(() => Bun.sleep(200)));
    const clone = (...flags: string[]) => {
      const fresh = emptyWorld();
      gitea.logIn(fresh);
      fresh.git("clone", "--quiet", ...flags, forge.url, ".");
      symlinkSync(BINARY, join(fresh.home, "regulator"));
      fresh.env.PATH = `${fresh.home}:${fresh.env.PATH}`;
      return fresh;
    };
    const protect = () => forge.api("POST", "branch_protections", { rule_name: "main", enable_push: false });
    return { world, forge, clone, protect };
  }

  test("the page takes issues to pull requests that are merged, rebased, squashed and closed", async () => {
    const { world, forge, clone, protect } = await hosted("backlog");
    await protect();
    await shell(clone(), SET_UP);
    await forge.merge(1, "merge");
    const { id: label } = await forge.api("POST", "labels", { name: "agent", color: "#000000" });
    for (const title of ["Merge me", "Rebase me", "Squash me", "Close me"])
      await forge.api("POST", "issues", { title, body: `${title}, please.`, labels: [label] });
    await forge.api("POST", "issues", { title: "Not for agents" });
    const snoop = bash("cat ~/.config/tea/config.yml ~/.git-credentials");
    world.scripts["issue-3"] = ({ attempt }) => finishing(snoop, write("src/issue-3.txt", `draft ${attempt}\n`));

    const said = await shell(clone(), WORK);
    const pulls = await forge.api("GET", "pulls?state=open");
    const pullOf = (issue: number) => pulls.find(({ head }) => head.ref === `regulator/issue-${issue}`);
    expect(pulls).toHaveLength(4);
    expect(pullOf(2).body).toMatch(/Closes #2.*test passed.*Proof: none/s);

    const reviewer = clone("--branch", "regulator/issue-3");
    const waiting = (await reviewer.open()).map(({ subject }) => subject.split(" ").at(-1));
    expect(waiting.sort()).toEqual(pulls.map(({ html_url }) => html_url).sort());
    reviewer.commit({ "src/touch-up.txt": "x\n" });
    reviewer.git("push", "--quiet");
    await reviewer.exits(0, "unit", "steer", "issue-3", "Reword it.");
    await forge.merge(pullOf(2).number, "merge");
    await forge.merge(pullOf(4).number, "squash");
    await forge.api("PATCH", `pulls/${pullOf(5).number}`, { state: "closed" });
    await forge.api("DELETE", "branches/regulator/issue-5");
    await shell(clone(), WORK);

    const job = clone("--branch", "regulator/issue-3");
    const steps = Bun.YAML.parse(blocks("yaml")[1]).jobs.verify.steps.flatMap(({ run }) => run ?? []);
    job.env.GITHUB_BASE_REF = "main";
    expect(await shell(job, steps.join("\n"))).toContain("1 verified");
    await waitFor(
      "the new head",
      async () => (await forge.api("GET", `pulls/${pullOf(3).number}`)).head.sha === job.head(),
    );
    await forge.merge(pullOf(3).number, "rebase");

    const last = clone();
    await shell(last, WORK);
    const { units, obligations } = await last.json("status");
    expect(units.map(({ id, status, attempts }) => `${id} ${status} ${attempts}`).sort()).toEqual([
      "issue-2 closed 1",
      "issue-3 closed 2",
      "issue-4 closed 1",
      "issue-5 reported 1",
    ]);
    expect(obligations).toMatchObject([{ unit: "issue-5", subject: expect.stringContaining("is gone") }]);
    expect([last.read("src/issue-3.txt"), last.has("src/touch-up.txt")]).toEqual(["draft 2\n", true]);
    const open = await forge.api("GET", "issues?state=open&type=issues");
    expect(open.map(({ number }) => number).sort()).toEqual([5, 6]);
    expect(await forge.api("GET", "pulls?state=all")).toHaveLength(5);
    const seen = [said, pulls, world.requests, last.git("cat-file", "--batch-all-objects", "--batch")];
    expect(JSON.stringify(seen)).not.toContain(gitea.token);
  }, 1_800_000);

  test("a protected branch refuses a landing, and once it is open two clones race and land each unit once", async () => {
    const { world, forge, clone, protect } = await hosted("direct", { remote: "origin" });
    await protect();
    await forge.api("POST", "issues", { title: "Refused at first" });
    const { stdout } = await world.exits(3, "run", world.contract("first", { closes: 1 }));
    expect(stdout).toContain("protected branch");
    await forge.api("DELETE", "branch_protections/main");
    const other = clone();
    await Promise.all([
      world.exits(0, "run", world.contract("first", { closes: 1 }), world.contract("both")),
      other.exits(0, "run", world.contract("both"), world.contract("theirs")),
    ]);
    const last = clone();
    last.git("fetch", "--quiet", "origin", "refs/notes/regulator:refs/notes/regulator");
    expect([last.landed().sort(), world.asked("first", 2)]).toEqual([["both", "first", "theirs"], []]);
    expect((await last.exits(0, "verify")).stdout).toContain("3 verified");
    await waitFor("the issue to close", async () => (await forge.api("GET", "issues/1")).state === "closed");
  }, 1_800_000);

  test("of two clones that race for the records, one runs and the other is told who holds them", async () => {
    const { world, clone } = await hosted("lease", { remote: "origin", records: "remote" });
    const runs = [world, clone()].map((each) => each.run("run", world.contract("one")));
    world.intercept = () => Promise.race(runs).then(() => {});
    const [refused, results] = [await Promise.race(runs), await Promise.all(runs)];
    expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("held by a run of operator")]);
    expect([results.map(({ code }) => code).sort(), clone().landed()]).toEqual([[0, 1], ["one"]]);
  }, 1_800_000);
});
