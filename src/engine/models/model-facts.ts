import type { PiFlags } from "../../config/command-line.ts";
import type { ModelFacts } from "../../shapes/beliefs.ts";
import type { Api, Model } from "../../shapes/types.ts";
import type { Models } from "../pi.ts";
import { declaredIn } from "./models-file.ts";
import { PROVIDER as BASE_URL } from "./own-server.ts";

/** For a model whose entry gives none. */
const ASSUMED_REPLY_LIMIT = 32_000;

/** By Anthropic's "Preserved thinking" pages, binding began with Fable and Mythos 5.1, and with 5.5 of the others. */
function bindsThinking({ id }: Model<Api>): boolean {
  const [, family, major, minor = 0] = /claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?/i.exec(id) ?? [];
  return Number(`${major}.${minor}`) >= (/fable|mythos/i.test(`${family}`) ? 5.1 : 5.5);
}

export function factsAbout(model: Model<Api>, models: Models, flags: PiFlags): ModelFacts {
  const declared = declaredIn(models.file, model);
  const isListed = models.find(model.provider, model.id) !== undefined && !declared.defined;
  const isDescribed = isListed && model.provider !== BASE_URL;
  const replyLimit = declared.maxTokens ?? Math.min(model.maxTokens || ASSUMED_REPLY_LIMIT, models.replyCap);
  // Only --base-url goes above what pi would send, since pi has no such option.
  const mostListedReply = model.provider === BASE_URL ? models.replyCap : replyLimit;
  const ownServer = !models.catalogued(model.provider).some(({ baseUrl }) => baseUrl === model.baseUrl);
  const isOff = flags.thinking ? flags.thinking === "off" : Boolean(flags.model?.endsWith(":off"));
  return {
    windowIsStated: declared.contextWindow !== undefined || (isListed && model.contextWindow > 0),
    imagesStatedBy: declared.input ? "models.json" : isDescribed ? "the catalogue" : undefined,
    replyLimit,
    cataloguedReply: (isDescribed && model.maxTokens) || undefined,
    mostListedReply: declared.maxTokens === undefined ? mostListedReply : undefined,
    ownServer,
    needsThinkingSwitch: isOff && ownServer && !isDescribed && declared.reasoning !== false,
    priceIsKnown: declared.cost !== undefined || model.cost.output > 0 || isListed,
    needsBill: model.provider === "openrouter" && !declared.cost && model.cost.output <= 0 && !/free$/.test(model.id),
    bindsThinking: bindsThinking(model) && !models.dropsStaleThinking(model),
  };
}
