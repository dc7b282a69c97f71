import { resolve } from "node:path";
import { AGENT_DIR_VARIABLE, expandHome } from "../../config/paths.ts";

/** What pi's own command sets and its library does not. */
export function actAsPi(): void {
  // This also keeps the task's words out of reach of a model's `pkill -f`.
  process.title = "pi";
  process.env.PI_CODING_AGENT = "true";
  process.env.AI_AGENT = "pi";
  process.emitWarning = () => {};
}

/** Through the variable, which extensions and the programs that they start read too. */
export function useAgentDir(folder: string): void {
  process.env[AGENT_DIR_VARIABLE] = resolve(expandHome(folder));
}
