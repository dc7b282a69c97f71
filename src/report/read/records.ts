/** Picks the events or session entries out of a log's lines, and counts the rest. */
import type { Skipped } from "../../shapes/report.ts";
import type { Fields } from "./fields.ts";
import type { Line } from "./lines.ts";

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

export function readLine({ bytes, oversized, terminated }: Line, sink: RecordSink, skipped: Skipped): void {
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
