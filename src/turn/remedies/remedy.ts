import type { Failure } from "../../server/failure.ts";
import type { GiveUp } from "../../shapes/events.ts";
import type { Demand } from "../transform/transform.ts";

/** Runs once the failed reply is on record, and says what the transform must do before the next attempt. */
export type Action = () => Promise<Demand | undefined> | Demand | undefined;

export type Remedy = GiveUp | Action;

export const RESEND: Action = () => undefined;

/** An overflow that is given up here was a bare 413, which experiments did not bear out. */
export const giveUp = ({ kind, failureClass, message }: Failure): GiveUp => ({
  reason: "provider_error",
  failure: kind === "overflow" ? "bad_request" : failureClass,
  cause: message,
});
