// Sends SIGKILL to `run` at random moments, again and again, and checks each backlog once it has ended.
// bun scripts/kill-storm.ts [--binary FILE] [--kills N] [--seed N]
import { parseArgs } from "node:util";
import { mixed, prepare, seeded } from "../test/support/crash.ts";

const { values } = parseArgs({
  options: {
    binary: { type: "string", default: "dist/regulator" },
    kills: { type: "string", default: "200" },
    seed: { type: "string", default: "1" },
  },
});

const random = seeded(Number(values.seed));
const rig = await prepare(values.binary, mixed(10), 4);

// Kills are spread over a quarter of an undisturbed run, so that a backlog meets many and still gets on.
const started = performance.now();
await rig.scene().finish();
const longestMs = (performance.now() - started) / 4;

let [kills, backlogs, failed] = [0, 0, 0];
while (kills < Number(values.kills)) {
  const scene = rig.scene();
  scene.addPerson();
  const faults: string[] = [];
  while (kills < Number(values.kills)) {
    const child = scene.run();
    const timer = setTimeout(() => child.kill("SIGKILL"), random() * longestMs);
    const code = await child.exited;
    clearTimeout(timer);
    if (child.signalCode === "SIGKILL") kills++;
    else if (code !== 3 || !(await scene.answer())) {
      if (code !== 0) faults.push(`run exited ${code}`);
      break;
    }
  }
  faults.push(...(await scene.conclude()));
  console.log(`backlog ${++backlogs}, ${kills} kills so far: ${faults.join("\n  ") || "ok"}`);
  if (faults.length === 0) scene.remove();
  else {
    failed++;
    console.log(`  kept in ${scene.root}`);
  }
}
console.log(`${kills} kills within ${Math.round(longestMs)} ms of a start; ${backlogs} backlogs; ${failed} failed`);
rig.stop(failed > 0);
process.exitCode = failed > 0 ? 1 : 0;
