// Builds a Pi session in which every request goes through the route and every tool call through the gates.
// It loads no extension: Pi drops one that fails, and would then run ungated.
import {
  type AgentSession,
  createAgentSession,
  createExtensionRuntime,
  type ResourceLoader,
  SessionManager,
  SettingsManager,
  type ToolDefinition,
} from "@mariozechner/pi-coding-agent";
import { Problem } from "../../protocol/errors.ts";
import type { Session } from "../session.ts";
import { edit, ls, read, write } from "./files.ts";
import type { HostTool } from "./host-tool.ts";
import { candidateFor, registryOf } from "./models.ts";
import { Route } from "./route.ts";
import { bash, find, grep } from "./shell.ts";
import type { Reply, Stream, StreamEvent } from "./types.ts";

const HOST_TOOLS = [read, write, edit, bash, ls, grep, find];

/** What Pi checks arguments against. Given the real schema, which the model sees, it would turn `null` into `""`. */
const ANY_ARGUMENTS = { type: "object" } as ToolDefinition["parameters"];

const CUT_SHORT =
  "Not run: your reply was cut off or its arguments are not whole JSON. Send it again in smaller parts.";

/** Retries and compaction are the route's. Pi's own would go on in the background after a run has ended. */
const SETTINGS = {
  retry: { enabled: false },
  compaction: { enabled: false },
  branchSummary: { skipPrompt: true },
  images: { autoResize: false },
  enableInstallTelemetry: false,
  quietStartup: true,
};

/** Pi's own loader reads the project and the home folder even with every kind of resource turned off. */
function noResources(): ResourceLoader {
  const extensions = { extensions: [], errors: [], runtime: createExtensionRuntime() };
  return {
    getExtensions: () => extensions,
    getSkills: () => ({ skills: [], diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getAgentsFiles: () => ({ agentsFiles: [] }),
    getSystemPrompt: () => undefined,
    getAppendSystemPrompt: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}

function gated(session: Session, name: string, own?: HostTool): ToolDefinition {
  return {
    name,
    label: name,
    description: name,
    parameters: ANY_ARGUMENTS,
    async execute(_id, args, signal) {
      const { text, isError } = await session.call(name, args, own && (() => own.act(session, args, signal)));
      if (isError) throw new Error(text);
      return { content: [{ type: "text", text }], details: undefined };
    },
  };
}

/** Presents any number of tries as the one stream that Pi's loop expects. */
function asStream(tries: AsyncGenerator<StreamEvent, Reply>): Stream {
  let reply: Reply;
  let started = false;
  async function* all(): AsyncGenerator<StreamEvent> {
    reply = yield* tries;
  }
  async function* events(): AsyncGenerator<StreamEvent> {
    for await (const event of all()) {
      // Pi adds a message to the conversation at each start.
      if (event.type !== "start" || !started) yield event;
      started = true;
    }
  }
  return { [Symbol.asyncIterator]: events, result: async () => reply } as unknown as Stream;
}

export async function startAgent(session: Session): Promise<{ pi: AgentSession; route: Route }> {
  // Otherwise Pi downloads rg and fd, and asks its own servers for a newer version.
  process.env.PI_OFFLINE = "1";
  const [primary, ...fallbacks] = session.route.map((name) => candidateFor(session.config, name));
  if (!primary) throw new Problem("No model is configured.", 'Add one to "models" in config.json.');
  const { model } = [primary, ...fallbacks].find(({ problem }) => !problem) ?? primary;
  // Pi knows all the host's tools, so that a call to one that was not offered meets the gate and is recorded.
  const customTools = [
    ...HOST_TOOLS.map((tool) => gated(session, tool.name, tool)),
    ...session.tools.map((tool) => gated(session, tool.name)),
  ];
  const modelRegistry = registryOf(session.config);
  const { session: pi } = await createAgentSession({
    cwd: session.worktree,
    model,
    modelRegistry,
    authStorage: modelRegistry.authStorage,
    customTools,
    tools: customTools.map((tool) => tool.name),
    resourceLoader: noResources(),
    sessionManager: SessionManager.inMemory(session.worktree),
    settingsManager: SettingsManager.inMemory(SETTINGS),
  });

  const { agent } = pi;
  const offered = [...HOST_TOOLS.filter((tool) => session.grants(tool.name)), ...session.tools];
  const route = new Route(session, offered, agent.streamFn);
  agent.streamFn = (chosen, { messages }, options) => {
    const signal = AbortSignal.any([session.signal, options?.signal ?? session.signal]);
    // A person at the terminal may have picked another model.
    const first = chosen === model ? primary : candidateFor(session.config, `${chosen.provider}/${chosen.id}`);
    return asStream(route.reply([first, ...fallbacks], messages, { ...options, signal }));
  };
  // Pi would copy the whole conversation for each request, and compaction knows a message by its identity.
  agent.transformContext = undefined;
  agent.toolExecution = "sequential";
  agent.beforeToolCall = async ({ toolCall }) => ({ block: route.cutShort.includes(toolCall.id), reason: CUT_SHORT });
  agent.subscribe((event) => {
    const words =
      event.type === "turn_end" && event.message.role === "assistant" && !event.message.errorMessage && session.hear();
    if (words) agent.steer({ role: "user", content: words, timestamp: Date.now() });
    if (event.type !== "message_end") return;
    const neverSent = event.message.role === "assistant" && event.message.stopReason === "aborted";
    if (!neverSent) session.transcribe(event.message);
  });
  return { pi, route };
}
