export { markIncomplete } from "../../shapes/incomplete-arguments.ts";

interface OpenCall {
  id: string;
  name: string;
  partialArgs?: string;
}

interface CallDelta {
  id?: string;
  function?: { name?: string };
}

function isWholeJson(text: string | undefined): boolean {
  try {
    JSON.parse(text ?? "");
    return true;
  } catch {
    return false;
  }
}

/** Some servers give every call index 0. Others change the id within one call, so a new id alone proves nothing. */
export function startsAnotherCall(open: OpenCall | undefined, delta: CallDelta): boolean {
  const name = delta.function?.name;
  if (!open?.name || !name || !delta.id || delta.id === open.id) return false;
  return name !== open.name || isWholeJson(open.partialArgs);
}
