/**
 * A saved summary ends with the prompts that it replaced, so that stock pi keeps the task when it opens the session.
 * Our own requests hold those prompts themselves, and leave the copy out.
 */
import type { AgentMessage } from "../shapes/types.ts";
import { partsOf } from "./parts.ts";

const HEADING = "\n\n## The user's task, word for word\n";

export function withTask(summary: string, prompts: AgentMessage[]): string {
  const texts = prompts.flatMap(partsOf).flatMap(({ kind, text }) => (kind === "texts" ? text : []));
  return texts.length > 0 ? summary + HEADING + texts.join("\n\n") : summary;
}

export const withoutTask = (summary: string): string => summary.split(HEADING, 1)[0] as string;
