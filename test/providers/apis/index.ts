import { byEngine } from "../../support/sandbox.ts";
import { anthropic } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { mistral, openAiCompletions } from "./chat.ts";
import { gemini, vertex } from "./gemini.ts";
import { NEW } from "./newest.ts";
import { azure, codex, openAiResponses } from "./responses.ts";

/** Each as a model of the user's own. */
export const OWN_APIS = [openAiCompletions, openAiResponses, azure, codex, anthropic, gemini, vertex, mistral, bedrock];

/** Every API of the engine under test. On the newer, each comes with a model that only its catalogue has. */
export const APIS = byEngine(OWN_APIS, Object.values(NEW));
