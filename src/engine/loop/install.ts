/** Installs our hooks at the seams that both releases of pi have. */

import type { Note } from "../../config/command-line.ts";
import type {
  AgentEvent,
  AgentMessage,
  AssistantMessage,
  AssistantMessageEvent,
  SimpleStreamOptions,
  ToolDefinition,
} from "../../shapes/types.ts";
import { unlessAborted } from "../../util/async.ts";
import type { Session } from "../pi.ts";
import type { CallOptions, Hooks } from "../port.ts";
import { savingEarly } from "../sessions/early-results.ts";
import { internalsOf, wrap } from "./internals.ts";

/** An extension may be awaiting, inside its event handler, the very compaction that waits for its handler. */
const HANDLER_WAIT_MS = 1000;

const adapted = new WeakSet<ToolDefinition>();

function asLoopStream(events: AsyncIterable<AssistantMessageEvent>): never {
  const iterator = events[Symbol.asyncIterator]();
  let final: AssistantMessage | undefined;
  const next = async (): Promise<IteratorResult<AssistantMessageEvent>> => {
    const step = await iterator.next();
    if (step.value?.type === "done") final = step.value.message;
    if (step.value?.type === "error") final = step.value.error;
    return step;
  };
  // Unchecked: each pi wants a class of its own, but uses only iteration and `result`.
  return { [Symbol.asyncIterator]: () => ({ next }), result: async () => final } as never;
}

/** Call it before tools can run. A reload makes new ones. */
export function adaptBuiltins(session: Session, hooks: Hooks): void {
  for (const definition of internalsOf(session)._baseToolDefinitions.values()) {
    if (!adapted.has(definition)) hooks.adaptBuiltin(definition);
    adapted.add(definition);
  }
}

/** The loop lists only the last reply of each model call in `agent_end`. A kept half and its nudge belong there too. */
function completingAgentEnd(): (event: AgentEvent) => AgentEvent {
  let ended: AgentMessage[] = [];
  return (event) => {
    if (event.type === "message_end") ended.push(event.message);
    if (event.type !== "agent_end") return event;
    const listed = new Set(event.messages);
    const isFailedAttempt = (message: AgentMessage): boolean =>
      message.role === "assistant" && message.stopReason === "error";
    const messages = new Set([
      ...ended.filter((message) => listed.has(message) || !isFailedAttempt(message)),
      ...listed,
    ]);
    ended = [];
    return { ...event, messages: [...messages] };
  };
}

/** Returns the function that is to answer the loop's requests. */
export function installInLoop(session: Session, hooks: Hooks): (options?: SimpleStreamOptions) => Promise<never> {
  const { agent } = internalsOf(session);
  // Ours takes the place of pi's transform, and runs inside the model call, since each attempt needs it.
  session.agent.transformContext = undefined;
  // Retries happen inside the one model call. pi's would come after the run.
  session.settingsManager.getRetryEnabled = () => false;

  wrap(agent, "handleRunFailure", (handle) => (error, aborted) => {
    if (!aborted) hooks.onCrash(error);
    return handle(error, aborted);
  });
  const [complete, saveEarly] = [completingAgentEnd(), savingEarly(session)];
  wrap(agent, "processEvents", (process) => (event) => {
    hooks.beforeEvent(event);
    saveEarly(event);
    return process(complete(event));
  });
  wrap(agent, "createLoopConfig", (create) => (options) => ({
    ...create(options),
    shouldStopAfterTurn: ({ toolResults }) => hooks.afterTurn(toolResults.length > 0),
  }));
  return async (options) => asLoopStream(await hooks.callModel(options as CallOptions));
}

type AwaitHandlers = <Result>(handled: Promise<Result>) => Promise<Result | undefined>;

/** Returns how the loop waits for a handler: not past a stop, and not for one that waits for a compaction in its turn. */
export function installForExtensions(session: Session, hooks: Hooks): AwaitHandlers {
  let patience = new AbortController();
  const awaitHandlers: AwaitHandlers = (handled) =>
    unlessAborted(unlessAborted(handled, patience.signal), hooks.stopWaiting);
  wrap(internalsOf(session), "_emitExtensionEvent", (emit) => (event) => {
    if (session.hasExtensionHandlers(event.type)) return awaitHandlers(emit(event));
    return event.type === "message_update" ? Promise.resolve() : emit(event);
  });
  session.compact = (instructions) => {
    const timer = setTimeout(() => {
      patience.abort();
      patience = new AbortController();
    }, HANDLER_WAIT_MS);
    return hooks.compact(instructions).finally(() => clearTimeout(timer));
  };
  wrap(session, "prompt", (prompt) => (text: string, options?: object) => hooks.start(() => prompt(text, options)));
  wrap(
    session,
    "sendCustomMessage",
    (send) => (message: Note & { display: boolean }, options?: object) => hooks.start(() => send(message, options)),
  );
  wrap(session, "getContextUsage", (getUsage) => () => {
    const [usage, contextWindow] = [getUsage(), hooks.contextWindow()];
    return (
      usage && { ...usage, contextWindow, percent: usage.tokens === null ? null : (100 * usage.tokens) / contextWindow }
    );
  });
  return awaitHandlers;
}
