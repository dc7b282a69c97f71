/** Extensions written for the newer pi, as bodies for `scenario().extension`. */

/** Registers tools as it loads, at the start of the session, and just before the first request. */
export const TOOLBOX = `
  const add = (name, more) => pi.registerTool({
    name, label: name, description: name, parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: name }] }), ...more,
  });
  add("db_query");
  add("db_drop", { defaultActive: false });
  add("db_secret", { exposure: "hidden" });
  pi.on("session_start", () => add("db_late"));`;

/** Uses the additions that work, and writes down what it saw in seen.json. */
export const MODERN = `
  const seen = [];
  const off = pi.on("turn_end", () => { seen.push("one turn_end"); off(); });
  pi.registerEntryRenderer("note", () => undefined);
  pi.registerTool({
    name: "fail", label: "fail", description: "Fails", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: "no such row" }], isError: true }),
  });
  pi.on("session_start", (_event, ctx) => {
    seen.push([ctx.mode, ctx.thinkingLevel, ctx.isProjectTrusted(), ctx.scopedModels.length, pi.getSettings().mine]);
    seen.push(pi.getAllTools().find(({ name }) => name === "fail").exposure);
  });
  pi.on("before_agent_start", (event) => { event.systemPromptOptions.sections.house_rules = "Be brief, " + event.messageType; });
  pi.on("session_info_changed", ({ name }) => seen.push(name));
  let ends = 0;
  pi.on("agent_end", () => {
    seen.push("agent_end");
    if (ends++ === 0) pi.sendUserMessage("/again", { deliverAs: "followUp", expandPromptTemplates: true });
  });
  pi.on("agent_settled", ({ aborted }) => { seen.push("agent_settled " + aborted); pi.setSessionName("named"); });
  pi.on("session_shutdown", () => require("node:fs").writeFileSync("seen.json", JSON.stringify(seen)));`;

/** The files that go with MODERN. */
export function writeModernResources(box) {
  box.config("prompts/again.md", "Check ${1:-everything} again.");
  box.write("AGENTS.md", "The plain rules.");
  box.write("AGENTS.override.md", "The overriding rules.");
}

export const SHOW_VARIABLES =
  'echo "$AI_AGENT $PI_PROVIDER/$PI_MODEL $PI_REASONING_LEVEL"; grep -c "^{.type.:.session.*$PI_SESSION_ID" "$PI_SESSION_FILE"';
