import { fileURLToPath } from "node:url";

const PRELOAD = fileURLToPath(new URL("fence.cjs", import.meta.url));

/** Variables that keep a runner, and the cloud SDKs in it, from reaching anything but the scenario's server. */
export const fence = (box, nodeOptions = "") => ({
  NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)} ${nodeOptions}`,
  FENCE_ALLOWS: new URL(box.server.url).host,
  AWS_EC2_METADATA_DISABLED: "true",
  METADATA_SERVER_DETECTION: "none",
});
