import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { relative } from "node:path";
import { build, type OnLoadResult, type Plugin } from "esbuild";

/**
 * Import prefixes that embed a file: `text:` as a string, `browser:` as a bundled script, and `asset:` as the name to
 * pass to `embedded.read`. The inputs of browser scripts are added to `inputs`, for the licence notices.
 */
export function assetsPlugin(root: string, inputs: Set<string>): Plugin {
  const loaders: Record<string, (path: string) => Promise<OnLoadResult>> = {
    text: async (path) => ({ contents: readFileSync(path), loader: "text" }),
    asset: async (path) => ({ contents: readFileSync(path), loader: "file" }),
    browser: async (path) => {
      const { outputFiles, metafile } = await build({
        absWorkingDir: root,
        entryPoints: [path],
        bundle: true,
        minify: true,
        write: false,
        metafile: true,
      });
      for (const input of Object.keys(metafile.inputs)) inputs.add(input);
      return { contents: outputFiles[0]?.text, loader: "text" };
    },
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
