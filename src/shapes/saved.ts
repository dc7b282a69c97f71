/** What a session keeps of its requests, besides the messages: enough to rebuild each, and to replay the run. */
import type { ServerRules, WindowSource } from "./beliefs.ts";
import type { Api, Context, Model, SessionEntry } from "./types.ts";

/** A change to what the model sees of the history. */
export const CUT_ENTRY = "context_cut";
/** Before a request, the fields of `SavedSetup` that differ from the earlier entries. */
export const SETUP_ENTRY = "request_setup";
/** A `RunStart`. A run that begins its session and has no finish check needs none. */
export const START_ENTRY = "run_start";

/** `{ isChild }`: whether the latest to work in the session was an extension's child. Without one, it was the user. */
export const OWNER_ENTRY = "session_owner";
/** A `TurnTime`, after each turn and at the end of a run that was stopped within one. */
export const TIME_ENTRY = "turn_time";

/** As in the totals. A summary's request counts for the turn that follows it. */
export interface TurnTime {
  waitingSeconds: number;
  generatingSeconds: number;
  toolSeconds: number;
  /** How long each request took. */
  requestSeconds: number[];
}

export interface SavedSetup {
  /** Null where the session's own system messages hold them. */
  systemPrompt: string | null;
  tools: NonNullable<Context["tools"]> | null;
  model: Pick<Model<Api>, "provider" | "id" | "api" | "input">;
  rules: Partial<ServerRules>;
  /** Null where nothing states it. */
  window: { value: number; source: WindowSource } | null;
  replyLimit: number;
  /** What changes a request, or may, and leaves no trace in the session. */
  changedBy: ("context-hook" | "payload-hook" | "blocked-images")[];
}

export interface RunStart {
  /** Which of the earlier runs' edits this one makes again. */
  keeps: "all" | "clips" | "none";
  /** As provider/id. */
  model: string;
  /** The model's answer does not end this run, so the session records every ending. */
  checksFinish: boolean;
}

export function savedData<Data>(entry: SessionEntry, customType: string): Data | undefined {
  return entry.type === "custom" && entry.customType === customType ? (Object(entry.data) as Data) : undefined;
}

export const savedSetup = (entries: SessionEntry[]): Partial<SavedSetup> =>
  Object.assign({}, ...entries.flatMap((entry) => savedData(entry, SETUP_ENTRY) ?? []));
