// The morning after: what needs a person, what landed, the timeline and spend.
import { tokensOf } from "../../protocol/execution.ts";
import { plural } from "../../protocol/text.ts";
import type { ObligationView, Room, UnitView } from "../shapes.ts";
import {
  type Child,
  command,
  compact,
  dollars,
  fold,
  h,
  muted,
  output,
  pill,
  section,
  spent,
  tag,
  toneOf,
  unitLink,
  when,
} from "./dom.ts";

export interface Choices {
  search: string;
  /** How many rows each list shows, once a person has asked for more. */
  rows: Map<string, number>;
}

const SHORT_DETAIL = 300;
/** The most of the timeline's busy time that one idle gap may add. */
const GAP_SHARE = 0.05;

export const stateOf = ({ status, standing }: UnitView): string => (standing === "finished" ? status : standing);

export function obligationCard(obligation: ObligationView): Element {
  const { id, unit, at, subject, question, detail = "", severity, concern, closing } = obligation;
  return tag(
    obligation.blocks && !closing ? "article.card.blocks" : "article.card",
    { "data-key": id },
    h("div.line", unit && unitLink(unit), h("h3", subject), muted(concern, when(at)), !closing && pill(severity)),
    question && h("p", question),
    !subject.includes(detail) && (detail.length > SHORT_DETAIL ? fold("Detail", output(detail)) : h("p.muted", detail)),
    closing &&
      h("p", muted(`${closing.status} by ${closing.by}`, closing.disposition, closing.answer ?? closing.rationale)),
    obligation.command && command(obligation.command),
  );
}

/** Time as a share of the width. Idle gaps are cut short, or one night's wait would flatten every attempt. */
function scaleOf(times: [number, number][]): (time: number) => number {
  const busy: [number, number][] = [];
  for (const [start, end] of times.toSorted(([a], [b]) => a - b)) {
    const last = busy.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else busy.push([start, end]);
  }
  const longestGap = GAP_SHARE * busy.reduce((sum, [start, end]) => sum + end - start, 1);
  let width = 0;
  const placed = busy.map(([start, end], index) => {
    const at = width + Math.min(longestGap, start - (busy[index - 1]?.[1] ?? start));
    width = at + end - start;
    return { start, at };
  });
  return (time) => {
    const { start = time, at = 0 } = placed.findLast(({ start }) => start <= time) ?? {};
    return (100 * (at + time - start)) / (width || 1);
  };
}

function timeline(units: Room["units"]): Child {
  const moments = units.flatMap(({ stretches, landed, updatedAt }) => [
    ...stretches,
    ...(landed ? [{ startedAt: updatedAt, endedAt: updatedAt }] : []),
  ]);
  const times = moments.map(({ startedAt, endedAt }): [number, number] => [Date.parse(startedAt), Date.parse(endedAt)]);
  const scale = scaleOf(times);
  const x = (at: string): number => scale(Date.parse(at));
  const rows = units.map((unit) => {
    const bars = unit.stretches.map(({ attempt, outcome = "running", startedAt, endedAt }) => {
      const place = {
        x: `${x(startedAt)}%`,
        width: `${Math.max(0.5, x(endedAt) - x(startedAt))}%`,
        y: 2,
        height: 12,
        rx: 3,
      };
      return tag(
        `rect.${toneOf(outcome)}`,
        place,
        h("title", `Attempt ${attempt}: ${outcome}, from ${when(startedAt)}`),
      );
    });
    const landing = unit.landed && tag("circle.good", { cx: `${x(unit.updatedAt)}%`, cy: 8, r: 5 });
    const label = unit.stretches.map(({ outcome = "running" }) => outcome).join(", then ");
    const chart =
      bars.length > 0
        ? tag("svg", { role: "img", "aria-label": label }, bars, landing)
        : muted(unit.reason ?? unit.title);
    return tag("li", { "data-key": unit.id, title: unit.title }, unitLink(unit.id), chart, pill(stateOf(unit)));
  });
  const ends = times.flat().sort((a, b) => a - b);
  const axis = h(
    "div.line.axis",
    [ends[0], ends.at(-1)].map((time) => time !== undefined && muted(when(time))),
  );
  const keys = ["reported", "failed", "paused", "running"].map((word) => h(`span.key.${toneOf(word)}`, word));
  return [
    h("ol.rows.chart", h("li", h("span"), axis), rows),
    h("p.line", keys, muted("A bar is an attempt and a dot a landing. Idle time is cut short.")),
  ];
}

