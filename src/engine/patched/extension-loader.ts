import { createRequire } from "node:module";
import type { Jiti, JitiOptions } from "jiti";
import { type Bundling, chunkName, THEME } from "../bundling.ts";

type CreateJiti = (id: string, options: JitiOptions, host: object) => Jiti;

/** Gives extensions the bundled pi. A module is unpacked only when one of them imports it. */
export function extensionLoader(bundling: Bundling): Jiti {
  const virtualModules = {};
  for (const [name, target] of Object.entries(bundling.extensionModules)) {
    const get = (): unknown => {
      // pi's index exports helpers that expect a theme.
      if (name.endsWith("pi-coding-agent")) embedded.load(chunkName(bundling, "lazy", THEME));
      return embedded.load(chunkName(bundling, "module", target));
    };
    Object.defineProperty(virtualModules, name, { enumerable: true, get });
  }
  const createJiti: CreateJiti = require("jiti-dist/jiti.cjs");
  return createJiti(
    embedded.url,
    { moduleCache: false, tryNative: false, virtualModules, transform: require("jiti-dist/babel.cjs") },
    {
      createRequire,
      nativeImport: embedded.import,
      onError: (error: unknown) => {
        throw error;
      },
    },
  );
}
