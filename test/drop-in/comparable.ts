/** Reduces a run to what stock pi and pi-headless must agree on. Whatever is left out here is a known difference. */
import { byEngine, ON_NEWER } from "../support/sandbox.ts";

const OWN_EVENTS = ["agent_settled", "context_status"];
const OWN_FIELDS = byEngine(["rawStopReason"], []);
const VARYING_FIELDS = ["timestamp", "stack", "durationMs", "wall_time_seconds"];
const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
const FILE_TIME = /\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z/g;

/** Blanks what differs between any two runs: the sandbox, the port, times, stacks and session ids. */
export function neutral(value, root) {
  const text = JSON.stringify(value, (key, field) => {
    if (OWN_FIELDS.includes(key)) return undefined;
    if (field?.type === "entry_appended") return { ...field, entry: { ...field.entry, id: "ID", parentId: "ID" } };
    return VARYING_FIELDS.includes(key) ? typeof field : field;
  })
    .replaceAll(root, "ROOT")
    .replaceAll(root.slice(1).replaceAll("/", "-"), "ROOT")
    .replace(/127\.0\.0\.1:\d+/g, "SERVER")
    .replace(UUID, "UUID")
    .replace(FILE_TIME, "TIME");
  return JSON.parse(text);
}

/** The SDKs' own time-out and retries, which the guard replaces. */
const RETRY_HEADERS = ["x-stainless-timeout", "amz-sdk-request"];

/** AWS signs with the time, and pi's Codex provider names the system or not by a race. */
const varies = (name, value) => /^(x-amz-|sec-websocket-key)/.test(name) || /^(AWS4-|aws-sdk-js|pi \()/.test(value);

export const comparableHeaders = (headers) =>
  Object.fromEntries(
    Object.entries(headers)
      // A body's length varies with the times in it, and with how well they compress.
      .filter(([name]) => !RETRY_HEADERS.includes(name) && name !== "content-length")
      .map(([name, value]) => [name, varies(name, value) ? "varies" : value]),
  );

/** pi prints a reply's snapshots while the stream goes on changing them, so only their fixed fields can be compared. */
const fixedFields = ({ role, api, provider, model }) => ({ role, api, provider, model });

function withoutSnapshots(event) {
  if (event.type === "message_start" && event.message.role === "assistant") {
    return { ...event, message: fixedFields(event.message) };
  }
  if (event.type !== "message_update") return event;
  // The newer pi prints no snapshots in its updates. We do, on both engines.
  const { partial, ...update } = event.assistantMessageEvent;
  if (ON_NEWER)
    return { type: event.type, usage: Object.keys(event.usage).includes("cost"), assistantMessageEvent: update };
  return {
    ...event,
    message: fixedFields(event.message),
    assistantMessageEvent: { ...update, partial: fixedFields(partial) },
  };
}

function withSummedDeltas(events) {
  const summed = [];
  for (const event of events) {
    const [previous, next] = [summed.at(-1)?.assistantMessageEvent, event.assistantMessageEvent];
    if (next?.delta !== undefined && previous?.type === next.type && previous.contentIndex === next.contentIndex) {
      previous.delta += next.delta;
    } else summed.push(event);
  }
  return summed;
}

/** Parallel calls end in any order. */
function withEndsSorted(events) {
  const isEnd = (event) => event.type === "tool_execution_end";
  const ends = events.filter(isEnd).sort((a, b) => a.toolCallId.localeCompare(b.toolCallId, "en", { numeric: true }));
  return events.map((event) => (isEnd(event) ? ends.shift() : event));
}

/** How many tool updates a command gives depends on timing, so they count only where `everyUpdate` is asked for. */
export function comparableEvents(events, { everyUpdate = false } = {}) {
  const shared = events.filter((event) => !OWN_EVENTS.includes(event.type)).map(withoutSnapshots);
  if (everyUpdate) return shared;
  return withEndsSorted(withSummedDeltas(shared.filter((event) => event.type !== "tool_execution_update")));
}

/**
 * Entry ids are random, so they become positions. Our notes of the engine, the requests and the time are left out, and so are
 * the totals that are saved because an extension made requests of its own.
 */
export function comparableEntries(saved) {
  const isOurs = ({ customType, data }) =>
    ["engine", "request_setup", "run_start", "turn_time", "early_result", "call_outcome"].includes(customType) ||
    data?.totals?.children.requests > 0;
  const entries = saved.filter((entry) => !isOurs(entry));
  const positions = new Map(entries.map((entry, position) => [entry.id, position]));
  for (const { id, parentId } of saved.filter(isOurs)) positions.set(id, positions.get(parentId) ?? null);
  const position = (key, value) => (/^id$|Id$/.test(key) && positions.has(value) ? positions.get(value) : value);
  return JSON.parse(JSON.stringify(entries, position));
}
