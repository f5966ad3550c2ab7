// The units that an item could be: those in the records, and those that only the base's history tells of.
import { type Origin, originOf } from "../../../landing/origin.ts";
import type { Using } from "../../../loop/context.ts";
import { type Contract, objectiveHash } from "../../../protocol/contract.ts";
import { isFinished } from "../../../protocol/execution.ts";
import * as s from "../../../protocol/schema.ts";
import type { Stores } from "../../../stores/index.ts";
import { namesIn } from "../../../system/files.ts";
import { stemFor, withoutSuffix } from "./ids.ts";
import { slugWithoutNumber } from "./renumbering.ts";

export interface KnownUnit {
  id: string;
  state: "landed" | "unfinished" | "aborted";
  /** The hashes of its objective, one for each landing. A landing that recorded none has "", which matches any text. */
  hashes: string[];
  /** Absent for a unit that came from no backlog, or whose record or landing does not say. */
  origin?: Origin;
  /** Absent for a unit that is only in history. */
  contract?: Contract;
  wasAttempted: boolean;
}

/** A unit is read only when it is asked for, since there may be many thousands. */
export class KnownUnits {
  private readonly cache = new Map<string, KnownUnit | undefined>();
  private readonly suffixedByStem: Map<string, string[]>;
  private idsBySlug?: Map<string, string[]>;

  constructor(
    private readonly ids: Set<string>,
    private readonly read: (id: string) => KnownUnit | undefined,
    private readonly unfinishedIds: () => string[],
  ) {
    const suffixed = ids.values().filter((id) => withoutSuffix(id) !== id);
    this.suffixedByStem = Map.groupBy(suffixed, withoutSuffix);
  }

  private get(id: string): KnownUnit | undefined {
    return this.ids.has(id) ? this.cache.getOrInsertComputed(id, this.read) : undefined;
  }

  private getAll(ids: Iterable<string>): KnownUnit[] {
    return [...ids].flatMap((id) => this.get(id) ?? []);
  }

  get isEmpty(): boolean {
    return this.ids.size === 0;
  }

  has(id: string): boolean {
    return this.get(id) !== undefined;
  }

  /** The unit with this id, and those that were given the id with a suffix because it was taken. */
  namedAfter(id: string): KnownUnit[] {
    return this.getAll([id, ...(this.suffixedByStem.get(stemFor(id)) ?? [])]);
  }

  /** The units whose ids start like this one but for their number, and pass the test. No other unit is read. */
  numberedLike(id: string, test: (id: string) => boolean): KnownUnit[] {
    this.idsBySlug ??= Map.groupBy(this.ids, slugWithoutNumber);
    return this.getAll(this.idsBySlug.get(slugWithoutNumber(id))?.filter(test) ?? []);
  }

  all(): KnownUnit[] {
    return this.getAll(this.ids);
  }

  /** Those whose records say so. History may show that one of them has landed all the same. */
  unfinished(): KnownUnit[] {
    return this.getAll(this.unfinishedIds());
  }
}

const CLOSED_FILE = "closed.json";
/** The ids of closed units, a line each. A closed unit stays closed, so this only saves time, and may be deleted. */
const Closed = s.object({ ids: s.string });
/** Fewer records than this are quicker to read than to list in that file. */
const WORTH_SAVING = 200;

function unfinishedAmong({ units, home }: Stores, ids: string[]): string[] {
  const closed = new Set(home.read(Closed, CLOSED_FILE, "emptied")?.ids.split("\n"));
  const others = ids.filter((id) => !closed.has(id) && units.of(id).exists).map((id) => units.of(id).unit());
  const newlyClosed = others.filter(({ status }) => status === "closed").map(({ id }) => id);
  if (newlyClosed.length >= WORTH_SAVING)
    home.write(Closed, CLOSED_FILE, { ids: [...closed, ...newlyClosed].join("\n") }, "emptied");
  return others.filter((unit) => !isFinished(unit)).map(({ id }) => id);
}

function readFromHistory({ history }: Using<"history">, id: string): KnownUnit | undefined {
  const landings = history.landingsOf(id);
  if (landings.length === 0) return undefined;
  const hashes = landings.map(({ objective }) => objective);
  return { id, state: "landed", hashes, origin: landings[0]?.origin, wasAttempted: true };
}

function readUnit(parts: Using<"stores" | "history">, id: string): KnownUnit | undefined {
  const inHistory = readFromHistory(parts, id);
  const records = parts.stores.units.of(id);
  if (!records.exists) return inHistory;
  const { status, attempts, version } = records.unit();
  // A record that was only made on finding the landing says nothing of where the landed task came from.
  if (inHistory && status === "closed" && attempts === 0) return inHistory;
  const contract = records.contract(version);
  const origin = contract.source && originOf(contract.source);
  const unit = { id, contract, origin, hashes: [objectiveHash(contract)], wasAttempted: attempts > 0 };
  if (status === "closed" || parts.history.find(contract).is === "landed") return { ...unit, state: "landed" };
  return { ...unit, state: status === "aborted" ? "aborted" : "unfinished" };
}

export async function loadKnownUnits(parts: Using<"stores" | "history">): Promise<KnownUnits> {
  const { stores, history } = parts;
  await history.catchUp();
  const recorded = namesIn(stores.home.path("units"));
  const ids = new Set(recorded).union(history.units());
  return new KnownUnits(
    ids,
    (id) => readUnit(parts, id),
    () => unfinishedAmong(stores, recorded),
  );
}
