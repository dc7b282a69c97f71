import type { Jiti } from "jiti";
import { extensionLoader } from "../../patched/extension-loader.ts";
import { BUNDLING } from "../bundling.ts";

export const createExtensionLoader = (): Promise<Jiti> => extensionLoader(BUNDLING);
