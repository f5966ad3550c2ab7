// The control room's data, and the one document that shows it.

import { basename } from "node:path";
import type { Using } from "../loop/context.ts";
import { now, printable } from "../protocol/text.ts";
import type { Secrets } from "../system/redact.ts";
import { diffsOf } from "./diff.ts";
import { auditOf, historiesOf, overviewOf, replayOf, underWayIn, usageOf } from "./model.ts";
import type { Dossier, Room, Snapshot, Stretch, UnitView } from "./shapes.ts";

/** page/main.ts and page/style.css, which the build bundles for a browser. */
declare const PAGE: { script: string; style: string };

export type Sources = Using<"repo" | "settings" | "stores">;

export function roomOf({ repo, settings: { config, definition }, stores }: Sources): Room {
  const { recovery, budget, routing, interaction } = definition;
  const overview = overviewOf(stores);

  function stretchesOf({ id, status }: UnitView): Stretch[] {
    const records = stores.units.of(id);
    const going = status === "dispatched" && underWayIn(records);
    const all: Stretch[] = [...records.attempts(), ...(going ? [{ ...going, endedAt: now() }] : [])];
    return all.map(({ attempt, outcome, startedAt, endedAt }) => ({ attempt, outcome, startedAt, endedAt }));
  }

  const byKind = Map.groupBy(stores.regulatory.messages(), ({ kind }) => kind);
  return {
    ...overview,
    name: basename(repo.root),
    base: config.base,
    usage: usageOf(overview.units),
    units: overview.units.map((unit) => ({ ...unit, stretches: stretchesOf(unit) })),
    sent: Object.fromEntries([...byKind].map(([kind, messages]) => [kind, messages.length])),
    definition: {
      policies: { recovery, budget, routing, interaction },
      profiles: [...definition.profiles.values()],
      workloads: [...definition.workloads.values()],
      regulators: definition.registry(),
    },
  };
}

export async function dossierOf({ repo, settings, stores }: Sources, id: string): Promise<Dossier> {
  const replay = replayOf(stores, id);
  return {
    ...replay,
    audit: auditOf(stores, id),
    diff: (await diffsOf(repo, stores.home.secrets, settings.config.base, [replay.unit])).get(id),
  };
}

export async function snapshotOf({ repo, settings, stores }: Sources): Promise<Snapshot> {
  const room = roomOf({ repo, settings, stores });
  const diffs = await diffsOf(repo, stores.home.secrets, settings.config.base, room.units);
  const dossiers = historiesOf(stores).map((history) => ({ ...history, diff: diffs.get(history.unit.id) }));
  return { at: now(), room, dossiers };
}

/** Redacted, with no change of direction to disguise a command, and with no `<` to end the element that holds it. */
export const pageJson = (secrets: Secrets, data: unknown): string =>
  JSON.stringify(data, (_key, value: unknown) =>
    typeof value === "string" ? secrets.redact(printable(value)) : value,
  ).replaceAll("<", "\\u003c");

const hashOf = (source: string): string => `'sha256-${Bun.SHA256.hash(source, "base64")}'`;

/** Only the page's own script and style run, and no string can become HTML. */
export const policyFor = (connect: "self" | "none"): string =>
  `default-src 'none'; script-src ${hashOf(PAGE.script)}; style-src ${hashOf(PAGE.style)}; connect-src '${connect}'; ` +
  "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/** The only HTML there is. With no snapshot, from `pageJson`, the script asks the server. */
export const documentOf = (snapshot = ""): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policyFor(snapshot ? "none" : "self")}">
<meta name="viewport" content="width=device-width">
<title>regulator</title>
<style>${PAGE.style}</style>
<noscript>The control room needs JavaScript. Without it: regulator status</noscript>
<script type="application/json" id="snapshot">${snapshot}</script>
<script type="module">${PAGE.script}</script>
`;
