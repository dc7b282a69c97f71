/** Finds a tool call that the server left as text. Such text is never run. */
import { parseJson } from "../util/json.ts";

/** How the common chat templates open a call. */
const OPENERS = [
  // Hermes, Qwen, GLM, Hunyuan, MiniMax, Seed, Nemotron
  /<(?:minimax:|seed:)?(?:tool_calls?|TOOLCALL)>/,
  // Qwen3-Coder and Llama 3.1 without their wrapper, and the XML form of several others
  /<function=|<function_calls>|<invoke name=/,
  // Mistral, LM Studio, Phi-4
  /\[TOOL_CALLS\]|\[TOOL_REQUEST\]|\bfunctools\[/,
  // Llama 3, Kimi, Granite, Gemma 4, LFM2, Command R
  /<\|(?:python_tag|tool_calls?(?:_section)?(?:_begin|_start)?|START_ACTION)\|?>/,
  // Gemma 4 straight after its thinking, and Kimi K3
  /(?<=^|\n|\|>)call:(?=[\w-]+\{)|<\|open\|>call tool=/,
  // DeepSeek
  /<｜+(?:tool▁calls?▁begin｜>|DSML｜+)/,
  // gpt-oss
  /\bto=functions\./,
];
const OPENER = new RegExp(OPENERS.map(({ source }) => source).join("|"), "g");
/** The tool's name stands this close to the opener, or else under a key of its own. */
const NAME_REACH = 120;
/** Some markups open each parameter anew. The bound keeps a reply that is full of openers cheap. */
const MOST_OPENERS = 32;
/** A reply that is nothing but a call in JSON, as Llama 3 writes one. */
const BARE_CALL = /^\s*\[?\s*\{\s*(?:"type":\s*"function",\s*)?"name":\s*"([^"]+)",\s*"(?:arguments|parameters)":\s*\{/;

/** Whether what follows `before` stands in a code fence, in inline code, in a quote or in an indented block. */
function isQuoted(before: string): boolean {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  const isOdd = (matches: string[] | null): boolean => (matches?.length ?? 0) % 2 === 1;
  return isOdd(before.match(/^\s*(?:```|~~~)/gm)) || isOdd(line.match(/`/g)) || /^(\s*>| {4}|\t)/.test(line);
}

function namesATool(call: string, tools: string[]): boolean {
  const nearby = call.slice(0, NAME_REACH).split(/[^\w-]+/);
  return tools.some(
    (name) => nearby.includes(name) || call.includes(`"name": "${name}"`) || call.includes(`"name":"${name}"`),
  );
}

/** In a call, markup or the tool's name follows the opener. In a sentence about calls, more words do. */
function goesOnAsCall(rest: string, tools: string[]): boolean {
  const name = /^\s+([\w-]+)\s*[<{[(]/.exec(rest)?.[1] ?? "";
  return /^(?:[\w"']|\s*(?:[{[]|<(?!\/)|```))/.test(rest) || tools.includes(name);
}

/** Whether the text opens a call of one of these tools. An answer that quotes a call is an answer. */
export function opensCall(text: string, tools: string[]): boolean {
  if (tools.includes(BARE_CALL.exec(text)?.[1] ?? "")) return true;
  const openers = [...text.matchAll(OPENER)].slice(-MOST_OPENERS);
  return openers.some(
    ({ index, 0: opener }) =>
      goesOnAsCall(text.slice(index + opener.length), tools) &&
      !isQuoted(text.slice(0, index)) &&
      namesATool(text.slice(index), tools),
  );
}

export function endsInCall(text: string, tools: string[]): boolean {
  // Prose may end in a bracket too, but not right after a call's last quote, brace or tag.
  if (!/(?:[>}]|["'}\])\d]\s*[\])]|\[END_TOOL_REQUEST\])$/.test(text.slice(-NAME_REACH).trimEnd())) return false;
  return opensCall(text, tools);
}

export const beforeCalls = (text: string): string => text.split(OPENER, 1)[0] as string;

/** Whether the last call is in JSON that no parser could read. */
export function endsInBrokenJson(text: string): boolean {
  const opener = [...text.matchAll(OPENER)].at(-1);
  const call = opener ? text.slice(opener.index + opener[0].length).trimStart() : "";
  return call.startsWith("{") && parseJson(call.slice(0, call.lastIndexOf("}") + 1)) === undefined;
}
