import { parseJsonWithRepair } from "@mariozechner/pi-ai";
import { createBashToolDefinition } from "pi-dist/core/tools/bash.js";
import { createEditToolDefinition } from "pi-dist/core/tools/edit.js";
import { normalizeForFuzzyMatch, normalizeToLF } from "pi-dist/core/tools/edit-diff.js";
import { resolveToCwd } from "pi-dist/core/tools/path-utils.js";
import { createReadToolDefinition } from "pi-dist/core/tools/read.js";
import { createWriteToolDefinition } from "pi-dist/core/tools/write.js";
import { getShellConfig } from "pi-dist/utils/shell.js";
import type { PiTools } from "../shapes/types.ts";
import { imageTypeOf } from "./images.ts";

export { killTrackedDetachedChildren } from "pi-dist/utils/shell.js";

export const PI_TOOLS: PiTools & { parseJsonWithRepair(json: string): unknown } = {
  createBashToolDefinition,
  createEditToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
  getShellConfig,
  imageTypeOf,
  normalizeForFuzzyMatch,
  normalizeToLF,
  parseJsonWithRepair,
  resolveToCwd,
};
