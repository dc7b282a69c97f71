import { setImmediate } from "node:timers/promises";
import type { AgentTool } from "../shapes/types.ts";

const READS = new Set(["read", "grep", "find", "ls"]);
const CHANGES = new Set(["bash", "powershell", "write", "edit"]);

/**
 * pi starts all the calls of a reply at once. The function that this returns makes a built-in tool that may change
 * things wait for the built-in calls before it, and one that reads wait for the changes before it.
 */
export function keepingOrder(): (tool: AgentTool) => AgentTool {
  let lastChange: Promise<unknown> = Promise.resolve();
  let allCalls = lastChange;
  return (tool) => {
    const changes = CHANGES.has(tool.name);
    if (!changes && !READS.has(tool.name)) return tool;
    return {
      ...tool,
      execute(...call) {
        const result = (changes ? allCalls : lastChange).then(() => tool.execute(...call));
        // The pause lets this result be saved before the next call starts, which may get the runner killed.
        allCalls = Promise.allSettled([allCalls, result]).then(() => setImmediate());
        if (changes) lastChange = allCalls;
        return result;
      },
    };
  };
}
