/** Gemini 3's rules on history, from its "Thought signatures" page and its refusals. */
import { signatureFor } from "../apis/gemini.ts";

const partsWith = (content, field) => content?.parts.filter((part) => field in part) ?? [];

function complaintAbout(contents, at, turnStart) {
  const [before, content, after] = [contents[at - 1], contents[at], contents[at + 1]];
  const calls = partsWith(content, "functionCall");
  if (calls.length > 0 && before?.role !== "user") {
    return "Please ensure that function call turn comes immediately after a user turn or after a function response turn.";
  }
  if (partsWith(content, "functionResponse").length > 0 && partsWith(before, "functionCall").length === 0) {
    return "Please ensure that function response turn comes immediately after a function call turn.";
  }
  if (calls.length > 0 && calls.length !== partsWith(after, "functionResponse").length) {
    return "Please ensure that the number of function response parts is equal to the number of function call parts.";
  }
  // Only the turn in progress must be signed, and in each of its steps only the first call.
  if (at > turnStart && calls.length > 0 && !calls[0].thoughtSignature) {
    return "Function call is missing a thought_signature in functionCall parts.";
  }
  const signatures = partsWith(content, "thoughtSignature").map((part) => part.thoughtSignature);
  if (signatures.some((signature) => signature !== signatureFor(Number.parseInt(signature.slice(0, 12), 10)))) {
    return "Corrupted thought signature.";
  }
}

export function geminiRules({ contents }) {
  const turnStart = contents.findLastIndex((content) => content.role === "user" && partsWith(content, "text")[0]);
  return contents.map((_, at) => complaintAbout(contents, at, turnStart)).find(Boolean);
}
