/** What the build and the running file must agree on about an engine's modules. */

/** Under this global, a process has a function that gives pi's modules by name, or the promise of one. Null asks for it. */
export const LIBRARY_KEY = Symbol.for("pi-headless.library");

/** The part of the built file that lists what each of those modules exports. */
export const MODULE_EXPORTS = "./module-exports.json";

export interface Bundling {
  /** The engine's folder, in src/engine and in patches, and the prefix by which its own code imports pi's files. */
  name: "mariozechner" | "earendil";
  /** The npm scope of its packages. */
  scope: string;
  /** What extensions may import, by name. Each target is a chunk of its own, loaded on first use. */
  extensionModules: Record<string, string>;
}

/** Its chunk sets a theme as it loads. */
export const THEME = "./modes/interactive/theme/theme.js";

const TYPEBOX_MODULES: Bundling["extensionModules"] = Object.fromEntries(
  ["typebox", "typebox/compile", "typebox/value"].flatMap((name) => [
    [name, name],
    [`@sinclair/${name}`, name],
  ]),
);

const OLDER_PACKAGES = ["pi-agent-core", "pi-ai", "pi-ai/oauth", "pi-coding-agent", "pi-tui"];
const NEWER_PACKAGES = [...OLDER_PACKAGES, "pi-ai/models", "pi-ai/providers/all", "pi-ai/compat"];

const newerModule = (name: string): string =>
  /^pi-ai(\/compat)?$/.test(name) ? "./core/extensions/pi-ai-extension-view.js" : `@earendil-works/${name}`;

const packagesIn = (scope: string, names: string[], target = (name: string) => `${scope}/${name}`): object =>
  Object.fromEntries(names.map((name) => [`${scope}/${name}`, target(name)]));

export const OLDER_BUNDLING: Bundling = {
  name: "mariozechner",
  scope: "@mariozechner",
  extensionModules: { ...TYPEBOX_MODULES, ...packagesIn("@mariozechner", OLDER_PACKAGES) },
};

export const NEWER_BUNDLING: Bundling = {
  name: "earendil",
  scope: "@earendil-works",
  extensionModules: {
    ...TYPEBOX_MODULES,
    ...packagesIn("@earendil-works", NEWER_PACKAGES, newerModule),
    // This pi answers to its former name too.
    ...packagesIn("@mariozechner", NEWER_PACKAGES, newerModule),
  },
};

export const chunkName = ({ name }: Bundling, kind: "lazy" | "module", target: string): string =>
  `${name}-${kind}-${target.replace(/\W+/g, "-")}`;
