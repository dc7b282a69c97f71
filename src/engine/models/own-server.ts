/** `--base-url`: a model on the user's own server, with no models.json. */

import { setTimeout as sleep } from "node:timers/promises";
import type { CommandLine } from "../../config/command-line.ts";
import { THINKING_SUFFIX } from "../../config/options.ts";
import { warn, writeOut } from "../../output/streams.ts";
import type { ThinkingLevel } from "../../shapes/types.ts";
import { type Page, readPage, rootOf } from "../../transport/pages.ts";
import { messageOf, UsageError } from "../../util/errors.ts";
import type { Services, SessionContext } from "../pi.ts";
import { type ModelChoice, NO_KEY, undescribedModel } from "./model-choice.ts";

/** No hosted provider has this name, so pi finds no key for it in the environment. */
export const PROVIDER = "base-url";
/** What pi gives a model in models.json. It holds until the server lists another. */
const REPLY_LIMIT = 16_384;
/** Only Anthropic signs thinking. Without the second setting, pi sends unsigned thinking back as answer text. */
const COMPAT = { supportsDeveloperRole: false, allowEmptySignature: true };
const MOST_NAMES_SHOWN = 20;
/** What a proxy says while the server behind it starts. */
const STARTING_STATUSES = [502, 503, 504];
const START_WAIT_MS = 15_000;
const START_POLL_MS = 500;

interface Served {
  /** The address under which `/models` and `/chat/completions` are. */
  apiUrl: string;
  ids: string[];
}

/** The server gave no list, and may give one in a moment. */
class ServerDownError extends Error {}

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
    if (error instanceof UsageError) throw error;
    const said = messageOf(cause ?? error);
    if (said.includes("certificate")) throw new Error(`${url}: ${said}; correct --base-url, or set SSL_CERT_FILE`);
    const timedOut = name === "AbortError";
    const why = timedOut ? "timed out" : (code ?? said);
    const message = `No server answers at ${url} (${why}): start it, or correct --base-url`;
    throw timedOut ? new Error(message) : new ServerDownError(message);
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
    if (STARTING_STATUSES.includes(status)) {
      throw new ServerDownError(`${url} answers ${status}: start the server behind it, or correct --base-url`);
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

/** A server that is still starting gets about as long as a first request would give it. */
async function listOnceUp(commandLine: CommandLine): Promise<Served> {
  const giveUpAt = Date.now() + Math.min(START_WAIT_MS, commandLine.options.retryBudget * 1000);
  for (;;) {
    try {
      return await listModels(commandLine);
    } catch (error) {
      if (!(error instanceof ServerDownError) || Date.now() > giveUpAt) throw error;
    }
    await sleep(START_POLL_MS);
  }
}

/** Ollama lists `name` as `name:latest`, and ignores case. */
const sameName = (listed: string, id: string | undefined): boolean =>
  [id?.toLowerCase(), `${id?.toLowerCase()}:latest`].includes(listed.toLowerCase());

/** Only the server's list tells a tag, as in `phi3:medium`, from a thinking level. */
async function findSuffixed(commandLine: CommandLine, base: string, level: string) {
  const whole = `${base}:${level}`;
  const { apiUrl, ids } = await listOnceUp(commandLine).catch((error) => {
    if (error instanceof ServerDownError) throw error;
    warn(`the server lists no models, so --model ${whole} is read as ${base} with the thinking level ${level}`);
    return { apiUrl: possibleApiUrls(commandLine.options.baseUrl).at(-1) as string, ids: [] };
  });
  return ids.some((listed) => sameName(listed, whole)) ? { apiUrl, id: whole } : { apiUrl, id: base, level };
}

/** Where the model's name is certain, a server that is down or has no list is left to the request and its retries. */
async function findModel(commandLine: CommandLine, resumed: string | undefined): ReturnType<typeof findSuffixed> {
  const named = commandLine.flags.model || undefined;
  const [base, level] = named?.split(THINKING_SUFFIX) ?? [];
  if (base && level) return findSuffixed(commandLine, base, level);
  const candidates = possibleApiUrls(commandLine.options.baseUrl);
  if (named && candidates.length === 1) return { apiUrl: candidates[0], id: named };
  const known = named ?? resumed;
  const served = await listModels(commandLine).catch((error) => {
    if (!known) throw error;
    return { apiUrl: candidates.at(-1) as string, ids: [known] };
  });
  const kept =
    served.ids.find((listed) => listed === resumed) ?? served.ids.find((listed) => sameName(listed, resumed));
  const id = named ?? kept ?? onlyModel(served);
  if (!named && resumed && !kept) warn(`${served.apiUrl} no longer lists ${resumed}; using ${id}`);
  return { apiUrl: served.apiUrl, id };
}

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
  const { apiUrl, id, level } = await findModel(commandLine, resumed);
  const thinkingLevel = (flags.thinking ?? level) as ThinkingLevel | undefined;
  const reasoning = thinkingLevel !== undefined && thinkingLevel !== "off";
  const api = options.modelApi || "openai-completions";
  models.register(PROVIDER, {
    api,
    baseUrl: api === "anthropic-messages" ? rootOf(apiUrl) : apiUrl,
    apiKey: NO_KEY,
    // Local servers and gateways read a bearer token on Anthropic's API too.
    authHeader: true,
    models: [{ ...undescribedModel(id), reasoning, maxTokens: REPLY_LIMIT, compat: COMPAT }],
  });
  await models.setKey(PROVIDER, flags["api-key"] || NO_KEY);
  return { model: models.find(PROVIDER, id), thinkingLevel, scopedModels: [] };
}
