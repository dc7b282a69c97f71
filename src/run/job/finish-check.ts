import { existsSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { taskEnvironment } from "../../config/task-environment.ts";
import { readUserSettings } from "../../engine/startup/settings.ts";
import { Tail } from "../../output/command-log.ts";
import type { FinishConditionEvent } from "../../shapes/events.ts";
import type { ToolSettings } from "../../shapes/types.ts";
import { runCommand } from "../../tools/command.ts";
import { lastChars } from "../../util/text.ts";

export interface ConditionResult extends Pick<FinishConditionEvent, "passed" | "output"> {
  /** What is wrong, if it did not pass: the start of a sentence that the output ends. */
  problem: string;
}

/** Something that has to hold before the model's word that it is done ends the run. */
export interface Condition {
  name: FinishConditionEvent["condition"];
  /** What the model should do about a failure. */
  advice: string;
  test(answer: string, signal: AbortSignal): Promise<ConditionResult> | ConditionResult;
}

/** A test runner's summary and a failure or two, which a small window still has room for. */
const LONGEST_OUTPUT = 4000;

/** Runs `command` for as long as it takes. A project, trusted or not, has no say in the shell that judges it. */
export function finishCheck(command: string, { pi, cwd }: ToolSettings): Condition {
  const { shellPath, shellCommandPrefix: commandPrefix } = readUserSettings();
  const { shell, args } = pi.getShellConfig(shellPath);
  return {
    name: "check",
    advice: "Fix what it reports, then give your final answer again.",
    async test(_answer, signal) {
      // In any other folder the check would test something else.
      if (!existsSync(cwd)) {
        return { passed: false, output: `The work folder ${cwd} is gone.`, problem: "the finish check cannot run" };
      }
      const tail = new Tail();
      const end = await runCommand({
        shell,
        args: [...args, commandPrefix ? `${commandPrefix}\n${command}` : command],
        cwd,
        env: taskEnvironment(),
        onData: (data) => tail.add(data),
        signal,
        killAfter: undefined,
        leaveAfter: undefined,
      });
      const text = stripVTControlCharacters(tail.toBuffer().toString()).trim();
      const status = end.signal ? `was killed by ${end.signal}` : `exited with code ${end.exitCode}`;
      return {
        passed: end.exitCode === 0,
        output: lastChars(text, LONGEST_OUTPUT),
        problem: `the finish check \`${command}\` ${status}`,
      };
    },
  };
}
