/**
 * Each request repeats the one before and adds a turn. Converting and encoding all of it again was most of a long
 * run's CPU and memory, so for chat completions the history is converted and encoded only from the first changed turn.
 */

import type { Context, Message } from "../shapes/types.ts";
import { sharedLength } from "../util/prefix.ts";

/** The same bytes as `JSON.stringify`, in pieces that are valid until the next request is built. */
export class EncodedBody {
  constructor(readonly pieces: Buffer[]) {}
}

/** Where a turn ends, in the history, in its converted form and in the bytes of that. */
interface Mark {
  sources: number;
  converted: number;
  bytes: number;
}

const START: Mark = { sources: 0, converted: 0, bytes: 0 };

export class HistoryCache {
  private setting = "";
  private systemPrompt: string | undefined;
  private sources: Message[] = [];
  private readonly converted: unknown[] = [];
  private marks: Mark[] = [];
  private bytes = Buffer.alloc(0);

  /**
   * Equals `convert(context)`. pi's conversion carries nothing over from one assistant message to the next, so it can
   * be done a turn at a time. `setting` names everything else that it depends on.
   */
  convert({ systemPrompt, messages }: Context, setting: string, convert: (part: Context) => unknown[]): unknown[] {
    const sameSetting = setting === this.setting && systemPrompt === this.systemPrompt;
    const same = sameSetting ? sharedLength(messages, this.sources) : 0;
    const stillEndsTurn = ({ sources }: Mark): boolean => sources <= same && messages[sources]?.role === "assistant";
    this.marks.length = this.marks.findLastIndex(stillEndsTurn) + 1;
    [this.setting, this.systemPrompt, this.sources] = [setting, systemPrompt, messages];

    let mark = this.marks.at(-1) ?? START;
    this.converted.length = mark.converted;
    for (let end = mark.sources + 1; end <= messages.length; end++) {
      if (end < messages.length && messages[end]?.role !== "assistant") continue;
      const turn = {
        systemPrompt: mark === START ? systemPrompt : undefined,
        messages: messages.slice(mark.sources, end),
      };
      mark = this.append(convert(turn), end, mark.bytes);
      this.marks.push(mark);
    }
    return this.converted;
  }

  encode(body: Record<string, unknown>): EncodedBody {
    if (body.messages !== this.converted) return new EncodedBody([Buffer.from(JSON.stringify(body))]);
    // Only the model's name comes before the messages, and in JSON no string can hold this sequence.
    const json = JSON.stringify({ ...body, messages: [] });
    const gap = json.indexOf('"messages":[]') + '"messages":['.length;
    const history = this.bytes.subarray(0, this.marks.at(-1)?.bytes ?? 0);
    return new EncodedBody([Buffer.from(json.slice(0, gap)), history, Buffer.from(json.slice(gap))]);
  }

  private append(turn: unknown[], sources: number, start: number): Mark {
    const json = turn.length === 0 ? "" : `${start > 0 ? "," : ""}${JSON.stringify(turn).slice(1, -1)}`;
    const end = start + Buffer.byteLength(json);
    if (end > this.bytes.length) this.bytes = Buffer.concat([this.bytes.subarray(0, start)], 2 * end);
    this.bytes.write(json, start);
    for (const message of turn) this.converted.push(message);
    return { sources, converted: this.converted.length, bytes: end };
  }
}
