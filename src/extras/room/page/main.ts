// The page: routes by the address's fragment, and draws the snapshot that it holds or what its server says.
import { messageOf } from "../../../protocol/errors.ts";
import type { Room, Snapshot, UnitDetail } from "../types.ts";
import { definitionView } from "./definition.ts";
import { type Child, el, elWith, patch } from "./dom.ts";
import { type Choices, overview } from "./overview.ts";
import { unitDetail } from "./unit-detail.ts";
import { muted, timeText } from "./widgets.ts";

const POLL_MS = 1500;
const STALE_MS = 4000;

type View = "overview" | "definition";

/** An exported page holds a snapshot. A page that is served has none. */
function readSnapshot(): Snapshot | undefined {
  const json = document.getElementById("snapshot")?.textContent;
  return json ? JSON.parse(json) : undefined;
}

const snapshot = readSnapshot();
const choices: Choices = { search: "", rowCounts: new Map() };
const page = document.body.appendChild(el("div"));
const dialog = document.body.appendChild(document.createElement("dialog"));
let room = snapshot?.room;
let fetchedDetail: UnitDetail | undefined;
/** The unit that the dialog was last drawn for, until it is known to be closed. */
let drawnUnit: string | undefined;
/** Why what is shown may be out of date. */
let serverProblem: string | undefined;

const viewInAddress = (): View => (location.hash === "#definition" ? "definition" : "overview");
const unitInAddress = (): string | undefined => /^#unit\/([\w.-]+)$/.exec(location.hash)?.[1];

const serverWarning = (): Child => serverProblem && elWith("p.notice.bad", { role: "alert" }, serverProblem);

function freshness(): Element {
  if (snapshot) return muted(`As of ${timeText(snapshot.at)}`);
  return serverProblem ? el("span.key.bad", "Stale") : el("span.key.good", "Live");
}

function pageHeader(view: View): Element {
  const nav = el(
    "nav",
    elWith("a", { href: "#", "aria-current": view === "overview" && "page" }, "Overview"),
    elWith("a", { href: "#definition", "aria-current": view === "definition" && "page" }, "Definition"),
  );
  const search = { type: "search", placeholder: "Find a unit", "aria-label": "Find a unit", value: choices.search };
  const title = el("h1", "regulator ", muted(room?.name));
  return el("header", title, nav, view === "overview" && elWith("input", search), freshness());
}

function pageBody(view: View): Child {
  if (!room) return undefined;
  return view === "definition" ? definitionView(room) : overview(room, choices);
}

/** The tab's title begins with the number of things that need a person. */
function tabTitle(): string {
  if (!room) return "regulator";
  const needs = room.obligations.filter(({ blocks }) => blocks).length + room.nextSteps.length;
  return needs > 0 ? `(${needs}) ${room.name} · regulator` : `${room.name} · regulator`;
}

function drawPage(): void {
  const view = viewInAddress();
  patch(page, el("div", pageHeader(view), elWith("main", { "data-key": view }, serverWarning(), pageBody(view))));
  document.title = tabTitle();
}

function dialogBody(id: string): Child {
  if (!room) return muted("Loading…");
  const unit = room.units.find((each) => each.id === id);
  if (!unit) return muted("There is no such unit.");
  const detail = snapshot ? snapshot.details.find((each) => each.unit.id === id) : fetchedDetail;
  return detail?.unit.id === id ? unitDetail(detail, unit, room.nextSteps) : muted("Loading…");
}

function drawDialog(id: string): void {
  const title = room?.units.find((unit) => unit.id === id)?.title;
  const header = el("header", el("h1", `${id} `, muted(title)), elWith("button", { "data-close": "" }, "Close"));
  const main = elWith("main", { "data-key": id }, serverWarning(), dialogBody(id));
  patch(dialog, elWith("dialog", { "aria-label": `Unit ${id}` }, header, main));
  if (!dialog.open) dialog.showModal();
  if (drawnUnit !== id) dialog.scrollTo(0, 0);
}

