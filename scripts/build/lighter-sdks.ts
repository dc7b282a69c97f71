/** Spares a run the parts of the vendors' SDKs that pi never uses. Lines stay where they are, for the source maps. */

const CLIENT_FILE = /node_modules\/(?:openai\/client|@anthropic-ai\/sdk\/(?:client|resources\/beta\/beta))\.mjs$/;
const USED = ["Beta", "Chat", "Messages", "Responses"];
const CONSTRUCTED = /^ +this\.\w+ = new \w*API\.(\w+)\(this(?:\._client)?\);$/gm;

/** A client loads and constructs every API of its vendor, and pi calls one. Only Anthropic's `Beta` is used. */
function withoutUnusedResources(path: string, source: string): string {
  if (!CLIENT_FILE.test(path)) return source;
  const used = path.includes("/openai/") ? USED.filter((name) => name !== "Beta") : USED;
  const unused = [...source.matchAll(CONSTRUCTED)].flatMap(([, name = ""]) => (used.includes(name) ? [] : name));
  const asStatic = new RegExp(`^\\w+\\.(?:${unused.join("|")}) = \\w+;$`, "gm");
  return source.replace(CONSTRUCTED, (line, name) => (used.includes(name) ? line : "")).replace(asStatic, "");
}

/** What the files of these folders do as they load concerns only their own exports. */
export const SDK_FILES_WITHOUT_EFFECTS =
  /node_modules\/(?:openai|@anthropic-ai\/sdk)\/(?:resources|helpers|lib|tools)\//;

/** pi reads the stream itself, so the methods that need these are never called. */
const STREAM_HELPERS = /^import \{[^}]*\} from "[./]+lib\/(?:ChatCompletion\w+|responses\/ResponseStream)\.mjs";$/gm;
const PLAIN_HTTP = 'import { FormData, Headers, Response } from "pi-headless/patched/plain-http";';

export function lightened(path: string, source: string): string {
  const trimmed = withoutUnusedResources(path, source);
  return /node_modules\/openai\/.*\.mjs$/.test(path)
    ? `${trimmed.replace(STREAM_HELPERS, "")}\n${PLAIN_HTTP}`
    : trimmed;
}
