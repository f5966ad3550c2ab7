// The execution store: one folder for each unit.
import { rmSync } from "node:fs";
import { transition, type UnitEvent } from "../gates/transition.ts";
import { Contract, titleOf } from "../protocol/contract.ts";
import { badInput, Problem } from "../protocol/errors.ts";
import {
  AttemptRecord,
  Churn,
  type Failure,
  Halt,
  isFinished,
  type Lease,
  Ledger,
  NO_LEDGER,
  Observation,
  RecoveryDecision,
  Steer,
  Unit,
} from "../protocol/execution.ts";
import { Review } from "../protocol/findings.ts";
import { Report } from "../protocol/report.ts";
import { array, type Schema, text } from "../protocol/schema.ts";
import { clip, listed, now } from "../protocol/text.ts";
import { isUnitId } from "../protocol/unit-id.ts";
import { namesIn, type Risk, statOf } from "../system/files.ts";
import { type Home, Log } from "./files.ts";
import type { Leases } from "./leases.ts";

const LONGEST_DETAIL = 2000;
const Drafts = array(Contract);

/** The id that is `wanted`, or else the only one that starts with it. `listing` is the command that lists them. */
export function pickId(what: string, wanted: string, ids: string[], listing: string): string {
  if (ids.includes(wanted)) return wanted;
  const matches = wanted === "" ? [] : ids.filter((id) => id.startsWith(wanted));
  if (matches.length > 1) throw badInput(`"${wanted}" could be ${listed(matches)}.`, "Type more of the id.");
  if (matches[0]) return matches[0];
  throw badInput(`There is no ${what} "${wanted}".`, `List them: regulator ${listing}`);
}

/** One unit's records, for anyone to read. The few writes here are a person's, and need no lease. */
export class UnitRecords {
  constructor(
    protected readonly home: Home,
    readonly id: string,
  ) {}

  protected file(name: string): string {
    return `units/${this.id}/${name}`;
  }

  protected log<T>(schema: Schema<T>, name: string): Log<T> {
    return new Log(this.home, schema, this.file(`${name}.ndjson`));
  }

  private required<T>(schema: Schema<T>, name: string): T {
    const record = this.home.read(schema, this.file(name));
    if (record) return record;
    throw new Problem(`${this.home.path(this.file(name))} is missing.`, "Restore it, or remove the unit's folder.");
  }

  get exists(): boolean {
    return isUnitId(this.id) && statOf(this.home.path(this.file("unit.json"))) !== undefined;
  }

  unit(): Unit {
    return this.required(Unit, "unit.json");
  }

  contract(version = this.unit().version): Contract {
    return this.required(Contract, `contract.v${version}.json`);
  }

  report(version: number, attempt: number): Report | undefined {
    return this.home.read(Report, this.file(`report.v${version}.a${attempt}.json`));
  }

  /** Oldest first. */
  reports(): Report[] {
    const names = namesIn(this.home.path(this.file(""))).filter((name) => /^report\.v\d+\.a\d+\.json$/.test(name));
    return names.map((name) => this.required(Report, name)).sort((a, b) => a.attempt - b.attempt);
  }

  /** The latest report under the current contract. */
  lastReport(): Report | undefined {
    const { version } = this.unit();
    return this.reports().findLast((report) => report.contractVersion === version);
  }

  ledger(attempt: number): Ledger {
    const ledger = this.home.read(Ledger, this.file(`budget.a${attempt}.json`));
    return ledger ?? { ...NO_LEDGER };
  }

  /** The models that worked on the unit, in any attempt. */
  models(): string[] {
    const attempts = Array.from({ length: this.unit().attempts }, (_, index) => index + 1);
    return [...new Set(attempts.flatMap((attempt) => this.ledger(attempt).models))];
  }

  review(attempt: number): Review | undefined {
    return this.home.read(Review, this.file(`review.a${attempt}.json`));
  }

