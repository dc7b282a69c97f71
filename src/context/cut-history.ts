/** The history as the model sees it: the task in front, and every cut so far, frozen. The session is never changed. */

import { hasFailed } from "../shapes/replies.ts";
import type { AgentMessage, AssistantMessage } from "../shapes/types.ts";
import { PrefixMemo } from "../util/prefix.ts";
import type { Edit } from "./elide.ts";
import type { Item } from "./plan.ts";
import { withoutImages, withoutThinking } from "./repairs.ts";
import { withoutTask } from "./summary-text.ts";

export interface UncutHistory {
  messages: AgentMessage[];
  currentPrompt: AgentMessage | undefined;
  /** Every user message of the session, also those that a compaction replaced. */
  allPrompts(): AgentMessage[];
}

/** One step in what the model sees. Made again in order, the steps give a resumed run the same requests. */
export type CutStep =
  | { kind: "edits"; edits: Edit[] }
  | { kind: "no-thinking" | "no-images"; sources: AgentMessage[] }
  | { kind: "thinking-again" }
  /** The prompts that go before the summary, by their place among all prompts. */
  | { kind: "carried"; positions: number[] };

const isPrompt = ({ role }: AgentMessage): boolean => role === "user";

/** Providers leave out failed replies, and refuse a result whose call is gone. */
function sendable(messages: AgentMessage[]): AgentMessage[] {
  let reply: AssistantMessage | undefined;
  return messages.filter((message) => {
    if (message.role === "toolResult") return reply !== undefined;
    if (message.role !== "assistant") return true;
    reply = hasFailed(message) ? undefined : message;
    return reply !== undefined;
  });
}

export class CutHistory {
  onChange: (change: CutStep) => void = () => {};
  private readonly edits = new WeakMap<AgentMessage, Edit>();
  /** By source: messages that go without their images, or their thinking. */
  private readonly imagesRejected = new WeakSet<AgentMessage>();
  private staleThinking = new WeakSet<AgentMessage>();
  /** The repaired form of each shown message, kept so that the estimator recognises it. */
  private repaired = new WeakMap<AgentMessage, AgentMessage>();
  /** Likewise each shown result with a note at its end. */
  private readonly noted = new WeakMap<AgentMessage, { note: string; shown: AgentMessage }>();
  private readonly known = new PrefixMemo<AgentMessage, Item>();
  private task: AgentMessage[] = [];
  private carried: { summary: AgentMessage; positions: number[] } | undefined;
  private front:
    | { summary: AgentMessage; current: AgentMessage | undefined; prompts: AgentMessage[]; task: AgentMessage[] }
    | undefined;

  /** Earlier prompts are carried past a compaction, newest first, while `fits` says so. */
  items(history: UncutHistory, fits: (prompts: AgentMessage[]) => boolean): Item[] {
    const messages = sendable(history.messages);
    const { prompts, task } = this.frontOf(history, fits);
    const carried = prompts.length + (messages[0]?.role === "compactionSummary" ? 1 : 0);
    if (task[0] !== this.task[0] || task[1] !== this.task[1]) this.known.forget();
    this.task = task;
    const sources = prompts.concat(messages);
    return this.known.map(sources, (source, index) => {
      const edit = this.edits.get(source);
      const cutStatus = index < carried ? "carried" : edit && !edit.clipped ? "stubbed" : "live";
      const note = this.noteFor(sources, index);
      return {
        source,
        shown: this.withNote(this.repair(source, edit?.shown ?? source), note),
        note,
        status: task.includes(source) ? "task" : cutStatus,
      };
    });
  }

  apply(edits: Edit[]): void {
    for (const edit of edits) this.edits.set(edit.source, edit);
    this.known.forget();
    this.onChange({ kind: "edits", edits });
  }

  /** Makes a change of an earlier run again. `messages` are those since the latest compaction. */
  redo(change: CutStep, messages: AgentMessage[]): void {
    if (change.kind === "edits") for (const edit of change.edits) this.edits.set(edit.source, edit);
    else if (change.kind === "thinking-again") this.staleThinking = new WeakSet();
    else if (change.kind === "carried")
      this.carried = messages[0] && { summary: messages[0], positions: change.positions };
    else for (const source of change.sources) this.marked(change.kind).add(source);
    [this.front, this.repaired] = [undefined, new WeakMap()];
    this.known.forget();
  }

  /** Returns how many messages lose their thinking. */
  dropThinking(sources: AgentMessage[]): number {
    return this.mark(
      "no-thinking",
      sources.filter((source) => withoutThinking(source) !== source),
    );
  }

