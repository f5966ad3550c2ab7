import { describe, expect, test } from "bun:test";
import { defused } from "../src/protocol/forge-text.ts";
import { oneLine } from "../src/protocol/text.ts";
import { codeSpan, escapedLine } from "../src/views/markdown.ts";
import { notesOn } from "../src/views/notes.ts";
import { proved, runNight } from "./support/night.ts";
import { seeded } from "./support/random.ts";
import { asking, served } from "./support/room.ts";
import { bash, emptyWorld, installed, ownFile, report, runTests, write } from "./support/world.ts";

/** Without what differs from run to run, or with the length of a prompt. */
const steady = (text: string) =>
  text
    .replace(/\d{4}-\d\d-\d\d \d\d:\d\d/g, "TIME")
    .replace(/ob-[0-9a-f]{10}/g, "OB")
    .replace(/\b[0-9a-f]{8}([0-9a-f]{32})?\b/g, "COMMIT")
    .replace(/\d+k? tokens/g, "N tokens")
    .replace(/\$\d+\.\d+/g, "$N")
    .replace(/(?<=Costliest: faster).*/, "…");

test("a night with every kind of outcome is told alike by the digest, status, unit show and the control room", async () => {
  const world = emptyWorld("shop");
  await runNight(world);
  const said = async (...words) => steady((await world.exits(0, ...words)).stdout);
  expect(await said("digest")).toMatchInlineSnapshot(`
    "# shop: TIME to TIME

    - Waiting for you: **6 things**, holding up 6 units
    - Landed on main: 4 units, **3 of them worth a second look**, 1 for you to sign off
    - Also: 1 aborted, 1 reverted
    - Still failing on main, as before: 1 test
    - Spent: N tokens, $N

    ## Waiting for you

    - **rounding** (Round totals to whole cents) asks you: Should half a cent round up, or to the even cent?
      - Options: Up | To even
      - This holds up 1 other unit: invoices
      - answer: \`regulator answer OB "YOUR ANSWER"\`
    - **zero** (Refuse an amount of zero) needs you to accept it: it changes existing tests
      - test/zero.case: It expected 0.
      - These passed on the base, and no longer run: test/zero.case
      - read the diff: \`regulator unit diff zero\`
      - accept: \`regulator unit accept zero inherited-tests\`
      - reject: \`regulator unit accept zero inherited-tests --reject --rationale "WHY"\`
    - **purge** (Remove the unused orders_v1 table) asks you: May I drop orders_v1? It holds 312 rows.
      - Action: DROP TABLE orders_v1
      - consent: \`regulator answer OB yes\`
      - refuse: \`regulator answer OB no\`
    - **faster** (Speed up doubling) has failed after 3 attempts: check-failure: test failed (1 passed, 2 failed): test/doubles.case
      - advise it: \`regulator answer OB "WHAT TO DO DIFFERENTLY"\`
      - abort: \`regulator unit abort faster\`
    - **xml-docs** (Document the XML export) needs your decision: Depends on xml, which was aborted
      - run without xml: \`regulator obligation resolve OB --disposition no-action\`
      - abort it too: \`regulator unit abort xml-docs\`
    - typo is being worked by hand, by operator.
      - verify and land it: \`regulator unit finish typo\`
      - stop working on it: \`regulator unit stop typo\`

    When you have decided, type \`regulator run\`. More choices: \`regulator unit show ID\`

    ## Landed, and worth a second look (3)

    - **retries**: Retry failed payments three times (2 files, +2 -0). Payments are retried with a growing delay.
      - Doubt: It departs from its contract: It retries twice, since the gateway locks a card after three failures.
      - Reviewer: approved. Proved by: test/retries.case
      - No unit can build on this until you let it stand: \`regulator obligation resolve OB --disposition no-action\`
    - **banner**: Reword the checkout banner (1 file, +1 -0). The banner is reworded.
      - Doubt: No test fails without this change.
      - Reviewer approved, noting: README.md:12: It still quotes the old banner.
    - **names**: Send customers' names in the webhook (2 files, +2 -0). The payload now has the name in place of the id.
      - Author unsure (medium impact): Old clients. They may still expect an id.
      - Reviewer: approved. Proved by: test/names.case

    For any landing, see all of it: \`regulator unit show ID\`; follow it up: \`regulator unit steer ID "WHAT TO DO DIFFERENTLY"\`; take it back: \`regulator unit undo ID\`

    ## Landed, with nothing flagged (1)

    - **csv**: Export orders as CSV (2 files, +2 -0). Orders are exported with a header row. *Proved by: test/csv.case.*

    ## Aborted, reverted or closed

    - **cache** (Cache exchange rates): its landing was reverted by COMMIT
    - **xml** (Export orders as XML): aborted by operator: Nobody needs it

    ## Test failures that no unit caused

    - Old failures that still fail: \`test/leap-year.case\`

    ## Spend

    - N tokens, $N in all. $N of it went on work that is not landed.
    - Costliest: faster…
    "
  `);
  expect(await said("status")).toMatchInlineSnapshot(`
    "UNIT      STATE     TRIES
    names     landed    1      COMMIT (proof: fail-to-pass) Send customers' names in the webhook
    retries   landed    1      COMMIT (proof: fail-to-pass, 1 doubt) Retry failed payments three times
    banner    landed    1      COMMIT (proof: none, 1 doubt) Reword the checkout banner
    csv       landed    1      COMMIT (proof: fail-to-pass) Export orders as CSV
    cache     reverted  1      its landing was reverted by COMMIT
    xml       aborted   1      aborted by operator: Nobody needs it
    invoices  queued    0      depends on rounding
    typo      by hand   1      being worked by hand
    rounding  waiting   1      paused: Should half a cent round up, or to the even cent?
    purge     waiting   1      paused: May I drop orders_v1? It holds 312 rows.
    zero      waiting   1      Waits for a person to accept inherited-tests
    faster    failed    3      check-failure: test failed (1 passed, 2 failed): test/doubles.case
    xml-docs  waiting   0      Depends on xml, which was aborted

    Waiting for you:
    OB  rounding  asks you  (interaction, blocking)
      A question
      | Should half a cent round up, or to the even cent?
      | Options: Up | To even
      answer  → regulator answer OB "YOUR ANSWER"
      Other ways: regulator obligation show OB

    OB  purge  asks you  (interaction, blocking)
      A question
      | May I drop orders_v1? It holds 312 rows.
      | Action: DROP TABLE orders_v1
      consent  → regulator answer OB yes
      refuse   → regulator answer OB no
      Other ways: regulator obligation show OB

    OB  zero  needs you to accept it  (acceptance, blocking)
      Waits for a person to accept inherited-tests
      | inherited-tests: test/zero.case: It expected 0.
      | These passed on the base, and no longer run: test/zero.case
      read the diff  → regulator unit diff zero
      accept         → regulator unit accept zero inherited-tests
      reject         → regulator unit accept zero inherited-tests --reject --rationale "WHY"
      Other ways: regulator obligation show OB

    OB  faster  needs your decision  (recovery-decision, blocking)
      Keeps failing, and needs your advice or a new contract version (check-failure: test failed (1 passed, 2 failed): test/doubles.case)
      | test failed (1 passed, 2 failed): test/doubles.case

      | $ sh test/all.sh
      | 1..3
      | not ok 1 - test/doubles.case
      | not ok 2 - test/leap-year.case
      | ok 3 - test/zero.case
      | These fail on the base too, and are not held against this unit: test/leap-year.case
      advise it  → regulator answer OB "WHAT TO DO DIFFERENTLY"
      abort      → regulator unit abort faster
      Other ways: regulator obligation show OB

    OB  retries  (operational-signal, blocking)
      Deviated from its contract
      | It retries twice, since the gateway locks a card after three failures.
      let it stand  → regulator obligation resolve OB --disposition no-action
      Other ways: regulator obligation show OB

    OB  xml-docs  needs your decision  (recovery-decision, blocking)
      Depends on xml, which was aborted
      run without xml  → regulator obligation resolve OB --disposition no-action
      abort it too     → regulator unit abort xml-docs

    typo is being worked by hand, by operator.
      verify and land it  → regulator unit finish typo
      stop working on it  → regulator unit stop typo

    1 by hand, 4 waiting, 1 failed, 1 queued, 4 landed, 1 aborted, 1 reverted; N tokens, $N
    "
  `);
  expect(await said("unit", "show", "banner")).toMatchInlineSnapshot(`
    "banner: landed
    Landed as COMMIT

    Reword the checkout banner
      | The banner is reworded.
      Size: 1 file, +1 -0
      Doubt: No test fails without this change.
      Reviewer approved, noting: README.md:12: It still quotes the old banner.
      Doubt: Tests that failed before still fail: test/leap-year.case

    Contract tc-banner v1 (implement)
      Reword the checkout banner

    Attempt 1: reported (pi, 3 turns, N tokens, $N)

    follow it up  → regulator unit steer banner "WHAT TO DO DIFFERENTLY"
    take it back  → regulator unit undo banner
    "
  `);

  const [digest, status] = [await world.json("digest"), await world.json("status")];
  const room = await fetch(new URL("/room", (await served(world)).url)).then((response) => response.json());
  const statesOf = (units) => Object.fromEntries(units.map(({ id, state }) => [id, state]));
  const waysOf = (obligations) => Object.fromEntries(obligations.map(({ id, ways }) => [id, ways]));
  const told = (units, obligations, { nextSteps }) => [statesOf(units), waysOf(obligations), nextSteps];
  const byStatus = told(status.units, status.obligations, status);
  const { landings, otherEndings, unfinished, waiting, notices } = digest;
  expect(told([...landings, ...otherEndings, ...unfinished], [...waiting, ...notices], digest)).toEqual(byStatus);
  expect(told(room.units, room.obligations, room)).toEqual(byStatus);
  expect(digest.usage.cost).toBeCloseTo(status.usage.cost);
});

