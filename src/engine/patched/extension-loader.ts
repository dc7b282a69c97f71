import { createRequire } from "node:module";
import type { Jiti, JitiOptions } from "jiti";
import { type Bundling, chunkName, NEWER_BUNDLING, OLDER_BUNDLING, THEME } from "../bundling.ts";
import { beforeExtension, calls } from "./extension-calls.ts";

type CreateJiti = (id: string, options: JitiOptions, host: object) => Jiti;

const views = new Map<string, object>();

/** One of pi's packages, by a name that `bundling` lists. */
export function moduleForExtensions(bundling: Bundling, name: string): object {
  const chunk = chunkName(bundling, "module", bundling.extensionModules[name] ?? name);
  if (!name.endsWith("pi-coding-agent")) return embedded.load(chunk);
  // pi's index exports helpers that expect a theme.
  embedded.load(chunkName(bundling, "lazy", THEME));
  const view = views.get(chunk) ?? calls?.view(embedded.load(chunk)) ?? embedded.load(chunk);
  views.set(chunk, view);
  return view;
}

/** Gives extensions the bundled pi. A module is unpacked only when one of them imports it. */
async function createLoader(bundling: Bundling): Promise<Jiti> {
  await beforeExtension();
  const virtualModules = {};
  for (const name of Object.keys(bundling.extensionModules)) {
    Object.defineProperty(virtualModules, name, { enumerable: true, get: () => moduleForExtensions(bundling, name) });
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

export const olderLoader = (): Promise<Jiti> => createLoader(OLDER_BUNDLING);
export const newerLoader = (): Promise<Jiti> => createLoader(NEWER_BUNDLING);