  attempts(): AttemptRecord[] {
    return this.log(AttemptRecord, "attempts").all();
  }

  decisions(): RecoveryDecision[] {
    return this.log(RecoveryDecision, "decisions").all();
  }

  observations(): Observation[] {
    return this.log(Observation, "observations").all();
  }

  transcriptPath(attempt: number): string {
    return this.home.path(this.file(`transcript.a${attempt}.ndjson`));
  }

  /** The unit's change as that attempt left it, saved when the next one began. */
  patchPath(attempt: number): string {
    return this.home.path(this.file(`change.a${attempt}.patch`));
  }

  /** A person's words to the unit. */
  get steers(): Log<Steer> {
    return this.log(Steer, "steers");
  }

  /** The steers that no attempt has been told yet. */
  unheard(): Steer[] {
    const steers = this.steers.all();
    return steers.length > 0 ? steers.slice(this.unit().heard) : [];
  }

  halt(): Halt | undefined {
    return this.home.read(Halt, this.file("halt.json"));
  }

  askToHalt(halt: Halt): void {
    this.home.locked(() => this.home.write(Halt, this.file("halt.json"), halt));
  }

  churn(): Churn {
    return this.home.read(Churn, this.file("churn.json")) ?? { files: Object.create(null) };
  }

  /** The contracts that a planning unit proposed. */
  drafts(): Contract[] | undefined {
    return this.home.read(Drafts, this.file("drafts.json"));
  }

  /** Where `plan` was told to write the drafts, from the repository's root. */
  draftsFolder(): string | undefined {
    return this.home.read(text, this.file("drafts-folder.json"));
  }

  setDraftsFolder(folder: string): void {
    this.home.write(text, this.file("drafts-folder.json"), folder);
  }

  /** What an attempt had read by the time that a question paused it. Like a transcript, it stays on this machine. */
  readingPath(attempt: number): string {
    return this.home.path(this.file(`reading.a${attempt}.txt`));
  }
}

/** One unit's records, for the holder of its lease. Each write throws `LeaseLost` if someone else has taken the unit. */
export class LeasedUnit extends UnitRecords {
  constructor(
    home: Home,
    private readonly leases: Leases,
    readonly lease: Lease,
  ) {
    super(home, lease.unit);
  }

  /** Runs `write` only while the lease is held. It also serves for this unit's writes to the other stores. */
  fenced<T>(write: () => T): T {
    return this.leases.fenced(this.lease, write);
  }

  private write<T>(schema: Schema<T>, name: string, record: T, risk?: Risk): void {
    this.fenced(() => this.home.write(schema, this.file(name), record, risk));
  }

  apply(event: UnitEvent): Unit {
    const before = this.unit();
    const changed = transition(before, event);
    // With nothing to write, the caller must still learn if it has lost the lease.
    if (Bun.deepEquals(changed, before)) return this.fenced(() => before);
    const after = { ...changed, updatedAt: now() };
    // These two need not wait for the disk: if a power cut undoes them, the closeout runs again.
    const isRepeatable = event.is === "closeout-began" || event.is === "judged";
    this.write(Unit, "unit.json", after, isRepeatable ? "undone" : "none");
    return after;
  }

  /** Records how the attempt under way ended. Does nothing if none is, or if a run that then crashed has recorded it. */
  endAttempt(outcome: AttemptRecord["outcome"], detail?: string): void {
    const { status, worker, attempts: attempt, version } = this.unit();
    if (status !== "dispatched" || !worker) return;
    const last = this.attempts().at(-1);
    if (last?.startedAt === worker.startedAt && last.outcome === outcome) return;
    const shortDetail = detail && clip(detail, LONGEST_DETAIL);
    const record = { attempt, version, outcome, detail: shortDetail, ...worker, endedAt: now() };
    this.fenced(() => this.log(AttemptRecord, "attempts").append(record));
  }

