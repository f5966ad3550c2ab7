// Runs one large backlog in one process, answering its questions as they come, and watches that process's memory.
// bun scripts/soak.ts [--binary FILE] [--units N] [--jobs N]
import { parseArgs } from "node:util";
import { readIfThere } from "../src/system/files.ts";
import { mixed, prepare } from "../test/support/crash.ts";

const MOST_MB = 400;
/** Between the second fifth of the units, by when it has warmed up, and the last. */
const MOST_GROWTH = 1.15;

const { values } = parseArgs({
  options: {
    binary: { type: "string", default: "dist/regulator" },
    units: { type: "string", default: "500" },
    jobs: { type: "string", default: "16" },
  },
});

const units = Number(values.units);
const backlog = mixed(units);
const rig = await prepare(values.binary, backlog, Number(values.jobs));
const scene = rig.scene();
const started = performance.now();
scene.addPerson();
const child = scene.run();
const fifths: number[][] = [[], [], [], [], []];
let peak = 0;
while (child.exitCode === null && child.signalCode === null) {
  const landed = Number(await scene.sh("git rev-list --first-parent --merges --count main"));
  const status = readIfThere(`/proc/${child.pid}/status`) ?? "";
  const [highest, now] = ["VmHWM", "VmRSS"].map((name) => Number(status.match(`${name}:\\s*(\\d+)`)?.[1]) / 1024);
  if (highest && now) {
    peak = highest;
    fifths[Math.min(4, Math.floor((landed * 5) / units))]?.push(now);
    console.error(`${landed} landed, ${Math.round(now)} MB`);
  }
  await scene.answer();
  await Bun.sleep(1000);
}
const seconds = Math.round((performance.now() - started) / 1000);
const medians = fifths.map((samples) => Math.round(samples.sort((a, b) => a - b)[samples.length >> 1] ?? Number.NaN));

// It ends with 3 if the last question was asked when there was nothing else left to do.
const faults = [0, 3].includes(child.exitCode ?? -1) ? await scene.conclude() : [`run exited ${await child.exited}`];
if (peak >= MOST_MB) faults.push(`memory passed ${MOST_MB} MB`);
if (!(Number(medians[4]) <= Number(medians[1]) * MOST_GROWTH)) faults.push("memory grew with the units finished");
const causes = Object.keys(backlog).flatMap((id) => scene.records(`units/${id}/decisions.ndjson`));
const count = (wanted: string): number => causes.filter(({ cause }) => cause === wanted).length;
console.log(`${units} units in ${seconds} s; ${count("conflict")} conflicts, ${count("check-failure")} cheats refused`);
console.log(`peak ${Math.round(peak)} MB; median for each fifth of the units: ${medians.join(", ")} MB`);
console.log(faults.length > 0 ? `FAILED, kept in ${scene.root}\n  ${faults.join("\n  ")}` : "ok");
rig.stop(faults.length > 0);
process.exitCode = faults.length > 0 ? 1 : 0;
