/** What a session keeps of its requests, besides the messages: enough to rebuild each, and to replay the run. */
import type { ServerRules, WindowSource } from "./beliefs.ts";
import type { Api, AssistantMessage, Context, Message, Model, SessionEntry } from "./types.ts";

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

/** A `CallOutcome`, before the call's result. A call that succeeded as the model wrote it needs none. */
export const CALL_ENTRY = "call_outcome";
/** A tool's result, while its message waits for the reply's other calls. */
export const RESULT_ENTRY = "early_result";
/** pi's result for a call that has none. */
export const NO_RESULT = "No result provided";

export interface CallOutcome {
  toolCallId: string;
  /** "partly": the run was stopped meanwhile. "replaced": an extension's tool ran in the built-in one's place. */
  ran: "yes" | "no" | "partly" | "replaced";
  /** What it ran with, where that is not what the model wrote. */
  arguments?: unknown;
}

export interface SavedFolder {
  /** The real path, then the one by which the shell knew it. */
  paths: string[];
  device?: number;
  inode?: number;
}

/** What the user chose for a run. It holds no key, no server's address and no code. */
export interface RunSettings {
  options: Record<string, unknown>;
  flags: Record<string, unknown>;
  /** The text of the file that --output-schema named. */
  schema?: string;
  /** The names of the options and flags that were given, and that a replay needs to be given again. */
  leftOut: string[];
  folder: SavedFolder;
}

/** A `SavedSummary`, for each request for a summary that was answered. */
export const SUMMARY_ENTRY = "summary_request";

export interface SavedSummary {
  /** Undefined where the request is the live one up to its last reply, and then `added`. */
  preamble: Required<Pick<Context, "systemPrompt" | "tools">> | undefined;
  added: Message[];
  reply: AssistantMessage;
}

export interface SavedSetup {
  settings: RunSettings;
  /** The latest prompt as it was given. Null where no template or extension changed it. */
  givenPrompt: string | null;
  /** Null where the session's own system messages hold them. */
  systemPrompt: string | null;
  tools: NonNullable<Context["tools"]> | null;
  model: Pick<Model<Api>, "provider" | "id" | "api" | "input" | "compat">;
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
