// Notices a file that is rewritten again and again. It only signals: the recovery policy decides what follows.
import { join } from "node:path";
import type { Settings } from "../../definition/settings.ts";
import { withContent } from "../../gates/thrash.ts";
import type { Churn } from "../../protocol/execution.ts";
import type { LeasedUnit } from "../../stores/units.ts";
import { contentOf } from "../../system/contents.ts";
import type { Workspace } from "../../worktree/workspace.ts";
import type { Recorder } from "./recorder.ts";

const MOST_FILES_FOLLOWED = 200;

export class ThrashDetector {
  private readonly churn: Churn;

  constructor(
    private readonly settings: Settings,
    private readonly workspace: Workspace,
    private readonly records: LeasedUnit,
    private readonly recorder: Recorder,
  ) {
    this.churn = records.churn();
  }

  afterWrites(paths: string[]): void {
    const { files } = this.churn;
    let hasChanged = false;
    for (const path of new Set(paths)) {
      const before = files[path];
      if (!before && Object.keys(files).length >= MOST_FILES_FOLLOWED) continue;
      const after = withContent(before, contentOf(join(this.workspace.dir, path)));
      if (after !== before) hasChanged = true;
      files[path] = after;
      if (before && after.rewrites > before.rewrites) this.signalOnce(path, after.rewrites);
    }
    if (hasChanged) this.records.saveChurn(this.churn);
  }

  /** A command may also have changed a file back to what is committed, and git then no longer lists that file. */
  afterShell(changedPaths: string[]): void {
    this.afterWrites([...Object.keys(this.churn.files), ...changedPaths]);
  }

  afterFailedTests(): void {
    for (const history of Object.values(this.churn.files)) history.failedSince = true;
    this.records.saveChurn(this.churn);
  }

  private signalOnce(path: string, rewrites: number): void {
    const { oscillationThreshold } = this.settings.definition.budget.coordination;
    if (this.churn.signalled !== undefined || rewrites < oscillationThreshold) return;
    this.churn.signalled = `${path} was rewritten ${rewrites} times without settling.`;
    const subject = `Oscillation: ${this.churn.signalled}`;
    this.recorder.send({ kind: "coordination-signal", from: "S2", severity: "advisory", subject });
  }
}