  /** Ends the attempt under way, if there is one, and makes routing the failure the unit's next step. */
  fail(failure: Failure): void {
    this.endAttempt(failure.cause, failure.detail);
    this.apply({ is: "failed", failure });
  }

  /** Gives the steers that the session has not heard, and records that it now has. */
  hear(): Steer[] {
    const steers = this.unheard();
    if (steers.length > 0) this.apply({ is: "heard", steers: (this.unit().heard ?? 0) + steers.length });
    return steers;
  }

  dropHalt(): void {
    this.fenced(() => rmSync(this.home.path(this.file("halt.json")), { force: true }));
  }

  saveContract(contract: Contract): void {
    this.write(Contract, `contract.v${contract.version}.json`, contract);
  }

  /** A report is never revised. */
  saveReport(report: Report): void {
    const { contractVersion, attempt } = report;
    if (this.report(contractVersion, attempt)) throw new Error(`Attempt ${attempt} has already reported.`);
    this.write(Report, `report.v${contractVersion}.a${attempt}.json`, report);
  }

  saveLedger(attempt: number, ledger: Ledger): void {
    if (Bun.deepEquals(ledger, this.ledger(attempt))) return;
    this.write(Ledger, `budget.a${attempt}.json`, ledger, "undone");
  }

  saveReview(attempt: number, review: Review): void {
    this.write(Review, `review.a${attempt}.json`, review);
  }

  saveChurn(churn: Churn): void {
    this.write(Churn, "churn.json", churn, "undone");
  }

  saveDrafts(drafts: Contract[]): void {
    this.write(Drafts, "drafts.json", drafts);
  }

  addDecision(decision: RecoveryDecision): void {
    this.fenced(() => this.log(RecoveryDecision, "decisions").append(decision));
  }

  addObservation(observation: Observation): void {
    this.fenced(() => this.log(Observation, "observations").append(observation));
  }
}

export class Units {
  private lastCreated = 0;

  constructor(
    private readonly home: Home,
    private readonly leases: Leases,
  ) {}

  of(id: string): UnitRecords {
    return new UnitRecords(this.home, id);
  }

  leased(lease: Lease): LeasedUnit {
    return new LeasedUnit(this.home, this.leases, lease);
  }

  ids(): string[] {
    return namesIn(this.home.path("units")).filter((id) => this.of(id).exists);
  }

  /** Oldest first. */
  all(): Unit[] {
    const units = this.ids().map((id) => this.of(id).unit());
    const order = ({ createdAt, id }: Unit): string => createdAt + id;
    return units.sort((a, b) => (order(a) < order(b) ? -1 : 1));
  }

  unfinished(): Unit[] {
    return this.all().filter((unit) => !isFinished(unit));
  }

  /** The contracts of the units that are not finished. */
  openContracts(): Contract[] {
    return this.unfinished().map(({ id, version }) => this.of(id).contract(version));
  }

  find(idOrPrefix: string): UnitRecords {
    const exact = this.of(idOrPrefix);
    return exact.exists ? exact : this.of(pickId("unit", idOrPrefix, this.ids(), "status"));
  }

  /** Does nothing if another process was first. The unit exists once `unit.json` does. */
  create(contract: Contract): void {
    const { unitId: id, version } = contract;
    // No two share a millisecond, so that a backlog keeps its order.
    this.lastCreated = Math.max(Date.now(), this.lastCreated + 1);
    this.home.locked(() => {
      if (this.of(id).exists) return;
      this.home.write(Contract, `units/${id}/contract.v${version}.json`, contract);
      this.home.write(Unit, `units/${id}/unit.json`, {
        id,
        status: "contracted",
        title: titleOf(contract),
        version,
        attempts: 0,
        spent: 0,
        decided: 0,
        next: { step: "dispatch", briefing: {} },
        accepted: [],
        createdAt: new Date(this.lastCreated).toISOString(),
        updatedAt: now(),
      });
    });
  }
}
