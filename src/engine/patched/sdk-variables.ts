/**
 * The SDKs of OpenAI, Anthropic and AWS take credentials and headers from the environment, whichever server they are
 * pointed at, and pi uses them for other vendors too. Google's and Mistral's send only the key that pi gives them.
 */
import type { Api, Model } from "../../shapes/types.ts";

interface Vendor {
  /** The APIs for which pi uses this vendor's SDK. */
  apis: RegExp;
  provider: string;
  host: RegExp;
  variables: RegExp;
}

const VENDORS: Vendor[] = [
  { apis: /openai/, provider: "openai", host: /(^|\.)openai\.com$/, variables: /^OPENAI_(?!LOG$)/ },
  { apis: /^anthropic/, provider: "anthropic", host: /(^|\.)anthropic\.com$/, variables: /^ANTHROPIC_(?!LOG$)/ },
  {
    apis: /^bedrock/,
    provider: "amazon-bedrock",
    host: /\.(amazonaws\.com(\.cn)?|api\.aws)$/,
    variables: /^AWS_(ACCESS|SECRET|SESSION|BEARER)_/,
  },
];

const serves = ({ provider, host }: Vendor, model: Model<Api>): boolean =>
  model.provider === provider || (URL.canParse(model.baseUrl) && host.test(new URL(model.baseUrl).hostname));

function environmentFor(model: Model<Api>, apiKey: string | undefined): NodeJS.ProcessEnv {
  const vendor = VENDORS.find(({ apis }) => apis.test(model.api));
  if (!vendor || serves(vendor, model)) return process.env;
  const kept = Object.entries(process.env).filter(([name]) => !vendor.variables.test(name));
  // Without a bearer token, AWS's SDK would sign with the account's credentials.
  return { ...Object.fromEntries(kept), AWS_BEARER_TOKEN_BEDROCK: apiKey || "none" };
}

type Start = (model: Model<Api>, context: unknown, options?: { apiKey?: string }) => unknown;

/** Each provider makes its client before its first `await`, so no other code sees the narrower environment. */
const withOwnVariables =
  (start: Start): Start =>
  (model, context, options) => {
    const whole = process.env;
    process.env = environmentFor(model, options?.apiKey);
    try {
      return start(model, context, options);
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
export const unlessBearerToken = (key: string): string | null =>
  key === process.env.ANTHROPIC_AUTH_TOKEN && key !== process.env.ANTHROPIC_API_KEY ? null : key;
