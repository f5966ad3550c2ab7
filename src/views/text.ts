// The read model as text for a terminal.
import { headline } from "../checks/command.ts";
import type { AuditEntry } from "../protocol/audit.ts";
import { tokensOf, type Usage } from "../protocol/execution.ts";
import { clip, joined, oneLine, plural } from "../protocol/text.ts";
import type { ObligationView, Overview, Replay, UnitView } from "./model.ts";

export const indent = (text: string, by = "  "): string => text.replace(/^(?=.)/gm, by);

/** Aligned columns. The last is not padded. */
export function table(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, cell.length);
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export function spendText(usage: Usage): string {
  const tokens = tokensOf(usage);
  const count = tokens < 10_000 ? `${tokens}` : `${Math.round(tokens / 1000)}k`;
  return joined(", ", `${count} tokens`, usage.cost > 0 && `$${usage.cost.toFixed(usage.cost < 0.1 ? 4 : 2)}`);
}

export function obligationText(obligation: ObligationView, longest = 600): string {
  const { id, unit, subject, question, detail, severity, concern, status, closing, command } = obligation;
  const closed =
    closing &&
    joined(
      ": ",
      joined(" as ", `${closing.status} by ${closing.by}`, closing.disposition),
      closing.answer ?? closing.rationale,
    );
  const body = joined(
    "\n",
    subject,
    question,
    detail && !subject.includes(detail) && clip(detail, longest),
    closed,
    command && `→ ${command}`,
  );
  return `${joined("  ", id, unit, `${concern}, ${severity}`, status === "acknowledged" && status)}\n${indent(body)}`;
}

const unitRow = ({ id, status, attempts, landed, reason, title }: UnitView): string[] => [
  id,
  status,
  `${attempts}`,
  oneLine(reason ?? joined(" ", landed?.slice(0, 8), title), 100),
];

export function overviewText({ units, obligations }: Overview, usage: Usage): string {
  const tally = [...Map.groupBy(units, ({ status }) => status)].map(([status, group]) => `${group.length} ${status}`);
  const runnable = units.filter(({ standing }) => standing === "ready").length;
  return joined(
    "\n\n",
    units.length > 0 && table([["UNIT", "STATUS", "TRIES", ""], ...units.map(unitRow)]),
    obligations.length > 0 &&
      `Waiting for you:\n${obligations.map((obligation) => obligationText(obligation)).join("\n")}`,
    runnable > 0 && `${plural(runnable, "unit")} can go on:\n  → regulator run`,
    units.length > 0 ? `${tally.join(", ")}; ${spendText(usage)}` : 'No units. Start one: regulator run --task "…"',
  );
}

export function replayText({ unit, contract, attempts, decisions, reports, obligations, messages }: Replay): string {
  const steps = attempts.map(({ attempt, outcome, detail, host, lacked, ledger }) => {
    const summary = reports.find((report) => report.attempt === attempt)?.summary;
    const decided = outcome === "interrupted" ? [] : decisions.filter((decision) => decision.attempt === attempt);
    const body = joined(
      "\n",
      summary && `Report: ${summary}`,
      detail && clip(detail, 600),
      lacked.length > 0 && `Without: ${lacked.join(", ")}`,
      ...decided.map(
        ({ cause, occurrence, action, policy }) =>
          `${cause} no. ${occurrence} → ${action} (${policy.name} v${policy.version})`,
      ),
    );
    return joined(
      "\n",
      `Attempt ${attempt}: ${outcome} (${host}, ${plural(ledger.turns, "turn")}, ${spendText(ledger)})`,
      indent(body),
    );
  });
  return joined(
    "\n\n",
    joined(
      "\n",
      `${unit.id}: ${unit.status}`,
      unit.reason,
      unit.landed && `Landed as ${unit.landed}`,
      unit.kept && `Kept at ${unit.kept}`,
    ),
    `Contract ${contract.id} v${contract.version} (${contract.unitType})\n${indent(contract.objective)}`,
    ...steps,
    messages.map(({ kind, severity, subject }) => `${kind}, ${severity}: ${subject}`).join("\n"),
    ...obligations.filter(({ closing }) => closing?.by !== "regulator").map((obligation) => obligationText(obligation)),
  );
}

export function auditText(entry: AuditEntry): string {
  const at = entry.revision.slice(0, 8);
  switch (entry.type) {
    case "evidence": {
      const how = entry.reused ? `reused ${entry.reused}` : `${entry.durationMs} ms`;
      return `${entry.stage} ${at}: ${headline(entry)}\n  sandbox ${entry.sandbox}, ${how}, .regulator/${entry.log}`;
    }
    case "verdict": {
      const rows = entry.checks.map(({ result, name, detail }) => [result, name, oneLine(detail.split("\n")[0] ?? "")]);
      const contradicted = entry.contradicted.map((claim) => `contradicted: ${claim}`);
      return `Attempt ${entry.attempt}, ${entry.stage} ${at}: ${entry.result}\n${indent(joined("\n", table(rows), ...contradicted))}\n`;
    }
    case "acceptance":
      return joined(
        ": ",
        `${entry.by} ${entry.accepted ? "accepted" : "rejected"} ${entry.criterion} at ${at}`,
        entry.rationale,
      );
  }
}
