/** What the user's settings, models and extensions say about a session. */
import type { AgentSession } from "@mariozechner/pi-coding-agent";
import type { RetryPolicy } from "../shapes/attempt.ts";
import type { Api, ImageResize, Model, ThinkingLevel, ToolSettings } from "../shapes/types.ts";
import { factsAbout, type ModelFacts } from "./model-choice.ts";
import type { AnyModel } from "./successor/model.ts";

export class SessionConfig {
  constructor(private readonly session: AgentSession) {}

  get thinkingLevel(): ThinkingLevel {
    return this.session.thinkingLevel;
  }

  get compactsAtThreshold(): boolean {
    return this.session.autoCompactionEnabled;
  }

  /** Whether an extension sees each payload, and so may change it. */
  get rewritesPayload(): boolean {
    return this.session.hasExtensionHandlers("before_provider_request");
  }

  get imageResize(): ImageResize {
    const model: AnyModel | undefined = this.session.model;
    return this.tools.resizeImages && (model?.inputLimits?.images?.resize ?? {});
  }

  get tools(): ToolSettings {
    const { sessionManager, settingsManager: settings } = this.session;
    return {
      cwd: sessionManager.getCwd(),
      shellPath: settings.getShellPath(),
      commandPrefix: settings.getShellCommandPrefix(),
      resizeImages: settings.getImageAutoResize(),
    };
  }

  /** pi's `retry` settings count only where the user wrote them: its default of three retries is what we replace. */
  retryPolicy(budgetSeconds: number): RetryPolicy {
    const settings = this.session.settingsManager;
    const written = { ...settings.getGlobalSettings().retry, ...settings.getProjectSettings().retry };
    return {
      budgetMs: written.enabled === false ? 0 : budgetSeconds * 1000,
      baseDelayMs: settings.getRetrySettings().baseDelayMs,
      maxRetries: written.maxRetries ?? Number.POSITIVE_INFINITY,
      maxAskedDelayMs: written.provider?.maxRetryDelayMs || Number.POSITIVE_INFINITY,
    };
  }

  factsAbout(model: Model<Api>): ModelFacts {
    return factsAbout(model, this.session.modelRegistry);
  }

  /** For asking the model's server something else. Undefined where its key cannot be had. */
  async headersFor(model: Model<Api>): Promise<Record<string, string> | undefined> {
    const auth = await this.session.modelRegistry.getApiKeyAndHeaders(model);
    return auth.ok ? { ...(auth.apiKey && { Authorization: `Bearer ${auth.apiKey}` }), ...auth.headers } : undefined;
  }
}
