/** The Responses API's rules on replayed items, as its refusals state them. */
import { encrypted, reasoningIdOf } from "../apis/responses.ts";

function complaintAbout(item, before, after) {
  const reasoningId = reasoningIdOf(item);
  if (item.id && before.some((other) => other.id === item.id)) return `Duplicate item found with id ${item.id}.`;
  if (reasoningId && !before.some((other) => other.id === reasoningId)) {
    return `Item '${item.id}' of type '${item.type}' was provided without its required 'reasoning' item: '${reasoningId}'.`;
  }
  if (item.type === "reasoning" && item.encrypted_content !== encrypted(item.id)) {
    return `The encrypted content for item ${item.id} could not be verified.`;
  }
  if (item.type === "reasoning" && reasoningIdOf(after[0] ?? {}) !== item.id) {
    return `Item '${item.id}' of type 'reasoning' was provided without its required following item.`;
  }
  const sameCall = (other) => other.call_id === item.call_id;
  if (item.type === "function_call" && !after.some(sameCall)) {
    return `No tool output found for function call ${item.call_id}.`;
  }
  if (item.type === "function_call_output" && !before.some(sameCall)) {
    return `No tool call found for function call output with call_id ${item.call_id}.`;
  }
}

export const responsesRules = ({ input }) =>
  input.map((item, at) => complaintAbout(item, input.slice(0, at), input.slice(at + 1))).find(Boolean);
