import { OLDER_PI } from "../config/engines.ts";
import type { Pi } from "./pi.ts";
import type { Engine } from "./port.ts";
import { startRuntime } from "./runtime.ts";

/** Each release is in chunks of its own, so a run unpacks only one. */
export async function loadPi(version: string): Promise<Pi> {
  if (version === OLDER_PI) return (await import("./mariozechner/pi.ts")).pi;
  await import("./earendil/node-20.ts");
  return (await import("./earendil/pi.ts")).pi;
}

export async function loadEngine(version: string): Promise<Engine> {
  const pi = await loadPi(version);
  return { start: (commandLine, ownTools, listener) => startRuntime(pi, commandLine, ownTools, listener) };
}
