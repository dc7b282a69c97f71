/** This file as pi's library, in a program that an extension started. Its sessions are children of the run. */
import type { CommandLine } from "../../config/command-line.ts";
import { LIBRARY_KEY } from "../../engine/bundling.ts";
import { stopCommands } from "../../tools/running.ts";
import { newRunState } from "../state.ts";
import { Children } from "./children.ts";
import { PARENT_ENDED } from "./member.ts";

/** As a shell reports a SIGTERM. */
const EXIT_CODE = 143;

export async function joinAsGuest(commandLine: CommandLine): Promise<unknown> {
  const run = newRunState(commandLine);
  const { options, stop, meter } = run;
  process.on("SIGTERM", () => stop.request(PARENT_ENDED));
  process.on("exit", stopCommands);
  if (options.deadline > 0) stop.atDeadline(options.deadline, meter.secondsLeft).unref();
  // Until then, the program can note that its sessions were stopped.
  stop.timeUp("extensions").addEventListener("abort", () => process.exit(EXIT_CODE));
  const script = process.argv[1];
  await Children.open(run, options.engine);
  // The program may compare it with its own name.
  if (script) process.argv[1] = script;
  return Reflect.get(globalThis, LIBRARY_KEY);
}