/** The dialog's `close` event comes late. Before it, the page may be drawn, or the address come to name another unit. */
function leaveUnitIfClosed(): void {
  if (drawnUnit && drawnUnit === unitInAddress() && !dialog.open) history.replaceState(null, "", "#");
  if (!dialog.open) drawnUnit = undefined;
}

function draw(): void {
  leaveUnitIfClosed();
  const focused = document.activeElement;
  const id = unitInAddress();
  drawPage();
  // A row that changed its place was taken out and put back, which drops the focus.
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  if (id) drawDialog(id);
  else dialog.close();
  drawnUnit = id;
}

async function fetchJson<T>(path: string): Promise<T> {
  const response = await fetch(path).catch(() => {
    throw new Error("The server does not answer. Start it again: regulator ui");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function fetchUnitInAddress({ units }: Room): Promise<void> {
  const id = unitInAddress();
  const detail = units.some((unit) => unit.id === id) ? await fetchJson<UnitDetail>(`/unit/${id}`) : undefined;
  // The reader may have gone on to another unit meanwhile.
  if (id === unitInAddress()) fetchedDetail = detail;
}

async function fetchRoomAndUnit(): Promise<void> {
  if (!room) {
    room = await fetchJson<Room>("/room");
    await fetchUnitInAddress(room);
    return;
  }
  // A unit opens without waiting for the whole room, which takes longer.
  await fetchUnitInAddress(room);
  if (fetchedDetail) draw();
  room = await fetchJson<Room>("/room");
}

async function refresh(): Promise<void> {
  if (snapshot) return;
  // A server that is suspended neither answers nor refuses.
  const staleTimer = setTimeout(() => {
    serverProblem = "The server has stopped answering, so what you see may be out of date.";
    draw();
  }, STALE_MS);
  try {
    await fetchRoomAndUnit();
    serverProblem = undefined;
  } catch (error) {
    serverProblem = messageOf(error);
  }
  clearTimeout(staleTimer);
  draw();
}

/** The command stays selected, so that it can be copied by hand where a browser denies the clipboard. */
async function copyCommand(button: HTMLElement): Promise<void> {
  const code = button.previousElementSibling ?? button;
  getSelection()?.selectAllChildren(code);
  await navigator.clipboard.writeText(code.textContent);
  button.textContent = "Copied";
}

/** The focus goes to the first new row, since the button moves past all of them or goes away. */
function showMore(button: HTMLButtonElement, listTitle: string): void {
  const section = button.parentElement;
  const rows = (): HTMLElement[] => [...(section?.querySelectorAll<HTMLElement>("[data-key]") ?? [])];
  const oldRows = new Set(rows());
  choices.rowCounts.set(listTitle, Number(button.value));
  draw();
  const firstNewRow = rows().find((row) => !oldRows.has(row));
  firstNewRow?.querySelector<HTMLElement>("a, button")?.focus();
}

addEventListener("click", ({ target }) => {
  // A click on the backdrop has the dialog itself as its target.
  if (target === dialog) dialog.close();
  if (!(target instanceof HTMLButtonElement)) return;
  if ("close" in target.dataset) dialog.close();
  if ("copy" in target.dataset) copyCommand(target).catch(() => {});
  if (target.dataset.more) showMore(target, target.dataset.more);
});
addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement) choices.search = target.value.trim();
  draw();
});
addEventListener("hashchange", () => {
  if (viewInAddress() === "definition") scrollTo(0, 0);
  draw();
  refresh();
});
dialog.addEventListener("close", leaveUnitIfClosed);

async function pollForever(): Promise<never> {
  while (true) {
    const start = performance.now();
    if (!document.hidden || !room) await refresh();
    // A long history is asked for less often, so that the page never takes much of the machine from a run.
    const pauseMs = Math.max(POLL_MS, 3 * (performance.now() - start));
    await new Promise((wake) => setTimeout(wake, pauseMs));
  }
}

draw();
if (!snapshot) await pollForever();
