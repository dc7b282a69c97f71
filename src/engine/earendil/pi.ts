/** `@earendil-works/pi-coding-agent`, the engine that Harbor installs. */
import { createAssistantMessageEventStream, parseJsonWithRepair } from "@earendil-works/pi-ai";
import { processFileArguments } from "earendil-dist/cli/file-processor.js";
import { createAgentSessionRuntime } from "earendil-dist/core/agent-session-runtime.js";
import { createAgentSessionFromServices } from "earendil-dist/core/agent-session-services.js";
import { migrateSessionEntries, SessionManager } from "earendil-dist/core/session-manager.js";
import { createBashToolDefinition } from "earendil-dist/core/tools/bash.js";
import { createEditToolDefinition } from "earendil-dist/core/tools/edit.js";
import { normalizeForFuzzyMatch, normalizeToLF } from "earendil-dist/core/tools/edit-diff.js";
import { createFindToolDefinition } from "earendil-dist/core/tools/find.js";
import { createGrepToolDefinition } from "earendil-dist/core/tools/grep.js";
import { createLsToolDefinition } from "earendil-dist/core/tools/ls.js";
import { resolveReadPath } from "earendil-dist/core/tools/path-utils.js";
import { createReadToolDefinition } from "earendil-dist/core/tools/read.js";
import { createWriteToolDefinition } from "earendil-dist/core/tools/write.js";
import { migrateAuthToAuthJson, runMigrations } from "earendil-dist/migrations.js";
import { type ImageResizeOptions, resizeImage } from "earendil-dist/utils/image-resize.js";
import { detectSupportedImageMimeTypeFromFile } from "earendil-dist/utils/mime.js";
import { getShellConfig, killTrackedDetachedChildren } from "earendil-dist/utils/shell.js";
import type { Pi } from "../pi.ts";
import { sparingText } from "../startup/images.ts";
import { modelsOf, notingKeys } from "./models.ts";
import { EarendilPort } from "./port.ts";
import { createServices } from "./services.ts";
import { forPi, forPort } from "./shapes.ts";

type ModelWithLimits = { inputLimits?: { images?: { resize?: ImageResizeOptions } } };

export const pi: Pi = {
  tools: forPort({
    createBashToolDefinition,
    createEditToolDefinition,
    createFindToolDefinition,
    createGrepToolDefinition,
    createLsToolDefinition,
    createReadToolDefinition,
    createWriteToolDefinition,
    getShellConfig,
    imageTypeOf: sparingText(detectSupportedImageMimeTypeFromFile),
    normalizeForFuzzyMatch,
    normalizeToLF,
    parseJsonWithRepair,
    resolveReadPath,
  } satisfies Record<keyof Pi["tools"], unknown>),
  toolsFollowSession: true,
  SessionManager: forPort(SessionManager),
  migrateSessionEntries: forPort(migrateSessionEntries),
  migrateConfiguration: (project) => (project ? runMigrations(project) : migrateAuthToAuthJson()),
  createServices,
  modelsIn: (runtime) => modelsOf(notingKeys(forPi(runtime))),
  createSession: forPort(createAgentSessionFromServices),
  createRuntime: forPort(createAgentSessionRuntime),
  createEventStream: forPort(createAssistantMessageEventStream),
  openPort: (setup) => new EarendilPort(setup),
  // The session resizes a prompt's images, once it knows the model.
  attachImage: (path) => processFileArguments([path], { autoResizeImages: false }),
  resizeImage: ({ data, mimeType }, model: ModelWithLimits | undefined) =>
    resizeImage(Buffer.from(data, "base64"), mimeType, model?.inputLimits?.images?.resize),
  killCommands: killTrackedDetachedChildren,
  commands: async () => (await import("./commands.ts")).commands,
};
