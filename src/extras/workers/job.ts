// The coordinator's side of one job: one launch, one order, and its results.

import { hostname } from "node:os";
import { join } from "node:path";
import type { Checked, Order } from "../../protocol/checker.ts";
import type { WorkerSettings } from "../../protocol/config.ts";
import { badInput, Interrupted } from "../../protocol/errors.ts";
import { freshId } from "../../protocol/ids.ts";
import type { Home } from "../../stores/files.ts";
import { Capture } from "../../system/capture.ts";
import { CheckerDown, type Repo } from "../../system/repo.ts";
import { Connection } from "./connection.ts";
import { LIMITS, ProtocolError, withTests } from "./messages.ts";
import { shipment } from "./shipment.ts";

export interface Site extends WorkerSettings {
  repo: Repo;
  home: Home;
  /** Files that no command may read. This matters on a worker that shares this machine's files. */
  closed?: string[];
}

const HOUR_MS = 3_600_000;

/** Throws `CheckerDown` if the launcher or the worker is at fault. */
export async function runOnWorker(
  site: Site,
  order: Order,
  signal?: AbortSignal,
  onStart?: (worker: string) => void,
): Promise<Checked[]> {
  if (signal?.aborted) throw new Interrupted();
  const connection = new Connection(site, signal);
  try {
    return await runJob(connection, site, order, onStart).finally(() => connection.close());
  } catch (error) {
    if (signal?.aborted) throw new Interrupted();
    if (!(error instanceof ProtocolError)) throw error;
    const message = `A worker failed. ${error.message}. ${connection.describeLauncher()}`;
    throw new CheckerDown(message, 'Mend the launcher, which is "workers" in config.json, then: regulator doctor');
  }
}

async function runJob(
  connection: Connection,
  site: Site,
  order: Order,
  onStart?: (worker: string) => void,
): Promise<Checked[]> {
  const { repo, closed = [] } = site;
  void connection.send({ is: "open", job: connection.jobId, host: hostname(), root: repo.root, closed, order });
  const hello = await connection.receive(site.queueTimeoutMs, "It did not start in");
  if (hello?.is === "open") throw new ProtocolError("Its input came back, as it does from a terminal");
  if (hello?.is !== "hello") throw new ProtocolError("No worker answered");
  onStart?.(hello.name);
  connection.sendInBackground(shipment(repo, order, hello.held));
  return receiveResults(connection, site, order, hello.name);
}

/** A worker times its own commands. This limit is for a worker that stays alive and never finishes. */
function longestJobMs({ jobs, config }: Order): number {
  const commandsWithSetup = jobs.length + 1;
  const runsOfEach = config.flakyRetries + 1;
  return HOUR_MS + 2 * commandsWithSetup * runsOfEach * config.commandTimeoutMs;
}

/** Each run's log and named tests come in pieces, before the one message that holds all the results. */
async function receiveResults(connection: Connection, site: Site, order: Order, worker: string): Promise<Checked[]> {
  const { repo, home } = site;
  const runs = order.jobs.map(() => {
    const log = `logs/${freshId("run")}.log`;
    return { log, capture: new Capture(home.secrets.redact, { logFile: join(home.dir, log) }), testsJson: "" };
  });
  const noResult = (): ProtocolError => new ProtocolError(`${worker} gave no result for this order`);
  const deadline = Date.now() + longestJobMs(order);
  while (Date.now() < deadline) {
    const message = await connection.receive(site.silenceMs, `${worker} was silent for`);
    switch (message?.is) {
      case "alive":
        break;
      case "log":
        runs[message.index]?.capture.write(Buffer.from(message.base64, "base64"));
        break;
      case "tests": {
        const run = runs[message.index];
        if (!run || run.testsJson.length + message.json.length > LIMITS.tests) throw noResult();
        run.testsJson += message.json;
        break;
      }
      case "bad-commit":
        throw badInput(message.message, message.remedy);
      case "result": {
        const isOfThisOrder =
          message.tree === (await repo.treeOf(order.commit)) && message.results.length === runs.length;
        if (!isOfThisOrder) throw noResult();
        for (const { capture } of runs) capture.end();
        return runs.map(({ log, testsJson }, index) =>
          withTests({ ...(message.results[index] as Checked), log, worker }, testsJson),
        );
      }
      default:
        throw noResult();
    }
  }
  throw noResult();
}
