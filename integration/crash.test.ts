// A sample of scripts/crash-sweep.ts. It needs Linux and a C compiler, and is too slow for `npm test`.
import { expect, onTestFinished, test } from "bun:test";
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
