/** Decides when a server that the user configured is asked about itself, and how long a request waits for that. */

import type { Api, Model } from "../shapes/types.ts";
import { within } from "../util/async.ts";
import type { Beliefs } from "./beliefs.ts";
import { probeServer } from "./probe.ts";

/** A request waits this long for the server's window, unless the model is loading. A later answer counts from then on. */
const PROBE_WAIT_MS = 300;

const SMALLEST_OLLAMA_WINDOW = 2048;

export const PROBED_APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

export class Prober {
  private isDue = true;
  private mayTellLater = false;

  constructor(
    private readonly model: Model<Api>,
    private readonly beliefs: Beliefs,
    private readonly headers: () => Promise<Record<string, string> | undefined>,
    private readonly signal: AbortSignal,
  ) {}

  /** The server was away, and may be back with another window. */
  askAgain(): void {
    this.isDue = true;
  }

  /** The first answer means that the model is loaded, which a server may need in order to name a window. */
  answered(): void {
    this.isDue ||= this.mayTellLater;
    this.mayTellLater = false;
  }

  /** `promptTokens` is asked for only where the size of the request matters. */
  async askIfDue(promptTokens?: () => number): Promise<void> {
    if (!this.isDue) return;
    this.isDue = false;
    const { model, beliefs } = this;
    const headers = await this.headers();
    if (!headers) return;
    const isFirst = beliefs.window.largestAnswered === 0;
    let isLoading = false;
    let onWindow = (): void => {};
    const windowKnown = new Promise<void>((resolve) => {
      onWindow = resolve;
    });
    const ended = probeServer(model, headers, this.signal, {
      onAnswer() {
        beliefs.wasReached = true;
      },
      isRequestLong: () => (promptTokens?.() ?? 0) > SMALLEST_OLLAMA_WINDOW,
      onLoading() {
        isLoading = true;
      },
      onWindow(tokens, page) {
        beliefs.window.state("server", tokens, `the server's ${page}`);
        onWindow();
      },
      onTextOnly(page) {
        if (beliefs.images.basis !== "default") return;
        beliefs.images = { value: false, basis: "stated", evidence: `the server's ${page}` };
      },
      onThinkingSwitch(value, page) {
        const isWanted = beliefs.shown.thinkingSwitch?.basis === "default" && model.api === "openai-completions";
        if (isWanted) beliefs.adopt("thinkingSwitch", { value, basis: "stated", evidence: `the server's ${page}` });
      },
      onReplyLimit: (tokens, page) => beliefs.listReplyLimit(tokens, `the server's ${page}`),
      onReplyLimitField: (value, evidence) => {
        const isUsersChoice = "maxTokensField" in (model.compat ?? {});
        if (!isUsersChoice) beliefs.adopt("replyLimitField", { value, basis: "stated", evidence });
      },
    }).then((mayTellLater) => {
      this.mayTellLater = isFirst && mayTellLater;
    });
    await within(PROBE_WAIT_MS, Promise.race([windowKnown, ended]));
    if (isLoading) await ended;
  }
}
