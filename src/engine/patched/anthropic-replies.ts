/** Fills in what other servers of Anthropic's API leave out of a stream. */
import { parseJson } from "../../util/json.ts";

interface StreamEvent {
  type: string;
  index?: number;
  message?: { usage?: object };
  usage?: Record<string, unknown>;
  content_block?: { type: string; input?: object };
  delta?: { type?: string; partial_json?: string };
}

/** Some gateways leave out the `event:` lines, which only repeat the data's own type. */
export const nameOf = (data: string): unknown => Object(parseJson(data)).type;

const PROMPT_COUNTS = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

/** Zeros at a reply's end would replace the size of the prompt that its start gave. */
const withoutBlankPrompt = (usage: Record<string, unknown>): Record<string, unknown> =>
  PROMPT_COUNTS.some((name) => usage[name])
    ? usage
    : Object.fromEntries(Object.entries(usage).filter(([name]) => !PROMPT_COUNTS.includes(name)));

export async function* read(events: AsyncIterable<StreamEvent>): AsyncGenerator<StreamEvent> {
  /** Arguments that came with the start of their call. pi keeps only those that come as deltas. */
  const early = new Map<number | undefined, object>();
  for await (const event of events) {
    const { type, index, message, content_block: block, delta } = event;
    if (message) message.usage ??= {};
    if (type === "message_delta") event.usage = withoutBlankPrompt(event.usage ?? {});
    if (block?.input && Object.keys(block.input).length > 0) early.set(index, block.input);
    if (delta?.partial_json) early.delete(index);
    if (type === "content_block_stop" && early.has(index)) {
      const partial_json = JSON.stringify(early.get(index));
      early.delete(index);
      yield { type: "content_block_delta", index, delta: { type: "input_json_delta", partial_json } };
    }
    yield event;
  }
}
