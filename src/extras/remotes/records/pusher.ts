// Pushes the records. The push is never forced, so it is the compare-and-swap. After a push that failed, a fetch tells
// why: if the remote's records have moved, another clone came first, and if they have not, the push was refused.
import type { Installation } from "../../../loop/context.ts";
import { stableId } from "../../../protocol/ids.ts";
import type { Git } from "../../../system/git.ts";
import { FETCHED, type Origin, RECORDS, type Reply } from "../origin.ts";
import { type Batch, commitBatches, type Fetched, nameOf } from "./batches.ts";
import { filesAt } from "./files.ts";

export interface Exchange {
  /** Takes the remote's changes, and gives this clone's. */
  merge(remote: Fetched): Promise<Batch[]>;
  /** The local ref on which the commit to push is made. */
  ref: string;
  /** Writes `ref`. It holds the exchange's lock, so if this process dies, the next one waits for it. */
  git: Git;
  /** A run goes on with its other units. A person's command has failed if the person's decision stays in this clone. */
  isRun: boolean;
}

const digestOf = ({ files, lines }: Batch): string =>
  stableId(
    "batch",
    [...files],
    lines.map(({ text }) => text),
  );

export class Pusher {
  /** By a batch's name, what the remote last refused of it, and when. */
  private readonly refusals = new Map<string, { digest: string; at: number }>();

  constructor(
    private readonly parts: Installation,
    private readonly origin: Origin,
  ) {}

  async mergeAndPush(exchange: Exchange): Promise<Reply> {
    let failure: { on: string | undefined } | undefined;
    while (true) {
      const fetched = await this.origin.fetch();
      if (fetched.is === "failed") return fetched;
      const commit = await this.origin.commitAt(FETCHED.records);
      if (failure && failure.on === commit) return this.pushOneByOne(exchange);
      const { remote, batches } = await this.merge(exchange, commit);
      if (batches.length === 0) return { is: "done" };
      const pushed = await this.push(exchange, remote, batches);
      if (pushed.is === "done") return pushed;
      failure = { on: commit };
    }
  }

  /** Adds one batch with each push, so that what the remote will not take of one unit keeps nothing else back. */
  private async pushOneByOne(exchange: Exchange): Promise<Reply> {
    const accepted = new Set<string>();
    let outcome: Reply = { is: "done" };
    let commit = await this.origin.commitAt(FETCHED.records);
    while (true) {
      const { remote, batches } = await this.merge(exchange, commit);
      const next = batches.find((batch) => !accepted.has(nameOf(batch)));
      if (!next) return outcome;
      const toPush = batches.filter((batch) => batch === next || accepted.has(nameOf(batch)));
      const pushed = await this.push(exchange, remote, toPush);
      const fetched = await this.origin.fetch();
      if (fetched.is === "failed") return fetched;
      commit = await this.origin.commitAt(FETCHED.records);
      if (pushed.is === "done") {
        accepted.add(nameOf(next));
      } else if (commit === remote.commit) {
        if (next.kind === "common") return pushed;
        this.noteRefusal(next, pushed.words);
        if (next.kind === "records" && !exchange.isRun) outcome = pushed;
      }
    }
  }

  private async merge(exchange: Exchange, commit: string | undefined): Promise<{ remote: Fetched; batches: Batch[] }> {
    const remote = { commit, files: await filesAt(this.parts.repo, commit) };
    const batches = await exchange.merge(remote);
    return { remote, batches: batches.filter((batch) => !this.wasJustRefused(batch)) };
  }

  private async push({ git, ref }: Exchange, remote: Fetched, batches: Batch[]): Promise<Reply> {
    const pushed = await this.origin.push(await commitBatches(git, ref, remote, batches), RECORDS);
    if (pushed.is === "done") for (const batch of batches) this.refusals.delete(nameOf(batch));
    return pushed;
  }

  private noteRefusal(batch: Batch, words: string): void {
    const name = nameOf(batch);
    if (!this.refusals.has(name))
      this.parts.stores.home.warn(`${this.origin.name} refuses the ${name}, which only this clone has: ${words}`);
    this.refusals.set(name, { digest: digestOf(batch), at: Date.now() });
  }

  /** A batch that was refused is tried again once it has changed, or after the term of a lease. */
  private wasJustRefused(batch: Batch): boolean {
    const refusal = this.refusals.get(nameOf(batch));
    const { leaseTtlMs } = this.parts.settings.definition.budget.coordination;
    return refusal !== undefined && refusal.digest === digestOf(batch) && Date.now() - refusal.at < leaseTtlMs;
  }
}
