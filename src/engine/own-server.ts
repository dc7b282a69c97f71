/** `--base-url`: a model on the user's own server, with no models.json. */

import type { SessionContext } from "@mariozechner/pi-coding-agent";
import type { CommandLine } from "../config/command-line.ts";
import { warn, writeOut } from "../output/streams.ts";
import type { ThinkingLevel } from "../shapes/types.ts";
import { type Page, readPage, rootOf } from "../transport/pages.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import type { ModelChoice } from "./model-choice.ts";
import type { Services } from "./pi.ts";

/** No hosted provider has this name, so pi finds no key for it in the environment. */
const PROVIDER = "base-url";
/** pi sends no request without a key. */
const NO_KEY = "none";
/** What pi gives a model in models.json. */
const REPLY_LIMIT = 16_384;
const THINKING_SUFFIX = /^(.+):(off|minimal|low|medium|high|xhigh|max)$/;
const MOST_NAMES_SHOWN = 20;

interface Served {
  /** The address under which `/models` and `/chat/completions` are. */
  apiUrl: string;
  ids: string[];
}

/** A path may be a proxy's prefix, with `/v1` below it, or the API's own, such as `/v1beta/openai`. */
function possibleApiUrls(baseUrl: string): [string, ...string[]] {
  const url = URL.canParse(baseUrl) ? new URL(baseUrl) : undefined;
  // The address is not repeated, since it may hold a key.
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
    throw new UsageError("--base-url takes an address such as http://127.0.0.1:8080, with no key or query in it");
  }
  const given = url.origin + url.pathname.replace(/(\/chat\/completions)?\/*$/, "");
  const withVersion = `${rootOf(given)}/v1`;
  return given === url.origin || given === withVersion ? [withVersion] : [withVersion, given];
}

async function readList(url: string, key: string): Promise<Page> {
  try {
    return await readPage(url, { headers: { Authorization: `Bearer ${key}` } });
  } catch (error) {
    const { name, cause, code } = error as NodeJS.ErrnoException;
    const why = name === "AbortError" ? "timed out" : (code ?? messageOf(cause ?? error));
    throw new Error(`No server answers at ${url} (${why}): start it, or correct --base-url`);
  }
}

async function listModels({ flags, options }: CommandLine): Promise<Served> {
  const tried: string[] = [];
  for (const apiUrl of possibleApiUrls(options.baseUrl)) {
    const url = `${apiUrl}/models`;
    const { status, body } = await readList(url, flags["api-key"] || NO_KEY);
    // An Ollama with no model says null.
    if (status === 200 && (body.data === null || Array.isArray(body.data))) {
      return { apiUrl, ids: (body.data ?? []).flatMap((model) => model?.id ?? []) };
    }
    if (status === 401 || status === 403) {
      throw new Error(`${url} answers ${status}: ${flags["api-key"] ? "check" : "give its key with"} --api-key`);
    }
    tried.push(`${url} (${status})`);
  }
  throw new Error(`There is no list of models at ${tried.join(" or ")}: correct --base-url, or name one with --model`);
}

function onlyModel({ apiUrl, ids }: Served): string {
  const [first] = ids;
  if (first === undefined) {
    throw new Error(`The server at ${apiUrl} has no model: give it one (ollama pull NAME, or llama-server -m FILE)`);
  }
  if (ids.length === 1) return first;
  const names = ids.slice(0, MOST_NAMES_SHOWN).map((id) => JSON.stringify(id));
  if (ids.length > names.length) names.push("and more, which --list-models shows");
  throw new Error(`The server at ${apiUrl} has ${ids.length} models; choose one with --model: ${names.join(", ")}`);
}

/** Where the model's name is known, a server that is down or has no list is left to the request and its retries. */
async function findModel(
  commandLine: CommandLine,
  named: string | undefined,
  resumed: string | undefined,
): Promise<{ apiUrl: string; id: string }> {
  const candidates = possibleApiUrls(commandLine.options.baseUrl);
  if (named && candidates.length === 1) return { apiUrl: candidates[0], id: named };
  const known = named ?? resumed;
  const served = await listModels(commandLine).catch((error) => {
    if (!known) throw error;
    return { apiUrl: candidates.at(-1) as string, ids: [known] };
  });
  const id = named ?? served.ids.find((listed) => sameName(listed, resumed)) ?? onlyModel(served);
  if (!named && resumed && !sameName(id, resumed)) warn(`${served.apiUrl} no longer lists ${resumed}; using ${id}`);
  return { apiUrl: served.apiUrl, id };
}

/** Ollama lists `name` as `name:latest`. */
const sameName = (listed: string, id: string | undefined): boolean => listed === id || listed === `${id}:latest`;

/** For `--list-models`. */
export async function showServedModels(commandLine: CommandLine): Promise<void> {
  const search = commandLine.flags["list-models"]?.toLowerCase() ?? "";
  for (const id of (await listModels(commandLine)).ids) if (id.toLowerCase().includes(search)) writeOut(`${id}\n`);
}

/** Registers the server's model, and returns it as the choice. Undefined without `--base-url`. */
export async function chooseOwnServer(
  commandLine: CommandLine,
  { models }: Services,
  { model: recorded }: SessionContext,
): Promise<ModelChoice | undefined> {
  const { flags, options } = commandLine;
  const resumed = recorded?.provider === PROVIDER ? recorded.modelId : undefined;
  if (!options.baseUrl) {
    if (options.modelApi) warn("ignoring --model-api, which goes with --base-url");
    // pi would send the history to whichever provider has a key.
    if (resumed && !flags.model) throw new UsageError("This session ran with --base-url: give it again, or --model");
    return undefined;
  }
  for (const flag of ["provider", "models"] as const) {
    if (flags[flag]) warn(`ignoring --${flag}, since --base-url names the server`);
  }
  const [, named = flags.model || undefined, suffix] = THINKING_SUFFIX.exec(flags.model ?? "") ?? [];
  const thinkingLevel = (flags.thinking ?? suffix) as ThinkingLevel | undefined;
  const { apiUrl, id } = await findModel(commandLine, named, resumed);
  const api = options.modelApi || "openai-completions";
  models.register(PROVIDER, {
    api,
    baseUrl: api === "anthropic-messages" ? rootOf(apiUrl) : apiUrl,
    apiKey: NO_KEY,
    // Anthropic's SDK would otherwise fill this header from ANTHROPIC_AUTH_TOKEN.
    authHeader: true,
    models: [
      {
        id,
        name: id,
        reasoning: thinkingLevel !== undefined && thinkingLevel !== "off",
        // A server that takes no images says so, and the request is then repaired.
        input: ["text", "image"],
        cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
        // Not stated, so that the server's figure counts, however large.
        contextWindow: 0,
        maxTokens: REPLY_LIMIT,
        compat: { supportsDeveloperRole: false },
      },
    ],
  });
  await models.setKey(PROVIDER, flags["api-key"] || NO_KEY);
  return { model: models.find(PROVIDER, id), thinkingLevel, scopedModels: [] };
}
