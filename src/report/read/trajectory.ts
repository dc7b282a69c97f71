/** Reads any agent's trajectory, in Harbor's format ATIF, by telling its steps to a run as pi would have logged them. */
import { basename, dirname, resolve } from "node:path";
import { messageOf } from "../../util/errors.ts";
import { sumOf } from "../../util/groups.ts";
import { excerpt, type Fields, fieldsOf, listOf, numberOf, readJson, textOf } from "./fields.ts";
import { isRegularFile } from "./harbor.ts";
import type { LoggedRun } from "./history.ts";

/** Where the agent's folder is while the trial runs. */
const IN_SANDBOX = /^\/logs\/agent\//;

const blocksOf = (content: unknown): Fields[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : listOf(content);

const resultsOf = (step: Fields): Fields[] => listOf(fieldsOf(step.observation).results);

/** A continuation and a subagent begin with copies of steps that were counted where they happened. */
const ownSteps = (file: Fields): Fields[] => listOf(file.steps).filter((step) => step.is_copied_context !== true);

class Files {
  private readonly seen = new Set<string>();

  constructor(
    private readonly folder: string,
    private readonly warnings: string[],
  ) {}

  /** A file and its continuations. The agent wrote their names, so none outside its folder is opened. */
  chain(name: unknown): Fields[] {
    const path = resolve(this.folder, textOf(name).replace(IN_SANDBOX, ""));
    if (!name || this.seen.has(path)) return [];
    this.seen.add(path);
    try {
      if (!path.startsWith(`${this.folder}/`) || !isRegularFile(path, []))
        throw new Error("no such file in the agent's folder");
      const file = readJson(path);
      if (!Array.isArray(file.steps)) throw new Error("it has no steps");
      return [file, ...this.chain(file.continued_trajectory_ref)];
    } catch (error) {
      const problem = error instanceof SyntaxError ? "it is not valid JSON" : messageOf(error);
      this.warnings.push(`skipped ${excerpt(name)}: ${problem}`);
      return [];
    }
  }

  /** Those that are embedded, and those in files of their own. */
  subagentsOf(file: Fields): Fields[][] {
    const embedded = listOf(file.subagent_trajectories);
    const inFiles = ownSteps(file)
      .flatMap(resultsOf)
      .flatMap((result) => listOf(result.subagent_trajectory_ref))
      .filter((ref) => !embedded.some(({ trajectory_id }) => trajectory_id === ref.trajectory_id));
    return [...embedded.map((each) => [each]), ...inFiles.map((ref) => this.chain(ref.trajectory_path))];
  }

  /** Agents give their usage by step, in all, or both, and may leave some requests out of either. */
  usageOf(chain: Fields[]): Fields {
    const subagents = chain.flatMap((file) => this.subagentsOf(file)).map((each) => this.usageOf(each));
    const parts = [...chain.flatMap(ownSteps).map((step) => fieldsOf(step.metrics)), ...subagents];
    const figure = (name: string): number =>
      Math.max(
        sumOf(parts, (part) => numberOf(part[name])),
        ...chain.map((file) => numberOf(fieldsOf(file.final_metrics)[`total_${name}`])),
      );
    return Object.fromEntries(
      ["prompt_tokens", "cached_tokens", "completion_tokens", "cost_usd"].map((name) => [name, figure(name)]),
    );
  }
}

function tellReply(step: Fields, run: LoggedRun): void {
  const calls = listOf(step.tool_calls).map(({ tool_call_id: id, function_name: name, arguments: given }) => {
    const { command, cmd, keystrokes } = fieldsOf(given);
    return { type: "toolCall", id, name, arguments: given, subject: command ?? cmd ?? keystrokes };
  });
  const size = numberOf(step.llm_call_count) > 1 ? 0 : numberOf(fieldsOf(step.metrics).prompt_tokens);
  run.story.reply({ content: [...blocksOf(step.message), ...calls] }, size);
  for (const { source_call_id, content } of resultsOf(step)) {
    // Terminus 2 shows one screen after all of a step's commands.
    const toolCallId = source_call_id ?? calls.findLast(({ subject }) => subject)?.id ?? calls.at(-1)?.id;
    if (toolCallId) run.story.result({ toolCallId, content: blocksOf(content), isError: null });
    else run.story.prompt({ content }, "observation");
  }
}

export function readTrajectory(path: string, run: LoggedRun, warnings: string[]): void {
  const [files, warned] = [new Files(dirname(path), warnings), warnings.length];
  const chain = files.chain(basename(path));
  if (chain.length === 0) return;
  run.recognised = run.isTrajectory = true;
  // Claude Code has its subagents' steps among its own.
  for (const step of chain.flatMap(ownSteps).filter(({ extra }) => !fieldsOf(extra).is_sidechain)) {
    const { type } = fieldsOf(fieldsOf(step.extra).context_management);
    run.clock.see(step.timestamp);
    if (type === "compaction" || type === "pruning") run.story.cut(type === "pruning" ? "prune" : type, "size unknown");
    else if (step.source === "agent") tellReply(step, run);
    else if (step.source === "user") run.story.prompt({ content: step.message });
  }
  const usage = files.usageOf(chain);
  const cacheRead = numberOf(usage.cached_tokens);
  const input = Math.max(0, numberOf(usage.prompt_tokens) - cacheRead);
  const estimated = warnings.length > warned;
  run.spending.add({ input, cacheRead, output: usage.completion_tokens, cost: { total: usage.cost_usd }, estimated });
}
