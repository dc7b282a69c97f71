/** A provider's messages under a server's rules on ids and images. Doing one of these twice changes nothing more. */

import { mapParts } from "../context/parts.ts";
import type { ServerRules } from "../shapes/beliefs.ts";
import type { AgentMessage, AssistantMessage, Message } from "../shapes/types.ts";
import { Memo } from "../util/memo.ts";

const OLD_IMAGE_NOTE = "[image left out: the server takes only the newest ones]";

const [withIdForms, withImageForms] = [new Memo<Message>(), new Memo<Message>()];

/** The Responses API's ids are a call's and its item's, joined by this. */
const ITEM_MARK = "|";

/** Nine letters and digits, which is all that Mistral takes. */
const numberedId = (ordinal: number): string => `call${ordinal.toString(36).padStart(5, "0")}`;

/** Each result follows its call to the new id, also where several calls had the same one. */
export function withNewIds(
  messages: Message[],
  { callIds: renumber, itemIds: dropItemIds }: Partial<ServerRules>,
): Message[] {
  const itemIds = new Set<string>();
  let unanswered: { from: string; to: string }[] = [];
  let ordinal = 0;

  function newId(id: string, isOrphan: boolean): string {
    const [callId = "", itemId] = id.split(ITEM_MARK);
    const keepsItem = itemId !== undefined && !isOrphan && !(renumber && itemIds.has(itemId));
    if (keepsItem) itemIds.add(itemId);
    return (renumber ? numberedId(++ordinal) : callId) + (keepsItem ? ITEM_MARK + itemId : "");
  }

  function reply(message: AssistantMessage): Message {
    const isOrphan = Boolean(dropItemIds) && !message.content.some(({ type }) => type === "thinking");
    const calls = message.content.filter((block) => block.type === "toolCall");
    unanswered = calls.map(({ id }) => ({ from: id, to: newId(id, isOrphan) }));
    const ids = unanswered.map(({ to }) => to);
    const renamed = (block: AssistantMessage["content"][number]): typeof block => {
      if (block.type === "toolCall") return { ...block, id: ids[calls.indexOf(block)] as string };
      return block.type === "text" && isOrphan ? { ...block, textSignature: undefined } : block;
    };
    return withIdForms.of([isOrphan, ...ids], () => ({ ...message, content: message.content.map(renamed) }), message);
  }

  return messages.map((message) => {
    if (message.role === "assistant") return reply(message);
    if (message.role !== "toolResult") return message;
    const at = unanswered.findIndex(({ from }) => from === message.toolCallId);
    const toolCallId = at < 0 ? undefined : unanswered.splice(at, 1)[0]?.to;
    return toolCallId ? withIdForms.of([toolCallId], () => ({ ...message, toolCallId }), message) : message;
  });
}

export const imagesOf = (message: AgentMessage): number =>
  "content" in message && Array.isArray(message.content)
    ? message.content.filter(({ type }) => type === "image").length
    : 0;

export const countImages = (messages: AgentMessage[]): number =>
  messages.reduce((count, message) => count + imagesOf(message), 0);

export function withNewestImages(messages: Message[], most: number): Message[] {
  let excess = countImages(messages) - most;
  return messages.map((message) => {
    let dropping = Math.min(excess, imagesOf(message));
    if (dropping <= 0) return message;
    excess -= dropping;
    const withNotes = (): Message =>
      mapParts(message, ({ kind }) => (kind === "images" && dropping-- > 0 ? OLD_IMAGE_NOTE : undefined)) as Message;
    return withImageForms.of([dropping], withNotes, message);
  });
}
