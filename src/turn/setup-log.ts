/** Saves in the session what a request holds besides the messages: once, and again only where it changes. */
import type { ModelRequest } from "../shapes/attempt.ts";
import { type RunStart, type SavedSetup, SETUP_ENTRY, START_ENTRY, savedSetup } from "../shapes/saved.ts";
import type { AgentMessage, Context } from "../shapes/types.ts";
import type { TurnParts } from "./parts.ts";
import type { MeasuredRequest } from "./transform/measure.ts";

type Preamble = Pick<Context, "systemPrompt" | "tools">;

const AN_IMAGE: AgentMessage = { role: "user", content: [{ type: "image", data: "", mimeType: "" }], timestamp: 0 };

const contentOf = (message: AgentMessage | undefined): string => JSON.stringify({ ...message, timestamp: 0 });

export const schemasOf = ({ tools = [] }: Preamble): NonNullable<Context["tools"]> =>
  tools.map(({ name, description, parameters }) => ({ name, description, parameters }));

/** `counted` has the original in place of each clone that the hooks left alone. */
const wasChangedByHooks = ({ items, counted }: MeasuredRequest): boolean =>
  counted.length !== items.length + 1 ||
  items.some(({ shown }, at) => shown !== counted[at + 1] && contentOf(shown) !== contentOf(counted[at + 1]));

export class SetupLog {
  /** The JSON of each field as the session has it. Undefined before the run's first request. */
  private saved: Map<string, string> | undefined;
  private preamble: Preamble | undefined;
  private hasHookChanges = false;

  constructor(private readonly turn: TurnParts) {}

  /** Call it before each transform, so that the mark of a run's start precedes that run's cuts. */
  begin(): void {
    if (this.saved) return;
    const { port, options } = this.turn;
    const entries = port.history.entries();
    this.saved = new Map(Object.entries(savedSetup(entries)).map(([name, value]) => [name, JSON.stringify(value)]));
    const isResumed = entries.some((entry) => entry.type === "message" && entry.message.role === "assistant");
    if (!isResumed && !options.finishCheck) return;
    const { provider, id } = port.setup.model;
    const keeps = !options.contextGuard ? "none" : options.compactAtTokens !== 0 ? "all" : "clips";
    const start: RunStart = { keeps, model: `${provider}/${id}`, checksFinish: Boolean(options.finishCheck) };
    port.recordEntry(START_ENTRY, start);
  }

  noteHooks(measured: MeasuredRequest): void {
    this.hasHookChanges = wasChangedByHooks(measured);
  }

  save({ context }: ModelRequest): void {
    const changed = Object.entries({ ...this.preambleFields(context), ...this.modelFields() }).filter(
      ([name, value]) => this.saved?.get(name) !== JSON.stringify(value),
    );
    for (const [name, value] of changed) this.saved?.set(name, JSON.stringify(value));
    if (changed.length > 0) this.turn.port.recordEntry(SETUP_ENTRY, Object.fromEntries(changed));
  }

  /** None while they are the same objects as in the last request, which spares most turns their JSON. */
  private preambleFields({ systemPrompt = "", tools }: Preamble): Partial<SavedSetup> {
    if (this.preamble?.systemPrompt === systemPrompt && this.preamble.tools === tools) return {};
    this.preamble = { systemPrompt, tools };
    const inSession = this.turn.port.history.savedPreamble();
    const schemas = schemasOf({ tools });
    return {
      systemPrompt: inSession?.systemPrompt === systemPrompt ? null : systemPrompt,
      tools: inSession && JSON.stringify(schemasOf(inSession)) === JSON.stringify(schemas) ? null : schemas,
    };
  }

  /** Not the model's address or headers, which may hold a key. */
  private modelFields(): Partial<SavedSetup> {
    const { port, models } = this.turn;
    const { model } = port.setup;
    const { beliefs } = models.of(model);
    const { value, source, basis } = beliefs.window.working;
    const changes = {
      "context-hook": this.hasHookChanges,
      "payload-hook": port.config.rewritesPayload,
      "blocked-images": port.toLlm([AN_IMAGE])[0] !== AN_IMAGE,
    };
    return {
      model: { provider: model.provider, id: model.id, api: model.api, input: model.input },
      rules: beliefs.ruleValues,
      window: basis === "stated" ? { value, source } : null,
      replyLimit: beliefs.replyLimit,
      changedBy: (Object.keys(changes) as SavedSetup["changedBy"]).filter((name) => changes[name]),
    };
  }
}
