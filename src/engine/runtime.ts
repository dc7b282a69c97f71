/** Builds pi's session from a command line, as pi's own `main` does for print mode. */

import { homedir } from "node:os";
import { resolve } from "node:path";
import { type CommandLine, isWholeReplay } from "../config/command-line.ts";
import { OLDER_PI } from "../config/engines.ts";
import { AGENT_DIR_VARIABLE, expandHome, inAgentDir } from "../config/paths.ts";
import { warn } from "../output/streams.ts";
import type { OwnTools } from "../shapes/types.ts";
import { messageOf, UsageError } from "../util/errors.ts";
import { chooseModel, warnOfUnknownDefault } from "./models/model-choice.ts";
import { chooseOwnServer } from "./models/own-server.ts";
import { chooseReplayModel } from "./models/replay-model.ts";
import { ownSessions } from "./patched/extension-calls.ts";
import type { Pi, Runtime, Services, SessionStart } from "./pi.ts";
import type { SessionListener } from "./port.ts";
import { restoreEarlyResults } from "./sessions/early-results.ts";
import { openSession } from "./sessions/open-session.ts";
import type { HistoryReader } from "./sessions/saved-history.ts";
import { prepareKeys } from "./sessions/session-keys.ts";
import { placeOf } from "./sessions/session-place.ts";
import { checkServices, createServices, mcpHost, START_FOLDER } from "./startup/services.ts";
import { checkToolChoice, toolChoice } from "./startup/tool-choice.ts";
import { holdApprovalTo, trustsProject } from "./startup/trust.ts";

/** What pi's own command sets and its library does not. */
export function actAsPi(): void {
  // This also keeps the task's words out of reach of a model's `pkill -f`.
  process.title = "pi";
  process.env.PI_CODING_AGENT = "true";
  process.env.AI_AGENT = "pi";
  process.emitWarning = () => {};
  try {
    homedir();
  } catch {
    // With no HOME and no entry in /etc/passwd, every look for the home folder would throw. Docker chooses this too.
    process.env.HOME = "/";
  }
}

/** Through the variable, which extensions and the programs that they start read too. */
export function useAgentDir(folder: string): void {
  process.env[AGENT_DIR_VARIABLE] = resolve(expandHome(folder));
}

/** Each release is in chunks of its own, so a run unpacks only one. */
export async function loadPi(version: string): Promise<Pi> {
  if (version === OLDER_PI) return (await import("./mariozechner/pi.ts")).pi;
  await import("./earendil/node-20.ts");
  return (await import("./earendil/pi.ts")).pi;
}

/** `isNewer` is for a session with entries that only the newer pi reads. */
export async function loadHistoryReader(isNewer: boolean): Promise<HistoryReader> {
  if (!isNewer) return (await import("./mariozechner/saved-history.ts")).reader;
  await import("./earendil/node-20.ts");
  return (await import("./earendil/saved-history.ts")).reader;
}

function sessionFactory(pi: Pi, commandLine: CommandLine, ownTools: OwnTools): (start: SessionStart) => Promise<never> {
  const { flags } = commandLine;
  return async (start) => {
    const { cwd, sessionManager } = start;
    ownSessions.add(sessionManager);
    const services = await createServices(pi, commandLine, cwd);
    const { models } = services;
    checkServices(services);
    const history = sessionManager.buildSessionContext();
    const choice =
      (isWholeReplay(commandLine) ? await chooseReplayModel(commandLine, services, history) : undefined) ??
      (await chooseOwnServer(commandLine, services, history)) ??
      (await chooseModel(commandLine, services, history));
    if (flags["api-key"]) {
      if (!choice.model) throw new UsageError("--api-key needs a model, from --model or --models");
      await models.setKey(choice.model.provider, flags["api-key"]);
    }
    const customTools = await ownTools(mcpHost(pi, commandLine, services));
    const tools = toolChoice(flags, customTools);
    const created = await pi.createSession({ ...start, ...choice, ...tools, services });
    const { model, agent } = created.session;
    checkToolChoice(created.session, flags, customTools);
    if (!model || !models.all().some(({ provider }) => provider === model.provider)) {
      throw new Error(
        `No model is available: give --base-url, set a provider's API key, or describe your server in ${inAgentDir("models.json")}`,
      );
    }
    const hasKeysBack = await prepareKeys(model, models, sessionManager);
    if (restoreEarlyResults(sessionManager) || hasKeysBack) {
      agent.state.messages = sessionManager.buildSessionContext().messages;
    }
    if (created.modelFallbackMessage) warn(created.modelFallbackMessage);
    if (!choice.model) warnOfUnknownDefault(model, services);
    // Unchecked: the runtime gets back what its own release made, and the types here stand for either.
    return { ...created, services, diagnostics: [] } as never;
  };
}

