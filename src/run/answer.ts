/** Finds the model's answer in the session's entries, since a compaction may have taken it out of the history. */
import { isSystemUpdate } from "../context/own-words.ts";
import { contentText } from "../shapes/content.ts";
import { hasFailed } from "../shapes/replies.ts";
import type { AssistantMessage, SessionEntry } from "../shapes/types.ts";

/** The notes of ours that can stand between the pieces of an answer. */
const NOTES_WITHIN_ANSWER = ["nudge", "resume", "time_notice"];

const replyIn = (entry: SessionEntry | undefined): AssistantMessage | undefined =>
  entry?.type === "message" && entry.message.role === "assistant" ? entry.message : undefined;

const isSaid = (entry: SessionEntry): boolean =>
  entry.type === "message"
    ? !hasFailed(entry.message) && !isSystemUpdate(entry.message)
    : entry.type === "custom_message" || entry.type === "branch_summary";

const isContinued = (entry: SessionEntry): boolean =>
  entry.type === "custom_message"
    ? NOTES_WITHIN_ANSWER.includes(entry.customType)
    : replyIn(entry)?.stopReason === "length";

/** A shorter text may come twice by chance. */
const SHORTEST_RESTART = 200;

/** A model that is told to go on may start again instead. */
const joined = (soFar: string, next: string): string =>
  soFar.length >= SHORTEST_RESTART && next.length > soFar.length && next.startsWith(soFar) ? next : soFar + next;

/** The text of the reply that ends the branch, after the earlier pieces of an answer that was cut off and continued. */
export function answerEnding(branch: SessionEntry[]): string {
  const said = branch.filter(isSaid);
  const last = contentText(replyIn(said.pop())?.content ?? [], "\n");
  const pieces = said.slice(said.findLastIndex((entry) => !isContinued(entry)) + 1);
  const texts = pieces.map((entry) => contentText(replyIn(entry)?.content ?? [], ""));
  return last && `${[...texts, last].reduce(joined)}\n`;
}

/** Passes over whatever follows the model's last reply. */
export const lastAnswerIn = (branch: SessionEntry[]): string =>
  answerEnding(branch.slice(0, branch.findLastIndex(replyIn) + 1));
