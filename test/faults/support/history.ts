import { sample } from "../../../scripts/scripted/samples.ts";
import { bash } from "../../support/sandbox.ts";

/** A scenario that soon needs a summary, when it is run with NO_PRUNING. */
export const FILLING_WINDOW = {
  window: 8192,
  model: { contextWindow: 8192 },
  script: (_request, step) => (step < 12 ? { ...bash("true"), text: sample("prose", 4000, step) } : { text: "done" }),
};

export const NO_PRUNING = ["--compact-at-tokens", "0"];
