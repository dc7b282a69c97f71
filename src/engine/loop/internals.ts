/** The private members that we rely on in both releases of pi. */

import type { AgentEvent, ToolDefinition } from "../../shapes/types.ts";
import type { Session } from "../pi.ts";
import type { Compaction } from "../port.ts";

export interface SessionInternals {
  /** The job and the result come from compaction.patch. Undefined is a compaction that was cancelled. */
  _checkCompaction(lastReply: undefined, skipAborted: boolean, job: object): Promise<Compaction | Error | undefined>;
  _emitExtensionEvent(event: AgentEvent): Promise<void>;
  _baseToolDefinitions: Map<string, ToolDefinition>;
  agent: {
    createLoopConfig(options?: object): { shouldStopAfterTurn?(turn: { toolResults: unknown[] }): Promise<boolean> };
    handleRunFailure(error: unknown, aborted: boolean): Promise<void>;
    processEvents(event: AgentEvent): Promise<void>;
  };
}

export const internalsOf = <More = unknown>(session: Session): SessionInternals & More =>
  // Unchecked: pi's types leave private members untyped. `wrap` fails for a method that is gone.
  session as unknown as SessionInternals & More;

/** Puts `wrapper` in a method's place. A method that a later pi lacks fails here, and not in mid-run. */
export function wrap<Owner, Name extends keyof Owner & string>(
  owner: Owner,
  name: Name,
  wrapper: (stock: Owner[Name]) => Owner[Name],
): void {
  const stock = owner[name];
  if (typeof stock !== "function") throw new TypeError(`pi has no method ${name}`);
  owner[name] = wrapper(stock.bind(owner));
}
