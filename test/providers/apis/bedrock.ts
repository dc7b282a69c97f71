/** Bedrock's ConverseStream: binary event frames over HTTP/2. */
import { EventStreamCodec } from "@smithy/core/event-streams";
import { argumentText } from "../../../scripts/scripted/chat.ts";
import { byEngine } from "../../support/sandbox.ts";
import { STOP_REASONS } from "./anthropic.ts";
import { digest, finishOf, halves } from "./wire.ts";

const EXCEPTIONS = {
  400: "ValidationException",
  401: "UnrecognizedClientException",
  503: "ServiceUnavailableException",
};

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/** `kind` is "event" or "exception". */
export function frame(type, payload, kind = "event") {
  const header = (value) => ({ type: "string", value });
  return codec.encode({
    headers: {
      ":message-type": header(kind),
      [`:${kind}-type`]: header(type),
      ":content-type": header("application/json"),
    },
    body: Buffer.from(JSON.stringify(payload)),
  });
}

function blocksFor({ thinking, text, calls }, turn) {
  const blocks = [];
  if (thinking) {
    const pieces = [...halves(thinking).map((piece) => ({ text: piece })), { signature: digest(thinking) }];
    blocks.push({ deltas: pieces.map((reasoningContent) => ({ reasoningContent })) });
  }
  if (text) blocks.push({ deltas: halves(text).map((piece) => ({ text: piece })) });
  for (const [index, call] of calls.entries()) {
    blocks.push({
      start: { toolUse: { toolUseId: `tooluse_${turn.id}_${index}`, name: call.name } },
      deltas: halves(argumentText(call)).map((input) => ({ toolUse: { input } })),
    });
  }
  return blocks;
}

export const bedrock = {
  api: "bedrock-converse-stream",
  model: "anthropic.claude-sonnet-4-5",
  transport: "http2",
  contentType: "application/vnd.amazon.eventstream",
  env: { AWS_ACCESS_KEY_ID: "dummy", AWS_SECRET_ACCESS_KEY: "dummy", AWS_REGION: "us-east-1" },
  basePath: "",
  path: /^\/model\/[\w.-]+\/converse-stream$/,
  prompt: ({ system, toolConfig, messages }) => [system, toolConfig, messages],
  reply(answer, turn) {
    const blocks = blocksFor(answer, turn).flatMap(({ start, deltas }, contentBlockIndex) => [
      ...(start ? [frame("contentBlockStart", { contentBlockIndex, start })] : []),
      ...deltas.map((delta) => frame("contentBlockDelta", { contentBlockIndex, delta })),
      frame("contentBlockStop", { contentBlockIndex }),
    ]);
    const usage = { inputTokens: turn.input, outputTokens: turn.output, totalTokens: turn.input + turn.output };
    return {
      content: [frame("messageStart", { role: "assistant" }), ...blocks],
      ending: [
        frame("messageStop", { stopReason: finishOf(answer, STOP_REASONS) }),
        frame("metadata", { usage, metrics: { latencyMs: 1 } }),
      ],
    };
  },
  error: (status, message) => ({ status, headers: { "x-amzn-errortype": EXCEPTIONS[status] }, body: { message } }),
  overflow: () => bedrock.error(400, "Input is too long for requested model."),
};

/** For a proxy, pi loads another HTTP client, which speaks HTTP/1. The older does so for any proxy variable. */
export const bedrockOverHttp1 = {
  ...bedrock,
  transport: "http1",
  env: { ...bedrock.env, ...byEngine({ NO_PROXY: "127.0.0.1" }, { AWS_BEDROCK_FORCE_HTTP1: "1" }) },
};
