import { transformMessages } from "@earendil-works/pi-ai/api/transform-messages";
import type { SessionEntry } from "@earendil-works/pi-coding-agent";
import { convertToLlm } from "earendil-dist/core/messages.js";
import { buildSessionProjection } from "earendil-dist/core/session-manager.js";
import type { HistoryReader } from "../sessions/saved-history.ts";
import { editedEntries, preambleOf, toTranscript, withoutOpening } from "./history.ts";

export const reader: HistoryReader = {
  read(branch: SessionEntry[]) {
    const { messages } = buildSessionProjection(branch);
    const preamble = messages.some(({ role }) => role === "system") ? preambleOf(messages) : undefined;
    return { messages: withoutOpening(messages), entries: editedEntries(branch), preamble };
  },
  toLlm: convertToLlm,
  fitTo: transformMessages,
  async toChat(context, model) {
    const { convertMessages } = await import("@earendil-works/pi-ai/api/openai-completions");
    // Of a model, it reads only what a session saves, and a switch that `compat` lacks is off.
    type Args = Parameters<typeof convertMessages>;
    return convertMessages(model as Args[0], toTranscript(context), { ...model.compat } as Args[2]);
  },
};
