/** Asks the configured server, and no other, about its window, its reply limit and what it takes. */

import type { ServerRules } from "../shapes/beliefs.ts";
import type { Api, Model } from "../shapes/types.ts";
import {
  type Listed,
  LOAD_TIMEOUT_MS,
  type Page,
  type PageBody,
  type PageRequest,
  readPage,
  rootOf,
  waitedInVainMs,
} from "../transport/pages.ts";
import { within } from "../util/async.ts";
import type { Beliefs } from "./beliefs.ts";

export interface ProbeRequest extends PageRequest {
  /** The server is starting or loading the model, so the first request should wait for the probe's end. */
  onLoading(): void;
  /** All else that the same page tells is believed by then. */
  onWindow(): void;
  /** Whether the waiting request could overflow the smallest window that Ollama serves by default. */
  isRequestLong(): boolean;
}

/** An Ollama that is silent for this long may be starting. Less than the first request waits in any case. */
const SLOW_PAGE_MS = 250;
/** No model runs in less than this. */
const SMALLEST_WINDOW = 256;
const BRIEF_KEEP_ALIVE = "5s";

const pageName = (path: string): string => `the server's ${path}`;
const statedBy = <Value>(path: string, value: Value) => ({ value, basis: "stated", evidence: pageName(path) }) as const;
const isAtLeast = (least: number, tokens: unknown): tokens is number =>
  Number.isInteger(tokens) && Number(tokens) >= least;

const onlyOne = (models: Listed[] | null | undefined): Listed | undefined =>
  models?.length === 1 ? models[0] : undefined;

/** A server with one model answers to any name. */
const listedAs = (models: Listed[] | null | undefined, id: string): Listed | undefined =>
  models?.find((model) => model.id === id || model.aliases?.includes(id)) ?? onlyOne(models);

const ollamaName = (name = ""): string => name.toLowerCase().replace(/:latest$/, "");

/** Each method knows one kind of server. It reads the window that is being served, never the one that was trained. */
class ServerPages {
  hasWindow = false;
  mayTellLater = false;
  isProvisional = false;

  constructor(
    private readonly model: Model<Api>,
    private readonly beliefs: Beliefs,
    private readonly request: ProbeRequest,
  ) {}

  async llamaCpp(): Promise<void> {
    let path = "/props";
    let props = await this.read(path);
    // The router has no window of its own. Asking about one of its models loads it, unless autoload is off.
    if (props.default_generation_settings?.n_ctx === 0) {
      this.mayTellLater = true;
      this.request.onLoading();
      path = `/props?model=${encodeURIComponent(this.model.id)}`;
      props = await this.read(path, { timeoutMs: LOAD_TIMEOUT_MS });
    }
    if (props.default_generation_settings) this.reportThinkingSwitch("chat_template_kwargs", path);
    if (props.modalities?.vision === false) this.reportTextOnly(path);
    this.report(props.default_generation_settings?.n_ctx, path);
  }

  /** vLLM and SGLang, llama.cpp, and LiteLLM. */
  async modelList(): Promise<void> {
    const model = listedAs((await this.read("/v1/models")).data, this.model.id);
    if (model?.max_model_len) this.reportThinkingSwitch("chat_template_kwargs", "/v1/models");
    this.reportReplyLimit(model?.max_output_tokens, "/v1/models");
    this.report(model?.max_model_len ?? model?.meta?.n_ctx ?? model?.max_input_tokens, "/v1/models");
  }

  /** For versions whose list has no limits. A request may reach any deployment of the name, so the smallest counts. */
  async liteLlm(): Promise<void> {
    const deployments =
      (await this.read("/model/info")).data?.filter((model) => model.model_name === this.model.id) ?? [];
    const smallest = (field: "max_input_tokens" | "max_output_tokens"): number =>
      Math.min(...deployments.flatMap((model) => model.model_info?.[field] ?? []));
    this.reportReplyLimit(smallest("max_output_tokens"), "/model/info");
    this.report(smallest("max_input_tokens"), "/model/info");
  }

  async lmStudio(): Promise<void> {
    const { models } = await this.read("/api/v1/models");
    if (!models) return;
    this.mayTellLater = true;
    const isNamed = ({ id }: Listed): boolean => id === this.model.id;
    const model =
      models.find((listed) => listed.loaded_instances?.some(isNamed)) ??
      models.find(({ key }) => key === this.model.id);
    const instance = model?.loaded_instances?.find(isNamed) ?? model?.loaded_instances?.[0];
    if (model?.capabilities?.vision === false) this.reportTextOnly("/api/v1/models");
    this.report(instance?.config?.context_length, "/api/v1/models");
  }

