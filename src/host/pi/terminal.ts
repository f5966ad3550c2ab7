// Pi's interactive mode over the same agent that runs unattended.
import { AgentSessionRuntime, getAgentDir, InteractiveMode } from "@mariozechner/pi-coding-agent";
import type { Session } from "../session.ts";
import { startAgent } from "./agent.ts";

const OWN_WORDS = "Answer in my own words";

export async function runTerminal(session: Session): Promise<void> {
  const { pi } = await startAgent(session);
  const { modelRegistry, settingsManager, resourceLoader } = pi;
  const { authStorage } = modelRegistry;
  const place = { cwd: session.worktree, agentDir: getAgentDir() };
  const services = { ...place, authStorage, modelRegistry, settingsManager, resourceLoader, diagnostics: [] };
  const runtime = new AgentSessionRuntime(pi, services, () => Promise.reject(new Error("An attempt is one session.")));
  const ui = (): ReturnType<typeof pi.extensionRunner.getUIContext> => pi.extensionRunner.getUIContext();
  const over = Promise.withResolvers<void>();

  // Another Pi session would have no gates, and Pi's summary would be a request outside the budget.
  const stay = async (): Promise<{ cancelled: boolean }> => {
    ui().notify("An attempt is one conversation. Quit and run `regulator session` again for a new one.", "warning");
    return { cancelled: true };
  };
  Object.assign(runtime, { newSession: stay, switchSession: stay, fork: stay, importFromJsonl: stay });
  pi.compact = async () => {
    ui().notify("The conversation is compacted by itself when it nears the context limit.", "info");
    throw new Error("Compaction cancelled");
  };
  pi.setAutoCompactionEnabled = () => {};
  // On quit Pi exits the process as soon as this resolves, before the attempt could be recorded. So it never does.
  runtime.dispose = () => new Promise(() => over.resolve());

  session.dialog = async (question, options, timeoutMs) => {
    const limits = { timeout: timeoutMs, signal: session.signal };
    const choice = options.length ? await ui().select(question, [...options, OWN_WORDS], limits) : OWN_WORDS;
    return choice === OWN_WORDS ? ui().input(question, undefined, limits) : choice;
  };

  const mode = new InteractiveMode(runtime);
  try {
    // Pi would warn that rg and fd are missing, though the search tools here need neither.
    const { log } = console;
    console.log = () => {};
    await mode.init().finally(() => Object.assign(console, { log }));
    ui().setEditorText(session.opening);
    session.signal.addEventListener("abort", () => over.resolve());
    if (!session.signal.aborted) await Promise.race([mode.run(), over.promise]);
  } finally {
    await pi.abort();
    mode.stop();
    pi.dispose();
  }
}
