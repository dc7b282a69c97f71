/** Extensions' programs find this runner as `pi`. The task's commands get the environment without that. */
import { delimiter, join } from "node:path";

/** The folder that a run shares with the runs that its extensions start. */
export const PARENT_VARIABLE = "PI_HEADLESS_PARENT";
/** That run's --api-key, which is in no file. */
export const PARENT_KEY_VARIABLE = "PI_HEADLESS_PARENT_API_KEY";

/** Read at the start, since a run with extensions goes on to set the variable itself. */
export const IS_CHILD_PROCESS = Boolean(process.env[PARENT_VARIABLE]);

export const programFolder = (sharedFolder: string): string => join(sharedFolder, "bin");

export function taskEnvironment(env: NodeJS.ProcessEnv = process.env): NodeJS.ProcessEnv {
  const sharedFolder = env[PARENT_VARIABLE];
  if (!sharedFolder) return env;
  const { [PARENT_VARIABLE]: _folder, [PARENT_KEY_VARIABLE]: _key, PATH, ...rest } = env;
  const folders = PATH?.split(delimiter).filter((folder) => folder !== programFolder(sharedFolder));
  return { ...rest, PATH: folders?.join(delimiter) };
}
