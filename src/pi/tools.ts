export { createBashToolDefinition } from "pi-dist/core/tools/bash.js";
export { createEditToolDefinition } from "pi-dist/core/tools/edit.js";
export { normalizeForFuzzyMatch, normalizeToLF } from "pi-dist/core/tools/edit-diff.js";
export { createReadToolDefinition } from "pi-dist/core/tools/read.js";
export { createWriteToolDefinition } from "pi-dist/core/tools/write.js";
export { getShellConfig, killTrackedDetachedChildren } from "pi-dist/utils/shell.js";
