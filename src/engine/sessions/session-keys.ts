import { hasPlaceholders, noteRecipient, restoreKeys } from "../../keys/placeholders.ts";
import { keepConfiguredKeys } from "../../keys/secrets.ts";
import { warn } from "../../output/streams.ts";
import type { Api, Model } from "../../shapes/types.ts";
import type { Models, SessionLog } from "../pi.ts";

/**
 * Learns the model's keys before a prompt that holds one is written, and gives a resumed session its keys back.
 * Call it once the run's other secrets, such as MCP's, are known. True where the session's entries have changed.
 */
export async function prepareKeys(model: Model<Api>, models: Models, session: SessionLog): Promise<boolean> {
  // Resolving notes the keys. Only this model's: a session has no say in which commands run or which logins refresh.
  const { apiKey = "", headers = {} } = (await models.credentialsFor(model)) ?? {};
  keepConfiguredKeys();
  const entries = session.getEntries();
  noteRecipient(session.getHeader() ?? {}, () => {
    // An extension may have changed the model since.
    const change = session
      .getEntries()
      .slice(entries.length)
      .findLast((entry) => entry.type === "model_change");
    return (change && models.find(change.provider, change.modelId)) ?? model;
  });
  if (!entries.some(hasPlaceholders)) return false;
  restoreKeys(entries, { ...model, credentials: [apiKey, ...Object.values(headers)] }).forEach(warn);
  return true;
}
