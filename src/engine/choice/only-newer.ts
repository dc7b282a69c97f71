/** What only the newer pi has, as far as it bears on the choice of engine. `npm run take-pi` checks the lists. */

export const words = (text: string): string[] => text.split(/\s+/);

export const ONLY_NEWER = {
  events: words(`agent_before_settle agent_settled before_provider_headers cache_warming_decision context_with_system
    mcp_servers_change project_trust provider_stream_event session_compact_failed session_info_changed`),
  /** An extension is searched for the name alone, whatever it calls the owner. */
  rareCalls:
    words(`ctx.getSystemPromptOptions ctx.isProjectTrusted modelRegistry.findOfType modelRegistry.getModelOfType
    modelRegistry.getAvailableOfType modelRegistry.getModelsOfType modelRegistry.getRegisteredNativeProvider
    modelRegistry.getRegisteredProviderConfig modelRegistry.getRegisteredProviderIds modelRegistry.registerVirtualModel
    modelRegistry.unregisterVirtualModel options.expandPromptTemplates pi.appendUsage pi.getMcpServers
    pi.getPendingNamespaces pi.registerEntryRenderer pi.registerMarkdownTransformer pi.registerMcpServer
    pi.registerPendingNamespace pi.registerToolRenderer pi.registerVirtualModel pi.unregisterMcpServer
    pi.unregisterVirtualModel sessionManager.appendContextEdit sessionManager.appendUsage
    sessionManager.buildContextEntries sessionManager.buildSessionProjection sessionManager.getCustomSessionDir
    sessionManager.usesDefaultSessionDir systemPromptOptions.forceSystemPrompt tool.defaultActive
    tool.constrainedSampling tool.directCallError tool.prepareLoadout tool.reachesTools`),
  /** Other code has these names too, so they count only after their owner's, or as a field of a tool. */
  commonCalls: words(`ctx.executeTool ctx.mode ctx.scopedModels ctx.thinkingLevel ctx.tools modelRegistry.classify
    modelRegistry.complete modelRegistry.generateImages modelRegistry.getProvider modelRegistry.getProviderAuth
    modelRegistry.stream modelRegistry.streamSimple pi.getSettings sessionManager.getEntryCount tool.exposure
    systemPromptOptions.hiddenTools systemPromptOptions.model systemPromptOptions.sections
    systemPromptOptions.toolGuidelines`),
  settings: words(`cacheWarming codemode compaction.modelOverrides httpIdleTimeoutMs modelThinkingLevels
    retry.maxAgentDelayMs websocketConnectTimeoutMs`),
  /** Without these, the model would get tools, or the requests a route, that the user has ruled out. */
  essentialSettings: ["defaultTools", "httpProxy"],
  flags: ["exclude-tools", "name"] as const,
  apis: ["google-interactions", "pi-messages"],
};

/** The first event or call in an extension's source that the older pi lacks. */
export function newerApiIn(source: string): string | undefined {
  const rare = ONLY_NEWER.rareCalls.map((call) => call.split(".")[1]).join("|");
  const common = ONLY_NEWER.commonCalls.map((call) => call.replace(/^tool\.(.*)/, "$1(?=:)").replace(".", "\\??\\."));
  const event = `\\.on\\(\\s*["'\`](${ONLY_NEWER.events.join("|")})\\b`;
  const call = `\\.(${rare})\\b|\\b((?:${rare})(?=\\s*[:,}])|(?:${common.join("|")})\\b)`;
  return new RegExp(`${event}|${call}`).exec(source)?.slice(1).find(Boolean);
}
