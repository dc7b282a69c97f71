/** Where pi-ai's `stream` and `streamSimple` hand a model over to the successor, which is loaded only then. */
import type { AuthResult } from "@earendil-works/pi-ai";
import { type AssistantMessageEventStream, type Context, createAssistantMessageEventStream } from "@mariozechner/pi-ai";
import { blankReply, failedReply, finalEvent } from "../../shapes/replies.ts";
import { messageOf } from "../../util/errors.ts";
import type { ProviderOptions } from "../attempt.ts";
import type { AnyModel } from "../successor/model.ts";

export { withSampling } from "../sampling.ts";

export type StreamKind = "stream" | "streamSimple";

/** What the registry adds to the options of a session's requests. */
export interface RequestExtras {
  authorised?: AuthResult;
  sampling?: Record<string, unknown>;
}

export type RoutedOptions = Partial<ProviderOptions> & RequestExtras;

export function streamViaSuccessor(
  kind: StreamKind,
  model: AnyModel,
  context: Context,
  options: RoutedOptions = {},
): AssistantMessageEventStream {
  const events = createAssistantMessageEventStream();
  import("../successor/stream.ts")
    .then(({ send }) => send(kind, model, context, options, (event) => events.push(event)))
    .catch((error) => events.push(finalEvent(failedReply(blankReply(model), messageOf(error)))))
    .finally(() => events.end());
  return events;
}
