import { ANY_FILE, type Bundling, COMMON_LAZY_IMPORTS, CORE_FILES, TYPEBOX_MODULES } from "../bundling.ts";

const PACKAGES = ["pi-agent-core", "pi-ai", "pi-ai/oauth", "pi-coding-agent", "pi-tui"];

export const BUNDLING: Bundling = {
  name: "mariozechner",
  scope: "@mariozechner",
  extensionModules: {
    ...TYPEBOX_MODULES,
    ...Object.fromEntries(PACKAGES.map((name) => [`@mariozechner/${name}`, `@mariozechner/${name}`])),
  },
  lazyImports: {
    ...COMMON_LAZY_IMPORTS,
    "@mariozechner/pi-tui": CORE_FILES,
    "cli-highlight": ANY_FILE,
    "file-type": ANY_FILE,
    "partial-json": /pi-ai\/dist\//,
  },
};
