// The workers are processes on this machine, started by a shell, so no engine's own delay is in these figures.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { amount, type Measure, medians, ratio } from "./figures.ts";
import { Scene } from "./scene.ts";

async function configured(binary: string, files: number, fields: object): Promise<Scene> {
  const scene = await Scene.create(binary, files);
  const path = "repo/regulator/config.json";
  scene.put(path, JSON.stringify({ ...(await Bun.file(join(scene.root, path)).json()), ...fields }));
  await scene.shell("git commit -qam Configure");
  return scene;
}

/** One worker would take over five minutes for all 32, so it gets 8. Each unit costs it the same two runs. */
const speedup: Measure = async (binary) => {
  const fields = (jobs: number): object => ({
    test: "sleep 5; sh test/run.sh",
    workers: { run: `${binary} worker`, jobs },
  });
  using many = await configured(binary, 10, fields(8));
  using one = await configured(binary, 10, fields(1));
  const [eight, quarter] = await Promise.all([many.runUnits(32, 8), one.runUnits(8, 8)]);
  return [ratio("32 units with a suite of 5 s: 8 workers, against one", eight, 4 * quarter, 0.166)];
};

const warm: Measure = async (binary) => {
  using here = await configured(binary, 20_000, { checkJobs: 1 });
  using there = await configured(binary, 20_000, { workers: { run: `${binary} worker`, jobs: 1 } });
  const runs = [() => there.checkMs(), () => here.checkMs()];
  await medians(2, ...runs);
  const [remote = 0, local = 0] = await medians(7, ...runs);
  return [
    {
      ...ratio("What a warm worker adds to a check on 20,000 files", remote, local, 500),
      value: remote - local,
      unit: " ms",
    },
  ];
};

/** After the run on the base, launchers wait until there are 64, so that all are sent a repository at once. */
const memory: Measure = async (binary) => {
  const run = `touch ../launched/$$; until n=$(ls ../launched | wc -l); [ $n -eq 1 -o $n -gt 64 ]; do sleep 1; done; exec ${binary} worker`;
  using scene = await configured(binary, 100, { test: "seq 100000; sh test/run.sh", workers: { run, jobs: 64 } });
  await scene.shell("mkdir ../launched");
  const peak = await scene.peakMb("run", scene.backlog(64), "--jobs", "64");
  if (readdirSync(join(scene.root, "launched")).length <= 64) throw new Error("Fewer than 64 workers ran.");
  return [amount("The coordinator with 64 sessions and 64 workers, peak memory", peak, 300, " MB")];
};

export const WORKERS: Record<string, Measure> = { workers: speedup, "workers-warm": warm, "workers-memory": memory };
