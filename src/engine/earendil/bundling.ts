import { ANY_FILE, type Bundling, COMMON_LAZY_IMPORTS, CORE_FILES, TYPEBOX_MODULES } from "../bundling.ts";

const AI_FOR_EXTENSIONS = "./core/extensions/pi-ai-extension-view.js";
const PACKAGES = ["pi-agent-core", "pi-ai/models", "pi-ai/oauth", "pi-ai/providers/all", "pi-coding-agent", "pi-tui"];

export const BUNDLING: Bundling = {
  name: "earendil",
  scope: "@earendil-works",
  extensionModules: {
    ...TYPEBOX_MODULES,
    // This pi answers to its former name too.
    ...Object.fromEntries(
      ["@earendil-works", "@mariozechner"].flatMap((scope) => [
        ...PACKAGES.map((name) => [`${scope}/${name}`, `@earendil-works/${name}`]),
        [`${scope}/pi-ai`, AI_FOR_EXTENSIONS],
        [`${scope}/pi-ai/compat`, AI_FOR_EXTENSIONS],
      ]),
    ),
  },
  lazyImports: {
    ...COMMON_LAZY_IMPORTS,
    "@earendil-works/pi-mcp": /dist\/(core|extensions\/tool-search)\//,
    "@earendil-works/pi-tui": CORE_FILES,
    "./core/bug-report.js": CORE_FILES,
    "./utils/syntax-highlight.js": /theme\/theme\.js$/,
    ignore: ANY_FILE,
    semver: ANY_FILE,
  },
};