  /** Ollama cuts a long prompt without a word, and names the window only while the model is loaded. */
  async ollama(): Promise<void> {
    const slow = setTimeout(() => waitedInVainMs(this.model.baseUrl) || this.request.onLoading(), SLOW_PAGE_MS);
    const { models } = await this.read("/api/ps");
    clearTimeout(slow);
    if (!Array.isArray(models)) return;
    this.mayTellLater = true;
    const field = { value: "max_tokens", basis: "stated", evidence: "/api/ps answers as Ollama does" } as const;
    if (!("maxTokensField" in (this.model.compat ?? {}))) this.beliefs.adopt("replyLimitField", field);
    this.reportThinkingSwitch("reasoning_effort", "/api/ps");
    const seen = this.namedAmong(models)?.context_length;
    // Another client may have chosen that window, and our request then reloads the model with the default one.
    // Loading settles that but takes a tenth of a second, so a request that fits any window goes first.
    this.isProvisional = Boolean(seen) && !this.request.isRequestLong();
    if (this.isProvisional) return this.report(seen, "/api/ps");
    this.request.onLoading();
    this.report((await this.loadOnOllama())?.context_length ?? seen, "/api/ps");
  }

  /** A request with no prompt only loads. Where the server unloads at once, a second asks it to wait a moment. */
  private async loadOnOllama(): Promise<Listed | undefined> {
    for (const options of [{}, { keep_alive: BRIEF_KEEP_ALIVE }]) {
      const post = { model: this.model.id, ...options };
      if ((await this.ask("/api/generate", { post, timeoutMs: LOAD_TIMEOUT_MS }))?.status !== 200) return undefined;
      const { models } = await this.read("/api/ps");
      // Two names for the same weights are listed under the one that was loaded first.
      const loaded = this.namedAmong(models) ?? onlyOne(models);
      if (loaded) return loaded;
    }
    return undefined;
  }

  private namedAmong(models: Listed[] | undefined): Listed | undefined {
    return models?.find(({ name }) => ollamaName(name) === ollamaName(this.model.id));
  }

  private async ask(path: string, more?: Partial<PageRequest>): Promise<Page | undefined> {
    const page = await readPage(rootOf(this.model.baseUrl) + path, { ...this.request, ...more }).catch(() => undefined);
    if (page) this.beliefs.wasReached = true;
    if (!page || page.status >= 500) this.mayTellLater = true;
    return page;
  }

  private async read(path: string, more?: Partial<PageRequest>): Promise<PageBody> {
    const page = await this.ask(path, more);
    return page?.status === 200 ? page.body : {};
  }

  private reportTextOnly(path: string): void {
    if (this.beliefs.images.basis === "default") this.beliefs.images = statedBy(path, false);
  }

  private reportThinkingSwitch(field: ServerRules["thinkingSwitch"], path: string): void {
    const isWanted = this.beliefs.shown.thinkingSwitch?.basis === "default" && this.model.api === "openai-completions";
    if (isWanted) this.beliefs.adopt("thinkingSwitch", statedBy(path, field));
  }

  private reportReplyLimit(tokens: number | undefined, path: string): void {
    if (isAtLeast(1, tokens)) this.beliefs.listReplyLimit(tokens, pageName(path));
  }

  private report(tokens: number | undefined, path: string): void {
    if (!isAtLeast(SMALLEST_WINDOW, tokens)) return;
    this.hasWindow = true;
    this.beliefs.window.state("server", tokens, pageName(path));
    this.request.onWindow();
  }
}

/** Resolves with whether asking again later may tell more. Never rejects, and ends at once on an abort. */
export async function probeServer(model: Model<Api>, beliefs: Beliefs, request: ProbeRequest): Promise<boolean> {
  const probe = new ServerPages(model, beliefs, request);
  // Another server's page under the same path may have any shape. Reading it then throws, and it has said nothing.
  await Promise.allSettled([probe.llamaCpp(), probe.modelList(), probe.lmStudio(), probe.ollama()]);
  if (!probe.hasWindow && !waitedInVainMs(model.baseUrl)) await Promise.allSettled([probe.liteLlm()]);
  return probe.isProvisional || (probe.mayTellLater && !probe.hasWindow);
}

/** A request waits this long for the server's window, unless the model is loading. A later answer counts from then on. */
const PROBE_WAIT_MS = 300;

const SMALLEST_OLLAMA_WINDOW = 2048;

export const PROBED_APIS = ["openai-completions", "openai-responses", "anthropic-messages"];

/** Decides when a server that the user configured is asked about itself, and how long a request waits for that. */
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
    const { model, beliefs, signal } = this;
    const headers = await this.headers();
    if (!headers) return;
    const isFirst = beliefs.window.largestAnswered === 0;
    let isLoading = false;
    let onWindow = (): void => {};
    const windowKnown = new Promise<void>((resolve) => {
      onWindow = resolve;
    });
    const isRequestLong = (): boolean => (promptTokens?.() ?? 0) > SMALLEST_OLLAMA_WINDOW;
    const onLoading = (): void => {
      isLoading = true;
    };
    const ended = probeServer(model, beliefs, { headers, signal, isRequestLong, onLoading, onWindow }).then(
      (mayTellLater) => {
        this.mayTellLater = isFirst && mayTellLater;
      },
    );
    await within(PROBE_WAIT_MS, Promise.race([windowKnown, ended]));
    if (isLoading) await ended;
  }
}
