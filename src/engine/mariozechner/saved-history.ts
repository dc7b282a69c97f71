import type { SessionEntry } from "@mariozechner/pi-coding-agent";
import { transformMessages } from "mariozechner-dist/../../pi-ai/dist/providers/transform-messages.js";
import { convertToLlm } from "mariozechner-dist/core/messages.js";
import { buildSessionContext } from "mariozechner-dist/core/session-manager.js";
import type { HistoryReader } from "../sessions/saved-history.ts";

export const reader: HistoryReader = {
  read: (branch: SessionEntry[]) => ({
    messages: buildSessionContext(branch).messages,
    entries: branch,
    preamble: undefined,
  }),
  toLlm: convertToLlm,
  fitTo: transformMessages,
};
