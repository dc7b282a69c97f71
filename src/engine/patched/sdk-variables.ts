/**
 * The SDKs of OpenAI, Anthropic and AWS take credentials and headers from the environment, whichever server they are
 * pointed at, and pi uses them for other vendors too. Google's and Mistral's send only the key that pi gives them.
 */
import type { Api, Model, SimpleStreamOptions } from "../../shapes/types.ts";

interface Vendor {
  /** The APIs for which pi uses this vendor's SDK. */
  apis: RegExp;
  providers: string[];
  host?: RegExp;
  variables: RegExp;
}

const VENDORS: Vendor[] = [
  { apis: /openai/, providers: ["openai"], host: /(^|\.)openai\.com$/, variables: /^OPENAI_(?!LOG$)/ },
  { apis: /^anthropic/, providers: ["anthropic"], host: /(^|\.)anthropic\.com$/, variables: /^ANTHROPIC_(?!LOG$)/ },
  {
    apis: /^bedrock/,
    providers: ["amazon-bedrock"],
    host: /\.(amazonaws\.com(\.cn)?|api\.aws)$/,
    // A signature made with the secret key gives nothing away. These two travel as they are.
    variables: /^AWS_(SESSION_TOKEN|BEARER_TOKEN_BEDROCK)$/,
  },
  // These outrank a provider's own address, and would take its key elsewhere.
  {
    apis: /^azure/,
    providers: ["azure", "azure-openai-responses"],
    variables: /^AZURE_OPENAI_(BASE_URL|RESOURCE_NAME)$/,
  },
];

const serves = ({ providers, host }: Vendor, model: Model<Api>): boolean =>
  providers.includes(model.provider) ||
  Boolean(URL.canParse(model.baseUrl) && host?.test(new URL(model.baseUrl).hostname));

/** A variable that holds the key which the user gave this provider is its own. */
function foreignVariables(model: Model<Api>, apiKey: string | undefined): string[] {
  const others = VENDORS.filter((vendor) => vendor.apis.test(model.api) && !serves(vendor, model));
  const isForeign = (name: string): boolean => others.some(({ variables }) => variables.test(name));
  return others.length === 0
    ? []
    : Object.keys(process.env).filter((name) => isForeign(name) && process.env[name] !== apiKey);
}

type Start = (model: Model<Api>, context: unknown, options?: SimpleStreamOptions) => unknown;

/**
 * The SDKs take no environment as an argument. Each provider makes its client before its first `await` or hook, so no
 * other code sees the narrower one. sdk-variables.slow.test.ts fails for a release that makes a client later.
 */
const withOwnVariables =
  (start: Start): Start =>
  (model, context, options) => {
    const foreign = foreignVariables(model, options?.apiKey);
    if (foreign.length === 0) return start(model, context, options);
    const whole = process.env;
    const kept = Object.entries(whole).filter(([name]) => !foreign.includes(name));
    const onPayload: SimpleStreamOptions["onPayload"] = (...args) => {
      process.env = whole;
      return options?.onPayload?.(...args);
    };
    // Without a bearer token, AWS's SDK would look for the account's credentials again later.
    process.env = { ...Object.fromEntries(kept), AWS_BEARER_TOKEN_BEDROCK: options?.apiKey || "none" };
    try {
      return start(model, context, { ...options, onPayload });
    } finally {
      process.env = whole;
    }
  };

type Load = () => Promise<{ stream: Start; streamSimple: Start }>;

export const guarding =
  (load: Load): Load =>
  async () => {
    const api = await load();
    return { ...api, stream: withOwnVariables(api.stream), streamSimple: withOwnVariables(api.streamSimple) };
  };

/** pi 0.73.1 sends this token along with a key, but does not take it for one. */
export const bearerTokenOf = ({ provider }: Model<Api>): string | undefined =>
  (provider === "anthropic" && process.env.ANTHROPIC_AUTH_TOKEN) || undefined;

/** The SDK puts the token in `Authorization` by itself. */
export const unlessBearerToken = (model: Model<Api>, key: string): string | null =>
  key === bearerTokenOf(model) && key !== process.env.ANTHROPIC_API_KEY ? null : key;
