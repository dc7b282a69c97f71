/** `--show-request`: what the model was sent at a turn. */

import { hideKeysIn } from "../keys/secrets.ts";
import { drained, writeOut } from "../output/streams.ts";
import type { Message } from "../shapes/types.ts";
import type { RebuiltRequest } from "../turn/rebuilt-request.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import type { Source } from "./read/harbor.ts";
import { openSession, repliesIn, requestOf, type Session, sentPartOf, sessionsOf, stretchesOf } from "./stretches.ts";
import { jsonLine, printable } from "./text/escape.ts";
import { counted } from "./text/format.ts";

type Asked = number | "all" | "stretches";

/** What `--show-request N --mode json` prints. */
interface ShownRequest extends Omit<RebuiltRequest, "model"> {
  turn: number;
  model: string;
  /** Only for a stretch: the places of its own replies among the messages, each with its entry in the session. */
  replies?: { at: number; entry: string | undefined }[];
}

const KEYS_ARE_HIDDEN = "keys, and text that looks like one, are shown as [redacted]";

function* requestsIn(session: Session, asked: Asked): Generator<ShownRequest> {
  const replies = repliesIn(session);
  if (asked === "stretches") {
    for (const { turns, model, messages, ...rest } of stretchesOf(session)) {
      yield {
        turn: replies.findIndex(({ position }) => position === turns.at(-1)?.position) + 1,
        model: `${model.provider}/${model.id}`,
        ...rest,
        messages: messages.map((message) => ({ ...sentPartOf(message), replayed: Object(message).replayed })),
        replies: turns.map(({ at, position }) => ({ at, entry: session.entries[position]?.id })),
      };
    }
  }
  for (const [at, reply] of replies.entries()) {
    if (asked !== "all" && asked !== at + 1) continue;
    const { messages, model: _setup, ...rest } = requestOf(session, reply);
    const model = `${reply.message.provider}/${reply.message.model}`;
    yield { turn: at + 1, model, ...rest, messages: messages.map(sentPartOf) };
  }
}

function blockText(block: Exclude<Message["content"], string>[number]): string {
  if (block.type === "toolCall") return `[call ${block.id}] ${block.name} ${JSON.stringify(block.arguments)}`;
  if (block.type === "thinking") return `[thinking] ${block.thinking}`;
  return block.type === "image" ? `[image, ${block.mimeType}]` : block.text;
}

const textsOf = ({ content }: Message): string[] => (typeof content === "string" ? [content] : content.map(blockText));

function headingOf(message: Message): string {
  if (message.role !== "toolResult") return message.role;
  return `${message.isError ? "error" : "result"} of ${message.toolName}, call ${message.toolCallId}`;
}

function asText({ turn, model, systemPrompt, tools, messages, missing, replies }: ShownRequest): string {
  const section = (heading: string, texts: string[]): string[] => ["", `=== ${heading} ===`, ...texts];
  const schemas = tools?.map(
    ({ name, description, parameters }) => `${name}: ${description}\n${JSON.stringify(parameters)}`,
  );
  const texts = [
    `The request of turn ${turn}, to ${model}${replies ? ", and its reply" : ""}`,
    ...missing.map((words) => `Note: ${words}.`),
    ...(systemPrompt === null ? [] : section("system prompt", [systemPrompt])),
    ...(schemas ? section("tools", schemas) : []),
    ...messages.flatMap((message) => section(headingOf(message), textsOf(message))),
  ];
  return `${texts.join("\n").replace(/[^\n\t]+/g, printable)}\n`;
}

export async function showRequests(source: Source, asked: Asked, json: boolean): Promise<void> {
  const sessions = sessionsOf(source);
  const [path, another] = sessions;
  if (another) throw new UsageError(`${source.name} has several steps. Give one session: ${sessions.join(" ")}`);
  if (!path) throw new UsageError(`--show-request needs a session file, and there is none at ${source.path}`);
  const session = await openSession(path);
  const turns = repliesIn(session).length;
  if (turns < (typeof asked === "number" ? asked : 1)) {
    throw new UsageError(`--show-request ${asked}: ${path} has ${counted(turns, "turn")}`);
  }
  try {
    for (const request of requestsIn(session, asked)) {
      const shown = hideKeysIn(request);
      if (shown !== request) shown.missing = [...shown.missing, KEYS_ARE_HIDDEN];
      writeOut(json ? `${jsonLine(shown)}\n` : asText(shown));
      await drained();
    }
  } catch (error) {
    throw new UsageError(`a request cannot be rebuilt, as ${path} is damaged: ${messageOf(error)}`);
  }
}
