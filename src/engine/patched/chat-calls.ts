/** Tells which call each piece of a stream belongs to. pi goes by its index, which servers omit, reuse or change. */
import { isDeepStrictEqual } from "node:util";
import { parseJson } from "../../util/json.ts";

export interface CallPiece {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: unknown };
}

type Chunk = { choices?: { delta?: { tool_calls?: CallPiece[] | null }; finish_reason?: unknown }[] } | null;

/** `index` is the server's, for the latest piece. `unsent` is the latest part with text, until pi has it. */
type OpenCall = Pick<CallPiece, "index" | "id"> & { name?: string; text: string; unsent?: CallPiece["function"] };

/** Some servers open a call with this, and send its arguments afterwards. */
const BLANK = "{}";

const isWhole = ({ text }: OpenCall): boolean => parseJson(text) !== undefined;

function ownerOf({ index, id, function: part }: CallPiece, calls: OpenCall[]): OpenCall | undefined {
  const atIndex = calls.findLast((call) => typeof index === "number" && call.index === index);
  const withId = calls.findLast((call) => id && call.id === id);
  if (atIndex) {
    // Some servers change the id within one call, so a new id alone proves nothing.
    const mayBeAnother = atIndex.name && part?.name && id && id !== atIndex.id;
    return mayBeAnother && (part.name !== atIndex.name || isWhole(atIndex)) ? withId : atIndex;
  }
  const last = calls.at(-1);
  if (!last || id || part?.name || !part?.arguments) return withId;
  return index === undefined || last.text === BLANK || !isWhole(last) ? last : undefined;
}

/** Returns what pi is to add to the call, which is never all of its arguments once more. */
function addText(call: OpenCall, text: string): string {
  const whole = call.text && text.startsWith("{") && parseJson(text);
  if (whole && isDeepStrictEqual(whole, parseJson(call.text))) return "";
  if (call.text === BLANK && call.unsent) call.text = call.unsent.arguments = "";
  call.text += text;
  return text;
}

/** Gives a piece the place of its call among `calls` for an index, and its arguments as text. */
function placePiece(piece: CallPiece, calls: OpenCall[]): void {
  const { index, id, function: part } = piece;
  const call = ownerOf(piece, calls) ?? { text: "" };
  if (!calls.includes(call)) calls.push(call);
  Object.assign(call, { index: index ?? call.index, id: call.id || id, name: call.name || part?.name });
  const given = part?.arguments;
  if (given) part.arguments = addText(call, typeof given === "string" ? given : JSON.stringify(given));
  if (part?.arguments) call.unsent = part;
  piece.index = calls.indexOf(call);
}

/** Blank arguments wait for the next piece, which shows whether they were only an opening. */
export async function* withCallsPlaced<Given extends Chunk>(chunks: AsyncIterable<Given>): AsyncGenerator<Given> {
  const calls: OpenCall[] = [];
  const waiting: Given[] = [];
  for await (const chunk of chunks) {
    const { delta, finish_reason: reason } = chunk?.choices?.[0] ?? {};
    for (const piece of delta?.tool_calls ?? []) placePiece(piece, calls);
    waiting.push(chunk);
    const last = calls.at(-1);
    if (last?.text === BLANK && last.unsent && delta?.tool_calls?.length && !reason) continue;
    for (const call of calls) call.unsent = undefined;
    for (const ready of waiting.splice(0)) yield ready;
  }
  for (const ready of waiting) yield ready;
}
