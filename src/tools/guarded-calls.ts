import type { AgentTool } from "@mariozechner/pi-agent-core";
import { unlessAborted } from "../async.ts";
import type { Emit } from "../output/events.ts";
import { isIncomplete } from "../pi/patched/provider-hooks.ts";

export interface CallGuard {
  strict: boolean;
  emit: Emit;
  /** Aborts once a stopping run can wait no longer. */
  patienceOver: AbortSignal;
}

const INCOMPLETE_CALL =
  "This call was not run: its arguments were cut off or are not valid JSON. " +
  "Send it again in full; if it was long, do the work in several smaller calls.";

/** For every tool, extensions' too: broken arguments never run, and ignoring an abort does not hold up a stop. */
export function guardCalls(tool: AgentTool, { strict, emit, patienceOver }: CallGuard): AgentTool {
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
      if (signal?.aborted) throw new Error("Operation aborted");
      const result = await unlessAborted(Promise.resolve(tool.execute(id, params, signal, onUpdate)), patienceOver);
      if (!result) throw new Error(patienceOver.aborted ? "Operation aborted" : "The tool returned no result");
      if (!Array.isArray(result.content)) throw new Error("The tool's result has no list of content");
      return result;
    },
  };
}
