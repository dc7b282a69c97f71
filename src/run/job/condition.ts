import type { FinishConditionEvent } from "../../shapes/events.ts";

export interface ConditionResult {
  passed: boolean;
  /** The end of the check's output, or the schema's errors. */
  output: string;
  /** What is wrong, if it did not pass: the start of a sentence that the output ends. */
  problem: string;
}

/** Something that has to hold before the model's word that it is done ends the run. */
export interface Condition {
  name: FinishConditionEvent["condition"];
  /** What the model should do about a failure. */
  advice: string;
  test(answer: string, signal: AbortSignal): Promise<ConditionResult> | ConditionResult;
}
