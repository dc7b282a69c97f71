import type { ToolDefinition } from "../shapes/types.ts";

const REFUSAL = 'compress_history accepts exactly {"confirm": true}';

/** Reads descriptors only, so that a getter is never run. */
export function assertConfirmed(args: unknown): void {
  const isPlain =
    typeof args === "object" && args !== null && [Object.prototype, null].includes(Object.getPrototypeOf(args));
  const confirmed =
    isPlain && Reflect.ownKeys(args).length === 1 && Object.getOwnPropertyDescriptor(args, "confirm")?.value === true;
  if (!confirmed) throw new Error(REFUSAL);
}

/** `request` queues a compaction, and throws where one is already running. */
export const compressTool = (request: () => void): ToolDefinition => ({
  name: "compress_history",
  label: "compress_history",
  description:
    "Replace the older part of this conversation with a summary, once the current turn is over. " +
    "The task and the latest turns are kept. Use it after finishing a stage whose details you no longer need.",
  promptSnippet: "Summarise older history to free context",
  parameters: {
    type: "object",
    required: ["confirm"],
    properties: { confirm: { type: "boolean", description: "Must be true" } },
    additionalProperties: false,
  },
  // Before pi's validation, which would turn "true" and 1 into true.
  prepareArguments(args) {
    assertConfirmed(args);
    return args;
  },
  async execute(_id, args) {
    // Again, since an extension's tool_call handler may have changed them.
    assertConfirmed(args);
    request();
    return { content: [{ type: "text", text: "The history will be compressed when this turn is over." }], details: {} };
  },
});
