/** Warns of a window that nobody has stated, once the server has had its chances to name one. */
import { warn } from "../output/streams.ts";
import type { Beliefs } from "../server/beliefs.ts";
import type { Api, Model } from "../shapes/types.ts";

function warnIfAssumed({ provider, id }: Model<Api>, { window }: Beliefs): void {
  const { source, value } = window.working;
  if (source !== "fallback") return;
  warn(
    `nothing states the context window of ${provider}/${id}, so ${value} tokens are assumed; ` +
      'give --context-window, or "contextWindow" in models.json',
  );
}

export class AssumedWindows {
  private readonly answered = new Map<Beliefs, Model<Api>>();

  /** The first answer is too early: some servers name a window only when asked again, with the model loaded. */
  noteAnswer(model: Model<Api>, beliefs: Beliefs): void {
    if (this.answered.has(beliefs)) warnIfAssumed(model, beliefs);
    else this.answered.set(beliefs, model);
  }

  /** For the end of the run, since a model may have answered only once. */
  warnOfRest(): void {
    for (const [beliefs, model] of this.answered) warnIfAssumed(model, beliefs);
  }
}
