/** What the runner does for extensions that go past its session: to sessions, requests and tools of their own. */
import type { Attempt, MeteredRequest, ModelRequest } from "../../shapes/attempt.ts";
import type { Emit } from "../../shapes/events.ts";
import type {
  Api,
  BashOperations,
  Model,
  PiTools,
  ThinkingLevel,
  ToolDefinition,
  ToolSettings,
} from "../../shapes/types.ts";
import type { EnginePort } from "../port.ts";

export interface ExtensionHost {
  /** The parent's model, and its --api-key, in a process that an extension started. */
  inherited: { model: Model<Api> | undefined; apiKey: string | undefined };
  /** Called as the run's own session starts, and before each of its turns. */
  onModel(model: Model<Api>, thinkingLevel: ThinkingLevel): void;
  /** Takes a session that an extension has made. Returns what to call once it is disposed of. */
  adopt(sessionId: string, openPort: (print: Emit) => EnginePort): () => void;
  /** For a request outside any session. */
  meter(sent: MeteredRequest, start: (request: ModelRequest) => Attempt): Attempt;
  /** Changes a tool from one of pi's factories in place. */
  adaptTool(tool: ToolDefinition, settings: ToolSettings): void;
  bashOperations(pi: PiTools, shellPath: string | undefined): BashOperations;
}
