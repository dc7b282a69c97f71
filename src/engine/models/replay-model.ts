/** The model of a replay that never hands over. It is sent nothing, so it needs neither a server nor a key. */

import type { CommandLine } from "../../config/command-line.ts";
import { warn } from "../../output/streams.ts";
import { readSessionFacts } from "../../session/facts.ts";
import type { Api, Model, ThinkingLevel } from "../../shapes/types.ts";
import type { Models, Services, SessionContext } from "../pi.ts";
import { chooseModel, type ModelChoice, NO_KEY, undescribedModel } from "./model-choice.ts";

const PROVIDER = "replay";
/** The recorded run's own limit lowers this. */
const REPLY_LIMIT = 32_000;

function standIn(models: Models, id: string): Model<Api> | undefined {
  const model = { ...undescribedModel(id), reasoning: true, maxTokens: REPLY_LIMIT };
  models.register(PROVIDER, { api: "openai-completions", baseUrl: "replay:", apiKey: NO_KEY, models: [model] });
  return models.find(PROVIDER, id);
}

function recordedModel({ flags, options }: CommandLine, models: Models): ModelChoice {
  const { provider, id } = readSessionFacts(options.replay)?.model ?? { provider: PROVIDER, id: "model" };
  const model = models.find(provider, id) ?? standIn(models, id);
  return { model, thinkingLevel: flags.thinking as ThinkingLevel | undefined, scopedModels: [] };
}

/** The one that the flags name, or else the recorded one. Its limits decide where the history is cut. */
export async function chooseReplayModel(
  commandLine: CommandLine,
  services: Services,
  history: SessionContext,
): Promise<ModelChoice> {
  const { flags, options } = commandLine;
  const { models } = services;
  if (options.baseUrl) warn("ignoring --base-url and its model: without --replay-turns, a replay asks no server");
  const isNamed = !options.baseUrl && (flags.model || flags.provider || flags.models);
  const choice = isNamed ? await chooseModel(commandLine, services, history) : recordedModel(commandLine, models);
  // A key that is there stays, so that it is known and hidden.
  if (choice.model && !models.hasKey(choice.model)) await models.setKey(choice.model.provider, NO_KEY);
  return choice;
}