test("--since leaves out what ended earlier and what it cost, and never what still waits", async () => {
  const world = await installed();
  world.scripts = { asks: () => [asking("Up or down?")], "*": ({ unit }) => [...proved(unit), report()] };
  await world.exits(3, "run", ...["asks", "old", "new"].map((id) => world.contract(id)));
  for (const path of ["asks/unit.json", "asks/attempts.ndjson", "old/unit.json", "old/attempts.ndjson"]) {
    const record = `.regulator/units/${path}`;
    world.put({ [record]: world.read(record).replace(/"\d{4}(?=-\d\d-\d\dT)/g, '"2020') });
  }
  const ids = (list) => list.map(({ id, unit }) => unit ?? id).sort();
  const night = await world.json("digest");
  expect([night.waiting, night.landings, night.spend].map(ids)).toEqual([["asks"], ["new"], ["new"]]);
  expect(ids((await world.json("digest", "--since", "99999d")).spend)).toEqual(["asks", "new", "old"]);
  expect((await world.exits(0, "digest", "--since", "1ms")).stdout).toContain("Units that ended earlier");
  expect((await world.exits(2, "digest", "--since", "yesterday")).stderr).toContain("a time such as");
});

test("units that wait for the same thing are one item, and their work is still told", async () => {
  const world = await installed();
  world.scripts["*"] = ({ unit }) => [...proved(unit), report({ summary: `Adds ${unit}.` })];
  world.put({ "src/double.sh": "An edit.\n" });
  await world.exits(3, "run", world.contract("a"), world.contract("b"));
  const { stdout } = await world.exits(0, "digest");
  expect(stdout).toMatch(/Waiting for you: \*\*1 thing.*\*\*2 units\*\*.*src\/double.sh.*## Not landed yet/s);
  for (const id of ["a", "b"]) expect(stdout).toContain(`Adds ${id}. *Proved by: test/${id}.case.*`);
});

test("a run's summary names the old failures that remain and the flaky tests", async () => {
  const world = await installed();
  const mark = `${world.root}/failed-once`;
  world.configure({ sandbox: { mode: "off" }, testFiles: [{ match: ["test/*.case"], run: "sh test/all.sh {files}" }] });
  world.commit({
    "test/old.case": "false\n",
    "test/chance.case": `test ! -f src/u1.txt || test -f ${mark} || ! touch ${mark}\n`,
  });
  world.scripts.u1 = () => [...proved("u1"), report()];
  const { stdout } = await world.exits(0, "run", world.contract("u1"));
  for (const text of [stdout, (await world.exits(0, "digest")).stdout]) {
    expect(text).toMatch(/Old failures that still fail: `?test\/old.case/);
    expect(text).toMatch(/Flaky .*: `?test\/chance.case/);
  }
});

test("mutants, a pull request's state and what was left out are among a unit's notes", () => {
  const reported = { deviations: [], residualUncertainty: [], emergentDecisions: [], changedTests: [] };
  const notes = (unit) => notesOn(unit, { reported }).map(({ label, text }) => `${label}: ${text}`);
  const places = [{ path: "src/a.sh", line: 3 }];
  const open = { stage: "open", url: "http://forge.example/pulls/7" };
  expect([
    notes({ doubts: [{ is: "surviving-mutant", places }], mutants: { tried: 8, survivors: places } }),
    notes({ pullRequest: { ...open, state: "open", red: { checks: ["e2e"] } } }),
    notes({ pullRequest: { ...open, state: "closed" } }),
    notes({ pullRequest: open, landed: "abc", proof: "none", stranded: ["build.log"] }),
  ]).toMatchInlineSnapshot(`
    [
      [
        "Doubt: No test notices a change to: src/a.sh:3",
        "Mutants: the tests caught 7 of 8 planted faults; missed src/a.sh:3",
      ],
      [
        "Pull request: open, failing e2e, http://forge.example/pulls/7",
      ],
      [
        "Pull request: closed, http://forge.example/pulls/7",
      ],
      [
        "Not proved: nothing shows more than that it broke no test",
        "Left out of its commit: build.log",
        "Pull request: merged, http://forge.example/pulls/7",
      ],
    ]
  `);
});

describe("others' words in Markdown", () => {
  const SIGNS = [
    ..."\\`*_[]()<>~$&#+-=|:!.1 \n\t",
    "a",
    "é",
    "<b>",
    "&amp;",
    "](x)",
    "```",
    "\x1b[31m",
    "\u202e",
    "1.",
  ];
  const html = (markdown) => Bun.markdown.html(markdown).trim();
  const unescaped = (text) =>
    text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&quot;", '"').replaceAll("&amp;", "&");

  test("render as the very text, at the start of an item or inside emphasis", () => {
    const random = seeded("markdown");
    for (let round = 0; round < 3000; round++) {
      const words = random.several(8, () => random.pick(SIGNS)).join("");
      const expected = defused(oneLine(words));
      if (!expected) continue;
      const [, item = ""] = /^<ul>\n<li>([^<]*)<\/li>\n<\/ul>$/.exec(html(`- ${escapedLine(words)}`)) ?? [];
      const [, emphasised = ""] = /^<p><em>a ([^<]*)\.<\/em><\/p>$/.exec(html(`*a ${escapedLine(words)}.*`)) ?? [];
      const [, span = ""] = /^<p>a <code>([^<]*)<\/code><\/p>$/.exec(html(`a ${codeSpan(expected)}`)) ?? [];
      expect([item, emphasised, span].map(unescaped), JSON.stringify(words)).toEqual(Array(3).fill(expected));
    }
  });

  test("reach the digest with no markup, mention, escape sequence or secret", async () => {
    const world = await installed();
    const words = "# Done\n\n![x](http://example.com/x.png) <img src=x> **fixes #12** @sam \x1b[2J `regulator answer`";
    const residualUncertainty = [{ subject: words, reason: words, impact: "medium", followUp: words }];
    world.scripts = {
      lands: () => [...proved("lands"), report({ summary: words, residualUncertainty })],
      asks: () => [asking(words)],
    };
    await world.exits(3, "run", world.contract("lands", { objective: words }), world.contract("asks"));
    const { stdout } = await world.exits(0, "digest");
    expect(stdout).not.toMatch(/#12|@sam/);
    expect(stdout).not.toContain("\x1b");
    const rendered = html(stdout);
    expect(rendered).not.toMatch(/<img|<a |<strong>fixes|<code>regulator answer</);
    expect(rendered.match(/<h1>/g)).toHaveLength(1);
    expect(rendered).toContain("&lt;img src=x&gt; **fixes");
  });
});

describe("a follow-up", () => {
  const first = () => [...proved("first"), report({ summary: "Totals are rounded." })];

  test("is told what the first unit did, is made once however often it is asked for, and hears further words", async () => {
    const world = await installed();
    world.scripts = { u1: first, "*": ({ unit }) => [...proved(unit), report()] };
    await world.exits(0, "run", world.contract("u1"));
    for (const words of ["Round the tax too.", "Round the tax too.", "And the shipping."])
      expect((await world.exits(0, "unit", "steer", "u1", words)).stdout).toContain("u1-follow-up ");
    await world.exits(0, "run");
    const [{ body }] = world.asked("u1-follow-up");
    for (const text of [
      "Round the tax too.",
      "And the shipping.",
      "Work on u1.",
      "Totals are rounded.",
      "src/first.txt",
    ])
      expect(body).toContain(text);
    expect((await world.show("u1-follow-up")).unit.title).toBe("Round the tax too.");

    world.git("revert", "--no-edit", "--mainline=1", (await world.show("u1")).unit.landed);
    await world.exits(0, "unit", "steer", "u1", "Round the tax too.");
    await world.exits(0, "run");
    expect(world.asked("u1-follow-up-2")[0].body).toContain("That landing was reverted");
    expect(world.landed()).toEqual(["u1", "u1-follow-up", "u1-follow-up-2"]);
  });

  test("needs the authority to steer", async () => {
    const world = await installed();
    world.scripts.u1 = first;
    await world.exits(0, "run", world.contract("u1"));
    await world.exits(1, "unit", "steer", "u1", "Change it.", "--by", "stranger");
    expect((await world.json("status")).units).toHaveLength(1);
  });

  test("keeps the acceptance commands in a project with no test command", async () => {
    const world = await installed({ "README.md": "A project.\n" }, []);
    const writes = (text) => () => [write("notes.txt", text), report({ evidence: [] })];
    world.scripts = { u1: writes("one\n"), "u1-follow-up": writes("one\ntwo\n") };
    await world.exits(0, "run", "--id", "u1", "--task", "Write notes", "--accept", "grep -q one notes.txt");
    await world.exits(0, "unit", "steer", "u1", "Add a second line.");
    await world.exits(0, "run");
    expect((await world.exits(0, "unit", "evidence", "u1-follow-up")).stdout).toContain("accept-1");
    expect(world.read("notes.txt")).toBe("one\ntwo\n");
  });
});

test("a test change that waits to be accepted comes first in the diff, however large the rest", async () => {
  const world = await installed();
  const changedTests = [{ path: "test/zero.case", reason: "It is obsolete." }];
  world.scripts.u1 = () => [bash("seq 70000 > src/large.txt; rm test/zero.case"), runTests, report({ changedTests })];
  await world.exits(3, "run", world.contract("u1"));
  const { stdout } = await world.exits(0, "unit", "diff", "u1");
  expect(stdout.match(/(?<=^diff --git a\/)\S+/gm)).toEqual(["test/zero.case", "src/large.txt"]);
  const { diff } = await fetch(new URL("/unit/u1", (await served(world)).url)).then((response) => response.json());
  expect([diff.text.includes("-test "), diff.linesCut > 0]).toEqual([true, true]);
});

test("the digest tells of an old landing that was reverted in its period", async () => {
  const world = await installed();
  world.scripts.u1 = ownFile;
  await world.exits(0, "run", world.contract("u1"));
  const path = ".regulator/units/u1/unit.json";
  world.put({ [path]: { ...JSON.parse(world.read(path)), updatedAt: "2020-01-01T00:00:00.000Z" } });
  expect((await world.json("digest")).otherEndings).toEqual([]);
  world.git("revert", "--no-edit", "--mainline=1", "HEAD");
  expect((await world.json("digest")).otherEndings).toMatchObject([{ id: "u1", state: "reverted" }]);
});
