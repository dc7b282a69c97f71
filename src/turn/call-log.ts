/** Saves whether a call ran, and with what. Its result does not show that, and a replay must know. */
import { isDeepStrictEqual } from "node:util";
import type { EnginePort } from "../engine/port.ts";
import { CALL_ENTRY, type CallOutcome } from "../shapes/saved.ts";
import type { AgentEvent, AgentTool, ToolDefinition } from "../shapes/types.ts";

/** Returns the arguments that a call is to run with, or throws. A built-in tool asks a second time. */
export type Admit = (toolCallId: string, args: unknown, isBuiltin: boolean) => unknown;

export class CallLog {
  private readonly builtins = new Set<string>();
  private readonly open = new Map<string, { written: unknown } & Omit<CallOutcome, "toolCallId">>();

  constructor(
    private readonly port: EnginePort,
    private readonly closed: AbortSignal,
    private readonly admit: Admit = (_id, args) => args,
  ) {}

  /** For every tool, below the guards that may refuse a call. */
  watch(tool: AgentTool): AgentTool {
    const execute: AgentTool["execute"] = (id, given, ...rest) => {
      const args = this.admit(id, given, false);
      const call = this.open.get(id);
      if (call) call.ran = this.builtins.has(tool.name) ? "replaced" : "yes";
      if (call && !isDeepStrictEqual(args, call.written)) call.arguments = args;
      return tool.execute(id, args, ...rest);
    };
    return { ...tool, execute };
  }

  watchBuiltin(tool: ToolDefinition): void {
    const { name, execute } = tool;
    this.builtins.add(name);
    tool.execute = (id, args, ...rest) => {
      this.admit(id, args, true);
      const call = this.open.get(id);
      if (call) call.ran = "yes";
      return execute(id, args, ...rest);
    };
  }

  observe(event: AgentEvent): void {
    if (event.type === "tool_execution_start") this.open.set(event.toolCallId, { written: event.args, ran: "no" });
    const call = event.type === "tool_execution_end" && this.open.get(event.toolCallId);
    if (!call) return;
    const { toolCallId, isError } = event;
    this.open.delete(toolCallId);
    const ran = call.ran !== "no" && isError && this.closed.aborted ? "partly" : call.ran;
    if (ran === "yes" && !isError && call.arguments === undefined) return;
    this.port.recordEntry(CALL_ENTRY, { toolCallId, ran, arguments: call.arguments } satisfies CallOutcome);
  }
}
