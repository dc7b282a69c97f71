import { argumentText } from "../../scripts/scripted/chat.ts";

/** What a server makes of an answer under the request's limit, at the scripted four characters to a token. */
export function withinLimit({ thinking = "", text = "", calls = [] }, maxTokens) {
  let left = 4 * maxTokens;
  const take = (whole) => {
    const part = whole.slice(0, Math.max(0, left));
    left -= whole.length;
    return part;
  };
  const answer = { thinking: take(thinking), text: take(text) };
  const sent = calls.map((call) => ({ ...call, args: take(argumentText(call)) })).filter(({ args }) => args);
  return { ...answer, calls: sent, ...(left < 0 && { finish: "length" }) };
}
