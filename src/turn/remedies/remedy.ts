import type { GiveUp } from "../../shapes/events.ts";
import type { Demand } from "../transform/transform.ts";

/** Runs once the failed reply is on record, and says what the transform must do before the next attempt. */
export type Action = () => Promise<Demand | undefined> | Demand | undefined;

export type Remedy = GiveUp | Action;

export const RESEND: Action = () => undefined;
