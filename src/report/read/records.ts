/** Picks the events or session entries out of a log's lines, and counts the rest. */

import { createReadStream } from "node:fs";
import { scanLines } from "../../util/file-lines.ts";
import { parseJson } from "../../util/json.ts";
import type { Fields } from "./fields.ts";
import type { LoggedRun } from "./history.ts";

/** Above any one message, images included. Only `agent_end`, which repeats the whole run, grows past it. */
const MAX_LINE_BYTES = 32 * 1024 * 1024;
const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 0x0a;

/** These only repeat what `message_end` says and are nearly all of a transcript's bytes, so they are not parsed. */
const BULKY_EVENT = /^\{"type":"(message_(?:start|update)|tool_execution_(?:start|update|end)|turn_end|agent_end)"/;
const BULKY_EVENT_BYTES = 40;

/** Under `2>&1`, text without a newline ends up in front of the next event. */
const EVENT_AFTER_TEXT =
  /\{"type":"(?:session"|agent_|turn_|message_|tool_execution_|compaction_|context_|auto_retry_|intervention"|finish_condition"|mcp_server"|child_event"|replay")/;

/** How each of our lines on stderr begins. Harbor's transcript holds them, and they repeat what the events say. */
const OWN_NOTICE = "pi-headless: ";

/** Of an oversized line, `bytes` is only the start. */
function readLine(bytes: Buffer, length: number, terminated: boolean, run: LoggedRun): void {
  const { skipped } = run;
  const bulkyType = BULKY_EVENT.exec(bytes.toString("latin1", 0, BULKY_EVENT_BYTES))?.[1];
  if (bulkyType && terminated) {
    run.record({ type: bulkyType });
    return;
  }
  if (length > MAX_LINE_BYTES) {
    skipped.oversizedLines++;
    return;
  }
  // trim() takes a BOM too.
  const line = bytes.toString().trim();
  if (!line) return;

  const start = line.startsWith("{") ? 0 : line.search(EVENT_AFTER_TEXT);
  const record = start < 0 ? undefined : (parseJson(line.slice(start)) as Fields | undefined);
  if (typeof record?.type === "string") {
    run.record(record);
  } else if (record || start < 0) {
    if (!line.startsWith(OWN_NOTICE)) skipped.textLines++;
    run.text(line);
  } else {
    skipped[terminated ? "brokenLines" : "tornLastLines"]++;
  }
}

/** readline would hold a line of any length, and decode the updates that make up most of a transcript. */
export async function readLog(file: string, run: LoggedRun, onRead: (bytes: number) => void): Promise<void> {
  let pieces: Buffer[] = [];
  let length = 0;
  function finish(terminated: boolean): void {
    readLine(pieces.length === 1 ? (pieces[0] as Buffer) : Buffer.concat(pieces), length, terminated, run);
    [pieces, length] = [[], 0];
  }
  await scanLines(createReadStream(file, { highWaterMark: CHUNK_BYTES }), (_line, chunk, start, end) => {
    length += end - start;
    pieces.push(chunk.subarray(start, end));
    // The first piece may be the last few bytes of a chunk, too short to name the event.
    if (length > MAX_LINE_BYTES) pieces.length = Math.min(pieces.length, 2);
    if (chunk[end - 1] === NEWLINE) finish(true);
    onRead(end - start);
  });
  if (length > 0) finish(false);
}
