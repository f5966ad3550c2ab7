// What is noticed after a tool has run: protected paths that the shell changed, and files that go back and forth.
import { checkUnprotected } from "../gates/paths.ts";
import { withContent } from "../gates/thrash.ts";
import type { Churn } from "../protocol/execution.ts";
import { listed } from "../protocol/text.ts";
import type { Attempt } from "./attempt.ts";

const MOST_FILES_WATCHED = 200;

export class Watch {
  private readonly churn: Churn;

  constructor(private readonly attempt: Attempt) {
    this.churn = attempt.records.churn();
  }

  /** The bash watch. Returns what to tell the model. */
  async afterShell(): Promise<string | undefined> {
    const { project, workspace, contract } = this.attempt;
    const { head, pending } = await workspace.status();
    const grant = project.grantOf(contract);
    const own = pending.filter(
      (entry) => (entry.dirty || !workspace.merging) && !workspace.isFurniture(entry) && !workspace.isLeftover(entry),
    );
    const trespass = own.filter(({ path }) => project.enforces("bash-watch") && !checkUnprotected(path, grant).allowed);
    this.afterWrites([...Object.keys(this.churn.files), ...own.map(({ path }) => path)]);
    if (trespass.length === 0) return undefined;
    await workspace.keep(head, trespass);
    await workspace.restore(trespass);
    const paths = listed(trespass.map(({ path }) => path));
    this.attempt.send({
      kind: "audit-finding",
      from: "S3*",
      severity: "advisory",
      subject: `The shell changed protected paths: ${paths}`,
    });
    return `That command changed protected paths, and they were put back: ${paths}`;
  }

  /** The thrash detector. It only signals: the recovery policy decides what follows. */
  afterWrites(paths: string[]): void {
    const { project, workspace, records } = this.attempt;
    const { files } = this.churn;
    let changed = false;
    for (const path of project.enforces("thrash-detector") ? new Set(paths) : []) {
      if (!files[path] && Object.keys(files).length >= MOST_FILES_WATCHED) continue;
      const history = withContent(files[path], workspace.contentOf(path));
      changed ||= history !== files[path];
      files[path] = history;
      if (this.churn.signalled || history.rewrites < project.definition.budget.coordination.oscillationThreshold)
        continue;
      const subject = `${path} was rewritten ${history.rewrites} times without settling.`;
      this.churn.signalled = subject;
      this.attempt.send({
        kind: "coordination-signal",
        from: "S2",
        severity: "advisory",
        subject: `Oscillation: ${subject}`,
      });
    }
    if (changed) records.saveChurn(this.churn);
  }

  afterFailedTests(): void {
    for (const history of Object.values(this.churn.files)) history.failedSince = true;
    this.attempt.records.saveChurn(this.churn);
  }
}
