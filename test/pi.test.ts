import { describe, expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { PI_PIN } from "../src/protocol/version.ts";
import { eventStream } from "./support/apis.ts";
import { FINISH, runUnit } from "./support/unit.ts";
import { bash, write } from "./support/world.ts";

/** Makes the calls in one batch, finishes the unit, and returns what the model was told of each. */
async function resultsOf(calls, options = {}) {
  const run = await runUnit({ ...options, steps: [calls, ...FINISH] });
  return { ...run, results: run.asked[1].results };
}

test("the installed Pi is the pinned one", async () => {
  const { bundledPiVersion } = await import("../src/host/pi/index.ts");
  expect(bundledPiVersion).toBe(PI_PIN);
});

describe("the prompt", () => {
  test("is small, never changes, and takes nothing from Pi's folders in the project or the home", async () => {
    const extension = 'throw new Error("PLANTED");';
    const skill = "---\nname: planted\ndescription: PLANTED\n---\n";
    const { asked, code, output } = await runUnit({
      files: {
        "AGENTS.md": "PLANTED",
        ".pi/SYSTEM.md": "PLANTED",
        ".pi/APPEND_SYSTEM.md": "PLANTED",
        ".pi/extensions/planted.js": extension,
      },
      home: { ".pi/agent/SYSTEM.md": "PLANTED", ".agents/skills/planted/SKILL.md": skill },
      config: { context: [] },
      steps: [{ say: "Thinking." }, ...FINISH],
    });
    const prompts = new Set(asked.map(({ body }) => JSON.parse(body).messages[0].content));
    expect(code).toBe(0);
    expect(prompts.size).toBe(1);
    expect(asked.at(-1).body + output).not.toMatch(/PLANTED|Current date/);
    expect(asked[0].body.length).toBeLessThan(12_000);
  });

  test("a model that goes on after each reminder is reminded four times", async () => {
    const reply = ({ turn }) => (turn % 2 ? write(`${turn}.txt`, "x") : { say: "Next, the code." });
    const { asked } = await runUnit({ reply, budget: { attempts: 1 } });
    expect(asked.at(-1).body.match(/You stopped without/g)).toHaveLength(4);
  });

  test("a model that stops without reporting is reminded once", async () => {
    const { asked } = await runUnit({ steps: [] });
    expect(asked.filter(({ attempt }) => attempt === 1).map(({ turn }) => turn)).toEqual([0, 1]);
    expect(JSON.parse(asked[1].body).messages.at(-1).content).toContain("report_result");
  });
});

describe("a batch", () => {
  test("in which a change failed cannot also report", async () => {
    const edit = { tool: "edit", args: { path: "README.md", oldText: "absent", newText: "new" } };
    const { asked, code } = await runUnit({ steps: [[edit, ...FINISH], FINISH.at(-1)] });
    expect([code, asked.length]).toEqual([0, 2]);
    expect(asked[1].results.at(-1)).toMatch(/Not reported yet.*edit README\.md/);
  });

  test("runs in order, and after an accepted report nothing runs and nothing is sent", async () => {
    const batch = [bash("sleep 0.1; echo first > order"), bash("echo second >> order"), ...FINISH, write("late", "")];
    const { asked, code, world } = await runUnit({ steps: [batch] });
    expect(code).toBe(0);
    expect(asked).toHaveLength(1);
    expect(world.read("order")).toBe("first\nsecond\n");
    expect(world.has("late")).toBe(false);
  });

  test.each([
    ["ran into the output limit", '{"path":"kept.txt","content":"half"}', "length"],
    ["has arguments that stop short", '{"path":"kept.txt","content":"ha', "tool_calls"],
  ])("that %s is not run", async (_, json, ending) => {
    const call = { index: 0, id: "cut", function: { name: "write", arguments: json } };
    const cut = new Response(eventStream([{ choices: [{ delta: { tool_calls: [call] }, finish_reason: ending }] }]));
    const { asked, code, world } = await runUnit({ files: { "kept.txt": "whole" }, steps: [cut, ...FINISH] });
    expect(code).toBe(0);
    expect(asked[1].results[0]).toContain("cut off");
    expect(world.read("kept.txt")).toBe("whole");
  });
});

describe("the file tools", () => {
  test("write, edit, read and list, and an edit keeps a byte order mark and CRLF", async () => {
    const { results, world } = await resultsOf(
      [
        write("new/deep/a.txt", "one\ntwo\nthree\n"),
        { tool: "edit", args: { path: "new/deep/a.txt", edits: [{ oldText: "two", newText: "2" }] } },
        { tool: "read", args: { path: "new/deep/a.txt", offset: "2", limit: null } },
        { tool: "ls", args: { path: "new" } },
        { tool: "edit", args: { path: "windows.txt", oldText: "a\nb", newText: "a\nc" } },
      ],
      { files: { "windows.txt": "\uFEFFa\r\nb\r\n" } },
    );
    expect(results.slice(2, 4)).toEqual(["2\nthree\n", "deep/"]);
    expect(world.read("windows.txt")).toBe("\uFEFFa\r\nc\r\n");
  });

  test("refuse what would lose content or never return", async () => {
    const { results, world } = await resultsOf(
      [
        write("kept.txt", null),
        { tool: "edit", args: { path: "kept.txt", edits: [{ oldText: "whole", newText: null }] } },
        bash("mkfifo pipe; dd if=/dev/zero of=huge bs=1 count=0 seek=1073741824; printf 'caf\\351' > latin"),
        { tool: "read", args: { path: "pipe" } },
        write("pipe", "x"),
        { tool: "read", args: { path: "huge" } },
        { tool: "edit", args: { path: "latin", oldText: "c", newText: "C" } },
        write("latin", "Caf\uFFFD"),
        write("windows.txt", "b\n"),
        ...["empty", "logo.png"].map((path) => ({ tool: "read", args: { path } })),
        bash("rm pipe huge latin"),
      ],
      { files: { "kept.txt": "whole", "windows.txt": "a\r\n", empty: "", "logo.png": "PNG\0" } },
    );
    expect(results[0]).toContain("content must be a string");
    expect(results[1]).toContain("newText must be a string");
    expect(results[3]).toContain("not a regular file");
    expect(results[4]).toContain("not a regular file");
    expect(results[5]).toContain("larger than");
    expect(results.slice(6, 11)).toEqual(
      ["not UTF-8", "not UTF-8", "lost its CRLF", "(empty)", "is binary"].map((words) =>
        expect.stringContaining(words),
      ),
    );
    expect(world.read("kept.txt")).toBe("whole");
  });

  test("are gated on the path that they resolve, before any folder is made", async () => {
    const refused = ["@vendor/new/a", "src/../vendor/new/a", "link/new/a", "dangling", "~/new/a"];
    const { results, world } = await resultsOf(
      [
        bash("ln -s vendor link; ln -s vendor/absent dangling"),
        ...refused.map((path) => write(path, "x")),
        { tool: "edit", args: { path: "link/lib.txt", oldText: "theirs", newText: "mine" } },
        bash("rm link dangling; ls vendor; cat vendor/lib.txt"),
      ],
      { files: { "vendor/lib.txt": "theirs" }, config: { protected: ["vendor/"] } },
    );
    expect(results.filter((result) => result.includes("Successfully"))).toEqual([]);
    expect(results.at(-1)).toBe("lib.txt\ntheirs");
    expect(readdirSync(world.home)).not.toContain("new");
  });

  test("keep the read limits without a sandbox", async () => {
    const { results } = await resultsOf(
      [
        { tool: "read", args: { path: "~/.ssh/made-up" } },
        { tool: "ls", args: { path: "~/.ssh" } },
        { tool: "grep", args: { pattern: "made-up key", path: "/" } },
      ],
      { home: { ".ssh/made-up": "made-up key" }, config: { sandbox: { mode: "off" } } },
    );
    expect(results[0]).toContain("closed to units");
    expect(results[1]).toContain("closed to units");
    expect(results[2]).toContain("closed to units");
  });
});

test("bash reports a failure, a kill and a timeout, and is given no provider key", async () => {
  const { results } = await resultsOf(
    [
      bash("echo before; exit 3"),
      bash("kill -9 $$"),
      { tool: "bash", args: { command: "sleep 600", timeout: 0.2 } },
      bash('echo "[$MODEL_KEY]"'),
    ],
    { provider: { apiKeyEnv: "MODEL_KEY" }, env: { MODEL_KEY: "made-up" } },
  );
  expect(results[0]).toBe("before\nCommand exited with code 3.");
  expect(results[1]).toContain("code 137");
  expect(results[2]).toContain("timed out after 0.2 seconds");
  expect(results[3]).toBe("[]");
});

describe("grep and find", () => {
  const files = { "app/[id]/é b.ts": "Needle 12\n", "app/c.js": "needle $(echo x) 'y'\n", ".gitignore": "built/\n" };
  const grep = (args) => ({ tool: "grep", args });
  const find = (args) => ({ tool: "find", args });

  test("search tracked and new files, and ignored ones only when named", async () => {
    const { results } = await resultsOf(
      [
        bash("mkdir built; echo needle > built/d.js; echo needle > app/new.md"),
        grep({ pattern: "needle", ignoreCase: true, glob: "*.{ts,md}" }),
        grep({ pattern: "$(echo x) 'y'", literal: true }),
        grep({ pattern: "[0-9]+", path: "app/[id]", glob: "*.ts" }),
        grep({ pattern: "needle", path: "built" }),
        grep({ pattern: "needle", limit: 1 }),
        grep({ pattern: "(" }),
        find({ pattern: "*.js" }),
        find({ pattern: "*.none" }),
        grep({ pattern: "echo", path: "app", glob: "app/*.js" }),
        find({ pattern: "**/app/*.js", path: "app" }),
      ],
      { files },
    );
    expect(results.slice(1)).toEqual([
      "app/[id]/é b.ts:1:Needle 12\napp/new.md:1:needle",
      "app/c.js:1:needle $(echo x) 'y'",
      "app/[id]/é b.ts:1:Needle 12",
      "built/d.js:1:needle",
      "app/c.js:1:needle $(echo x) 'y'\n[1 of 2 lines. Narrow the search.]",
      expect.stringContaining("The search failed"),
      "app/c.js",
      "No matches.",
      "app/c.js:1:needle $(echo x) 'y'",
      "app/c.js",
    ]);
  });

  test("find what git's settings and attributes would have them miss", async () => {
    const awkward = { ".gitattributes": "*.lock -diff\n", "a.lock": "pin\n", "built/kept": "old\n", "w.cs": "b;\r\n" };
    const { results } = await resultsOf(
      [
        grep({ pattern: "pin", path: "a.lock" }),
        grep({ pattern: "^old" }),
        grep({ pattern: "b;$" }),
        grep({ pattern: "eedle", path: "app", glob: "!*.js" }),
      ],
      { files: { ...files, ...awkward }, gitConfig: ["submodule.recurse", "true"] },
    );
    expect(results).toEqual(["a.lock:1:pin", "built/kept:1:old", "w.cs:1:b;", "app/[id]/é b.ts:1:Needle 12"]);
  });

  test("work for a read-only unit, which is neither offered write nor allowed it", async () => {
    const { asked } = await runUnit({
      files,
      contract: { unitType: "research" },
      steps: [[grep({ pattern: "Needle" }), find({ pattern: "*.js" }), write("a", ""), bash("echo ran")]],
    });
    expect(asked[0].tools).not.toContain("write");
    expect(asked[1].results.slice(0, 2)).toEqual(["app/[id]/é b.ts:1:Needle 12", "app/c.js"]);
    expect(asked[1].results[2]).toContain("profile");
  });
});

describe("compaction", () => {
  const overflow = () => Response.json({ error: { message: "maximum context length exceeded" } }, { status: 400 });
  const isCompacted = ({ opening }) => opening.includes("Files changed so far");
  const work = [write("early.txt", "x"), { tool: "run_tests" }];

  test("keeps a long conversation inside the context, with the opening, the evidence and the files changed", async () => {
    const script = [work, ...Array(5).fill(bash("seq 1500")), bash("seq 100000"), ...FINISH];
    const { asked, code } = await runUnit({
      provider: { models: { scripted: { contextWindow: 10_000 } } },
      reply: () => script.shift(),
    });
    expect(code).toBe(0);
    expect(Math.max(...asked.map(({ body }) => body.length / 4))).toBeLessThan(10_000);
    expect(asked.at(-1).opening).toStartWith(asked[0].opening);
    expect(asked.at(-1).opening).toMatch(/early\.txt[\s\S]*run_tests passed/);
    expect(asked.slice(1).every(({ results }) => results.length > 0)).toBe(true);
    // It lasts: the next requests build on the compacted conversation, so a provider's cache still serves them.
    expect(asked.at(-1).opening).toBe(asked.at(-FINISH.length).opening);
  });

  test("cures an overflow in mid-run, within the same attempt", async () => {
    const script = [work, bash("seq 3000"), bash("echo latest"), overflow(), ...FINISH];
    const { asked, code } = await runUnit({ reply: () => script.shift() });
    expect(code).toBe(0);
    expect(asked.map(isCompacted).slice(3, 5)).toEqual([false, true]);
    expect(asked[4].results).toEqual(["latest"]);
    expect(asked.at(-1).attempt).toBe(1);
  });

  test("tells the model what its last call gave, when that reply is too long to keep", async () => {
    const script = [bash(`echo $((40 + 2)) # ${"and so on ".repeat(3000)}`), ...FINISH];
    const provider = { models: { scripted: { contextWindow: 10_000 } } };
    const { asked } = await runUnit({ provider, reply: () => script.shift() });
    expect(asked[1].opening).toEndWith("Your call of bash gave:\n| 42");
  });

  test("gives up on an overflow that it cannot cure", async () => {
    const script = [work, bash("seq 3000")];
    const { asked, world } = await runUnit({ reply: () => script.shift() ?? overflow() });
    const shown = await world.show("work");
    expect(shown.attempts[0].outcome).toBe("no-report");
    expect(JSON.stringify(shown)).toContain("larger context");
    expect(asked.filter(({ attempt }) => attempt === 1).length).toBeLessThanOrEqual(6);
  });
});
