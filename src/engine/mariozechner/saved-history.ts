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
  async toChat(context, model) {
    const { convertMessages } = await import("@mariozechner/pi-ai/openai-completions");
    // Of a model, it reads only what a session saves, and a switch that `compat` lacks is off.
    type Args = Parameters<typeof convertMessages>;
    return convertMessages(model as Args[0], context as Args[1], { ...model.compat } as Args[2]);
  },
};