async function createRuntime(pi: Pi, commandLine: CommandLine, ownTools: OwnTools): Promise<Runtime> {
  const { name } = commandLine.flags;
  if (name?.trim() === "") throw new UsageError("--name must not be empty");
  try {
    pi.migrateConfiguration(trustsProject(commandLine, START_FOLDER) ? START_FOLDER : undefined);
  } catch (error) {
    warn(`could not bring an older pi's configuration up to date: ${messageOf(error)}`);
  }
  const sessionManager = await openSession(pi, commandLine.flags, placeOf(commandLine, START_FOLDER));
  holdApprovalTo(sessionManager.getCwd());
  if (name) sessionManager.appendSessionInfo(name.replace(/[\r\n]+/g, " "));
  const start = { cwd: sessionManager.getCwd(), agentDir: inAgentDir(), sessionManager };
  return pi.createRuntime(sessionFactory(pi, commandLine, ownTools), start);
}

/** Gives extensions the same session actions as pi's print mode. */
function bindExtensions(runtime: Runtime, json: boolean, waitForIdle: () => Promise<void>): Promise<void> {
  const { session } = runtime;
  return session.bindExtensions({
    ...{ mode: json ? "json" : "print" },
    commandContextActions: {
      waitForIdle,
      newSession: (options) => runtime.newSession(options),
      fork: (entryId, options) => runtime.fork(entryId, options),
      navigateTree: (entryId, options) => session.navigateTree(entryId, options),
      switchSession: (path, options) => runtime.switchSession(path, options),
      reload: () => session.reload(),
    },
    onError: ({ extensionPath, error }) => process.stderr.write(`Extension error (${extensionPath}): ${error}\n`),
  });
}

/** It has one session at a time, which an extension may replace with another. */
export type RunningEngine = Awaited<ReturnType<typeof startEngine>>;

export async function startEngine(
  version: string,
  commandLine: CommandLine,
  ownTools: OwnTools,
  listener: SessionListener,
) {
  const pi = await loadPi(version);
  const runtime = await createRuntime(pi, commandLine, ownTools);
  const startExtensions = (): Promise<void> =>
    bindExtensions(runtime, commandLine.flags.mode === "json", () => listener.idle());
  function openPort(): void {
    const { models } = runtime.services as Services;
    const port = pi.openPort({ pi, session: runtime.session, models, commandLine, print: listener.emit });
    runtime.setBeforeSessionInvalidate(() => {
      listener.onEnd();
      port.mute();
    });
    listener.onStart(port);
  }
  openPort();
  runtime.setRebindSession(() => {
    openPort();
    return startExtensions();
  });
  return {
    hasExtensions: () => runtime.session.extensionRunner.getExtensionPaths().length > 0,
    startExtensions,
    /** As an extension's `ctx.switchSession()`. */
    switchSession: (file: string) => runtime.switchSession(file),
    shutDown: () => runtime.dispose(),
    /** Ends the commands that pi's own bash tool started. */
    killCommands: pi.killCommands,
  };
}