  /** Returns how many messages lose their images. */
  dropImages(items: Item[]): number {
    return this.mark(
      "no-images",
      items.flatMap(({ shown, source }) => (withoutImages(shown) === shown ? [] : source)),
    );
  }

  /** False where none of the items had lost its thinking. */
  restoreThinking(items: Item[]): boolean {
    if (!items.some(({ source }) => this.staleThinking.has(source))) return false;
    [this.staleThinking, this.repaired] = [new WeakSet(), new WeakMap()];
    this.known.forget();
    this.onChange({ kind: "thinking-again" });
    return true;
  }

  private marked(kind: "no-thinking" | "no-images"): WeakSet<AgentMessage> {
    return kind === "no-images" ? this.imagesRejected : this.staleThinking;
  }

  private mark(kind: "no-thinking" | "no-images", sources: AgentMessage[]): number {
    const set = this.marked(kind);
    const fresh = sources.filter((source) => !set.has(source));
    for (const source of fresh) {
      set.add(source);
      this.repaired.delete(this.edits.get(source)?.shown ?? source);
    }
    this.known.forget();
    if (fresh.length > 0) this.onChange({ kind, sources: fresh });
    return fresh.length;
  }

  /** What a result says about the arguments that were taken out of its call. */
  private noteFor(sources: AgentMessage[], index: number): string | undefined {
    const result = sources[index];
    if (result?.role !== "toolResult") return undefined;
    let replyAt = index;
    while (replyAt > 0 && sources[replyAt]?.role !== "assistant") replyAt--;
    const removed = this.edits.get(sources[replyAt] as AgentMessage)?.removed ?? [];
    const notes = removed.flatMap(({ argument, note }) => (argument?.callId === result.toolCallId && note) || []);
    return notes.join("\n") || undefined;
  }

  private withNote(result: AgentMessage, note: string | undefined): AgentMessage {
    if (note === undefined || result.role !== "toolResult") return result;
    const known = this.noted.get(result);
    if (known?.note === note) return known.shown;
    const shown: AgentMessage = { ...result, content: [...result.content, { type: "text", text: note }] };
    this.noted.set(result, { note, shown });
    return shown;
  }

  private repair(source: AgentMessage, shown: AgentMessage): AgentMessage {
    const isSummary = source.role === "compactionSummary";
    if (!isSummary && !this.imagesRejected.has(source) && !this.staleThinking.has(source)) return shown;
    const repaired = this.repaired.get(shown) ?? repairOf(shown);
    this.repaired.set(shown, repaired);
    return repaired;
  }

  /** The prompts that go before a summary. They are chosen once for each summary, so the prefix holds. */
  private frontOf(
    history: UncutHistory,
    fits: (prompts: AgentMessage[]) => boolean,
  ): { prompts: AgentMessage[]; task: AgentMessage[] } {
    const { messages, currentPrompt: current } = history;
    const taskIn = (prompts: AgentMessage[]): AgentMessage[] =>
      [prompts[0], current ?? prompts.at(-1)].flatMap((prompt) => prompt ?? []);
    const [summary] = messages;
    if (summary?.role !== "compactionSummary") return { prompts: [], task: taskIn(messages.filter(isPrompt)) };
    if (this.front?.summary === summary && this.front.current === current) return this.front;

    const all = history.allPrompts();
    const task = taskIn(all);
    if (this.carried?.summary !== summary) {
      this.carried = { summary, positions: promptsToCarry(all, task, messages, fits) };
      this.onChange({ kind: "carried", positions: this.carried.positions });
    }
    const prompts = this.carried.positions.flatMap((position) => all[position] ?? []);
    this.front = { summary, current, prompts, task };
    return this.front;
  }
}

function promptsToCarry(
  all: AgentMessage[],
  task: AgentMessage[],
  messages: AgentMessage[],
  fits: (prompts: AgentMessage[]) => boolean,
): number[] {
  const present = new Set(messages);
  const between: AgentMessage[] = [];
  for (const prompt of all.toReversed()) {
    if (!present.has(prompt) && !task.includes(prompt) && fits([...between, prompt])) between.push(prompt);
  }
  const isCarried = (prompt: AgentMessage): boolean =>
    !present.has(prompt) && (task.includes(prompt) || between.includes(prompt));
  return all.flatMap((prompt, position) => (isCarried(prompt) ? position : []));
}

function repairOf(message: AgentMessage): AgentMessage {
  if (message.role === "compactionSummary") return { ...message, summary: withoutTask(message.summary) };
  return message.role === "assistant" ? withoutThinking(message) : withoutImages(message);
}
