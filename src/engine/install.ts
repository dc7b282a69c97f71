/** Installs our hooks in pi's loop, and in place of those session calls that end, orphan or hold up an unattended run. */
import { setImmediate as nextTurnOfLoop } from "node:timers/promises";
import type { AgentEvent, StreamFn } from "@mariozechner/pi-agent-core";
import type { AgentSession } from "@mariozechner/pi-coding-agent";
import type { Attempt, MeteredRequest, ModelRequest } from "../shapes/attempt.ts";
import type {
  AgentMessage,
  AgentTool,
  Api,
  AssistantMessage,
  AssistantMessageEvent,
  Context,
  Message,
  Model,
  ToolDefinition,
} from "../shapes/types.ts";
import { unlessAborted } from "../util/async.ts";
import { internalsOf } from "./internals.ts";

export interface LoopSetup extends Pick<Context, "systemPrompt" | "tools"> {
  model: Model<Api>;
}

export interface Hooks {
  /** Returns what is to be sent. It reads the agent's history, since a compaction leaves the loop's own copy stale. */
  transformContext(signal: AbortSignal): Promise<AgentMessage[]>;
  convertToLlm(messages: AgentMessage[]): Message[];
  /** pi's `streamFn`. */
  callModel(call: ModelRequest): AsyncIterable<AssistantMessageEvent>;
  /** Every request goes through this, which may start it already aborted. */
  meter(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt;
  /** Has the last word on the system prompt, after the extensions. */
  systemPrompt(prompt: string): string;
  /** Runs after each whole turn. True ends pi's loop there. */
  afterTurn(calledTools: boolean): Promise<boolean>;
  /** An exception ended pi's loop, which then returns as if all were well. */
  onCrash(error: unknown): void;
  guardTool(tool: AgentTool): AgentTool;
  /** Sees each event of the loop first. A tool's result can still be changed, even that of a call that never ran. */
  beforeEvent(event: AgentEvent): void;
  /** Changes one of pi's own tools in place, again after each reload. */
  adaptBuiltin(tool: ToolDefinition): void;
  /** `ctx.compact()`. pi's own aborts the run first. */
  compact: AgentSession["compact"];
  /** The window that is in use, for `ctx.getContextUsage()`. */
  contextWindow(): number;
  /** `ctx.abort()`. */
  abort(): void;
  /** Starts work that an extension asked for and nobody awaits, unless the run is ending. */
  start(work: () => Promise<void>): Promise<void>;
  /** Aborts once a stopping run no longer waits for extensions' event handlers. */
  stopWaiting: AbortSignal;
}

/** pi's loop wants its EventStream, but uses only iteration and `result`. */
function asLoopStream(events: AsyncIterable<AssistantMessageEvent>): ReturnType<StreamFn> {
  const iterator = events[Symbol.asyncIterator]();
  let final: AssistantMessage | undefined;
  const next = async (): Promise<IteratorResult<AssistantMessageEvent>> => {
    const step = await iterator.next();
    if (step.value?.type === "done") final = step.value.message;
    if (step.value?.type === "error") final = step.value.error;
    return step;
  };
  return { [Symbol.asyncIterator]: () => ({ next }), result: async () => final } as unknown as ReturnType<StreamFn>;
}

function adaptBuiltins(session: AgentSession, hooks: Hooks, adapted: WeakSet<ToolDefinition>): void {
  for (const { name, sourceInfo } of session.getAllTools()) {
    const definition = session.getToolDefinition(name);
    if (!definition || sourceInfo.source !== "builtin" || adapted.has(definition)) continue;
    adapted.add(definition);
    hooks.adaptBuiltin(definition);
  }
}

/** The loop lists only the last reply of each model call in `agent_end`. A kept half and its nudge belong there too. */
function completeAgentEnd(session: AgentSession): void {
  const internals = internalsOf(session).agent;
  const processEvents = internals.processEvents.bind(session.agent);
  let ended: AgentMessage[] = [];
  internals.processEvents = (event) => {
    if (event.type === "message_end") ended.push(event.message);
    if (event.type !== "agent_end") return processEvents(event);
    const listed = new Set(event.messages);
    const isFailedAttempt = (message: AgentMessage): boolean =>
      message.role === "assistant" && message.stopReason === "error";
    const messages = new Set([
      ...ended.filter((message) => listed.has(message) || !isFailedAttempt(message)),
      ...listed,
    ]);
    ended = [];
    return processEvents({ ...event, messages: [...messages] });
  };
}

function installInLoop(session: AgentSession, hooks: Hooks): () => LoopSetup | undefined {
  const { agent } = session;
  const internals = internalsOf(session).agent;
  agent.transformContext = (_staleCopy, signal) => hooks.transformContext(signal as AbortSignal);
  agent.convertToLlm = hooks.convertToLlm;
  agent.streamFn = (model, context, options = {}) => asLoopStream(hooks.callModel({ model, context, options }));
  // Retries happen inside the one model call. pi's would come after the run, from a timer.
  session.settingsManager.getRetryEnabled = () => false;

  const handleRunFailure = internals.handleRunFailure.bind(agent);
  internals.handleRunFailure = (error, aborted) => {
    if (!aborted) hooks.onCrash(error);
    return handleRunFailure(error, aborted);
  };
  const processEvents = internals.processEvents.bind(agent);
  internals.processEvents = (event) => {
    hooks.beforeEvent(event);
    return processEvents(event);
  };
  const adapted = new WeakSet<ToolDefinition>();
  let setup: LoopSetup | undefined;
  const createSnapshot = internals.createContextSnapshot.bind(agent);
  internals.createContextSnapshot = () => {
    adaptBuiltins(session, hooks, adapted);
    const snapshot = createSnapshot();
    const tools = snapshot.tools?.map(hooks.guardTool);
    const systemPrompt = hooks.systemPrompt(snapshot.systemPrompt);
    setup = { model: agent.state.model, systemPrompt, tools };
    return { ...snapshot, systemPrompt, tools };
  };
  const createConfig = internals.createLoopConfig.bind(agent);
  internals.createLoopConfig = (options) => ({
    ...createConfig(options),
    shouldStopAfterTurn: ({ toolResults }) => hooks.afterTurn(toolResults.length > 0),
  });
  return () => (agent.state.isStreaming ? setup : undefined);
}

function installInExtensionCalls(session: AgentSession, hooks: Hooks): void {
  const internals = internalsOf(session);
  const prompt = session.prompt.bind(session);
  const sendCustomMessage = session.sendCustomMessage.bind(session);
  session.prompt = (...args) => hooks.start(() => prompt(...args));
  session.sendCustomMessage = (...args) => hooks.start(() => sendCustomMessage(...args));
  session.compact = hooks.compact;
  session.abort = async () => hooks.abort();
  const getContextUsage = session.getContextUsage.bind(session);
  session.getContextUsage = () => {
    const [usage, contextWindow] = [getContextUsage(), hooks.contextWindow()];
    return (
      usage && { ...usage, contextWindow, percent: usage.tokens === null ? null : (100 * usage.tokens) / contextWindow }
    );
  };

  const emitToExtensions = internals._emitExtensionEvent.bind(session);
  internals._emitExtensionEvent = async (event) => {
    if (!session.hasExtensionHandlers(event.type)) {
      return event.type === "message_update" ? undefined : emitToExtensions(event);
    }
    // Lets the agent become idle, so that a prompt sent from the handler starts a run instead of being refused.
    if (event.type === "agent_end") await nextTurnOfLoop();
    await unlessAborted(emitToExtensions(event), hooks.stopWaiting);
  };
}

/** Returns a way to read the setup of the loop that is running, if one is. */
export function install(session: AgentSession, hooks: Hooks): () => LoopSetup | undefined {
  installInExtensionCalls(session, hooks);
  completeAgentEnd(session);
  return installInLoop(session, hooks);
}
