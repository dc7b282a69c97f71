/** The SDKs' clients load and construct every API of their vendor, and pi calls one. The others are left out. */

const CLIENT_FILE = /node_modules\/(?:openai\/client|@anthropic-ai\/sdk\/(?:client|resources\/beta\/beta))\.mjs$/;
const USED = ["Beta", "Chat", "Messages", "Responses"];
const CONSTRUCTED = /^ +this\.\w+ = new \w*API\.(\w+)\(this(?:\._client)?\);$/gm;

/** OpenAI's `Beta` is unused too. Lines stay where they are, for the source maps. */
export function withoutUnusedResources(path: string, source: string): string {
  if (!CLIENT_FILE.test(path)) return source;
  const used = path.includes("/openai/") ? USED.filter((name) => name !== "Beta") : USED;
  const unused = [...source.matchAll(CONSTRUCTED)].flatMap(([, name = ""]) => (used.includes(name) ? [] : name));
  const asStatic = new RegExp(`^\\w+\\.(?:${unused.join("|")}) = \\w+;$`, "gm");
  return source.replace(CONSTRUCTED, (line, name) => (used.includes(name) ? line : "")).replace(asStatic, "");
}

/** What the files of these folders do as they load concerns only their own exports. */
export const SDK_FILES_WITHOUT_EFFECTS =
  /node_modules\/(?:openai|@anthropic-ai\/sdk)\/(?:resources|helpers|lib|tools)\//;
