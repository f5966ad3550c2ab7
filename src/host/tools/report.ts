// report_result: the report gate and the evidence preflight.
import { reasonsOf } from "../../checks/subject.ts";
import { refuseAny } from "../../gates/decision.ts";
import { checkProvenance, checkReport, citedSuites } from "../../gates/report.ts";
import { Claims } from "../../protocol/report.ts";
import { joined } from "../../protocol/text.ts";
import { commitPending } from "./suites.ts";
import { describeLeftOut, enforce, tool } from "./tool.ts";

export const reportResult = tool(
  "report_result",
  "End the unit. The summary becomes the merge commit's message. Cite only runs that passed after your last edit. " +
    "Leave out the lists that do not apply; use them to be honest about changed tests, choices, deviations and doubts.",
  Claims,
  async (attempt, claims) => {
    const { project, contract, terms, runs } = attempt;
    const committed = await commitPending(attempt);
    const cited = project.enforces("evidence-preflight") ? citedSuites(claims, contract, terms.runnable) : [];
    const faults = reasonsOf([
      ...(project.enforces("report-gate") ? [checkReport(claims, contract, terms.runnable)] : []),
      ...cited.map((suite) => checkProvenance(suite, runs.get(suite), committed.head)),
    ]);
    const leftOut = describeLeftOut(committed);
    enforce(refuseAny(faults.length > 0 ? [joined("\n", "The report was refused.", ...faults, leftOut)] : []));
    attempt.submit(claims, committed.head, "agent");
    return joined("\n", "Report accepted. The harness now verifies the work.", leftOut);
  },
);
