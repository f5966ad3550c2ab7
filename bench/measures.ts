// Each measure takes its baseline in the same run.
import { appendFileSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { median, Scene, TURNS, timed } from "./scene.ts";

export interface Figure {
  what: string;
  measured: string;
  baseline: string;
  /** What is held against `limit`: a ratio, unless `unit` says otherwise. */
  value: number;
  limit: number;
  unit?: string;
}

type Measure = (binary: string) => Promise<Figure[]>;

const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 20 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`;

const ratio = (what: string, ms: number, baselineMs: number, limit: number): Figure => ({
  what,
  measured: duration(ms),
  baseline: duration(baselineMs),
  value: ms / baselineMs,
  limit,
});

const amount = (what: string, value: number, limit: number, unit: string): Figure => ({
  what,
  measured: "",
  baseline: "",
  value,
  limit,
  unit,
});

/** The median of each, with the runs interleaved so that a busy moment falls on all alike. */
async function medians(rounds: number, ...runs: (() => Promise<number>)[]): Promise<number[]> {
  const samples = runs.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, run] of runs.entries()) samples[index]?.push(await run());
  }
  return samples.map(median);
}

function suiteRuns({ dir }: Scene): number {
  const audit = Bun.JSONL.parse(readFileSync(join(dir, ".regulator/audit.ndjson"), "utf8")) as Record<
    string,
    unknown
  >[];
  return audit.filter(({ type, reused }) => type === "evidence" && !reused).length;
}

const throughput =
  (files: number): Measure =>
  async (binary) => {
    const [units, jobs, modelMs] = [32, 8, 3000];
    const samples: number[] = [];
    let runs = 0;
    for (let round = 0; round < 3; round++) {
      using scene = await Scene.create(binary, files);
      scene.turnMs = modelMs / TURNS;
      samples.push(await scene.runUnits(units, jobs));
      // The first run on the base is no unit's.
      runs = Math.max(runs, (suiteRuns(scene) - 1) / units);
    }
    return [
      ratio(
        `32 units of 3 s, 8 jobs, ${files} files, against the ideal`,
        median(samples),
        (units / jobs) * modelMs,
        1.15,
      ),
      amount("Host suite runs per unit, in that queue", runs, 2, " runs"),
    ];
  };

const quiet: Measure = async (binary) => {
  using scene = await Scene.create(binary);
  for (let unit = 0; unit < 5; unit++) await scene.runUnits(1, 1);
  return [
    amount("Host suite runs per unit, on a quiet base", (suiteRuns(scene) - 1) / 5, 1, " runs"),
    amount("The first model request, tools included", scene.firstRequestBytes / 1000, 12, " KB"),
  ];
};

const plainScript = (prefix: string, count: number): string => `for n in $(seq ${count}); do
  id=${prefix}$n; git worktree add -q -b $id ../$id
  mkdir -p ../$id/notes; echo $id > ../$id/notes/$id.txt; git -C ../$id add -A; git -C ../$id commit -qm $id
  git merge -q --no-ff -m $id $id; git worktree remove ../$id; git branch -qd $id
done`;

const overhead =
  (files: number, count: number, limit: number): Measure =>
  async (binary) => {
    using scene = await Scene.create(binary, files);
    await scene.runUnits(6, 1);
    let round = 0;
    const [ours = 0, plain = 0] = await medians(
      3,
      () => scene.runUnits(count, 1),
      () => scene.shell(plainScript(`p${round++}-`, count)),
    );
    return [
      ratio(
        `Time per unit on ${files.toLocaleString("en")} files, against a plain script`,
        ours / count,
        plain / count,
        limit,
      ),
    ];
  };

/** Copies the records of one real, closed unit until there are `count`. */
async function withHistory(binary: string, count: number): Promise<Scene> {
  const scene = await Scene.create(binary);
  await scene.runUnits(1, 1);
  const home = join(scene.dir, ".regulator");
  const read = (path: string): string => readFileSync(join(home, path), "utf8");
  const records = readdirSync(join(home, "units/u1")).map((name) => [name, read(`units/u1/${name}`)] as const);
  const logs = ["audit.ndjson", "trace.ndjson"].map((name) => [name, read(name)] as const);
  const pass = read(`passes/${readdirSync(join(home, "passes"))[0]}`);
  for (let copy = 1; copy < count; copy++) {
    const renamed = (text: string): string => text.replace(/\bu1\b/g, `old${copy}`);
    for (const [name, text] of records) scene.put(`repo/.regulator/units/old${copy}/${name}`, renamed(text));
    for (const [name, text] of logs) appendFileSync(join(home, name), renamed(text));
    scene.put(`repo/.regulator/passes/${copy}.json`, pass);
  }
  await scene.shell("sync");
  return scene;
}

const history: Measure = async (binary) => {
  using none = await withHistory(binary, 1);
  using some = await withHistory(binary, 1000);
  using many = await withHistory(binary, 10_000);
  const [long = 0, short = 0] = await medians(
    7,
    () => many.runUnits(1, 1),
    () => none.runUnits(1, 1),
  );
  const [large = 0, small = 0] = await medians(
    5,
    () => many.regulator("status"),
    () => some.regulator("status"),
  );
  return [
    ratio("One unit with 10,000 closed on record, against one closed", long, short, 1.5),
    ratio("status at 10,000 units, against 1,000", large, small, 10),
    amount("status --json at 10,000 units, peak memory", many.peakMb("status", "--json"), 200, " MB"),
  ];
};

const startup: Measure = async (binary) => {
  const dir = dirname(binary);
  const [source, empty] = [join(dir, "empty.ts"), join(dir, "empty")];
  await Bun.write(source, "");
  await Bun.build({ entrypoints: [source], compile: { outfile: empty } });
  const runs = [[binary, "--version"], [binary, "--help"], [empty]].map((command) => () => timed(command, dir, {}));
  const [version = 0, help = 0, baseline = 0] = await medians(51, ...runs);
  return [
    ratio("--version, against an empty Bun program", version, baseline, 2),
    ratio("--help, against the same", help, baseline, 2),
  ];
};

const sandbox: Measure = async (binary) => {
  const commands = 40;
  using scene = await Scene.create(binary);
  const path = "repo/regulator/config.json";
  const config: Record<string, unknown> = await Bun.file(join(scene.root, path)).json();
  const checks = Object.fromEntries(Array.from({ length: commands - 1 }, (_, index) => [`c${index}`, `true ${index}`]));
  const under = (mode: string) => async (): Promise<number> => {
    scene.put(path, JSON.stringify({ ...config, checks, sandbox: { mode } }));
    await scene.shell("git commit -qam Configure");
    return scene.regulator("doctor");
  };
  const modes = ["bubblewrap", "landlock"];
  const [off = 0, ...confined] = await medians(5, ...["off", ...modes].map(under));
  return modes.map((mode, index) =>
    amount(`Time that ${mode} adds to a command`, ((confined[index] ?? 0) - off) / commands, 25, " ms"),
  );
};

export const MEASURES: Record<string, Measure> = {
  throughput: throughput(10),
  "throughput-100": throughput(100),
  quiet,
  small: overhead(100, 30, 3),
  large: overhead(20_000, 10, 1),
  history,
  startup,
  ...(process.platform === "linux" && { sandbox }),
};
