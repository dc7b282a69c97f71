/** Makes a past request again from its session, with the code that made it then. */
import { CutHistory } from "../context/cut-history.ts";
import { Outgoing } from "../context/outgoing.ts";
import { isSystemUpdate } from "../context/own-words.ts";
import { restoreEdit } from "../context/saved-edits.ts";
import { promptsOf } from "../context/session-prompts.ts";
import type { HistoryReader, SavedHistory } from "../engine/sessions/saved-history.ts";
import { type Elided, ENGINE_ENTRY, PRUNE_ENTRY } from "../shapes/events.ts";
import { CUT_ENTRY, type SavedSetup, SETUP_ENTRY, savedData } from "../shapes/saved.ts";
import type { AgentMessage, Api, Context, Message, Model, SessionEntry } from "../shapes/types.ts";
import { shapeRequest } from "./shape.ts";
import { redoCuts, type SavedChange } from "./transform/cut-log.ts";
import { schemasOf } from "./transform/measure.ts";

export interface RebuiltRequest {
  model: SavedSetup["model"];
  /** Null, like the tools, where the session does not hold it. */
  systemPrompt: string | null;
  tools: SavedSetup["tools"];
  messages: Message[];
  /** Each way in which the request was, or may have been, different. */
  missing: string[];
}

const UNSAVED: Record<SavedSetup["changedBy"][number], string> = {
  "context-hook": "an extension's context hook changed the messages, and these are the ones that it was given",
  "payload-hook": "an extension's before_provider_request hook saw the request last, and may have changed it",
  "blocked-images": "the setting images.blockImages put a note in the place of each image",
};

export const HAS_PLACEHOLDERS = "the session has placeholders where the model was sent keys";

const OWN_ENTRIES = [SETUP_ENTRY, ENGINE_ENTRY, CUT_ENTRY, PRUNE_ENTRY];

const isOurs = (entry: SessionEntry): boolean =>
  entry.type === "custom"
    ? OWN_ENTRIES.includes(entry.customType)
    : entry.type === "compaction" && "method" in Object(entry.details);

function cutMessages({ messages, entries }: SavedHistory): AgentMessage[] {
  const history = new CutHistory();
  const { edits } = redoCuts(history, entries, messages);
  const restored = edits.flatMap(([source, edit]) => restoreEdit(source, edit, (path) => path) ?? []);
  history.redo({ kind: "edits", edits: restored });
  const uncut = { messages, currentPrompt: undefined, allPrompts: () => promptsOf(entries, messages) };
  return history.items(uncut, () => true).map(({ shown }) => shown);
}

/** The first release saved only how many parts a prune removed. */
function lacksEdits(branch: SessionEntry[]): boolean {
  let savedParts = 0;
  return branch.some((entry) => {
    const change = savedData<SavedChange>(entry, CUT_ENTRY);
    if (change?.kind === "edits") savedParts = change.edits.flatMap(({ parts }) => parts).length;
    const { thinking, ...elided } = savedData<{ elided?: Elided }>(entry, PRUNE_ENTRY)?.elided ?? {};
    return Object.values<number>(elided).reduce((sum, count) => sum + count, 0) > savedParts;
  });
}

/** A clip is saved as counts of characters, and a placeholder is not as long as its key. */
function clipsPlaceholders(branch: SessionEntry[]): boolean {
  const ids = new Set(branch.flatMap((entry) => ("redacted" in entry ? entry.id : [])));
  return branch.some((entry) => {
    const change = savedData<SavedChange>(entry, CUT_ENTRY);
    return change?.kind === "edits" && change.edits.some(({ id, clipped }) => clipped && ids.has(id));
  });
}

/** In chat completions, thinking goes back in the field that its signature names, if the server takes that. */
function withSentThinking(message: Message, { omittedFields = [] }: SavedSetup["rules"]): Message {
  if (message.role !== "assistant" || message.api !== "openai-completions") return message;
  const isSent = (field: string | undefined): boolean => Boolean(field && !omittedFields.includes(field));
  const content = message.content.filter((block) => block.type !== "thinking" || isSent(block.thinkingSignature));
  return { ...message, content };
}

/** `branch` ends just before the request, and `setup` is what had been saved by then. */
export function rebuildRequest(
  reader: HistoryReader,
  branch: SessionEntry[],
  setup: Partial<SavedSetup> & Pick<SavedSetup, "model">,
): RebuiltRequest {
  const history = reader.read(branch);
  const systemPrompt = setup.systemPrompt ?? history.preamble?.systemPrompt ?? null;
  const tools = setup.tools ?? (history.preamble ? schemasOf(history.preamble) : null);
  const converted = branch.some(isOurs)
    ? new Outgoing(reader.toLlm).convert(cutMessages(history))
    : reader.toLlm(history.messages);
  const context: Context = { messages: converted, tools: tools ?? undefined };
  const { model, rules = {} } = setup;
  const shaped = shapeRequest({ model: model as Model<Api>, context, options: {} }, rules);
  const messages = reader
    .fitTo(shaped.context.messages, model)
    .flatMap((message) => (isSystemUpdate(message) ? [] : withSentThinking(message, rules)));
  // Earlier releases did not save `compat`.
  const takesUpdates = !model.compat || Object(model.compat).supportsMidConvoSystemMessages;
  const missing = [
    systemPrompt === null && "the session does not hold the system prompt and the tools",
    !setup.changedBy && "the session does not say whether an extension or a repair changed the request",
    ...(setup.changedBy ?? []).map((name) => UNSAVED[name] ?? name),
    lacksEdits(branch) && "the session does not say all that its prunes removed, so some of that is shown whole",
    takesUpdates &&
      converted.some(isSystemUpdate) &&
      "the system prompt or the tools changed in mid-session, and a model that takes such updates got them in their place",
    branch.some((entry) => "redacted" in entry) && HAS_PLACEHOLDERS,
    clipsPlaceholders(branch) && "a text that held a key was clipped, and the place of the clip may be a little off",
  ];
  const sent = { model: { ...model, compat: shaped.model.compat }, tools: tools && schemasOf(shaped.context) };
  return { ...sent, systemPrompt, messages, missing: missing.filter((words) => typeof words === "string") };
}
