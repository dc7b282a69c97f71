export { expandTildePath, getAgentDir } from "pi-dist/config.js";
export { resolveReadPath, resolveToCwd } from "pi-dist/core/tools/path-utils.js";
