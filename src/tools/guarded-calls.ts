import type { Emit } from "../shapes/events.ts";
import { isIncomplete } from "../shapes/incomplete-arguments.ts";
import type { AgentTool } from "../shapes/types.ts";
import { unlessAborted } from "../util/async.ts";

export interface CallGuard {
  strict: boolean;
  emit: Emit;
  /** Aborts once a stopping run can wait no longer. */
  stopWaiting: AbortSignal;
}

/** How every refusal of ours begins. */
export const NOT_RUN = "This call was not run";

const INCOMPLETE_CALL =
  `${NOT_RUN}: its arguments were cut off or are not a valid JSON object. ` +
  "Send it again in full; if it was long, do the work in several smaller calls.";

/** Does not quote the marker, since the model imitates what it is shown. */
const markerRefusal = (path: string): string =>
  `${NOT_RUN}: it would write an "elided" marker into a file. Such a marker only stands in for text that was taken ` +
  `out of this conversation to save room; it is not that text. Send the real content, or read it from ${path}.`;

async function refuseMarker(toolName: string, params: unknown, emit: Emit): Promise<void> {
  const path = (await import("./written-markers.ts")).writtenMarkerPath(params);
  if (path === undefined) return;
  const message = `refused a ${toolName} call that would write a marker for ${path} into a file`;
  emit({ type: "intervention", kind: "refused_call", toolName, message });
  throw new Error(markerRefusal(path));
}

const mayHoldMarker = (value: unknown): boolean =>
  typeof value === "string" ? value.includes("elided") : Object.values(value ?? {}).some(mayHoldMarker);

/**
 * For every tool, extensions' too: broken arguments never run, our markers reach no file, and ignoring an abort does
 * not hold up a stop.
 */
export function guardCalls(tool: AgentTool, { strict, emit, stopWaiting }: CallGuard): AgentTool {
  return {
    ...tool,
    prepareArguments(args) {
      if (strict && isIncomplete(args)) {
        const message = `refused a ${tool.name} call whose arguments were incomplete`;
        emit({ type: "intervention", kind: "refused_call", toolName: tool.name, message });
        throw new Error(INCOMPLETE_CALL);
      }
      return tool.prepareArguments ? tool.prepareArguments(args) : args;
    },
    async execute(id, params, signal, onUpdate) {
      if (strict && mayHoldMarker(params)) await refuseMarker(tool.name, params, emit);
      if (signal?.aborted) throw new Error("Operation aborted");
      let isOver = false;
      // An update that comes once the loop has ended would crash pi 0.73.1.
      const update: typeof onUpdate = onUpdate && ((partial) => (isOver ? undefined : onUpdate(partial)));
      const running = Promise.resolve(tool.execute(id, params, signal, update));
      const result = await unlessAborted(running, stopWaiting).finally(() => {
        isOver = true;
      });
      if (!result) throw new Error(stopWaiting.aborted ? "Operation aborted" : "The tool returned no result");
      if (!Array.isArray(result.content)) throw new Error("The tool's result has no list of content");
      // A copy, since a note may be added to it and a tool may return one object every time.
      return { ...result };
    },
  };
}
