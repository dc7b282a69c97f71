/** Gives a stream of the Responses API the form that pi relies on: each item opens, has its own index, and closes whole. */
import type { AssistantMessage } from "../../shapes/types.ts";

interface Item {
  type: string;
  id?: string;
  call_id?: string;
  content?: object[] | null;
  encrypted_content?: string | null;
}

interface StreamEvent {
  type: string;
  output_index?: number;
  item_id?: string;
  item?: Item;
  delta?: string;
  response?: { output?: Item[] | null; end_turn?: boolean };
}

interface OpenItem {
  item: Item;
  /** The server's index, which may be missing or the same for all. */
  given: number | undefined;
  index: number;
  text: string;
}

const ADDED = "response.output_item.added";
const DONE = "response.output_item.done";
const ENDINGS = ["response.completed", "response.incomplete"];

function itemTypeOf({ type, item }: StreamEvent): string | undefined {
  if (item) return item.type;
  if (type.startsWith("response.function_call")) return "function_call";
  if (type.startsWith("response.reasoning")) return "reasoning";
  return /^response\.(output_text|refusal)/.test(type) ? "message" : undefined;
}

class OpenItems {
  private readonly open: OpenItem[] = [];
  private count = 0;

  /** The events that take the place of one. */
  mend(event: StreamEvent): StreamEvent[] {
    if (ENDINGS.includes(event.type)) return [...this.closeFrom(event.response?.output ?? []), event];
    if (event.type === ADDED && event.item) {
      this.open.push({ item: event.item, given: event.output_index, index: this.count, text: "" });
      return [{ ...event, output_index: this.count++ }];
    }
    const owner = this.ownerOf(event);
    if (event.type === DONE && event.item) {
      if (owner) return [{ ...event, ...this.close(owner, event.item) }];
      return [...this.mend({ ...event, type: ADDED, item: { ...event.item } }), ...this.mend(event)];
    }
    if (owner && event.type === "response.output_text.delta") owner.text += event.delta;
    return [!owner || owner.index === event.output_index ? event : { ...event, output_index: owner.index }];
  }

  /** llama.cpp gives no index, and GitHub Copilot changes an item's id with every event. */
  private ownerOf(event: StreamEvent): OpenItem | undefined {
    const [type, id] = [itemTypeOf(event), event.item_id ?? event.item?.id];
    const ofType = this.open.filter(({ item }) => !type || item.type === type);
    const withId = ofType.filter(({ item }) => id && item.id === id);
    const candidates = withId.length > 0 ? withId : ofType;
    const withIndex = candidates.filter(({ given }) => given === event.output_index);
    const likeliest = withIndex.length > 0 ? withIndex : candidates;
    if (event.type !== DONE) return likeliest.at(-1);
    return likeliest.find(({ item }) => item.call_id === event.item?.call_id) ?? likeliest[0];
  }

  private close(owner: OpenItem, item: Item): StreamEvent {
    this.open.splice(this.open.indexOf(owner), 1);
    const lacksText = item.type === "message" && !item.content?.length;
    const whole = lacksText ? { ...item, content: [{ type: "output_text", text: owner.text }] } : item;
    return { type: DONE, output_index: owner.index, item: whole };
  }

  /** The last event lists the items again, and some servers close an item only there. */
  private closeFrom(output: Item[]): StreamEvent[] {
    if (this.count === 0) return output.flatMap((item) => this.mend({ type: DONE, item }));
    return output.flatMap((item) => {
      const owner = this.open.find((open) => open.item.id === item.id && open.item.call_id === item.call_id);
      return owner ? this.close(owner, item) : [];
    });
  }
}

/** Azure may give a reasoning item's encrypted content only in the last event. */
function addLateReasoning(reply: AssistantMessage, output: Item[]): void {
  for (const block of reply.content) {
    if (block.type !== "thinking" || !block.thinkingSignature) continue;
    const kept: Item = JSON.parse(block.thinkingSignature);
    const encrypted_content = output.find(({ id }) => id === kept.id)?.encrypted_content;
    if (encrypted_content && !kept.encrypted_content) {
      block.thinkingSignature = JSON.stringify({ ...kept, encrypted_content });
    }
  }
}

export async function* read(events: AsyncIterable<StreamEvent>, reply: AssistantMessage): AsyncGenerator<StreamEvent> {
  const items = new OpenItems();
  let hasRefused = false;
  try {
    for await (const event of events) {
      for (const mended of items.mend(event)) yield mended;
      hasRefused ||= event.type.startsWith("response.refusal.");
      if (!ENDINGS.includes(event.type)) continue;
      addLateReasoning(reply, event.response?.output ?? []);
      // The API has no finish reason for these two, so they get Anthropic's.
      if (hasRefused) Object.assign(reply, { rawStopReason: "refusal" });
      else if (event.response?.end_turn === false && reply.stopReason === "stop") {
        Object.assign(reply, { rawStopReason: "pause_turn" });
      }
    }
  } catch (error) {
    // pi keeps only the message, and not the code.
    Object.defineProperty(reply, "cause", { value: error, configurable: true });
    throw error;
  }
}
