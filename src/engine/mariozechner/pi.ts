/** `@mariozechner/pi-coding-agent`, the default engine. */
import { createAssistantMessageEventStream, parseJsonWithRepair } from "@mariozechner/pi-ai";
import type { AgentSession } from "@mariozechner/pi-coding-agent";
import { processFileArguments } from "mariozechner-dist/cli/file-processor.js";
import { createAgentSessionRuntime } from "mariozechner-dist/core/agent-session-runtime.js";
import { migrateSessionEntries, SessionManager } from "mariozechner-dist/core/session-manager.js";
import { normalizeForFuzzyMatch, normalizeToLF } from "mariozechner-dist/core/tools/edit-diff.js";
import * as toolFactories from "mariozechner-dist/core/tools/index.js";
import { resolveReadPath } from "mariozechner-dist/core/tools/path-utils.js";
import { migrateAuthToAuthJson, runMigrations } from "mariozechner-dist/migrations.js";
import { resizeImage } from "mariozechner-dist/utils/image-resize.js";
import { detectSupportedImageMimeTypeFromFile } from "mariozechner-dist/utils/mime.js";
import { getShellConfig, killTrackedDetachedChildren } from "mariozechner-dist/utils/shell.js";
import type { Pi, PortSetup } from "../pi.ts";
import { sparingText } from "../startup/images.ts";
import { MariozechnerPort } from "./port.ts";
import { createServices, createSession, modelsOf } from "./services.ts";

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
  toolsFollowSession: false,
  SessionManager,
  migrateSessionEntries,
  migrateConfiguration: (project) => (project ? runMigrations(project) : migrateAuthToAuthJson()),
  createServices,
  modelsIn: modelsOf,
  createSession,
  createRuntime: createAgentSessionRuntime,
  createEventStream: createAssistantMessageEventStream,
  openPort: (setup: PortSetup<AgentSession>) => new MariozechnerPort(setup),
  attachImage: (path, autoResizeImages) => processFileArguments([path], { autoResizeImages }),
  resizeImage: (image) => resizeImage(image),
  killCommands: killTrackedDetachedChildren,
  commands: async () => (await import("./commands.ts")).commands,
};
