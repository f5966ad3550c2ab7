// Shows an attempt to a host as a `Session`: a table of which part answers what.
import type { Session } from "../session.ts";
import type { ToolCalls } from "./calls.ts";
import type { Conversation } from "./conversation.ts";
import type { Attempt } from "./parts.ts";

export function sessionOf(attempt: Attempt, calls: ToolCalls, conversation: Conversation): Session {
  const { workshop, workspace, terms, recorder, meter, access, terminal } = attempt;
  return {
    worktree: workspace.dir,
    get config() {
      return workshop.settings.config;
    },
    route: terms.route,
    ...conversation.briefing,
    tools: calls.offered(),
    signal: recorder.signal,

    grants: (tool) => calls.isGranted(tool),
    call: (tool, args, hostAction) => calls.enqueue(tool, args, hostAction),

    assertWritable: (path) => access.assertWritable(path),
    assertReadable: (path) => access.assertReadable(path),
    run: (command) => access.run(command),

    beginTurn() {
      if (recorder.hasEnded) return false;
      calls.markResultsSeen();
      // This ends the attempt if the budget is spent, or if the ledger cannot be saved.
      meter.beginTurn();
      return !recorder.hasEnded;
    },
    mayReplyGoOn: (usage) => meter.mayReplyGoOn(usage),
    endTurn(turn) {
      const { model, startedAt, usage, error } = turn;
      meter.endTurn(turn);
      recorder.trace({ kind: "turn", name: model, startedAt, usage, error });
    },
    offTheClock: (wait) => meter.offTheClock(wait),

    takeSteers: () => conversation.takeSteers(),
    reminder: () => conversation.reminder(calls.workingCalls),
    recap: () => conversation.recap(),

    announce: (doing) => recorder.announce(doing),
    note: (text) => recorder.note(text),
    transcribe: (entry) => recorder.transcribe(entry),
    fail: (cause, detail, scope) => recorder.fail(cause, detail, scope),

    addSecret: (secret) => workshop.stores.home.secrets.add(secret),
    setDialog(dialog) {
      terminal.dialog = dialog;
    },
  };
}
