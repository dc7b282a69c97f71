/** What Harbor keeps in a trial's folder. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { sumOf } from "../../util/groups.ts";
import { excerpt, type Fields, fieldsOf, listOf, numberOf, readJson, textOf, timeOf } from "./fields.ts";

export const TRANSCRIPT = "pi.txt";
export const SESSIONS = "pi/sessions";
export const TRAJECTORY = "trajectory.json";
const RESULT = "result.json";
const ADAPTERS_WORDS = /^pi-headless: (.+)/;

/** A job's folder has a result.json too, so that is no sign of a trial. */
const TRIAL_SIGNS = ["trial.log", "verifier", `agent/${TRANSCRIPT}`, `agent/${SESSIONS}`, `agent/${TRAJECTORY}`];

export interface Source {
  /** "agent" is a folder with a transcript and its sessions, outside any trial. */
  kind: "trial" | "agent" | "file";
  path: string;
  name: string;
}

export type Agent = ReturnType<typeof agentOf>;
export type HarborResult = ReturnType<typeof describe>;
export type Setup = NonNullable<HarborResult["setup"]>;

export const isTrialFolder = (folder: string): boolean => TRIAL_SIGNS.some((sign) => existsSync(join(folder, sign)));

const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

const oldestFirst = (paths: string[]): string[] => paths.sort((a, b) => statSync(a).mtimeMs - statSync(b).mtimeMs);

/** The agent's folder: one, or one for each step. */
export function agentFolders({ kind, path: trial }: Source, { steps }: HarborResult): string[] {
  if (kind !== "trial") return kind === "agent" ? [trial] : [];
  const stepFolders = namesIn(join(trial, "steps"))
    .sort((a, b) => steps.indexOf(a) - steps.indexOf(b))
    .map((step) => join(trial, "steps", step, "agent"));
  return [...stepFolders, join(trial, "agent")];
}

/** Opening a named pipe that nobody writes to would wait for ever, and a device may never end. */
export function isRegularFile(file: string, warnings: string[]): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) warnings.push(`skipped ${basename(file)}, which is not a regular file`);
  return stats?.isFile() ?? false;
}

/** The logs of one run, best first: the transcript, which alone has pi's compaction events, then the newest session. */
export function logsIn(agentFolder: string, warnings: string[]): string[] {
  const regular = (files: string[]): string[] => files.filter((file) => isRegularFile(file, warnings));
  const sessions = namesIn(join(agentFolder, SESSIONS))
    .filter((name) => name.endsWith(".jsonl"))
    .map((name) => join(agentFolder, SESSIONS, name));
  return [...regular([join(agentFolder, TRANSCRIPT)]), ...oldestFirst(regular(sessions)).slice(-1)];
}

function agentSeconds(phases: Fields[]): number | null {
  const spans = phases.flatMap((phase) => {
    const { started_at, finished_at } = fieldsOf(phase.agent_execution);
    const [start, end] = [timeOf(started_at), timeOf(finished_at)];
    return start && end ? [(end - start) / 1000] : [];
  });
  return spans.length > 0 ? sumOf(spans, (span) => span) : null;
}

/** Each is empty where Harbor did not know it. */
function agentOf({ name, version, model_info }: Fields) {
  const model = fieldsOf(model_info);
  return {
    name: excerpt(name),
    version: version === "unknown" ? "" : excerpt(version),
    provider: excerpt(model.provider),
    model: excerpt(model.name),
  };
}

/** Where there is no result, nothing is known. */
function describe(found?: Fields, warnings: string[] = []) {
  const result = found ?? {};
  const steps = listOf(result.step_results);
  // Any step may have voided the reward, but only the last says how the trial ended.
  const phases = [result, ...(result.reward_valid === false ? [...steps].reverse() : steps.slice(-1))];
  const exception = fieldsOf(result.exception_info);
  const told = (result.agent_result ? [result] : steps).map((phase) => fieldsOf(phase.agent_result));
  const rewards = fieldsOf(fieldsOf(result.verifier_result).rewards);
  const names = Object.keys(rewards);
  const reward = names.length === 1 ? Object.values(rewards)[0] : rewards.reward;
  if (names.length > 1 && reward === undefined) {
    warnings.push(`not graded: none of its rewards (${excerpt(names.join(", "))}) is named "reward"`);
  }
  return {
    task: textOf(result.task_name) || null,
    /** What the trial was run with. `config` is Harbor's own, secrets and all. */
    setup: found && { agent: agentOf(fieldsOf(result.agent_info)), config: fieldsOf(result.config) },
    reward: Number.isFinite(reward) ? numberOf(reward) : null,
    /** Null for a Harbor from before `reward_valid`. */
    rewardValid: typeof result.reward_valid === "boolean" ? result.reward_valid : null,
    /** An exception that voids the reward of every trial that has it, and by which `harbor job resume` finds them. */
    voidedBy: fieldsOf(exception.policy).has_valid_reward === false ? excerpt(exception.exception_type) : null,
    /** What our adapter said of the exception. The rest of a message repeats the command and its output. */
    advice: excerpt(ADAPTERS_WORDS.exec(textOf(exception.exception_message))?.[1]),
    exception: phases.map((phase) => excerpt(fieldsOf(phase.exception_info).exception_type)).find(Boolean) ?? null,
    seconds: agentSeconds([result, ...steps]),
    cost: sumOf(told, ({ cost_usd }) => numberOf(cost_usd)),
    /** What the agent told Harbor beside its log, one for each step. */
    metadata: told.map(({ metadata }) => fieldsOf(metadata)),
    steps: steps.map((step) => textOf(step.step_name)),
    warnings,
  };
}

/** A trial that is still running has no result yet. */
export function readResult({ kind, path }: Source): HarborResult {
  const file = join(path, RESULT);
  const warnings: string[] = [];
  try {
    return describe(kind === "trial" && isRegularFile(file, warnings) ? readJson(file) : undefined, warnings);
  } catch (error) {
    const problem = error instanceof SyntaxError ? "is not valid JSON" : "cannot be read";
    return describe(undefined, [`not graded: its ${RESULT} ${problem}`]);
  }
}
