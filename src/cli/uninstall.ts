// `uninstall`.

import { carryOutUninstall, prepareUninstall } from "../loop/uninstall.ts";
import { Problem } from "../protocol/errors.ts";
import type { Call } from "./call.ts";

const WAYS_WITH_UNLANDED_WORK = `Finish it: regulator run
Keep it: regulator unit abort ID, then git branch NAME REF, with the ref that it prints
Copy what you want out of the folders that were set aside
Lose what is left: regulator uninstall --discard`;

export async function uninstall(call: Call): Promise<void> {
  const installation = await call.open();
  const plan = await prepareUninstall(installation);
  if (plan.notLanded.length > 0 && !call.has("discard"))
    throw new Problem(["This work has not landed:", ...plan.notLanded].join("\n  "), WAYS_WITH_UNLANDED_WORK);
  call.forgetInstallation();
  await carryOutUninstall(installation, plan);
  call.print(`Removed the records, worktrees, checkouts and unit branches. What landed stays, with its receipts.
To remove the settings too: git rm -r ${installation.settings.folder} && git commit -m "Remove regulator"`);
}
