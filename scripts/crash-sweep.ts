// Kills a small backlog at each of its steps in turn, runs it again beside a person, and checks the result.
// bun scripts/crash-sweep.ts [--binary FILE] [--only REGEX] [--parallel N] [--list]
import { parseArgs } from "node:util";
import { prepare, SMALL } from "../test/support/crash.ts";

const { values } = parseArgs({
  options: {
    binary: { type: "string", default: "dist/regulator" },
    only: { type: "string", default: "" },
    parallel: { type: "string", default: "2" },
    list: { type: "boolean" },
  },
});

const rig = await prepare(values.binary, SMALL, 2);
const { place, points: all } = await rig.survey();
const undisturbed = await place.faults();
if (undisturbed.length > 0) throw new Error(`With no crash, in ${place.root}:\n${undisturbed.join("\n")}`);

const nameOf = ({ pattern, nth }: (typeof all)[number]): string => `${pattern} #${nth}`;
const points = all.filter((point) => new RegExp(values.only).test(nameOf(point)));
const tally: Record<string, { points: number; killed: number; failed: number }> = {};

async function work(): Promise<void> {
  for (let point = points.shift(); point; point = points.shift()) {
    const { place, reached, faults } = await rig.crashAt(point, true);
    const kind = point.pattern.split(" ")[0] ?? "";
    tally[kind] ??= { points: 0, killed: 0, failed: 0 };
    tally[kind].points++;
    if (reached) tally[kind].killed++;
    if (faults.length > 0) {
      tally[kind].failed++;
      console.log(`FAILED ${nameOf(point)}, kept in ${place.root}\n  ${faults.join("\n  ")}`);
      process.exitCode = 1;
    } else {
      console.log(`${reached ? "ok" : "not reached"} ${nameOf(point)}`);
      place.remove();
    }
  }
}

if (values.list) console.log(points.map(nameOf).join("\n"));
else {
  console.log(`${points.length} points`);
  await Promise.all(Array.from({ length: Number(values.parallel) }, work));
  console.table(tally);
}
rig.stop(process.exitCode === 1);
