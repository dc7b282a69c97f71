/** Picks the events or session entries out of a log's lines, and counts the rest. */
import { createReadStream } from "node:fs";
import type { Skipped } from "../../shapes/report.ts";
import type { Fields } from "./fields.ts";

/** Above any one message, images included. Only `agent_end`, which repeats the whole run, grows past it. */
const MAX_LINE_BYTES = 32 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

interface Line {
  /** Only the start of an oversized line. */
  bytes: Buffer;
  oversized: boolean;
  terminated: boolean;
}

/** readline would hold a line of any length, and decode the updates that make up most of a transcript. */
async function eachLine(file: string, onLine: (line: Line) => void, onRead: (bytes: number) => void): Promise<void> {
  let pieces: Buffer[] = [];
  let length = 0;

  function take(piece: Buffer): void {
    length += piece.length;
    pieces.push(piece);
    // The first piece may be the last few bytes of a chunk, too short to name the event.
    if (length > MAX_LINE_BYTES) pieces.length = Math.min(pieces.length, 2);
  }

  function finish(terminated: boolean): void {
    const bytes = pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces);
    onLine({ bytes, oversized: length > MAX_LINE_BYTES, terminated });
    pieces = [];
    length = 0;
  }

  for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      take(chunk.subarray(start, end));
      finish(true);
      start = end + 1;
    }
    if (start < chunk.length) take(chunk.subarray(start));
    onRead(chunk.length);
  }
  if (length > 0) finish(false);
}

/** These only repeat what `message_end` says and are nearly all of a transcript's bytes, so they are not parsed. */
const BULKY_EVENT = /^\{"type":"(message_(?:start|update)|tool_execution_(?:start|update|end)|turn_end|agent_end)"/;
const BULKY_EVENT_BYTES = 40;

/** Under `2>&1`, text without a newline ends up in front of the next event. */
const EVENT_AFTER_TEXT =
  /\{"type":"(?:session"|agent_|turn_|message_|tool_execution_|compaction_|context_|auto_retry_|intervention"|finish_condition"|mcp_server"|child_event"|replay")/;

/** How each of our lines on stderr begins. Harbor's transcript holds them, and they repeat what the events say. */
const OWN_NOTICE = "pi-headless: ";

export interface RecordSink {
  record(record: Fields): void;
  text(line: string): void;
}

function parse(text: string): Fields | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function readLine({ bytes, oversized, terminated }: Line, sink: RecordSink, skipped: Skipped): void {
  const bulkyType = BULKY_EVENT.exec(bytes.toString("latin1", 0, BULKY_EVENT_BYTES))?.[1];
  if (bulkyType && terminated) {
    sink.record({ type: bulkyType });
    return;
  }
  if (oversized) {
    skipped.oversizedLines++;
    return;
  }
  // trim() takes a BOM too.
  const line = bytes.toString().trim();
  if (!line) return;

  const start = line.startsWith("{") ? 0 : line.search(EVENT_AFTER_TEXT);
  const record = start < 0 ? undefined : parse(line.slice(start));
  if (typeof record?.type === "string") {
    sink.record(record);
  } else if (record || start < 0) {
    if (!line.startsWith(OWN_NOTICE)) skipped.textLines++;
    sink.text(line);
  } else {
    skipped[terminated ? "brokenLines" : "tornLastLines"]++;
  }
}

export const readLog = (
  file: string,
  sink: RecordSink,
  skipped: Skipped,
  onRead: (bytes: number) => void,
): Promise<void> => eachLine(file, (line) => readLine(line, sink, skipped), onRead);
