/** A summary made without a model: what was run, what was touched, and what was last said. */

import { contentText } from "../shapes/content.ts";
import type { AgentMessage, FileLists, ToolCall } from "../shapes/types.ts";
import { oneLine } from "../util/text.ts";
import { clipText, fairCap, type Sizer } from "./elide.ts";

const HEADING = "This is a mechanical record of the earlier work, not a full summary. Check the files for details.";
const STATEMENTS = 3;
const LONGEST_STATEMENT = 600;
const LONGEST_CALL = 160;
/** Of each end of a call's output. */
const LONGEST_END = 80;
const LAST_COMMANDS = 5;

export const RECORD_HEADING = "## Mechanical record";

/** The key fact of an output may be in its first line as well as in its last. */
function headAndTail(output: string): string {
  const text = output.trim();
  if (text.length <= 2 * LONGEST_END) return oneLine(text, 2 * LONGEST_END);
  const ends = [text.slice(0, LONGEST_END), text.slice(-LONGEST_END)];
  return ends.map((end) => oneLine(end, LONGEST_END).replace(/\p{Cs}/gu, "")).join(" ... ");
}

function callLines(messages: AgentMessage[], only: (args: ToolCall["arguments"]) => boolean = () => true): string[] {
  const lines: string[] = [];
  let calls: ToolCall[] = [];
  for (const message of messages) {
    if (message.role === "assistant") calls = message.content.filter((block) => block.type === "toolCall");
    if (message.role !== "toolResult") continue;
    const args = calls.find(({ id }) => id === message.toolCallId)?.arguments ?? {};
    if (!only(args)) continue;
    const subject = oneLine(String(args.command ?? args.path ?? JSON.stringify(args)), LONGEST_CALL);
    const outcome = headAndTail(contentText(message.content, " "));
    lines.push(`- ${message.toolName} ${subject} => ${message.isError ? "FAILED " : ""}${outcome}`);
  }
  return lines;
}

const statementLines = (messages: AgentMessage[]): string[] =>
  messages
    .flatMap((message) => (message.role === "assistant" && contentText(message.content, " ").trim()) || [])
    .slice(-STATEMENTS)
    .map((text) => `- ${oneLine(text, LONGEST_STATEMENT)}`);

/** Short sections stay whole, and long ones share what is left of `tokens`. */
export function fitSections(
  sections: [title: string, body: string][],
  tokens: number,
  ofText: Sizer["ofText"],
): string {
  const cap = fairCap(
    sections.map(([, body]) => ofText(body)),
    tokens - ofText(sections.map(([title]) => `\n\n${title}\n`).join("")),
  );
  return sections.map(([title, body]) => `${title}\n${clipText(body, cap, ofText, () => "[...]")}`.trim()).join("\n\n");
}

export interface DigestInput {
  messages: AgentMessage[];
  previousSummary: string | undefined;
  files: FileLists;
  tokens: number;
  ofText: Sizer["ofText"];
}

function listed(heading: string, bodies: Record<string, string>, { tokens, ofText }: DigestInput): string {
  const sections = Object.entries(bodies).filter(([, body]) => body !== "");
  return sections.length > 0 ? `${heading}\n\n${fitSections(sections, tokens - ofText(heading), ofText)}` : "";
}

export function digest(input: DigestInput): string {
  const { messages, previousSummary = "", files } = input;
  const sections = {
    "## Earlier": previousSummary
      .replace(HEADING, "")
      .replace(/^## Earlier$/m, "")
      .trim(),
    "## Files changed": files.modifiedFiles.join(", "),
    "## Files read": files.readFiles.join(", "),
    "## Calls, oldest first, with the start and end of their output": callLines(messages).join("\n"),
    "## Last statements": statementLines(messages).join("\n"),
  };
  return listed(HEADING, sections, input) || HEADING;
}

/** What goes beside a model's summary, since a small model drops facts. */
export function shortRecord(input: DigestInput): string {
  const commands = callLines(input.messages, (args) => args.command !== undefined);
  const sections = {
    "Files changed:": input.files.modifiedFiles.join(", "),
    "Files read:": input.files.readFiles.join(", "),
    "Last commands:": commands.slice(-LAST_COMMANDS).join("\n"),
  };
  return listed(RECORD_HEADING, sections, input);
}
