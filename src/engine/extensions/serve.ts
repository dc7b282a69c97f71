/** Joins the sessions, registries and requests that extensions make to the runner, over either pi. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { CommandLine } from "../../config/command-line.ts";
import type { Options } from "../../config/options.ts";
import type { Api, AssistantMessageEvent, Model } from "../../shapes/types.ts";
import { wrap } from "../loop/internals.ts";
import { PROVIDER as BASE_URL } from "../models/own-server.ts";
import { answerWith, type ExtensionCalls, ownSessions } from "../patched/extension-calls.ts";
import { fileClaim } from "../patched/session-files.ts";
import type { Models, Pi, Session } from "../pi.ts";
import type { ExtensionHost } from "../port.ts";
import { type AttemptSetup, startAttempt } from "../requests/attempt.ts";
import { loadPi } from "../runtime.ts";
import { START_FOLDER } from "../startup/services.ts";
import { trustsProject } from "../startup/trust.ts";
import { withSafeTools } from "./tools.ts";

/** A request that an extension sends itself, with pi's `complete` or `stream`, becomes one attempt of ours. */
function meteredRequests(pi: Pi, { stallTimeout }: Options, host: ExtensionHost): ExtensionCalls["meter"] {
  return (send, model, context, options = {}) => {
    const setup: AttemptSetup = {
      // No remedy of ours follows this attempt, so the provider keeps its own retries.
      stream: (_model, _context, guarded) =>
        send(model, context, { ...guarded, maxRetries: options.maxRetries }) as AsyncIterable<AssistantMessageEvent>,
      createEventStream: pi.createEventStream,
      hasKey: () => true,
      stallSeconds: stallTimeout,
    };
    const sent = { request: { model, context, options }, purpose: "side" as const, promptTokens: undefined };
    const attempt = host.meter(sent, (admitted) => startAttempt(admitted, setup));
    const events = pi.createEventStream();
    async function relay(): Promise<void> {
      for await (const event of attempt.events) {
        // The totals have this request before the extension can send its next.
        if (event.type === "done" || event.type === "error") await attempt.result;
        events.push(event);
      }
    }
    void relay();
    return events;
  };
}

/** What `--base-url` and `--api-key` add to the run's registry is in no file from which another could read it. */
function shareServer(models: Models, model: Model<Api>, apiKey: string | undefined): Promise<void> | undefined {
  if (model.provider === BASE_URL) {
    const { api, baseUrl } = model;
    models.register(BASE_URL, { api, baseUrl, apiKey: "none", authHeader: true, models: [model] });
  }
  return apiKey ? models.setKey(model.provider, apiKey) : undefined;
}

function adopt(pi: Pi, session: Session, models: Models, commandLine: CommandLine, host: ExtensionHost): void {
  // Such requests would pass by the budgets and the totals.
  Object.assign(session.settingsManager, { getCacheWarmingMode: () => "off" });
  // The extension hears every update, as from pi.
  const options = { ...commandLine.options, updates: "all" as const };
  const setup = { pi, session, models, commandLine: { ...commandLine, options } };
  const release = host.adopt(session.sessionId, (print) => pi.openPort({ ...setup, print }));
  wrap(session, "dispose", (dispose) => () => {
    release();
    dispose();
  });
}

export async function serveExtensions(engine: string, commandLine: CommandLine, host: ExtensionHost): Promise<void> {
  const pi = await loadPi(engine);
  const registries = new WeakMap<object, Models>();
  let own: Session | undefined;
  const runsModel = (): Model<Api> | undefined => own?.model ?? host.inherited.model;
  /** The key goes with the model that the run began on, whichever an extension has moved it to since. */
  let keyed = host.inherited;

  function modelsIn(registry: object): Models {
    const models = registries.get(registry) ?? pi.modelsIn(registry);
    registries.set(registry, models);
    return models;
  }

  function follow(session: Session): void {
    const apiKey = commandLine.flags["api-key"];
    if (!own && (apiKey || !keyed.model)) keyed = { model: session.model, apiKey };
    own = session;
    const announce = (): void => session.model && host.onModel(session.model, session.thinkingLevel);
    announce();
    session.agent.subscribe(({ type }) => (type === "turn_start" ? announce() : undefined));
    // A fork is written before it is known to be the run's own.
    if (session.sessionFile && existsSync(session.sessionFile)) void fileClaim.takeFile(session.sessionFile);
  }

  answerWith({
    async registryMade(registry) {
      const models = modelsIn(registry);
      if (keyed.model) await shareServer(models, keyed.model, keyed.apiKey);
    },
    sessionMade(session, registry) {
      if (ownSessions.has(session.sessionManager)) follow(session);
      else adopt(pi, session, modelsIn(registry), commandLine, host);
    },
    defaultModel(registry) {
      const model = runsModel();
      return model && modelsIn(registry).hasKey(model) ? model : undefined;
    },
    trusts: (file) => trustsProject(commandLine, file ? resolve(file, "../..") : START_FOLDER),
    meter: meteredRequests(pi, commandLine.options, host),
    view: (module) => (commandLine.options.safeTools ? withSafeTools(module, pi, host) : module),
  });
}
