/** What a summary is asked to be, and what is done with the text that comes back. */
import { LEADING_THINKING } from "../shapes/think-block.ts";
import type { AgentMessage } from "../shapes/types.ts";
import { fitSections, RECORD_HEADING } from "./digest.ts";
import { clipText, type Sizer } from "./elide.ts";
import { partsOf } from "./parts.ts";

/** A longer summary takes a local server minutes to write, and every later request carries it. */
const LONGEST_ASKED = 3000;
/** Low, since a summary is full of paths and names, and models overshoot. */
const WORDS_PER_TOKEN = 0.5;
/** Letters and digits that make a summary: a short sentence under a heading, or a few without one. */
const LEAST_UNDER_HEADING = 20;
const LEAST_IN_PROSE = 80;

const HEADING = /^(#{1,6} .*)$/m;

/** Half of the reply limit is left for thinking. */
export const lengthLimit = (mostTokens: number, replyLimit: number): string =>
  `Write at most ${Math.floor(Math.min(mostTokens, replyLimit / 2, LONGEST_ASKED) * WORDS_PER_TOKEN)} words.`;

export const summaryInstruction = (limit: string, focus: string | undefined): string =>
  [
    "",
    "This note is from the program that runs this conversation. The context window is nearly full, so the older " +
      "messages are about to be replaced by a summary. For this one reply, pause the task and act as a summarization " +
      "assistant. Call no tool. Reply with only the summary, under these headings:",
    "## Goal",
    "## Progress",
    "## Findings and decisions",
    "## Next steps",
    `Carry over what an earlier summary says that still holds. Give paths, names, figures and errors exactly. ${limit}`,
    ...(focus ? [`Pay attention to this: ${focus}`] : []),
  ].join("\n");

/** Stands between a summary that the model did not finish and the digest. */
export const CUT_NOTE =
  "[The summary above was cut off before its end, so it may lack the latest work and the next steps.]";

/** A summary's first heading, in any markup. */
const GOAL = /^[#* ]*Goal\b/m;

/** Where the chat template opens the thinking, the text holds only its end. A summary under way may quote that line. */
function afterOpenThinking(text: string): string {
  const [, before = "", after = text] = /^(.*?)\n<\/think>\n(.*)$/s.exec(text) ?? [];
  const isQuoted = (HEADING.test(before) || GOAL.test(before)) && !GOAL.test(after);
  return isQuoted || before.includes("<think>") ? text : after;
}

/** Without thinking, a copy of the record that stood beside the previous summary, or a last line that was cut off. */
export function ownPartOf(text: string, cutOff: boolean): string {
  const reply = afterOpenThinking(text).replace(LEADING_THINKING, "");
  const whole = cutOff && reply.includes("\n") ? reply.slice(0, reply.lastIndexOf("\n")) : reply;
  const sections = whole.split(/^(?=#{1,2} )/m);
  return sections
    .filter((section) => !section.startsWith(RECORD_HEADING))
    .join("")
    .trim();
}

const lettersOf = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, "");

/** Headings, lines of the instruction, repeated lines and a next turn of the quoted conversation say nothing. */
export function hasSubstance(summary: string, instruction: string): boolean {
  if (/^\[Assistant[a-z ]*\]:/.test(summary) && !HEADING.test(summary)) return false;
  const asked = lettersOf(instruction);
  const lines = new Set(summary.split("\n").flatMap((line) => (HEADING.test(line) ? [] : lettersOf(line))));
  const said = [...lines].filter((line) => !asked.includes(line)).join("");
  return said.length >= (HEADING.test(summary) ? LEAST_UNDER_HEADING : LEAST_IN_PROSE);
}

/** The longest sections give up their middles, so that the next steps at the end survive. */
export function shortened(summary: string, tokens: number, ofText: Sizer["ofText"]): string {
  if (ofText(summary) <= tokens) return summary;
  const pieces = ["", ...summary.split(HEADING)];
  const sections = pieces.flatMap((title, at): [string, string][] =>
    at % 2 === 0 ? [[title, pieces[at + 1]?.trim() ?? ""]] : [],
  );
  return clipText(fitSections(sections, tokens, ofText).trim(), tokens, ofText, () => "[...]");
}

/**
 * A saved summary ends with the prompts that it replaced, so that stock pi keeps the task when it opens the session.
 * Our own requests hold those prompts themselves, and leave the copy out.
 */
const TASK_HEADING = "\n\n## The user's task, word for word\n";

export function withTask(summary: string, prompts: AgentMessage[]): string {
  const texts = prompts.flatMap(partsOf).flatMap(({ kind, text }) => (kind === "texts" ? text : []));
  return texts.length > 0 ? summary + TASK_HEADING + texts.join("\n\n") : summary;
}

export const withoutTask = (summary: string): string => summary.split(TASK_HEADING, 1)[0] as string;
