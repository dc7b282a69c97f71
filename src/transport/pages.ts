/** The JSON pages that a model's server offers beside its API. */
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { getPage } from "./network.ts";

/** One model, as any of the servers lists it. */
export interface Listed {
  id?: string;
  key?: string;
  name?: string;
  model_name?: string;
  aliases?: string[];
  max_model_len?: number;
  max_input_tokens?: number;
  max_output_tokens?: number;
  context_length?: number;
  meta?: { n_ctx?: number };
  config?: { context_length?: number };
  model_info?: { max_input_tokens?: number; max_output_tokens?: number };
  loaded_instances?: Listed[];
  capabilities?: { vision?: boolean };
}

export interface PageBody {
  default_generation_settings?: { n_ctx?: number };
  modalities?: { vision?: boolean };
  data?: Listed[] | null;
  models?: Listed[];
  error?: { message?: string };
}

export interface Page {
  status: number;
  /** Empty where the page is not JSON. */
  body: PageBody;
}

export interface PageRequest {
  headers: Record<string, string>;
  signal?: AbortSignal;
  timeoutMs?: number;
  post?: object;
  /** Called where the answer has to wait for the server's model. */
  onLoading?(): void;
}

/** Ollama accepts connections while it still looks for GPUs, and answers them afterwards. */
const PAGE_TIMEOUT_MS = 10_000;
/** Twice what Ollama gives a load that makes no progress. */
export const LOAD_TIMEOUT_MS = 600_000;
const LOAD_POLL_MS = 250;

/** The server's address without the API's own `/v1`. */
export const rootOf = (baseUrl: string): string => baseUrl.replace(/\/+$/, "").replace(/\/v1$/, "");

/** Servers that have let a page time out. */
const hungServers = new Set<string>();

const originOf = (url: string): string => (URL.canParse(url) ? new URL(url).origin : url);

/** How long the run has waited in vain for a page of this server. It waits in this way only once. */
export const waitedInVainMs = (url: string): number => (hungServers.has(originOf(url)) ? PAGE_TIMEOUT_MS : 0);

async function readOnce(url: string, { headers, signal, timeoutMs, post }: PageRequest): Promise<Page> {
  const controller = new AbortController();
  const either = signal ? AbortSignal.any([signal, controller.signal]) : controller.signal;
  const timer = setTimeout(() => {
    hungServers.add(originOf(url));
    controller.abort();
  }, timeoutMs ?? PAGE_TIMEOUT_MS);
  try {
    const { status, body } = await getPage(url, { headers, signal: either }, post);
    return { status, body: ((await json(body).catch(() => undefined)) ?? {}) as PageBody };
  } finally {
    clearTimeout(timer);
  }
}

/** What llama-server says on every path until its model is loaded. */
const isLoading = ({ status, body }: Page): boolean => status === 503 && body.error?.message === "Loading model";

/** Waits for a server that is loading its model. Rejects where no answer comes. */
export async function readPage(url: string, request: PageRequest): Promise<Page> {
  const giveUpAt = Date.now() + LOAD_TIMEOUT_MS;
  for (;;) {
    const page = await readOnce(url, request);
    if (!isLoading(page) || Date.now() > giveUpAt) return page;
    request.onLoading?.();
    await sleep(LOAD_POLL_MS, undefined, { signal: request.signal });
  }
}
