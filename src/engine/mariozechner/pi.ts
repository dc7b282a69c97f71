/** `@mariozechner/pi-coding-agent`, the default engine. */
import { createAssistantMessageEventStream, parseJsonWithRepair } from "@mariozechner/pi-ai";
import { processFileArguments } from "mariozechner-dist/cli/file-processor.js";
import { createAgentSessionRuntime } from "mariozechner-dist/core/agent-session-runtime.js";
import { migrateSessionEntries, SessionManager } from "mariozechner-dist/core/session-manager.js";
import { createBashToolDefinition } from "mariozechner-dist/core/tools/bash.js";
import { createEditToolDefinition } from "mariozechner-dist/core/tools/edit.js";
import { normalizeForFuzzyMatch, normalizeToLF } from "mariozechner-dist/core/tools/edit-diff.js";
import { createFindToolDefinition } from "mariozechner-dist/core/tools/find.js";
import { createGrepToolDefinition } from "mariozechner-dist/core/tools/grep.js";
import { createLsToolDefinition } from "mariozechner-dist/core/tools/ls.js";
import { resolveReadPath } from "mariozechner-dist/core/tools/path-utils.js";
import { createReadToolDefinition } from "mariozechner-dist/core/tools/read.js";
import { createWriteToolDefinition } from "mariozechner-dist/core/tools/write.js";
import { migrateAuthToAuthJson, runMigrations } from "mariozechner-dist/migrations.js";
import { resizeImage } from "mariozechner-dist/utils/image-resize.js";
import { detectSupportedImageMimeTypeFromFile } from "mariozechner-dist/utils/mime.js";
import { getShellConfig, killTrackedDetachedChildren } from "mariozechner-dist/utils/shell.js";
import type { Pi } from "../pi.ts";
import { sparingText } from "../startup/images.ts";
import { MariozechnerPort } from "./port.ts";
import { createServices, modelsOf } from "./services.ts";
import { createSession } from "./session.ts";

export const pi: Pi = {
  tools: {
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
  },
  toolsFollowSession: false,
  SessionManager,
  migrateSessionEntries,
  migrateConfiguration: (project) => (project ? runMigrations(project) : migrateAuthToAuthJson()),
  createServices,
  modelsIn: modelsOf,
  createSession,
  createRuntime: createAgentSessionRuntime,
  createEventStream: createAssistantMessageEventStream,
  openPort: (setup) => new MariozechnerPort(setup),
  attachImage: (path, autoResizeImages) => processFileArguments([path], { autoResizeImages }),
  resizeImage: (image) => resizeImage(image),
  killCommands: killTrackedDetachedChildren,
  commands: async () => (await import("./commands.ts")).commands,
};
