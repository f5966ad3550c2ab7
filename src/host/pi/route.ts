// The model router: gets the next reply from the first model on the route that can give one.
// retries.ts decides how long each model is tried for, and turn.ts makes one try.
import type { Session, ToolSpec } from "../session.ts";
import { Compaction } from "./compaction.ts";
import { describeFailure, type FailureKind, type RequestFailure } from "./failure.ts";
import { emptyReply } from "./messages.ts";
import type { Candidate } from "./models.ts";
import { probe } from "./probe.ts";
import { Retries } from "./retries.ts";
import type { Message, Options, Reply, StreamFn } from "./types.ts";

/** A model that was given up on for one of these is asked again when the others have failed too. */
const TEMPORARY: FailureKind[] = ["transient", "busy"];
/** These may be due to one conversation, or meet every request. */
const OF_UNCLEAR_SCOPE: FailureKind[] = ["rejected", "declined", "signature", "stall"];
/** A model's reply is drawn by chance, so the same request may not meet these twice. */
const MAY_BE_CHANCE: FailureKind[] = ["transient", "rejected"];

/** Why no model could reply. `shared` means that every unit would meet the same. */
interface RouteFailure {
  cause: "environment" | "no-report";
  detail: string;
  shared: boolean;
}

export class ModelRoute {
  /** The ids of the latest reply's tool calls that are incomplete, and must not run. */
  incompleteCalls: string[] = [];
  /** Set when the latest reply is an error because no model was left. */
  failure?: RouteFailure;

  private readonly retries: Retries;
  /** By name. These models are not tried again while another one answers. */
  private readonly givenUp = new Map<string, RequestFailure>();

  constructor(
    private readonly session: Session,
    private readonly tools: ToolSpec[],
    private readonly send: StreamFn,
  ) {
    this.retries = new Retries({ session, send, compaction: new Compaction(session, tools) });
  }

  async reply(candidates: [Candidate, ...Candidate[]], messages: Message[], options: Options): Promise<Reply> {
    this.failure = undefined;
    const working = candidates.filter(({ name, problem }) => !problem && !this.givenUp.has(name));
    const mayHaveRecovered = candidates.filter((candidate) => this.hasFailedWith(candidate, TEMPORARY));
    const reply = await this.askInOrder([...working, ...mayHaveRecovered], messages, options, working.at(-1));
    if (reply) return reply;

    let serving = await this.thoseServingOtherUnits(candidates, options.signal);
    // A person is not asked about a model that answers other requests, until it has had this one again.
    const unlucky = serving.filter((candidate) => this.hasFailedWith(candidate, MAY_BE_CHANCE));
    if (unlucky.length > 0) {
      const secondReply = await this.askInOrder(unlucky, messages, options);
      if (secondReply) return secondReply;
      serving = await this.thoseServingOtherUnits(serving, options.signal);
    }

    this.failure = this.explainFailure(candidates, serving);
    this.givenUp.clear();
    return emptyReply(candidates[0].model, "error", this.failure.detail);
  }

  /** Returns nothing if every model fails. `lastWorking` is waited for longer than the others. */
  private async askInOrder(
    order: Candidate[],
    messages: Message[],
    options: Options,
    lastWorking?: Candidate,
  ): Promise<Reply | undefined> {
    for (const [index, candidate] of order.entries()) {
      this.givenUp.delete(candidate.name);
      const answer = await this.retries.ask(candidate, messages, options, candidate === lastWorking);
      if (answer.is === "stopped") return emptyReply(candidate.model, "aborted", "Stopped.");
      if (answer.is === "reply") {
        this.incompleteCalls = answer.incompleteCalls;
        return answer.reply;
      }
      this.givenUp.set(candidate.name, answer.failure);
      const next = order[index + 1];
      if (next)
        this.session.note(`goes on with ${next.name}, since ${candidate.name} failed: ${answer.failure.message}`);
    }
    return undefined;
  }

  private hasFailedWith({ name }: Candidate, kinds: FailureKind[]): boolean {
    const failure = this.givenUp.get(name);
    return failure !== undefined && kinds.includes(failure.kind);
  }

  private explainFailure(candidates: Candidate[], serving: Candidate[]): RouteFailure {
    const detail = candidates
      .map((candidate) => describeFailure(candidate, this.givenUp.get(candidate.name)))
      .join("\n");
    const didNotFit = this.givenUp.values().some(({ kind }) => kind === "overflow");
    return { cause: didNotFit ? "no-report" : "environment", detail, shared: serving.length === 0 };
  }

  private async thoseServingOtherUnits(candidates: Candidate[], signal: AbortSignal): Promise<Candidate[]> {
    const wouldServe = await Promise.all(candidates.map((candidate) => this.wouldServeOtherUnits(candidate, signal)));
    return candidates.filter((_, index) => wouldServe[index]);
  }

  /** Whether only this conversation made the model fail. Where the failure does not tell, a small new request does. */
  private async wouldServeOtherUnits(candidate: Candidate, signal: AbortSignal): Promise<boolean> {
    const failure = this.givenUp.get(candidate.name);
    if (!failure) return false;
    if (failure.kind === "overflow") return true;
    // With these two statuses the server is up, and may have stumbled over something in this conversation.
    const brokeOnRequest = failure.kind === "transient" && (failure.status === 200 || failure.status === 500);
    if (!brokeOnRequest && !OF_UNCLEAR_SCOPE.includes(failure.kind)) return false;

    if (!this.session.beginTurn()) return false;
    const { failure: again, usage, startedAt } = await probe(this.send, candidate, signal, this.tools);
    this.session.endTurn({ model: candidate.name, startedAt, usage, error: again?.message });
    return again === undefined || again.kind === "busy" || again.kind === "shared-context-full";
  }
}
