/** pi's runtime. It has one session at a time, which an extension may replace with another. */
import type { CommandLine } from "../config/command-line.ts";
import type { Emit } from "../shapes/events.ts";
import type { OwnTools } from "../shapes/types.ts";
import { EnginePort } from "./port.ts";
import { bindExtensions, createRuntime } from "./runtime.ts";

export interface SessionListener {
  /** Takes each session as it starts, before its extensions do. */
  onStart(port: EnginePort): void;
  /** The session is being replaced or shut down, and emits nothing more. */
  onEnd(): void;
  /** For an extension's command: resolves when the session has nothing under way. */
  idle(): Promise<void>;
  emit: Emit;
}

export interface Engine {
  hasExtensions(): boolean;
  startExtensions(): Promise<void>;
  shutDown(): Promise<void>;
}

export async function startEngine(
  commandLine: CommandLine,
  ownTools: OwnTools,
  listener: SessionListener,
): Promise<Engine> {
  const runtime = await createRuntime(commandLine, ownTools);
  const startExtensions = (): Promise<void> => bindExtensions(runtime, () => listener.idle());
  function openPort(): void {
    const port = new EnginePort(runtime.session, commandLine.options, listener.emit);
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
    shutDown: () => runtime.dispose(),
  };
}
