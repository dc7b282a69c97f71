/** The thinking that a server without a reasoning parser leaves in a reply's text. */

const TAG = String.raw`(?:\w+:)?(?:think|thinking|thought|reasoning)`;

export const THINKING_END = new RegExp(String.raw`</${TAG}>|\[/THINK\]|<channel\|>`, "i");
/** A block that is never closed takes the rest. */
export const LEADING_THINKING = new RegExp(
  String.raw`^(?:\s*(?:<${TAG}>|\[THINK\]|<\|channel>thought)[^]*?(?:${THINKING_END.source}|$))+`,
  "i",
);

/** Where the chat template opens the block, the text holds only its end, on a line of its own. */
export function isOnlyThinking(text: string): boolean {
  if (LEADING_THINKING.test(text)) return text.replace(LEADING_THINKING, "").trim() === "";
  const end = THINKING_END.exec(text);
  if (!end || text.slice(end.index + end[0].length).trim() !== "") return false;
  const before = text.slice(0, end.index);
  return (before === "" || before.endsWith("\n")) && !before.includes(end[0].replace("/", ""));
}
