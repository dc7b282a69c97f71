import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { relative } from "node:path";
import { type BuildOptions, build, type OnLoadResult, type Plugin } from "esbuild";

/**
 * Import prefixes that embed a file: `text:` as a string, `browser:` and `worker:` as a bundled script, and `asset:`
 * as the name to pass to `embedded.read`. The inputs of scripts are added to `inputs`, for the licence notices.
 */
export function assetsPlugin(root: string, inputs: Set<string>): Plugin {
  async function script(path: string, options: BuildOptions): Promise<OnLoadResult> {
    const settings = { absWorkingDir: root, entryPoints: [path], bundle: true, minify: true, ...options };
    const { outputFiles, metafile } = await build({ ...settings, write: false, metafile: true });
    for (const input of Object.keys(metafile.inputs)) inputs.add(input);
    return { contents: outputFiles[0]?.text, loader: "text" };
  }
  const loaders: Record<string, (path: string) => Promise<OnLoadResult>> = {
    text: async (path) => ({ contents: readFileSync(path), loader: "text" }),
    asset: async (path) => ({ contents: readFileSync(path), loader: "file" }),
    browser: (path) => script(path, {}),
    worker: (path) => script(path, { platform: "node", format: "esm" }),
  };
  return {
    name: "assets",
    setup(bundler) {
      for (const [namespace, load] of Object.entries(loaders)) {
        bundler.onResolve({ filter: new RegExp(`^${namespace}:`) }, ({ path, importer }) => {
          const file = createRequire(importer).resolve(path.slice(namespace.length + 1));
          return { namespace, path: relative(root, file), pluginData: file };
        });
        bundler.onLoad({ filter: /./, namespace }, ({ pluginData }) => load(pluginData));
      }
    },
  };
}
