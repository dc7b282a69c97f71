import type { PiFlags } from "../../config/command-line.ts";
import { lookalike, namedPath } from "../../config/named-path.ts";
import type { RetryPolicy } from "../../shapes/attempt.ts";
import type { ModelFacts } from "../../shapes/beliefs.ts";
import type { Api, Model, ThinkingLevel, ToolSettings } from "../../shapes/types.ts";
import { factsAbout } from "../models/model-facts.ts";
import type { Models, Pi, PortSetup, Session } from "../pi.ts";
import type { Attachments, SessionConfig } from "../port.ts";
import type { Settings } from "../startup/settings.ts";

export class PiSessionConfig implements SessionConfig {
  private readonly pi: Pi;
  private readonly session: Session;
  private readonly models: Models;
  private readonly flags: PiFlags;

  constructor({ pi, session, models, commandLine }: PortSetup) {
    [this.pi, this.session, this.models, this.flags] = [pi, session, models, commandLine.flags];
  }

  get thinkingLevel(): ThinkingLevel {
    return this.session.thinkingLevel;
  }

  get compactsAtThreshold(): boolean {
    return this.session.autoCompactionEnabled;
  }

  get rewritesPayload(): boolean {
    return this.session.hasExtensionHandlers("before_provider_request");
  }

  get attachments(): Attachments {
    const { pi, tools } = this;
    return {
      locate: (argument) =>
        lookalike(argument, process.cwd(), pi.tools.resolveReadPath) ?? namedPath(argument, process.cwd()),
      readImage: async (path) =>
        (await pi.tools.imageTypeOf(path)) ? pi.attachImage(path, tools.resizeImages) : undefined,
    };
  }

  get tools(): ToolSettings {
    const { sessionManager, settingsManager: settings } = this.session;
    return {
      pi: this.pi.tools,
      cwd: sessionManager.getCwd(),
      shellPath: settings.getShellPath(),
      commandPrefix: settings.getShellCommandPrefix(),
      resizeImages: settings.getImageAutoResize(),
    };
  }

  /** pi's `retry` settings count only where the user wrote them: its default of three retries is what we replace. */
  retryPolicy(budgetSeconds: number): RetryPolicy {
    const settings = this.session.settingsManager;
    const written: NonNullable<Settings["retry"]> = {
      ...settings.getGlobalSettings().retry,
      ...settings.getProjectSettings().retry,
    };
    return {
      budgetMs: written.enabled === false ? 0 : budgetSeconds * 1000,
      baseDelayMs: settings.getRetrySettings().baseDelayMs,
      maxRetries: written.maxRetries ?? Number.POSITIVE_INFINITY,
      maxAskedDelayMs: written.provider?.maxRetryDelayMs || Number.POSITIVE_INFINITY,
    };
  }

  factsAbout(model: Model<Api>): ModelFacts {
    return factsAbout(model, this.models, this.flags);
  }

  async headersFor(model: Model<Api>): Promise<Record<string, string> | undefined> {
    const auth = await this.models.credentialsFor(model);
    return auth && { ...(auth.apiKey && { Authorization: `Bearer ${auth.apiKey}` }), ...auth.headers };
  }
}
