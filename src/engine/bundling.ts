/** What the build and the running file must agree on about an engine's modules. */

export interface Bundling {
  /** The engine's folder, in src/engine and in patches, and the prefix by which its own code imports pi's files. */
  name: string;
  /** The npm scope of its packages. */
  scope: string;
  /** What extensions may import, by name. Each target is a chunk of its own, loaded on first use. */
  extensionModules: Record<string, string>;
  /** Imports that pi makes at start-up and few runs use, with the files that get a stand-in in their place. */
  lazyImports: Record<string, RegExp>;
}

/** Its stand-in loads the engine's `patched/theme.ts`, which first sets a theme. */
export const THEME = "./modes/interactive/theme/theme.js";

/** Any file of pi's coding agent. */
export const ANY_FILE = /pi-coding-agent\/dist\//;
/** The files of pi that every run loads. */
export const CORE_FILES =
  /pi-coding-agent\/dist\/(core\/(?!keybindings)|cli\/file-processor|utils\/image-convert|migrations)/;

/** The same in both releases. A target that starts with a dot is a file in pi's `dist`. */
export const COMMON_LAZY_IMPORTS: Bundling["lazyImports"] = {
  chalk: CORE_FILES,
  diff: ANY_FILE,
  glob: ANY_FILE,
  "hosted-git-info": ANY_FILE,
  minimatch: ANY_FILE,
  "proper-lockfile": ANY_FILE,
  yaml: ANY_FILE,
  "./core/export-html/index.js": CORE_FILES,
  "./core/export-html/tool-renderer.js": CORE_FILES,
  "./core/keybindings.js": CORE_FILES,
  "./modes/interactive/components/diff.js": CORE_FILES,
  "./modes/interactive/components/keybinding-hints.js": CORE_FILES,
  "./modes/interactive/components/visual-truncate.js": CORE_FILES,
  "./utils/tools-manager.js": CORE_FILES,
  [THEME]: CORE_FILES,
};

export const TYPEBOX_MODULES: Bundling["extensionModules"] = Object.fromEntries(
  ["typebox", "typebox/compile", "typebox/value"].flatMap((name) => [
    [name, name],
    [`@sinclair/${name}`, name],
  ]),
);

export const chunkName = ({ name }: Bundling, kind: "lazy" | "module", target: string): string =>
  `${name}-${kind}-${target.replace(/\W+/g, "-")}`;
