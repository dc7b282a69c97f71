/** `--samples`: each stretch of each trial as one line of training data, in OpenAI's chat form. */
import { appendFileSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Options } from "../config/options.ts";
import { hideKeysIn } from "../keys/secrets.ts";
import { warn, writeOut } from "../output/streams.ts";
import { readHeader } from "../session/find.ts";
import { contentText } from "../shapes/content.ts";
import { SAYS_INCOMPLETE } from "../shapes/incomplete-arguments.ts";
import type { Trial } from "../shapes/report.ts";
import type { AssistantMessage, Message } from "../shapes/types.ts";
import { HAS_PLACEHOLDERS } from "../turn/rebuilt-request.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { findSources, nothingToRead } from "./read/find.ts";
import type { Source } from "./read/harbor.ts";
import { readTrials } from "./read/trial.ts";
import {
  openSession,
  type Reply,
  type Session,
  type Stretch,
  sessionsOf,
  stretchesOf,
  summariesOf,
} from "./stretches.ts";
import { jsonLine, printable } from "./text/escape.ts";
import { counted } from "./text/format.ts";

/** What `--samples --mode json` prints. */
interface Exported {
  file: string;
  samples: number;
  /** The messages of weight 1. */
  replies: number;
  trials: number;
  belowMinReward: number;
  skipped: { path: string; reason: string }[];
}

interface ChatMessage {
  role: string;
  content: string | { type: string; text?: string }[] | null;
  weight?: number;
}

/** The session has only a guess at the arguments of a call that was cut off or was not JSON. */
function isAsWritten({ entries }: Session, { position }: Reply): boolean {
  for (let at = position + 1; at < entries.length; at++) {
    const entry = entries[at];
    const message = entry?.type === "message" ? entry.message : undefined;
    if (message?.role === "assistant") break;
    if (message?.role === "toolResult" && message.isError && SAYS_INCOMPLETE.test(contentText(message.content)))
      return false;
  }
  return true;
}

/**
 * Without one provider's signatures, and with the thinking in the field that chat templates read. The provider puts a
 * block's `messageFields` on the message that it makes.
 */
function plainReply(reply: AssistantMessage, { model }: Stretch, weight: number): Message {
  const plain = { thinkingSignature: "reasoning_content", thoughtSignature: undefined, callFields: undefined };
  const content = reply.content
    .filter((block) => !(block.type === "thinking" && block.redacted))
    .map((block) => ({ ...block, ...plain, messageFields: { weight } }));
  return { ...reply, provider: model.provider, api: model.api, model: model.id, content };
}

/** Servers join a list of texts like this before the template sees it, and many templates take only a string. */
function withPlainText(message: ChatMessage): ChatMessage {
  const { content } = message;
  const isText = Array.isArray(content) && content.every(({ type }) => type === "text");
  const plain = isText ? { ...message, content: content.map(({ text }) => text).join("\n") } : message;
  return message.role === "assistant" ? { ...plain, weight: message.weight ?? 0 } : plain;
}

/** It ends with the last reply that there is to learn from. */
async function chatOf(session: Session, stretch: Stretch): Promise<ChatMessage[]> {
  const inexact = stretch.missing.filter((words) => words !== HAS_PLACEHOLDERS);
  if (inexact.length > 0) throw new Error(`it cannot be rebuilt exactly: ${inexact.join("; ")}`);
  const own = new Set(stretch.turns.filter((turn) => isAsWritten(session, turn)).map(({ at }) => at));
  const messages = stretch.messages.map((message, at) =>
    message.role === "assistant" ? plainReply(message, stretch, Number(own.has(at))) : message,
  );
  const context = { systemPrompt: stretch.systemPrompt ?? "", messages };
  const chat = ((await session.reader.toChat(context, stretch.model)) as ChatMessage[]).map(withPlainText);
  return chat.slice(0, chat.findLastIndex(({ weight }) => weight === 1) + 1);
}

/** All of a trial's samples or none. A step that resumes a session has the earlier steps in its own copy of it. */
async function samplesOf(source: Source, trial: Trial, summaries: boolean): Promise<{ messages: ChatMessage[] }[]> {
  if (!trial.counts) throw new Error(`it does not count: ${trial.exception ?? trial.failure}`);
  const paths = new Map(sessionsOf(source).map((path) => [readHeader(path)?.id, path]));
  const { task, name, reward } = trial;
  const samples = [];
  const numbers = { turns: 0, summary: 0 };
  for (const path of paths.values()) {
    const session = await openSession(path);
    const kinds = { turns: stretchesOf(session), summary: summaries ? summariesOf(session) : [] };
    for (const kind of ["turns", "summary"] as const) {
      for (const stretch of kinds[kind]) {
        const messages = await chatOf(session, stretch);
        const tools = (stretch.tools ?? []).map((tool) => ({ type: "function", function: tool }));
        const sample = { task, trial: name, reward, kind, stretch: ++numbers[kind], messages, tools };
        if (messages.length > 0) samples.push(hideKeysIn(sample));
      }
    }
  }
  if (samples.length === 0) throw new Error("it has no session with a reply of the model's own");
  return samples;
}

function sourcesIn(paths: string[], file: string): Source[] {
  const warnings: string[] = [];
  if (readHeader(file))
    throw new UsageError(`--samples would overwrite ${file}, which is a session or a transcript. Name a new file`);
  const sources = paths.flatMap((given) => {
    const found = findSources(given, warnings).filter(({ path }) => path !== resolve(file));
    if (found.length === 0) throw nothingToRead(given);
    return found;
  });
  for (const warning of warnings) warn(printable(warning));
  return sources;
}

function asText({ file, samples, replies, trials, belowMinReward, skipped }: Exported): string {
  const lines = [
    ...skipped.map(({ path, reason }) => `Skipped ${path}: ${reason}.`),
    `Wrote ${counted(samples, "sample")} from ${counted(trials, "trial")} to ${file}, with ${counted(replies, "turn")} to learn from.`,
    `Skipped ${counted(skipped.length, "trial")}${belowMinReward ? `, and ${belowMinReward} more for --min-reward` : ""}.`,
  ];
  return `${lines.map(printable).join("\n")}\n`;
}

export async function exportSamples(paths: string[], options: Options, json: boolean): Promise<void> {
  const { samples: file, minReward, summaries } = options;
  const done: Exported = { file, samples: 0, replies: 0, trials: 0, belowMinReward: 0, skipped: [] };
  for await (const { source, trial } of readTrials(sourcesIn(paths, file))) {
    const isBelow = trial.counts && minReward !== undefined && (trial.reward === null || trial.reward < minReward);
    const skip = (error: unknown): [] => {
      done.skipped.push({ path: source.path, reason: messageOf(error) });
      return [];
    };
    const samples = isBelow ? [] : await samplesOf(source, trial, summaries).catch(skip);
    for (const sample of samples) {
      (done.samples++ === 0 ? writeFileSync : appendFileSync)(file, `${jsonLine(sample)}\n`);
      done.replies += sample.messages.filter(({ weight }) => weight === 1).length;
    }
    if (isBelow) done.belowMinReward++;
    if (samples.length > 0) done.trials++;
  }
  writeOut(json ? `${jsonLine(done)}\n` : asText(done));
  if (done.samples === 0) throw new UsageError(`no trial gave a sample, so ${file} was not written`);
}
