import { resolve } from "node:path";
import type {
  AgentSession,
  CreateAgentSessionFromServicesOptions,
  CreateAgentSessionResult,
} from "@mariozechner/pi-coding-agent";
import { createAgentSessionFromServices } from "mariozechner-dist/core/agent-session-services.js";
import { OLDER_PI } from "../../config/engines.ts";
import { ENGINE_ENTRY } from "../../shapes/events.ts";
import { wrap } from "../loop/internals.ts";
import type { SessionSetup } from "../pi.ts";

/** Tells the model's commands which session and model they run under. An extension may change both between calls. */
function describeToCommands(session: AgentSession): void {
  session.agent.subscribe(({ type }) => {
    if (type !== "tool_execution_start") return;
    const variables = {
      PI_SESSION_ID: session.sessionId,
      PI_SESSION_FILE: session.sessionFile && resolve(session.sessionFile),
      PI_PROVIDER: session.model?.provider,
      PI_MODEL: session.model?.id,
      PI_REASONING_LEVEL: session.thinkingLevel,
    };
    for (const [name, value] of Object.entries(variables)) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  });
}

/** A tool may report a failure with `isError` in place of throwing, which this pi would pass on as a success. */
function keepToolErrors({ agent }: AgentSession): void {
  wrap(agent, "afterToolCall", (after) => async (call, signal) => {
    if (Object(call.result).isError !== true) return after?.(call, signal);
    return (await after?.({ ...call, isError: true }, signal)) ?? { isError: true };
  });
}

type OwnSetup = SessionSetup &
  Pick<CreateAgentSessionFromServicesOptions, "services" | "sessionManager" | "thinkingLevel" | "scopedModels">;

export async function createSession(setup: OwnSetup): Promise<CreateAgentSessionResult> {
  const { sessionManager } = setup;
  const isNew = sessionManager.getEntries().every(({ type }) => type !== "message");
  const created = await createAgentSessionFromServices(setup);
  if (isNew) sessionManager.appendCustomEntry(ENGINE_ENTRY, { version: OLDER_PI });
  describeToCommands(created.session);
  keepToolErrors(created.session);
  return created;
}
