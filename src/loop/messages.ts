// The messages that the loop sends: what its checks found, and what a report said beyond "done".
import type { Unit } from "../protocol/execution.ts";
import { stableId } from "../protocol/ids.ts";
import type { RoutingPolicy } from "../protocol/policies.ts";
import type { Message } from "../protocol/regulatory.ts";
import type { Report } from "../protocol/report.ts";
import { joined, listed, oneLine } from "../protocol/text.ts";
import type { Regulatory } from "../stores/regulatory.ts";

/** This many units unsure of one thing make a cluster, of which a person is told. */
const CLUSTER_SIZE = 3;

const topicOf = (subject: string): string =>
  oneLine(subject)
    .toLowerCase()
    .replace(/[.?!]+$/, "");

function signalIfCluster(regulatory: Regulatory, subject: string): void {
  const topic = topicOf(subject);
  const alike = regulatory.messages().filter((m) => m.kind === "uncertainty-signal" && topicOf(m.subject) === topic);
  const affectedUnits = [...new Set(alike.flatMap(({ unit }) => unit ?? []))];
  if (affectedUnits.length < CLUSTER_SIZE) return;
  regulatory.send({
    id: stableId("msg", "cluster", topic),
    kind: "intelligence-signal",
    from: "S4",
    severity: "advisory",
    affectedUnits,
    subject: `Several units were unsure about: ${oneLine(subject)}`,
    detail: `${listed(affectedUnits)} each reported it. It may need a decision, or a line in the identity files.`,
  });
}

export function sendReportSignals(regulatory: Regulatory, { impact }: RoutingPolicy, report: Report): void {
  const { unitId: unit, attempt } = report;
  const send = (kind: Message["kind"], severity: Message["severity"], subject: string, detail: string): void => {
    const id = stableId("msg", unit, attempt, kind, subject, detail);
    regulatory.send({ id, unit, attempt, from: "S1", kind, severity, subject: oneLine(subject), detail });
  };
  for (const { decisionId, description } of report.deviations) {
    send("operational-signal", "blocking", `Deviated from ${decisionId ?? "its contract"}`, description);
  }
  for (const { subject, choiceOrQuestion, consequenceIfWrong } of report.emergentDecisions) {
    send("operational-signal", impact[consequenceIfWrong], subject, choiceOrQuestion);
  }
  for (const { decisionId, note } of report.unresolvedOutcomes.filter(({ outcome }) => outcome === "surfaced")) {
    send("operational-signal", "advisory", `Surfaced ${decisionId}`, note ?? "");
  }
  for (const { subject, reason, followUp, impact: level } of report.residualUncertainty) {
    send("uncertainty-signal", impact[level], subject, joined("\n", reason, followUp));
    signalIfCluster(regulatory, subject);
  }
}

/** A finding against the latest attempt. The recovery decision that follows answers it. */
export function sendFinding(
  regulatory: Regulatory,
  unit: Unit,
  finding: Pick<Message, "kind" | "from" | "subject" | "detail">,
): void {
  const { id, attempts: attempt, decided } = unit;
  const about = { id: stableId("msg", id, attempt, decided, finding.subject), unit: id, attempt };
  regulatory.send({ ...about, ...finding, severity: "blocking" }, "recovery");
}
