/** `@earendil-works/pi-coding-agent`, the engine that Harbor installs. */
import { createAssistantMessageEventStream, parseJsonWithRepair } from "@earendil-works/pi-ai";
import type { AgentSession, AgentSessionServices, ModelRuntime } from "@earendil-works/pi-coding-agent";
import { processFileArguments } from "earendil-dist/cli/file-processor.js";
import { createAgentSessionRuntime } from "earendil-dist/core/agent-session-runtime.js";
import { createAgentSessionFromServices } from "earendil-dist/core/agent-session-services.js";
import { migrateSessionEntries, SessionManager } from "earendil-dist/core/session-manager.js";
import { normalizeForFuzzyMatch, normalizeToLF } from "earendil-dist/core/tools/edit-diff.js";
import * as toolFactories from "earendil-dist/core/tools/index.js";
import { resolveReadPath } from "earendil-dist/core/tools/path-utils.js";
import { migrateAuthToAuthJson, runMigrations } from "earendil-dist/migrations.js";
import { type ImageResizeOptions, resizeImage } from "earendil-dist/utils/image-resize.js";
import { detectSupportedImageMimeTypeFromFile } from "earendil-dist/utils/mime.js";
import { getShellConfig, killTrackedDetachedChildren } from "earendil-dist/utils/shell.js";
import type { Pi, PortSetup, SessionSetup } from "../pi.ts";
import { sparingText } from "../startup/images.ts";
import { modelsOf, notingKeys } from "./models.ts";
import { EarendilPort } from "./port.ts";
import { createServices } from "./services.ts";

type ModelWithLimits = { inputLimits?: { images?: { resize?: ImageResizeOptions } } };

export const pi: Pi = {
  tools: {
    ...toolFactories,
    getShellConfig,
    imageTypeOf: sparingText(detectSupportedImageMimeTypeFromFile),
    normalizeForFuzzyMatch,
    normalizeToLF,
    parseJsonWithRepair,
    resolveReadPath,
  },
  toolsFollowSession: true,
  SessionManager: SessionManager,
  migrateSessionEntries: migrateSessionEntries,
  migrateConfiguration: (project) => (project ? runMigrations(project) : migrateAuthToAuthJson()),
  createServices,
  modelsIn: (runtime: ModelRuntime) => modelsOf(notingKeys(runtime)),
  createSession: (setup: SessionSetup & { services: AgentSessionServices; sessionManager: SessionManager }) =>
    createAgentSessionFromServices(setup),
  createRuntime: createAgentSessionRuntime,
  createEventStream: createAssistantMessageEventStream,
  openPort: (setup: PortSetup<AgentSession>) => new EarendilPort(setup),
  // The session resizes a prompt's images, once it knows the model.
  attachImage: (path) => processFileArguments([path], { autoResizeImages: false }),
  resizeImage: ({ data, mimeType }, model: ModelWithLimits | undefined) =>
    resizeImage(Buffer.from(data, "base64"), mimeType, model?.inputLimits?.images?.resize),
  killCommands: killTrackedDetachedChildren,
  commands: async () => (await import("./commands.ts")).commands,
};
