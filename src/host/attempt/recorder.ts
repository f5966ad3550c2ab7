// What an attempt writes to the records and shows to the person, and whether it has ended.
// The two belong together: a report, a fatal failure and a write that fails each end the attempt.
import { appendFileSync } from "node:fs";
import { outstanding, withOutstandingFailures } from "../../gates/recovery.ts";
import type { DispatchRequest } from "../../protocol/dispatch.ts";
import { type CallEvent, note, step } from "../../protocol/events.ts";
import type { Failure, Observation } from "../../protocol/execution.ts";
import { stableId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/regulatory.ts";
import { Claims, type Report, reportOf } from "../../protocol/report.ts";
import { parse } from "../../protocol/schema.ts";
import { clip, now, oneLine } from "../../protocol/text.ts";
import type { Stores } from "../../stores/index.ts";
import type { LeasedUnit } from "../../stores/units.ts";

export type Role = "author" | "reviewer";

const LONGEST_CALL_ERROR = 300;

export class Recorder {
  /** Aborts when the attempt ends, or the run is interrupted. */
  readonly signal: AbortSignal;
  /** The failure that ended the attempt, if one did. */
  fatalFailure?: Failure;

  private readonly ending = new AbortController();
  /** The failures that have not been put right since, oldest first. */
  private openFailures: Observation[] = [];
  private writeError?: unknown;

  constructor(
    private readonly stores: Stores,
    private readonly records: LeasedUnit,
    private readonly request: Pick<DispatchRequest, "contract" | "attempt" | "signal" | "emit">,
    private readonly role: Role,
  ) {
    this.signal = AbortSignal.any([request.signal, this.ending.signal]);
  }

  get hasEnded(): boolean {
    return this.signal.aborted;
  }

  /** After this, nothing more runs. */
  end(): void {
    this.ending.abort();
  }

  /**
   * Makes a write if the attempt still holds its lease. A write that fails ends the attempt. The error is kept for
   * `throwIfWriteFailed`, because a host would catch it and carry on.
   */
  write(action: () => unknown): void {
    try {
      this.records.fenced(action);
    } catch (error) {
      this.endWithWriteError(error);
    }
  }

  endWithWriteError(error: unknown): void {
    this.writeError ??= error;
    this.end();
  }

  endIfLeaseLost(): void {
    this.write(() => {});
  }

  throwIfWriteFailed(): void {
    this.endIfLeaseLost();
    if (this.writeError) throw this.writeError;
  }

  /** Records the report, which ends the attempt. */
  submit(given: Partial<Claims>, revision: string, author: Report["author"]): void {
    const { contract, attempt } = this.request;
    const claims = parse(Claims, given, "report");
    this.records.saveReport(reportOf(contract, { attempt, revision, author }, claims));
    this.end();
  }

  /** Ends the attempt without a report. `shared` means that every unit would meet the same failure. */
  fail(cause: Failure["cause"], detail: string, { shared }: { shared?: boolean } = {}): void {
    if (!this.hasEnded) {
      const failure = { cause, detail, shared };
      this.fatalFailure = failure;
      this.write(() => this.observe({ source: "host", failure, fatal: true }));
    }
    this.end();
  }

  /** Ends the attempt of a model that repeats itself, and names the failure that it was stuck on. */
  failAsStuck(description: string): void {
    this.fail("no-report", withOutstandingFailures(description, this.openFailures));
  }

  /** `source` is a tool or a suite. If the attempt ends with no report, the loop takes its cause from these. */
  observeFailure(source: string, failure: Failure): void {
    this.observe({ source, failure });
  }

  observeSuccess(source: string): void {
    if (this.openFailures.length > 0) this.observe({ source });
  }

  /** Any call that works puts right a tool's error just before it. */
  observeWorkingCall(): void {
    if (this.openFailures.at(-1)?.failure?.cause === "tool-error") this.observeSuccess("tools");
  }

  private observe(seen: Pick<Observation, "source" | "failure" | "fatal">): void {
    // A reviewer's failures must not be taken for the author's.
    if (this.role === "reviewer") return;
    const observation = { at: now(), attempt: this.request.attempt, ...seen };
    this.records.addObservation(observation);
    this.openFailures = outstanding([...this.openFailures, observation]);
  }

  /** Sends a message about this unit. The same message is sent only once for each version of the contract. */
  send(message: Omit<Message, "id" | "at">): void {
    const { contract, attempt } = this.request;
    const id = stableId("msg", contract.unitId, contract.version, message);
    this.records.fenced(() => this.stores.regulatory.send({ ...message, id, unit: contract.unitId, attempt }));
  }

  /** Sends a finding that holds nothing up. */
  sendFinding(subject: string): void {
    this.send({ kind: "audit-finding", from: "S3*", severity: "advisory", subject });
  }

  /** Shows what the unit is doing now. */
  announce(doing: string): void {
    const { contract, attempt, emit } = this.request;
    const text = oneLine(this.stores.home.secrets.redact(doing));
    this.write(() => emit(step(contract.unitId, attempt, text)));
  }

  /** Shows a line that stays in the run's output. */
  note(text: string): void {
    this.request.emit(note(text, this.request.contract.unitId));
  }

  /** Adds a tool call or a model's turn, which has just ended, to the unit's trace. */
  trace(call: Omit<CallEvent, "unit" | "attempt" | "endedAt">): void {
    const { contract, attempt, emit } = this.request;
    const error = call.error === undefined ? undefined : clip(call.error, LONGEST_CALL_ERROR);
    this.write(() => emit({ unit: contract.unitId, attempt, endedAt: Date.now(), ...call, error }));
  }

  transcribe(entry: unknown): void {
    const path = this.records.transcriptPath(this.request.attempt);
    this.write(() => appendFileSync(path, `${this.stores.home.secrets.stringify(entry)}\n`));
  }
}