function spend({ usage, units }: Room): Child {
  const size = (unit: UnitView): number => (usage.cost ? unit.usage.cost : tokensOf(unit.usage));
  const dearest = units
    .filter(size)
    .sort((a, b) => size(b) - size(a))
    .slice(0, 5);
  const rows = dearest.map((unit) => {
    const bar = tag("rect.busy", {
      width: `${(100 * size(unit)) / size(dearest[0] ?? unit)}%`,
      y: 4,
      height: 8,
      rx: 3,
    });
    return tag("li", { "data-key": unit.id }, unitLink(unit.id), h("svg", bar), muted(spent(unit.usage)));
  });
  const split = {
    input: usage.input,
    output: usage.output,
    "cache reads": usage.cacheRead,
    "cache writes": usage.cacheWrite,
  };
  return [
    rows.length > 0 && h("ol.rows.chart", rows),
    h("p", muted(...Object.entries(split).map(([name, count]) => `${compact(count)} ${name}`))),
  ];
}

const landedRow = ({ id, title, landed, attempts, updatedAt }: UnitView): Element =>
  tag(
    "li",
    { "data-key": id },
    unitLink(id),
    h("span", title),
    muted(attempts > 1 && plural(attempts, "attempt"), landed?.slice(0, 8), when(updatedAt)),
  );

export function overview(room: Room, { search, rows }: Choices): Child {
  const matches = (...texts: (string | undefined)[]): boolean =>
    texts.some((text) => text?.toLowerCase().includes(search));

  function some<T>(title: string, items: T[], usual: number, none: string, show: (items: T[]) => Child): Element {
    const count = rows.get(title) ?? usual;
    const more =
      items.length > count &&
      tag("button", { "data-more": title, value: count * 5 }, `Show more (${items.length - count} left)`);
    return section(
      title,
      items.length > 0 ? show(items.slice(0, count)) : h("p.muted", search ? "Nothing matches." : none),
      more,
    );
  }

  const count = (state: string): number => room.units.filter((unit) => stateOf(unit) === state).length;
  const tile = (tone: string, figure: number | string, label: string): Element =>
    h(`div.card.${figure ? tone : "idle"}`, h("b", `${figure}`), muted(label));
  const latest = room.units
    .filter((unit) => matches(unit.id, unit.title, stateOf(unit)))
    .sort((a, b) => Date.parse(b.updatedAt) - Date.parse(a.updatedAt));
  const ofStanding = (...wanted: string[]): Room["units"] => latest.filter(({ standing }) => wanted.includes(standing));
  const began = ({ stretches }: Room["units"][number]): number => Date.parse(stretches[0]?.startedAt ?? "9999");
  const waiting = room.obligations.filter(({ id, unit, subject }) => matches(id, unit, subject));
  const cards = waiting
    .sort((a, b) => Number(b.blocks) - Number(a.blocks))
    .map((obligation) => () => obligationCard(obligation));
  if (count("ready") > 0 && count("running") === 0) {
    cards.unshift(() =>
      h("article.card", h("h3", `${plural(count("ready"), "unit")} can go on`), command("regulator run")),
    );
  }
  const { cost } = room.usage;
  const tokens = compact(tokensOf(room.usage));
  return [
    h(
      "div.tiles",
      tile("wait", room.obligations.length, "waiting for you"),
      tile("good", room.units.filter(({ landed }) => landed).length, `landed on ${room.base}`),
      tile("busy", count("running"), "running"),
      tile("plain", count("ready") + count("behind"), "still to run"),
      tile("plain", cost ? dollars(cost) : tokens, cost ? `for ${tokens} tokens` : "tokens"),
    ),
    some("Needs you", cards, 8, "Nothing waits for you.", (shown) => shown.map((card) => card())),
    some(
      "Landed",
      latest.filter(({ landed }) => landed),
      8,
      "Nothing has landed yet.",
      (shown) => h("ol.rows", shown.map(landedRow)),
    ),
    some(
      "Timeline",
      [...ofStanding("running"), ...ofStanding("held"), ...ofStanding("finished"), ...ofStanding("ready", "behind")],
      24,
      'No units. Start one: regulator run --task "…"',
      (shown) => timeline(shown.sort((a, b) => began(a) - began(b))),
    ),
    section("Spend", spend(room)),
  ];
}
