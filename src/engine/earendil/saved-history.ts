import { transformMessages } from "@earendil-works/pi-ai/api/transform-messages";
import { convertToLlm } from "earendil-dist/core/messages.js";
import { buildSessionProjection } from "earendil-dist/core/session-manager.js";
import type { HistoryReader } from "../sessions/saved-history.ts";
import { editedEntries } from "./edited-entries.ts";
import { forPi, forPort } from "./shapes.ts";
import { Preambles, withoutOpening } from "./system-messages.ts";

export const reader: HistoryReader = {
  read(branch) {
    const { messages } = buildSessionProjection(forPi(branch));
    const preamble = messages.some(({ role }) => role === "system") ? new Preambles().of(messages) : undefined;
    return { messages: forPort(withoutOpening(messages)), entries: editedEntries(forPi(branch)), preamble };
  },
  toLlm: (messages) => forPort(convertToLlm(forPi(messages))),
  fitTo: (messages, model) => forPort(transformMessages(forPi(messages), forPi<never>(model))),
};
