// Pi keeps these types in packages that are not our dependencies, so they are read off its session class.
import type { AgentSession } from "@mariozechner/pi-coding-agent";

export type StreamFn = AgentSession["agent"]["streamFn"];
export type Model = Parameters<StreamFn>[0];
export type Context = Parameters<StreamFn>[1];
export type Options = Parameters<StreamFn>[2] & { signal: AbortSignal };
export type Stream = Awaited<ReturnType<StreamFn>>;
export type StreamEvent = Parameters<Stream["push"]>[0];
export type Message = Context["messages"][number];
export type Reply = Extract<Message, { role: "assistant" }>;
