/** The places in pi that extensions reach past the run's session. Until one is loaded, each does as in pi. */

import type { ModelRequest } from "../../shapes/attempt.ts";
import type { Api, Context, Model } from "../../shapes/types.ts";
import { currentScope } from "../../transport/scope.ts";
import type { Session } from "../pi.ts";

export { taskEnvironment } from "../../config/task-environment.ts";

export type Send = (model: Model<Api>, context: Context, options?: ModelRequest["options"]) => unknown;

/** A registry is 0.73.1's ModelRegistry, or 1.11.0's ModelRuntime. */
export interface ExtensionCalls {
  registryMade(registry: object): Promise<void>;
  sessionMade(session: Session, registry: object): void;
  /** For a new session that names none. */
  defaultModel(registry: object): Model<Api> | undefined;
  trusts(projectSettingsFile: string | undefined): boolean;
  meter(send: Send, ...request: Parameters<Send>): unknown;
  /** What an extension gets in place of pi's main module. */
  view(module: object): object;
}

/** The session managers of the run's own sessions. Any other is an extension's. */
export const ownSessions = new WeakSet<object>();

export let calls: ExtensionCalls | undefined;
let prepare: (() => Promise<unknown>) | undefined;
let prepared: Promise<unknown> | undefined;

export function answerWith(answers: ExtensionCalls): void {
  calls = answers;
}

/** `work` runs once, before the first extension is loaded. */
export function onFirstExtension(work: () => Promise<unknown>): void {
  prepare = work;
}

export async function beforeExtension(): Promise<void> {
  prepared ??= prepare?.();
  await prepared;
}

export const isExtensions = (sessionManager: object): boolean =>
  calls !== undefined && !ownSessions.has(sessionManager);

/** A request within an attempt of ours is counted already, however many of pi's layers it passes. */
export const isUnmetered = (): boolean => calls !== undefined && currentScope() === undefined;

export function meterStreams(owner: Record<"stream" | "streamSimple", Send>): void {
  for (const name of ["stream", "streamSimple"] as const) {
    const send = owner[name].bind(owner);
    owner[name] = (...request) => (isUnmetered() ? calls?.meter(send, ...request) : send(...request));
  }
}

interface SettingsStorage {
  withLock(scope: string, update: (text: string | undefined) => unknown): unknown;
}

/** For pi 0.73.1, which knows no trust. */
export const withoutProject = (storage: SettingsStorage): SettingsStorage => ({
  withLock: (scope, update) => (scope === "project" ? update(undefined) : storage.withLock(scope, update)),
});
