/** What the user's settings, models and extensions say about a session. */
import { lookalike, namedPath } from "../../config/paths.ts";
import { factsAbout } from "../models/model-facts.ts";
import type { PortSetup } from "../pi.ts";
import type { SessionConfig } from "../port.ts";
import type { Settings } from "../startup/settings.ts";

export function sessionConfig({ pi, session, models, commandLine }: PortSetup): SessionConfig {
  const settings = session.settingsManager;
  return {
    get thinkingLevel() {
      return session.thinkingLevel;
    },
    get compactsAtThreshold() {
      return session.autoCompactionEnabled;
    },
    get rewritesPayload() {
      return session.hasExtensionHandlers("before_provider_request");
    },
    attachments: {
      locate: (argument) =>
        lookalike(argument, process.cwd(), pi.tools.resolveReadPath) ?? namedPath(argument, process.cwd()),
      readImage: async (path) =>
        (await pi.tools.imageTypeOf(path)) ? pi.attachImage(path, settings.getImageAutoResize()) : undefined,
    },
    get tools() {
      return {
        pi: pi.tools,
        cwd: session.sessionManager.getCwd(),
        shellPath: settings.getShellPath(),
        commandPrefix: settings.getShellCommandPrefix(),
        resizeImages: settings.getImageAutoResize(),
      };
    },
    /** pi's `retry` settings count only where the user wrote them: its default of three retries is what we replace. */
    retryPolicy(budgetSeconds) {
      const [user, project]: Settings[] = [settings.getGlobalSettings(), settings.getProjectSettings()];
      const written = { ...user?.retry, ...project?.retry };
      return {
        budgetMs: written.enabled === false ? 0 : budgetSeconds * 1000,
        baseDelayMs: settings.getRetrySettings().baseDelayMs,
        maxRetries: written.maxRetries ?? Number.POSITIVE_INFINITY,
        maxAskedDelayMs: written.provider?.maxRetryDelayMs || Number.POSITIVE_INFINITY,
      };
    },
    factsAbout: (model) => factsAbout(model, models, commandLine.flags),
    async headersFor(model) {
      const auth = await models.credentialsFor(model);
      return auth && { ...(auth.apiKey && { Authorization: `Bearer ${auth.apiKey}` }), ...auth.headers };
    },
  };
}
