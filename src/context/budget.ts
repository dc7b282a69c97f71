import { type Options, OWN_OPTIONS } from "../config/options.ts";

export interface Budget {
  window: number;
  /** Crossing this makes a cut. */
  ceiling: number;
  /** How far past the ceiling a wasteful prune may be put off. */
  postponedCeiling: number;
  /** Above this a request leaves no room for a reply. */
  hardLimit: number;
  /** The reply limit is not lowered below this while the window has room for it. */
  leastReply: number;
}

export interface BudgetInput extends Pick<Options, "compactAtTokens" | "compactThreshold"> {
  window: number;
  replyLimit: number;
  longestReply: number;
  /** What a reply needs for thinking to stay on. */
  thinkingRoom?: number;
  /** The system prompt, the tools and the task: what no cut can remove. */
  floor: number;
}

/** Where the user sets no size: this one up to this window, and the same share of any larger one. */
const USUAL_CUT = { tokens: 200_000, window: 262_144 };
const MOST_REPLY_SHARE = 1 / 4;
const LEAST_REPLY_SHARE = 1 / 16;
/** A ceiling that leaves less than this above the floor is raised: no turn could be made under it. */
const WORKING_ROOM = 2048;
export const SMALLEST_REPLY = 128;
/** For the few tokens that a template adds and no message accounts for. */
const REPLY_MARGIN = 64;

export const ANTHROPIC_APIS = ["anthropic-messages", "bedrock-converse-stream"];
/** Anthropic refuses a thinking budget under 1,024, and pi keeps as much again for the answer. */
const SMALLEST_THINKING_REPLY = 2048;

/** Thinking gets its room only where that leaves this much above the floor. */
const LEAST_WORKING_ROOM = 512;

export const roomToThink = ({ api }: { api: string }): number =>
  ANTHROPIC_APIS.includes(api) ? SMALLEST_THINKING_REPLY : 0;

export const lacksRoomToThink = (model: { api: string }, replyRoom: number): boolean => replyRoom < roomToThink(model);

export function budgetFor({
  window,
  replyLimit,
  longestReply,
  thinkingRoom = 0,
  floor,
  compactAtTokens,
  compactThreshold,
}: BudgetInput): Budget {
  const size = compactAtTokens ?? USUAL_CUT.tokens * Math.max(1, window / USUAL_CUT.window);
  const share = (window * compactThreshold) / 100;
  const chosen = Math.min(size || window, share);
  const hasOwnShare = compactThreshold !== OWN_OPTIONS.compactThreshold.default;
  const usersLimit = Math.min(compactAtTokens || window, hasOwnShare ? share : window);
  const wanted = Math.min(chosen, window - Math.min(replyLimit, window * MOST_REPLY_SHARE));
  const raised = floor + Math.min(Math.max(WORKING_ROOM, floor / 4), (window - floor) / 2);
  // Thinking cannot be switched off in the middle of a turn, so every request leaves room for it, or none does.
  const besideThinking = window - thinkingRoom - window * LEAST_REPLY_SHARE;
  const thinks = thinkingRoom > 0 && besideThinking >= floor + LEAST_WORKING_ROOM;
  const most = thinks ? besideThinking : window;
  // A large task gets room to work in. A limit of the user's gives way only where no turn would fit under it.
  const least = wanted < floor + WORKING_ROOM ? raised : Math.min(raised, usersLimit);
  const ceiling = Math.floor(Math.min(most, Math.max(wanted, least)));
  const hardLimit = Math.max(ceiling, Math.min(most, window - Math.min(replyLimit, window * LEAST_REPLY_SHARE)));
  const postponedCeiling = Math.max(ceiling, Math.min(chosen, hardLimit, window - 2 * longestReply));
  return { window, ceiling, postponedCeiling, hardLimit, leastReply: thinks ? thinkingRoom : SMALLEST_REPLY };
}

/** The reply limit that fits beside a prompt of at most `promptTokens`. */
export function replyRoom(promptTokens: number, { window, hardLimit, leastReply }: Budget): number {
  const least = Math.max(leastReply, Math.min(window - hardLimit, (window - promptTokens) / 2));
  return Math.floor(Math.max(least, window - promptTokens - REPLY_MARGIN));
}

/** The same budget with a ceiling that leaves room for a whole reply, as far as a turn still fits under it. */
export function withRoomFor(replyLimit: number, budget: Budget, floor: number): Budget {
  const ceiling = Math.min(budget.ceiling, Math.max(budget.window - replyLimit - REPLY_MARGIN, floor + WORKING_ROOM));
  return { ...budget, ceiling, postponedCeiling: ceiling };
}
