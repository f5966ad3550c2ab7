// A sample of scripts/crash-sweep.ts. It needs Linux and a C compiler, and is too slow for `npm test`.
import { afterAll, describe, expect, onTestFinished, test } from "bun:test";
import { BINARY } from "../test/support/binary.ts";
import { prepare, SMALL, seeded } from "../test/support/crash.ts";

const canPreload = process.platform === "linux" && Bun.which("cc");

test.skipIf(!canPreload && !process.env.CI)(
  "a backlog finishes after a crash at each of a seeded sample of its steps",
  async () => {
    const { survey, crashAt, stop } = await prepare(BINARY, SMALL, 2);
    onTestFinished(stop);
    const { points } = await survey();
    const random = seeded(Number(process.env.CRASH_SEED ?? 1));
    const kills = [];
    for (const kind of ["append", "rename", "rename", "unlink", "git", "git", "cut"]) {
      const those = points.filter(({ pattern }) => pattern.startsWith(kind));
      const point = those.sort((a, b) => a.pattern.localeCompare(b.pattern))[Math.floor(random() * those.length)];
      const { reached, faults } = await crashAt(point, true);
      expect(faults, JSON.stringify(point)).toEqual([]);
      if (reached) kills.push(point);
    }
    expect(kills.length).toBeGreaterThan(3);
  },
);

describe.skipIf(!canPreload && !process.env.CI)(
  "a backlog with a notification, a cheat, a conflict, a question and a dependency",
  () => {
    let prepared: ReturnType<typeof prepare> | undefined;
    const rig = () => {
      prepared ??= prepare(BINARY, SMALL, 2);
      return prepared;
    };
    afterAll(async () => (await prepared)?.stop());

    test.each([
      ["a landing is half written", "cut read-tree in */repo: */src/clash0.txt"],
      ["the index is written and the branch has not moved", "rename */.git/index"],
      ["a receipt is being stored", "cut notes in */repo: */regulator.lock"],
      ["the base's ref is locked", "cut update-ref in */repo: */main.lock"],
      ["a worktree is half made", "cut checkout in */staging/*/src/double.sh"],
      ["a unit's ref is locked", "cut update-ref in */worktrees/*/refs/heads/*.lock"],
      ["a notification is written and not yet journaled", "append */outbox"],
    ])("finishes after a crash when %s", async (_, pattern) => {
      expect(await (await rig()).crashAt({ pattern, nth: 1 })).toMatchObject({ reached: true, faults: [] });
    });

    test("is judged by checks that can each fail", async () => {
      const scene = (await rig()).scene();
      expect(await scene.conclude()).toEqual([]);
      expect(scene.records("signals.ndjson").some(({ message }) => message?.kind === "coordination-signal")).toBe(true);
      const stray = Bun.spawn(["cat"], { cwd: scene.dir, stdin: "pipe" });
      onTestFinished(() => stray.kill());
      await scene.sh(`git reset -q --hard $(git rev-list --max-parents=0 HEAD)
      echo 'echo 0' >src/double.sh
      git commit -qam Again --trailer Regulator-Unit:ask
      git commit -q --allow-empty -m Late --trailer Regulator-Unit:notify-clash0
      git branch unit/ask
      touch src/taken; git add src/taken; git commit -qm mine
      git update-ref -m 'regulator: land' refs/heads/side HEAD
      echo 1111111111111111111111111111111111111111 >.git/refs/tags/lost
      touch src/half .git/index.lock .regulator/landing.json
      sed -i '$p' .regulator/outbox
      echo '{"cause":"no-report"}' >>.regulator/units/ask/decisions.ndjson`);
      expect((await scene.faults()).map((fault) => fault.split(":")[0])).toEqual([
        "processes remain",
        "units did not land once",
        "units landed before their dependencies",
        "the base was red",
        "work is missing",
        "the outbox is not one line for each",
        "a crash cost an attempt",
        "the checkout is not clean",
        "git fsck fails",
        "refs remain",
        "a person's commit took in files",
        "a landing moved another branch",
        "a landing has no receipt",
        "git locks remain",
        "leases, journals or worktrees remain",
      ]);
    });
  },
);
